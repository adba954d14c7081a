"""Doubt about the groups, from short chains that each start at a partition of their own.

A fit's chain stays near its start, even where the start is only noise, so its own draws are overconfident.
Independent replicas differ as much as the groups are in doubt.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from fastrel.graph import Graph
from fastrel.models.mixed.fitting import FitPlan, start_sampler
from fastrel.models.mixed.settings import SETTINGS
from fastrel.models.mixed.start import starting_partition
from fastrel.ops.pairs import Blockmodel
from fastrel.partition import match_groups
from fastrel.sampling.chain import Stream, chain_streams

_N_BINS = 50


class Draw(NamedTuple):
    labels: np.ndarray  # in the fit's numbers
    shares: np.ndarray  # each node's membership of the community that the fit gave it


class Replicas(NamedTuple):
    """Of the fit that gave these `labels` to the plain links of `graph`."""

    graph: Graph
    model: Blockmodel
    plan: FitPlan
    labels: np.ndarray

    def partitions(self, count: int, seed: int) -> np.ndarray:
        found = np.empty((count, len(self.labels)), np.intp)
        for stream in chain_streams(seed, min(count, SETTINGS.max_replicas)):
            for row, draw in zip(
                found[stream.number :: SETTINGS.max_replicas], self._draws(stream), strict=False
            ):
                row[:] = draw.labels
        return found

    def confidences(self, own_shares: np.ndarray, seed: int) -> np.ndarray:
        """The chance that an independent replica gives each node its label.

        A few votes would be too coarse. So each replica's votes are predicted from the node's mean share in
        the fit and the other replicas, by isotonic regression over all nodes.
        """
        if self.model.n_groups == 1:
            return np.ones(len(self.labels))
        votes, shares = np.zeros((2, SETTINGS.n_replicas, len(self.labels)))
        for stream in chain_streams(seed, SETTINGS.n_replicas):
            for _, draw in zip(range(SETTINGS.draws_per_replica), self._draws(stream), strict=False):
                votes[stream.number] += (draw.labels == self.labels) / SETTINGS.draws_per_replica
                shares[stream.number] += draw.shares / SETTINGS.draws_per_replica
        others = (own_shares + shares.sum(axis=0) - shares) / SETTINGS.n_replicas
        bins = np.unique((_N_BINS * others).astype(np.int8).ravel(), return_inverse=True)[1]
        sizes = np.bincount(bins)
        centres, rates = (np.bincount(bins, values.ravel()) / sizes for values in (others, votes))
        chances = np.interp(others, centres, isotonic_regression(rates, weights=sizes).x)
        return chances.mean(axis=0).clip(0, 1)

    def _draws(self, stream: Stream) -> Iterator[Draw]:
        """A node's label in a draw is its main community over a few sweeps."""
        graph, model, plan = self.graph, self.model, self.plan._replace(sampler="cir", batch_size=None)
        start = starting_partition(
            model.likelihood, graph.adjacency(np.int8), model.n_groups, stream.partition_seed
        )
        plan = plan._replace(n_chains=1, until_converged=False, n_sweeps=SETTINGS.replica_burn_in)
        sampler, order = start_sampler(graph, model, plan, start, stream.rng)
        sampler.advance(SETTINGS.replica_burn_in, averaging=False)
        rows = np.argsort(order)
        while True:
            sampler.advance(SETTINGS.sweeps_per_draw, averaging=True)
            memberships: Any = sampler.take_average().memberships
            labels = memberships.argmax(axis=1)[rows]
            numbers = _matched(labels, self.labels, model.n_groups)
            yield Draw(numbers[labels], memberships[rows, np.argsort(numbers)[self.labels]])


def _matched(labels: np.ndarray, reference: np.ndarray, n_groups: int) -> np.ndarray:
    """A permutation: each group's number in `reference`, or a spare one."""
    numbers = np.full(n_groups, -1)
    found = match_groups(labels, reference)
    numbers[: len(found)] = found
    numbers[numbers < 0] = np.setdiff1d(np.arange(n_groups), numbers)
    return numbers
