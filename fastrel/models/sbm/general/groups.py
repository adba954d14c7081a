"""The running totals of a partition, what a move would change in its cost, and the move itself."""

from typing import NamedTuple

import numpy as np

from fastrel.models.sbm.combinatorics import log, log_factorial, log_multisets
from fastrel.models.sbm.general.network import Network, Sums, port_at
from fastrel.models.sbm.general.objective import (
    Objective,
    block_cost,
    group_cost,
    inside_cost,
    sizes_cost,
    slots_inside,
)
from fastrel.models.sbm.general.tally import Tally, add, empty_tally, find, key_at
from fastrel.models.sbm.terms import POISSON
from fastrel.partition.jit import inlined, kernel

# The rows of `Groups.profiles` after those of the ports, counted from the end. Layer l has PER_LOOP − l.
PER_LOOP, PER_OUT_ARC, PER_IN_ARC, PER_NODE = -4, -3, -2, -1
_SMALL_TABLE = 1 << 20
_NEVER = 1e20
_END, _UNLISTED = -1, -2


class Groups(NamedTuple):
    sizes: np.ndarray
    degrees: np.ndarray
    inside: np.ndarray  # B×L
    inside_moments: np.ndarray
    costs: np.ndarray  # each one's `group_cost` and `inside_cost`s
    pairs: Tally  # by port * B + group: the group's arcs to that port
    first_block: np.ndarray  # with the next, a list for each group of the places in `pairs` that it has used
    next_block: np.ndarray  # empty under Poisson's law, which needs no lists
    classes: Tally  # by degree class * B + group: its members of that degree
    n_occupied: np.ndarray  # one number: the groups that have a member
    # Rough costs in each group (column) of an arc to each port (row), for ranking all groups at once.
    # Empty when B×B numbers would outweigh the links.
    profiles: np.ndarray


class Parents(NamedTuple):
    """The level above, whose blocks set the prior of this level's. A flat model has one parent for all."""

    of_group: np.ndarray
    n_children: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    counts: np.ndarray
    loops: np.ndarray
    shift: int
    nested: bool


def make_groups(objective: Objective, blocks: Network) -> Groups:
    """The totals of the partition that `blocks` is collapsed from. Their memory follows the links."""
    n_groups, limit = blocks.n_nodes, max(_SMALL_TABLE, objective.n_arcs // 2)
    n_ports = n_groups << blocks.shift
    pairs = empty_tally(n_ports * n_groups, len(blocks.ends) + 8 * n_ports, limit, objective.real)
    n_classes = blocks.n_classes
    groups = Groups(
        sizes=blocks.sizes.copy(),
        degrees=blocks.degrees.copy(),
        inside=blocks.loops.copy(),
        inside_moments=blocks.loop_moments.copy(),
        costs=np.zeros(n_groups),
        pairs=pairs,
        first_block=np.full(n_groups, _END),
        next_block=np.full(0 if objective.law == POISSON else len(pairs.counts), _UNLISTED),
        classes=empty_tally(n_classes * n_groups, len(blocks.classes) + 4 * n_classes, limit),
        n_occupied=np.array([np.count_nonzero(blocks.sizes)]),
        profiles=np.zeros(
            (n_ports + 3 + blocks.n_layers if not len(pairs.keys) else 0, n_groups), np.float32
        ),
    )
    _fill(objective, blocks, groups)
    return groups


@kernel
def _fill(objective: Objective, blocks: Network, groups: Groups) -> None:
    width = len(groups.sizes)
    for group in range(width):
        for arc in range(blocks.starts[group], blocks.starts[group + 1]):
            moments = blocks.moments[arc] if objective.real else 0j
            _add_arcs(
                objective, groups, np.int64(blocks.ends[arc]), group, blocks.counts[arc], moments, width > 0
            )
        for at in range(blocks.class_starts[group], blocks.class_starts[group + 1]):
            add(groups.classes, blocks.classes[at] * width + group, blocks.class_counts[at], 0j)
        _refresh(objective, blocks, groups, group, width > 0)


@inlined
def _add_arcs(
    objective: Objective, groups: Groups, port: int, group: int, count: int, moments: complex, profile: bool
) -> None:
    place = add(groups.pairs, port * len(groups.sizes) + group, count, moments)
    if objective.law != POISSON and groups.next_block[place] == _UNLISTED:
        groups.next_block[place], groups.first_block[group] = groups.first_block[group], place
    if profile and len(groups.profiles):
        groups.profiles[port, group] = -log(objective.table, 2 * groups.pairs.counts[place] + 1)


@inlined
def _refresh(objective: Objective, network: Network, groups: Groups, group: int, profile: bool) -> None:
    """Bring what derives from a group's totals up to date."""
    size, n_layers, table = groups.sizes[group], groups.inside.shape[1], objective.table
    out_degree, in_degree = groups.degrees[group, 0], groups.degrees[group, 1]
    groups.costs[group] = group_cost(objective, size, out_degree, in_degree)
    for layer in range(n_layers):
        groups.costs[group] += inside_cost(
            objective, size, groups.inside[group, layer], groups.inside_moments[group, layer]
        )
    if not (profile and len(groups.profiles)):
        return
    profiles, directed, corrected = groups.profiles, objective.directed, objective.degree_corrected
    for layer in range(n_layers):
        own = -log(table, (4 * groups.inside[group, layer] >> directed) + 1)
        port = group << network.shift | layer << directed
        profiles[port, group] = profiles[port | directed, group] = own
        profiles[PER_LOOP - layer, group] = 2 * own
    profiles[PER_OUT_ARC, group] = log(table, 2 * out_degree + 8 if corrected else size)
    profiles[PER_IN_ARC, group] = log(table, 2 * in_degree + 8 if corrected else size)
    per_node = 0.0 if corrected else (out_degree + in_degree) / size
    profiles[PER_NODE, group] = per_node - objective.priors * log(table, size) if size else _NEVER


@inlined
def _brought_inside(network: Network, links: Sums, node: int, group: int, layer: int) -> tuple[int, complex]:
    """A node's links to a group, and its loops, in one layer."""
    port = np.uint64(group << network.shift | layer << network.directed)
    count, moments = links.counts[port], links.moments[port]
    if network.directed:
        count, moments = (
            count + links.counts[port + np.uint64(1)],
            moments + links.moments[port + np.uint64(1)],
        )
    return count + network.loops[node, layer], moments + network.loop_moments[node, layer]


@inlined
def joining_cost(
    objective: Objective,
    network: Network,
    groups: Groups,
    links: Sums,
    n_ports: int,
    node: int,
    home: int,
    group: int,
) -> float:
    """What it would cost to put `node` into `group` once it has left `home`, up to a constant of the node.

    `links` holds the node's arcs by port. `last_member_cost` completes this for a node that is alone.
    """
    table, directed, width = objective.table, objective.directed, len(groups.sizes)
    sign = -1 if group == home else 1  # at home the totals hold the node already
    size = network.sizes[node]
    changed = group_cost(
        objective,
        groups.sizes[group] + sign * size,
        groups.degrees[group, 0] + sign * network.degrees[node, 0],
        groups.degrees[group, 1] + sign * network.degrees[node, 1],
    )
    for layer in range(network.loops.shape[1]):
        count, moments = _brought_inside(network, links, node, group, layer)
        changed += inside_cost(
            objective,
            groups.sizes[group] + sign * size,
            groups.inside[group, layer] + sign * count,
            groups.inside_moments[group, layer] + sign * moments,
        )
    cost = changed - groups.costs[group]
    if objective.degree_corrected and objective.priors:
        for at in range(np.uint64(network.class_starts[node]), np.uint64(network.class_starts[node + 1])):
            alike = groups.classes.counts[find(groups.classes, network.classes[at] * width + group)]
            cost += log_factorial(table, alike) - log_factorial(
                table, alike + sign * network.class_counts[at]
            )
    cost *= sign

    grown = groups.sizes[group] + size * (group != home)
    for at in range(n_ports):
        port = np.int64(links.keys[at])
        other, count = port >> network.shift, links.counts[np.uint64(port)]
        if other == group:
            continue
        place = find(groups.pairs, port * width + group)
        mirror = np.uint64(port_at(network, group, port ^ directed))
        before = groups.pairs.counts[place] - count * (group == home) - links.counts[mirror] * (other == home)
        if objective.law == POISSON and not objective.real:
            cost += log_factorial(table, before) - log_factorial(table, before + count)
            continue
        moments = groups.pairs.moments[place] if objective.real else 0j
        moments -= links.moments[port] * (group == home) + links.moments[mirror] * (other == home)
        slots = grown * (groups.sizes[other] - size * (other == home))
        cost += block_cost(objective, before + count, slots, moments + links.moments[port])
        cost -= block_cost(objective, before, slots, moments)

    # Except under Poisson's law, every block of the group changes with the group's size.
    place = groups.first_block[group]
    while place >= 0:
        port = key_at(groups.pairs, place) // width
        other, mirror = port >> network.shift, np.uint64(port_at(network, group, port ^ directed))
        before = groups.pairs.counts[place] - links.counts[port] * (group == home)
        before -= links.counts[mirror] * (other == home)
        others = groups.sizes[other] - size * (other == home)
        cost += block_cost(objective, before, grown * others, 0j)
        cost -= block_cost(objective, before, (grown - size) * others, 0j)
        place = groups.next_block[place]
    return cost


@inlined
def last_member_cost(objective: Objective, groups: Groups, parents: Parents, group: int) -> float:
    """What the priors would save if `group` were merged into another child of its parent."""
    if not objective.priors:
        return 0.0
    table, n_groups, parent = objective.table, groups.n_occupied[0], parents.of_group[group]
    n_children, cost = parents.n_children[parent], 0.0
    for fewer in range(2):
        total, children = sizes_cost(table, objective.n_nodes, n_groups - fewer), n_children - fewer
        for layer in range(parents.loops.shape[1]):
            total += log_multisets(table, slots_inside(objective, children), parents.loops[parent, layer])
        for arc in range(parents.starts[parent], parents.starts[parent + 1]):
            cousins = parents.n_children[parents.ends[arc] >> parents.shift]
            total += log_multisets(table, children * cousins, parents.counts[arc])
        if parents.nested:
            total += log_factorial(table, n_groups - fewer) - log_factorial(table, children)
            total += sizes_cost(table, n_groups - fewer, len(parents.loops)) + log(table, n_groups - fewer)
        cost += -total if fewer else total
    return cost


@inlined
def shift(
    objective: Objective,
    network: Network,
    groups: Groups,
    links: Sums,
    n_ports: int,
    node: int,
    group: int,
    sign: int,
    profile: bool,
) -> None:
    """Put a node into a group's totals, or with `sign` −1 take it out."""
    directed, width = objective.directed, len(groups.sizes)
    for at in range(n_ports):
        port = np.int64(links.keys[at])
        if port >> network.shift != group:
            count, moments = sign * links.counts[port], sign * links.moments[port]
            mirror = port_at(network, group, port ^ directed)
            _add_arcs(objective, groups, port, group, count, moments, profile)
            _add_arcs(objective, groups, mirror, port >> network.shift, count, moments, profile)
    for at in range(network.class_starts[node], network.class_starts[node + 1]):
        add(groups.classes, network.classes[at] * width + group, sign * network.class_counts[at], 0j)
    for layer in range(network.loops.shape[1]):
        count, moments = _brought_inside(network, links, node, group, layer)
        groups.inside[group, layer] += sign * count
        groups.inside_moments[group, layer] += sign * moments
    groups.sizes[group] += sign * network.sizes[node]
    groups.degrees[group, 0] += sign * network.degrees[node, 0]
    groups.degrees[group, 1] += sign * network.degrees[node, 1]
    _refresh(objective, network, groups, group, profile)
