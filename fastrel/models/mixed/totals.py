"""The expected number of links over all pairs, by binning r, and moment matching of a chain's means."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import brentq
from scipy.special import expit
from threadpoolctl import threadpool_limits

from fastrel._ranks import ALONE, Ranks
from fastrel.graph.counting import parts_of
from fastrel.models.mixed.links import residuals
from fastrel.ops.pairs import TRACE_COLUMNS, Blockmodel, State
from fastrel.sampling.chain import Chain

_GRID_POINTS = 32
# The largest shift of q. With very unequal sides few pairs cross between them, so it must be large.
_STRENGTH_REACH = 10


class PairCounts(NamedTuple):
    """A state's pairs, by their r_a + r_b and by what they draw. No shift of all r or all q changes them."""

    logits: np.ndarray  # S
    pairs: np.ndarray  # S
    draws: np.ndarray  # S×K, where both ends draw k; in the full model K×K, for k and l


def expected_links(
    model: Blockmodel, state: State, sides: np.ndarray | None = None, ranks: Ranks = ALONE
) -> float:
    """The sum of the probabilities over all pairs, or those across `sides`, in time linear in the nodes.

    Each of the `ranks` has some of the nodes.
    """
    return _total(model, _count_pairs(model, state, sides, ranks), state.strengths)


def links_to_expect(chain: Chain, n_links: int, is_bipartite: bool) -> float:
    """The mean number of links that the chain's samples expected, unless that counts pairs within a side."""
    if is_bipartite:
        return n_links
    return chain.trace[chain.n_burn_in :, TRACE_COLUMNS.index("expected_links")].mean(dtype=np.float64)


def matched(
    model: Blockmodel,
    states: list[State],
    n_links: float,
    sides: np.ndarray | None = None,
    ranks: Ranks = ALONE,
) -> list[State]:
    """The states with all r, or else all q, shifted alike, so that on average they expect `n_links`.

    The product of the means of r, q and π ignores their posterior correlation, which biases the total.
    On a bipartite graph, the chain also expects links within the `sides`, where there can be none.
    """
    counted = [(_count_pairs(model, state, sides, ranks), state.strengths) for state in states]
    reach = 2 if model.has_corrections else _STRENGTH_REACH

    @cache
    def surplus(shift: float) -> float:
        expected = np.mean([_total(model, *each, reach * shift) for each in counted])
        return float(np.log((expected + 1e-3) / (n_links + 1e-3)))

    # The log of the total rises twice as fast as r's shift while probabilities are small, and slower after.
    shift = float(np.clip(-4 * surplus(0.0), -1, 1))
    if surplus(0.0) * surplus(shift) < 0:
        shift = brentq(surplus, 0.0, shift, xtol=1e-4)
    if model.has_corrections:
        return [state._replace(corrections=state.corrections + shift) for state in states]
    return [state._replace(strengths=state.strengths + reach * shift) for state in states]


def with_background(model: Blockmodel, states: list[State], n_links: int, sides: np.ndarray) -> Blockmodel:
    """An a-MMSB whose background has the links across `sides` that its communities cannot hold at B = 1."""
    counted = [(_count_pairs(model, state, sides, ALONE), state.strengths) for state in states]
    totals = [
        np.mean([_total(replace(model, background=background), *each) for each in counted])
        for background in (model.background, 1.0)
    ]
    return replace(model, background=float(np.interp(n_links, totals, (model.background, 1.0))))


def _total(model: Blockmodel, counts: PairCounts, strengths: np.ndarray, shift: float = 0.0) -> float:
    logits = counts.logits + shift
    base = expit(logits) if model.has_corrections else np.array([model.background])
    gains = expit(logits[:, None] + strengths) - base[:, None]
    return max(float((counts.pairs * base).sum() + (counts.draws * gains).sum()), 0.0)


def _count_pairs(model: Blockmodel, state: State, sides: np.ndarray | None, ranks: Ranks) -> PairCounts:
    levels, weights = _on_grid(state.corrections, ranks) if model.has_corrections else _at_zero(state)
    logits = np.linspace(2 * levels[0], 2 * levels[-1], 2 * len(levels) - 1)
    is_full = model.likelihood == "full"
    first, second = (
        [_by_level(weights * (sides == side), state.memberships, ranks) for side in (0, 1)]
        if sides is not None
        else [_by_level(weights, state.memberships, ranks)] * 2
    )
    pairs = np.convolve(first.sum(axis=1), second.sum(axis=1))
    if is_full:
        draws = np.outer(first, second)
    else:
        draws = np.zeros((len(logits), model.n_groups))
        for level, members in enumerate(first):
            draws[level : level + len(levels)] += members * second
    if sides is not None:
        return PairCounts(logits, pairs, draws)
    # The sums count each pair twice, and each node with itself.
    with_self = _with_itself(weights)
    if is_full:
        with threadpool_limits(1):  # so that the rounding does not depend on the threads
            draws -= ranks.sum(state.memberships.T @ state.memberships)
    else:
        draws -= _by_level(with_self, state.memberships, ranks, power=2)
    return PairCounts(logits, (pairs - ranks.sum(with_self.sum(axis=1))) / 2, draws / 2)


def _by_level(weights: Any, memberships: Any, ranks: Ranks, power: int = 1) -> np.ndarray:
    """Levels×K: the weighted sums of a power of the memberships."""
    weights = sp.csc_array(weights)
    if not sp.issparse(memberships):
        parts = parts_of(len(memberships))
        return ranks.sum(sum(weights[:, rows] @ memberships[rows] ** power for rows in parts))
    rest = residuals(memberships) / memberships.shape[1]
    spread, beyond = rest.repeat(np.diff(memberships.indptr)), memberships.astype(np.float64)
    beyond.data = (beyond.data + spread) ** power - spread**power
    return ranks.sum((weights.tocsr() @ beyond).toarray() + (weights @ rest**power)[:, None])


def _on_grid(corrections: np.ndarray, ranks: Ranks) -> tuple[np.ndarray, sp.csc_array]:
    """Each node shared between two levels of r, linearly in e^r: exact while probabilities are small."""
    lows, highs = np.array(
        ranks.gather([corrections.min(initial=np.inf), corrections.max(initial=-np.inf)])
    ).T
    levels = np.linspace(float(lows.min()) - 0.01, float(highs.max()) + 0.01, _GRID_POINTS)
    below = np.searchsorted(levels, corrections) - 1
    share = np.expm1(corrections - levels[below]) / np.expm1(levels[1] - levels[0])
    return levels, _runs(below, [1 - share, share], _GRID_POINTS)


def _at_zero(state: State) -> tuple[np.ndarray, sp.csc_array]:
    return np.zeros(1), sp.csc_array(np.ones((1, len(state.corrections))))


def _with_itself(weights: sp.csc_array) -> sp.csc_array:
    """Each node's weights on the sums of two of its levels."""
    if weights.shape[0] == 1:
        return weights
    low, high = weights.data.reshape(-1, 2).T
    return _runs(2 * weights.indices[::2], [low**2, 2 * low * high, high**2], 2 * weights.shape[0] - 1)


def _runs(firsts: np.ndarray, values: list[np.ndarray], n_rows: int) -> sp.csc_array:
    """A column for each node, with its values in consecutive rows."""
    rows, starts = firsts[:, None] + np.arange(len(values)), len(values) * np.arange(len(firsts) + 1)
    return sp.csc_array((np.column_stack(values).ravel(), rows.ravel(), starts), (n_rows, len(firsts)))
