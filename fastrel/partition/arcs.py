"""Adjacency lists as the compiled loops read them, with their quotient graphs and induced subgraphs."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel.partition.jit import WORK_PER_CALL, inlined, kernel, prefetch

AHEAD = np.uint64(32)  # how many arcs in advance a loop asks for its neighbour's label


class Arcs(NamedTuple):
    """The rows of a symmetric matrix in CSR form: each link is an arc at both its ends."""

    starts: np.ndarray  # int64
    ends: np.ndarray  # int32
    weights: np.ndarray  # float32 and positive; empty if all are 1

    @property
    def n_nodes(self) -> int:
        return len(self.starts) - 1

    def degrees(self) -> np.ndarray:
        """The sum of each node's weights, as float64."""
        if not len(self.weights):
            return np.diff(self.starts).astype(np.float64)
        sums, linked = np.zeros(self.n_nodes), np.flatnonzero(np.diff(self.starts))
        sums[linked] = np.add.reduceat(self.weights, self.starts[linked], dtype=np.float64)
        return sums

    def matrix(self) -> sp.csr_array:
        weights = self.weights if len(self.weights) else np.ones(len(self.ends), np.float32)
        starts = self.starts.astype(np.int32) if len(self.ends) < 2**31 else self.starts
        return sp.csr_array((weights, self.ends, starts), (self.n_nodes, self.n_nodes))


def as_arcs(matrix: sp.csr_array, weighted: bool = True) -> Arcs:
    """The arcs of a CSR matrix, or of some of its rows. They share its memory where the types allow."""
    weights = matrix.data if weighted and matrix.dtype != bool else matrix.data[:0]
    parts = (matrix.indptr, np.int64), (matrix.indices, np.int32), (weights, np.float32)
    return Arcs(*(np.require(part, dtype, ["C", "W"]) for part, dtype in parts))


def runs(n_rows: int, n_arcs: int) -> list[slice]:
    """Equal runs of rows, short enough on average for one compiled call."""
    n_runs = n_arcs // WORK_PER_CALL + 1
    return [slice(n_rows * run // n_runs, n_rows * (run + 1) // n_runs) for run in range(n_runs)]


def sorted_by_group(labels: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes in the order of their groups, and where each group starts among them: a counting sort."""
    members, bounds = np.empty(len(labels), np.int32), np.zeros(n_groups + 2, np.int64)
    _count_and_place(labels.astype(np.int32, copy=False), members, bounds)
    return members, bounds[:-1]


def quotient(arcs: Arcs, labels: np.ndarray) -> tuple[Arcs, np.ndarray]:
    """The graph whose nodes are the groups, without loops; and the weight of the arcs inside each group."""
    n_groups, labels = int(labels.max()) + 1, labels.astype(np.int32, copy=False)
    room = min(len(arcs.ends), n_groups * n_groups) + 1
    blocks = Arcs(np.zeros(n_groups + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    members, bounds = sorted_by_group(labels, n_groups)
    inside, sums = np.zeros(n_groups), np.zeros(n_groups)
    for run in runs(n_groups, len(arcs.ends)):
        _sum_by_group(arcs, labels, members, bounds, blocks, inside, sums, run.start, run.stop)
    used = slice(blocks.starts[-1])
    return Arcs(blocks.starts, blocks.ends[used], blocks.weights[used]), inside


def arcs_inside(arcs: Arcs, labels: np.ndarray) -> np.ndarray:
    """The second result of `quotient` alone, which is quicker."""
    inside, labels = np.zeros(int(labels.max()) + 1), labels.astype(np.int32, copy=False)
    for run in runs(len(labels), len(arcs.ends)):
        _sum_inside(arcs, labels, inside, run.start, run.stop)
    return inside


def induced(arcs: Arcs, nodes: np.ndarray, groups: np.ndarray) -> Arcs:
    """The links inside the groups, among `nodes`, which are whole groups and are numbered in that order."""
    places = np.empty((arcs.n_nodes, 2), np.int32)  # side by side, so that one read fetches both
    places[:, 0], places[nodes, 1] = groups, np.arange(len(nodes))
    room, nodes = int(np.diff(arcs.starts)[nodes].sum()) + 1, nodes.astype(np.int32, copy=False)
    weights = np.empty(room if len(arcs.weights) else 0, np.float32)
    kept = Arcs(np.zeros(len(nodes) + 1, np.int64), np.empty(room, np.int32), weights)
    for run in runs(len(nodes), room):
        _keep_inside(arcs, nodes, places, kept, run.start, run.stop)
    used = slice(kept.starts[-1])
    return Arcs(kept.starts, kept.ends[used], kept.weights[used])


@inlined
def add_links(
    arcs: Arcs, row: int, labels: np.ndarray, sums: np.ndarray, keys: np.ndarray, n_keys: int
) -> int:
    """Add a row's weights to `sums` by label. New labels are appended to `keys`, whose length is returned."""
    last = np.uint64(len(arcs.ends) - 1)
    for arc in range(np.uint64(arcs.starts[row]), np.uint64(arcs.starts[row + 1])):
        prefetch(labels, arcs.ends[arc + AHEAD if arc + AHEAD < last else last])
        label = np.uint32(labels[np.uint32(arcs.ends[arc])])
        before = sums[label]
        keys[np.uint64(n_keys)] = label
        sums[label] = before + (arcs.weights[arc] if len(arcs.weights) else np.float32(1))
        n_keys += before == 0
    return n_keys


@kernel
def _count_and_place(labels: np.ndarray, members: np.ndarray, bounds: np.ndarray) -> None:
    for node in range(len(labels)):
        bounds[labels[node] + 2] += 1
    for group in range(2, len(bounds)):
        bounds[group] += bounds[group - 1]
    for node in range(len(labels)):
        members[bounds[labels[node] + 1]] = node
        bounds[labels[node] + 1] += 1


@kernel
def _sum_inside(arcs: Arcs, labels: np.ndarray, inside: np.ndarray, first: int, stop: int) -> None:
    for node in range(first, stop):
        own, count, total = labels[node], 0, 0.0
        for arc in range(np.uint64(arcs.starts[node]), np.uint64(arcs.starts[node + 1])):
            same = labels[np.uint32(arcs.ends[arc])] == own
            if len(arcs.weights):
                total += arcs.weights[arc] * same
            else:
                count += same
        inside[own] += total + count


@kernel
def _sum_by_group(
    arcs: Arcs,
    labels: np.ndarray,
    members: np.ndarray,
    bounds: np.ndarray,
    blocks: Arcs,
    inside: np.ndarray,
    sums: np.ndarray,
    first: int,
    stop: int,
) -> None:
    for group in range(first, stop):
        start = end = blocks.starts[group]
        sums[group] = 1  # not zero, so that the group is not listed as its own neighbour
        for at in range(bounds[group], bounds[group + 1]):
            if at + 4 < len(members):
                prefetch(arcs.ends, arcs.starts[members[at + 4]])
            end = add_links(arcs, np.int64(members[at]), labels, sums, blocks.ends, end)
        inside[group], sums[group] = sums[group] - 1, 0
        for arc in range(start, end):
            other = np.uint32(blocks.ends[arc])
            blocks.weights[arc], sums[other] = sums[other], 0
        blocks.starts[group + 1] = end


@kernel
def _keep_inside(
    arcs: Arcs, nodes: np.ndarray, places: np.ndarray, kept: Arcs, first: int, stop: int
) -> None:
    for row in range(first, stop):
        node, end = nodes[row], np.uint64(kept.starts[row])
        group = places[node, 0]
        if row + 4 < len(nodes):
            prefetch(arcs.ends, arcs.starts[nodes[row + 4]])
        for arc in range(np.uint64(arcs.starts[node]), np.uint64(arcs.starts[node + 1])):
            other = np.uint32(arcs.ends[arc])
            kept.ends[end] = places[other, 1]
            if len(arcs.weights):
                kept.weights[end] = arcs.weights[arc]
            end += np.uint64(places[other, 0] == group)
        kept.starts[row + 1] = end
