"""The search for one level's best partition: a start from modularity, then rounds of splits and merges."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import cycle

import numpy as np

from fastrel.models.sbm.assortative.division import finest_groups
from fastrel.models.sbm.assortative.parts import whole
from fastrel.models.sbm.general.clusters import communities_within, undirected_arcs, undirected_layers
from fastrel.models.sbm.general.collapse import collapse
from fastrel.models.sbm.general.moves import (
    anneal,
    merge,
    move_clusters,
    prune,
    split_in_two,
    split_into_communities,
)
from fastrel.models.sbm.general.network import ranks
from fastrel.models.sbm.general.objective import with_priors
from fastrel.models.sbm.general.partition import Partition, Problem
from fastrel.models.sbm.general.splits import by_degree, by_spectrum, by_walks, contrasted
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import renumber_by_size


def search(problem: Problem, start: np.ndarray | None = None) -> Partition:
    """The best partition found. It is no worse than a `start` that keeps to the problem's constraints."""
    if start is not None:
        return _search_from(problem, start, is_given=True)
    if problem.n_groups is None:
        return _search_from(problem, _first_labels(problem))
    # At a fixed number, groups that are cut in two and groups that are fused would keep each other so.
    free = search(replace(problem, objective=with_priors(problem.objective, True), n_groups=None))
    if free.n_groups >= problem.n_groups:
        return _search_from(problem, free.labels)
    if free.n_groups > problem.families.max() + 1:
        best = _search_from(problem, free.labels)
        token = max(2, SETTINGS.token_share * len(free.labels) / problem.n_groups)
        if _smallest(best) >= min(token, _smallest(free)):
            return best
    # The description is shortest if groups that the graph does not support are single nodes.
    unpriced = replace(problem, objective=with_priors(problem.objective, False))
    starts = [free.labels]
    if problem.sides is None and len(problem.network.ends) and free.n_groups < SETTINGS.few_groups:
        starts.append(_communities(free))
    return reduce(_better, (_search_from(unpriced, labels) for labels in starts))


def _smallest(partition: Partition) -> int:
    return int(np.bincount(ranks(partition.labels)).min())


def _search_from(problem: Problem, labels: np.ndarray, is_given: bool = False) -> Partition:
    labels = ranks(ranks(labels).astype(np.int64) * (problem.families.max() + 1) + problem.families)
    while labels.max() + 1 < (problem.n_groups or 0):
        labels = halved(problem, labels)
    if is_given:
        given = Partition(problem, labels)
        anneal(given, 3)
        best = _better(given, _settle(problem, given.labels))
    else:
        best = _settle(problem, labels)
    best = _improve(best)
    if problem.n_groups is None:
        best = _second_opinions(best)
    annealed = Partition(problem, best.labels)
    _cool(annealed, 15)
    return _better(best, annealed)


def revise(problem: Problem, labels: np.ndarray) -> Partition:
    """One turn of each way, for a partition whose problem keeps changing. The result is no worse."""
    best = Partition(problem, labels)
    anneal(best, 2)
    return reduce(_attempt, _ways(problem), best)


def _first_labels(problem: Problem) -> np.ndarray:
    """Communities by modularity. They are few enough that their B×B counts do not outnumber the arcs."""
    blocks, labels = problem.network, np.arange(problem.network.n_nodes)
    most = np.sqrt(len(blocks.ends))
    resolution = SETTINGS.start_resolution
    while True:
        clusters = communities_within(blocks, None, resolution, problem.rng)
        labels, blocks, resolution = clusters[labels], collapse(blocks, clusters), resolution / 2
        closed = np.diff(blocks.starts) == 0
        if np.count_nonzero(~closed) <= most:
            break
    # Nothing links small components, so they are pooled by their mean degree.
    pooled = closed & (blocks.volumes * most <= problem.objective.n_links)
    pools = np.log2(1 + blocks.volumes / blocks.sizes).astype(np.int64)
    return np.where(pooled, blocks.n_nodes + pools, np.arange(blocks.n_nodes))[labels]


def halved(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """Cut every group, at random where its members look alike."""
    halves = by_spectrum(problem.network, labels, problem.rng)
    uncut = np.bincount(labels, halves) % np.bincount(labels) == 0
    return ranks(2 * labels + np.where(uncut[labels], problem.rng.random(len(labels)) < 0.5, halves))


def _settle(problem: Problem, labels: np.ndarray) -> Partition:
    """Move nodes and merge groups in turn until next to no merge is left, then cool."""
    partition = Partition(problem, labels)
    while True:
        anneal(partition, 2, SETTINGS.warm, 1.0)
        problem.on_step()
        n_groups, partition = partition.n_groups, merge(partition) or partition
        if partition.n_groups >= SETTINGS.settled * n_groups and problem.n_groups in (
            None,
            partition.n_groups,
        ):
            _cool(partition, 5)
            return partition


def _cool(partition: Partition, n_sweeps: int) -> None:
    anneal(partition, n_sweeps, 1 - 1 / n_sweeps)
    move_clusters(partition)
    anneal(partition, 2)


def _ways(problem: Problem) -> list[Callable[[np.ndarray], np.ndarray]]:
    """The ways to propose other groups than those of some labels."""
    network, rng = problem.network, problem.rng

    def halving(cut: Callable, **options: bool) -> Callable[[np.ndarray], np.ndarray]:
        return lambda labels: split_in_two(problem, labels, cut(network, labels, rng, **options))

    ways: list[Callable] = [
        partial(split_into_communities, problem),
        halving(by_spectrum),
        halving(by_degree),
    ]
    if problem.objective.real:
        ways += [halving(by_spectrum, weighed=True), halving(by_degree, weighed=True)]
    if network.n_layers > 1 and len(network.ends):
        largest = np.argsort(-problem.objective.layer_links)[
            : min(network.n_layers - 1, SETTINGS.tried_layers)
        ]

        def by_layer(cut: Callable, layer: int) -> Callable[[np.ndarray], np.ndarray]:
            return halving(lambda _, labels, rng: cut(contrasted(network, layer), labels, rng, weighed=True))

        ways += [by_layer(cut, layer) for layer in largest for cut in (by_spectrum, by_degree)]
    if problem.n_groups is None:
        ways.insert(0, lambda labels: prune(problem, labels, problem.families))
    return ways


def _faint_groups(best: Partition) -> np.ndarray:
    """Many groups at once, sharpened by the likelihood: of a faint pattern, no single cut pays for itself."""
    problem, labels = best.problem, ranks(best.labels)
    unpriced = replace(problem, objective=with_priors(problem.objective, False))
    for _ in range(int(np.ceil(np.log2(SETTINGS.few_groups / best.n_groups)))):
        trial = Partition(unpriced, 2 * labels + by_walks(problem.network, labels, problem.rng))
        anneal(trial, 5)
        labels = ranks(trial.labels)
    return labels


def _communities(best: Partition) -> np.ndarray:
    """The assortative model's groups. With so few counts to learn, it sees many faint groups sooner."""
    problem = best.problem
    graph, seed = whole(undirected_arcs(problem.network)), int(problem.rng.integers(2**31))
    if problem.network.n_layers > 1:
        layers = undirected_layers(problem.network)
        graph = layers.coupled(layers.best_couplings(seed))
    labels = finest_groups(graph, seed)
    return np.minimum(renumber_by_size(labels)[0], int(np.sqrt(len(problem.network.ends))))


def _second_opinions(best: Partition) -> Partition:
    """Few groups may mean a pattern that is too faint for the usual ways."""
    problem = best.problem
    best = _better(Partition(problem, problem.families), best)
    ways = [_faint_groups]
    if problem.sides is None and len(problem.network.ends):
        ways.append(_communities)
    for way in ways:
        if best.n_groups < SETTINGS.few_groups and problem.parents is None:
            labels = ranks(way(best))
            if prune(problem, labels, problem.families).max() >= best.n_groups:
                rival = _settle(problem, labels)
                best = _improve(rival) if _saves_much(best, rival) else _better(best, rival)
    return best


def _saves_much(holder: Partition, challenger: Partition) -> bool:
    return holder.length - challenger.length > SETTINGS.tolerance * max(abs(holder.length), 1)


def _improve(best: Partition) -> Partition:
    """Take the ways in turn, and stop when none of them saves much."""
    ways = _ways(best.problem)
    n_failures, turns = 0, cycle(ways)
    while n_failures < len(ways):
        before, best = best, _attempt(best, next(turns))
        n_failures = 0 if _saves_much(before, best) else n_failures + 1
    return best


def _attempt(best: Partition, way: Callable[[np.ndarray], np.ndarray]) -> Partition:
    labels = way(ranks(best.labels))
    best.problem.on_step()
    return best if labels.max() + 1 == best.n_groups else _better(best, _settle(best.problem, labels))


def _better(holder: Partition, challenger: Partition) -> Partition:
    """The cheaper of two partitions with an allowed number of groups; the holder on a tie."""
    wanted = holder.problem.n_groups
    costs = {holder: holder.length, challenger: challenger.length + 1e-6}  # rounding must not break a tie
    return min(costs, key=lambda one: (wanted not in (None, one.n_groups), costs[one]))
