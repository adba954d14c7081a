"""Approximate top-k link retrieval by candidate generation and re-ranking.

Cheap proposers name a few partners for each node, and the model scores those. Nodes whose latest partners
came near the top are asked again for four times as many, until none are left.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fastrel._backends.threads import map_threads
from fastrel._memory import require_memory
from fastrel.graph import Graph
from fastrel.graph.ids import distinct
from fastrel.ranking.settings import SETTINGS
from fastrel.ranking.structure import OpenPairs, Proposer, Score

_PAIRS_AT_A_TIME, _NODES_PER_TASK, _N_TASKS = 1 << 19, 2048, 16

Ranked = tuple[np.ndarray, np.ndarray]  # M×2 positions and their scores


def search_bytes(graph: Graph) -> float:
    """What a search and its proposers take of memory."""
    return (260 if graph.directed else 170) * graph.n_edges + 300 * graph.n_nodes


class Search:
    """Finds the pairs that a score puts highest. One of `proposers` must reach every partner in the end."""

    def __init__(self, proposers: list[Proposer], open_pairs: OpenPairs) -> None:
        self.proposers, self.open_pairs = proposers, open_pairs
        # Each batch has a fixed cost in proportion to N, so larger graphs get larger batches.
        self._pairs_at_a_time = max(_PAIRS_AT_A_TIME, open_pairs.n_nodes // 4)

    def best_pairs(self, score: Score, k: int) -> Ranked:
        """The best k of the whole graph, best first."""
        n_nodes = self.open_pairs.n_nodes
        k = self._affordable(min(k, self.open_pairs.count))
        nodes = np.arange(n_nodes)
        width = (
            SETTINGS.first_pairs // len(self.proposers) + SETTINGS.first_pairs_per_result * k
        ) // n_nodes + 1
        budget = min(n_nodes * width, SETTINGS.first_pairs) + SETTINGS.later_pairs_per_result * k
        keys, scores, seen = np.zeros(0, np.int64), np.zeros(0), _KeySet()

        def unseen(pairs: np.ndarray) -> np.ndarray:
            return seen.lacking(distinct(self.open_pairs.keys(pairs)))

        while len(nodes) and k:
            best_new = np.full(n_nodes, -np.inf)
            for proposed in self._proposals(nodes, width, unseen):
                seen.add(new := distinct(proposed))
                pairs = self.open_pairs.pairs(new)
                new_scores = score(pairs)
                np.maximum.at(best_new, pairs.ravel(), new_scores.repeat(2))
                keys, scores = np.r_[keys, new], np.r_[scores, new_scores]
                kept = _best(scores, keys, SETTINGS.margin * k + 100)
                keys, scores = keys[kept], scores[kept]
            if width >= n_nodes:
                break
            width *= 4
            if len(keys) >= k:
                # Many nodes may have nearly equal scores, as a hub's leaves do, so each round has a budget.
                nodes = np.flatnonzero(best_new > scores.min())
                nodes = np.sort(nodes[_best(best_new[nodes], nodes, budget // width + 1)])
        best = _best(scores, keys, k)
        best = best[np.lexsort((keys[best], -scores[best]))]
        pairs = self.open_pairs.pairs(keys[best])
        if not self.open_pairs.directed:
            pairs = np.where(self.open_pairs.sides[pairs[:, :1]] == 1, pairs[:, ::-1], pairs)
        return pairs, scores[best]

    def best_partners(self, score: Score, k: int, nodes: np.ndarray) -> Ranked:
        """The best k for each of `nodes`, which differ, in their order."""
        n_nodes = self.open_pairs.n_nodes
        k = min(k, n_nodes)
        self._affordable(k * len(nodes))
        width = max(
            SETTINGS.partners_per_result * k,
            SETTINGS.min_partners,
            SETTINGS.first_pairs // 10 // max(len(nodes), 1),
        )
        turns = np.zeros(n_nodes, np.int64)
        turns[nodes] = np.arange(len(nodes))
        found = [(np.zeros((0, 2), np.int64), np.zeros(0))]
        for keys in self._proposals(
            nodes, width, lambda pairs: distinct(pairs[:, 0] * n_nodes + pairs[:, 1])
        ):
            pairs = self.open_pairs.pairs(keys)
            scores = score(pairs)
            order = np.lexsort((-scores, turns[pairs[:, 0]]))
            asking = turns[pairs[order, 0]]
            order = order[np.arange(len(order)) - np.searchsorted(asking, asking) < k]
            found.append((pairs[order], scores[order]))
        return np.concatenate([pairs for pairs, _ in found]), np.concatenate([scores for _, scores in found])

    def _affordable(self, n_results: int) -> int:
        n_nodes = self.open_pairs.n_nodes
        n_seen = min(
            (n_results * SETTINGS.first_pairs_per_result + n_nodes) * len(self.proposers), n_nodes**2
        )
        n_bytes = 24 * n_seen + 100 * (n_results + min(self._pairs_at_a_time, n_nodes**2))
        require_memory(n_bytes, f"a list of {n_results:,} links", "ask for fewer")
        return n_results

    def _proposals(
        self, nodes: np.ndarray, width: int, as_keys: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Batches of candidates. Each task turns its own M×2 positions into keys."""
        width = min(width, self.open_pairs.n_nodes)

        def propose(part: np.ndarray) -> np.ndarray:
            partners = np.hstack([proposer(part, width, self.open_pairs) for proposer in self.proposers])
            return as_keys(
                np.column_stack([part.repeat((partners >= 0).sum(axis=1)), partners[partners >= 0]])
            )

        task = max(_NODES_PER_TASK, self.open_pairs.n_nodes // 256)
        for batch in _runs(nodes, max(self._pairs_at_a_time // (width * len(self.proposers)), 1)):
            yield np.concatenate(map_threads(propose, _runs(batch, min(task, -(-len(batch) // _N_TASKS)))))


class _KeySet:
    """Sorted runs, each under half as long as the one before, so that adding to a large set is cheap."""

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []

    def lacking(self, keys: np.ndarray) -> np.ndarray:
        for run in self._runs:
            keys = keys[run.take(np.searchsorted(run, keys), mode="clip") != keys]
        return keys

    def add(self, keys: np.ndarray) -> None:
        """They are sorted, and new."""
        while self._runs and len(self._runs[-1]) <= 2 * len(keys):
            keys = np.sort(np.r_[self._runs.pop(), keys], kind="stable")
        if len(keys):
            self._runs.append(keys)


def _runs(values: np.ndarray, size: int) -> list[np.ndarray]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def _best(scores: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """The rows of the highest scores, in no order. Of equal scores, the lowest keys win."""
    if not 0 < count < len(scores):
        return np.arange(min(count, len(scores)))
    last = np.partition(scores, -count)[-count]
    above, tied = np.flatnonzero(scores > last), np.flatnonzero(scores == last)
    return np.r_[above, tied[np.argsort(keys[tied], kind="stable")[: count - len(above)]]]
