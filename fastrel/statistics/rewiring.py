"""Random graphs with given degrees, by double-edge swaps (Fosdick, Larremore, Nishimura and Ugander 2018).

What moves is a dyad: all that joins two nodes, in both directions and every layer. Only dyads of one type
exchange their ends. So reciprocity and the overlap of layers stay, and cannot pass for groups.
"""

import math
from itertools import pairwise

import numpy as np
import pandas as pd

from fastrel._memory import require_memory
from fastrel.graph import Graph
from fastrel.graph.rows import link_state
from fastrel.partition.jit import inlined, kernel, uniform
from fastrel.statistics.kinds import typed_links
from fastrel.statistics.settings import SETTINGS

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BYTES_PER_LINK = 200
_ENDS_IN_A_CALL = 1 << 21  # so that Ctrl-C is heard


class Rewiring:
    """Draws graphs in which each node keeps its features and its degree in every kind of link.

    With `labels`, each pair of groups also keeps its number of links: the microcanonical degree-corrected
    blockmodel. Weights move with their links, and times are left out.
    """

    def __init__(self, graph: Graph, labels: np.ndarray | None = None) -> None:
        require_memory(_BYTES_PER_LINK * graph.n_edges, "rewiring this graph", "use a part of it")
        self._graph, self._rows = graph, typed_links(graph)
        links, kinds = self._rows.links, self._rows.kinds
        turned = links[:, 0] > links[:, 1]
        dyads, keys = pd.factorize(links.min(axis=1) * graph.n_nodes + links.max(axis=1))
        # End 2d of dyad d is its smaller node, and end 2d + 1 the other.
        index: type[np.integer] = np.int32 if max(2 * len(keys), graph.n_nodes) < 2**31 else np.int64
        self._nodes = np.column_stack(np.divmod(keys, graph.n_nodes)).ravel().astype(index)
        self._sources = 2 * dyads + turned
        # An end's role is its side and the kinds that leave and reach it, hashed to a sum of random numbers.
        marks = np.random.default_rng(0).integers(2**64, size=(2, kinds.max(initial=0) + 1), dtype=np.uint64)
        sides = np.zeros(graph.n_nodes, np.int8) if graph.sides is None else graph.sides
        roles = sides[self._nodes].astype(np.uint64)
        np.add.at(roles, self._sources, marks[0, kinds])
        np.add.at(roles, self._sources ^ 1, marks[int(self._rows.ordered), kinds])
        self._roles = classes = pd.factorize(roles)[0]
        if labels is not None:
            classes = pd.factorize(classes * (int(labels.max()) + 1) + labels[self._nodes])[0]
        self._classes, self._members = classes, np.argsort(classes, kind="stable").astype(index)
        self._bounds = np.r_[0, np.bincount(classes).cumsum()]

    def draw(self, rng: np.random.Generator) -> Graph:
        graph, rows, nodes = self._graph, self._rows, self._nodes.copy()
        state = rng.integers(2**64, size=1, dtype=np.uint64)
        table = np.full(1 << len(nodes).bit_length(), -1, nodes.dtype), np.empty_like(nodes[::2])
        _enter_all(nodes, table)
        classes = self._classes, self._members, self._bounds
        runs = list(pairwise([*range(0, len(nodes), _ENDS_IN_A_CALL), len(nodes)]))

        def sweep() -> int:
            return sum(_swap(nodes, self._roles, classes, table, *run, state) for run in runs)

        # The first sweep sets the number. Counting swaps to the end would favour graphs that allow many.
        n_sweeps = math.ceil(SETTINGS.swaps_per_link * len(nodes) / 4 / max(sweep(), 1))
        for _ in range(min(n_sweeps, SETTINGS.max_sweeps) - 1):
            sweep()
        ends = nodes[self._sources].astype(np.int64), nodes[self._sources ^ 1].astype(np.int64)
        layers = None if rows.layers is None else np.array(graph.layer_names, object)[rows.layers]
        return graph._replace(**link_state(graph.n_nodes, ends, rows.weights, None, layers, graph.directed))


# A hash table of the dyads, with chaining: each bucket's first dyad, and each dyad's next.
Table = tuple[np.ndarray, np.ndarray]


@kernel
def _swap(
    nodes: np.ndarray,
    roles: np.ndarray,
    classes: tuple[np.ndarray, np.ndarray, np.ndarray],
    table: Table,
    start: int,
    stop: int,
    state: np.ndarray,
) -> int:
    """Offer each end a random other of its class, so that a–b and c–d become a–d and c–b.

    If a–d and c–b are both there and of one type, they become a–b and c–d. That lets a dense graph mix.
    Returns the number of swaps.
    """
    class_of, members, bounds = classes
    n_swaps = 0
    for end in range(start, stop):
        low, high = bounds[class_of[end]], bounds[class_of[end] + 1]
        other = members[low + int(uniform(state) * (high - low))]
        a, b, c, d = nodes[end ^ 1], nodes[end], nodes[other ^ 1], nodes[other]
        if a in (c, d) or b in (c, d):
            continue
        at_d, at_b = _find(nodes, table, a, d), _find(nodes, table, c, b)
        if at_d >= 0 and at_b >= 0 and roles[at_d] == roles[at_b]:
            _move(nodes, table, at_d, b)
            _move(nodes, table, at_b, d)
        elif at_d >= 0 or at_b >= 0:
            continue
        _move(nodes, table, end, d)
        _move(nodes, table, other, b)
        n_swaps += 1
    return n_swaps


@inlined
def _bucket(heads: np.ndarray, first: int, second: int) -> int:
    key = (np.uint64(min(first, second)) * _GOLDEN + np.uint64(max(first, second))) * _GOLDEN
    return int(np.int64(key >> np.uint64(30))) & (len(heads) - 1)


@inlined
def _find(nodes: np.ndarray, table: Table, first: int, second: int) -> int:
    """The end at `second` of the dyad that joins two nodes, or −1."""
    heads, following = table
    dyad = heads[_bucket(heads, first, second)]
    while dyad >= 0:
        for end in (2 * dyad, 2 * dyad + 1):
            if nodes[end] == second and nodes[end ^ 1] == first:
                return end
        dyad = following[dyad]
    return -1


@inlined
def _move(nodes: np.ndarray, table: Table, end: int, node: int) -> None:
    heads, following = table
    dyad, bucket = end // 2, _bucket(heads, nodes[end], nodes[end ^ 1])
    if heads[bucket] == dyad:
        heads[bucket] = following[dyad]
    else:
        before = heads[bucket]
        while following[before] != dyad:
            before = following[before]
        following[before] = following[dyad]
    nodes[end], bucket = node, _bucket(heads, node, nodes[end ^ 1])
    following[dyad], heads[bucket] = heads[bucket], dyad


@kernel
def _enter_all(nodes: np.ndarray, table: Table) -> None:
    heads, following = table
    for dyad in range(len(following)):
        bucket = _bucket(heads, nodes[2 * dyad], nodes[2 * dyad + 1])
        following[dyad], heads[bucket] = heads[bucket], dyad
