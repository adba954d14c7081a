"""The tables of docs/darm.md: `python -m bench.darm_quality [TABLE ...] [--graphs GRAPH ...] [--seeds N]`.

Each table is a function of the graphs' names and the number of seeds, and prints Markdown.
"""

import argparse
import random
import time

import numpy as np
import pandas as pd

import fastrel
from bench.graphs import load_graph
from bench.sbm import header, leiden, row
from fastrel.metrics import accuracy, auc, davies_bouldin, nmi
from fastrel.models.darm.partitions import consensus

ATTRIBUTED = ("cora", "citeseer", "pubmed", "amazon-photo", "dblp-attr", "wiki")
PLAIN = ("football", "email-eu-core", "polblogs")
IN_THE_PAPER = ("nips12", "cora", "citeseer", "pubmed")
FIRST_SEED = 100


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def fit(graph, seed, **options):
    return fastrel.train_darm(graph, random_state=seed, n_threads=1, device="cpu", **options)


def measures(graph, truth, seed, **options):
    start = time.process_time()
    model = fit(graph, seed, **options)
    found = {"seconds": time.process_time() - start, "K": model.n_groups_}
    found["DBI"] = davies_bouldin(model.embeddings_, model.labels_)
    if truth is None:
        return found
    known = truth >= 0
    truth, labels, confidence = truth[known], model.labels_[known], model.to_frame().confidence[known]
    agreed = consensus(model.training_partitions_)[known]
    is_right = pd.crosstab(labels, truth).idxmax(axis=1)[labels].to_numpy() == truth
    return found | {
        "ACC": accuracy(truth, labels),
        "NMI": nmi(truth, labels),
        "consensus ACC": accuracy(truth, agreed),
        "consensus NMI": nmi(truth, agreed),
        "confidence": confidence.mean(),
        "purity": is_right.mean(),
        "confidence AUC": auc(is_right, confidence),
    }


def runs(name, n_seeds, is_told, **options):
    """A row of measures for each seed. Times are CPU seconds on one thread."""
    graph, truth = load_graph(name)
    fit(fastrel.datasets.planted_partition(200, 2, n_features=4)[0], 0, n_steps=1)  # loads the code
    n_groups = int(truth.max()) + 1 if is_told else None
    return pd.DataFrame(measures(graph, truth, seed, n_groups=n_groups, **options) for seed in seeds(n_seeds))


def spread(values, digits=3):
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"


def means(table, *columns, digits=3):
    return " / ".join(f"{table[column].mean():.{digits}f}" for column in columns)


def counts(table):
    return " to ".join(map(str, sorted({table.K.min(), table.K.max()})))


def groups(names=ATTRIBUTED + PLAIN, n_seeds=10):
    """The paper's Table 3 but for links, K given and inferred, beside the training partitions' consensus.

    Purity is the share of nodes in their group's commonest class; the AUC is that of confidence for those.
    """
    header("graph", "K", "ACC", "NMI", "consensus", "DBI", "seconds", "confidence / purity / AUC")
    for name in names:
        for is_told in (True, False):
            table = runs(name, n_seeds, is_told)
            scores = spread(table.ACC), spread(table.NMI), means(table, "consensus ACC", "consensus NMI")
            costs = means(table, "DBI", digits=2), means(table, "seconds", digits=1)
            doubt = means(table, "confidence", "purity", "confidence AUC", digits=2)
            row(name, counts(table) + ", given" * is_told, *scores, *costs, doubt)


def links(names=IN_THE_PAPER, n_seeds=10):
    """Table 3's AUC, on the paper's split and with K inferred."""
    header("graph", "link AUC", "DBI")
    for name in names:
        graph, found = load_graph(name)[0], []
        for seed in seeds(n_seeds):
            split = fastrel.split_links(graph, test=0.1, validation=0.05, random_state=seed)
            model = fit(split.train, seed)
            scatter = davies_bouldin(model.embeddings_, model.labels_)
            found.append((auc(split.test_labels, model.predict_links(split.test_pairs)), scatter))
        row(name, *map(spread, np.transpose(found)))


def peers(names=PLAIN, n_seeds=10):
    """NMI without features and with K inferred."""
    header("graph", "DaRM", "igraph's Leiden", "SBM", "assortative SBM")
    for name in names:
        (graph, truth), found = load_graph(name), []
        for seed in seeds(n_seeds):
            random.seed(seed)  # igraph draws from it
            blockmodels = (
                fastrel.SBM(assortative=kind, random_state=seed, n_threads=1) for kind in (False, True)
            )
            rivals = np.array(leiden(graph)()), *(model.fit_predict(graph) for model in blockmodels)
            found.append([nmi(truth, labels) for labels in (fit(graph, seed).labels_, *rivals)])
        row(name, *map(spread, np.transpose(found)))


def ablation(option, values, names, n_seeds):
    header(option, *(f"{name}: ACC / NMI, seconds" for name in names))
    for value in values:
        tables = (runs(name, n_seeds, True, **{option: value}) for name in names)
        row(value, *(f"{means(table, 'ACC', 'NMI')}, {table.seconds.mean():.1f}" for table in tables))


def pioneers(names=("cora", "citeseer"), n_seeds=10):
    """The paper's Figure 3, with K given."""
    ablation("n_pioneers", (1, 3, 10), names, n_seeds)


def layers(names=("cora", "citeseer"), n_seeds=10):
    """The paper's Figure 4, with K given."""
    ablation("n_layers", (1, 3, 5), names, n_seeds)


def steps(names=ATTRIBUTED, n_seeds=10):
    """What the encoder's start gives with next to no training."""
    ablation("n_steps", (1,), names, n_seeds)


TABLES = {table.__name__: table for table in (groups, links, peers, pioneers, layers, steps)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--graphs", nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    for table in options.tables:
        TABLES[table](**({"names": options.graphs} if options.graphs else {}), n_seeds=options.seeds)
        print()
