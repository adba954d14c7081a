"""Supervised link prediction: training tables from folds of held-out links, and scores for new pairs."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastrel._backends.threads import map_threads
from fastrel.graph import Graph
from fastrel.models.links.classifier import PairClassifier
from fastrel.models.links.negatives import NegativeSampler
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Pairs, Topology
from fastrel.ranking import OpenPairs, Proposer, from_links

DEFAULT_MISSING = 0.1
_PAIRS_AT_A_TIME = 1 << 15

Describer = Callable[[Pairs], list[np.ndarray]]
Describe = Callable[[Topology, np.random.Generator], list[Describer]]


class PairScorer:
    """Describes and scores the pairs of one graph. Each describer gives some columns for each pair."""

    def __init__(self, structure: Topology, describers: list[Describer]) -> None:
        self.structure, self.describers = structure, describers
        # Fill the caches before threads share them.
        self.describe(Pairs(structure, np.zeros((1, 2), np.int64)))

    @cached_property
    def open_pairs(self) -> OpenPairs:
        return OpenPairs(self.structure)

    def proposers(self, classifier: PairClassifier | None) -> list[Proposer]:
        """Those that follow the links, and those of the describers that have any."""
        by_links = from_links(self.structure, partial(self.probabilities, classifier, DEFAULT_MISSING))
        return by_links + [
            found for part in self.describers if hasattr(part, "proposers") for found in part.proposers()
        ]

    def describe(self, pairs: Pairs) -> np.ndarray:
        columns = [part for describer in self.describers for part in describer(pairs)]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def probabilities(
        self, classifier: PairClassifier | None, missing: float, pairs: np.ndarray
    ) -> np.ndarray:
        """For M×2 positions, if the graph lacks the share `missing` of all links. A known link has 1."""
        graph = self.structure.graph
        probabilities = self.open_pairs.is_linked(pairs).astype(np.float64)
        is_open = self.open_pairs.contains(pairs)
        pairs = pairs[is_open]
        if classifier is None:
            expected = np.full(len(pairs), (graph.n_edges + 1) / max(self.open_pairs.count, 1))
        else:
            expected = np.exp(self._log_odds(classifier, pairs).clip(-80, 80))
        expected *= missing / (1 - missing)
        # The expected number of links on a pair, squashed so that it stays below 1 and in order.
        excess = np.maximum(expected - SETTINGS.saturation, 0)
        probabilities[is_open] = np.minimum(expected, SETTINGS.saturation) + (
            1 - SETTINGS.saturation
        ) * excess / (1 + excess)
        return probabilities

    def _log_odds(self, classifier: PairClassifier, pairs: np.ndarray) -> np.ndarray:
        # Pairs that share their node of higher degree share the walks from it.
        order = np.argsort(self.structure.ranks[pairs].max(axis=1))
        log_odds = np.empty(len(pairs))

        def score(start: int) -> None:
            rows = order[start : start + _PAIRS_AT_A_TIME]
            log_odds[rows] = classifier.log_odds(self.describe(Pairs(self.structure, pairs[rows])))

        map_threads(score, range(0, len(pairs), _PAIRS_AT_A_TIME))
        return log_odds


class TrainingTable(NamedTuple):
    descriptions: np.ndarray
    is_link: np.ndarray
    log_rates: np.ndarray  # of drawing each pair as a non-link


def draw_folds(
    graph: Graph, share: float, most: int, enough: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Up to `most` disjoint sets of about `share` of the rows of `graph.links`, until `enough` are drawn."""
    size = int(np.clip(share * graph.n_edges, 1, enough))
    n_folds = min(most, graph.n_edges // size, -(-enough // size))
    return list(rng.choice(graph.n_edges, (n_folds, size), replace=False))


class FoldBuilder:
    """Makes a training table for each fold. `describe` gives the describers of a fold's graph."""

    def __init__(self, graph: Graph, describe: Describe, cells: np.ndarray | None) -> None:
        self.whole, self.describe, self.cells = Topology(graph), describe, cells
        self.open_pairs = OpenPairs(self.whole)

    def table(self, hidden: np.ndarray, rng: np.random.Generator) -> TrainingTable:
        """The `hidden` rows of the graph's links, and non-links, all described without those links."""
        graph = self.whole.graph
        rest = Topology(
            graph.with_links(np.bincount(hidden, minlength=graph.n_edges) == 0), self.whole.is_hub
        )
        negatives = NegativeSampler(
            rest, self.cells, max(SETTINGS.negatives_per_link * len(hidden), SETTINGS.min_negatives)
        )
        links, drawn = graph.links[hidden], negatives.draw(rng)
        pairs = Pairs(rest, np.concatenate([links, drawn[self.open_pairs.contains(drawn)]]))
        # Scaled so that the classifier's odds assume one missing link for each known link.
        log_rates = np.log(negatives.rates(pairs) * graph.n_edges / len(links))
        log_rates += _degree_correction(self.whole.degrees, rest.degrees, links, pairs.given)
        table = PairScorer(rest, self.describe(rest, rng)).describe(pairs)
        return TrainingTable(table, np.arange(len(table)) < len(links), log_rates)


def learn(tables: list[TrainingTable], rng: np.random.Generator) -> PairClassifier | None:
    """None if there is nothing to learn from: no links, or no non-links."""
    if all(fold.is_link.all() for fold in tables):
        return None
    table, is_link, log_rates = map(np.concatenate, zip(*tables, strict=True))
    return PairClassifier.fit(table, is_link, log_rates, rng)


def _degree_correction(
    degrees: np.ndarray, thinned: np.ndarray, links: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """How much likelier each pair is a link in the whole graph than in the fold, by the degrees of its ends.

    Hiding links leaves more nodes of low degree, so in a fold a low degree says less about a missing link.
    """

    def counts(values: np.ndarray) -> np.ndarray:
        return (
            np.bincount(
                np.minimum(values, SETTINGS.degree_classes - 1).ravel(), minlength=SETTINGS.degree_classes
            )
            + 1
        )

    gains = counts(degrees[links] - 1) / counts(degrees) * counts(thinned) / counts(thinned[links])
    return np.log(gains)[np.minimum(thinned[pairs], SETTINGS.degree_classes - 1)].sum(axis=1)
