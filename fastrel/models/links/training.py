"""Learn what missing links look like, from links that are hidden on purpose."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastrel._backends.threads import map_threads
from fastrel.graph import Graph
from fastrel.models.links.network import Network
from fastrel.models.links.noise import Noise
from fastrel.models.links.products import from_links
from fastrel.models.links.ranking import OpenPairs, Proposer
from fastrel.models.links.structure import Pairs, Structure

DEFAULT_MISSING = 0.1
NOISE_PER_LINK, _MIN_NOISE = 6, 200
_PAIRS_AT_A_TIME = 1 << 15
_DEGREE_CLASSES = 5
_BEND = 0.9

Describer = Callable[[Pairs], list[np.ndarray]]
Describe = Callable[[Structure, np.random.Generator], list[Describer]]


class View:
    """One graph as a link model sees it: each describer gives some columns for each pair."""

    def __init__(self, structure: Structure, describers: list[Describer]) -> None:
        self.structure, self.describers = structure, describers
        self.describe(
            Pairs(structure, np.zeros((1, 2), np.int64))
        )  # fills the caches before threads share them

    @cached_property
    def open_pairs(self) -> OpenPairs:
        return OpenPairs(self.structure)

    def proposers(self, network: Network | None) -> list[Proposer]:
        """Those that follow the links, and those of the describers that have any."""
        by_links = from_links(self.structure, partial(self.probabilities, network, DEFAULT_MISSING))
        return by_links + [
            found for part in self.describers if hasattr(part, "proposers") for found in part.proposers()
        ]

    def describe(self, pairs: Pairs) -> np.ndarray:
        columns = [part for describer in self.describers for part in describer(pairs)]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def probabilities(self, network: Network | None, missing: float, pairs: np.ndarray) -> np.ndarray:
        """For M×2 positions, if the graph lacks the share `missing` of all links. A known link has 1."""
        graph = self.structure.graph
        probabilities = self.open_pairs.is_linked(pairs).astype(np.float64)
        is_open = self.open_pairs.contains(pairs)
        pairs = pairs[is_open]
        if network is None:
            expected = np.full(len(pairs), (graph.n_edges + 1) / max(self.open_pairs.count, 1))
        else:
            expected = np.exp(self._log_odds(network, pairs).clip(-80, 80))
        expected *= missing / (1 - missing)
        # The expected number of links on a pair, bent just before one so that it stays below and in order.
        excess = np.maximum(expected - _BEND, 0)
        probabilities[is_open] = np.minimum(expected, _BEND) + (1 - _BEND) * excess / (1 + excess)
        return probabilities

    def _log_odds(self, network: Network, pairs: np.ndarray) -> np.ndarray:
        # Pairs with the same better linked node share the work of spreading from it.
        order = np.argsort(self.structure.ranks[pairs].max(axis=1))
        log_odds = np.empty(len(pairs))

        def score(start: int) -> None:
            rows = order[start : start + _PAIRS_AT_A_TIME]
            log_odds[rows] = network.log_odds(self.describe(Pairs(self.structure, pairs[rows])))

        map_threads(score, range(0, len(pairs), _PAIRS_AT_A_TIME))
        return log_odds


class Lesson(NamedTuple):
    table: np.ndarray
    is_link: np.ndarray
    log_rates: np.ndarray


def draw_folds(
    graph: Graph, share: float, most: int, enough: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Up to `most` disjoint sets of about `share` of the rows of `graph.links`, until `enough` are drawn."""
    size = int(np.clip(share * graph.n_edges, 1, enough))
    n_folds = min(most, graph.n_edges // size, -(-enough // size))
    return list(rng.choice(graph.n_edges, (n_folds, size), replace=False))


class Teacher:
    """Makes lessons from one graph. `describe` gives the describers of that graph less the hidden links."""

    def __init__(self, graph: Graph, describe: Describe, cells: np.ndarray | None) -> None:
        self.whole, self.describe, self.cells = Structure(graph), describe, cells
        self.open_pairs = OpenPairs(self.whole)

    def lesson(self, hidden: np.ndarray, rng: np.random.Generator) -> Lesson:
        """The `hidden` rows of the graph's links, and non-links, all described without those links."""
        graph = self.whole.graph
        rest = Structure(
            graph.with_links(np.bincount(hidden, minlength=graph.n_edges) == 0), self.whole.is_hub
        )
        noise = Noise(rest, self.cells, max(NOISE_PER_LINK * len(hidden), _MIN_NOISE))
        links, drawn = graph.links[hidden], noise.draw(rng)
        pairs = Pairs(rest, np.concatenate([links, drawn[self.open_pairs.contains(drawn)]]))
        # With these rates, the network's odds count missing links as if there were one for each known link.
        log_rates = np.log(noise.rates(pairs) * graph.n_edges / len(links))
        log_rates += _thinning(self.whole.degrees, rest.degrees, links, pairs.given)
        table = View(rest, self.describe(rest, rng)).describe(pairs)
        return Lesson(table, np.arange(len(table)) < len(links), log_rates)


def learn(lessons: list[Lesson], rng: np.random.Generator) -> Network | None:
    """None if there is nothing to learn from: no links, or no non-links."""
    if all(lesson.is_link.all() for lesson in lessons):
        return None
    table, is_link, log_rates = map(np.concatenate, zip(*lessons, strict=True))
    return Network.fit(table, is_link, log_rates, rng)


def _thinning(degrees: np.ndarray, thinned: np.ndarray, links: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """How much likelier each pair is a link in the whole graph than in the fold, by the degrees of its ends.

    Hiding many links at once leaves more nodes with few, which is then a weaker sign of a missing one.
    """

    def counts(values: np.ndarray) -> np.ndarray:
        return np.bincount(np.minimum(values, _DEGREE_CLASSES - 1).ravel(), minlength=_DEGREE_CLASSES) + 1

    gains = counts(degrees[links] - 1) / counts(degrees) * counts(thinned) / counts(thinned[links])
    return np.log(gains)[np.minimum(thinned[pairs], _DEGREE_CLASSES - 1)].sum(axis=1)
