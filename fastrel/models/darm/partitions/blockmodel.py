"""Each node's evidence for each group, under a planted partition with Gaussian features."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax, xlogy

from fastrel.models.darm.partitions.clustering import compact, discriminant, group_means, row_chunks
from fastrel.models.darm.partitions.strengths import strengths_of
from fastrel.partition import links_to_groups, one_hot

_N_ROUNDS = 4
_N_JUDGED = 2000  # nodes that fix a mean well enough


def count_links(adjacency: sp.csr_array, labels: np.ndarray) -> sp.csr_array:
    """K×K and symmetric: a link inside a group counts twice."""
    n_groups = int(labels.max()) + 1
    return sp.csr_array(one_hot(labels, n_groups).T @ links_to_groups(adjacency, labels, n_groups))


class Blockmodel:
    """Fitted to `labels`. `signal` holds the features, and may have no columns."""

    def __init__(self, adjacency: sp.csr_array, signal: np.ndarray, labels: np.ndarray) -> None:
        sizes = np.bincount(labels)
        self.signal, self.degrees = signal, strengths_of(adjacency)
        self.neighbours = links_to_groups(adjacency, labels, len(sizes)).astype(np.float32)
        self.volumes = (np.bincount(labels, self.degrees) / max(adjacency.nnz, 1)).astype(np.float32)
        at_home = self.neighbours.multiply(one_hot(labels, len(sizes))).sum()
        inside = float(np.clip((at_home + 1) / (adjacency.nnz + 2), 0, 1 - 1e-9))
        chance = float(np.clip(self.volumes @ self.volumes, 1e-9, 1 - 1e-6))
        self.rate_in, self.rate_out = inside / chance, (1 - inside) / (1 - chance)
        self.weights, self.bias = discriminant(signal, group_means(signal, labels), sizes)
        self.bias += np.log(sizes)

    def scores(self, nodes: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Log probabilities, up to a constant, given the neighbours' labels; a run of rows at a time."""
        for run in row_chunks(len(self.degrees if nodes is None else nodes), len(self.bias)):
            rows = run if nodes is None else nodes[run]
            scores = self.neighbours[rows].toarray() * np.float32(np.log(self.rate_in / self.rate_out))
            scores -= np.outer(self.degrees[rows] * (self.rate_in - self.rate_out), self.volumes)
            scores += self.signal[rows] @ self.weights.T + self.bias
            yield scores

    def certainty(self) -> float:
        """The share of the nodes that it expects to have placed right."""
        nodes = np.arange(0, len(self.degrees), 1 + len(self.degrees) // _N_JUDGED)
        return float(np.concatenate([softmax(run, axis=1).max(axis=1) for run in self.scores(nodes)]).mean())


def refined(
    adjacency: sp.csr_array,
    signal: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
    nodes: np.ndarray | None = None,
) -> np.ndarray:
    """Move `nodes`, or all, to their likeliest groups: not all at once, or neighbours would swap for ever."""
    movable = slice(None) if nodes is None else nodes
    for _ in range(_N_ROUNDS):
        model, moved = Blockmodel(adjacency, signal, labels), labels.copy()
        best = np.concatenate([scores.argmax(axis=1) for scores in model.scores(nodes)])
        moved[movable] = np.where(rng.random(len(best)) < 0.7, best, labels[movable])
        if not np.bincount(moved, minlength=labels.max() + 1).all():
            break
        labels = moved
    return labels


def merged(
    adjacency: sp.csr_array, signal: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Join the pairs of groups that take less to describe as one, until there are none."""
    while True:
        labels = refined(adjacency, signal, labels, rng)
        model, sizes = Blockmodel(adjacency, signal, labels), np.bincount(labels)
        together, products = sizes[:, None] + sizes, model.weights @ group_means(signal, labels).T
        distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
        # The labels and one centre are saved, the features fit worse, and the links between come inside.
        gains = xlogy(together, together) - xlogy(sizes, sizes)[:, None] - xlogy(sizes, sizes)
        gains += signal.shape[1] / 2 * np.log(together)
        gains -= np.outer(sizes, sizes) / together * distances / 2
        gains += np.log(model.rate_in / model.rate_out) * count_links(adjacency, labels).toarray()
        gains -= (model.rate_in - model.rate_out) * adjacency.nnz * np.outer(model.volumes, model.volumes)
        np.fill_diagonal(gains, 0)
        groups, partners = np.arange(len(sizes)), gains.argmax(axis=1)
        joins = (partners[partners] == groups) & (partners < groups) & (gains.max(axis=1) > 0)
        if not joins.any():
            return labels
        labels = compact(np.where(joins, partners, groups)[labels])
