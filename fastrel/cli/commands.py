"""What each command does. Results go to standard output, and all else to standard error."""

import sys
import tempfile
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import fastrel
from fastrel import _backends
from fastrel._checks import check_integer
from fastrel._notices import notify
from fastrel.cli.arguments import MODELS, PREDICTOR, read_file
from fastrel.cli.evidence import attribute_lines, significance_line
from fastrel.cli.labels import read_labels
from fastrel.cli.outputs import check_outputs, collect_notices, write_table
from fastrel.cli.scales import check_scales, with_levels
from fastrel.graph import Graph
from fastrel.io.results import GRAPHS, TABLES, check_output


def demo(arguments: Namespace) -> None:
    check_outputs(arguments)
    graph, truth = fastrel.datasets.planted_partition(
        1000, 5, mean_degree=10, n_features=32, random_state=arguments.seed
    )
    _say(f"generated a graph with {truth.max() + 1} hidden groups")
    model = _fitted("darm", graph, None, arguments)
    print(f"groups found: {model.n_groups_} (true number: {truth.max() + 1})")
    print(f"accuracy: {fastrel.metrics.accuracy(truth, model.labels_):.3f}")
    print(f"NMI: {fastrel.metrics.nmi(truth, model.labels_):.3f}", flush=True)
    report = arguments.report or Path(tempfile.mkdtemp(prefix="fastrel-")) / "report.html"
    fastrel.write_report(model, report, title="A generated graph")
    _say(f"wrote a report; open {report.resolve().as_uri()}")


def fit(arguments: Namespace) -> None:
    check_outputs(arguments, TABLES + GRAPHS)
    _check_checkpoint(arguments.model, arguments)
    out, notes, graph = arguments.out, collect_notices(), read_file(arguments)
    if out:
        check_output(out, TABLES + GRAPHS, graph.n_nodes)
    name = _chosen_model(arguments, graph)
    _check_checkpoint(name, arguments)
    check_scales(arguments, MODELS[name][0] == "SBM", name == "assortative-sbm" or arguments.nested)
    model = _fitted(name, graph, arguments.groups, arguments)
    if arguments.max_size or arguments.min_size:
        model = _cut(model, arguments)
    _write_groups(model, arguments, notes)  # first, so that Ctrl-C during the tests loses no result
    sys.stdout.flush()
    for line in attribute_lines(graph, arguments):
        _say(line)
    if arguments.significance:
        _say(significance_line(model, arguments))


def cut(arguments: Namespace) -> None:
    check_outputs(arguments, TABLES + GRAPHS)
    notes, model = collect_notices(), fastrel.load(arguments.file)
    if not isinstance(model, fastrel.SBM):
        raise ValueError(f"{arguments.file} holds a {type(model).__name__}, and only an SBM can be cut")
    check_scales(arguments, True, model.assortative or model.nested)
    _write_groups(_cut(model, arguments), arguments, notes)


def _cut(model: Any, arguments: Namespace) -> Any:
    model = model.cut(arguments.groups, max_size=arguments.max_size, min_size=arguments.min_size)
    sizes = np.bincount(model.labels_)
    _say(f"cut into {len(sizes):,} group{'s' * (len(sizes) > 1)} of {sizes.min():,} to {sizes.max():,} nodes")
    return model


def _write_groups(model: Any, arguments: Namespace, notes: list[str]) -> None:
    out = arguments.out
    _save(model, arguments.save)
    try:
        if out and out.suffix.lower() in GRAPHS:
            model.export(out)
        else:
            table = model.to_frame().round({"confidence": 4})
            write_table(with_levels(table, model) if arguments.levels else table, out)
        _say_wrote(out)
    finally:  # also if the table's reader has gone away
        if arguments.report:
            fastrel.write_report(model, arguments.report, title=Path(arguments.file).name, notes=notes)
            _say_wrote(arguments.report)


def track(arguments: Namespace) -> None:
    from fastrel.models.refitting import refitted  # which loads scikit-learn

    check_outputs(arguments, TABLES)
    notes, graph, every = collect_notices(), read_file(arguments), arguments.every
    if every is not None and not graph.dated:
        with suppress(ValueError):  # `track` says what it takes
            every = float(every)
    model = _model(_chosen_model(arguments, graph), arguments.groups, arguments)
    table = fastrel.track(graph, model, every=every)
    n_groups, n_periods = table[["group", "period"]].nunique()
    _say(f"followed {n_groups:,} groups through {n_periods:,} periods of {graph}")
    write_table(table.round({"confidence": 4}), arguments.out)
    _say_wrote(arguments.out)
    if arguments.report:
        title = Path(arguments.file).name
        fastrel.write_report(
            refitted(model, graph), arguments.report, title=title, notes=notes, periods=table
        )
        _say_wrote(arguments.report)


def links(arguments: Namespace) -> None:
    check_integer("--top", arguments.top, 1)
    if arguments.suspicious and (arguments.per_node or arguments.missing is not None):
        raise ValueError("--suspicious lists known links, so it takes neither --per-node nor --missing")
    check_outputs(arguments, TABLES)
    graph, model = read_file(arguments), _predictor(arguments)
    if arguments.out:
        check_output(arguments.out, TABLES, arguments.top * (graph.n_nodes if arguments.per_node else 1))
    if arguments.missing is not None:
        model.set_params(missing=arguments.missing)
    start = time.perf_counter()
    model.fit(graph)
    _say(f"fitted {graph}")
    if arguments.suspicious:
        frame = model.suspicious_links(arguments.top)
        promise = f"{(1 - frame['probability']).sum():,.0f} are errors if 1% of all links are"
    else:
        frame = model.top_links(arguments.top, nodes=graph.nodes if arguments.per_node else None)
        promise = f"{frame['probability'].sum():,.0f} are real if {100 * model.missing:g}% of all links are "
        promise += "missing" if graph.times is None else "still to come"
    _say(f"ranked {len(frame):,} links in {time.perf_counter() - start:.1f} s; about {promise}")
    _save(model, arguments.save)
    rounded = np.array([f"{value:.4g}" for value in frame["probability"]], float)
    write_table(frame.assign(probability=rounded), arguments.out)
    _say_wrote(arguments.out)


def evaluate(arguments: Namespace) -> None:
    from fastrel.cli.evaluation import held_out_links, table_lines  # which loads scikit-learn and Numba

    graph, labels = read_file(arguments), None
    if arguments.labels is not None:
        labels = read_labels(arguments.labels, graph, getattr(arguments, "encoding", "utf-8"))
        if n_unknown := sum(label is None for label in labels):
            notify(f"ACC and NMI leave out the {n_unknown:,} of {len(labels):,} nodes that have no label")
    models = {
        name: _predictor(arguments) if name == PREDICTOR else _model(name, arguments.groups, arguments)
        for name in arguments.model or (PREDICTOR, *MODELS)
    }
    for model in models.values():  # before the first line of the table
        model._check_options()
        model._check_graph(graph)
    split = held_out_links(graph, arguments.split, arguments.seed)
    which = "" if split.train.times is None else "the latest "
    _say(f"held out {which}{split.test_labels.sum():,} links of {graph}, and as many non-links")
    for line in table_lines(models, split, labels):
        print(line, flush=True)
    _say(
        "precision is the share of held-out links in each model's list of as many; promised, what it expected"
    )


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _say_wrote(path: Path | None) -> None:
    if path:
        _say(f"wrote {path}")


def _save(model: Any, path: Path | None) -> None:
    if path:
        model.save(path)
        _say_wrote(path)


def _check_checkpoint(name: str | None, arguments: Namespace) -> None:
    if arguments.checkpoint and name and MODELS[name][0] == "SBM":
        raise ValueError(
            f"the {name} model has no checkpoints: --checkpoint needs --model darm, mmdcb or mmsb"
        )


def _chosen_model(arguments: Namespace, graph: Graph) -> str:
    return arguments.model or ("assortative-sbm" if graph.features is None else "darm")


def _model(name: str, n_groups: int | None, arguments: Namespace) -> Any:
    kind, options = MODELS[name]
    if kind == "SBM" and arguments.weight_model:
        options = options | {"weight_model": arguments.weight_model}
    if getattr(arguments, "nested", False):
        options = options | {"nested": True}
    if getattr(arguments, "checkpoint", None):
        options = options | {"checkpoint": arguments.checkpoint}
    device, seed, n_threads = arguments.device, arguments.seed, arguments.threads
    return getattr(fastrel, kind)(
        n_groups=n_groups, random_state=seed, device=device, n_threads=n_threads, **options
    )


def _predictor(arguments: Namespace) -> Any:
    return fastrel.LinkPredictor(random_state=arguments.seed, n_threads=arguments.threads)


def _fitted(name: str, graph: Graph, n_groups: int | None, arguments: Namespace) -> Any:
    from fastrel.models.summary import remarks  # which loads Numba

    model = _model(name, n_groups, arguments)
    paths, encoding = (
        {key: getattr(arguments, key, None) for key in ("known", "init")},
        getattr(arguments, "encoding", "utf-8"),
    )
    given = {key: read_labels(path, graph, encoding) for key, path in paths.items() if path}
    start = time.perf_counter()
    model.fit(graph, **given)
    has_kernels = MODELS[name][0] != "SBM"
    on_gpu = "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()  # "auto" may keep off it
    backend = _backends.backend_for("cuda" if on_gpu else "cpu").name if has_kernels else "numba"
    _say(f"fitted {graph}")
    groups = f"{model.n_groups_} group{'' if model.n_groups_ == 1 else 's'}"
    _say(f"{name} found {groups} in {time.perf_counter() - start:.1f} s on the {backend} back end")
    for remark in remarks(model):
        _say(remark.replace("n_groups=, or --groups,", "--groups"))
    return model
