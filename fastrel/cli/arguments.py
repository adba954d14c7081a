"""The commands' arguments."""

import re
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any, NoReturn

import fastrel

# Each model's name on the command line: its class in `fastrel`, and the options that make it that model.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "darm": ("DaRM", {}),
    "mmdcb": ("MMDCB", {}),
    "mmsb": ("MMSB", {}),
    "sbm": ("SBM", {}),
    "assortative-sbm": ("SBM", {"assortative": True}),
}
PREDICTOR = "link-predictor"
# The options of `read_graph`. One that is not given is not passed.
READING: dict[str, dict[str, Any]] = {
    "features": {"metavar": "FILE", "help": "a table of node ids and what models should fit"},
    "attributes": {"metavar": "FILE", "help": "a table of node ids and what only describes them"},
    "directed": {"action": BooleanOptionalAction, "help": "default: only where the file declares so"},
    "bipartite": {"action": BooleanOptionalAction, "help": "keep the two columns' ids apart"},
    "format": {"help": "table, xlsx, parquet, npy, npz, mtx, gml, graphml, gexf, pajek or metis"},
    "source": {"metavar": "COLUMN", "help": "the column of a link's first end, by name or by number from 0"},
    "target": {"metavar": "COLUMN", "help": "the column of its second end"},
    "weight": {"metavar": "COLUMN", "help": "the column or attribute of weights"},
    "time": {"metavar": "COLUMN", "help": "the column or attribute of times or dates"},
    "layer": {"metavar": "COLUMN", "help": "the column or attribute of the kinds of link"},
    "header": {"action": BooleanOptionalAction, "help": "whether the first row names the columns"},
    "delimiter": {
        "type": lambda text: "\t" if text in ("tab", r"\t") else text,
        "help": "the character between cells, or tab",
    },
    "decimal": {"metavar": "MARK", "help": "the decimal mark, . or ,"},
    "comments": {"action": BooleanOptionalAction, "help": "whether a row that starts with '# ' is a comment"},
    "day_first": {"action": BooleanOptionalAction, "help": "whether 01/02/2024 is the first of February"},
    "encoding": {"help": "for text without a byte-order mark (default: utf-8)"},
    "id_column": {"metavar": "COLUMN", "help": "the column of ids in the tables of nodes"},
    "fill_missing": {"action": "store_true", "help": "read the gaps among numeric features as zeros"},
    "name_by": {"metavar": "ATTRIBUTE", "help": "the node attribute that serves as the id"},
    "max_bytes": {"type": int, "metavar": "N", "help": "what a file may unpack to or declare"},
}
_FLAGS = {name: "--" + name.replace("_", "-") for name in READING}
_FLAGS |= {"n_groups": "--groups", "random_state": "--seed", "n_threads": "--threads", "missing": "--missing"}
_FLAGS |= {"weight_model": "--weight-model", "checkpoint": "--checkpoint", "every": "--every"}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="fastrel", description="Find the groups and the missing links in a network.")
    parser.add_argument("--version", action="version", version=f"fastrel {fastrel.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    demo, info, fit, cut, track, links, evaluate = (
        commands.add_parser(name, help=summary, description=summary)
        for name, summary in (
            ("demo", "Find the groups of a generated graph, score them, and write a report to open."),
            ("info", "Describe a file's graph or, without a file, the back ends and versions."),
            ("fit", "Find a graph's groups, and write a table of node, group and confidence."),
            ("cut", "Write a saved SBM's groups at another scale, with no new fit."),
            (
                "track",
                "Follow the groups over time, and write a table of node, period, group and confidence.",
            ),
            (
                "links",
                "Find the likeliest missing links, and write a table of source, target and probability.",
            ),
            ("evaluate", "Hold out a tenth of the links, and compare how well the models find them."),
        )
    )
    info.add_argument("file", nargs="?", metavar="FILE")
    info.add_argument("--json", action="store_true", help="print JSON")

    for command in (fit, track, links, evaluate):
        command.add_argument("file", metavar="FILE")
    for command in (fit, track):
        command.add_argument(
            "--model", choices=MODELS, help="default: darm with features, else assortative-sbm"
        )
    track.add_argument(
        "--every",
        metavar="LENGTH",
        help="such as 10, or for dates 6h, day or month (default: each time)",
    )
    track.add_argument(
        "--out", type=Path, metavar="FILE", help=".csv, .tsv or .xlsx (default: standard output)"
    )
    fit.add_argument("--nested", action="store_true", help="for the SBM: groups of groups")
    fit.add_argument(
        "--known", metavar="FILE", help="a table of node ids and, last, the classes that they keep"
    )
    fit.add_argument("--init", metavar="FILE", help="an earlier fit's table, whose groups keep their numbers")
    fit.add_argument(
        "--significance", action="store_true", help="test the groups against up to 39 fits to rewired graphs"
    )
    cut.add_argument("file", metavar="MODEL", help="a file from fit --save")
    cut.add_argument("--groups", type=int, metavar="K", help="the number of groups")
    for command in (fit, cut):
        command.add_argument("--max-size", type=int, metavar="N", help="split the SBM's larger groups")
        command.add_argument("--min-size", type=int, metavar="N", help="merge the SBM's smaller groups")
        command.add_argument(
            "--levels", action="store_true", help="a column for each level of the SBM's tree"
        )
    links.add_argument("--top", type=int, default=100, metavar="K", help="how many links (default: 100)")
    links.add_argument("--per-node", action="store_true", help="K links for each node, not K in all")
    links.add_argument(
        "--missing", type=float, metavar="SHARE", help="the share of links missing (default: 0.1)"
    )
    links.add_argument("--suspicious", action="store_true", help="the K known links least likely to be real")
    evaluate.add_argument(
        "--split",
        choices=["time", "random"],
        help="which links to hold out (default: time, if there are times)",
    )
    evaluate.add_argument(
        "--labels", metavar="FILE", help="a table of node ids and, last, their true classes"
    )
    evaluate.add_argument(
        "--model", choices=[*MODELS, PREDICTOR], action="append", help="may be repeated (default: all)"
    )
    for command in (fit, track, evaluate):
        command.add_argument(
            "--groups", type=int, metavar="K", help="the number of groups (default: inferred)"
        )
        command.add_argument("--weight-model", choices=("counts", "real"), help="how the SBM reads weights")
    for command in (fit, cut, links):
        formats = ".csv, .tsv or .xlsx" if command is links else ".csv, .tsv, .xlsx, .graphml or .gexf"
        command.add_argument("--out", type=Path, metavar="FILE", help=f"{formats} (default: standard output)")
        command.add_argument("--save", type=Path, metavar="FILE", help="a model file, for fastrel.load")
    for command in (fit, cut, track):
        command.add_argument(
            "--report", type=Path, metavar="HTML", help="a page in which to explore the groups"
        )
    fit.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="lets the same command resume after a kill"
    )
    demo.add_argument("--report", type=Path, metavar="HTML", help="default: in a new temporary folder")
    for command in (demo, fit, track, evaluate):
        command.add_argument("--device", default="auto", help="auto, cpu or cuda")
    for command in (demo, fit, track, links, evaluate):
        command.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
        command.add_argument("--threads", type=int, metavar="N", help="default: every core")
    for command in (info, fit, track, links, evaluate):
        reading = command.add_argument_group("reading (worked out from the file unless given)")
        for name, settings in READING.items():
            reading.add_argument(_FLAGS[name], default=SUPPRESS, **settings)
            if name in ("weight", "time", "layer"):
                reading.add_argument(
                    f"--no-{name}", dest=name, action="store_false", default=SUPPRESS, help=f"ignore {name}s"
                )
    return parser


def read_file(arguments: Namespace) -> Any:
    """The graph in FILE."""
    options = {name: value for name, value in vars(arguments).items() if name in READING}
    return fastrel.read_graph(arguments.file, **options)


def as_flags(message: str) -> str:
    """A message about Python's options, in the command line's terms: `header=False` is `--no-header`."""

    def flag(match: re.Match) -> str:
        name, value = _FLAGS[match[1]], match[2]
        if value == "False":
            return name.replace("--", "--no-")
        return name if value in ("True", None) else f"{name} {value}"

    message = re.sub(r"^(n_groups|random_state|n_threads|missing(?= must))(?= )", r"\1=", message)
    return re.sub(rf"(?<![^\s(])({'|'.join(_FLAGS)})=(True|False|'[^']*'|\d+)?", flag, message)
