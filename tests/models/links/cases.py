"""Graphs and models that the tests of links share."""

from functools import partial
from itertools import combinations

import numpy as np
import scipy.sparse as sp

import fastrel
from fastrel import Graph

MODELS = {
    "LinkPredictor": fastrel.LinkPredictor,
    "DaRM": partial(fastrel.DaRM, n_steps=8),
    "SBM": fastrel.SBM,
    "assortative SBM": partial(fastrel.SBM, assortative=True),
    "MMDCB": partial(fastrel.MMDCB, n_sweeps=40),
    "MMSB": partial(fastrel.MMSB, n_sweeps=40),
    "full MMSB": partial(fastrel.MMSB, n_sweeps=40, assortative=False),
}

ODD = {
    "one node": Graph([], nodes=["a"]),
    "no links": Graph([], nodes=range(5), features=np.eye(5)),
    "one link": Graph([(0, 1)]),
    "one link and a spare node": Graph([(0, 1)], nodes=range(3), features=np.ones((3, 2))),
    "star": Graph([(0, leaf) for leaf in range(1, 9)]),
    "clique": Graph(list(combinations(range(6), 2))),
    "many components": Graph([(2 * n, 2 * n + 1) for n in range(9)], features=sp.eye_array(18, format="csr")),
    "one side empty": Graph([], nodes=[(0, "a"), (0, "b")], bipartite=True),
    "directed cycle": Graph([(0, 1), (1, 2), (2, 0)], directed=True),
    "two modes and a spare node": Graph(
        [("a", "x")], nodes=[(0, "a"), (0, "b"), (1, "x")], features=np.eye(3), weights=[2], bipartite=True
    ),
    "two times": Graph([(0, 1), (1, 2), (0, 1), (2, 3)], times=[1, 1, 2, 2], layers=list("abab")),
}


def blocks(n_nodes, n_links, *, shift=0, seed=0, **options):
    """Uneven degrees, and nine in ten links from one of ten groups to the one `shift` further on."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 0.7, n_nodes // 10)
    places = rng.choice(len(weights), (n_links, 2), p=weights / weights.sum())
    groups = rng.integers(10, size=(n_links, 2))
    groups[:, 1] = np.where(rng.random(n_links) < 0.9, (groups[:, 0] + shift) % 10, groups[:, 1])
    return Graph(10 * places + groups, **options)


def geometric(n_nodes, *, with_features=False, seed=0):
    """Points in a square, each linked to about half of those nearby."""
    rng = np.random.default_rng(seed)
    points = rng.random((n_nodes, 2))
    is_near = np.linalg.norm(points[:, None] - points, axis=2) < 2 / n_nodes**0.5
    links = np.argwhere(np.triu(is_near & (rng.random(is_near.shape) < 0.5), 1))
    return Graph(links, nodes=range(n_nodes), features=points if with_features else None)


def held_out_auc(model, graph):
    split = fastrel.split_links(graph, test=0.2)
    return fastrel.metrics.auc(split.test_labels, model.fit(split.train).predict_links(split.test_pairs))
