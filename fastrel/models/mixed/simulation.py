"""Drawing a graph from a state, by Poisson thinning, in time linear in its links and memberships.

Each pair's probability is at most a sum of products, Σ_kl F_ak W_kl F_bl. Pairs are drawn at a multiple of
that rate, and each is kept with the chance that brings it to its probability.
"""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from fastrel._memory import require_memory
from fastrel.models.mixed.links import link_probabilities, residuals
from fastrel.ops.pairs import Blockmodel, State

_OVERSAMPLING = 5.0  # so a pair is drawn often enough for any probability up to 1 − e^-5, or 0.993
_POWERS = np.linspace(0, 1, 5)
_CELLS_AT_A_TIME = 1 << 22


def draw_links(model: Blockmodel, state: State, rng: np.random.Generator) -> np.ndarray:
    """M×2 positions of distinct pairs."""
    n_nodes = len(state.corrections)
    if sp.issparse(state.memberships):  # each row's residual goes to one community, chosen at random
        cells = np.arange(n_nodes), rng.integers(model.n_groups, size=n_nodes)
        placed = sp.csr_array((residuals(state.memberships), cells), state.memberships.shape)
        state = state._replace(memberships=state.memberships + placed)
    factors, weights = _bound(model, state)
    masses = factors.sum(axis=0)
    rates = _OVERSAMPLING / 2 * weights.data * masses[weights.row] * masses[weights.col]
    require_memory(80 * rates.sum(), "simulating this graph", "use a larger machine")
    counts = rng.poisson(rates)
    first, second = (_draw_nodes(factors, columns.repeat(counts), rng) for columns in weights.coords)
    keys = np.unique((np.minimum(first, second) * n_nodes + np.maximum(first, second))[first != second])
    pairs, rows, kept = np.column_stack(np.divmod(keys, n_nodes)), factors.tocsr(), [np.zeros(0, bool)]
    weighted = rows @ weights.tocsr()
    size = max(_CELLS_AT_A_TIME * n_nodes // weighted.nnz, 1)
    for start in range(0, len(pairs), size):
        part = pairs[start : start + size]
        drawn = -np.expm1(-_OVERSAMPLING * (weighted[part[:, 0]] * rows[part[:, 1]]).sum(axis=1))
        kept.append(rng.random(len(part)) * drawn < link_probabilities(model, state, part))
    return pairs[np.concatenate(kept)]


def _bound(model: Blockmodel, state: State) -> tuple[sp.csc_array, sp.coo_array]:
    """F and W. In the assortative models, W is diagonal and F's last column is for the background."""
    shares, strengths = sp.csc_array(state.memberships, dtype=np.float64), state.strengths.astype(np.float64)
    if model.likelihood == "full":
        return shares, sp.coo_array(expit(strengths))
    factors = sp.hstack([shares, np.ones((shares.shape[0], 1))], format="csc")
    if not model.has_corrections:
        return factors, sp.diags_array(np.r_[expit(strengths[0]), model.background], format="coo")
    # σ(x) ≤ e^(βx) for any β from 0 to 1. Each column takes the β that gives the fewest draws.
    groups = np.arange(model.n_groups + 1).repeat(np.diff(factors.indptr))
    halves = state.corrections[factors.indices] + np.r_[strengths[0], 0][groups] / 2
    masses = [np.bincount(groups, factors.data * np.exp(power * halves)) for power in _POWERS]
    factors.data *= np.exp(_POWERS[np.argmin(masses, axis=0)][groups] * halves)
    return factors, sp.eye_array(model.n_groups + 1, format="coo")


def _draw_nodes(factors: sp.csc_array, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A node for each of `columns`, in proportion to its entry there."""
    totals = np.r_[0, factors.data.cumsum()]
    points = rng.uniform(totals[factors.indptr[columns]], totals[factors.indptr[columns + 1]])
    return factors.indices[np.searchsorted(totals[1:-1], points, "right")].astype(np.int64)
