"""Ways to cut every group in two at once. They only propose: the objective decides.

In a directed network each cut goes by the nodes' outgoing or by their incoming links, at random.
"""

import numpy as np

from fastrel.models.sbm.general.network import Network, count_of
from fastrel.partition.arcs import map_rows
from fastrel.partition.jit import kernel, prefetch

_POWER_STEPS, _WALK_STEPS = 12, 20


class _Residual:
    """The adjacency matrix less what the groups explain. A directed node has a value for either side."""

    def __init__(self, network: Network, labels: np.ndarray, weighed: bool = False) -> None:
        self.network, self.weighed, self.n_sides = network, weighed, 1 + network.directed
        self.degrees = network.degrees[:, : self.n_sides].ravel().astype(np.float64)
        self.ports = (labels[:, None].astype(np.int64) * self.n_sides + np.arange(self.n_sides)).ravel()
        self.volumes = np.maximum(np.bincount(self.ports, self.degrees), 1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The sum over each node's links; if `weighed`, times their real weights."""
        sums = np.empty((self.network.n_nodes, self.n_sides))
        network = self.network
        map_rows(
            lambda first, stop: _spread(network, values, first, stop, sums, self.weighed), network.starts
        )
        return sums.ravel()

    def group_mean(self, values: np.ndarray) -> np.ndarray:
        """For each node, the mean over its group's arcs."""
        return (np.bincount(self.ports, values * self.degrees) / self.volumes)[self.ports]

    def halves(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return values[rng.integers(self.n_sides) :: self.n_sides] > 0


def by_degree(
    network: Network, labels: np.ndarray, rng: np.random.Generator, weighed: bool = False
) -> np.ndarray:
    """Hubs apart from the rest; if `weighed`, nodes with heavy links apart from those with light ones."""
    matrix = _Residual(network, labels, weighed)
    values = matrix.degrees
    if weighed:
        values = matrix.spread(np.ones_like(values)) / np.maximum(values, 1)
    means = np.bincount(matrix.ports, values) / np.bincount(matrix.ports)
    return matrix.halves(values - means[matrix.ports], rng)


def by_spectrum(
    network: Network, labels: np.ndarray, rng: np.random.Generator, weighed: bool = False
) -> np.ndarray:
    """The signs of a power iteration, rescaled within each group.

    Eigenvalues of either sign grow, so it sees halves that avoid each other as well as halves that keep to
    themselves, and halves that differ only in whom they link to elsewhere.
    """
    matrix = _Residual(network, labels, weighed)
    # Adding the mean degree keeps the vector from settling on dangling trees.
    damping = 1 / (matrix.degrees + (matrix.volumes / np.bincount(matrix.ports))[matrix.ports])
    values = rng.standard_normal(len(damping))
    for _ in range(_POWER_STEPS):
        values = matrix.spread(values) * damping
        values -= matrix.group_mean(values)
        values /= np.sqrt(matrix.group_mean(values * values) + 1e-30)
    return matrix.halves(values, rng)


def contrasted(network: Network, layer: int) -> Network:
    """With real weights of mean 0 that set one layer against the rest, for the `weighed` cuts."""
    counts, inside = (
        network.counts if len(network.counts) else np.ones(len(network.ends)),
        network.layers == layer,
    )
    return network._replace(moments=counts * (inside - np.average(inside, weights=counts)) + 0j)


def by_walks(network: Network, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The signs of a sum over walks that never turn back, which sees far fainter groups.

    It settles on the one strongest pattern in the graph, so it suits a partition with few groups.
    """
    matrix = _Residual(network, labels)
    returns = np.maximum(matrix.degrees - 1, 0)
    values, earlier = rng.standard_normal(len(returns)), np.zeros_like(returns)
    for _ in range(_WALK_STEPS):
        values, earlier = matrix.spread(values) - returns * earlier, values
        values -= matrix.group_mean(values)
        scale = 1 + np.abs(values).max()
        values, earlier = values / scale, earlier / scale
    return matrix.halves(values, rng)


@kernel
def _spread(
    network: Network, values: np.ndarray, start: int, stop: int, sums: np.ndarray, weighed: bool
) -> None:
    directed, last = np.uint32(network.directed), np.uint64(len(network.ends) - 1)
    layer_bits = np.uint32(network.shift - network.directed)
    for node in range(start, stop):
        total, incoming = 0.0, 0.0
        for arc in range(np.uint64(network.starts[node]), np.uint64(network.starts[node + 1])):
            prefetch(values, network.ends[min(arc + np.uint64(64), last)] >> layer_bits)
            end = network.ends[arc]
            value = values[end >> layer_bits & ~directed | ~end & directed]
            value *= network.moments[arc].real if weighed else count_of(network, arc)
            total += value
            incoming += value if end & directed else 0.0
        sums[node, directed] = incoming
        sums[node, 0] = total - incoming
