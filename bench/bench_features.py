"""Each feature through each interface, on a graph with hubs and on one ten times as large."""

import os
import subprocess
import sys
from functools import cache, partial

import networkx
import numpy as np
import pandas as pd
import pytest

import fastrel
from bench import inputs
from bench.bench_outputs import render

SIZES = [100_000, pytest.param(1_000_000, marks=pytest.mark.large)]
MODELS = {
    "SBM": lambda: fastrel.SBM(),
    "assortative SBM": lambda: fastrel.SBM(assortative=True),
    "nested SBM": lambda: fastrel.SBM(nested=True),
    "MMDCB": lambda: fastrel.MMDCB(),
    "MMSB": lambda: fastrel.MMSB(),
    "LinkPredictor": lambda: fastrel.LinkPredictor(),
    "DaRM": lambda: fastrel.DaRM(),
}
SLOW = "nested SBM", "MMDCB", "MMSB", "DaRM"
NAMES = [pytest.param(name, marks=[pytest.mark.large] * (name in SLOW)) for name in MODELS]
FITTED = {}
pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")


@cache
def named(n_links):
    graph = inputs.graph("hubs", n_links)
    return fastrel.Graph(np.array([f"user{node}" for node in graph.nodes], object)[graph.links])


def fit(name, n_links):
    FITTED[name, n_links] = MODELS[name]().fit(named(n_links))
    return FITTED[name, n_links]


def fitted(name, n_links):
    return FITTED.get((name, n_links)) or fit(name, n_links)


@pytest.mark.parametrize("n_links", SIZES)
@pytest.mark.parametrize("kind", ["pairs", "pandas", "SciPy", "NetworkX", "igraph"])
def test_convert(measure, kind, n_links):
    graph = named(n_links)
    given = {
        "pairs": graph.edges.tolist,
        "pandas": partial(pd.DataFrame, graph.edges, columns=["source", "target"]),
        "SciPy": graph.adjacency,
        "NetworkX": lambda: networkx.Graph(graph.edges.tolist()),
        "igraph": lambda: pytest.importorskip("igraph").Graph(graph.links),
    }[kind]()
    measure(f"as_graph from {kind}", f"{n_links:,} links", partial(fastrel.as_graph, given), warmup=0)


@pytest.mark.parametrize("n_links", SIZES)
@pytest.mark.parametrize("step", ["fit", "first top 1,000", "predict", "ten for 1,000 nodes", "save", "load"])
@pytest.mark.parametrize("name", NAMES)
def test_model(measure, tmp_path, name, step, n_links):
    """The first ranking pays for what the fit put off. `predict` scores as many pairs as there are links."""
    if (name, 3000) not in FITTED:
        fit(name, 3000).top_links(1)  # loads the code
    nodes, path, rng = named(n_links).nodes, tmp_path / "model", np.random.default_rng(0)
    model = None if step == "fit" else fitted(name, n_links)
    pairs, asking = rng.choice(nodes, (n_links, 2)), rng.choice(nodes, 1000, replace=False)
    if step == "load":
        model.save(path)
    run = {
        "fit": lambda: fit(name, n_links),
        "first top 1,000": lambda: model.top_links(1000),
        "predict": lambda: model.predict_links(pairs),
        "ten for 1,000 nodes": lambda: model.top_links(10, nodes=asking),
        "save": lambda: model.save(path),
        "load": lambda: fastrel.load(path),
    }[step]
    measure(f"{name}, {n_links:,} links", step, run, rounds=1, warmup=0)


OUTPUTS = {
    "to_frame": lambda model, folder: model.to_frame(),
    "communities": lambda model, folder: model.communities(),
    "to_networkx": lambda model, folder: model.to_networkx(),
    "export .csv": lambda model, folder: model.export(folder / "groups.csv"),
    "export .graphml": lambda model, folder: model.export(folder / "groups.graphml"),
    "split_links": lambda model, folder: fastrel.split_links(model.graph_),
    **{
        f"plot.{name}": lambda model, folder, name=name: render(getattr(fastrel.plot, name), model)
        for name in ("groups", "adjacency", "blocks", "memberships")
    },
    "write_report": lambda model, folder: fastrel.write_report(model, folder / "report.html"),
}


@pytest.mark.parametrize("n_links", SIZES)
@pytest.mark.parametrize("output", OUTPUTS)
def test_output(measure, tmp_path, output, n_links):
    OUTPUTS[output](fitted("assortative SBM", 3000), tmp_path)  # loads the code
    model = fitted("assortative SBM", n_links)
    model.to_frame()  # samples the memberships, once
    measure(output, f"{n_links:,} links", partial(OUTPUTS[output], model, tmp_path), rounds=1, warmup=0)


def python(*arguments, folder=None):
    environment = os.environ | {"PYTHONWARNINGS": "ignore"}
    return subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, env=environment, check=True, capture_output=True
    ).stdout


COMMANDS = [
    "info FILE",
    "fit FILE --out groups.csv",
    *(
        pytest.param(command, marks=pytest.mark.large)
        for command in (
            "links FILE",
            "fit FILE --save model.fastrel --report report.html",
            "fit FILE --model mmdcb",
            "fit FILE --model darm",
            "evaluate FILE --model sbm",
        )
    ),
]


@pytest.mark.parametrize("size", ["football", *SIZES])
@pytest.mark.parametrize("command", COMMANDS)
def test_command(measure, request, tmp_path, command, size):
    if size == "football":
        path = request.getfixturevalue("data_dir") / "raw" / "football.gml"
    else:
        path = tmp_path / "links.csv"
        pd.DataFrame(named(size).edges, columns=["source", "target"]).to_csv(path, index=False)
    run = partial(python, "-m", "fastrel", *(path if word == "FILE" else word for word in command.split()))
    column = size if size == "football" else f"{size:,} links"
    measure(f"fastrel {command}", column, partial(run, folder=tmp_path), rounds=1, warmup=size == "football")


FIRST_FIT = """
import sys, time
ticks = [time.perf_counter()]
import fastrel
graph, model = fastrel.read_graph(sys.argv[1]), getattr(fastrel, sys.argv[2])()
ticks.append(time.perf_counter())
model.fit(graph)
print(ticks[1] - ticks[0], time.perf_counter() - ticks[1])
"""


@pytest.mark.parametrize(
    "name",
    [
        "SBM",
        *(pytest.param(name, marks=pytest.mark.large) for name in ("MMDCB", "MMSB", "LinkPredictor", "DaRM")),
    ],
)
def test_first_fit_on_football(measure, benchmark, data_dir, name):
    """In a new process, with Numba's cache on disk. The whole is timed, and its two parts are printed."""
    parts = []

    def run():
        parts.append(list(map(float, python("-c", FIRST_FIT, data_dir / "football.npz", name).split())))

    measure(name, "start, import, read and fit", run, rounds=1)
    benchmark.extra_info |= dict(zip(("import", "fit"), parts[-1], strict=True))
    print(f"\n{name}: import and read {parts[-1][0]:.2f} s, first fit {parts[-1][1]:.2f} s")


@pytest.mark.parametrize("arguments", ["-c import fastrel", "-m fastrel --help"])
def test_start(measure, arguments):
    words = arguments.split(maxsplit=1 if arguments.startswith("-c") else -1)
    measure(f"python {arguments}", "a new process", partial(python, *words))
