"""Doubt about the groups themselves, from replicas: searches with other seeds, each followed by a chain.

A chain that starts at the fit stays near it, even where another search would cut the graph elsewhere or the
groups are only noise. So its own draws are overconfident.
"""

from collections.abc import Callable

import numpy as np

from fastrel._backends.threads import map_threads
from fastrel.graph import Graph
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import best_matching, contingency
from fastrel.sampling.votes import chances_of_votes


def has_deep_tree(graph: Graph, leaves: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the graph is large and its groups are unions of many leaves. Most doubt is then in the tree."""
    shares = np.bincount(leaves)[leaves] / np.bincount(labels)[labels]
    return graph.n_edges > SETTINGS.few_links and shares.mean() < SETTINGS.leaf_share


def n_replicas(n_links: int, own: np.ndarray, is_finest: bool) -> int:
    """Each costs about a fit. A large graph gets one, or none if its scale and its nodes are plain."""
    is_plain = is_finest and own.mean() >= SETTINGS.beyond_doubt
    return min(max(SETTINGS.replica_links // max(n_links, 1), 0 if is_plain else 1), SETTINGS.most_replicas)


def confidences(
    graph: Graph, labels: np.ndarray, own: np.ndarray, replica: Callable[[int], np.ndarray], seeds: list[int]
) -> np.ndarray:
    """The chance that one more replica gives each node its label. `own` is that in the fit's own chains.

    `replica(seed)` has a row of labels from its search, and then rows from its chain.
    """

    def vote(seed: int) -> list[np.ndarray]:
        rows = replica(seed)
        return [_votes(some, labels) for some in (rows[:1], rows[1:])]

    found, chances, settled = map_threads(vote, seeds[:2]), own.copy(), own == 1
    ends, n_groups = labels[graph.links], int(labels.max()) + 1
    if found:
        if settled.mean() <= 0.5 or np.min(found, axis=1)[:, settled].mean() <= SETTINGS.beyond_doubt:
            found += map_threads(vote, seeds[2:])  # unless the first two only repeat the fit
        # Groups that are whole components would lend their certainty to the rest.
        votes = np.stack(found, axis=1)
        is_open = np.bincount(ends[ends[:, 0] != ends[:, 1]].ravel(), minlength=n_groups) > 0
        doubted = np.flatnonzero(is_open[labels] | (votes.min(axis=(0, 1)) < 1))
        if len(doubted):
            chances[doubted] = _calibrated(votes.take(doubted, axis=2), labels[doubted], own[doubted])
    # Nothing says where nodes without links belong, although every replica puts them together.
    is_linked = np.bincount(ends.ravel(), minlength=n_groups) > 0
    return np.where(is_linked[labels], chances.clip(0, 1), 1 / n_groups)


def _votes(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The share of the rows that put each node in the group that matches its own."""
    return (rows == best_matching(contingency(labels, rows[-1]))[labels]).mean(axis=0)


def _calibrated(votes: np.ndarray, labels: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The lesser of two chances: chains doubt faint groups more, and searches doubt where to cut."""
    searched, drawn = votes
    chances = np.minimum(
        chances_of_votes(drawn, drawn, own), chances_of_votes(searched, votes.mean(axis=0), own)
    )
    # A few replicas may all spare one part of a group that they break up. So one more is imagined, in which
    # the nodes that the fit is sure of are lost as often as their whole group is.
    kept = np.bincount(labels, drawn.mean(axis=0))[labels] / np.bincount(labels, own)[labels]
    return chances * (1 - (own == 1) * np.maximum(1 - kept, 0) / (len(drawn) + 1))
