"""A graph as the sweeps read it. Its nodes may stand for whole sets of the user's nodes."""

from typing import NamedTuple

import numpy as np

from fastrel.graph.counting import count_ends
from fastrel.partition import compact
from fastrel.partition.arcs import CACHED_NODES
from fastrel.partition.jit import WORK_PER_CALL, inlined, kernel, prefetch

_ARCS_AHEAD = 48


class Network(NamedTuple):
    """Each link is an arc at both its ends.

    An arc's `end` holds the neighbour, then the bits of the link's layer, and in a directed network one bit
    for incoming: `end >> shift` is the node. A *port* is the same with the neighbour's group in its place.
    """

    starts: np.ndarray
    ends: np.ndarray
    counts: np.ndarray  # the links that each arc stands for; empty if that is always one
    moments: np.ndarray  # Σz + iΣz² over their real weights z; empty without real weights
    loops: np.ndarray  # N×L: the links inside each node, in each layer
    loop_moments: np.ndarray
    sizes: np.ndarray
    degrees: np.ndarray  # N×2: out and in, or the degree and zero
    class_starts: np.ndarray  # with the next two, a sparse row for each node: its members of each degree
    classes: np.ndarray
    class_counts: np.ndarray
    n_classes: int
    directed: int
    shift: int

    @property
    def n_layers(self) -> int:
        return self.loops.shape[1]

    @property
    def layers(self) -> np.ndarray:
        """Of the arcs."""
        return (self.ends & (1 << self.shift) - 1) >> self.directed

    @property
    def n_nodes(self) -> int:
        return len(self.sizes)

    @property
    def volumes(self) -> np.ndarray:
        return self.degrees[:, 0] + self.degrees[:, 1]


class Sums(NamedTuple):
    """Scratch for summing counts by key. It is all zeros between uses."""

    keys: np.ndarray
    counts: np.ndarray
    moments: np.ndarray


def empty_sums(n_keys: int) -> Sums:
    return Sums(np.zeros(n_keys + 1, np.uint32), np.zeros(n_keys, np.int64), np.zeros(n_keys, np.complex128))


def from_links(
    n_nodes: int,
    links: np.ndarray,
    directed: bool = False,
    counts: np.ndarray | None = None,
    moments: np.ndarray | None = None,
    layers: np.ndarray | None = None,
) -> Network:
    """From M×2 positions without loops, distinct in each layer. `counts` are positive, and 1 by default."""
    links, layers = _read_only(links, np.int64), np.zeros(0, np.int64) if layers is None else layers
    n_arcs = count_ends(links, n_nodes)
    degrees = n_arcs if counts is None else count_ends(links, n_nodes, counts)
    if not directed:
        degrees = np.column_stack([degrees[:, 0] + degrees[:, 1], np.zeros(n_nodes, np.int64)])
    starts = np.r_[0, (n_arcs[:, 0] + n_arcs[:, 1]).cumsum()]
    network = _of_single_nodes(
        starts, np.empty(starts[-1], np.uint32), degrees, int(directed), int(layers.max(initial=0)) + 1
    )
    if n_nodes << network.shift > 2**32:
        raise ValueError(f"{n_nodes:,} nodes are too many for {network.n_layers} layers: merge some layers")
    counts = network.counts if counts is None else counts.astype(np.int64)
    moments = network.moments if moments is None else moments
    network = network._replace(
        counts=np.empty(2 * len(counts), np.int64), moments=np.empty(2 * len(moments), np.complex128)
    )
    free = starts[:-1].copy()
    for start in range(0, len(links), WORK_PER_CALL):
        rows = slice(start, start + WORK_PER_CALL)
        _add_links(network, free, links[rows], counts[rows], moments[rows], layers[rows])
    return network


def _of_single_nodes(
    starts: np.ndarray, ends: np.ndarray, degrees: np.ndarray, directed: int, n_layers: int
) -> Network:
    """The network with these arcs, each of which stands for one link."""
    n_nodes = len(degrees)
    # In-degrees and out-degrees are classes apart, so a directed node is in two.
    classes = ranks((degrees[:, : 1 + directed] * 2 + np.arange(1 + directed)).ravel())
    return Network(
        starts=starts,
        ends=ends,
        counts=np.zeros(0, np.int64),
        moments=np.zeros(0, np.complex128),
        loops=np.zeros((n_nodes, n_layers), np.int64),
        loop_moments=np.zeros((n_nodes, n_layers), np.complex128),
        sizes=np.ones(n_nodes, np.int64),
        degrees=degrees,
        class_starts=np.arange(n_nodes + 1) << directed,
        classes=classes,
        class_counts=np.ones(len(classes), np.int64),
        n_classes=int(classes.max()) + 1,
        directed=directed,
        shift=directed + (n_layers - 1).bit_length(),
    )


def _read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """As a graph's own arrays are. Numba would compile a loop anew for a writable one."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _add_links(
    network: Network,
    free: np.ndarray,
    links: np.ndarray,
    counts: np.ndarray,
    moments: np.ndarray,
    layers: np.ndarray,
) -> None:
    """Write each link's two arcs where its ends' lists have their next `free` place."""
    directed, last = network.directed, len(links) - 1
    for row in range(len(links)):
        prefetch(free, links[min(row + _ARCS_AHEAD, last), 1])
        prefetch(network.ends, free[links[min(row + _ARCS_AHEAD // 2, last), 1]])
        for incoming in range(2):
            node = links[row, incoming]
            arc, free[node] = free[node], free[node] + 1
            layer = layers[row] if len(layers) else 0
            network.ends[arc] = (
                links[row, 1 - incoming] << network.shift | layer << directed | incoming & directed
            )
            if len(counts):
                network.counts[arc] = counts[row]
            if len(moments):
                network.moments[arc] = moments[row]


def as_single_nodes(blocks: Network) -> Network:
    """A collapsed network as the level above sees it: each node counts once, and no link has a weight."""
    return blocks._replace(
        moments=blocks.moments[:0],
        loop_moments=np.zeros_like(blocks.loop_moments),
        sizes=np.ones_like(blocks.sizes),
        class_starts=np.zeros_like(blocks.class_starts),
        classes=blocks.classes[:0],
        class_counts=blocks.class_counts[:0],
        n_classes=0,
    )


def ranks(values: np.ndarray) -> np.ndarray:
    """Non-negative integers renumbered from 0 without gaps, in their order: the form that labels take."""
    return compact(values, np.uint32)


@inlined
def neighbour(network: Network, arc: int) -> np.int64:
    return np.int64(network.ends[np.uint64(arc)]) >> network.shift


@inlined
def port_at(network: Network, group: int, port: int) -> int:
    """The port of `group` with the layer and direction of another."""
    return group << network.shift | port & (1 << network.shift) - 1


@inlined
def layer_of(network: Network, port: int) -> int:
    return port_at(network, np.int64(0), port) >> network.directed


@inlined
def count_of(network: Network, arc: int) -> np.int64:
    return network.counts[np.uint64(arc)] if len(network.counts) else np.int64(1)


@inlined
def look_ahead(network: Network, order: np.ndarray, position: int, labels: np.ndarray, sums: Sums) -> None:
    """Fetch what `sum_links` will read for the nodes that come next in `order`, each step a stage sooner.

    On a large graph every such read would wait for main memory, and one wait would follow the other.
    """
    if len(labels) <= CACHED_NODES or position + 12 >= len(order):
        return
    prefetch(network.starts, order[position + 12])
    start = network.starts[order[position + 7]]
    for offset in range(0, _ARCS_AHEAD, 16):
        prefetch(network.ends, start + offset)
    for offset in range(0, _ARCS_AHEAD if len(network.counts) else 0, 8):
        prefetch(network.counts, start + offset)
    for arc in _first_arcs(network, order[position + 3]):
        prefetch(labels, neighbour(network, arc))
    if len(sums.counts) > CACHED_NODES:
        for arc in _first_arcs(network, order[position + 1]):
            prefetch(sums.counts, labels[np.uint64(neighbour(network, arc))])


@inlined
def _first_arcs(network: Network, node: int) -> range:
    return range(network.starts[node], min(network.starts[node + 1], network.starts[node] + 4 * _ARCS_AHEAD))


@inlined
def add_count(sums: Sums, n_keys: int, key: int, count: int) -> int:
    """Add a positive count, and return how many keys are now in use."""
    sums.keys[np.uint64(n_keys)] = key
    before = sums.counts[np.uint64(key)]
    sums.counts[np.uint64(key)] = before + count
    return n_keys + (before == 0)


@inlined
def sum_links(network: Network, node: int, labels: np.ndarray, links: Sums, n_ports: int) -> int:
    """Add a node's arcs to `links` by port, and return how many ports are now in use."""
    for arc in range(np.uint64(network.starts[node]), np.uint64(network.starts[node + 1])):
        end = np.int64(network.ends[arc])
        port = port_at(network, np.int64(labels[np.uint64(end >> network.shift)]), end)
        n_ports = add_count(links, n_ports, port, count_of(network, arc))
        if len(network.moments):
            links.moments[port] += network.moments[arc]
    return n_ports


@inlined
def clear(sums: Sums, n_keys: int, network: Network) -> None:
    for at in range(n_keys):
        sums.counts[sums.keys[at]] = 0
        if len(network.moments):
            sums.moments[sums.keys[at]] = 0
