"""The kinds of graph that the shipped weights learn from."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from fastrel.graph import Graph
from pretraining import blockmodels, latent, tables
from pretraining.parts import Draft, log_uniform

Kind = Callable[[np.random.Generator], Draft]
Mixture = dict[Kind, float]  # how often each kind is drawn


def draw_example(kinds: Mixture, rng: np.random.Generator) -> tuple[Graph, np.ndarray]:
    """A graph of one of these kinds, drawn by their weights, and its groups."""
    chances = np.array(list(kinds.values()))
    ends, labels, features, weights = list(kinds)[rng.choice(len(kinds), p=chances / chances.sum())](rng)
    if features is not None:
        features = features.astype(np.float32)
    is_first = np.unique(np.sort(ends, axis=0), axis=1, return_index=True)[1]
    weights = None if weights is None else weights[is_first]
    graph = Graph.from_positions(
        np.arange(len(labels)), *ends[:, is_first], features=features, weights=weights
    )
    return graph, np.where(labels < 0, -1, np.searchsorted(np.unique(labels[labels >= 0]), labels))


def communities(rng: np.random.Generator) -> Draft:
    """Groups in the links, with features and weights that help much, a little or not at all."""
    draft = (blockmodels.blockmodel if rng.random() < 0.9 else blockmodels.cliques)(rng)
    kind, labels = rng.random(), draft.labels
    if kind < 0.2:
        draft = draft._replace(features=tables.unrelated(len(labels), rng))
    elif kind < 0.23:  # clusters that have nothing to do with the links
        others = rng.integers(rng.integers(2, 9), size=len(labels))
        draft = draft._replace(features=tables.gaussian_clusters(others, log_uniform(3, 15, rng), rng))
    elif kind < 0.38:
        draft = draft._replace(features=tables.gaussian_clusters(labels, log_uniform(0.5, 7, rng), rng))
    elif kind < 0.48:
        draft = draft._replace(features=tables.people(labels, log_uniform(0.2, 2, rng), rng))
    return (
        _with_weights(draft, rng.uniform(-0.5, 2.5) * (rng.random() < 0.7), rng)
        if rng.random() < 0.15
        else draft
    )


def distracted(rng: np.random.Generator) -> Draft:
    """Groups in the links, often faint, beside features with a strong structure that ignores the links."""
    draft = blockmodels.blockmodel(rng) if rng.random() < 0.5 else blockmodels.faint(rng, (1.35, 2.4))
    n_nodes, kind = len(draft.labels), rng.random()
    others, cloud = (
        rng.integers(rng.integers(2, 9), size=n_nodes),
        rng.normal(size=(n_nodes, rng.integers(1, 9))),
    )
    if kind < 0.45:
        features = tables.measurements(cloud, log_uniform(1, 200, rng), rng)
    elif kind < 0.65:
        features = tables.gaussian_clusters(others, log_uniform(4, 15, rng), rng)
    elif kind < 0.8:
        features = tables.people(others, rng.uniform(1, 3), rng)
    else:
        features = tables.words(
            rng.normal(size=(8, cloud.shape[1]))[others] + cloud / 2, rng.uniform(0.5, 2), rng
        )
    return draft._replace(features=features)


def with_fragments(rng: np.random.Generator) -> Draft:
    """Groups beside many components of one to four nodes, whose own groups are left open."""
    draft = (blockmodels.blockmodel if rng.random() < 0.7 else blockmodels.cliques)(rng)
    n_nodes, sizes = len(draft.labels), rng.dirichlet(np.full(4, 0.4))
    n_added = int(min(n_nodes * rng.uniform(0.2, 2), 2000))
    is_joined = np.concatenate([np.arange(size) > 0 for size in 1 + rng.choice(4, n_added, p=sizes)])[
        :n_added
    ]
    joined = n_nodes + np.flatnonzero(is_joined)
    return Draft(np.hstack([draft.ends, [joined - 1, joined]]), np.r_[draft.labels, np.full(n_added, -1)])


def groups_off_the_links(rng: np.random.Generator) -> Draft:
    """Random links, with clear groups in the features or in the weights."""
    draft = (blockmodels.random_links if rng.random() < 0.85 else blockmodels.nearly_complete)(rng)
    n_nodes, mean_degree = len(draft.labels), 2 * draft.ends.shape[1] / len(draft.labels)
    if mean_degree > 12 and n_nodes > 60 and rng.random() < 0.6:
        labels = rng.integers(rng.integers(2, min(int(np.sqrt(mean_degree)), 7)), size=n_nodes)
        return _with_weights(draft._replace(labels=labels), rng.uniform(1.2, 4) * rng.choice([1, 1, -1]), rng)
    shares = rng.lognormal(0, rng.uniform(0, 0.5), int(log_uniform(2, np.clip(n_nodes / 20, 3, 16), rng)))
    labels = rng.choice(len(shares), n_nodes, p=shares / shares.sum())
    return draft._replace(
        labels=labels, features=tables.gaussian_clusters(labels, log_uniform(5.5, 20, rng), rng)
    )


def social(rng: np.random.Generator) -> Draft:
    """A latent-space graph without its words: bare, or with a table of people that says little."""
    draft = latent.topics(rng)
    kind, labels = rng.random(), draft.labels
    if kind < 0.3:
        return draft._replace(features=_beside(draft.features, tables.people(0 * labels, 0, rng)))
    if draft.ends.shape[1] < 3 * len(labels):
        return draft
    return draft._replace(
        features=tables.people(labels, rng.uniform(-0.5, 1.5), rng) if kind < 0.75 else None
    )


def faint(rng: np.random.Generator) -> Draft:
    """Groups that may or may not be found, from which the decoder learns how sure to be."""
    draft, kind = blockmodels.faint(rng), rng.random()
    if kind < 0.3:
        return draft._replace(features=tables.gaussian_clusters(draft.labels, log_uniform(0.5, 3, rng), rng))
    return draft._replace(features=tables.unrelated(len(draft.labels), rng)) if kind < 0.5 else draft


def without_links(rng: np.random.Generator) -> Draft:
    """Clusters of points alone."""
    draft = groups_off_the_links(rng)
    return draft if draft.features is None else draft._replace(ends=draft.ends[:, :0])


def noise(rng: np.random.Generator) -> Draft:
    """No groups anywhere."""
    kinds = blockmodels.random_links, blockmodels.nearly_complete, blockmodels.trivial
    draft = kinds[rng.choice(3, p=[0.84, 0.04, 0.12])](rng)
    if rng.random() < 0.6:
        draft = draft._replace(features=tables.unrelated(len(draft.labels), rng))
    return _with_weights(draft, 0, rng) if rng.random() < 0.2 else draft


def _with_weights(draft: Draft, effect: float, rng: np.random.Generator) -> Draft:
    """Log-normal weights, or a few levels of them, that are greater inside the groups by `effect`."""
    is_inside = draft.labels[draft.ends[0]] == draft.labels[draft.ends[1]]
    of_nodes = rng.normal(0, max(rng.uniform(-1, 0.6), 0), len(draft.labels))
    weights = np.exp(rng.normal(effect * is_inside + of_nodes[draft.ends].sum(axis=0)))
    return draft._replace(weights=np.ceil(weights) if rng.random() < 0.3 else weights)


def _beside(*tables_: object) -> sp.csr_array:
    return sp.csr_array(sp.hstack([sp.csr_array(table) for table in tables_]))
