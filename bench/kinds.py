"""Signs, layers and periods: `python -m bench.kinds [signs] [layers] [periods]`.

`signs` needs leidenalg. `layers` compares with graph-tool if GRAPH_TOOL_PYTHON names a Python that has it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import fastrel
from bench.graphs import DATA_DIR
from fastrel import SBM, Graph
from fastrel.metrics import nmi


def read(name):
    with np.load(DATA_DIR / f"{name}.npz") as arrays:
        return fastrel.read_graph(DATA_DIR / f"{name}.npz"), arrays.get("labels")


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def factions(n_nodes, n_groups, degree, noise):
    """Links at random: positive inside the groups and negative between, but for a share of wrong signs."""
    rng, truth = np.random.default_rng(1), np.arange(n_nodes) % n_groups
    links = Graph(rng.integers(n_nodes, size=(n_nodes * degree // 2, 2)), nodes=range(n_nodes)).links
    positive = (truth[links[:, 0]] == truth[links[:, 1]]) ^ (rng.random(len(links)) < noise)
    return Graph(links, weights=2 * positive - 1, nodes=range(n_nodes)), truth


def correlations(n_nodes, n_blocks, n_draws):
    rng, truth = np.random.default_rng(1), np.arange(n_nodes) % n_blocks
    series = rng.normal(size=(n_blocks, n_draws))[truth] + rng.normal(size=(n_nodes, n_draws))
    pairs = np.triu_indices(n_nodes, 1)
    return Graph(np.column_stack(pairs), weights=np.corrcoef(series)[pairs]), truth


def signed_leiden(graph):
    """Modularity of the positive links less that of the negative ones, as leidenalg's manual has it."""
    import igraph
    import leidenalg

    sizes = abs(graph.weights)
    partitions = [
        leidenalg.RBConfigurationVertexPartition(
            igraph.Graph(graph.n_nodes, graph.links[rows].tolist()), weights=sizes[rows].tolist()
        )
        for rows in (graph.weights > 0, graph.weights < 0)
    ]
    optimiser = leidenalg.Optimiser()
    optimiser.set_rng_seed(0)
    optimiser.optimise_partition_multiplex(partitions, layer_weights=[1, -1])
    return np.array(partitions[0].membership)


def signs():
    cases = {"gahuku-gama": read("gahuku-gama")}
    for case in [(1000, 2, 12, 0.2), (1000, 4, 20, 0.1), (2000, 10, 60, 0.05), (10_000, 4, 20, 0.1)]:
        cases["{:,} nodes, {} factions, degree {}, {:.0%} wrong signs".format(*case)] = factions(*case)
    cases["correlations, 20 blocks"] = correlations(300, 20, 100)
    cases["random signs"] = factions(1000, 1, 12, 0.5)[0], None
    row("graph", "groups", "NMI", "seconds", "leidenalg: groups", "NMI", "seconds")
    for load in (SBM().fit, signed_leiden):
        load(cases["gahuku-gama"][0])
    for name, (graph, truth) in cases.items():
        found = timed(SBM(assortative=True).fit_predict, graph), timed(signed_leiden, graph)
        scores = [
            (labels.max() + 1, "" if truth is None else nmi(truth, labels), took) for labels, took in found
        ]
        row(name, *scores[0], *scores[1])


def layers():
    graph, truth = read("lazega")
    SBM().fit(graph)
    model, seconds = timed(SBM().fit, graph)
    union = SBM().fit(graph.static()).labels_
    row("fit", "groups", "NMI with office × status", "nats", "seconds")
    row("layers", model.n_groups_, nmi(truth, model.labels_), model.description_length_, seconds)
    row("their union", union.max() + 1, nmi(truth, union), "", "")
    if "GRAPH_TOOL_PYTHON" in os.environ:
        with tempfile.NamedTemporaryFile(suffix=".npz") as job:
            np.savez(job.name, links=graph.events.links, layers=graph.layers, labels=model.labels_)
            peer = Path(__file__).with_name("graph_tool_peer.py")
            found = json.loads(
                subprocess.check_output([os.environ["GRAPH_TOOL_PYTHON"], peer, "layers", job.name])
            )
        row("layers, scored by graph-tool", "", "", found["ours"], "")
        for fit in found["fits"]:
            row(
                "graph-tool",
                len(set(fit["labels"])),
                nmi(truth, np.array(fit["labels"])),
                fit["nats"],
                fit["seconds"],
            )


def contacts(truths, degree, mixing=0.2, seed=0):
    """A planted partition for each period."""
    rng, rows = np.random.default_rng(seed), []
    for period, truth in enumerate(truths):
        sources, targets = rng.integers(len(truth), size=(2, len(truth) * degree // 2))
        sizes, own = np.bincount(truth), truth[sources]
        mates = np.argsort(truth)[(sizes.cumsum() - sizes)[own] + rng.integers(sizes[own])]
        targets = np.where(rng.random(len(own)) < mixing, targets, mates)
        rows.append(np.column_stack([sources, targets, np.full(len(own), period)]))
    rows = np.concatenate(rows)
    return Graph(rows[:, :2], times=rows[:, 2], nodes=range(len(truths[0])))


def split_then_merger():
    first = np.arange(400) // 100
    split = np.where(np.arange(400) < 50, 4, first)
    return [first] * 4 + [split] * 3 + [np.where(split == 3, 2, split)] * 4


def periods():
    model, (graph, truth) = SBM(assortative=True, progress=False), read("high-school")
    model.fit(graph)
    nights = np.diff(graph.times, prepend=0) > 0.05  # the times are scaled to run from 0 to 1
    table, seconds = timed(fastrel.track, Graph(graph.events.links, times=nights.cumsum()), model, every=1)
    days = table.pivot(index="node", columns="period", values="group")
    row(
        "high-school: groups by day",
        days.nunique().tolist(),
        "never change",
        (days.nunique(axis=1) == 1).mean(),
    )
    row("NMI", nmi(truth[table["node"]], table["group"].to_numpy()), "seconds", seconds)
    row("mean degree in a period", "groups", "NMI", "NMI of separate fits")
    truths = split_then_merger()
    for degree in (2, 4, 12):
        graph, scores = contacts(truths, degree), []
        by_period = fastrel.track(graph, model, every=1).groupby("period")
        for period, rows in by_period:
            alone = model.fit_predict(graph.with_events(graph.times == period))[rows["node"]]
            scores.append(
                [nmi(truths[period][rows["node"]], labels) for labels in (rows["group"].to_numpy(), alone)]
            )
        row(degree, by_period["group"].nunique().tolist(), *np.mean(scores, axis=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore", fastrel.Notice)
    for name in sys.argv[1:] or ("signs", "layers", "periods"):
        {"signs": signs, "layers": layers, "periods": periods}[name]()
