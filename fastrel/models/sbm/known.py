"""Semi-supervised groups: the classes of some nodes, spread through a fit's groups by label propagation."""

import numpy as np
import scipy.sparse as sp

from fastrel.models.sbm.scales import Dendrogram
from fastrel.partition import compact, contingency, one_hot, row_argmax


def with_classes(
    tree: Dendrogram, adjacency: sp.csr_array, known: np.ndarray, n_groups: int | None
) -> np.ndarray:
    """One group for each class in `known` (−1 for no class), and one for each chosen group without any.

    With `n_groups`, the smallest of those new groups join the classes, or more are taken from finer cuts.
    """
    leaves, groups = tree.strata[:2]
    n_classes, classes = int(known.max()) + 1, known.copy()
    seeds = np.where(np.diff(adjacency.indptr) > 0, known, -1)  # a node without links speaks for no other
    for labels in (leaves, groups):  # a group with only one class in it takes that class
        votes = contingency(labels, np.where(seeds < 0, n_classes, seeds))[:, :n_classes]
        classes = np.where(
            (classes < 0) & (np.diff(votes.indptr) == 1)[labels], row_argmax(votes)[labels], classes
        )
    links = adjacency.tocoo()
    inside = groups[links.row] == groups[links.col]
    _propagate(sp.csr_array((inside, links.coords), links.shape), classes)
    classes = np.where(
        (classes < 0) & (np.diff(votes.indptr) > 0)[groups], row_argmax(votes)[groups], classes
    )

    labels = np.where(classes < 0, n_classes + groups, classes)
    if n_groups is not None:
        labels = _with_new_groups(tree, np.where(classes < 0, -1, classes), known, n_groups - n_classes)
        _propagate(adjacency, labels)
        labels[labels < 0] = np.bincount(labels[labels >= 0]).argmax()
    return tree.solver.refine(compact(labels), known >= 0)


def _propagate(adjacency: sp.csr_array, labels: np.ndarray) -> None:
    """In waves, each node with the label −1 takes the one that most of its labelled neighbours have."""
    wave = np.flatnonzero(labels >= 0)
    while len(wave):
        votes = sp.coo_array(one_hot(labels[wave]).T @ adjacency[wave])
        kept = (labels[votes.col] < 0) & (votes.data > 0)
        wave, rows = np.unique(votes.col[kept], return_inverse=True)
        shape = len(wave), votes.shape[0]
        labels[wave] = row_argmax(sp.csr_array((votes.data[kept], (rows, votes.row[kept])), shape))


def _with_new_groups(tree: Dendrogram, classes: np.ndarray, known: np.ndarray, n_new: int) -> np.ndarray:
    """The `n_new` largest groups without a known node, from the coarsest cut that has as many."""
    if n_new > np.count_nonzero(known < 0):
        raise ValueError(
            f"n_groups needs {n_new:,} groups beside the known classes, but fewer nodes have no class"
        )
    groups = tree.strata[1]
    while True:
        sizes = np.bincount(groups, known < 0) * (np.bincount(groups, (known >= 0)) == 0)
        if np.count_nonzero(sizes) >= n_new:
            break
        groups = tree.by_number(
            min(len(groups), int(groups.max()) + 1 + max(n_new, (int(groups.max()) + 1) // 4))
        )
    places = np.argsort(np.argsort(-sizes, kind="stable"))[groups]
    return np.where(places < n_new, int(known.max()) + 1 + places, classes)
