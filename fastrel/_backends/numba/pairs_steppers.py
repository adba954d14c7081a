"""One step of a node's memberships. csrc/math/pairs_steppers.h gives the formulas."""

import math

import numpy as np

from fastrel._backends.numba import pairs_random as random
from fastrel._backends.numba.pairs_random import kernel, noncentral_gamma, normals, philox, uniform
from fastrel._backends.numba.pairs_rows import N_NEWCOMERS, Arguments, Columns

CIR, RIEMANNIAN, LANGEVIN = range(3)


@kernel
def step_memberships(
    a: Arguments,
    node: int,
    columns: Columns,
    counts: np.ndarray,
    rates: np.ndarray,
    stepper: int,
    step: int,
    size: float,
    exponential: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The new π, and a row with the same expectation and less noise."""
    total = a.n_groups * a.alpha + a.offsets[node + 1] - a.offsets[node] + 1
    quarter, number = ((a.n_slots or a.n_groups) + 63) // 64 * 16, a.first_node + node
    width = len(counts)
    draws, means, scales, decays = np.zeros(width), np.zeros(width), np.zeros(width), np.ones(width)
    for k in range(width):
        phi, shape, rate = columns.own[k] * total, a.alpha + counts[k], 1 + (rates[k] - 1) / total
        if stepper != CIR:
            drift = size * (shape - rate * phi)
            noise = math.sqrt(2 * size) * normals(philox(a.key, k, number, random.FOR_MEMBERSHIP, step))[0]
            if stepper == RIEMANNIAN:
                draws[k] = means[k] = abs(phi + drift + math.sqrt(phi) * noise)
            else:
                draws[k] = means[k] = max(phi * math.exp(min(max(drift + noise, -2.0), 2.0)), 1e-15)
        elif columns.multiples[k]:
            x = max(rate * size, -1.0)
            decays[k] = math.exp(-min(x, 30.0))
            scales[k], means[k] = size * ((1 - decays[k]) / x if abs(x) > 1e-6 else 1.0), phi * decays[k]
            chance = uniform(philox(a.key, k % quarter, number, random.FOR_ARRIVAL, step)[k // quarter])
            arrival = -math.log(chance) if k < columns.n_held else chance * N_NEWCOMERS / a.n_groups
            wait = arrival - means[k] / scales[k]
            if wait < 16 * shape:
                draws[k] = scales[k] * noncentral_gamma(shape, wait, a.key, k, number, step)
    drawn, expected = draws.sum(), 0.0
    tilt = exponential / max(drawn, 1e-8)
    for k in range(width):
        shrink = 1 / (1 + scales[k] * tilt)
        means[k] = (scales[k] * (a.alpha + counts[k]) + means[k] * shrink) * shrink
        expected += means[k] * columns.multiples[k]
    _settle(draws, drawn, total, rates, decays)
    _settle(means, expected, total, rates, decays)
    drawn, expected = draws.sum(), 0.0
    for k in range(width):
        expected += means[k] * columns.multiples[k]
    for k in range(width):
        draws[k] = draws[k] / drawn if drawn > 1e-30 else columns.own[k]
        means[k] /= max(expected, 1e-30)
    return draws, means


@kernel
def _settle(row: np.ndarray, row_sum: float, total: float, rates: np.ndarray, decays: np.ndarray) -> None:
    row_sum = max(row_sum, 1e-8)
    for k in range(len(row)):
        cost = max(rates[k], 0.0)
        row[k] *= (row_sum + cost * (decays[k] + (1 - decays[k]) * row_sum / total)) / (row_sum + cost)
