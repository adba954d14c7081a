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

from bench.graphs import load_graph
from fastrel import SBM
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi

REAL = "football polblogs email-eu-core cora ca-grqc ca-hepth ca-hepph amazon-photo pubmed"
FIRST_FIT = (
    "import fastrel as f; f.SBM(assortative={}).fit(f.datasets.planted_partition(100, 4)[0]).to_frame()"
)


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
    header("model", "process seconds to import and fit: first", "later")
    for assortative in (True, False):
        with tempfile.TemporaryDirectory() as cache:
            used = [os.times()]
            for _ in range(2):
                command = [sys.executable, "-W", "ignore", "-c", FIRST_FIT.format(assortative)]
                subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
                used.append(os.times())
        seconds = np.diff([times.children_user + times.children_system for times in used])
        row("assortative" if assortative else "general", *(f"{value:.1f}" for value in seconds))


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
