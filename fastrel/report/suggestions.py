"""The likeliest missing links, each with what speaks for it in a reader's terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from fastrel.linalg import scaled_features
from fastrel.linalg.rows import unit_rows
from fastrel.models.base import GroupModel
from fastrel.plot.colours import value_codes, value_text
from fastrel.plot.names import shortened
from fastrel.report.network import PageNetwork

_N_LINKS, _N_CONTACTS, _N_VALUES = 20, 3, 2
_RARE = 0.25  # a value that two nodes share is worth naming if at most this share of all nodes has it
_ALIKE, _N_SAMPLED = 0.9, 2000  # features are alike if more so than in this share of so many random pairs


@dataclass(frozen=True)
class Suggestion:
    """`ends` are positions in the graph."""

    ends: tuple[int, int]
    probability: float
    reasons: str

    @property
    def chance(self) -> str:
        if self.probability < 0.095:
            return f"1 in {float(f'{1 / max(self.probability, 1e-6):.2g}'):,.0f}"
        return f"{min(self.probability, 0.99):.0%}"


def suggestions(model: GroupModel, network: PageNetwork) -> list[Suggestion]:
    table = model.top_links(_N_LINKS)
    if table.empty:
        return []
    pairs, reasons = model.graph_.pair_positions(table), _Reasons(network, model.labels_)
    return [
        Suggestion((first, second), probability, reasons.of(first, second))
        for (first, second), probability in zip(pairs.tolist(), table["probability"], strict=True)
    ]


class _Reasons:
    """Facts about a pair that a reader can check. They are not the model's own arithmetic."""

    def __init__(self, network: PageNetwork, labels: np.ndarray) -> None:
        self.network, self.labels, self.adjacency = network, labels, network.graph.adjacency(np.int8)

    def of(self, first: int, second: int) -> str:
        found = [self._contacts(first, second), self._values(first, second), self._features(first, second)]
        if second in self._neighbours(first):
            found.insert(0, "There is a link the other way")
        if self.labels[first] == self.labels[second]:
            found.append("They are in the same group")
        if not any(found):
            degrees = self.network.degrees[[first, second]]
            found = [f"Their groups link, and they have {degrees[0]:,} and {degrees[1]:,} links"]
        return " ".join(f"{reason}." for reason in found if reason)

    def _neighbours(self, node: int) -> np.ndarray:
        return self.adjacency.indices[slice(*self.adjacency.indptr[node : node + 2])]

    def _contacts(self, first: int, second: int) -> str:
        names, near = self.network.names, self._neighbours(first)
        if self.network.graph.bipartite:  # the two sides share no contacts, so it looks one step further
            peers = np.intersect1d(self.adjacency[near].indices, self._neighbours(second))
            lead = (
                f"{shortened(names[second], 30)} is linked to {len(peers):,} with a contact in common with "
            )
            return f"{lead}{shortened(names[first], 30)}" if len(peers) else ""
        shared = np.intersect1d(near, self._neighbours(second))
        best = shared[np.argsort(self.network.numbers[shared])[:_N_CONTACTS]]
        listed = ", ".join(shortened(names[node], 30) for node in best)
        rest = f" and {len(shared) - len(best):,} more" * (len(shared) > len(best))
        return (
            f"{len(shared):,} shared contact{'s' * (len(shared) > 1)}: {listed}{rest}" if len(shared) else ""
        )

    def _values(self, first: int, second: int) -> str:
        shared = []
        for name, (codes, counts) in self._value_counts.items():
            if codes[first] == codes[second] >= 0 and counts[codes[first]] <= _RARE * len(codes):
                value = shortened(value_text(self.network.columns[name].iloc[first]), 30)
                shared.append((counts[codes[first]], f"{value_text(name)} {value}"))
        return f"Both have {' and '.join(text for _, text in sorted(shared)[:_N_VALUES])}" if shared else ""

    def _features(self, first: int, second: int) -> str:
        if self._directions is None:
            return ""
        share = np.mean(self._chance_cosines < self._cosines([first], [second]))
        return (
            f"Their features are more alike than in {min(share, 0.99):.0%} of pairs"
            if share >= _ALIKE
            else ""
        )

    @cached_property
    def _value_counts(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        columns = {name: value_codes(column)[0] for name, column in self.network.columns.items()}
        return {name: (codes, np.bincount(codes[codes >= 0])) for name, codes in columns.items()}

    @cached_property
    def _directions(self) -> np.ndarray | sp.csr_array | None:
        """Each node's features at unit length."""
        features = self.network.graph.features
        scaled = None if features is None else scaled_features(features)
        return None if scaled is None or scaled.shape[1] < 2 else unit_rows(scaled)

    @cached_property
    def _chance_cosines(self) -> np.ndarray:
        return self._cosines(*np.random.default_rng(0).integers(len(self.labels), size=(2, _N_SAMPLED)))

    def _cosines(self, firsts: np.ndarray | list[int], seconds: np.ndarray | list[int]) -> np.ndarray:
        assert self._directions is not None
        return (self._directions[firsts] * self._directions[seconds]).sum(axis=1)
