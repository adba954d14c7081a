"""Hard negative sampling: non-links that mostly look like links, drawn at known rates."""

from typing import Any

import numpy as np

from fastrel.graph.splits import PairNumbers
from fastrel.models.links.topology import Pairs, Topology
from fastrel.models.links.walks import LINKED, THREE_STEPS, TWO_STEPS


class NegativeSampler:
    """About `count` pairs: uniform ones, the ends of short walks, and nodes that share one of `cells`.

    Uniform pairs alone would hardly ever hold one of those that compete for the top of the ranking.
    """

    def __init__(self, structure: Topology, cells: np.ndarray | None, count: int) -> None:
        self.structure, self.cells, self.numbers = structure, cells, PairNumbers(structure.graph)
        graph, is_hub = structure.graph, structure.is_hub
        self.plain_entries = np.flatnonzero(~(is_hub[structure.tails] | is_hub[structure.neighbours]))
        shares = np.array(
            [
                3,
                3 * (graph.n_edges > 0 and not graph.bipartite),
                2 * (len(self.plain_entries) > 0),
                cells is not None,
                graph.n_edges > 0 and graph.directed,
            ]
        )
        counts = np.ceil(count * shares / shares.sum()).astype(int)
        self.n_uniform, self.n_two_steps, self.n_three_steps, self.n_alike, self.n_linked = counts

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """M×2 positions, each pair in random order. Some are links, and some cannot be."""
        structure, graph = self.structure, self.structure.graph

        def step(nodes: np.ndarray) -> np.ndarray:
            return structure.neighbours[structure.starts[nodes] + rng.integers(structure.degrees[nodes])]

        middles, entries = (
            rng.choice(structure.tails, self.n_two_steps),
            rng.choice(self.plain_entries, self.n_three_steps),
        )
        linked = rng.choice(len(structure.tails), self.n_linked)
        drawn: list[Any] = [
            self.numbers.pairs(rng.integers(self.numbers.count, size=self.n_uniform)).T,
            (step(middles), step(middles)),
            (step(structure.tails[entries]), step(structure.neighbours[entries])),
            (structure.tails[linked], structure.neighbours[linked]),
        ]
        if self.cells is not None:
            members, sizes = np.argsort(self.cells, kind="stable"), np.bincount(self.cells)
            nodes = rng.integers(graph.n_nodes, size=self.n_alike)
            cells = self.cells[nodes]
            drawn.append((nodes, members[sizes.cumsum()[cells] - 1 - rng.integers(sizes[cells])]))
        return rng.permuted(np.hstack(drawn).T, axis=1)

    def rates(self, pairs: Pairs) -> np.ndarray:
        """How often `draw` gives each pair on average: in its order if links have one, else in either."""
        graph, n_ends = self.structure.graph, max(len(self.structure.tails), 1)
        rates = np.full(len(pairs.given), self.n_uniform / (2 * self.numbers.count))
        rates += self.n_two_steps / n_ends * pairs.walks[:, TWO_STEPS]
        rates += self.n_three_steps / max(len(self.plain_entries), 1) * pairs.walks[:, THREE_STEPS]
        if self.cells is not None:
            first, second = self.cells[pairs.given.T]
            rates += (first == second) * self.n_alike / (graph.n_nodes * np.bincount(self.cells)[first])
        return rates + self.n_linked / n_ends * pairs.walks[:, LINKED] if graph.directed else 2 * rates
