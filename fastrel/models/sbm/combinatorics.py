"""Logarithms of counts: factorials, multisets and integer partitions, from tables where they are small."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, spence, xlogy

from fastrel.partition.jit import inlined

TABLED = 1 << 16
_EXACT_PARTITIONS = 256
# Szekeres's functions are tabled over log u, from 2^53 in one part up to where more parts change nothing.
_LOG_U_LOW, _LOG_U_HIGH, _KNOTS = -19.0, 4.0, 8192


class Tables(NamedTuple):
    logs: np.ndarray
    factorials: np.ndarray
    partitions: np.ndarray
    szekeres: np.ndarray
    leading: bool  # log n! stands for n log n − n, which turns the model's counts into its likelihood


@cache
def tables(leading: bool) -> Tables:
    numbers = np.arange(TABLED, dtype=np.float64)
    factorials = xlogy(numbers, numbers) - numbers if leading else gammaln(numbers + 1)
    return Tables(np.log(np.maximum(numbers, 1)), factorials, _exact_partitions(), _szekeres(), leading)


def _exact_partitions() -> np.ndarray:
    """log q(m, n), by q(m, n) = q(m, n − 1) + q(m − n, n)."""
    counts = np.ones((_EXACT_PARTITIONS, _EXACT_PARTITIONS))
    for total in range(1, _EXACT_PARTITIONS):
        parts = np.arange(1, total + 1)
        counts[total, parts] = counts[total - parts, parts].cumsum()
        counts[total, total:] = counts[total, total]
    return np.log(counts)


def _szekeres() -> np.ndarray:
    """Rows of log f(u) and g(u), where q(m, n) ≈ f(u) exp(√m g(u)) / m and u = n / √m."""
    log_u = np.linspace(_LOG_U_LOW, _LOG_U_HIGH, _KNOTS)

    def u_of(v: np.ndarray) -> np.ndarray:
        return v / np.sqrt(np.where(v < 1e-4, v - v * v / 4, spence(np.exp(-v))))

    log_v = np.linspace(2 * _LOG_U_LOW - 1, _LOG_U_HIGH + 1, 4 * _KNOTS)
    u, v = np.exp(log_u), np.exp(np.interp(log_u, np.log(u_of(np.exp(log_v))), log_v))
    rest = -np.expm1(-v)
    f = v / (2**1.5 * np.pi * u * np.sqrt(rest - u * u * np.exp(-v) / 2))
    return np.column_stack([np.log(f), 2 * v / u - u * np.log(rest)])


@inlined
def log(table: Tables, number: int) -> float:
    """The logarithm, with log 0 = 0."""
    return table.logs[np.uint64(number)] if number < TABLED else math.log(number)


@inlined
def log_factorial(table: Tables, number: int) -> float:
    if number < TABLED:
        return table.factorials[np.uint64(number)]
    logarithm = math.log(number)
    rest = 0.0 if table.leading else (logarithm + math.log(2 * math.pi)) / 2 + 1 / (12.0 * number)
    return number * (logarithm - 1) + rest


@inlined
def log_multisets(table: Tables, n_kinds: int, size: int) -> float:
    """The ways to put `size` equal things into `n_kinds` boxes, of which there is at least one."""
    return (
        log_factorial(table, n_kinds + size - 1)
        - log_factorial(table, n_kinds - 1)
        - log_factorial(table, size)
    )


@inlined
def log_partitions(table: Tables, total: int, n_parts: int) -> float:
    """log q: the ways to write `total` as a sum of at most `n_parts` positive integers."""
    n_parts = min(n_parts, total)
    if total < _EXACT_PARTITIONS:
        return table.partitions[np.uint64(total), np.uint64(n_parts)]
    log_total = log(table, total)
    log_u = min(log(table, n_parts) - log_total / 2, _LOG_U_HIGH - 0.01)
    position = (log_u - _LOG_U_LOW) * ((_KNOTS - 1) / (_LOG_U_HIGH - _LOG_U_LOW))
    knot, root = np.uint32(position), math.sqrt(total)
    below = table.szekeres[knot, 0] + root * table.szekeres[knot, 1]
    above = table.szekeres[knot + 1, 0] + root * table.szekeres[knot + 1, 1]
    stirling = 1 / (6.0 * n_parts)  # the next term of n! (n − 1)!, which matters for few parts
    return below + (position - knot) * (above - below) - log_total - stirling


@inlined
def weights_cost(count: int, moments: complex) -> float:
    """Minus the log marginal likelihood of `count` normal values. The prior weighs as one standard value."""
    spread = 1 + max(moments.imag - moments.real * moments.real / (count + 1), 0.0)
    shape = (count + 1) / 2
    return shape * math.log(math.pi * spread) + math.log(count + 1) / 2 - math.lgamma(shape)
