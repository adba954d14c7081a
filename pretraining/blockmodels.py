"""Degree-corrected blockmodels: graphs whose groups lie in the links, and graphs with none."""

import numpy as np

from fastrel.datasets import chinese_restaurant
from pretraining.parts import Draft, draw_columns, log_uniform, with_triangles

_MAX_NODES, _MAX_LINKS = 5000, 40_000


def blockmodel(rng: np.random.Generator) -> Draft:
    """Small graphs come more often, since they teach as much and cost less."""
    n_nodes, mean_degree, activities = _draw_size(rng)
    labels = _draw_labels(n_nodes, mean_degree, rng)
    ends = _draw_links(labels, activities, mean_degree, rng)
    return Draft(with_triangles(ends, rng.uniform(0, 0.3), rng) if rng.random() < 0.25 else ends, labels)


def faint(rng: np.random.Generator, strengths: tuple[float, float] = (0.6, 1.7)) -> Draft:
    """A few planted groups, whose strength is in this range of multiples of the limit of detection."""
    n_nodes, mean_degree, activities = _draw_size(rng)
    labels = rng.integers(n_groups := int(log_uniform(2, np.clip(n_nodes / 30, 3, 12), rng)), size=n_nodes)
    strength, chances = (
        min(rng.uniform(*strengths) / np.sqrt(mean_degree), 0.9),
        activities / activities.sum(),
    )
    sources, targets = rng.choice(n_nodes, (2, int(n_nodes * mean_degree / 2)), p=chances)
    inside = draw_columns(
        np.log(chances) - 50 * (labels != np.arange(n_groups)[:, None]), labels[sources], rng
    )
    return Draft(np.stack([sources, np.where(rng.random(len(sources)) < strength, inside, targets)]), labels)


def random_links(rng: np.random.Generator) -> Draft:
    """One group: a Chung-Lu graph, or a configuration graph whose degrees are more even than chance."""
    n_nodes, mean_degree, activities = _draw_size(rng)
    labels = np.zeros(n_nodes, np.intp)
    mean_degree *= rng.choice([0.1, 0.4, 1, 3], p=[0.05, 0.15, 0.7, 0.1])
    mean_degree = min(mean_degree, n_nodes, 2 * _MAX_LINKS / n_nodes)
    if rng.random() < 0.7:
        return Draft(_draw_links(labels, activities, mean_degree, rng), labels)
    stubs = rng.permutation(np.arange(n_nodes).repeat(np.ceil(activities * mean_degree).astype(np.intp)))
    return Draft(stubs[: len(stubs) // 2 * 2].reshape(2, -1), labels)


def nearly_complete(rng: np.random.Generator) -> Draft:
    """One group in which most pairs are linked, as in a table of similarities."""
    n_nodes = int(log_uniform(20, 200, rng))
    ends = np.array(np.triu_indices(n_nodes, 1))
    return Draft(ends[:, rng.random(ends.shape[1]) < rng.uniform(0.6, 1.5)], np.zeros(n_nodes, np.intp))


def trivial(rng: np.random.Generator) -> Draft:
    """One group: no links, a star, a clique, or too few random links to say anything."""
    n_nodes, kind = int(log_uniform(2, 40 if rng.random() < 0.7 else 1500, rng)), rng.integers(4)
    nodes = np.arange(n_nodes if kind < 2 else min(n_nodes, 30))
    ends = [
        np.zeros((2, 0), np.intp),
        np.stack([0 * nodes, nodes]),
        np.array(np.triu_indices(len(nodes), 1)),
        rng.choice(nodes, (2, int(len(nodes) * rng.uniform(0.5, 2.5)))),
    ]
    return Draft(ends[kind], 0 * nodes)


def two_modes(rng: np.random.Generator) -> Draft:
    """A bipartite graph whose groups each hold nodes of both sides."""
    n_nodes, mean_degree, activities = _draw_size(rng)
    labels = _draw_labels(n_nodes, mean_degree, rng)
    ends, sides = (
        _draw_links(labels, activities, 2 * mean_degree, rng),
        rng.random(n_nodes) < rng.uniform(0.2, 0.5),
    )
    return Draft(ends[:, sides[ends[0]] != sides[ends[1]]], labels)


def cliques(rng: np.random.Generator) -> Draft:
    """Many small dense groups, with some of their links moved to random nodes."""
    size, n_groups = int(log_uniform(4, 20, rng)), int(log_uniform(2, 200, rng))
    sizes = (size * rng.lognormal(0, rng.choice([0, 0.3]), n_groups)).round().clip(4).astype(np.intp)
    labels = np.arange(n_groups).repeat(sizes)
    starts = sizes.cumsum() - sizes
    ends = np.hstack(
        [start + np.array(np.triu_indices(n, 1)) for start, n in zip(starts, sizes, strict=True)]
    )
    ends = ends[:, rng.random(ends.shape[1]) < rng.uniform(0.7, 1.3)]
    is_moved = rng.random(ends.shape[1]) < rng.uniform(-0.1, 0.35) * min(size / 10, n_groups / 4, 1)
    ends[1, is_moved] = rng.integers(len(labels), size=np.count_nonzero(is_moved))
    return Draft(ends, labels)


def restaurant(rng: np.random.Generator) -> Draft:
    """The dense graphs of the paper's Table 1, in which one node can be a group."""
    seed, concentration = int(rng.integers(2**31)), log_uniform(0.4, 2, rng)
    n_nodes = int(log_uniform(60, 400, rng))
    graph, labels = chinese_restaurant(n_nodes, concentration=concentration, random_state=seed)
    return Draft(graph.links.T, labels)


def close_groups(rng: np.random.Generator) -> Draft:
    """A dense graph in which two sizeable groups link so alike that they can only just be told apart."""
    n_nodes, n_groups = int(rng.integers(80, 220)), int(rng.integers(2, 7))
    evenness = rng.choice([0.4, 1, 4])
    while True:
        sizes = 1 + rng.multinomial(n_nodes - n_groups, rng.dirichlet(np.full(n_groups, evenness)))
        chances = np.triu(rng.beta(1, 5, (n_groups, n_groups)), 1)
        chances += chances.T + np.diag(rng.beta(6, 3, n_groups))
        variances = chances * (1 - chances)
        gaps = np.sqrt(2 * (chances[:, None] - chances) ** 2 / (variances[:, None] + variances) @ sizes)
        if 2.5 < gaps[np.triu(np.minimum.outer(sizes, sizes) >= 8, 1)].min(initial=np.inf) < 5:
            labels = rng.permutation(np.repeat(np.arange(n_groups), sizes))
            is_link = np.triu(rng.random((n_nodes, n_nodes)) < chances[labels][:, labels], 1)
            return Draft(np.argwhere(is_link).T, labels)


def _draw_size(rng: np.random.Generator) -> tuple[int, float, np.ndarray]:
    """The number of nodes, the mean degree, and each node's degree over that mean."""
    n_nodes = int(20 * (_MAX_NODES / 20) ** rng.beta(1.7, 1.9))
    mean_degree = min(2.8 * 25 ** rng.beta(1.3, 1.5), n_nodes / 3, 2 * _MAX_LINKS / n_nodes)
    activities = rng.lognormal(0, max(rng.uniform(-0.4, 1.3), 0), n_nodes)
    return n_nodes, mean_degree, np.minimum(activities / activities.mean(), n_nodes / mean_degree / 2)


def _draw_labels(n_nodes: int, mean_degree: float, rng: np.random.Generator) -> np.ndarray:
    most = max(n_nodes / max(8, 0.7 * mean_degree), 2.5)
    shares = rng.lognormal(0, max(rng.uniform(-0.2, 1), 0), int(2 * (most / 2) ** rng.random() ** 0.8))
    sizes = 5 + rng.multinomial(n_nodes - 5 * len(shares), shares / shares.sum())
    return rng.permutation(np.repeat(np.arange(len(sizes)), sizes))


def _draw_links(
    labels: np.ndarray, activities: np.ndarray, mean_degree: float, rng: np.random.Generator
) -> np.ndarray:
    """2×M ends, from a degree-corrected blockmodel whose groups are past the limit of detection."""
    volumes = np.bincount(labels, activities)
    shares, n_groups = volumes / volumes.sum(), len(volumes)
    rates = np.outer(shares, shares)
    if n_groups > 1:
        # The share of links that stay inside for the groups' sake. Under 1 / √degree no method finds them.
        least = min(1.15 / np.sqrt(mean_degree) + 0.03, 0.8)
        strengths = least + (0.97 - least) * rng.beta(1, 1.5)
        strengths = (strengths + rng.normal(0, rng.uniform(0, 0.1), n_groups)).clip(least, 0.99)
        if rng.random() < 0.5:  # some groups are nearer to each other than to the rest
            nearness = rng.lognormal(0, rng.uniform(0, 0.7), (n_groups, n_groups))
            rates *= nearness * nearness.T
        rates *= np.outer(1 - strengths, 1 - strengths)
        rates *= shares @ (1 - strengths) / rates.sum()
        rates += np.diag(shares * strengths)
        if (
            n_groups <= 4 and mean_degree > 4 * (n_groups - 1) ** 2 and rng.random() < 0.3
        ):  # groups avoid themselves
            rates = np.outer(shares, shares) * (1 - np.eye(n_groups) * rng.uniform(0.75, 1))
    # Darts that hit a pair twice make one link, so small dense groups get more of them.
    pairs = np.outer(*[np.bincount(labels)] * 2) / 2
    counts = rates / rates.sum() * len(labels) * mean_degree / 2
    counts = rng.poisson(-np.log1p(-np.minimum(counts / pairs, 0.95)) * pairs).ravel()
    members = np.argsort(labels, kind="stable")
    groups = np.repeat(np.indices(rates.shape).reshape(2, -1), counts, axis=1)
    places = (volumes.cumsum() - volumes)[groups] + volumes[groups] * rng.random(groups.shape)
    return members[np.searchsorted(activities[members].cumsum(), places).clip(max=len(labels) - 1)]
