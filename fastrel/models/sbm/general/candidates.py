"""Candidate groups for a node's move: the few that are worth pricing exactly.

While the profiles stand still, no list depends on the node's own group, so the sampler can use them.
"""

from typing import NamedTuple

import numpy as np

from fastrel.models.sbm.general.groups import PER_IN_ARC, PER_LOOP, PER_NODE, PER_OUT_ARC, Groups
from fastrel.models.sbm.general.network import Network, Sums, neighbour
from fastrel.models.sbm.general.objective import Objective
from fastrel.partition.jit import inlined, uniform

_TAKEN = np.int32(2**31 - 1)


class Shortlist(NamedTuple):
    groups: np.ndarray
    scores: np.ndarray  # float32 scratch, one for each port
    keys: np.ndarray  # the same memory as int32
    random: np.ndarray  # the generator's state


def empty_shortlist(n_ports: int, rng: np.random.Generator) -> Shortlist:
    scores, state = np.zeros(n_ports, np.float32), rng.integers(2**63, size=1, dtype=np.uint64)
    return Shortlist(np.zeros(2 * n_ports + 1, np.int64), scores, scores.view(np.int32), state)


@inlined
def draw(state: np.ndarray, low: int, high: int) -> np.int64:
    return low + np.int64(uniform(state) * (high - low))


@inlined
def include(shortlist: Shortlist, length: int, group: int) -> int:
    """Add a group unless it is there, and return the list's length."""
    for at in range(length):
        if shortlist.groups[at] == group:
            return length
    shortlist.groups[length] = group
    return length + 1


@inlined
def _include_lowest(shortlist: Shortlist, length: int, n_scores: int, n_wanted: int) -> tuple[int, int]:
    """Append the places of the lowest scores. Returns the list's old and new length."""
    keys, mask = shortlist.keys, 1
    while mask < n_scores:
        mask = 2 * mask + 1
    # A float's bits sort like an integer. With its place in the low ones, a vector minimum finds the place.
    for at in range(n_scores):
        keys[at] = np.int32((keys[at] ^ (keys[at] >> 31) & 0x7FFFFFFF) & ~mask | at)
    n_wanted = min(n_wanted, n_scores)
    for rank in range(n_wanted):
        lowest = _TAKEN
        for at in range(n_scores):
            lowest = min(lowest, keys[at])
        keys[lowest & mask], shortlist.groups[length + rank] = _TAKEN, lowest & mask
    return length, length + n_wanted


@inlined
def most_linked(
    objective: Objective,
    network: Network,
    groups: Groups,
    links: Sums,
    n_ports: int,
    node: int,
    home: int,
    first: int,
    stop: int,
    shortlist: Shortlist,
    n_wanted: int,
) -> int:
    """Start the list with the neighbours' groups, from `first` up to `stop`, that modularity likes best."""
    volume, length = network.degrees[node, 0] + network.degrees[node, 1], 0
    chance = volume / (2 * objective.n_links)
    for at in range(n_ports):
        port = links.keys[at]
        group = np.int64(port) >> network.shift
        others = groups.degrees[group, 0] + groups.degrees[group, 1] - volume * (group == home)
        shortlist.scores[at] = chance * others - links.counts[port] if first <= group < stop else 1e30
    for at in range(_include_lowest(shortlist, length, n_ports, n_wanted)[1]):
        group = np.int64(links.keys[shortlist.groups[at]]) >> network.shift
        if first <= group < stop:
            length = include(shortlist, length, group)
    return length


@inlined
def most_alike(
    network: Network,
    groups: Groups,
    links: Sums,
    n_ports: int,
    node: int,
    first: int,
    stop: int,
    shortlist: Shortlist,
    length: int,
    n_wanted: int,
) -> int:
    """Add the groups whose arcs go where the node's go. They need not be linked to it."""
    scores, profiles, start = shortlist.scores, groups.profiles, np.uint64(first)
    out_degree, in_degree = np.float32(network.degrees[node, 0]), np.float32(network.degrees[node, 1])
    size, loops = np.float32(network.sizes[node]), np.float32(network.loops[node, 0])
    for at in range(np.uint64(stop - first)):
        scores[at] = (
            out_degree * profiles[PER_OUT_ARC, start + at]
            + in_degree * profiles[PER_IN_ARC, start + at]
            + size * profiles[PER_NODE, start + at]
            + loops * profiles[PER_LOOP, start + at]
        )
    for layer in range(1, network.loops.shape[1]):
        for at in range(np.uint64(stop - first)):
            scores[at] += np.float32(network.loops[node, layer]) * profiles[PER_LOOP - layer, start + at]
    for used in range(n_ports):
        port = links.keys[used]
        count = np.float32(links.counts[port])
        for at in range(np.uint64(stop - first)):
            scores[at] += count * profiles[port, start + at]
    old, new = _include_lowest(shortlist, length, stop - first, n_wanted)
    for at in range(old, new):
        length = include(shortlist, length, first + shortlist.groups[at])
    return length


@inlined
def two_steps_away(network: Network, node: int, state: np.ndarray) -> int:
    """A random neighbour of a random neighbour."""
    for _ in range(2):
        node = neighbour(network, draw(state, network.starts[node], network.starts[node + 1]))
    return node
