"""Undoing label switching between posterior samples, by linear assignment."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

from fastrel.ops.pairs import State
from fastrel.partition import best_matching


def reordered(state: State, order: np.ndarray) -> State:
    """The same state, with its community `order[k]` numbered k."""
    strengths = state.strengths[:, order]
    if len(strengths) > 1:
        strengths = strengths[order]
    rows = state.memberships
    rows = rows[:, order].sorted_indices() if sp.issparse(rows) else np.take(rows, order, axis=1)
    return state._replace(memberships=rows, strengths=strengths)


def aligned(states: list[State]) -> list[State]:
    """Each state renumbered so that its memberships overlap most with those of the states before it."""
    result, total = states[:1], states[0].memberships
    for state in states[1:]:
        result.append(reordered(state, _best_order(total, state.memberships)))
        total = total + result[-1].memberships
    return result


def _best_order(target: Any, memberships: Any) -> np.ndarray:
    if not sp.issparse(target):
        # einsum, since a threaded matrix product could round differently from one thread count to the next.
        return linear_sum_assignment(np.einsum("nk,nl->kl", target, memberships), maximize=True)[1]
    overlaps = (target.T @ memberships).astype(np.float64).tocsr()
    overlaps.data = 1 + np.rint(64 * overlaps.data)  # the solver needs whole numbers
    order = best_matching(overlaps)
    order[order < 0] = np.setdiff1d(np.arange(len(order)), order)
    return order
