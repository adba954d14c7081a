"""The node-pair kernel's pass over nodes. csrc/math/pairs*.h gives the formulas."""

import math
from collections import namedtuple

import numpy as np

from fastrel._backends.numba import pairs_random as random
from fastrel._backends.numba.pairs_random import jit, langevin, noncentral_gamma, normals, philox, uniform

DEGREE_CORRECTED, ASSORTATIVE, FULL = range(3)
CIR, RIEMANNIAN, LANGEVIN = range(3)
SCALAR_ROW, SLOPE_ROWS = 2, 3

Arguments = namedtuple(
    "Arguments",
    "n_groups likelihood max_links n_non_links key alpha background offsets neighbours pool strata "
    "memberships corrections degree_prior factors totals next_memberships next_corrections "
    "first_node partner_starts partners",
)


@jit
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


@jit
def list_partners(a: Arguments, first: int, last: int, step: int) -> None:
    for node in range(first, last):
        start = philox(a.key, 0, a.first_node + node, random.FOR_NODE, step)[2] / 2**32
        partners = sample_partners(a, node, start)[0]
        for slot in range(a.partner_starts[node + 1] - a.partner_starts[node]):
            a.partners[a.partner_starts[node] + slot] = (
                partners[slot] if slot < len(partners) else a.first_node + node
            )


@jit
def add_totals(memberships: np.ndarray, corrections: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(memberships)):
        activity = math.exp(corrections[node])
        for k in range(memberships.shape[1]):
            sums[0, k] += activity * memberships[node, k]
            sums[1, k] += activity * activity * memberships[node, k]


@jit
def apply_blocks(a: Arguments, vector: np.ndarray) -> np.ndarray:
    """(B - base) × vector, in the two models without degree corrections."""
    product = np.zeros(len(vector), np.float32)
    for row in range(a.n_groups):
        if a.likelihood == ASSORTATIVE:
            product[row] = (a.factors[0, row] - a.background) * vector[row]
        else:
            for column in range(a.n_groups):
                product[column] += a.factors[row, column] * vector[row]
    return product


@jit
def node_gradient(
    a: Arguments, node: int, start: float, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The counts and rates, and the likelihood's slope and curvature in r. Adds the rest to `sums`."""
    corrected, one = a.likelihood == DEGREE_CORRECTED, np.float32(1)
    own, activity, width = a.memberships[node], math.exp(a.corrections[node]), a.memberships.shape[1]
    probe = own if corrected else apply_blocks(a, own)
    gains, slopes = np.zeros((2, width), np.float32), np.zeros((2, width), np.float32)  # links, non-links
    missed, link = np.empty(width, np.float32), np.ones(width, np.float32)
    for k in range(width):
        missed[k] = a.totals[0, k] - activity * own[k]
    link_bases = shift = gradient = curvature = np.float32(0)
    partners, weights, n_links = sample_partners(a, node, start)
    if len(a.partners):
        partners = a.partners[a.partner_starts[node] :][: len(partners)]
    for slot in range(len(partners)):
        partner, weight, side = a.memberships[partners[slot]], weights[slot], int(slot >= n_links)
        partner_activity = math.exp(a.corrections[partners[slot]])
        odds = activity * partner_activity
        base = odds / (one + odds) if corrected else np.float32(a.background)
        floor = base if corrected else np.float32(0)
        if corrected:
            for k in range(width):
                link[k] = a.factors[0, k] * odds / (one + a.factors[0, k] * odds)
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
    for k in range(a.n_groups):
        if corrected:
            inside = activity * a.factors[0, k]
            missed[k] *= (inside - activity) / (1 + inside * a.totals[1, k])
            slopes[1, k] += missed[k]
            gradient += own[k] * (slopes[0, k] - slopes[1, k])
            curvature += own[k] * slopes[1, k]
        gains[1, k] += missed[k]
        shift += probe[k] * missed[k]
        sums[SCALAR_ROW, 2] += own[k] ** 2 / len(a.pool)
    for side in range(2):
        for k in range(a.n_groups):
            if a.likelihood != FULL:
                sums[SLOPE_ROWS + side, k] += own[k] * (slopes[side, k] if corrected else gains[side, k])
            elif own[k] > 0:
                for column in range(a.n_groups):
                    sums[SLOPE_ROWS + side * n_rows + k, column] += own[k] * gains[side, column]
    counts, rates = (
        (gains[0], gains[1]) if corrected else (apply_blocks(a, gains[0]), apply_blocks(a, gains[1]))
    )
    for k in range(a.n_groups):
        counts[k], rates[k] = own[k] * (counts[k] + link_bases), rates[k] - shift
    return counts, rates, float(gradient), float(curvature)


@jit
def step_memberships(
    a: Arguments, node: int, counts: np.ndarray, rates: np.ndarray, stepper: int, step: int, size: float
) -> None:
    """Leaves the new φ in `counts`, and its expectation in `rates`."""
    total = a.n_groups * a.alpha + a.offsets[node + 1] - a.offsets[node] + 1
    quarter, number = (a.n_groups + 63) // 64 * 16, a.first_node + node
    for k in range(a.n_groups):
        phi, shape, rate = a.memberships[node, k] * total, a.alpha + counts[k], 1 + (rates[k] - 1) / total
        if stepper == CIR:
            x = max(rate * size, -1.0)
            decay = math.exp(-min(x, 30.0))
            scale, kept = size * ((1 - decay) / x if abs(x) > 1e-6 else 1.0), phi * decay
            word = philox(a.key, k % quarter, number, random.FOR_ARRIVAL, step)[k // quarter]
            wait = -math.log(uniform(word)) - kept / scale
            counts[k] = (
                scale * noncentral_gamma(shape, wait, a.key, k, number, step) if wait < 16 * shape else 0
            )
            rates[k] = kept + scale * shape
        else:
            drift = size * (shape - rate * phi)
            noise = math.sqrt(2 * size) * normals(philox(a.key, k, number, random.FOR_MEMBERSHIP, step))[0]
            if stepper == RIEMANNIAN:
                counts[k] = rates[k] = abs(phi + drift + math.sqrt(phi) * noise)
            else:
                counts[k] = rates[k] = max(phi * math.exp(min(max(drift + noise, -2.0), 2.0)), 1e-15)


@jit
def visit_nodes(
    a: Arguments,
    first: int,
    last: int,
    sums: np.ndarray,
    rates_out: np.ndarray,
    stepper: int,
    step: int,
    sizes: tuple[float, float],
) -> None:
    """With a stepper, writes the next state, and the part's expected π to `rates_out`; else the gradient."""
    precision = math.exp(-2 * a.degree_prior[1])
    for node in range(first, last):
        words = philox(a.key, 0, a.first_node + node, random.FOR_NODE, step)
        counts, rates, gradient, curvature = node_gradient(a, node, words[2] / 2**32, sums)
        correction = np.float64(a.corrections[node])
        if a.likelihood == DEGREE_CORRECTED:
            deviation = correction - a.degree_prior[0]
            sums[SCALAR_ROW, 3] += deviation
            sums[SCALAR_ROW, 4] += deviation**2
            gradient -= precision * deviation
            size = sizes[1] / (a.offsets[node + 1] - a.offsets[node] + precision)
            correction += langevin(size, gradient, (curvature + precision) / 2, normals(words)[0])
        a.next_corrections[node] = gradient if stepper < 0 else min(max(correction, -25.0), 15.0)
        total = expected = 1.0
        if stepper >= 0:
            step_memberships(a, node, counts, rates, stepper, step, sizes[0])
            total, expected = counts.sum(), max(rates.sum(), 1e-30)
        for k in range(a.n_groups):
            a.next_memberships[node, k] = counts[k] / total if total > 1e-30 else a.memberships[node, k]
            rates_out[node - first, k] = rates[k] / expected
