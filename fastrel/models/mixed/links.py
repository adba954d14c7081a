"""Link probabilities under one state of a blockmodel."""

from functools import cache

import numpy as np
import scipy.sparse as sp
from scipy.optimize import brentq
from scipy.special import expit

from fastrel._ranks import ALONE, Ranks
from fastrel.ops.pairs import TRACE_COLUMNS, Blockmodel, State
from fastrel.sampling.chain import Chain

_CELLS_AT_A_TIME = 1 << 17
_GRID_POINTS = 32
# Where one side is far the smaller, only a tiny share of the pairs crosses, so q may have far to go.
_STRENGTH_REACH = 10


def link_probabilities(model: Blockmodel, state: State, pairs: np.ndarray) -> np.ndarray:
    """For M×2 positions."""
    probabilities = np.empty(len(pairs))
    factors = (np.exp if model.has_corrections else expit)(state.strengths).astype(np.float32)
    size = max(_CELLS_AT_A_TIME // model.n_groups, 1)
    for start in range(0, len(pairs), size):
        first, second = np.sort(pairs[start : start + size], axis=1).T  # the same bits either way round
        left, right = state.memberships.take(first, axis=0), state.memberships.take(second, axis=0)
        if model.has_corrections:
            odds = np.exp(state.corrections[first] + state.corrections[second])
            base, inside = odds / (1 + odds), factors * odds.astype(np.float32)[:, None]
            left *= right
            same = np.einsum("mk,mk->m", left, inside / (1 + inside)) - base * np.einsum("mk->m", left)
        elif model.likelihood == "assortative":
            base, same = model.background, np.einsum("mk,mk->m", left * (factors - model.background), right)
        else:
            base, same = 0.0, np.einsum("mk,mk->m", np.einsum("mk,kl->ml", left, factors), right)
        probabilities[start : start + size] = base + same
    return probabilities.clip(1e-30, 1 - 1e-7)


def of_nodes(state: State, nodes: np.ndarray) -> State:
    return state._replace(memberships=state.memberships[nodes], corrections=state.corrections[nodes])


def expected_links(
    model: Blockmodel, state: State, sides: np.ndarray | None = None, ranks: Ranks = ALONE
) -> float:
    """The sum of the probabilities over all pairs, or those across `sides`, in time linear in the nodes.

    Each of the `ranks` has some of the nodes.
    """
    if sides is not None:
        present = np.flatnonzero(ranks.sum(np.bincount(sides, minlength=2)))
        within = sum(expected_links(model, of_nodes(state, sides == side), ranks=ranks) for side in present)
        return max(expected_links(model, state, ranks=ranks) - within, 0.0)
    n_nodes = len(state.memberships)
    if model.has_corrections:
        levels, weights = _on_grid(state.corrections, ranks)
        sizes, members = ranks.sum(weights.sum(axis=1)), ranks.sum(weights @ state.memberships)
        logits = levels[:, None] + levels
        gains = expit(logits[..., None] + state.strengths[0]) - expit(logits)[..., None]
        total = np.einsum("i,j,ij->", sizes, sizes, expit(logits)) + np.einsum(
            "ik,jk,ijk->", members, members, gains
        )
    else:
        sizes, links = ranks.sum(state.memberships.sum(axis=0, dtype=np.float64)), expit(state.strengths)
        if model.likelihood == "full":
            total = np.einsum("k,l,kl->", sizes, sizes, links)
        else:
            total = model.background * ranks.sum(n_nodes) ** 2 + (sizes**2 * (links - model.background)).sum()
    with_self = link_probabilities(model, state, np.arange(n_nodes).repeat(2).reshape(-1, 2))
    return max(float(total - ranks.sum(with_self.sum())) / 2, 0.0)


def _on_grid(corrections: np.ndarray, ranks: Ranks) -> tuple[np.ndarray, sp.csc_array]:
    """Each node shared between two levels of r, linearly in e^r: exact while probabilities are small."""
    lows, highs = np.array(
        ranks.gather([corrections.min(initial=np.inf), corrections.max(initial=-np.inf)])
    ).T
    levels = np.linspace(float(lows.min()) - 0.01, float(highs.max()) + 0.01, _GRID_POINTS)
    below = np.searchsorted(levels, corrections) - 1
    share = np.expm1(corrections - levels[below]) / np.expm1(levels[1] - levels[0])
    parts = np.column_stack([1 - share, share]).ravel(), np.column_stack([below, below + 1]).ravel()
    return levels, sp.csc_array((*parts, 2 * np.arange(len(below) + 1)), shape=(_GRID_POINTS, len(below)))


def links_to_expect(model: Blockmodel, chain: Chain, n_edges: int) -> float:
    """As many as the chain's samples did."""
    n_links = chain.trace[chain.n_burn_in :, TRACE_COLUMNS.index("expected_links")].mean(dtype=np.float64)
    # With no r to absorb a hub, single samples overshoot around it.
    return n_links if model.has_corrections else min(n_links, n_edges)


def matched(
    model: Blockmodel,
    states: list[State],
    n_links: float,
    sides: np.ndarray | None = None,
    ranks: Ranks = ALONE,
) -> list[State]:
    """The states with all r, or else all q, shifted alike, so that on average they expect `n_links`.

    Means of r, q and π, multiplied together, miss that the three rise and fall against each other in the
    chain, and mean π is too flat for nodes with few links. So they expect another number of links than the
    samples did. On a bipartite graph, the chain also spends links on pairs within the `sides`.
    """

    def shifted(shift: float) -> list[State]:
        if model.has_corrections:
            return [state._replace(corrections=state.corrections + shift) for state in states]
        return [state._replace(strengths=state.strengths + _STRENGTH_REACH * shift) for state in states]

    @cache
    def surplus(shift: float) -> float:
        expected = np.mean([expected_links(model, state, sides, ranks) + 1e-3 for state in shifted(shift)])
        return float(np.log(expected / (n_links + 1e-3)))

    # The log of the total rises twice as fast as r's shift while probabilities are small, and slower after.
    limit = float(np.clip(-4 * surplus(0.0), -1, 1))
    if surplus(0.0) * surplus(limit) >= 0:
        return shifted(limit)
    return shifted(brentq(surplus, 0.0, limit, xtol=1e-3))
