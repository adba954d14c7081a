"""Hard negative sampling: non-links that mostly look like links, drawn at known rates."""

from typing import Any

import numpy as np

from fastrel.graph.splits import PairNumbers
from fastrel.linalg.rows import unit_rows
from fastrel.models.links.topology import Pairs, Topology
from fastrel.models.links.walks import LINKED, THREE_STEPS, TWO_STEPS


class NegativeSampler:
    """About `count` pairs: uniform ones, the ends of short walks, and nodes that share one of `cells`.

    With `weights`, some pairs are also drawn in proportion to the product of their ends' weights.
    Uniform pairs alone would hardly ever hold one of those that compete for the top of the ranking.
    """

    def __init__(
        self, structure: Topology, cells: np.ndarray | None, count: int, weights: np.ndarray | None = None
    ) -> None:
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
                3 * (graph.n_edges > 0 and weights is not None),
            ]
        )
        counts = np.ceil(count * shares / shares.sum()).astype(int)
        self.n_uniform, self.n_two_steps, self.n_three_steps, self.n_alike, self.n_linked = counts[:-1]
        self.n_weighted = counts[-1]
        if weights is not None and self.n_weighted:
            # The chances of the two ends, which a two-mode graph takes from its two sides.
            sides = np.ones((2, 1)) if graph.sides is None else graph.sides == np.c_[0:2]
            self.chances = unit_rows(sides * (weights + 1e-9), 1)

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
            nodes = rng.integers(graph.n_nodes, size=self.n_alike)
            drawn.append((nodes, _from_same_cell(nodes, self.cells, rng)))
        if self.n_weighted:
            drawn.append([rng.choice(graph.n_nodes, self.n_weighted, p=end) for end in self.chances])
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
        if self.n_weighted:
            first, second = self.chances.T[pairs.given.T]
            rates += self.n_weighted * (first * second[:, ::-1]).mean(axis=1)
        return rates + self.n_linked / n_ends * pairs.walks[:, LINKED] if graph.directed else 2 * rates


class NewNodeSampler:
    """About `count` pairs of one of `nodes` and a partner: any node, one by degree, or one from its cell."""

    def __init__(self, structure: Topology, cells: np.ndarray, count: int, nodes: np.ndarray) -> None:
        self.is_directed, self.cells, self.nodes = structure.graph.directed, cells, nodes
        self.n_alike, self.n_others = count // 3, count - count // 3
        weights = structure.degrees + structure.degrees.mean() + 1e-9
        self.chances = weights / weights.sum()

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        nodes = rng.choice(self.nodes, self.n_alike + self.n_others)
        alike = _from_same_cell(nodes[: self.n_alike], self.cells, rng)
        partners = np.r_[alike, rng.choice(len(self.cells), self.n_others, p=self.chances)]
        return rng.permuted(np.column_stack([nodes, partners]), axis=1)

    def rates(self, pairs: Pairs) -> np.ndarray:
        cells = self.cells[pairs.given]
        alike = self.n_alike * (cells[:, :1] == cells[:, 1:]) / np.bincount(self.cells)[cells]
        as_partner = alike + self.n_others * self.chances[pairs.given]
        rates = (as_partner * np.isin(pairs.given[:, ::-1], self.nodes)).sum(axis=1) / len(self.nodes)
        return rates / 2 if self.is_directed else rates


def _from_same_cell(nodes: np.ndarray, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    members, sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
    return members[sizes.cumsum()[cells[nodes]] - 1 - rng.integers(sizes[cells[nodes]])]
