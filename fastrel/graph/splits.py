"""Held-out links and non-links, for scoring link prediction."""

from dataclasses import dataclass

import numpy as np

from fastrel.graph.graph import Graph


@dataclass(frozen=True)
class LinkSplit:
    """`train` has every node. The pairs are M×2 ids in random order, labelled 1 for a link and 0 for none."""

    train: Graph
    test_pairs: np.ndarray
    test_labels: np.ndarray
    validation_pairs: np.ndarray
    validation_labels: np.ndarray


class PairNumbers:
    """Numbers a graph's unordered pairs from 0: all of them, or those across a bipartite graph's sides."""

    def __init__(self, graph: Graph) -> None:
        n_nodes = graph.n_nodes
        sides = np.zeros(n_nodes, dtype=np.int8) if graph.sides is None else graph.sides
        self._nodes = np.argsort(sides, kind="stable")
        self._ranks = np.argsort(self._nodes)
        # In that order, each node pairs with all the nodes from its first partner on.
        self._first_partners = np.arange(1, n_nodes + 1, dtype=np.int64)
        if graph.bipartite:
            self._first_partners = np.where(sides[self._nodes], n_nodes, np.count_nonzero(sides == 0))
        self._starts = np.concatenate([[0], np.cumsum(n_nodes - self._first_partners)])
        self.count = int(self._starts[-1])

    def of(self, pairs: np.ndarray) -> np.ndarray:
        first, second = self._ranks[pairs.T]
        low = np.minimum(first, second)
        return self._starts[low] + np.maximum(first, second) - self._first_partners[low]

    def pairs(self, numbers: np.ndarray) -> np.ndarray:
        low = np.searchsorted(self._starts, numbers, side="right") - 1
        return self._nodes[np.column_stack([low, numbers - self._starts[low] + self._first_partners[low]])]


def split_graph(
    graph: Graph, test: float, validation: float, random_state: int | None, by: str = "random"
) -> LinkSplit:
    if test + validation >= 1:
        raise ValueError(
            f"test and validation add up to {test + validation:g}, which leaves no training link"
        )
    rng = np.random.default_rng(random_state)
    numbers = PairNumbers(graph)
    by_time = by == "time"
    if by_time and (graph.events is None or graph.times is None):
        raise ValueError("by='time' needs a graph with times: pass times= to Graph, or time= to read_graph")
    rows = graph.events if by_time and graph.events is not None else graph
    linked, first_rows, pair_of_row = np.unique(
        numbers.of(rows.links), return_index=True, return_inverse=True
    )
    # A negative link is neither a tie to be found nor a non-link.
    ties = np.arange(len(linked))
    if rows.weights is not None and graph.signed:
        ties = ties[np.bincount(pair_of_row, rows.weights < 0) == 0]
    n_test, n_validation = (max(round(share * len(ties)), int(share > 0)) for share in (test, validation))
    n_held, n_free = n_test + n_validation, numbers.count - len(linked)
    if by_time and graph.times is not None and n_held <= len(ties):
        held, n_test, start = _latest_pairs(ties, graph.times[first_rows[ties]], n_test, n_validation)
        n_held, train = len(held), graph.with_events(graph.times < start)
        if train.n_edges == 0:
            raise ValueError(
                "no link is earlier than those to hold out: the graph has too few distinct times"
            )
    if n_held > min(len(ties), n_free):
        raise ValueError(
            f"cannot hold out {n_held} links and as many non-links: "
            f"the graph has {len(ties)} linked pairs and {n_free} others"
        )
    if not by_time:
        held = ties[rng.choice(len(ties), n_held, replace=False)]
        is_kept = np.ones(len(linked), dtype=bool)
        is_kept[held] = False
        train = graph.with_links(is_kept[pair_of_row])
    links = rows.links[first_rows[held]]
    # The i-th unlinked pair comes after all the links that have at most i unlinked pairs before them.
    free = rng.choice(n_free, n_held, replace=False)
    non_links = numbers.pairs(free + np.searchsorted(linked - np.arange(len(linked)), free, side="right"))
    # The order of a pair's two ends must not tell its label.
    non_links.sort(axis=1)
    if graph.directed:
        both_ways = (np.bincount(pair_of_row)[held] > 1) & (not by_time)
        links = np.where((both_ways & (rng.random(n_held) < 0.5))[:, None], links[:, ::-1], links)
        non_links = rng.permuted(non_links, axis=1)
    if graph.sides is not None and graph.directed:
        turned = graph.sides[non_links[:, 0]] != graph.sides[links[:, 0]]
        non_links[turned] = non_links[turned, ::-1]

    def labelled(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        pairs = np.concatenate([links[rows], non_links[rows]])
        order = rng.permutation(len(pairs))
        return graph.nodes[pairs[order]], (order < len(pairs) // 2).astype(np.int64)

    return LinkSplit(train, *labelled(slice(n_test)), *labelled(slice(n_test, None)))


def _latest_pairs(
    pairs: np.ndarray, first_times: np.ndarray, n_test: int, n_validation: int
) -> tuple[np.ndarray, int, float]:
    """The pairs to hold out, latest first; how many of them are for the test; and when the earliest began.

    Pairs that began at one time stay together, so that nothing is known of a time before it comes.
    """
    order = np.argsort(-first_times, kind="stable")
    falling = first_times[order]

    def with_equal_times(count: int) -> int:
        return int(np.count_nonzero(falling >= falling[min(count, len(falling)) - 1])) if count else 0

    n_test = with_equal_times(n_test)
    n_held = with_equal_times(n_test + n_validation)
    return pairs[order[:n_held]], n_test, falling[n_held - 1] if n_held else np.inf
