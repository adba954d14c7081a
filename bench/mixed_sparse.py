"""The sparse rows' figures in docs/speed.md: python -m bench.mixed_sparse [PART ...]"""

import random
import resource
import sys
import time
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

import fastrel
from bench.graphs import DATA_DIR, load_graph
from bench.mixed import GRAPHS, held_out_scores, show
from fastrel import MMDCB, MMSB
from fastrel.models.mixed import fitting, start
from fastrel.models.mixed.settings import SETTINGS


def as_rows(sets, n_nodes):
    nodes, starts = (
        np.concatenate([list(one) for one in sets]),
        np.r_[0, np.cumsum([len(one) for one in sets])],
    )
    return sp.csr_array((np.ones(len(nodes)), nodes.astype(int), starts), (len(sets), n_nodes))


def known_f1(known, communities):
    """For each row of `known`, the F1 of its best match; their mean."""
    found = as_rows(list(communities), known.shape[1])
    shared = (known @ found.T).tocoo()
    shared.data = 2 * shared.data / (known.sum(axis=1)[shared.row] + found.sum(axis=1)[shared.col])
    return shared.max(axis=1).toarray().mean()


def leiden(graph, n_groups, objective, resolution):
    """With the resolution tuned until the number of groups is within a hundredth of `n_groups`."""
    import igraph

    network = igraph.Graph(graph.n_nodes, graph.links)
    while True:
        random.seed(0)
        groups = network.community_leiden(objective, resolution=resolution)
        if abs(len(groups) / n_groups - 1) < 0.01:
            return groups
        resolution *= (n_groups / len(groups)) ** 1.5


def dblp():
    graph, _ = load_graph("com-dblp")
    with np.load(DATA_DIR / "com-dblp.npz") as arrays:
        nodes, numbers = arrays["cover"].T
    known = sp.csr_array((np.ones(len(nodes)), (numbers, nodes)), (numbers.max() + 1, graph.n_nodes))
    started = time.process_time()
    model = MMDCB(10_000, n_threads=1, device="cpu").fit(graph)
    seconds, communities = time.process_time() - started, [one for one in model.communities() if one]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"K={model.n_groups_:,}, {len(model.trace_)} sweeps, {seconds:.0f} s, {peak:.2f} GiB in all")
    print(f"ratio {model.expected_links_ / graph.n_edges:.2f}")
    found = {"MMDCB": communities}
    for objective, resolution in ("modularity", 500), ("CPM", 0.004):
        found[f"Leiden, {objective}"] = leiden(graph, len(communities), objective, resolution)
    show({name: {"sets": len(sets), "F1": known_f1(known, sets)} for name, sets in found.items()})
    print(f"with n_groups=None, K={MMDCB(n_sweeps=4, n_threads=1).fit(graph).n_groups_:,}")


def moved_share(first, second):
    """Of a node's memberships, on average, once the communities are matched."""
    rows, columns = linear_sum_assignment(first.T @ second, maximize=True)
    return 1 - np.minimum(first[:, rows], second[:, columns]).sum(axis=1).mean()


def cost():
    """Sparse rows beside dense ones, from the same start. A second dense chain shows what chance moves."""
    rows = {}
    for name, build, n_groups in [
        ("GrQc", MMDCB, 300),
        ("GrQc", MMSB, 300),
        ("GrQc", MMDCB, 1000),
        ("HepTh", MMDCB, 200),
        ("HepPh", MMDCB, 200),
        ("email-eu-core", MMDCB, 150),
    ]:
        graph = load_graph(GRAPHS.get(name, name))[0]
        adjacency = fastrel.split_links(graph).train.adjacency()
        labels, memberships = start.starting_partition("assortative", adjacency, n_groups, 0), []
        for kind, most_dense, seed in (
            ("dense", n_groups, 0),
            ("dense again", n_groups, 1),
            ("sparse", 128, 0),
        ):
            with (
                patch.object(SETTINGS, "max_dense_groups", most_dense),
                patch.object(fitting, "starting_partition", return_value=labels),
            ):
                scores = held_out_scores(model := build(n_groups, random_state=seed), graph)
            memberships.append(model.memberships_)
            rows[name, build.__name__, n_groups, kind] = scores | {
                "moved": moved_share(memberships[0], memberships[-1]),
                "same group": fastrel.metrics.accuracy(memberships[0].argmax(axis=1), model.labels_),
            }
    show(rows)


PARTS = {part.__name__: part for part in (dblp, cost)}

if __name__ == "__main__":
    MMDCB(3).fit(fastrel.datasets.mixed_membership()[0])  # loads the compiled code before anything is timed
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
