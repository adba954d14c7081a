"""Print tables of docs/speed.md: `python -m bench.sbm real|planted|start`.

`real` needs GRAPH_TOOL_PYTHON to name a Python that has graph-tool, and `planted` needs igraph.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from bench.graphs import DATA_DIR, load_graph
from fastrel import SBM
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi

REAL = "football polblogs email-eu-core cora ca-grqc ca-hepth ca-hepph amazon-photo pubmed"
IMPORTS = "import numba, pandas, scipy.sparse"


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def graph_tool(task, graph, labels):
    with tempfile.NamedTemporaryFile(suffix=".npz") as job:
        np.savez(job.name, links=graph.links, labels=labels)
        command = [
            os.environ["GRAPH_TOOL_PYTHON"],
            Path(__file__).with_name("graph_tool_peer.py"),
            task,
            job.name,
        ]
        return json.loads(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))


def real(options):
    header(
        "graph", "links", "groups", "nats", "seconds", "graph-tool: groups", "nats", "seconds", "score gap"
    )
    cached = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    for name in options.graphs:
        graph, _ = load_graph(name)
        model, seconds = timed(SBM().fit, graph)
        score = graph_tool("score", graph, model.labels_)
        if name not in cached:
            cached[name] = graph_tool("fit", graph, model.labels_)
        if options.cache:
            options.cache.write_text(json.dumps(cached))
        peer = {key: np.median([run[key] for run in cached[name]]) for key in ("groups", "nats", "seconds")}
        ours = model.n_groups_, f"{score:,.1f}", f"{seconds:.3f}"
        theirs = f"{peer['groups']:.0f}", f"{peer['nats']:,.1f}", f"{peer['seconds']:.2f}"
        row(name, f"{graph.n_edges:,}", *ours, *theirs, f"{abs(model.description_length_ / score - 1):.4%}")


def leiden(graph):
    """igraph's Leiden with modularity, ready to call: building igraph's graph is not timed."""
    import igraph

    peer = igraph.Graph(graph.n_nodes, graph.links)
    return lambda: peer.community_leiden("modularity").membership


def planted(options):
    header("links", "groups", "NMI", "seconds", "bytes a link", "Leiden: groups", "NMI", "seconds")
    for n_links in options.links:
        graph, truth = planted_partition(n_links // 10, 50, mean_degree=20, mixing=0.3)
        model, seconds = timed(SBM().fit, graph)
        tracemalloc.start()
        SBM().fit(graph)
        n_bytes = tracemalloc.get_traced_memory()[1] + graph.links.nbytes + graph.nodes.nbytes
        tracemalloc.stop()
        ours = model.n_groups_, f"{nmi(truth, model.labels_):.4f}", f"{seconds:.2f}", n_bytes // graph.n_edges
        labels, seconds = timed(leiden(graph))
        row(f"{n_links:,}", *ours, max(labels) + 1, f"{nmi(truth, labels):.4f}", f"{seconds:.2f}")


def start(options):
    """Commands take turns, so that a machine that slows down slows them all."""
    fit = [sys.executable, "-m", "fastrel", "fit", DATA_DIR / "raw" / "got-edges.csv"]
    header("command", "first run, seconds", "later", "over the imports")
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            IMPORTS: [sys.executable, "-c", IMPORTS],
            "fit": fit,
            "fit --report": [*fit, "--report", "report.html"],
            "fit --model sbm": [*fit, "--model", "sbm"],
            "demo": [sys.executable, "-m", "fastrel", "demo", "--report", "demo.html"],
        }
        # An installed package has its bytecode, which a checkout may be forbidden to write.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}

        def seconds(command, cache):
            begun, cached = time.perf_counter(), environment | {"NUMBA_CACHE_DIR": f"{folder}/{cache}"}
            subprocess.run(command, env=cached, cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - begun

        for command in commands.values():
            seconds(command, "bytecode")
        first, *later = ([seconds(one, at) for at, one in enumerate(commands.values())] for _ in range(6))
    later = np.median(later, axis=0)
    for name, cold, warm in zip(commands, first, later, strict=True):
        row(name, f"{cold:.1f}", f"{warm:.2f}", f"{warm / later[0]:.2f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (real, planted, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--graphs", nargs="+", default=REAL.split())
    parser.add_argument("--links", nargs="+", type=int, default=[10**5, 10**6, 10**7])
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps graph-tool's runs")
    options = parser.parse_args()
    SBM().fit(planted_partition()[0])  # compile, or load from the cache
    tables[options.table](options)
