"""The steps of a search: annealing nodes, moving clusters, merging groups and splitting them."""

from dataclasses import replace

import numpy as np

from fastrel.models.sbm.general.clusters import communities_within, tight_clusters
from fastrel.models.sbm.general.network import ranks
from fastrel.models.sbm.general.partition import Partition, Problem
from fastrel.models.sbm.general.sweep import Rule
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import per_group


def shortlist_rule(problem: Problem, n_linked: int = 0, n_alike: int = 3) -> Rule:
    """The shortlists go by links alone, so with real weights they are longer."""
    factor = 3 if problem.objective.real else 1
    return Rule(n_linked * factor, n_alike * factor)


def anneal(partition: Partition, n_sweeps: int, hot: float = 0.0, cold: float = 0.0) -> None:
    """Sweep while the temperature falls. At 1 the nodes follow the posterior; at 0 they are greedy."""
    rule = shortlist_rule(partition.problem)
    for temperature in np.linspace(hot, cold, n_sweeps).tolist():
        partition.sweep(rule._replace(temperature=temperature, reach=SETTINGS.sure_margin * temperature))


def move_clusters(partition: Partition) -> None:
    """Move ever larger clusters as one: a clique's members cannot leave their group one at a time."""
    problem, members = partition.problem, np.arange(partition.network.n_nodes)
    rule = shortlist_rule(problem, 2, 3)
    while partition.n_groups > 1 and (
        found := tight_clusters(partition.network, partition.labels, problem.rng)
    ):
        clusters, blocks = found
        members = clusters[members]
        partition.use(blocks, per_group(partition.labels, clusters))
        partition.sweep(rule)
        partition.sweep(rule)
    partition.use(problem.network, partition.labels[members])


def merge_pass(
    blocks: Problem, kin: np.ndarray, n_merges: int, forced: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Make up to `n_merges` merges in a grouped problem. Returns labels, and what each node paid."""
    whole = Partition(blocks, np.arange(len(kin)), kin)
    before, rule = whole.labels.copy(), shortlist_rule(blocks, 4, 4)._replace(merging=True)
    whole.find_margins(rule)
    order = np.argsort(whole.margins, kind="stable")[: 2 * n_merges]  # both partners may list a merge
    whole.order = order[np.isfinite(whole.margins[order])].astype(np.uint32)
    # Each is priced again when its turn comes, and must still be as good as the worst on the list.
    worst = whole.margins[whole.order].max(initial=-np.inf)
    limit = min(float(np.nextafter(worst, np.inf)), np.inf if forced else rule.threshold)
    whole.sweep(rule._replace(threshold=limit, reach=limit, fewest_groups=len(kin) - n_merges))
    return ranks(whole.labels), np.where(whole.labels == before, 0, -whole.margins)


def merge(partition: Partition) -> Partition | None:
    """Make the best of the merges that pay, or that `n_groups` calls for. None if there are none."""
    problem, n_groups = partition.problem, partition.n_groups
    goal = max(n_groups - max(1, int(n_groups * SETTINGS.merged_at_once)), problem.n_groups or 1)
    if goal == n_groups:
        return None
    members, forced = ranks(partition.labels), problem.n_groups is not None
    blocks = problem.grouped(members)
    while True:
        n_left = blocks.network.n_nodes
        labels, _ = merge_pass(blocks, blocks.families, n_left - goal, forced)
        if labels.max() + 1 <= (goal + n_groups) // 2 or (
            labels.max() + 1 >= SETTINGS.settled * n_left and not forced
        ):
            break
        members, blocks = labels[members], blocks.grouped(labels)
    return Partition(blocks, labels).refine(problem, members) if labels.max() + 1 < n_groups else None


def prune(problem: Problem, labels: np.ndarray, kin: np.ndarray, credit: float = 0.0) -> np.ndarray:
    """Merge all groups that are `kin`, best first, and keep the parts of that tree that pay as a whole.

    The pieces of a large group each fit its noise, so that no two of them merge at a gain, though all do.
    Each merge is charged `credit` on top of its cost.
    """
    blocks, kin = replace(problem.grouped(labels), n_groups=None), per_group(kin, labels)
    kept, branch, n_kin = np.arange(len(kin)), np.arange(len(kin)), len(np.unique(kin))
    whole, best = np.zeros(len(kin)), np.zeros(len(kin))  # each branch's cost if all merged, and as `kept`
    while (n_left := len(kin) - n_kin) > 0:
        n_merges = n_left if n_left <= n_kin else max(1, int(n_left * SETTINGS.merged_at_once))
        merged, paid = merge_pass(blocks, kin, n_merges, forced=True)
        whole = np.bincount(merged, whole + paid) + credit * (np.bincount(merged) - 1)
        best, branch = np.bincount(merged, best).astype(float), merged[branch]
        kept = np.where((whole < best)[branch], per_group(kept, branch)[branch], kept)
        best, blocks, kin = np.minimum(best, whole), blocks.grouped(merged), per_group(kin, merged)
    return ranks(kept)[labels]


def split_in_two(problem: Problem, labels: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Trade nodes between each group's `halves`, and join again those that come nowhere near paying."""
    trial = Partition(problem, 2 * labels + halves, kin=labels)
    anneal(trial, 3)
    # A split may owe what the counts of one more group cost: moves between the other groups often repay that.
    n_groups = int(labels.max()) + 1
    credit = n_groups * np.log1p(problem.objective.n_links / n_groups**2)
    return prune(problem, ranks(trial.labels), labels, credit)


def split_into_communities(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """Cut each group into its own communities, as many of them as pay."""
    found = tight_clusters(problem.network, labels, problem.rng)
    if found is None:
        return labels
    clusters, blocks = found
    communities = communities_within(blocks, per_group(labels, clusters), 1.0, problem.rng)
    return prune(problem, communities[clusters], labels)
