"""Doubt about the groups themselves, from replicas: searches with other seeds, each followed by a chain.

A chain that starts at the fit stays near it, even where another search would cut the graph elsewhere or the
groups are only noise. So its own draws are overconfident.
"""

from collections.abc import Iterable

import numpy as np

from fastrel.graph import Graph
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import best_matching, contingency
from fastrel.sampling.votes import chances_of_votes


def n_replicas(n_links: int, own: np.ndarray, is_finest: bool) -> int:
    """Each costs about a fit. A large graph gets one, or none if its scale and its nodes are plain."""
    is_plain = is_finest and own.mean() >= SETTINGS.beyond_doubt
    return min(max(SETTINGS.replica_links // max(n_links, 1), 0 if is_plain else 1), SETTINGS.most_replicas)


def confidences(
    graph: Graph, labels: np.ndarray, own: np.ndarray, replicas: Iterable[np.ndarray]
) -> np.ndarray:
    """The chance that a draw from one more replica gives each node its label.

    `own` is that chance in the fit's own chain. Each of the `replicas` has rows of labels in its own numbers.
    """
    found, chances, settled = [], own.copy(), own == 1
    for draws in replicas:
        found.append((draws == best_matching(contingency(labels, draws[-1]))[labels]).mean(axis=0))
        if (
            len(found) > 1
            and settled.mean() > 0.5
            and np.mean(found, 0)[settled].mean() > SETTINGS.beyond_doubt
        ):
            break  # the replicas only repeat the fit
    if found:
        # Groups that are whole components would lend their certainty to the rest.
        votes, (first, second) = np.stack(found), labels[graph.links].T
        is_open = np.isin(labels, np.r_[first[first != second], second[first != second]])
        doubted = is_open | (votes.min(axis=0) < 1)
        if doubted.any():
            chances[doubted] = chances_of_votes(votes[:, doubted], votes[:, doubted], own[doubted])
    # Nothing says where nodes without links belong, although every replica puts them together.
    n_groups = int(labels.max()) + 1
    is_linked = np.bincount(labels[graph.links].ravel(), minlength=n_groups) > 0
    return np.where(is_linked[labels], chances.clip(0, 1), 1 / n_groups)
