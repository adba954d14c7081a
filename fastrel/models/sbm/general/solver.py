"""The general blockmodel of one graph: the tree of its groups, and draws from their posterior."""

from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from fastrel._backends.threads import map_threads
from fastrel.graph import Graph
from fastrel.graph.layers import has_layers, split_layers
from fastrel.models.sbm.general.collapse import collapse
from fastrel.models.sbm.general.hierarchy import fit_hierarchy
from fastrel.models.sbm.general.moves import anneal, merge_pass, shortlist_rule
from fastrel.models.sbm.general.network import Network, from_links, ranks
from fastrel.models.sbm.general.objective import level_length, make_objective, with_priors
from fastrel.models.sbm.general.partition import Partition, Problem
from fastrel.models.sbm.general.search import halved, search
from fastrel.models.sbm.scales import Merges
from fastrel.models.sbm.settings import SETTINGS
from fastrel.models.sbm.terms import POISSON, Terms
from fastrel.models.sbm.weights import weight_scores
from fastrel.partition import per_group


def network_of(graph: Graph, terms: Terms) -> Network:
    """Negative links are a layer of their own. Real weights are ranked within each layer."""
    layers, links, numbers, weight_model = [graph], graph.links, None, terms.weight_model
    if graph.signed or has_layers(graph):
        layers = [layer.graph for layer in split_layers(graph)]
        links = np.concatenate([layer.links for layer in layers])
        numbers = np.arange(len(layers)).repeat([layer.n_edges for layer in layers])
        if weight_model == "real" and all(len(np.unique(np.asarray(one.weights))) < 2 for one in layers):
            weight_model = None  # the weights are only signs
    counts = moments = None
    if weight_model == "real":
        moments = np.concatenate([weight_scores(layer, terms.degree_corrected) for layer in layers])
    elif weight_model == "counts":
        counts = np.concatenate([np.asarray(layer.weights) for layer in layers])
    return from_links(graph.n_nodes, links, graph.directed, counts, moments, numbers)


def problem_of(graph: Graph, terms: Terms) -> Problem:
    network = network_of(graph, terms)
    objective = make_objective(
        network, law=terms.law, priors=terms.priors, degree_corrected=terms.degree_corrected
    )
    return Problem(
        network, objective, np.random.default_rng(terms.seed), graph.sides if terms.two_sided else None
    )


def flat_length(graph: Graph, labels: np.ndarray, terms: Terms, priors: bool) -> float:
    """The description length of a partition, or without `priors` minus its log-likelihood."""
    problem = problem_of(graph, replace(terms, priors=priors, law=POISSON if priors else terms.law))
    return level_length(problem.objective, collapse(problem.network, ranks(labels)), True)


@dataclass
class Blockmodel:
    """Labels are for all nodes of the graph, and are numbered from 0 without gaps."""

    problem: Problem
    seed: int
    nested: bool = False

    def afresh(self, seed: int, priors: bool = True) -> "Blockmodel":
        objective = self.problem.objective if priors else with_priors(self.problem.objective, False)
        return replace(self, problem=replace(self.problem, objective=objective), seed=seed)

    def search(self, n_groups: int | None, start: np.ndarray | None = None) -> list[np.ndarray]:
        problem = replace(self._unconstrained(), n_groups=n_groups)
        labels = ranks(
            search(problem, None if start is None else start + 1).labels
        )  # new nodes share a group
        levels = fit_hierarchy(problem, labels) if self.nested else [labels]
        levels = list(accumulate(levels, lambda below, parents: parents[below]))
        if problem.sides is not None and not self.nested:
            levels.append(problem.families)
        return [levels[0], *levels]

    def refine(self, labels: np.ndarray, fixed: np.ndarray | None = None) -> np.ndarray:
        """Move the nodes that are not `fixed` greedily. Every group keeps its number and a member."""
        partition, names = self._partition(labels, fixed)
        anneal(partition, 5)
        return names[partition.labels]

    def sample(
        self,
        labels: np.ndarray,
        fixed: np.ndarray | None = None,
        n_samples: int = SETTINGS.n_samples,
        n_warm: int = 0,
    ) -> np.ndarray:
        """Rows of labels from Gibbs chains that start at `labels`, the first row. No group empties."""
        first, names = self._partition(labels, fixed)
        names = names.astype(np.min_scalar_type(len(names) - 1))
        samples = np.tile(names[first.labels], (n_samples, 1))
        rule = shortlist_rule(self.problem)._replace(temperature=1.0, reach=np.inf, sampling=True)
        # Sure nodes are visited less often. The schedule is fixed, so each chain keeps its law.
        first.find_margins(rule)
        everyone, margins = first.order, first.margins[first.order]
        unsure = everyone[(margins < SETTINGS.settled_margin) | np.isinf(margins)]
        n_chains = 1 if n_warm else SETTINGS.n_chains  # a long burn-in is not worth repeating

        def run(number: int) -> None:
            chain, rows = first.fork(self.seed + 1 + number), samples[1 + number :: n_chains]
            for step in range(-SETTINGS.burn_in - n_warm, len(rows) * SETTINGS.thinning - 1):
                chain.order = unsure if step % SETTINGS.settled_interval else everyone
                chain.sweep(rule)
                self.problem.on_step()
                if step >= 0 and step % SETTINGS.thinning == 0:
                    rows[step // SETTINGS.thinning] = names[chain.labels]

        map_threads(run, range(n_chains))
        return samples

    def merges(self, fine: np.ndarray, coarse: np.ndarray) -> Merges:
        """Agglomeration by the objective itself, cheapest first (Peixoto 2014)."""
        blocks, kin = replace(self._unconstrained(), sides=None).grouped(ranks(fine)), per_group(coarse, fine)
        names, pairs = np.arange(len(kin)), []
        while n_left := len(kin) - int(coarse.max()) - 1:
            merged, paid = merge_pass(blocks, kin, max(1, int(n_left * SETTINGS.merged_at_once)), forced=True)
            stayers_last = np.argsort(paid == 0, kind="stable")
            heads, order = (
                per_group(names[stayers_last], merged[stayers_last]),
                np.argsort(paid, kind="stable"),
            )
            pairs += [
                pair for pair in zip(names[order], heads[merged[order]], strict=True) if pair[0] != pair[1]
            ]
            names, blocks, kin = heads, blocks.grouped(merged), per_group(kin, merged)
        return Merges(np.array(pairs, np.int64).reshape(-1, 2), -np.log(np.arange(len(pairs), 0, -1)))

    def finer(self, labels: np.ndarray) -> np.ndarray:
        """Every group cut in two where the likelihood gains most, whatever the evidence."""
        problem, labels = self._unconstrained(), ranks(labels)
        while (halves := halved(problem, labels)).max() == labels.max():
            pass  # small groups are cut at random, which may fail
        unpriced = replace(
            problem, objective=with_priors(problem.objective, False), n_groups=int(halves.max()) + 1
        )
        trial = Partition(unpriced, halves, kin=labels)
        anneal(trial, 3)
        return trial.labels.astype(np.intp)

    def _unconstrained(self) -> Problem:
        """With new random numbers, so that no result depends on what was asked before."""
        return replace(self.problem, rng=np.random.default_rng(self.seed), n_groups=None)

    def _partition(self, labels: np.ndarray, fixed: np.ndarray | None) -> tuple[Partition, np.ndarray]:
        """The groups, ready to sweep, and the label of each."""
        problem = replace(self._unconstrained(), n_groups=int(labels.max()) + 1)
        if problem.sides is not None and (per_group(problem.sides, labels)[labels] != problem.sides).any():
            problem = replace(problem, sides=None)
        partition = Partition(problem, labels)
        if fixed is not None:
            partition.order = partition.order[~fixed]
        return partition, per_group(labels, partition.labels)
