"""Cold-start link prediction: nodes that have features and no links, as if all their links were missing."""

from functools import partial

import numpy as np
from scipy.special import expit

from fastrel.models.links.features import FeatureSimilarity
from fastrel.models.links.folds import node_folds
from fastrel.models.links.topology import Topology, describe_degrees
from fastrel.models.links.training import Describer, FoldBuilder, PairScorer, learn, run_tasks


class NewNodeScorer:
    """A classifier of pairs that is trained on folds in which some nodes lose all their links."""

    def __init__(self, whole: Topology, similarity: FeatureSimilarity, rng: np.random.Generator) -> None:
        def describe(rest: Topology, _: np.random.Generator) -> list[Describer]:
            return _describers(FeatureSimilarity(similarity.features, rest))

        builder, folds = FoldBuilder(whole, describe, similarity.features.cells), node_folds(whole, rng)
        tasks = (partial(builder.table, *task) for task in zip(folds, rng.spawn(len(folds)), strict=True))
        self.classifier = learn(run_tasks(tasks), rng)
        self.scorer = PairScorer(whole, _describers(similarity))

    def overwrite(self, probabilities: np.ndarray, pairs: np.ndarray) -> None:
        """Replace the probabilities of those of the M×2 positions whose first node has no link."""
        structure = self.scorer.structure
        is_new = structure.is_unlinked[pairs[:, 0]] & structure.open_pairs.contains(pairs)
        if self.classifier is not None:
            probabilities[is_new] = expit(self.scorer.log_odds(self.classifier, pairs[is_new]).clip(-80, 30))


def _describers(similarity: FeatureSimilarity) -> list[Describer]:
    return [describe_degrees, similarity, similarity.features.compare]
