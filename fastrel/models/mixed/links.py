"""Link probabilities under one state of a blockmodel."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from fastrel.ops.pairs import Blockmodel, State

_CELLS_AT_A_TIME = 1 << 17
_LOGITS = np.linspace(-60, 40, 401)  # r_a + r_b
_STRENGTH_BINS = 128

_OfPairs = Callable[[np.ndarray, np.ndarray], np.ndarray]


def link_probabilities(model: Blockmodel, state: State, pairs: np.ndarray) -> np.ndarray:
    """For M×2 positions."""
    probabilities = np.empty(len(pairs))
    is_sparse = sp.issparse(state.memberships)
    # The smaller end goes first, so that a pair has the same bits either way round.
    lows, highs = np.minimum(*pairs.T), np.maximum(*pairs.T)
    if model.likelihood == "full":
        of_pairs = _for_full_blocks(state, lows)
    else:
        of_pairs = (_for_sparse_rows if is_sparse else _for_dense_rows)(model, state)
    size = max(_CELLS_AT_A_TIME // (2 if is_sparse else model.n_groups), 1)
    for start in range(0, len(pairs), size):
        run = slice(start, start + size)
        probabilities[run] = of_pairs(lows[run], highs[run])
    return probabilities.clip(1e-30, 1 - 1e-7)


def residuals(memberships: Any) -> np.ndarray:
    """The membership that each sparse row does not list. It is spread evenly over all the communities."""
    return np.maximum(1 - memberships.sum(axis=1, dtype=np.float64), 0)


def of_nodes(state: State, nodes: np.ndarray) -> State:
    return state._replace(memberships=state.memberships[nodes], corrections=state.corrections[nodes])


def _for_full_blocks(state: State, firsts: np.ndarray) -> _OfPairs:
    """π B takes K² steps, so it is found once for each of the nodes `firsts`."""
    is_first = np.bincount(firsts, minlength=len(state.memberships)) > 0
    blocks, rows = expit(state.strengths).astype(np.float32), is_first.cumsum() - 1
    products = np.einsum("nk,kl->nl", state.memberships[is_first], blocks)
    return lambda first, second: np.einsum("mk,mk->m", products[rows[first]], state.memberships[second])


def _for_dense_rows(model: Blockmodel, state: State) -> _OfPairs:
    factors = (np.exp if model.has_corrections else expit)(state.strengths).astype(np.float32)

    def of_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        left, right = state.memberships.take(first, axis=0), state.memberships.take(second, axis=0)
        if model.likelihood == "assortative":
            return model.background + np.einsum("mk,mk->m", left * (factors - model.background), right)
        odds = np.exp(state.corrections[first] + state.corrections[second])
        base, inside = odds / (1 + odds), factors * odds.astype(np.float32)[:, None]
        left *= right
        return base + (np.einsum("mk,mk->m", left, inside / (1 + inside)) - base * np.einsum("mk->m", left))

    return of_pairs


def _for_sparse_rows(model: Blockmodel, state: State) -> _OfPairs:
    strengths = state.strengths[0].astype(np.float64)
    # Two residuals overlap in all K communities. The mean link probability over those is tabulated once.
    counts, sums = (np.histogram(strengths, _STRENGTH_BINS, weights=x)[0] for x in (None, strengths))
    centres, shares = sums[counts > 0] / counts[counts > 0], counts[counts > 0] / model.n_groups
    log_means = np.log((expit(_LOGITS[:, None] + centres) * shares).sum(axis=1))

    def of_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        left, right = state.memberships[first], state.memberships[second]
        left_residual, right_residual = residuals(left) / model.n_groups, residuals(right) / model.n_groups
        logits = state.corrections[first].astype(np.float64) + state.corrections[second]
        base = expit(logits) if model.has_corrections else np.full(len(first), model.background)

        def gains(shared: sp.csr_array) -> np.ndarray:
            pairs = np.arange(len(first)).repeat(np.diff(shared.indptr))
            inside = expit(logits[pairs] + strengths[shared.indices])
            return np.bincount(pairs, shared.data * (inside - base[pairs]), len(first))

        anywhere = model.n_groups * (np.exp(np.interp(logits, _LOGITS, log_means)) - base)
        by_residuals = (
            gains(left) * right_residual
            + gains(right) * left_residual
            + left_residual * right_residual * anywhere
        )
        return base + gains(left.multiply(right)) + by_residuals

    return of_pairs
