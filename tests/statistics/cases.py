"""Random graphs of every kind, with and without two planted groups."""

import numpy as np

from fastrel import Graph

KINDS = ["plain", "directed", "reciprocal", "weighted", "complete", "signed", "layered", "two-mode", "timed"]


def random_graph(kind, seed, contrast=0.0, n_nodes=60):
    """The graph and its halves. Only what `kind` names follows the halves, as strongly as `contrast` says."""
    rng, halves = np.random.default_rng(seed), np.arange(n_nodes) % 2
    pairs = np.column_stack(np.triu_indices(n_nodes, 1))
    if kind == "two-mode":
        pairs = pairs[(pairs[:, 0] < n_nodes // 3) & (pairs[:, 1] >= n_nodes // 3)]
    tilt = 1 + contrast * np.where(np.equal(*halves[pairs.T]), 1, -1)
    activity = rng.lognormal(0, 0.4, n_nodes)[pairs].prod(axis=1)
    chance = 0.2 * activity * (tilt if kind in ("plain", "reciprocal", "two-mode", "timed") else 1)
    kept = rng.random(len(pairs)) < (1 if kind == "complete" else chance)
    pairs, marked = pairs[kept], rng.random(kept.sum()) < tilt[kept] / 2
    options = {"nodes": range(n_nodes), "directed": kind in ("directed", "reciprocal")}
    if kind == "directed":
        step = np.diff(halves[pairs])[:, 0]
        pairs = np.where((rng.random(len(pairs)) < (1 + contrast * step) / 2)[:, None], pairs, pairs[:, ::-1])
    elif kind == "reciprocal":
        pairs = np.r_[pairs, pairs[:, ::-1]]
    elif kind in ("weighted", "complete"):
        options["weights"] = rng.random(len(pairs)) + 0.1 + marked
    elif kind == "signed":
        options["weights"] = np.where(marked, 1, -1)
    elif kind == "layered":  # with a third layer that repeats the first
        options["layers"] = [*np.where(marked, "work", "play"), *["lunch"] * marked.sum()]
        pairs = np.r_[pairs, pairs[marked]]
    elif kind == "timed":
        pairs = np.r_[pairs, pairs[:50]]
        options["times"] = rng.random(len(pairs))
    elif kind == "two-mode":
        options |= {"bipartite": True, "nodes": [(int(at >= n_nodes // 3), at) for at in range(n_nodes)]}
    return Graph(pairs, **options), halves


def assert_not_too_small(p_values):
    """No more small p-values than uniform ones would give, but for three standard deviations."""
    for level in (0.05, 0.1, 0.25, 0.5):
        limit = level + 3 * np.sqrt(level * (1 - level) / len(p_values))
        assert np.mean(np.array(p_values) <= level) <= limit
