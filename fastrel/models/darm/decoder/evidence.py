"""Standard classifiers' scores for each node and each of its candidate groups, for the network to weigh.

From the present memberships: nearest centroid, linear discriminants, the neighbours' vote and two
blockmodels. From known nodes: nearest centroid, ridge regressions and label spreading (Zhou et al. 2004).
The discriminants and regressions are leave-one-out, so that a node does not vote for itself.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel.linalg import entry_products, sparse_product
from fastrel.models.darm.decoder.encoded import N_SPACES, EncodedGraph, Space
from fastrel.models.darm.inputs.features import normalized_rows
from fastrel.models.darm.settings import row_runs

N_FROM_MEMBERS, N_FROM_KNOWN = N_SPACES + 7, N_SPACES + 3
_N_SPREADS, _SPREAD = 12, 0.9  # steps of label spreading, and the share that goes on at each
_NEGLIGIBLE = 0.02  # memberships under this are dropped, which keeps the tables sparse
_MOST_KNOWN = 5000  # nodes that the ridge regressions are fitted to


class Beliefs(NamedTuple):
    """N×C candidate groups, out of `n_groups`, and their probabilities."""

    choices: np.ndarray
    chances: np.ndarray
    n_groups: int

    def matrix(self) -> sp.csr_array:
        parts = self.chances.ravel(), self.choices.ravel(), self._starts()
        return sp.csr_array(parts, (len(self.choices), self.n_groups))

    def products(self, of_nodes: np.ndarray, of_groups: np.ndarray) -> np.ndarray:
        """N×C: each node's vector times those of its candidates alone."""
        found = entry_products(self._starts(), self.choices.ravel(), of_nodes, of_groups)
        return found.reshape(self.choices.shape)

    def _starts(self) -> np.ndarray:
        return np.arange(0, self.choices.size + 1, self.choices.shape[1], dtype=np.int32)

    def labels(self) -> np.ndarray:
        return np.take_along_axis(self.choices, self.chances.argmax(axis=1)[:, None], axis=1)[:, 0]


def centres_of(codes: np.ndarray, memberships: sp.csr_array) -> np.ndarray:
    return normalized_rows(memberships.T @ codes, 1e-12).astype(np.float32)


def from_members(graph: EncodedGraph, beliefs: Beliefs) -> list[np.ndarray]:
    """N_FROM_MEMBERS scores, each N×C."""
    own = np.where(beliefs.chances > _NEGLIGIBLE, beliefs.chances, 0)
    choices, table = beliefs.choices, beliefs._replace(chances=own).matrix().copy()
    table.eliminate_zeros()
    members = table.T.tocsr()
    sizes = members.sum(axis=1, dtype=np.float64).astype(np.float32) + 1e-6
    others = sizes[choices] - own + 1

    def discriminant(space: Space) -> np.ndarray:
        sums = sparse_product(members, space.points)
        in_metric = sums @ space.metric
        with_sums, of_node = beliefs.products(space.points, in_metric), space.squares[:, None] * own
        squares = (in_metric * sums).sum(axis=1)[choices] - own * (2 * with_sums - of_node)
        return _gaps(((with_sums - of_node) - squares / (2 * others)) / others)

    return [
        3 * beliefs.products(graph.codes, centres_of(graph.codes, table)) - 1.5,
        *map(discriminant, graph.spaces),
        *_from_links(graph, table, sizes, choices),
        np.log((sizes * beliefs.n_groups + 1) / graph.n_nodes)[choices] / 2,
        2 / (sizes + 1)[choices],
        2 * own,
    ]


def _from_links(
    graph: EncodedGraph, table: sp.csr_array, sizes: np.ndarray, choices: np.ndarray
) -> list[np.ndarray]:
    """A node's share of links to each group, and its likelihoods there: degree-corrected, and plain."""
    counts = graph.adjacency @ table
    blocks = (table.T @ counts).toarray()
    volumes = blocks.sum(axis=1) + 1e-3
    corrected = np.log((blocks + 0.5) / (np.outer(volumes, volumes) / volumes.sum() + 0.5))
    pairs = (np.outer(sizes, sizes) - (table.T @ table).toarray()).clip(0)
    rates = (blocks + 0.5) / (pairs + 0.5 * graph.n_nodes**2 / max(graph.adjacency.nnz, 1e-3))
    misses = np.log1p(-rates.clip(max=0.999))
    odds, of_all = np.log(rates) - misses, sizes @ misses

    scores = np.empty((3, *choices.shape), np.float32)
    for run in row_runs(len(choices)):
        near = counts[run]
        bernoulli = sparse_product(near, odds) - sparse_product(table[run], misses) + of_all
        for score, of_groups in zip(
            scores, (near.toarray(), sparse_product(near, corrected), bernoulli), strict=True
        ):
            score[run] = np.take_along_axis(of_groups, choices[run], axis=1)
    return [3 * scores[0] / (graph.degrees[:, None] + 1), _gaps(scores[1]), _gaps(scores[2])]


def from_known(graph: EncodedGraph, known: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """N × classes × N_FROM_KNOWN. Each class weighs the same, however many of its nodes are known."""
    nodes = np.flatnonzero(known >= 0)
    columns = known[nodes]
    counts = np.bincount(columns).astype(np.float32)
    table = np.zeros((graph.n_nodes, len(counts)), np.float32)
    table[nodes, columns] = 1

    sums = table.T @ graph.codes
    with_sums = graph.codes @ sums.T
    squares = np.square(sums).sum(axis=1) - table * (2 * with_sums - 1)
    cosines = (with_sums - table) / np.sqrt(squares.clip(0.01))

    fitted = np.sort(rng.permutation(nodes)[:_MOST_KNOWN])
    regressions = [_ridge(space.points, fitted, table[fitted]) for space in graph.spaces]

    spread = start = table / counts
    for _ in range(_N_SPREADS):
        spread = _SPREAD * sparse_product(graph.walk, spread) + start
    spread /= spread.mean(axis=0)
    shares = (spread + 0.01) / (spread.sum(axis=1, keepdims=True) + 0.01 * len(counts))
    return np.stack([3 * cosines - 1.5, *regressions, 4 * shares - 1, np.log(spread + 0.01) / 3], axis=2)


def _ridge(points: np.ndarray, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each node's predictions, in units of their spread. Those of the fitted `nodes` are leave-one-out."""
    counts = targets.sum(axis=0)
    weights = targets @ (counts.mean() / counts)
    centre = weights @ points[nodes] / weights.sum()
    rows, targets = points[nodes] - centre, targets - 1 / len(counts)
    weighted, ridge = rows * weights[:, None], 0.5 + 0.1 * np.sqrt(len(nodes))
    solved = np.linalg.solve(rows.T @ weighted + ridge * np.eye(rows.shape[1]), weighted.T).astype(np.float32)
    coefficients, leverages = solved @ targets, np.einsum("ij,ji->i", rows, solved)[:, None]
    predictions = points @ coefficients - centre @ coefficients
    predictions[nodes] = (predictions[nodes] - leverages * targets) / (1 - leverages)
    return predictions / (1.5 * predictions.std() + 1e-9)


def _gaps(log_likelihoods: np.ndarray) -> np.ndarray:
    """How far each lies under the node's best, compressed, since such models are overconfident."""
    return -np.log1p((log_likelihoods.max(axis=1, keepdims=True) - log_likelihoods) / 2)
