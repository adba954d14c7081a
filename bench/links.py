"""The tables of docs/speed.md: python -m bench.links PART [GRAPH ...] [--splits N]"""

import argparse
import resource
import time
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp

import fastrel
from bench import links_kinds
from bench.graphs import DATA_DIR, load_graph
from fastrel import metrics
from fastrel.models.links.baselines import AdamicAdar, Degrees
from fastrel.models.links.evaluation import score_links

# The DaRM paper's graphs also set 5% of the links aside for validation. Nothing here uses those.
WITH_VALIDATION = ["cora", "citeseer", "pubmed", "nips12"]
COAUTHORS = ["netscience", "ca-grqc", "ca-hepth", "ca-hepph"]
GROUP_MODELS = {
    "DaRM": fastrel.DaRM,
    "MMDCB": fastrel.MMDCB,
    "MMSB": fastrel.MMSB,
    "SBM": fastrel.SBM,
    "assortative SBM": partial(fastrel.SBM, assortative=True),
}


def aucs(name, model, split):
    """On all test pairs, and on those whose two ends both keep a training link."""
    labels, scores = split.test_labels, model.predict_links(split.test_pairs)
    linked = np.isin(split.test_pairs, split.train.links).all(axis=1)
    return {name: metrics.auc(labels, scores), f"{name}, linked": metrics.auc(labels[linked], scores[linked])}


def exact_hits(split, weight_of):
    """The test links among the best pairs by a weighted count of common neighbours. Ties are shared."""
    links, held_out = split.train.adjacency(), np.sort(split.test_pairs[split.test_labels == 1], axis=1)
    scores = sp.triu((links * weight_of(np.maximum(links.sum(axis=1), 2))) @ links, 1, format="csr")
    scores = (scores - scores * links).astype(np.float32)
    last, found = np.sort(scores.data)[-len(held_out)], scores[*held_out.T]
    tied_share = (len(held_out) - np.sum(scores.data > last)) / np.sum(scores.data == last)
    return np.sum(found > last) + tied_share * np.sum(found == last)


def predictor(split):
    model, k = fastrel.LinkPredictor().fit(split.train), split.test_labels.sum()
    top = score_links(model, split)
    return {
        **aucs("AUC", model, split),
        **aucs("Adamic-Adar", AdamicAdar().fit(split.train), split),
        **aucs("degrees", Degrees().fit(split.train), split),
        "k": k,
        "found": k * top["precision"],
        "promised": k * top["promised"],
        "found by Adamic-Adar": exact_hits(split, lambda degrees: 1 / np.log(degrees)),
        "found by resource allocation": exact_hits(split, lambda degrees: 1 / degrees),
    }


def darm(split):
    return aucs("DaRM", fastrel.DaRM().fit(split.train), split)


def models(split):
    makers = {"LinkPredictor": fastrel.LinkPredictor, **GROUP_MODELS}
    return {name: aucs("AUC", make().fit(split.train), split)["AUC, linked"] for name, make in makers.items()}


def recall(split):
    """The share of the true top k, and of each node's true top ten, that the search returns."""
    graph, k, row = split.train, int(split.test_labels.sum()), {}
    pairs = np.argwhere(np.triu(graph.adjacency().toarray() == 0, 1))
    for name, make in {"LinkPredictor": fastrel.LinkPredictor, **GROUP_MODELS}.items():
        model, scores = make().fit(graph), np.zeros((graph.n_nodes, graph.n_nodes))
        scores[*pairs.T] = model.predict_links(pairs) * (1 - 1e-6)
        row[name] = np.mean(
            model.predict_links(model.top_links(k)) >= np.partition(scores, -k, axis=None)[-k]
        )
        each = model.top_links(10, nodes=graph.nodes)
        row[f"{name}, each"] = np.mean(
            model.predict_links(each) >= np.sort(scores + scores.T)[each.source, -10]
        )
    return row


def with_hub(n_leaves=100_000):
    """A planted partition, and one node that is linked to most of it."""
    links = fastrel.datasets.planted_partition(n_leaves * 6 // 5, 100, mean_degree=6)[0].links
    return fastrel.Graph(np.r_[links, np.c_[np.zeros(n_leaves, int), np.arange(1, n_leaves + 1)]])


def scale(graph, make):
    """Processor seconds on one thread, and this process's peak memory so far."""
    make().fit(fastrel.datasets.planted_partition(200, 2)[0]).top_links(1)  # loads the compiled loops
    model, row = make(n_threads=1), {}
    nodes = np.r_[0, np.random.default_rng(0).choice(graph.nodes[1:], 9999, replace=False)]
    steps = {
        "fit": lambda: model.fit(graph),
        "top 1,000": lambda: model.top_links(1000),
        "ten for 10,000 nodes": lambda: model.top_links(10, nodes=nodes),
    }
    for name, step in steps.items():
        start = time.process_time()
        step()
        row[name] = time.process_time() - start
    return row | {"GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def threads(graph):
    """The gain from two threads, which needs an idle machine, and the share of work that is not shared."""
    fastrel.LinkPredictor().fit(graph.with_links(np.arange(200))).top_links(1)  # loads the compiled loops
    seconds = {}
    for n_threads in (1, 2):
        starts = time.perf_counter(), time.thread_time(), time.process_time()
        fastrel.LinkPredictor(n_threads=n_threads).fit(graph).top_links(1000)
        seconds[n_threads] = np.subtract(
            (time.perf_counter(), time.thread_time(), time.process_time()), starts
        )
    return {"gain": seconds[1][0] / seconds[2][0], "on the calling thread": seconds[2][1] / seconds[2][2]}


def over_splits(measure, name, n_splits):
    graph, validation = load_graph(name)[0], 0.05 * (name in WITH_VALIDATION)
    splits = (
        fastrel.split_links(graph, validation=validation, random_state=seed) for seed in range(n_splits)
    )
    return pd.DataFrame(map(measure, splits)).mean().to_dict()


def main():
    parts = {
        "predictor": (predictor, sorted(path.stem for path in DATA_DIR.glob("*.npz"))),
        "darm": (darm, WITH_VALIDATION),
        "models": (models, WITH_VALIDATION + COAUTHORS),
        "recall": (recall, ["cora", "netscience", "polblogs"]),
        "scale": (None, ["com-dblp", "hub"]),
        "threads": (None, ["cora", "ca-hepth"]),
        **links_kinds.PARTS,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("graphs", nargs="*")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--model", choices=GROUP_MODELS, help="for scale, in place of LinkPredictor")
    arguments = parser.parse_intermixed_args()
    measure, names = parts[arguments.part]
    for name in arguments.graphs or names:
        if arguments.part in links_kinds.PARTS:
            row = pd.DataFrame(measure(name, seed) for seed in range(arguments.splits)).mean().to_dict()
        elif arguments.part == "threads":
            row = threads(load_graph(name)[0])
        elif measure:
            row = over_splits(measure, name, arguments.splits)
        else:
            graph = with_hub() if name == "hub" else load_graph(name)[0]
            row = scale(graph, GROUP_MODELS.get(arguments.model, fastrel.LinkPredictor))
        print(name, *(f"{column} {value:.5g}" for column, value in row.items()), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
