"""Single nodes' moves within an era: a hidden Markov chain for each, smoothed by forward–backward."""

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from fastrel._memory import require_memory
from fastrel.models.tracking.changes import Era
from fastrel.models.tracking.settings import SETTINGS


def follow_nodes(era: Era, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each period and each of `nodes`, its likeliest group and the probability of that."""
    span, n_periods = era.span, len(era.periods)
    n_bytes = 5 * 8 * n_periods * len(nodes) * SETTINGS.n_options
    require_memory(n_bytes, "tracking these nodes", "take longer periods")
    scores = [span.scores(period)[nodes] for period in era.periods]
    fitted, sizes = span.labels[nodes], np.bincount(span.labels + 1)[1:]
    options, rows = _options(sum(scores), fitted, sizes), np.arange(len(nodes))
    cells = rows.repeat(options.shape[1]), options.ravel()
    logs = np.stack([score[cells].reshape(options.shape) for score in scores])
    priors = softmax(np.log(sizes[options] + 0.5), axis=1)

    # The model may know more than the links do, such as features, so a node that stays keeps its group.
    pooled = logs.sum(axis=0) + np.log(priors)
    logs[:, :, 0] += np.where(fitted >= 0, pooled.max(axis=1) - pooled[:, 0] + 1e-3, 0) / n_periods

    likelihoods, rate = softmax(logs, axis=2), SETTINGS.first_move_rate
    for _ in range(SETTINGS.n_rate_steps if n_periods > 1 else 1):
        posterior, rate = _smoothed(likelihoods, priors, max(rate, SETTINGS.least_move_rate))
    return options[rows, posterior.argmax(axis=2)], posterior.max(axis=2)


def _options(scores: sp.csr_array, fitted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A row of groups for each node: the fitted one, those that score best, and then the largest."""
    n_nodes, largest = len(fitted), np.argsort(-sizes, kind="stable")[: SETTINGS.n_options]
    known, n_options = np.flatnonzero(fitted >= 0), len(largest)
    cells = (
        np.r_[known, np.arange(n_nodes).repeat(n_options)],
        np.r_[fitted[known], np.tile(largest, n_nodes)],
    )
    bonuses = np.r_[np.full(len(known), np.inf), np.full(n_nodes * n_options, 1e-9)]
    scores = scores + sp.csr_array((bonuses, cells), scores.shape)
    order = np.lexsort((-scores.data, np.arange(n_nodes).repeat(np.diff(scores.indptr))))
    return scores.indices[order][scores.indptr[:-1, None] + np.arange(n_options)]


def _smoothed(likelihoods: np.ndarray, priors: np.ndarray, rate: float) -> tuple[np.ndarray, float]:
    """The posterior if a node draws its group afresh at this `rate`, and the rate that it expects."""
    beliefs, totals = np.empty_like(likelihoods), np.empty((*likelihoods.shape[:2], 1))
    expected = priors
    for period, likelihood in enumerate(likelihoods):
        totals[period] = (expected * likelihood).sum(axis=1, keepdims=True)
        beliefs[period] = expected * likelihood / totals[period]
        expected = (1 - rate) * beliefs[period] + rate * priors
    later, n_moves = np.ones_like(priors), 0.0
    for period in range(len(likelihoods) - 1, 0, -1):
        later *= likelihoods[period] / totals[period]
        moved = rate * (later * priors).sum(axis=1, keepdims=True)
        later, n_moves = (1 - rate) * later + moved, n_moves + moved.mean()
        beliefs[period - 1] *= later
    return np.minimum(beliefs, 1), n_moves / max(len(likelihoods) - 1, 1)
