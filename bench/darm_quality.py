"""The tables of docs/speed.md: `python -m bench.darm_quality [TABLE ...] [--graphs GRAPH ...] [--seeds N]`.

Each table is a function of the graphs' names and the number of seeds, and prints Markdown.
"""

import argparse
import time
import warnings

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

import fastrel
from bench.graphs import load_graph
from bench.sbm import header, row
from fastrel.datasets import planted_partition
from fastrel.metrics import accuracy, auc, nmi
from fastrel.models.darm.inputs import read_inputs
from fastrel.models.darm.network import Network
from fastrel.partition import match_groups

ATTRIBUTED = ("cora", "citeseer", "pubmed", "lazega", "amazon-photo", "dblp-attr", "wiki", "acm", "wisconsin")
ATTRIBUTED += ("eat", "pbmc", "fb100-amherst", "flickr-attr")
PLAIN = ("football", "email-eu-core", "polblogs")
IN_THE_PAPER = ("nips12", "cora", "citeseer", "pubmed")
WITH_KNOWN = ("cora", "citeseer", "pubmed", "amazon-photo", "acm", "wisconsin", "flickr-attr")
FIRST_SEED = 100

UNRELATED_COLUMNS = {
    "a coin": lambda n, rng: rng.integers(2, size=(n, 1)),
    "a count": lambda n, rng: rng.poisson(3, (n, 1)),
    "50 categories": lambda n, rng: np.eye(50)[rng.integers(50, size=n)],
    "3, 5 and 8 categories": lambda n, rng: np.hstack(
        [np.eye(k)[rng.integers(k, size=n)] for k in (3, 5, 8)]
    ),
    "20 Gaussians": lambda n, rng: rng.normal(size=(n, 20)),
    "20 views of 3 Gaussians": lambda n, rng: rng.normal(size=(n, 3)) @ rng.normal(size=(3, 20)),
    "words": lambda n, rng: rng.random((n, 500)) < 0.02,
    "a table with 70% gaps": lambda n, rng: pd.DataFrame(
        {
            "office": rng.choice(list("abcd"), n),
            "age": rng.normal(40, 9, n),
            "team": rng.choice(list("xyz"), n),
        }
    ).mask(rng.random((n, 3)) < 0.7),
}


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def fit(graph, seed, **options):
    return fastrel.train_darm(graph, random_state=seed, n_threads=1, device="cpu", **options)


def scores(truth, labels):
    return accuracy(truth[truth >= 0], labels[truth >= 0]), nmi(truth[truth >= 0], labels[truth >= 0])


def slashed(values):
    return " / ".join(f"{value:.3f}" for value in values)


def groups(names=ATTRIBUTED + PLAIN, n_seeds=5):
    """With K inferred. Times are CPU seconds on one thread."""
    header("graph", "classes", "K", "ACC / NMI", "deviation", "confidence", "seconds")
    fit(planted_partition(200, 2, n_features=4)[0], 0)  # loads the code
    means = []
    for name in names:
        (graph, truth), found = load_graph(name), []
        for seed in seeds(n_seeds):
            start, model = time.process_time(), fit(graph, seed)
            seconds, confidence = time.process_time() - start, model.to_frame().confidence.mean()
            found.append((*scores(truth, model.labels_), model.n_groups_, confidence, seconds))
        mean, found = np.mean(found, axis=0), np.array(found)
        counts = " to ".join(f"{count:.0f}" for count in sorted({found[:, 2].min(), found[:, 2].max()}))
        quality = slashed(mean[:2]), slashed(found[:, :2].std(axis=0))
        row(name, truth.max() + 1, counts, *quality, f"{mean[3]:.2f}", f"{mean[4]:.2f}")
        means += [mean[:2]] * (name in ATTRIBUTED)
    row(f"mean of the {len(means)} with features", "", "", slashed(np.mean(means, axis=0)), "", "", "")


def ablated(graph, truth, seed):
    """NMI with each part switched off.

    The untrained decoder is spared its null test, which would leave it one group.
    k-means gets the better of the plain and the smoothed channels, picked with the labels.
    """
    model, rng = fastrel.DaRM.pretrained(random_state=seed, device="cpu"), np.random.default_rng(seed)
    found = {"DaRM": fit(graph, seed).labels_, "n_steps=0": fit(graph, seed, n_steps=0).labels_}
    untrained = Network(2, seed)
    untrained.decoder.null_test[-1].bias.data -= 100
    model._network.decoder = untrained.decoder
    found["untrained decoder"] = model.partition(graph)
    model._network = untrained
    found["untrained network"] = model.partition(graph)
    model.n_groups = int(truth.max()) + 1
    found["untrained network, K given"] = model.partition(graph)
    hops, k_means = read_inputs(graph, rng).channels.hops, KMeans(model.n_groups, n_init=2, random_state=seed)
    clusterings = [k_means.fit_predict(normalize(hops[level])) for level in (0, 3, 5)]
    found["k-means on its inputs, K given"] = max(clusterings, key=lambda labels: scores(truth, labels)[1])
    return {name: scores(truth, labels)[1] for name, labels in found.items()}


def ablations(names=ATTRIBUTED, n_seeds=1):
    table = pd.DataFrame(ablated(*load_graph(name), seed) for name in names for seed in seeds(n_seeds))
    header("mean NMI", *table)
    row(f"{len(names)} graphs", *(f"{mean:.3f}" for mean in table.mean()))


def known(names=WITH_KNOWN, n_seeds=5, counts=(1, 5, 20)):
    """Accuracy on the other nodes, with at most half of a class known. A node in a new group is wrong."""
    header("graph", *(f"{count} a class" for count in counts))
    means = []
    for name in names:
        (graph, truth), found = load_graph(name), np.empty((n_seeds, len(counts)))
        classes = [np.flatnonzero(truth == group) for group in range(truth.max() + 1)]
        for draw, column in np.ndindex(found.shape):
            rng, count = np.random.default_rng(FIRST_SEED + draw), counts[column]
            nodes = np.concatenate([rng.permutation(c)[: max(min(count, len(c) // 2), 1)] for c in classes])
            model = fit(graph, FIRST_SEED + draw, known=pd.Series(truth[nodes], nodes))
            others = np.setdiff1d(np.flatnonzero(truth >= 0), nodes)
            found[draw, column] = np.mean(model.group_classes_[model.labels_[others]] == truth[others])
        means.append(found.mean(axis=0))
        row(name, *(f"{mean:.3f}" for mean in means[-1]))
    row("mean", *(f"{mean:.3f}" for mean in np.mean(means, axis=0)))


def columns(names=(), n_seeds=5):
    """Columns that say nothing: what they cost on 1,000 nodes in five groups, and what they make of noise."""
    header("features", "NMI", "random graphs with one group")
    model = fastrel.DaRM.pretrained(device="cpu")
    for kind, draw in ({"none": lambda *_: None} | UNRELATED_COLUMNS).items():
        found = []
        for seed in seeds(n_seeds):
            graph, truth = planted_partition(1000, 5, mean_degree=10, mixing=0.35, random_state=seed)
            noise, features = (
                nx.gnm_random_graph(1000, 5000, seed).edges,
                draw(1000, np.random.default_rng(seed)),
            )
            both = [
                fastrel.Graph(np.array(x), nodes=graph.nodes, features=features) for x in (graph.edges, noise)
            ]
            labels, in_noise = model.partition(both)
            found.append((nmi(truth, labels), not in_noise.any()))
        row(kind, f"{np.mean(found, axis=0)[0]:.3f}", f"{np.sum(found, axis=0)[1]:.0f} of {n_seeds}")


def confidence(names=(), n_seeds=5):
    """On 1,000 nodes in four planted groups, with K given; and the worst gap in a tenth of the nodes."""
    header("features", "mixing", "accuracy", "confidence", "worst tenth")
    for n_features, mixing in ((n, mixing) for n in (0, 10) for mixing in (0.3, 0.4, 0.45, 0.5, 0.6, 0.75)):
        found = []
        for seed in seeds(n_seeds):
            options = {
                "mixing": mixing,
                "n_features": n_features,
                "feature_signal": 1.5,
                "random_state": seed,
            }
            graph, truth = planted_partition(1000, 4, mean_degree=10, **options)
            model = fit(graph, seed, n_groups=4)
            is_right = match_groups(model.labels_, truth)[model.labels_] == truth
            found.append(np.column_stack([is_right, model.to_frame().confidence]))
        found = np.vstack(found)
        tenths = [np.ptp(part.mean(axis=0)) for part in np.array_split(found[found[:, 1].argsort()], 10)]
        row(n_features, mixing, *(f"{value:.2f}" for value in (*found.mean(axis=0), max(tenths))))


def links(names=IN_THE_PAPER, n_seeds=5):
    """The AUC of the paper's Table 3, on its split."""
    header("graph", "link AUC")
    for name in names:
        graph, found = load_graph(name)[0], []
        for seed in seeds(n_seeds):
            split = fastrel.split_links(graph, test=0.1, validation=0.05, random_state=seed)
            found.append(auc(split.test_labels, fit(split.train, seed).predict_links(split.test_pairs)))
        row(name, f"{np.mean(found):.3f} ± {np.std(found):.3f}")


def options(names=("cora", "citeseer"), n_seeds=5):
    """The paper's Figures 3 and 4."""
    header("option", *(f"{name}: ACC / NMI" for name in names))
    graphs = list(map(load_graph, names))
    for option, value in (("n_pioneers", 1), ("n_pioneers", 10), ("n_layers", 1), ("n_layers", 3)):
        found = [
            [scores(y, fit(g, seed, **{option: value}).labels_) for seed in seeds(n_seeds)] for g, y in graphs
        ]
        row(f"{option}={value}", *map(slashed, np.mean(found, axis=1)))


TABLES = {table.__name__: table for table in (groups, ablations, known, columns, confidence, links, options)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--graphs", nargs="+", dest="names", default=argparse.SUPPRESS)
    parser.add_argument("--seeds", type=int, dest="n_seeds", default=argparse.SUPPRESS)
    arguments = vars(parser.parse_args())
    warnings.simplefilter("ignore", fastrel.Notice)
    for table in arguments.pop("tables"):
        TABLES[table](**arguments)
        print()
