"""Gibbs sweeps of the general blockmodel, which by their rule also anneal, move greedily or merge groups."""

import math
from typing import NamedTuple

import numpy as np

from fastrel.models.sbm.general.candidates import (
    Shortlist,
    draw,
    include,
    most_alike,
    most_linked,
    two_steps_away,
)
from fastrel.models.sbm.general.groups import Groups, Parents, joining_cost, last_member_cost, shift
from fastrel.models.sbm.general.network import (
    Network,
    Sums,
    clear,
    count_of,
    look_ahead,
    neighbour,
    sum_links,
)
from fastrel.models.sbm.general.objective import Objective
from fastrel.models.sbm.terms import POISSON
from fastrel.partition.jit import WORK_PER_CALL, inlined, kernel, uniform

_NATS_PER_LINK = 4.0  # about what a neighbour's move can take from a node's margin
# The two stages of a sweep in batches. While choosing, a node writes only its own margin and choice.
CHOOSING, MAKING = 1, 2


class Rule(NamedTuple):
    n_linked: int = 0  # candidates among the neighbours' groups
    n_alike: int = 3  # and among all groups
    temperature: float = 0.0
    threshold: float = -1e-6  # a node moves if that changes the cost by less
    reach: float = 0.0  # nodes with a wider margin are skipped
    fewest_groups: int = 1
    merging: bool = False  # only nodes that are alone move
    sampling: bool = False  # keep detailed balance
    stage: int = 0
    seed: int = 0  # while choosing, each node's random numbers follow from it


class Walk(NamedTuple):
    """What a sweep reads and writes for each node of the network."""

    labels: np.ndarray
    margins: np.ndarray  # the nats by which a node's group beat the next, less what has changed around it
    choices: np.ndarray
    order: np.ndarray
    kin: np.ndarray  # B×2: the range of groups that a group's members may move to


@inlined
def _shortlist(
    objective: Objective,
    network: Network,
    groups: Groups,
    walk: Walk,
    rule: Rule,
    links: Sums,
    n_ports: int,
    node: int,
    shortlist: Shortlist,
) -> np.int64:
    home = np.int64(walk.labels[node])
    first, stop, length = walk.kin[home, 0], walk.kin[home, 1], np.int64(0)
    if rule.stage == MAKING:
        return include(shortlist, length, np.int64(walk.choices[node]))
    if stop - first <= rule.n_linked + rule.n_alike:
        for group in range(first, stop):
            shortlist.groups[group - first] = group
        return stop - first
    scanning = len(groups.profiles) > 0
    n_linked = rule.n_linked if scanning else rule.n_linked + rule.n_alike
    if n_linked:
        length = most_linked(
            objective, network, groups, links, n_ports, node, home, first, stop, shortlist, n_linked
        )
    if scanning:
        return most_alike(network, groups, links, n_ports, node, first, stop, shortlist, length, rule.n_alike)
    for _ in range(rule.n_alike):
        if n_ports == 0:
            length = include(shortlist, length, draw(shortlist.random, first, stop))
            continue
        peer = two_steps_away(network, node, shortlist.random)
        if peer != node and first <= walk.labels[peer] < stop:
            length = include(shortlist, length, np.int64(walk.labels[peer]))
    return length


@kernel
def sweep(
    objective: Objective,
    network: Network,
    groups: Groups,
    parents: Parents,
    walk: Walk,
    rule: Rule,
    links: Sums,
    shortlist: Shortlist,
    start: int,
) -> tuple[int, float, bool]:
    """Visit `walk.order` from `start` for a while.

    Returns where it stopped, the change in cost, and whether a tally must be rebuilt before it goes on.
    """
    labels, margins, change, work = walk.labels, walk.margins, 0.0, 0
    for position in range(start, len(walk.order)):
        node = np.int64(walk.order[position])
        if margins[node] > rule.reach:
            continue
        n_classes = network.class_starts[node + 1] - network.class_starts[node]
        n_arcs = network.starts[node + 1] - network.starts[node]
        full = groups.pairs.room[0] < 4 * min(n_arcs, len(links.counts)) or groups.classes.room[0] < n_classes
        full &= rule.stage != CHOOSING
        if full or work > WORK_PER_CALL:
            return position, change, full
        home = np.int64(labels[node])
        first, stop, alone = walk.kin[home, 0], walk.kin[home, 1], groups.sizes[home] == network.sizes[node]
        if stop - first == 1 or (groups.n_occupied[0] <= rule.fewest_groups if alone else rule.merging):
            margins[node] = np.inf
            continue

        if rule.stage == CHOOSING:
            shortlist.random[0] = rule.seed + node * 0x2545F4914F6CDD1D
        look_ahead(network, walk.order, position, labels, links)
        n_ports = sum_links(network, node, labels, links, np.int64(0))
        n_listed = _shortlist(objective, network, groups, walk, rule, links, n_ports, node, shortlist)
        length = include(shortlist, n_listed, home)
        if rule.merging or (rule.sampling and length == n_listed):  # so that no group is out of reach
            length = include(shortlist, length, draw(shortlist.random, first, stop))
        work += n_arcs + length * (8 + (n_ports if objective.law == POISSON else len(links.counts)))
        work += n_ports * (stop - first) // 16 if len(groups.profiles) else 0

        # Gumbel noise turns the choice of the cheapest group into a Gibbs draw.
        best, best_cost, best_drawn, next_cost, home_cost, home_drawn = home, 0.0, np.inf, np.inf, 0.0, 0.0
        for at in range(length):
            group = shortlist.groups[at]
            if groups.sizes[group] == 0:
                continue
            drawn = cost = joining_cost(objective, network, groups, links, n_ports, node, home, group)
            if rule.temperature:
                drawn += rule.temperature * math.log(-math.log(uniform(shortlist.random)))
                if rule.sampling and at >= n_listed:  # the one group from off the list stands for them all
                    drawn -= math.log(stop - first)
            if group == home:
                home_cost, home_drawn = cost, drawn
                continue
            next_cost = min(next_cost, cost)
            if drawn < best_drawn:
                best, best_cost, best_drawn = group, cost, drawn
        saved = last_member_cost(objective, groups, parents, home) if alone and best != home else 0.0
        margins[node] = next_cost - home_cost - saved

        moves = best != home and best_drawn - home_drawn - saved < rule.threshold
        if moves and rule.stage == CHOOSING:
            walk.choices[node] = best
        elif moves:
            change += best_cost - home_cost - saved
            margins[node] = home_cost + saved - best_cost
            for sign in range(-1, 2, 2):
                group = home if sign < 0 else best
                shift(objective, network, groups, links, n_ports, node, group, sign, not rule.sampling)
            labels[node] = best
            groups.n_occupied[0] -= alone
            parents.n_children[parents.of_group[home]] -= alone
            for arc in range(network.starts[node], network.starts[node + (not rule.merging)]):
                other = np.uint64(neighbour(network, arc))
                if labels[other] != best:
                    margins[other] -= _NATS_PER_LINK * count_of(network, arc)
        clear(links, n_ports, network)
    return len(walk.order), change, False
