"""Cold-start link prediction: nodes that have features and no links, as if all their links were missing."""

import numpy as np

from fastrel.models.links.classifier import PairClassifier
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Topology
from fastrel.models.links.training import PairScorer


def chance_of_being_new(structure: Topology) -> float:
    """That an unlinked node is new. The others lost their only link with the missing ones, or have none."""
    n_unlinked = np.count_nonzero(structure.is_unlinked)
    n_linked = len(structure.degrees) - n_unlinked
    return min(SETTINGS.max_new_nodes * n_linked / max(n_unlinked, 1), 1)


def with_new_nodes(
    probabilities: np.ndarray, pairs: np.ndarray, scorer: PairScorer, classifier: PairClassifier
) -> np.ndarray:
    """Mix into the `probabilities` of pairs with an unlinked end those that hold if it is a new node."""
    structure = scorer.structure
    rows = np.flatnonzero(structure.is_unlinked[pairs].any(axis=1))
    rows = rows[structure.open_pairs.contains(pairs[rows])]
    if_new = 1 / (1 + np.exp(-scorer.log_odds(classifier, pairs[rows]).clip(-80, 30)))
    probabilities[rows] += chance_of_being_new(structure) * (if_new - probabilities[rows])
    return probabilities
