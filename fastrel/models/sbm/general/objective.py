"""What a partition costs, in nats, as a sum of terms that the sweep can change one at a time.

The description length is that of the microcanonical blockmodel (Peixoto 2017).
With e_rs links between groups r and s, e_r arcs and n_r nodes in r, and n_rk of them of degree k:

    links       Σ log e_r! − Σ log k_i! − Σ log e_rs! − Σ log (2 e_rr)!! + Σ log A_ij!
    degrees     Σ log n_r! − Σ log n_rk! + Σ log q(e_r, n_r)
    partition   log N! − Σ log n_r! + log C(N − 1, B − 1) + log N
    counts      log multisets(B (B + 1) / 2, E)

Without degree correction, Σ e_r log n_r takes the place of the first two sums and of the second line. The
first line alone, with n log n − n for log n!, is minus the Poisson log-likelihood at its maximum.

With layers, each has its own e_rs, A_ij and last line, and the degrees are those of their sum. This is the
model with edge covariates of Peixoto (2015).
"""

import math
from typing import NamedTuple

import numpy as np

from fastrel.models.sbm.combinatorics import (
    TABLED,
    Tables,
    log,
    log_factorial,
    log_multisets,
    log_partitions,
    tables,
    weights_cost,
)
from fastrel.models.sbm.general.network import Network, neighbour
from fastrel.models.sbm.terms import BERNOULLI, MULTIGRAPH, POISSON
from fastrel.partition.jit import inlined, kernel


class Objective(NamedTuple):
    table: Tables
    law: int
    priors: bool  # a description length; without them, minus the log-likelihood
    degree_corrected: bool
    real: bool
    directed: int
    n_nodes: int
    n_links: int
    layer_links: np.ndarray
    n_arcs: int
    constant: float


def make_objective(
    network: Network,
    *,
    law: int = POISSON,
    priors: bool = True,
    degree_corrected: bool = True,
) -> Objective:
    """The objective for partitions of a network whose nodes are single."""
    table, exact = tables(not priors), tables(False)
    n_nodes, constant = network.n_nodes, 0.0
    if law == POISSON:
        constant += _sum_log_factorials(exact, network.counts) / 2
    if degree_corrected:
        constant -= _sum_log_factorials(table, network.degrees.ravel())
    if priors:
        constant += math.lgamma(n_nodes + 1) + math.log(n_nodes)
    n_links = int(network.degrees.sum()) // 2
    flags = bool(priors), bool(degree_corrected), len(network.moments) > 0
    layer_links = np.array([n_links])
    if network.n_layers > 1:
        arcs = np.bincount(network.layers, network.counts if len(network.counts) else None, network.n_layers)
        layer_links = arcs.astype(np.int64) // 2 + network.loops.sum(axis=0)
    return Objective(
        table, law, *flags, network.directed, n_nodes, n_links, layer_links, len(network.ends), constant
    )


def with_priors(objective: Objective, priors: bool) -> Objective:
    """The description length or the Poisson likelihood of the same kind of groups, up to a constant."""
    return objective._replace(table=tables(not priors), law=POISSON, priors=priors)


@inlined
def slots_inside(objective: Objective, size: int) -> int:
    """The pairs that `size` things make, each with itself included."""
    return size * size if objective.directed else size * (size + 1) // 2


@inlined
def block_cost(objective: Objective, count: int, slots: int, moments: complex) -> float:
    """`count` links on `slots` pairs of nodes."""
    if count == 0:
        return 0.0
    if objective.law == POISSON:
        cost = -log_factorial(objective.table, count)
    elif objective.law == MULTIGRAPH:
        cost = log_multisets(objective.table, slots, count)
    elif slots < TABLED or count == slots:
        cost = log_multisets(objective.table, slots - count + 1, count)  # the binomial's leading term
    else:  # the same, without the difference of two vast numbers
        cost = -count * math.log(count / slots) - (slots - count) * math.log1p(-count / slots)
    return cost + weights_cost(count, moments) if objective.real else cost


@inlined
def inside_cost(objective: Objective, size: int, inside: int, moments: complex) -> float:
    """One layer's links inside a group."""
    slots = slots_inside(objective, size) - (size if objective.law == BERNOULLI else 0)
    cost = block_cost(objective, inside, slots, moments)
    if objective.law == POISSON and not objective.directed:
        cost -= inside * math.log(2)
    return cost


@inlined
def group_cost(objective: Objective, size: int, out_degree: int, in_degree: int) -> float:
    """The other terms that depend on one group alone, except those of its members' degrees."""
    table, directed, cost = objective.table, objective.directed, 0.0
    if objective.degree_corrected:
        for side in range(1 + directed):
            degree = in_degree if side else out_degree
            cost += log_factorial(table, degree)
            if objective.priors:  # the first side's log n_r! cancels with the partition's
                cost += log_partitions(table, degree, size) + (log_factorial(table, size) if side else 0.0)
        return cost
    if objective.law == POISSON:
        cost += (out_degree + in_degree) * log(table, size)
    return cost - log_factorial(table, size) if objective.priors else cost


@inlined
def sizes_cost(table: Tables, n_nodes: int, n_groups: int) -> float:
    """log C(N − 1, B − 1): the ways to give B groups their sizes."""
    return log_multisets(table, n_groups, n_nodes - n_groups)


@kernel
def _sum_log_factorials(table: Tables, numbers: np.ndarray) -> float:
    total = 0.0
    for at in range(len(numbers)):
        total += log_factorial(table, numbers[at])
    return total


@kernel
def level_length(objective: Objective, blocks: Network, flat: bool) -> float:
    """The cost of the partition that `blocks` is collapsed from; unless `flat`, less its counts' prior."""
    table, n_groups = objective.table, 0
    total = objective.constant
    for group in range(len(blocks.sizes)):
        size = blocks.sizes[group]
        n_groups += size > 0
        total += group_cost(objective, size, blocks.degrees[group, 0], blocks.degrees[group, 1])
        for layer in range(blocks.loops.shape[1]):
            total += inside_cost(
                objective, size, blocks.loops[group, layer], blocks.loop_moments[group, layer]
            )
        for arc in range(blocks.starts[group], blocks.starts[group + 1]):
            other = neighbour(blocks, arc)
            if other < group:
                moments = blocks.moments[arc] if objective.real else 0j
                total += block_cost(objective, blocks.counts[arc], size * blocks.sizes[other], moments)
    if objective.priors:
        total += sizes_cost(table, objective.n_nodes, n_groups)
        for layer in range(len(objective.layer_links) * flat):
            total += log_multisets(table, slots_inside(objective, n_groups), objective.layer_links[layer])
        if objective.degree_corrected:
            for at in range(len(blocks.class_counts)):
                total -= log_factorial(table, blocks.class_counts[at])
    return total
