"""Latent-space graphs, made to resemble real ones: classes hold subgroups, and subgroups hold a continuum.

Links and features each see the classes in part, beside structure of their own.
"""

import numpy as np
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from pretraining import tables
from pretraining.parts import Draft, draw_columns, log_uniform, with_triangles

_WIDTH = 24


def topics(rng: np.random.Generator) -> Draft:
    """Like a citation or purchase graph: nodes link to those near them, and words say where they lie."""
    labels = _draw_classes(rng)
    centres, within = _draw_positions(labels, rng)
    features = _draw_features(centres, within, rng.uniform(0.5, 1.4), rng)
    return Draft(_links_nearby(centres + within, labels, rng), labels, features)


def broad_fields(rng: np.random.Generator) -> Draft:
    """Like the papers on one subject: many topics in a continuum, whose few classes are regions of it."""
    n_nodes, n_classes = (
        int(log_uniform(900, 4000, rng)),
        rng.choice([2, 3, 4, 5], p=[0.25, 0.35, 0.25, 0.15]),
    )
    scales = np.arange(1, _WIDTH + 1) ** -rng.uniform(0.25, 0.6)
    scales /= np.sqrt(np.square(scales).mean())
    shares, clumping = rng.gamma(1.5, size=int(log_uniform(10, 120, rng))), rng.uniform(0.25, 0.75)
    positions = rng.normal(0, np.sqrt(clumping), (len(shares), _WIDTH))[
        rng.choice(len(shares), n_nodes, p=shares / shares.sum())
    ]
    positions = scales * (positions + rng.normal(0, np.sqrt(1 - clumping), positions.shape))
    # The classes point to the corners of a simplex, which lies mostly along the leading axes.
    corners = np.linalg.svd(np.eye(n_classes) - 1 / n_classes)[0][:, :-1]
    corners = corners @ np.linalg.qr(rng.normal(size=(n_classes - 1,) * 2))[0]
    directions = np.pad(corners, ((0, 0), (0, _WIDTH + 1 - n_classes))) + rng.normal(
        0, 0.04, (n_classes, _WIDTH)
    )
    logits = rng.uniform(1.5, 4) * positions @ directions.T + rng.normal(0, 0.6, n_classes)
    labels = draw_columns(logits, np.arange(n_nodes), rng)
    centres, within = rng.uniform(0.5, 2.5) * directions[labels] + positions / 2, positions / 2
    features = _draw_features(centres, within, rng.uniform(1, 2.2), rng)
    return Draft(_links_nearby(centres + within, labels, rng), labels, features)


def heterophilous(rng: np.random.Generator) -> Draft:
    """Like a web site: the features hold the classes, whose links follow any pattern or none."""
    labels = _draw_classes(rng, most_nodes=2000, most_classes=10)
    centres, within = _draw_positions(labels, rng)
    n_nodes, n_classes = len(labels), labels.max() + 1
    sources, popularity = _draw_sources(n_nodes, rng)
    if rng.random() < 0.75:
        popularity += rng.normal(0, rng.uniform(0, 0.8), n_classes)[labels]
        affinities = rng.normal(0, rng.uniform(0, 1.1), (n_classes, n_classes))
        blocks, affinities = labels, affinities + affinities.T + np.eye(n_classes) * rng.uniform(-3, 2)
    else:  # small communities that ignore the classes
        n_blocks = int(n_nodes / log_uniform(8, 60, rng)) + 2
        blocks, affinities = (
            rng.integers(n_blocks, size=n_nodes),
            np.eye(n_blocks) * np.log(n_blocks * rng.uniform(0.2, 3)),
        )
    targets = draw_columns(affinities[:, blocks] + popularity, blocks[sources], rng)
    return Draft(
        np.stack([sources, targets]),
        labels,
        _draw_features(centres, 0.8 * within, rng.uniform(0.8, 1.7), rng),
    )


def nearest_neighbours(rng: np.random.Generator) -> Draft:
    """Like single cells or images: points in clusters, each linked to its nearest."""
    labels = _draw_classes(rng, most_nodes=2000)
    centres, within = _draw_positions(labels, rng)
    width = int(log_uniform(4, 60, rng))
    points = (centres + rng.uniform(0.2, 1) * within) @ rng.normal(size=(_WIDTH, width)) / np.sqrt(_WIDTH)
    points += rng.normal(0, rng.uniform(0.1, 1) * min(width / 20, 1.5), points.shape)
    nearest = kneighbors_graph(points, int(log_uniform(4, 20, rng)), mode="distance").tocoo()
    weights = 1 / (1e-3 + nearest.data) if rng.random() < 0.3 else None
    return Draft(
        np.stack([nearest.row, nearest.col]), labels, points if rng.random() < 0.65 else None, weights
    )


def roles(rng: np.random.Generator) -> Draft:
    """Like airports: the classes are levels of importance, which show in the degrees and their features."""
    n_nodes, n_classes = int(log_uniform(100, 1500, rng)), rng.integers(3, 6)
    importance = np.sort(rng.normal(size=n_nodes))
    popularity = rng.uniform(1, 1.7) * (importance + rng.normal(0, rng.uniform(0.2, 0.7), n_nodes))
    weights = np.exp(popularity.clip(max=3))
    sources = rng.choice(n_nodes, int(n_nodes * log_uniform(5, 20, rng)), p=weights / weights.sum())
    regions = rng.integers(rng.integers(1, 8), size=n_nodes)
    nearness = rng.uniform(0, 1.5) * (np.arange(regions.max() + 1)[:, None] == regions)
    ends = np.stack([sources, draw_columns(nearness + np.log(weights), regions[sources], rng)])
    ends = np.unique(np.sort(ends[:, ends[0] != ends[1]], axis=0), axis=1)
    degrees = np.bincount(ends.ravel(), minlength=n_nodes)
    features = np.eye(degrees.max() + 1)[degrees]
    if rng.random() < 0.4:
        features = tables.measurements(np.c_[importance, np.log1p(degrees)], 1, rng)
    return Draft(ends, np.arange(n_nodes) * n_classes // n_nodes, features)


def _draw_classes(rng: np.random.Generator, most_nodes: int = 4000, most_classes: int = 24) -> np.ndarray:
    n_nodes = int(100 * (most_nodes / 100) ** rng.beta(2, 1.6))
    n_classes = int(min(2 * (most_classes / 2) ** rng.beta(1.4, 1.7), n_nodes / 25))
    shares = rng.lognormal(0, rng.uniform(0.05, 0.75), n_classes)
    return np.arange(n_classes).repeat(5 + rng.multinomial(n_nodes - 5 * n_classes, shares / shares.sum()))


def _draw_positions(labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each node's place as its class sets it, and its offset within the class."""
    n_nodes, n_classes = len(labels), labels.max() + 1
    centres = rng.normal(size=(n_classes, _WIDTH)) * rng.lognormal(0, 0.2, (n_classes, 1))
    between = (rng.random((n_nodes, 1)) < rng.uniform(0, 0.45)) * rng.uniform(0, 0.6, (n_nodes, 1))
    own = (1 - between) * centres[labels] + between * centres[rng.choice(labels, n_nodes)]

    per_class = int(log_uniform(1, max(2, n_nodes / n_classes / 12), rng))
    subgroups = draw_columns(np.log(rng.gamma(1.5, size=(n_classes, per_class))), labels, rng)
    offsets = rng.normal(size=(n_classes, per_class, _WIDTH))[labels, subgroups] * rng.uniform(0.2, 0.95)
    n_axes = rng.integers(2, 12)
    axes = rng.normal(size=(n_classes, n_axes, _WIDTH)) * rng.uniform(0.3, 1.05) / np.sqrt(n_axes)
    offsets += np.einsum("na,naw->nw", rng.normal(size=(n_nodes, n_axes)), axes[labels])
    if rng.random() < 0.4:  # themes that cut across the classes, as methods do across fields
        n_themes = rng.integers(2, 12)
        offsets += rng.normal(0, rng.uniform(0.1, 0.6), (n_themes, _WIDTH))[
            rng.integers(n_themes, size=n_nodes)
        ]
    return own, offsets


def _draw_features(
    centres: np.ndarray, within: np.ndarray, strength: float, rng: np.random.Generator
) -> object:
    n_axes = rng.integers(1, 10)
    style = rng.normal(size=(len(centres), n_axes)) @ rng.normal(size=(n_axes, _WIDTH)) / np.sqrt(n_axes)
    seen = centres + rng.uniform(0.3, 1.1) * within + rng.uniform(0, 0.8) * style
    return (tables.words if rng.random() < 0.8 else tables.measurements)(seen, strength, rng)


def _draw_sources(n_nodes: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One end of each link, and each node's log popularity."""
    mean_degree = min(2.2 * 22 ** rng.beta(1, 1.9), n_nodes / 8, 60_000 / n_nodes)
    popularity = rng.normal(0, rng.uniform(0.3, 1.2), n_nodes)
    chances = np.exp(popularity)
    sources = rng.choice(n_nodes, int(n_nodes * mean_degree / 2), p=chances / chances.sum())
    if rng.random() < 0.6:  # Collections that were gathered by following links have no node without one.
        sources[:n_nodes] = np.arange(n_nodes)
    return sources, popularity


def _links_nearby(positions: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_nodes = len(labels)
    sources, popularity = _draw_sources(n_nodes, rng)
    per_class = int(n_nodes / (labels.max() + 1) / log_uniform(5, 60, rng)) + 2
    circles = rng.normal(size=(labels.max() + 1, per_class, _WIDTH))[
        labels, rng.integers(per_class, size=n_nodes)
    ]
    seen = (
        positions
        + rng.normal(0, rng.uniform(0, 0.8), positions.shape)
        + max(rng.uniform(-0.5, 1), 0) * circles
    )
    seen = normalize(seen).astype(np.float32)
    logits = (log_uniform(6, 35, rng) * seen) @ seen.T + popularity.astype(np.float32)
    np.fill_diagonal(logits, -100)
    # Most graphs have few links at random. Some dense ones, such as followers, have little else.
    mean_degree = 2 * len(sources) / n_nodes
    stray = rng.beta(1, 6) if rng.random() < 0.75 else rng.uniform(0.2, 1 - 0.9 / np.sqrt(mean_degree))
    targets = np.where(
        rng.random(len(sources)) < stray, rng.permutation(sources), draw_columns(logits, sources, rng)
    )
    ends = np.stack([sources, targets])
    if rng.random() < 0.5:
        ends = with_triangles(ends, rng.uniform(0, 0.6), rng)
    if rng.random() < 0.2:  # cliques, as of one author's papers
        hosts = rng.integers(n_nodes, size=int(n_nodes * rng.uniform(0.005, 0.04)))
        teams = (
            draw_columns(logits[[host]], np.zeros(int(log_uniform(3, 25, rng)), np.intp), rng)
            for host in hosts
        )
        ends = np.hstack([ends, *(team[np.array(np.triu_indices(len(team), 1))] for team in teams)])
    return ends
