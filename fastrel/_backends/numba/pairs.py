"""The node-pair kernel's steps: the nodes in Numba, and the shared parameters in NumPy."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import expit

from fastrel._backends.numba import pairs_random as random
from fastrel._backends.numba.pairs_nodes import (
    DEGREE_CORRECTED,
    FULL,
    SCALAR_ROW,
    SLOPE_ROWS,
    list_partners,
    visit_part,
)
from fastrel._backends.numba.pairs_rows import Arguments, add_totals
from fastrel._backends.threads import map_threads, n_threads
from fastrel._jit import jit

LIST_PARTNERS, VISIT_NODES, FOLD_SUMS, FINISH_STEP = range(4)
_FOLD_PARTS = 64
_NO_STEPPER = -1


def pairs_gradient(**arguments: Any) -> None:
    a = _prepared(arguments | {"stepper": _NO_STEPPER, "membership_sums": None})
    batch = _batch_of(a, a.first_step)
    _visit(a, batch, a.first_step, (0.0, 0.0))
    _fold(a.part_sums, a.fold_sums, batch.start, a.n_batches)
    sums = _summed(a, a.trace)
    a.strength_gradient[..., : a.n_groups] = _strength_gradient(a, sums)
    if a.likelihood == DEGREE_CORRECTED:
        a.prior_gradient[:] = _prior_gradient(a, sums)[:2]


def pairs_steps(**arguments: Any) -> None:
    a = _prepared(arguments)
    for index, (for_memberships, size) in enumerate(a.step_sizes.tolist()):
        step = (a.first_step + index) % 2**32
        batch = _batch_of(a, step)
        _visit(a, batch, step, (for_memberships, size))
        _fold(a.part_sums, a.fold_sums, batch.start, a.n_batches)
        _finish_step(a, step, size, a.trace[index])
        for part, _ in _parts(a, batch):
            a.memberships[part], a.corrections[part] = a.next_memberships[part], a.next_corrections[part]


def pairs_stage(**arguments: Any) -> None:
    a = SimpleNamespace(**arguments)
    batch = slice(a.first_part, None)
    for_memberships, size = a.step_sizes[0].tolist() if a.n_steps else (0.0, 0.0)
    if a.stage == LIST_PARTNERS:
        list_partners(_for_nodes(a), a.first_part << a.part_bits, a.last_row, a.first_step)
    elif a.stage == VISIT_NODES:
        _visit(a, batch, a.first_step, (for_memberships, size)) if a.n_steps else _add_totals(a)
    elif a.stage == FOLD_SUMS:
        _fold(a.part_sums, a.fold_sums, 0, 1)
    else:
        _finish_step(a, a.first_step, size, a.trace[0]) if a.n_steps else _refresh(a)


def _prepared(arguments: dict[str, Any]) -> SimpleNamespace:
    """For whole steps, with the totals and factors of the present state."""
    unlisted = {"partner_starts": np.zeros(0, np.int64), "partners": np.zeros(0, np.int32)}
    a = SimpleNamespace(**arguments, **unlisted, first_node=0, last_row=arguments["n_nodes"])
    _add_totals(a)
    _fold(a.part_sums, a.fold_sums, 0, 1)
    _refresh(a)
    return a


def _for_nodes(a: SimpleNamespace) -> Arguments:
    return Arguments(*(getattr(a, name) for name in Arguments._fields))


def _parts(a: SimpleNamespace, batch: slice) -> list[tuple[slice, np.ndarray]]:
    """The nodes and the sums of each part in the batch."""
    size = 1 << a.part_bits
    firsts = range(0, a.last_row, size)[batch]
    return [(slice(first, min(first + size, a.last_row)), a.part_sums[first // size]) for first in firsts]


def _batch_of(a: SimpleNamespace, step: int) -> slice:
    return slice(random.philox(a.key, 0, 0, random.FOR_BATCH, step)[0] % a.n_batches, None, a.n_batches)


def _add_totals(a: SimpleNamespace) -> None:
    arguments = _for_nodes(a)
    for part, sums in _parts(a, slice(None)):
        sums[:] = 0
        add_totals(arguments, a.memberships[part], a.corrections[part], sums)


def _visit(a: SimpleNamespace, batch: slice, step: int, sizes: tuple[float, float]) -> None:
    arguments, parts = _for_nodes(a), _parts(a, batch)
    rows = a.rates if a.stepper == _NO_STEPPER else a.membership_sums
    rows = a.memberships[:0] if rows is None else rows

    def visit(share: int) -> None:
        for part, sums in parts[share::n_shares]:
            visit_part(arguments, part.start, part.stop, sums, rows, a.stepper, step, sizes)
            if a.membership_sums is not None:
                a.activity_sums[part] += np.exp(a.next_corrections[part])

    n_shares = min(n_threads(), len(parts))
    map_threads(visit, range(n_shares))


@jit
def _fold(part_sums: np.ndarray, fold_sums: np.ndarray, batch: int, n_batches: int) -> None:
    """The totals are over all nodes. The rest is the batch's, scaled up to the whole graph.

    Parts are added in order, as a shard adds its own to a fold.
    """
    for fold, sums in enumerate(fold_sums):
        begin, end = fold * _FOLD_PARTS, min((fold + 1) * _FOLD_PARTS, len(part_sums))
        moved = range(begin + (batch - begin) % n_batches, end, n_batches)
        for row in range(0 if len(moved) else SCALAR_ROW, len(sums)):
            sums[row] = 0
            for part in range(begin, end, 1) if row < SCALAR_ROW else moved:
                for column in range(sums.shape[1]):
                    sums[row, column] += part_sums[part, row, column] * (1 if row < SCALAR_ROW else n_batches)


def _summed(a: SimpleNamespace, trace: np.ndarray) -> np.ndarray:
    sums = a.fold_sums.sum(axis=0, dtype=np.float64)
    trace[:] = *sums[SCALAR_ROW, :3], a.degree_prior[0], np.exp(a.degree_prior[1])
    return sums


def _refresh(a: SimpleNamespace) -> None:
    totals, squares = a.fold_sums[:, :SCALAR_ROW].sum(axis=0, dtype=np.float64)
    a.totals[:] = totals, (squares + 1e-30) / (totals + 1e-30)
    a.factors[:] = (np.exp if a.likelihood == DEGREE_CORRECTED else expit)(a.strengths)


def _finish_step(a: SimpleNamespace, step: int, size: float, trace: np.ndarray) -> None:
    sums = _summed(a, trace)
    _step_strengths(a.strengths, *_strength_gradient(a, sums), a.likelihood, a.n_links, a.key, step, size)
    if a.likelihood == DEGREE_CORRECTED:
        _step_prior(a, sums, step, size)
    _refresh(a)


def _strength_gradient(a: SimpleNamespace, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slopes = sums[SLOPE_ROWS:, : a.n_groups].reshape(2, -1, a.n_groups) / 2
    if a.likelihood == FULL:
        slopes = slopes + slopes.mT * (1 - np.eye(a.n_groups))
    links, non_links = slopes
    strengths = a.strengths[:, : a.n_groups].astype(np.float64)
    if a.likelihood == DEGREE_CORRECTED:
        return links - non_links - strengths / a.strength_prior**2, non_links
    link, no_link = expit(strengths), expit(-strengths)
    return link * no_link * (
        links - non_links
    ) + a.strength_prior * no_link - link, link * no_link * non_links


@random.jit
def _step_strengths(
    strengths: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    likelihood: int,
    n_links: int,
    key: int,
    step: int,
    size: float,
) -> None:
    n_rows, n_groups = gradient.shape
    for row in range(n_rows):
        for column in range(n_groups):
            expected_links = n_links / n_groups / (n_groups if likelihood == FULL and row != column else 1)
            normal = random.normals(
                random.philox(key, max(row, column), min(row, column), random.FOR_STRENGTH, step)
            )[0]
            moved = strengths[row, column] + random.langevin(
                size / (expected_links + 1), gradient[row, column], curvature[row, column], normal
            )
            strengths[row, column] = (
                min(abs(moved), 40.0) if likelihood == DEGREE_CORRECTED else min(max(moved, -30.0), 14.0)
            )


def _prior_gradient(a: SimpleNamespace, sums: np.ndarray) -> tuple[float, float, float]:
    """By μ and by log s, and the sum of the squared standard scores of r."""
    mean, log_spread = a.degree_prior.tolist()
    deviations, squares = sums[SCALAR_ROW, 3:5] * np.exp(-2 * log_spread)
    return deviations - mean / a.mean_prior**2, squares - a.n_nodes - log_spread / a.spread_prior**2, squares


def _step_prior(a: SimpleNamespace, sums: np.ndarray, step: int, size: float) -> None:
    by_mean, by_spread, squares = _prior_gradient(a, sums)
    mean, log_spread = a.degree_prior.tolist()
    first, second = random.normals(random.philox(a.key, 0, 0, random.FOR_PRIOR, step))
    mean += random.langevin(
        size / (a.n_nodes * np.exp(-2 * log_spread) + a.mean_prior**-2), by_mean, 0.0, first
    )
    log_spread += random.langevin(size / (2 * a.n_nodes + a.spread_prior**-2), by_spread, squares, second)
    a.degree_prior[:] = mean, np.clip(log_spread, -5, 3)
