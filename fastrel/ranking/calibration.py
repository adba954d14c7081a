"""Histogram binning with isotonic regression: from a model's link scores to the chance of a missing link."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from fastrel.ranking.search import Search
from fastrel.ranking.settings import SETTINGS
from fastrel.ranking.structure import OpenPairs, Score

_LEAST_SCORE = 1e-30


class FoldScores(NamedTuple):
    """Log scores from a model that was fitted without some links."""

    hidden: np.ndarray  # of those links
    unlinked: np.ndarray  # of a sample of the pairs that the whole graph does not link
    weights: np.ndarray  # how many such pairs each stands for


def score_fold(
    score: Score, search: Search, hidden: np.ndarray, whole: OpenPairs, rng: np.random.Generator
) -> FoldScores:
    """The sample has all the best pairs, which `search` finds in the fold, and random ones below them."""
    pairs, best = search.best_pairs(score, min(len(hidden), SETTINGS.max_searched))
    drawn = whole.sample(SETTINGS.n_random_pairs, rng)
    others = score(drawn)
    others, best = others[others < best.min(initial=np.inf)], best[whole.contains(pairs)]
    weights = np.r_[np.ones(len(best)), np.full(len(others), whole.count / max(len(drawn), 1))]
    gap = -np.log1p(-SETTINGS.missing)  # the fold has fewer links, so its scores are lower by this much
    return FoldScores(_log(score(hidden)) + gap, _log(np.r_[best, others]) + gap, weights)


class Calibration(NamedTuple):
    """A rising curve through (log score, log chance), which is proportional below its first point."""

    scores: np.ndarray
    chances: np.ndarray

    @classmethod
    def fit(cls, folds: list[FoldScores]) -> "Calibration":
        """In each bin of scores, the chance is the number of hidden links over that of unlinked pairs."""
        if not sum(len(fold.unlinked) for fold in folds):  # nothing to learn from, so the model is believed
            return cls(np.zeros(1), np.log([SETTINGS.missing]))
        hidden, unlinked, weights = map(np.concatenate, zip(*folds, strict=True))
        edges = _edges(np.sort(hidden), np.sort(unlinked))
        bins = np.searchsorted(edges, unlinked, "right")
        n_links = np.bincount(np.searchsorted(edges, hidden, "right"), minlength=len(edges) + 1)
        n_pairs = np.bincount(bins, weights)
        centres = np.log(np.bincount(bins, weights * np.exp(unlinked)) / n_pairs)
        chances = isotonic_regression(n_links / n_pairs, weights=n_pairs).x
        return cls(centres, np.log(np.minimum(chances, SETTINGS.max_chance)))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        logs = _log(scores)
        chances = np.exp(np.interp(logs, self.scores, self.chances) + np.minimum(logs - self.scores[0], 0))
        return chances * np.exp(SETTINGS.least_slope * logs)


def _edges(hidden: np.ndarray, unlinked: np.ndarray) -> np.ndarray:
    """Rising edges of bins, from sorted scores. Bins narrow towards both ends, but hold enough pairs."""
    edges: list[float] = []
    n_hidden, n_unlinked, least = len(hidden), len(unlinked), SETTINGS.min_bin
    while (size := max(least, min(len(hidden) - n_hidden, n_hidden) // 2)) < n_hidden and least < n_unlinked:
        edge = min(hidden[n_hidden - size], unlinked[n_unlinked - least])
        n_hidden, n_unlinked = int(np.searchsorted(hidden, edge)), int(np.searchsorted(unlinked, edge))
        if min(n_hidden, n_unlinked) >= least:
            edges.append(edge)
    return np.array(edges[::-1])


def _log(scores: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(scores, _LEAST_SCORE))
