"""Supervised link prediction: training tables from folds of held-out links, and scores for new pairs."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from fastrel._backends.threads import map_threads
from fastrel.graph import Graph
from fastrel.models.links.classifier import PairClassifier
from fastrel.models.links.folds import Fold
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Pairs, Topology
from fastrel.ranking import Proposer, from_links
from fastrel.ranking.structure import Score

DEFAULT_MISSING = SETTINGS.default_missing
_N_TASKS, _PAIRS_PER_TASK = 16, (1 << 12, 1 << 15)

Describer = Callable[[Pairs], list[np.ndarray]]
Describe = Callable[[Topology, np.random.Generator], list[Describer]]


class PairScorer:
    """Describes and scores the pairs of one graph. Each describer gives some columns for each pair."""

    def __init__(self, structure: Topology, describers: list[Describer]) -> None:
        self.structure, self.describers = structure, describers
        self.describe(np.zeros((1, 2), np.int64))  # fills the caches before threads share them

    def proposers(self, classifier: PairClassifier | None) -> list[Proposer]:
        """Those that follow the links, and those of the describers that have any."""
        by_links = from_links(self.structure, partial(self.probabilities, classifier, DEFAULT_MISSING))
        return by_links + [
            found for part in self.describers if hasattr(part, "proposers") for found in part.proposers()
        ]

    def describe(self, pairs: Pairs | np.ndarray) -> np.ndarray:
        pairs = pairs if isinstance(pairs, Pairs) else Pairs(self.structure, pairs)
        columns = [part for describer in self.describers for part in describer(pairs)]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def probabilities(
        self, classifier: PairClassifier | None, missing: float, pairs: np.ndarray
    ) -> np.ndarray:
        """For M×2 positions, if the graph lacks the share `missing` of all links. A known tie has 1."""
        structure = self.structure
        density = (structure.graph.n_edges + 1) / max(structure.open_pairs.count, 1)

        def of_part(part: np.ndarray) -> np.ndarray:
            is_open, probabilities = structure.open_pairs.contains(part), np.empty(len(part))
            probabilities[~is_open] = structure.is_tie(part[~is_open])
            expected: Any = density
            if classifier is not None and is_open.any():
                expected = np.exp(classifier.log_odds(self.describe(part[is_open])).clip(-80, 80))
            probabilities[is_open] = saturated(expected * (missing / (1 - missing)))
            return probabilities

        return self._in_tasks(of_part, pairs)

    def log_odds(self, classifier: PairClassifier, pairs: np.ndarray) -> np.ndarray:
        return self._in_tasks(lambda part: classifier.log_odds(self.describe(part)), pairs)

    def _in_tasks(self, score: Score, pairs: np.ndarray) -> np.ndarray:
        """Pairs that share their node of higher degree share the walks from it, and so go to one task."""
        ranks, scores = self.structure.ranks, np.empty(len(pairs))
        busier = np.maximum(ranks[pairs[:, 0]], ranks[pairs[:, 1]]) % len(ranks)
        order = np.argsort((busier * 2**16 // len(ranks)).astype(np.uint16), kind="stable")  # a radix sort
        size = int(np.clip(len(pairs) // _N_TASKS + 1, *_PAIRS_PER_TASK))

        def run(start: int) -> None:
            rows = order[start : start + size]
            scores[rows] = score(pairs.take(rows, axis=0))

        map_threads(run, range(0, len(pairs), size))
        return scores


def saturated(expected: np.ndarray) -> np.ndarray:
    """Expected counts as probabilities. Those near or above 1 are squashed below it, and keep their order."""
    excess = np.maximum(expected - SETTINGS.saturation, 0)
    return np.minimum(expected, SETTINGS.saturation) + (1 - SETTINGS.saturation) * excess / (1 + excess)


class TrainingTable(NamedTuple):
    descriptions: np.ndarray
    is_link: np.ndarray
    log_rates: np.ndarray  # of drawing each pair as a non-link, for each link in the table
    log_scales: np.ndarray | float  # the number of links that the classifier's odds are to assume
    busier_ends: np.ndarray  # each pair's node of higher degree


class HeldOut(NamedTuple):
    """A fold, a scorer of the graph that it leaves, and the links that it hides."""

    fold: Fold
    scorer: PairScorer
    links: np.ndarray


class FoldBuilder:
    """Makes a training table for each fold. `describe` gives the describers of a fold's graph."""

    def __init__(self, graph: Graph | Topology, describe: Describe, cells: np.ndarray | None) -> None:
        self.whole = graph if isinstance(graph, Topology) else Topology(graph)
        self.describe, self.cells = describe, cells

    def table(self, fold: Fold, rng: np.random.Generator) -> TrainingTable:
        """The fold's hidden links, and non-links, all described without those links."""
        return self.sample(self.hold_out(fold, rng), fold.size, rng)

    def hold_out(self, fold: Fold, rng: np.random.Generator) -> HeldOut:
        graph, links = fold.split(self.whole)
        rest = Topology(graph, self.whole.is_hub)
        scorer = PairScorer(rest, self.describe(rest, rng))
        return HeldOut(fold, scorer, links[rest.open_pairs.contains(links)])

    def sample(self, held_out: HeldOut, count: int, rng: np.random.Generator) -> TrainingTable:
        """Up to `count` of the hidden links, and non-links in proportion."""
        fold, scorer, links = held_out
        rest, open_pairs = scorer.structure, scorer.structure.open_pairs
        chosen = rng.choice(links, count, replace=False) if count < len(links) else links
        n_negatives = max(SETTINGS.negatives_per_link * len(chosen), SETTINGS.min_negatives)
        negatives = fold.sampler(rest, self.cells, n_negatives)
        drawn = negatives.draw(rng)
        drawn = drawn[open_pairs.contains(drawn) & ~np.isin(open_pairs.keys(drawn), open_pairs.keys(links))]
        pairs = Pairs(rest, np.concatenate([chosen, drawn]))
        return TrainingTable(
            scorer.describe(pairs),
            np.arange(len(pairs.given)) < len(chosen),
            np.log(negatives.rates(pairs) / max(len(chosen), 1)),
            fold.log_scale(self.whole, rest, pairs.given),
            pairs.ordered[:, 0],
        )


def run_tasks(tasks: Iterable[Callable[[], Any]], at_a_time: int | None = None) -> list:
    """The tasks' results. They run side by side, each with one BLAS thread so that rounding never varies.

    `tasks` is read on the calling thread, without that limit, and only `at_a_time` ahead.
    """
    tasks, results = iter(tasks), []
    while batch := list(islice(tasks, at_a_time)):
        with threadpool_limits(1):
            results += map_threads(operator.call, batch)
    return results


def learn(
    tables: list[TrainingTable], rng: np.random.Generator, *, folds_overlap: bool = False
) -> PairClassifier | None:
    """None if there is nothing to learn from: no links, or no non-links."""
    if all(table.is_link.all() for table in tables) or not any(table.is_link.any() for table in tables):
        return None
    columns = [(table.descriptions, table.is_link, table.log_rates + table.log_scales) for table in tables]
    descriptions, is_link, log_rates = map(np.concatenate, zip(*columns, strict=True))
    is_first = None
    nodes = np.concatenate([table.busier_ends for table in tables])
    if folds_overlap and np.ptp(
        nodes
    ):  # a busy node's links then recur, so calibration holds out whole nodes
        _, nodes, counts = np.unique(nodes, return_inverse=True, return_counts=True)
        is_first = np.argsort(np.argsort(counts, kind="stable"))[nodes] % 2 == 0
    return PairClassifier.fit(descriptions, is_link, log_rates, rng, is_first=is_first)
