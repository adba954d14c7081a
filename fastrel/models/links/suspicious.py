"""Spurious link detection by cross-fitting: each known link is scored as if it were a missing one."""

import numpy as np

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


def likelihood_ratios(
    folds: list[RandomFold], described: list[DescribedFold], rng: np.random.Generator
) -> np.ndarray:
    """For each link, how many times likelier a link is on its pair than on a random pair.

    Half the folds train the classifier that scores the other half, so no link is scored by one that saw it.
    """
    ratios = np.ones(sum(fold.size for fold in folds))
    for half in (0, 1):
        if (classifier := learn([table for table, _ in described[1 - half :: 2]], rng)) is not None:
            for fold, (_, descriptions) in zip(folds[half::2], described[half::2], strict=True):
                ratios[fold.rows] = np.exp(classifier.log_odds(descriptions).clip(-80, 80))
    return ratios


def chance_of_being_real(ratios: np.ndarray, spurious: float) -> np.ndarray:
    """By Bayes' rule, if the share `spurious` of the graph's links fell on random pairs."""
    return 1 - saturated(spurious / ratios)
