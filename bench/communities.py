"""Print tables of docs/speed.md: `python -m bench.communities quality|limits|speed|threads`.

`quality` and `speed` need igraph, and `speed` shows NetworKit if it is installed.
"""

import argparse
import random
import time
import zlib
from functools import partial
from importlib.util import find_spec
from itertools import product

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn import datasets
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

from bench.graphs import load_graph
from bench.sbm import header, leiden, row, timed
from fastrel import SBM, Graph, LinkPredictor, as_graph
from fastrel.datasets import planted_partition

DESIGN = [
    "karate",
    "digits",
    "blobs",
    "football",
    "polblogs",
    "email-eu-core",
    "cora",
    "pubmed",
    "amazon-photo",
    "fb100-amherst",
]
HELD_OUT = ["citeseer", "wiki", "high-school", "pbmc"]
OTHERS = ["acm", "dblp-attr", "flickr-attr", "lazega", "eat", "wisconsin", "wine", "iris", "breast_cancer"]
TIMED = ["ca-hepth", "ca-hepph", "ca-astroph", "amazon-photo", "fb100-amherst", "com-dblp"]


def largest_component(graph):
    pieces = connected_components(graph.adjacency())[1]
    return np.flatnonzero(pieces == np.bincount(pieces).argmax())


def labelled(name):
    """The plain links and the classes of a 15-neighbour graph of points, or of a largest component."""
    if name == "karate":
        club = nx.karate_club_graph()
        return Graph(list(club.edges)), np.array(
            [club.nodes[node]["club"] == "Officer" for node in club], int
        )
    if name == "blobs" or hasattr(datasets, f"load_{name}"):
        if name == "blobs":
            points, classes = datasets.make_blobs(3000, 10, centers=4, random_state=1)
        else:
            points, classes = getattr(datasets, f"load_{name}")(return_X_y=True)
        nearest = kneighbors_graph(points if name in ("blobs", "digits") else scale(points), 15)
        return as_graph(sp.csr_array(nearest + nearest.T) > 0).plain(), classes
    graph, classes = load_graph(name)
    nodes = largest_component(graph)
    return as_graph(graph.adjacency()[nodes][:, nodes]).plain(), classes[nodes]


def quality(options):
    header("graph", "classes", "groups", "AMI", "ARI", "Leiden: groups", "AMI", "ARI")
    scores = {}
    for name in options.graphs or DESIGN + HELD_OUT + OTHERS:
        (graph, classes), runs = labelled(name), []
        known, peer = classes >= 0, leiden(graph)
        for seed in range(options.seeds):
            random.seed(seed)
            for labels in (SBM(assortative=True, random_state=seed).fit_predict(graph), np.array(peer())):
                pair = classes[known], labels[known]
                runs.append([labels.max() + 1, adjusted_mutual_info_score(*pair), adjusted_rand_score(*pair)])
        scores[name] = np.reshape(runs, (-1, 6)).mean(axis=0)
        cells = (f"{value:.{3 if at % 3 else 0}f}" for at, value in enumerate(scores[name]))
        row(name + "*" * (name in DESIGN), len(set(classes[known])), *cells)
    for title, names in (("mean of the first 14", DESIGN + HELD_OUT), ("mean of the others", OTHERS)):
        if scores.keys() >= set(names):
            means = np.mean([scores[name] for name in names], axis=0)
            row(title, "", *(f"{value:.3f}" if at % 3 else "" for at, value in enumerate(means)))


def noise(n_nodes, mean_degree, tail, rng):
    """Erdős–Rényi; or with a `tail` exponent, the configuration model on Pareto degrees."""
    if tail is None:
        ends = rng.integers(n_nodes, size=n_nodes * mean_degree // 2 * 2)
    else:
        degrees = np.minimum(
            (1 + rng.pareto(tail - 1, n_nodes)) * mean_degree * (tail - 2) / (tail - 1), n_nodes / 2
        )
        ends = rng.permutation(np.arange(n_nodes).repeat(np.rint(degrees).astype(int)))
    return Graph(ends[: len(ends) // 2 * 2].reshape(-1, 2), nodes=np.arange(n_nodes))


def limits(options):
    degrees, rng = (2, 3, 5, 10, 20), np.random.default_rng(options.seeds)
    header("largest component in one group", "nodes", *(f"mean degree {degree}" for degree in degrees))
    for name, tail in (("Erdős–Rényi", None), ("configuration", 2.5)):
        for n_nodes, n_draws in ((30, 60), (100, 60), (300, 40), (1000, 40), (10_000, 6)):
            cells = []
            for degree in degrees:
                graphs = [noise(n_nodes, degree, tail, rng) for _ in range(n_draws)]
                fits = (SBM(assortative=True).fit_predict(one)[largest_component(one)] for one in graphs)
                cells.append(f"{sum(np.ptp(labels) == 0 for labels in fits)}/{n_draws}")
            row(name, n_nodes, *cells)
    print()
    header(
        "nodes",
        "groups",
        "mean degree",
        *(f"{times}× the limit: found, right number, AMI" for times in (1.5, 2, 3)),
    )
    for n_nodes, n_groups, degree in (
        (1000, 2, 10),
        (2000, 5, 4),
        (2000, 5, 10),
        (10_000, 2, 5),
        (10_000, 8, 16),
    ):
        cells = []
        for times in (1.5, 2, 3):
            mixing, runs = (1 - np.sqrt(times / degree)) * (1 - 1 / n_groups), []
            for seed in range(5):
                graph, truth = planted_partition(
                    n_nodes, n_groups, mean_degree=degree, mixing=mixing, random_state=seed
                )
                nodes = largest_component(graph)
                labels = SBM(assortative=True).fit_predict(graph)[nodes]
                count = len(set(labels))
                runs.append(
                    [count > 1, count == n_groups, adjusted_mutual_info_score(truth[nodes], labels) / 5]
                )
            cells.append("{:.0f}/5, {:.0f}/5, {:.2f}".format(*np.sum(runs, axis=0)))
        row(n_nodes, n_groups, degree, *cells)


def plm(graph):
    """NetworKit's parallel Louvain with refinement, on one thread, ready to call."""
    import networkit

    networkit.setNumberOfThreads(1)
    peer = networkit.GraphFromCoo(tuple(graph.links.T.astype(np.uint64, order="C")), graph.n_nodes)
    return lambda: networkit.community.PLM(peer, refine=True).run()


def speed(options):
    peers = {"Leiden": leiden} | ({"PLM": plm} if find_spec("networkit") else {})
    header(
        "graph", "links", "groups", "fit", "with confidences", *peers, *(f"over {name}'s" for name in peers)
    )
    ratios = []
    for name in options.graphs or TIMED:
        graph, runs = load_graph(name)[0].plain(), []
        calls = [make(graph) for make in peers.values()]
        for seed in range(options.seeds):
            model, seconds = timed(SBM(assortative=True, n_threads=1, random_state=seed).fit, graph)
            runs.append([seconds, seconds + timed(model.to_frame)[1], *(timed(call)[1] for call in calls)])
        seconds = np.median(runs, axis=0)
        ratios.append(seconds[1] / seconds[2:])
        cells = (*(f"{value:.3f}" for value in seconds), *(f"{value:.2f}" for value in ratios[-1]))
        row(name, f"{graph.n_edges:,}", model.n_groups_, *cells)
    row(
        "geometric mean",
        *[""] * (4 + len(peers)),
        *(f"{value:.2f}" for value in np.exp(np.log(ratios).mean(axis=0))),
    )


def threads(options):
    """The least wall time of several runs, since another program on either core spoils a run."""
    header("graph", "step", "one thread, seconds", "two", "gain", "same bits")
    models = {
        "communities": partial(SBM, assortative=True),
        "general": SBM,
        "nested": partial(SBM, nested=True),
        "LinkPredictor": LinkPredictor,
    }
    for name in options.graphs or TIMED[-1:]:
        graph = planted_partition(300_000, 50)[0] if name == "planted" else load_graph(name)[0]
        for kind in options.models or models:
            second = "top_links" if kind == "LinkPredictor" else "posterior"
            models[kind]().fit(planted_partition()[0]).top_links(1)  # compile, or load from the cache
            seconds, results = np.empty((options.seeds, 2, 2)), []
            for run, n_threads in product(range(options.seeds), (1, 2)):
                start = time.perf_counter()
                model = models[kind](n_threads=n_threads).fit(graph)
                middle = time.perf_counter()
                found = model.top_links(1000) if second == "top_links" else model._samples
                seconds[run, :, n_threads - 1] = middle - start, time.perf_counter() - middle
                results.append(zlib.crc32(np.ascontiguousarray(found)))
            for step, (one, two) in zip(("fit", second), seconds.min(axis=0), strict=True):
                row(
                    name,
                    f"{kind}: {step}",
                    *(f"{x:.2f}" for x in (one, two, one / two)),
                    len(set(results)) == 1,
                )


if __name__ == "__main__":
    tables = {table.__name__: table for table in (quality, limits, speed, threads)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--graphs", nargs="+")
    parser.add_argument("--models", nargs="+", help="for `threads`")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    SBM(assortative=True).fit(planted_partition()[0]).to_frame()  # compile, or load from the cache
    tables[options.table](options)
