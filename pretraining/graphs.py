"""The generated graphs that the pretrained weights learn from."""

import numpy as np

from fastrel.datasets import chinese_restaurant
from fastrel.graph import Graph

_MAX_NODES, _MAX_LINKS = 6000, 50_000


def draw_example(rng: np.random.Generator) -> tuple[Graph, np.ndarray]:
    """A graph and its groups. Small graphs come more often, since they teach as much and cost less."""
    n_nodes = int(25 * (_MAX_NODES / 25) ** rng.beta(1.9, 1.9))
    kind = rng.random()
    if kind < 0.2:
        seed, concentration = int(rng.integers(2**31)), _log_uniform(0.4, 2, rng)
        return chinese_restaurant(
            int(_log_uniform(60, 320, rng)), concentration=concentration, random_state=seed
        )
    mean_degree = min(2.8 * 25 ** rng.beta(1.4, 1.5), n_nodes / 3, 2 * _MAX_LINKS / n_nodes)
    activities = rng.lognormal(0, max(rng.uniform(-0.3, 1.3), 0), n_nodes)
    activities = np.minimum(activities / activities.mean(), n_nodes / mean_degree / 2)
    has_features = rng.random() < 0.12
    is_noise = kind < 0.31
    labels = np.zeros(n_nodes, np.intp) if is_noise else _draw_labels(n_nodes, mean_degree, rng)
    links_are_noise = is_noise or (has_features and labels.max() < 10 and rng.random() < 0.25)
    planted = np.zeros_like(labels) if links_are_noise else labels
    ends = _draw_links(planted, activities, mean_degree, rng)
    if not links_are_noise and rng.random() < 0.25:
        ends = _with_triangles(ends, rng.uniform(0, 0.3), rng)
    features = _draw_features(labels, links_are_noise, rng) if has_features else None
    graph = Graph.from_positions(np.arange(n_nodes), *ends, features=features)
    if rng.random() < 0.08:
        is_inside = labels[graph.links[:, 0]] == labels[graph.links[:, 1]]
        weights = np.exp(rng.normal(max(rng.uniform(-1, 2.5), 0) * is_inside))
        graph = Graph.from_positions(graph.nodes, *graph.links.T, weights=weights, features=features)
    return graph, labels


def draw_close_groups(rng: np.random.Generator) -> tuple[Graph, np.ndarray]:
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
            return Graph(np.argwhere(is_link), nodes=np.arange(n_nodes)), labels


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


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
        least = min(1.3 / np.sqrt(mean_degree) + 0.05, 0.8)
        strengths = least + (0.97 - least) * rng.beta(1.1, 1.5)
        strengths = (strengths + rng.normal(0, rng.uniform(0, 0.1), n_groups)).clip(least, 0.99)
        if rng.random() < 0.5:  # some groups are nearer to each other than to the rest
            nearness = rng.lognormal(0, rng.uniform(0, 0.7), (n_groups, n_groups))
            rates *= nearness * nearness.T
        rates *= np.outer(1 - strengths, 1 - strengths)
        rates *= shares @ (1 - strengths) / rates.sum()
        rates += np.diag(shares * strengths)
        if (
            n_groups <= 4 and mean_degree > 8 * (n_groups - 1) ** 2 and rng.random() < 0.3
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


def _with_triangles(ends: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Joins some pairs with a common neighbour, as real networks do."""
    middles, others = np.hstack([ends, ends[::-1]])
    order = np.lexsort((rng.random(len(middles)), middles))
    is_joined = (np.diff(middles[order]) == 0) & (rng.random(len(order) - 1) < share / 2)
    return np.hstack([ends, [others[order][:-1][is_joined], others[order][1:][is_joined]]])


def _draw_features(labels: np.ndarray, are_clear: bool, rng: np.random.Generator) -> np.ndarray:
    n_columns = int(_log_uniform(4, 64, rng))
    distance = rng.uniform(5, 9) if are_clear else max(rng.uniform(-2, 7), 0)
    centres = rng.normal(0, distance / np.sqrt(2 * n_columns), (labels.max() + 1, n_columns))
    features = rng.normal(centres[labels])
    if rng.random() < 0.3:  # columns that vary together, whatever the groups
        features += rng.normal(0, rng.uniform(0, 0.7), (len(labels), 2)) @ rng.normal(0, 1, (2, n_columns))
    return features.astype(np.float32)
