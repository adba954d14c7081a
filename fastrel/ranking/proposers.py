"""Candidate generation: the largest entries of sparse products, and nearest neighbours."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel._jit import jit
from fastrel.linalg.heap import empty_heaps, replace_worst
from fastrel.linalg.neighbours import Eligible, NeighbourIndex
from fastrel.ranking.settings import SETTINGS
from fastrel.ranking.structure import OpenPairs, Proposer, Score, Structure, link_matrix


class _Lists(NamedTuple):
    """Sparse lists of (index, value), laid out as the rows of a CSR matrix."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray


class Products:
    """For node u, the nodes v with the largest Σ_k left[u, k] · right[v, k], of non-negative factors.

    Only the largest entries in each of `right`'s columns are read, so a hub or a huge group is cheap.
    """

    def __init__(self, left: Any, right: Any, sides: np.ndarray | None) -> None:
        self.left = largest_entries(left).astype(np.float32)
        right = largest_entries(right).astype(np.float32).tocoo()
        # Each column is split by side, or its largest entries might all be on a node's own side.
        lists = 2 * right.col.astype(np.int64) + (0 if sides is None else sides[right.row])
        falling = np.uint32(2**32 - 1) - right.data.view(np.uint32)  # positive floats sort as their bits do
        order = np.argsort(lists << 32 | falling, kind="stable")
        starts = np.r_[0, np.bincount(lists, minlength=2 * right.shape[1]).cumsum()]
        self.columns = _Lists(starts, right.row[order].astype(np.int64), right.data[order])

    def __call__(self, nodes: np.ndarray, width: int, open_pairs: OpenPairs) -> np.ndarray:
        return self.best(self.left[nodes], nodes, width, open_pairs.eligible)[0]

    def best(
        self, rows: sp.csr_array, nodes: np.ndarray, width: int, eligible: Eligible
    ) -> tuple[np.ndarray, np.ndarray]:
        """Eligible partners and their sums, where `rows` stands for the nodes' rows of `left`."""
        heaps = empty_heaps(len(nodes), width)
        left = _Lists(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data)
        _best_sums(left, self.columns, SETTINGS.spare_depth, nodes, eligible, *heaps)
        return heaps


class Walks:
    """The likeliest ends of random walks of two steps, u → a ← b, and of three, u → a ← b → v."""

    def __init__(self, links: sp.csr_array, sides: np.ndarray | None, is_symmetric: bool) -> None:
        def steps(matrix: Any) -> sp.csr_array:
            return matrix / np.maximum(matrix.sum(axis=0), 1)

        self.back = Products(links, steps(links), sides)
        self.forth = self.back if is_symmetric else Products(links, steps(links.T), sides)
        self.proposes_midpoints = is_symmetric and sides is None

    def __call__(self, nodes: np.ndarray, width: int, open_pairs: OpenPairs) -> np.ndarray:
        rows, n_midpoints = self.back.left[nodes], max(width, SETTINGS.min_midpoints)
        own_side = open_pairs.eligible._replace(wanted_sides=open_pairs.sides)
        midpoints, chances = self.back.best(rows, nodes, n_midpoints, own_side)
        is_found = midpoints >= 0
        starts = np.r_[0, is_found.sum(axis=1).cumsum()]
        rows = sp.csr_array((chances[is_found], midpoints[is_found], starts), rows.shape)
        further = self.forth.best(rows, nodes, width, open_pairs.eligible)[0]
        if not self.proposes_midpoints:
            return further
        if width < n_midpoints:
            midpoints = np.take_along_axis(midpoints, np.argsort(-chances, axis=1)[:, :width], axis=1)
        return np.hstack([midpoints, further])


class Nearest:
    """The partners whose vectors are at the least Euclidean distance."""

    def __init__(self, points: np.ndarray) -> None:
        self.index = NeighbourIndex(points)

    def __call__(self, nodes: np.ndarray, width: int, open_pairs: OpenPairs) -> np.ndarray:
        return self.index.search(nodes, width, open_pairs.eligible)


def largest_entries(table: Any) -> sp.csr_array:
    """A dense table's few largest entries in each row. A sparse table is taken to hold no others."""
    if sp.issparse(table) or table.shape[1] <= SETTINGS.entries_per_row:
        return sp.csr_array(table)
    parts = np.array_split(table, table.size // 2**22 + 1)
    columns = np.concatenate(
        [
            np.argpartition(-part, SETTINGS.entries_per_row)[:, : SETTINGS.entries_per_row].copy()
            for part in parts
        ]
    )
    values, starts = (
        np.take_along_axis(table, columns, axis=1),
        SETTINGS.entries_per_row * np.arange(len(table) + 1),
    )
    return sp.csr_array((values.ravel(), columns.ravel(), starts), table.shape).sorted_indices()


def _largest_sparse_entries(table: sp.sparray) -> sp.csr_array:
    """A sparse table's few largest entries in each row."""
    table = sp.coo_array(table)
    order = np.lexsort((-table.data, table.row))
    rows = table.row[order]
    kept = order[np.arange(len(rows)) - np.searchsorted(rows, rows) < SETTINGS.entries_per_row]
    return sp.csr_array((table.data[kept], (table.row[kept], table.col[kept])), table.shape)


def from_blocks(
    memberships: Any, affinities: Any, weights: np.ndarray, sides: np.ndarray | None
) -> list[Proposer]:
    """For a blockmodel, whose score for u and v rises with weights[v] · Σ_kl π_uk affinities[k, l] π_vl."""
    memberships = largest_entries(memberships)
    right = sp.diags_array(weights, dtype=np.float64) @ memberships
    # A node's blocks are ranked by the score of the best partner in each.
    peaks = right.max(axis=0).toarray().ravel() + 1e-30
    promise = affinities * peaks if isinstance(affinities, np.ndarray) else sp.csr_array(affinities) * peaks
    best = _largest_sparse_entries(promise) if sp.issparse(promise) else largest_entries(promise)
    return [Products(memberships @ (best / peaks), right, sides), by_weight(weights, sides)]


def by_weight(weights: np.ndarray, sides: np.ndarray | None) -> Proposer:
    """The same partners for all: those of the largest positive `weights`. In the end it names every node."""
    return Products(np.ones((len(weights), 1)), weights[:, None], sides)


def from_links(structure: Structure, score: Score | None = None) -> list[Proposer]:
    """Nodes a few steps away, nodes that score high with any partner, and nodes that link to this one."""
    graph, appeal = structure.graph, _appeal(structure, score) if score else structure.degrees + 1
    proposers = [by_weight(appeal, graph.sides)]
    proposers.append(Walks(structure.adjacency, graph.sides, is_symmetric=True))
    if graph.directed:
        arrows = link_matrix(graph).astype(np.float32)
        proposers.append(Walks(arrows, graph.sides, is_symmetric=False))
        proposers.append(Products(sp.eye_array(graph.n_nodes), arrows, graph.sides))
    return proposers


def _appeal(structure: Structure, score: Score) -> np.ndarray:
    """Weights that interleave two rankings: by degree, and by score with the nodes of least degree."""
    n_nodes, sides = len(structure.degrees), structure.graph.sides
    places = np.empty(n_nodes)
    by_degree = np.argsort(-structure.ranks)
    parts = [by_degree] if sides is None else [by_degree[sides[by_degree] == side] for side in (0, 1)]
    for nodes, others in zip(parts, parts[::-1], strict=True):
        places[nodes] = np.arange(len(nodes))
        tried, probes = (
            np.union1d(nodes[: SETTINGS.n_tried], nodes[-SETTINGS.n_tried :]),
            others[-SETTINGS.n_probes :],
        )
        pairs = np.column_stack([np.tile(probes, len(tried)), tried.repeat(len(probes))])
        if len(pairs):
            chosen = tried[
                np.argsort(-np.median(score(pairs).reshape(len(tried), -1), axis=1), kind="stable")
            ]
            places[chosen] = np.minimum(places[chosen], np.arange(len(chosen)) / 2)
    return 1 / (places + 1)


@jit
def _best_sums(
    rows: _Lists,
    columns: _Lists,
    spare_depth: int,
    nodes: np.ndarray,
    eligible: Eligible,
    partners: np.ndarray,
    values: np.ndarray,
) -> None:
    row_starts, row_columns, row_values = rows
    list_starts, list_nodes, list_values = columns
    _, sides, known_starts, known = eligible
    sums, touched = np.zeros(len(sides), np.float32), np.empty(len(sides) + 1, np.int64)
    for row, node in enumerate(nodes):
        # Read past the node's known links, and further still where sums over several lists decide.
        depth = partners.shape[1] + known_starts[node + 1] - known_starts[node] + 1
        if row_starts[row + 1] - row_starts[row] > 1:
            depth += spare_depth + 2 * partners.shape[1]
        n_touched = 0
        for entry in range(row_starts[row], row_starts[row + 1]):
            which = 2 * row_columns[entry] + sides[node]
            for place in range(list_starts[which], min(list_starts[which + 1], list_starts[which] + depth)):
                other = list_nodes[place]
                touched[n_touched] = other
                n_touched += sums[other] == 0
                sums[other] += max(row_values[entry] * list_values[place], np.float32(1e-37))
        sums[node] = 0
        for entry in range(known_starts[node], known_starts[node + 1]):
            sums[known[entry]] = 0
        for other in touched[:n_touched]:
            if sums[other] > max(values[row, 0], 0):
                replace_worst(partners[row], values[row], other, sums[other])
            sums[other] = 0
