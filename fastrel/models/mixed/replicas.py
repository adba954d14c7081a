"""Doubt about the groups, from short chains that each start at a partition of their own.

A fit's chain stays near its start, even where the start is only noise, so its own draws are overconfident.
Independent replicas differ as much as the groups are in doubt. Each one's start is found without some of
the links, or all would find the same accidents of the graph.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from fastrel.graph import Graph
from fastrel.models.mixed.fitting import FitPlan, start_sampler
from fastrel.models.mixed.settings import SETTINGS
from fastrel.models.mixed.start import default_model, starting_partition
from fastrel.partition import match_groups
from fastrel.sampling.chain import Stream, chain_streams
from fastrel.sampling.methods import Size
from fastrel.sampling.votes import chances_of_votes


class Draw(NamedTuple):
    labels: np.ndarray  # in the fit's numbers
    shares: np.ndarray  # each node's membership of the community that the fit gave it


class Replicas:
    """Of the fit by `plan` that put the nodes of a plain graph in `n_groups` communities.

    Nodes of its tiny pieces always keep their `labels`.
    """

    def __init__(self, graph: Graph, plan: FitPlan, labels: np.ndarray, n_groups: int) -> None:
        pieces = plan.pieces_of(graph)
        self.graph, self.labels = graph if pieces is None else pieces.core_of(graph), labels
        self.in_core = np.ones(len(labels), bool) if pieces is None else pieces.numbers < 0
        # The core's communities, and its labels among them.
        self.groups = np.setdiff1d(np.arange(n_groups), np.setdiff1d(labels, labels[self.in_core]))
        self.reference = np.searchsorted(self.groups, labels[self.in_core])
        quick: Any = {"n_chains": 1, "until_converged": False, "n_sweeps": SETTINGS.replica_burn_in}
        self.plan = plan._replace(sampler="cir", batch_size=None, **quick)

    def partitions(self, count: int, seed: int) -> np.ndarray:
        found = np.tile(self.labels, (count, 1))
        for stream in chain_streams(seed, min(count, SETTINGS.max_replicas)):
            rows = found[stream.number :: SETTINGS.max_replicas]
            for row, draw in zip(rows, self._draws(stream), strict=False):
                row[self.in_core] = self.groups[draw.labels]
        return found

    def confidences(self, own_shares: np.ndarray, seed: int) -> np.ndarray:
        """The chance that an independent replica gives each node its label."""
        chances = np.ones(len(self.labels))
        if len(self.groups) == 1:
            return chances
        votes, shares = np.zeros((2, SETTINGS.n_replicas, len(self.reference)))
        for stream in chain_streams(seed, SETTINGS.n_replicas):
            for _, draw in zip(range(SETTINGS.draws_per_replica), self._draws(stream), strict=False):
                votes[stream.number] += (draw.labels == self.reference) / SETTINGS.draws_per_replica
                shares[stream.number] += draw.shares / SETTINGS.draws_per_replica
        chances[self.in_core] = chances_of_votes(votes, shares, own_shares[self.in_core])
        if self.plan.n_groups and len(nodes := self._structureless(seed)):
            # Replicas agree on some of the noise, but no label there is better than a guess.
            chances[nodes] = np.bincount(self.labels[nodes])[self.labels[nodes]] / len(nodes)
        return chances.clip(0, 1)

    def _structureless(self, seed: int) -> np.ndarray:
        """The nodes of the largest component if its links support no groups, and otherwise none."""
        adjacency = self.graph.adjacency(np.int8)
        components = connected_components(adjacency, connection="strong")[1]
        nodes = np.flatnonzero(components == np.bincount(components).argmax())
        supported = starting_partition(self.plan.likelihood, adjacency, None, seed % 2**31)
        return nodes[:0] if np.ptp(supported[nodes]) else nodes

    def _draws(self, stream: Stream) -> Iterator[Draw]:
        """A node's label in a draw is its main community in the mean of a few states."""
        graph, plan, n_groups = self.graph, self.plan, len(self.groups)
        thinned = graph.with_links(stream.rng.random(graph.n_edges) > SETTINGS.replica_thinning)
        start = starting_partition(
            plan.likelihood, thinned.adjacency(np.int8), n_groups, stream.partition_seed
        )
        model = default_model(plan.likelihood, n_groups, Size.of(graph.n_nodes, graph.n_edges), plan.sampler)
        del thinned
        sampler, order = start_sampler(graph, model, plan, start, stream.rng)
        sampler.advance(SETTINGS.replica_burn_in, averaging=False)
        rows = np.argsort(order)
        while True:
            memberships: Any = 0
            for _ in range(SETTINGS.states_per_draw):
                sampler.advance(SETTINGS.sweeps_per_state, averaging=False)
                memberships = sampler.state().memberships / SETTINGS.states_per_draw + memberships
            labels = memberships.argmax(axis=1)[rows]
            numbers = _matched(labels, self.reference, n_groups)
            yield Draw(numbers[labels], memberships[rows, np.argsort(numbers)[self.reference]])


def _matched(labels: np.ndarray, reference: np.ndarray, n_groups: int) -> np.ndarray:
    """A permutation: each group's number in `reference`, or a spare one."""
    numbers = np.full(n_groups, -1)
    found = match_groups(labels, reference)
    numbers[: len(found)] = found
    numbers[numbers < 0] = np.setdiff1d(np.arange(n_groups), numbers)
    return numbers
