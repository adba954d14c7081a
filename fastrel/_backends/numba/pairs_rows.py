"""A node's columns, in dense rows and in sparse ones. csrc/math/pairs_sparse.h explains the latter."""

import math
from collections import namedtuple

import numpy as np

from fastrel._backends.numba.pairs_random import FOR_NODE, kernel, philox

N_NEWCOMERS, _LEAST_LINKS = 4, 0.01

Arguments = namedtuple(
    "Arguments",
    "n_groups n_slots likelihood max_links n_non_links key alpha background offsets neighbours pool strata "
    "memberships corrections degree_prior factors totals next_memberships next_corrections "
    "first_node partner_starts partners",
)
# The community in each column, the node's share of it, and how many communities it stands for.
Columns = namedtuple("Columns", "groups own multiples n_held")


@kernel
def all_columns(a: Arguments) -> Columns:
    return Columns(np.arange(a.n_groups), np.zeros(0, np.float32), np.ones(a.n_groups), a.n_groups)


@kernel
def columns_of(a: Arguments, node: int, step: int, dense: Columns) -> Columns:
    """In a sparse row, the communities that the node holds, and then the newcomers."""
    row = a.memberships[node]
    if not a.n_slots:
        return Columns(dense.groups, row[: a.n_groups], dense.multiples, a.n_groups)
    n_held = 0
    while n_held < a.n_slots and row[2 * n_held + 1] > 0:
        n_held += 1
    width = min(n_held + N_NEWCOMERS, a.n_slots)
    groups, own, multiples = np.empty(width, np.int64), np.zeros(width, np.float32), np.ones(width)
    start = philox(a.key, 1, a.first_node + node, FOR_NODE, step)[0] * a.n_groups >> 32
    for k in range(n_held):
        groups[k], own[k] = row[2 * k], row[2 * k + 1]
    for k in range(n_held, width):
        groups[k] = (start + (k - n_held) * (a.n_groups // N_NEWCOMERS)) % a.n_groups
        multiples[k] = 0 if groups[k] in groups[:n_held] else a.n_groups / N_NEWCOMERS
    return Columns(groups, own, multiples, n_held)


@kernel
def lay_out(row: np.ndarray, groups: np.ndarray, shares: np.ndarray) -> None:
    """Write a sparse row's `shares` of the `groups`."""
    shares[:] = 0
    for at in range(0, len(row), 2):
        if row[at + 1] == 0:
            return
        for k in range(len(groups)):
            shares[k] += row[at + 1] if groups[k] == row[at] else 0


@kernel
def write_row(a: Arguments, row: np.ndarray, groups: np.ndarray, shares: np.ndarray) -> None:
    row[:], at = 0, 0
    for k in range(len(groups)):
        if not a.n_slots:
            row[k] = shares[k]
        elif shares[k] > 0:
            row[at], row[at + 1] = groups[k], shares[k]
            at += 2


@kernel
def add_totals(a: Arguments, memberships: np.ndarray, corrections: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(memberships)):
        row, activity = memberships[node], math.exp(corrections[node])
        for k in range(a.n_slots or a.n_groups):
            group, share = (int(row[2 * k]), row[2 * k + 1]) if a.n_slots else (k, row[k])
            sums[0, group] += activity * share
            sums[1, group] += activity * activity * share


@kernel
def add_means(
    a: Arguments, row: np.ndarray, groups: np.ndarray, means: np.ndarray, inside: np.ndarray
) -> None:
    """A sparse row of sums lists the communities with links `inside` them, after the rest."""
    rest = 1.0
    for k in range(len(groups)):
        if not a.n_slots:
            row[k] += means[k]
        elif inside[k] > _LEAST_LINKS:
            rest -= _add_entry(row, groups[k], means[k])
    if a.n_slots:
        row[0] = a.n_groups
        row[1] += max(rest, 0.0)


@kernel
def _add_entry(row: np.ndarray, group: int, share: float) -> float:
    """Returns by how much the listed sums grew. In a full row, the least gives way to a larger one."""
    least = 2
    for at in range(2, len(row), 2):
        if row[at] == group or row[at + 1] == 0:
            row[at] = group
            row[at + 1] += share
            return share
        least = at if row[at + 1] < row[least + 1] else least
    growth = max(share - row[least + 1], 0.0)
    if growth > 0:
        row[least], row[least + 1] = group, share
    return growth
