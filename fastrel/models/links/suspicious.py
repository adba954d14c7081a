"""Spurious link detection by cross-fitting: each known link is scored as if it were a missing one."""

import numpy as np
from scipy.optimize import isotonic_regression

from fastrel.models.links.folds import RandomFold
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.training import FoldBuilder, TrainingTable, learn, saturated

DescribedFold = tuple[
    TrainingTable, np.ndarray
]  # pairs to train on, and the descriptions of all hidden links


def covering_folds(n_links: int, n_folds: int, rng: np.random.Generator) -> list[RandomFold]:
    """Folds that hide each link exactly once."""
    return [RandomFold(rows) for rows in np.array_split(rng.permutation(n_links), n_folds) if len(rows)]


def describe_hidden(builder: FoldBuilder, fold: RandomFold, rng: np.random.Generator) -> DescribedFold:
    held_out, whole = builder.hold_out(fold, rng), builder.whole
    count = -(-fold.size * SETTINGS.enough_links // whole.graph.n_edges)
    # Scaled to one link for each open pair, the odds are a likelihood ratio against a random pair.
    table = builder.sample(held_out, count, rng)._replace(log_scales=np.log1p(whole.open_pairs.count))
    return table, held_out.scorer.describe(held_out.links)


def rank_links(
    folds: list[RandomFold], described: list[DescribedFold], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The links' rows, least likely first; and how many times commoner their scores are among random pairs.

    Half the folds train the classifier that scores the other half, so no pair is scored by one that saw it.
    """
    scores, null_scores, null_weights = np.zeros(sum(fold.size for fold in folds)), [], []
    for half in (0, 1):
        if (classifier := learn([table for table, _ in described[1 - half :: 2]], rng)) is None:
            return np.arange(len(scores)), np.ones(len(scores))
        for fold, (table, descriptions) in zip(folds[half::2], described[half::2], strict=True):
            scores[fold.rows] = classifier.log_odds(descriptions)
            null_scores.append(classifier.log_odds(table.descriptions[~table.is_link]))
            null_weights.append(np.exp(-table.log_rates[~table.is_link]))
    return np.argsort(scores, kind="stable"), _density_ratios(
        scores, np.concatenate(null_scores), np.concatenate(null_weights)
    )


def _density_ratios(scores: np.ndarray, null_scores: np.ndarray, null_weights: np.ndarray) -> np.ndarray:
    """The null's density over that of `scores` at each of them, lowest first, by isotonic regression.

    This is Grenander's estimator, as used for local false discovery rates. The classifier's own
    odds are extrapolated where links are rare. These ratios average 1 at most, as true ones must.
    """
    levels, counts = np.unique(scores, return_counts=True)
    masses = np.bincount(np.searchsorted(levels, null_scores), null_weights, len(levels) + 1)
    ratios = masses[:-1] / masses.sum() * len(scores) / counts
    return isotonic_regression(ratios, weights=counts, increasing=False).x.repeat(counts)


def chance_of_being_real(ratios: np.ndarray, spurious: float) -> np.ndarray:
    """By Bayes' rule, if the share `spurious` of the graph's links fell on random pairs."""
    return 1 - saturated(spurious * ratios)
