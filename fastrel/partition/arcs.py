"""Adjacency lists as the compiled loops read them, with their quotient graphs and induced subgraphs."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from fastrel._backends.threads import map_threads, n_threads
from fastrel.partition.jit import WORK_PER_CALL, inlined, kernel, prefetch

CACHED_NODES = 1 << 17  # about as many as have their labels and totals in a core's own cache
AHEAD = np.uint64(32)  # how many arcs in advance a loop asks for its neighbour's label
_ARCS_PER_THREAD = 100_000  # with fewer, waking a thread takes longer than its work

Result = TypeVar("Result")


class Arcs(NamedTuple):
    """The rows of a symmetric matrix in CSR form: each link is an arc at both its ends."""

    starts: np.ndarray  # int64
    ends: np.ndarray  # int32
    weights: np.ndarray  # float32 and positive; empty if all are 1

    @property
    def n_nodes(self) -> int:
        return len(self.starts) - 1

    def lengths(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    def degrees(self) -> np.ndarray:
        """The sum of each node's weights, as float64."""
        if not len(self.weights):
            return self.lengths().astype(np.float64)
        return self.times(np.ones(self.n_nodes, np.float32))

    def times(self, values: np.ndarray) -> np.ndarray:
        """The product with a vector, which is rounded to float32; as float64."""
        sums, values = np.empty(self.n_nodes), values.astype(np.float32, copy=False)
        map_rows(lambda first, stop: _multiply(self, values, sums, first, stop), self.starts)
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


def map_rows(function: Callable[[int, int], Result], starts: np.ndarray) -> list[Result]:
    """`function(first, stop)` for runs of independent rows, on all threads if there are enough arcs."""
    n_rows, n_arcs = len(starts) - 1, int(starts[-1])
    if n_arcs < 2 * _ARCS_PER_THREAD:
        return [function(0, n_rows)]
    n_runs = max(n_arcs // WORK_PER_CALL + 1, min(n_arcs // _ARCS_PER_THREAD, n_threads()))
    cuts = np.searchsorted(starts, n_arcs * np.arange(1, n_runs) // n_runs).tolist()
    return map_threads(lambda run: function(*run), pairwise([0, *cuts, n_rows]))


def sorted_by_group(labels: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes in the order of their groups, and where each group starts among them: a counting sort."""
    members, bounds = np.empty(len(labels), np.int32), np.zeros(n_groups + 2, np.int64)
    _count_and_place(labels.astype(np.int32, copy=False), members, bounds)
    return members, bounds[:-1]


def quotient(arcs: Arcs, labels: np.ndarray) -> tuple[Arcs, np.ndarray]:
    """The graph whose nodes are the groups, without loops; and the weight of the arcs inside each group."""
    n_groups, labels = int(labels.max()) + 1, labels.astype(np.int32, copy=False)
    members, bounds = sorted_by_group(labels, n_groups)
    inside = np.zeros(n_groups)

    def fill(rows: Arcs, first: int) -> None:
        _sum_by_group(arcs, labels, members, bounds[first:], rows, inside, np.zeros(n_groups), first)

    return _filled(fill, starts_of(arcs.starts, members)[bounds], True, n_groups), inside


def arcs_inside(arcs: Arcs, labels: np.ndarray) -> np.ndarray:
    """The second result of `quotient` alone, which is quicker."""
    inside, labels = np.empty(len(labels)), labels.astype(np.int32, copy=False)
    map_rows(lambda first, stop: _sum_inside(arcs, labels, inside, first, stop), arcs.starts)
    return np.bincount(labels, inside)


def induced(arcs: Arcs, nodes: np.ndarray, groups: np.ndarray) -> Arcs:
    """The links inside the groups, among `nodes`, which are whole groups and are numbered in that order."""
    places = np.empty((arcs.n_nodes, 2), np.int32)  # side by side, so that one read fetches both
    places[:, 0], places[nodes, 1] = groups, np.arange(len(nodes))
    nodes = nodes.astype(np.int32, copy=False)

    def fill(rows: Arcs, first: int) -> None:
        _keep_inside(arcs, nodes[first:], places, rows)

    return _filled(fill, starts_of(arcs.starts, nodes), len(arcs.weights) > 0, len(arcs.ends))


def components(arcs: Arcs) -> np.ndarray:
    """The connected components, numbered by their first nodes, as int32. By union–find."""
    above = np.arange(arcs.n_nodes, dtype=np.int32)
    for run in runs(arcs.n_nodes, len(arcs.ends)):
        _unite(arcs, above, run.start, run.stop)
    return above


def starts_of(starts: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The `starts` that the rows of these nodes would have, in this order."""
    sums = np.zeros(len(nodes) + 1, np.int64)
    _add_up_lengths(starts, nodes, sums)
    return sums


def _filled(fill: Callable[[Arcs, int], None], read: np.ndarray, weighted: bool, longest: int) -> Arcs:
    """New rows, of which `fill(rows, first)` writes a run, each in room of its own. The gaps are then closed.

    `read` has the starts of the arcs that the rows are made from. No row is longer than those, or `longest`.
    """
    n_rows = len(read) - 1
    rooms = read if n_rows * longest > read[-1] else np.arange(n_rows + 1) * longest
    ends, weights = np.empty(rooms[-1], np.int32), np.empty(rooms[-1] if weighted else 0, np.float32)

    def write(first: int, stop: int) -> Arcs:
        rows = Arcs(np.zeros(stop - first + 1, np.int64), ends[rooms[first] :], weights[rooms[first] :])
        fill(rows, first)
        return Arcs(rows.starts, rows.ends[: rows.starts[-1]], rows.weights[: rows.starts[-1]])

    head, *rest = map_rows(write, read)
    starts, used = [head.starts], len(head.ends)
    for rows in rest:
        starts.append(rows.starts[1:] + used)
        ends[used : used + len(rows.ends)], weights[used : used + len(rows.weights)] = rows[1:]
        used += len(rows.ends)
    return Arcs(np.concatenate(starts), ends[:used], weights[:used]) if rest else head


@inlined
def add_links(
    arcs: Arcs, row: int, labels: np.ndarray, sums: np.ndarray, keys: np.ndarray, n_keys: int
) -> int:
    """Add a row's weights to `sums` by label. New labels are appended to `keys`, whose length is returned."""
    last = np.uint64(len(arcs.ends) - 1)
    for arc in range(np.uint64(arcs.starts[row]), np.uint64(arcs.starts[row + 1])):
        if len(labels) > CACHED_NODES:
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
def _add_up_lengths(starts: np.ndarray, nodes: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(nodes)):
        sums[row + 1] = sums[row] + starts[nodes[row] + 1] - starts[nodes[row]]


@kernel
def _multiply(arcs: Arcs, values: np.ndarray, sums: np.ndarray, first: int, stop: int) -> None:
    for node in range(first, stop):
        total = 0.0
        for arc in range(np.uint64(arcs.starts[node]), np.uint64(arcs.starts[node + 1])):
            value = values[np.uint32(arcs.ends[arc])]
            total += value * arcs.weights[arc] if len(arcs.weights) else value
        sums[node] = total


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
        inside[node] = total + count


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
) -> None:
    for row in range(len(blocks.starts) - 1):
        group = first + row
        start = end = blocks.starts[row]
        sums[group] = 1  # not zero, so that the group is not listed as its own neighbour
        for at in range(bounds[row], bounds[row + 1]):
            if at + 4 < len(members):
                prefetch(arcs.ends, arcs.starts[members[at + 4]])
            end = add_links(arcs, np.int64(members[at]), labels, sums, blocks.ends, end)
        inside[group], sums[group] = sums[group] - 1, 0
        for arc in range(start, end):
            other = np.uint32(blocks.ends[arc])
            blocks.weights[arc], sums[other] = sums[other], 0
        blocks.starts[row + 1] = end


@kernel
def _keep_inside(arcs: Arcs, nodes: np.ndarray, places: np.ndarray, kept: Arcs) -> None:
    for row in range(len(kept.starts) - 1):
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


@inlined
def _root(above: np.ndarray, node: np.uint32) -> np.uint32:
    while above[node] != node:
        above[node] = above[np.uint32(above[node])]
        node = np.uint32(above[node])
    return node


@kernel
def _unite(arcs: Arcs, above: np.ndarray, first: int, stop: int) -> None:
    """A set's root is its first node. After the last row, `above` holds the sets' numbers."""
    for node in range(first, stop):
        own = _root(above, np.uint32(node))
        for arc in range(np.uint64(arcs.starts[node]), np.uint64(arcs.starts[node + 1])):
            other = np.uint32(arcs.ends[arc])
            if above[other] != own:
                other = _root(above, other)
                above[max(own, other)] = min(own, other)
                own = min(own, other)
    if stop == len(above):
        n_sets = 0
        for node in range(stop):
            is_root = above[node] == node
            above[node] = n_sets if is_root else above[above[node]]
            n_sets += is_root
