"""The node-pair kernel's pass over nodes. csrc/math/pairs*.h gives the formulas."""

import math

import numpy as np

from fastrel._backends.numba import pairs_random as random
from fastrel._backends.numba.pairs_random import kernel, langevin, normals, philox, uniform
from fastrel._backends.numba.pairs_rows import (
    Arguments,
    Columns,
    add_means,
    add_totals,
    all_columns,
    columns_of,
    lay_out,
    write_row,
)
from fastrel._backends.numba.pairs_steppers import step_memberships

DEGREE_CORRECTED, ASSORTATIVE, FULL = range(3)
SCALAR_ROW, SLOPE_ROWS = 2, 3


@kernel
def sample_partners(a: Arguments, node: int, start: float) -> tuple[np.ndarray, np.ndarray, int]:
    """Evenly spaced picks from the links, the own stratum and the rest; their weights; how many are links."""
    neighbours = a.neighbours[a.offsets[node] : a.offsets[node + 1]]
    begin, n_near = a.strata[node, 0], np.int64(a.strata[node, 1] - a.strata[node, 0])
    sizes = len(neighbours), n_near, len(a.pool) - n_near
    n_links = min(sizes[0], a.max_links)
    counts = n_links, min(sizes[1], (a.n_non_links + n_links) // 2), min(sizes[2], a.n_non_links // 2)
    partners, weights, slot = np.empty(sum(counts), np.int32), np.empty(sum(counts), np.float32), 0
    for kind in range(3):
        for index in range(counts[kind]):
            weights[slot] = spacing = sizes[kind] / counts[kind]
            at = min(int((index + start) * spacing), sizes[kind] - 1)
            if kind == 0:
                partners[slot] = neighbours[at]
            else:
                partners[slot] = other = a.pool[
                    begin + at if kind == 1 else at if at < begin else at + n_near
                ]
                first, left = 0, len(neighbours)
                while left > 1:
                    first += left // 2 if neighbours[first + left // 2] <= other else 0
                    left -= left // 2
                if other == a.first_node + node or (left and neighbours[first] == other):
                    weights[slot] = 0
            slot += 1
    return partners, weights, n_links


@kernel
def list_partners(a: Arguments, first: int, last: int, step: int) -> None:
    for node in range(first, last):
        start = philox(a.key, 0, a.first_node + node, random.FOR_NODE, step)[2] / 2**32
        partners = sample_partners(a, node, start)[0]
        for slot in range(a.partner_starts[node + 1] - a.partner_starts[node]):
            a.partners[a.partner_starts[node] + slot] = (
                partners[slot] if slot < len(partners) else a.first_node + node
            )


@kernel
def apply_blocks(a: Arguments, factors: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """(B - base) × vector, in the two models without degree corrections."""
    product = np.zeros(len(vector), np.float32)
    for row in range(len(vector)):
        if a.likelihood == ASSORTATIVE:
            product[row] = (factors[row] - a.background) * vector[row]
        else:
            for column in range(len(vector)):
                product[column] += a.factors[row, column] * vector[row]
    return product


@kernel
def node_gradient(
    a: Arguments, node: int, columns: Columns, start: float, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float]:
    """The counts, their part inside communities, the rates, and the likelihood's slope and curvature in r.

    Adds the rest to `sums`.
    """
    corrected, one = a.likelihood == DEGREE_CORRECTED, np.float32(1)
    groups, own, activity, width = (
        columns.groups,
        columns.own,
        math.exp(a.corrections[node]),
        len(columns.own),
    )
    factors, laid_out = a.factors[0][groups], np.empty(width, np.float32)
    probe = own if corrected else apply_blocks(a, factors, own)
    gains, slopes = np.zeros((2, width), np.float32), np.zeros((2, width), np.float32)  # links, non-links
    missed, link = np.empty(width, np.float32), np.ones(width, np.float32)
    for k in range(width):
        missed[k] = a.totals[0, groups[k]] - activity * own[k]
    link_bases = shift = gradient = curvature = np.float32(0)
    partners, weights, n_links = sample_partners(a, node, start)
    if len(a.partners):
        partners = a.partners[a.partner_starts[node] :][: len(partners)]
    for slot in range(len(partners)):
        partner, weight, side = a.memberships[partners[slot]], weights[slot], int(slot >= n_links)
        if a.n_slots:
            lay_out(partner, groups, laid_out)
            partner = laid_out
        partner_activity = math.exp(a.corrections[partners[slot]])
        odds = activity * partner_activity
        base = odds / (one + odds) if corrected else np.float32(a.background)
        floor = base if corrected else np.float32(0)
        if corrected:
            for k in range(width):
                link[k] = factors[k] * odds / (one + factors[k] * odds)
        excess = overlap = np.float32(0)
        for k in range(width):
            excess += probe[k] * partner[k] * (link[k] - floor)
            overlap += own[k] * partner[k]
        probability = min(max(float(base + excess), 1e-25), 1 - 1e-6)
        likelihood = 1 - probability if side else probability
        coefficient = np.float32(weight / likelihood)
        for k in range(width):
            gains[side, k] += coefficient * partner[k] * (link[k] - floor)
            slopes[side, k] += coefficient * partner[k] * link[k] * (one - link[k])
            missed[k] -= weight * partner_activity * partner[k]
        link_bases += 0 if side else coefficient * base
        shift += coefficient * excess if side else 0
        gradient += (1 - 2 * side) * coefficient * floor * (1 - floor) * (1 - overlap)
        sums[SCALAR_ROW, 0] += weight * math.log(likelihood) / 2
        sums[SCALAR_ROW, 1] += weight * probability / 2

    n_rows = len(a.factors)
    for k in range(width):
        if corrected:
            raised = activity * factors[k]
            missed[k] *= (raised - activity) / (1 + raised * a.totals[1, groups[k]])
            slopes[1, k] += missed[k]
            gradient += own[k] * (slopes[0, k] - slopes[1, k])
            curvature += own[k] * slopes[1, k]
        gains[1, k] += missed[k]
        shift += probe[k] * missed[k]
        sums[SCALAR_ROW, 2] += own[k] ** 2 / len(a.pool)
    for side in range(2):
        for k in range(width):
            if a.likelihood != FULL:
                sums[SLOPE_ROWS + side, groups[k]] += own[k] * (
                    slopes[side, k] if corrected else gains[side, k]
                )
            elif own[k] > 0:
                for column in range(width):
                    sums[SLOPE_ROWS + side * n_rows + k, column] += own[k] * gains[side, column]
    inside = gains[0] if corrected else apply_blocks(a, factors, gains[0])
    rates = gains[1] if corrected else apply_blocks(a, factors, gains[1])
    counts = np.empty(width, np.float32)
    for k in range(width):
        inside[k] *= own[k]
        counts[k], rates[k] = inside[k] + own[k] * link_bases, rates[k] - shift
    return counts, inside, rates, float(gradient), float(curvature)


@kernel
def visit_part(
    a: Arguments,
    first: int,
    last: int,
    sums: np.ndarray,
    rows: np.ndarray,
    stepper: int,
    step: int,
    sizes: tuple[float, float],
) -> None:
    """With a stepper, writes the next state, and adds to the running sums in `rows`, if it has any.

    Without, writes the gradient, whose rates go to `rows`.
    """
    precision, dense = math.exp(-2 * a.degree_prior[1]), all_columns(a)
    sums[:] = 0
    for node in range(first, last):
        words, columns = (
            philox(a.key, 0, a.first_node + node, random.FOR_NODE, step),
            columns_of(a, node, step, dense),
        )
        counts, inside, rates, gradient, curvature = node_gradient(a, node, columns, words[2] / 2**32, sums)
        correction = np.float64(a.corrections[node])
        if a.likelihood == DEGREE_CORRECTED:
            deviation = correction - a.degree_prior[0]
            sums[SCALAR_ROW, 3] += deviation
            sums[SCALAR_ROW, 4] += deviation**2
            gradient -= precision * deviation
            size = sizes[1] / (a.offsets[node + 1] - a.offsets[node] + precision)
            correction += langevin(size, gradient, (curvature + precision) / 2, normals(words)[0])
        if stepper < 0:
            a.next_corrections[node] = gradient
            for k in range(len(counts)):
                a.next_memberships[node, k], rows[node, k] = counts[k], rates[k]
            continue
        a.next_corrections[node] = min(max(correction, -25.0), 15.0)
        exponential = -math.log(uniform(words[3]))
        moved, means = step_memberships(a, node, columns, counts, rates, stepper, step, sizes[0], exponential)
        write_row(a, a.next_memberships[node], columns.groups, moved)
        if len(rows):
            add_means(a, rows[node], columns.groups, means, inside)
    if stepper >= 0:
        add_totals(a, a.next_memberships[first:last], a.next_corrections[first:last], sums)
