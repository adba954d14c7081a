"""Collaborative filtering for two-mode graphs: EASE (Steck 2019) and cosine nearest neighbours.

Each node of the smaller side is regressed on the others of that side, in the degree-normalised link table.
If that side is large, only its nodes of highest degree are regressors, so memory stays linear in the graph.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from fastrel._jit import jit
from fastrel.graph import Graph
from fastrel.linalg import sparse_product
from fastrel.models.links.link_values import LinkValues
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Pairs, Topology
from fastrel.ranking import OpenPairs, Proposer

# The similarities of two nodes of the smaller side: two ridge regressions, their cosine, and a power of it.
_LIGHT_RIDGE, _HEAVY_RIDGE, _COSINE, _SHARP_COSINE, _N_SIMILARITIES = range(5)
_NODES_AT_A_TIME = 256


class _Lists(NamedTuple):
    """Each node's neighbours among the regressors, in CSR form. Even a hub has few."""

    starts: np.ndarray
    regressors: np.ndarray
    values: np.ndarray  # a row for each entry


def table_shape(graph: Graph) -> tuple[int, int]:
    """The nodes of the smaller side, and how many of them are regressors."""
    assert graph.sides is not None
    n_rows = int(np.bincount(graph.sides, minlength=2).min())
    affordable = np.cbrt(SETTINGS.inversion_work * graph.n_edges)
    return n_rows, int(min(n_rows, affordable, SETTINGS.similarity_cells // max(n_rows, 1)))


def two_mode_bytes(graph: Graph) -> float:
    """The similarities, and the products and inverses that they are made from."""
    return 0 if graph.sides is None else 4 * (_N_SIMILARITIES + 5) * int(np.prod(table_shape(graph)))


class CollaborativeFilter:
    """For a pair, the similarities of its end on the smaller side to the other end's neighbours, summed."""

    def __init__(self, structure: Topology, n_regressors: int, values: LinkValues | None) -> None:
        sides, degrees = structure.open_pairs.sides, structure.degrees
        by_degree = np.argsort(-structure.ranks)
        is_row = sides[by_degree] == np.bincount(sides, minlength=2).argmin()
        self.row_nodes, self.column_nodes = by_degree[is_row], by_degree[~is_row]
        self.places = np.empty(len(sides), np.int64)
        for nodes in (self.row_nodes, self.column_nodes):
            self.places[nodes] = np.arange(len(nodes))
        self.is_row = is_row[np.argsort(by_degree)]

        scales = ((degrees + 1) ** SETTINGS.degree_power).astype(np.float32)
        links = structure.adjacency[self.row_nodes][:, self.column_nodes].astype(np.float32)
        table = (
            sp.diags_array(1 / scales[self.row_nodes]) @ links @ sp.diags_array(1 / scales[self.column_nodes])
        )
        self.regressors = links[:n_regressors]
        self.similarities = _similarities(sp.csr_array(table), n_regressors)
        # Undo the normalisation, so that a sum over a node's neighbours is on the scale of a probability.
        self.similarities[:, :, :_COSINE] *= (
            scales[self.row_nodes, None] / scales[self.row_nodes[:n_regressors]]
        )[:, :, None]
        self.density = (links.nnz + 1) / (np.prod(links.shape, dtype=float) + 1)
        self.totals = self.similarities[:, :, _COSINE:].sum(axis=1) + np.float32(1e-20)
        self.ties = self._lists(structure, np.ones((len(structure.neighbours), 1), np.float32))
        self.weighted = None if values is None else self._lists(values.linked, values.entries)

    def _lists(self, structure: Topology, values: np.ndarray) -> _Lists:
        places = self.places[structure.neighbours]
        is_kept = self.is_row[structure.neighbours] & (places < self.similarities.shape[1])
        return _Lists(np.r_[0, is_kept.cumsum()][structure.starts], places[is_kept], values[is_kept])

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        ends = np.where(self.is_row[pairs.given[:, :1]], pairs.given, pairs.given[:, ::-1])
        ends[:, 0] = rows = self.places[ends[:, 0]] * self.is_row[ends[:, 0]]
        sums = self._sums(self.ties, ends)[:, 0]
        if len(self.totals):
            sums[:, _COSINE:] /= self.totals[rows]
        columns = [np.arcsinh(sums * np.float32(4 / self.density)), sums]
        if self.weighted is not None:
            weighted = self._sums(self.weighted, ends)[:, :, _HEAVY_RIDGE]
            # As a ratio to the unweighted sum, since the classifier needs the small difference between them.
            columns.append(weighted / (np.abs(sums[:, [_HEAVY_RIDGE]]) + np.float32(self.density)))
        return columns

    def _sums(self, lists: _Lists, pairs: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(pairs), lists.values.shape[1], _N_SIMILARITIES), np.float32)
        _sum_similarities(self.similarities, lists, np.ascontiguousarray(pairs), sums)
        return sums

    def proposers(self) -> list[Proposer]:
        return [_Recommender(self, _LIGHT_RIDGE)] if self.similarities.size else []


class _Recommender:
    """The partners that one similarity scores highest, among the other side's nodes of high degree."""

    def __init__(self, model: CollaborativeFilter, similarity: int) -> None:
        self.model, self.weights = model, np.ascontiguousarray(model.similarities[:, :, similarity].T)
        self.by_column = sp.csr_array(model.regressors.T)
        self.popular_rows = np.ascontiguousarray(self.weights[:, : len(self.weights)])
        self.popular_columns = self.by_column[: max(SETTINGS.recommended_cells // len(model.row_nodes), 1)]

    def __call__(self, nodes: np.ndarray, width: int, open_pairs: OpenPairs) -> np.ndarray:
        model, partners = self.model, np.full((len(nodes), width), -1)
        for is_row, others in ((True, model.column_nodes), (False, model.row_nodes)):
            chosen = np.flatnonzero(model.is_row[nodes] == is_row)
            for start in range(0, len(chosen), _NODES_AT_A_TIME):
                part = chosen[start : start + _NODES_AT_A_TIME]
                places = model.places[nodes[part]]
                if is_row:
                    scores = sparse_product(self.popular_columns, self.weights[:, places]).T
                else:
                    scores = sparse_product(self.by_column[places], self.popular_rows)
                known = open_pairs.known[nodes[part]].tocoo()
                is_scored = model.places[known.col] < scores.shape[1]
                scores[known.row[is_scored], model.places[known.col[is_scored]]] = -np.inf
                count = min(width, scores.shape[1])
                best = np.argpartition(-scores, count - 1, axis=1)[:, :count]
                partners[part, :count] = np.where(np.take_along_axis(scores, best, 1) > 0, others[best], -1)
        return partners


def _similarities(table: sp.csr_array, n_regressors: int) -> np.ndarray:
    """Rows × regressors × `_N_SIMILARITIES`. A row's similarity to itself is 0."""
    found = np.zeros((table.shape[0], n_regressors, _N_SIMILARITIES), np.float32)
    if not (table.nnz and n_regressors):
        return found
    gram, own = (table @ table[:n_regressors].T).toarray(), np.arange(n_regressors)
    squares = (table * table).sum(axis=1)
    # The largest eigenvalue that noise of this variance would give (Marchenko and Pastur 1967).
    sizes = np.array([np.count_nonzero(squares), len(np.unique(table.indices))])
    penalties = np.multiply(SETTINGS.ridge_penalties, squares.sum() * np.sum(sizes**-0.5) ** 2)
    for column, penalty in zip((_LIGHT_RIDGE, _HEAVY_RIDGE), penalties, strict=True):
        inverse = _inverse(gram[:n_regressors] + np.diag(np.full(n_regressors, penalty, np.float32)))
        found[:n_regressors, :, column] = inverse / -inverse.diagonal()[:, None]
        found[n_regressors:, :, column] = gram[n_regressors:] @ inverse
    lengths = np.sqrt(squares + np.float32(1e-20))
    gram /= lengths[:, None]
    gram /= lengths[:n_regressors]
    gram[own, own] = 0
    found[:, :, _COSINE] = gram
    gram /= gram.max(axis=1, keepdims=True) + np.float32(1e-20)
    np.maximum(gram, np.float32(1e-3), out=gram)  # or its powers would be slow subnormal numbers
    for _ in range(SETTINGS.n_squarings):
        gram *= gram
    found[:, :, _SHARP_COSINE] = gram
    found[own, own] = 0
    return found


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, by its Cholesky factor."""
    upper = lapack.spotri(lapack.spotrf(matrix.T, overwrite_a=True)[0], overwrite_c=True)[0]
    return upper + np.triu(upper, 1).T


@jit
def _sum_similarities(similarities: np.ndarray, lists: _Lists, pairs: np.ndarray, sums: np.ndarray) -> None:
    """For each (row, node), the row's similarities to the node's neighbours, weighted by their values."""
    starts, regressors, values = lists
    for pair in range(len(pairs)):
        row, node = pairs[pair, 0], pairs[pair, 1]
        for column in range(values.shape[1]):
            light = heavy = cosine = sharp = np.float32(0)
            for entry in range(starts[node], starts[node + 1]):
                place, value = regressors[entry], values[entry, column]
                light += value * similarities[row, place, _LIGHT_RIDGE]
                heavy += value * similarities[row, place, _HEAVY_RIDGE]
                cosine += value * similarities[row, place, _COSINE]
                sharp += value * similarities[row, place, _SHARP_COSINE]
            sums[pair, column, _LIGHT_RIDGE], sums[pair, column, _HEAVY_RIDGE] = light, heavy
            sums[pair, column, _COSINE], sums[pair, column, _SHARP_COSINE] = cosine, sharp
