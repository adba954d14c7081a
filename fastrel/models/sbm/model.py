"""The stochastic blockmodel as an estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from fastrel._checks import check_choice
from fastrel._memory import require_memory
from fastrel.graph import Graph
from fastrel.graph.values import dense_if_small
from fastrel.models.base import GroupModel
from fastrel.models.sbm.hierarchy import Levels, fit_hierarchy, nested_length
from fastrel.models.sbm.memory import fit_bytes, posterior_bytes
from fastrel.models.sbm.network import collapse, ranks
from fastrel.models.sbm.objective import BERNOULLI, POISSON, level_length, make_objective
from fastrel.models.sbm.partition import Partition, Problem
from fastrel.models.sbm.posterior import LinkOdds, block_totals, memberships, sample_partitions
from fastrel.models.sbm.search import search
from fastrel.models.sbm.weights import (
    behave_as_counts,
    choose_weight_model,
    loopless_length,
    network_of,
    noise_length,
)
from fastrel.partition import Labelling
from fastrel.partition.jit import compile_notice
from fastrel.ranking import Proposer, Structure
from fastrel.storage import stored

_OF_ONE_FIT = ("memberships_", "_samples", "_unsure", "_link_odds", "levels_", "log_likelihood_")


@dataclass(frozen=True)
class _Terms:
    """The options as they were at the fit, so that sampling later is not swayed by `set_params`."""

    weight_model: str | None
    law: int
    priors: bool
    degree_corrected: bool
    assortative: bool
    two_sided: bool
    seed: int

    def problem(self, graph: Graph) -> Problem:
        network = network_of(graph, self.weight_model)
        objective = make_objective(
            network,
            law=self.law,
            priors=self.priors,
            degree_corrected=self.degree_corrected,
            assortative=self.assortative,
        )
        return Problem(
            network, objective, np.random.default_rng(self.seed), graph.sides if self.two_sided else None
        )

    def loses_to_noise(self, graph: Graph, counted: Partition) -> bool:
        """Whether the groups found in counts only make up for weights that are not repeated links."""
        if graph.weights is None or counted.n_groups <= 1 + self.two_sided:
            return False
        present = graph.weights > 0
        linked, weights = graph.with_links(present), graph.weights[present]
        if behave_as_counts(linked.links, weights):
            return False
        return noise_length(replace(self, weight_model=None).problem(linked), weights) < loopless_length(
            counted
        )


class SBM(GroupModel):
    """The stochastic blockmodel: nodes of one group link alike. It finds no groups in noise.

    Parameters
    ----------
    n_groups : obeyed exactly; by default, the number that describes the graph most briefly.
    degree_corrected : let degrees vary freely within a group. Without it, groups also sort nodes by degree.
    assortative : look only for communities, whose members link to each other more than to the rest.
    nested : describe the groups by groups of groups, which lets large graphs have small groups.
    weight_model : "counts" of links, or "real" values with a distribution for each pair of groups.
        "auto" takes whole numbers as counts, unless noise describes them better than repeated links do.
    objective : "description_length", or "likelihood", which needs `n_groups`.
    distribution : of the links on a pair of nodes under the likelihood: "poisson", or, without degree
        correction, "bernoulli".
    random_state, device, n_threads, progress : as for every model. The fit runs on one CPU thread.

    Attributes
    ----------
    description_length_ : the nats that the graph and its groups take to describe.
    log_likelihood_ : with `objective="likelihood"`, its maximum.
    block_matrix_, degree_parameters_ : ω (K×K) and θ, where θ_a θ_b ω_kl links are expected from a in k to
        b in l. With degree correction θ sums to 1 in each group, so that ω counts links; without, θ is 1.
        For a directed graph θ is N×2: out, then in.
    levels_ : when nested, each node's group at each level, from `labels_` up to a single group.
    weight_model_ : "counts", "real" or None.

    Examples
    --------
    >>> from fastrel.datasets import planted_partition
    >>> graph, truth = planted_partition(600, 3)
    >>> SBM().fit(graph).n_groups_
    3
    """

    _uses_weights = True
    _uses_direction = True
    # With its samples stored, a loaded model runs no compiled loop.
    _stored = stored.fields(
        memberships_=None,
        _samples=stored.Indices("* N", "K"),
        _terms=stored.Record(_Terms),
        weight_model_=str | None,
        description_length_=float,
        log_likelihood_=stored.IfSet(float),
        block_matrix_=stored.Matrix("K K"),
        degree_parameters_=stored.Floats("N ..."),
        levels_=stored.IfSet(stored.Several(stored.Indices("N", "K"))),
    )

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        degree_corrected: bool = True,
        assortative: bool = False,
        nested: bool = False,
        weight_model: str = "auto",
        objective: str = "description_length",
        distribution: str = "poisson",
        random_state: int | None = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            n_groups, random_state=random_state, device=device, n_threads=n_threads, progress=progress
        )
        self.degree_corrected = degree_corrected
        self.assortative = assortative
        self.nested = nested
        self.weight_model = weight_model
        self.objective = objective
        self.distribution = distribution

    @cached_property
    def memberships_(self) -> np.ndarray | sp.csr_array:
        """N×K posterior probabilities, sampled around `labels_` when first asked for."""
        return memberships(self._samples)

    def predict_links(self, pairs: Any) -> np.ndarray:
        """The probability of a link for each row of M×2 ids, averaged over partitions from the posterior."""
        check_is_fitted(self, "labels_")
        return self._link_odds.averaged(self.graph_.pair_positions(pairs), self._samples, self._unsure)

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        return self._link_odds.proposers(self.memberships_)

    def _check_options(self) -> None:
        super()._check_options()
        for name in ("degree_corrected", "assortative", "nested"):
            check_choice(name, getattr(self, name), (True, False))
        check_choice("weight_model", self.weight_model, ("auto", "counts", "real"))
        check_choice("objective", self.objective, ("description_length", "likelihood"))
        check_choice("distribution", self.distribution, ("poisson", "bernoulli"))
        likelihood = self.objective == "likelihood"
        if likelihood and self.n_groups is None:
            raise ValueError("objective='likelihood' needs n_groups: the likelihood rises with every group")
        if likelihood and self.nested:
            raise ValueError("nested=True needs objective='description_length': a hierarchy is a prior")
        if self.distribution == "bernoulli" and (not likelihood or self.degree_corrected or self.assortative):
            raise ValueError(
                "distribution='bernoulli' needs objective='likelihood', degree_corrected=False "
                "and assortative=False"
            )

    def _fit(self, graph: Graph, init: Labelling | None = None) -> None:
        start = None if init is None else init.labels + 1  # the nodes that it leaves out share a group
        terms = _Terms(
            self._first_weight_model(graph),
            BERNOULLI if self.distribution == "bernoulli" else POISSON,
            self.objective != "likelihood",
            self.degree_corrected,
            self.assortative,
            two_sided=graph.bipartite and not self.assortative and self.n_groups != 1,
            seed=self._seed(),
        )
        with compile_notice(), self._progress(unit=" steps") as bar:
            self._terms, problem, labels = self._search(graph, terms, start, bar.update)
            self.weight_model_ = self._terms.weight_model
            levels = fit_hierarchy(problem, labels) if self.nested else [labels]
            self._set_levels(levels)
            self._set_scores(problem, levels)
        self._set_parameters(problem.network.degrees)

    def _first_weight_model(self, graph: Graph) -> str | None:
        if graph.weights is not None and self.distribution == "bernoulli":
            self._notify("the Bernoulli SBM does not use the links' weights: it fits the plain links")
            return None
        return choose_weight_model(graph, self.weight_model)

    def _search(
        self, graph: Graph, terms: _Terms, start: np.ndarray | None, on_step: Callable[[], object]
    ) -> tuple[_Terms, Problem, np.ndarray]:
        """The best flat partition, and the terms that it was found under: "auto" may revise them."""
        n_groups = None if self.n_groups is None else int(self.n_groups)

        def fit(terms: _Terms) -> Partition:
            n_bytes = fit_bytes(graph, terms.weight_model, n_groups, terms.assortative)
            lighter = ["lower n_groups"] * bool(n_groups) + ["drop the weights"] * bool(terms.weight_model)
            self._require_memory(n_bytes, ", or ".join([*lighter, "fit a part of the graph"]))
            return search(replace(terms.problem(graph), n_groups=n_groups, on_step=on_step), start)

        best, reason = fit(terms), ""
        if self.weight_model == "auto" and terms.weight_model is not None:
            if terms.weight_model == "counts" and n_groups is None and terms.loses_to_noise(graph, best):
                terms, reason = replace(terms, weight_model="real"), ", as they are unlike counts of links"
                del best  # or two networks would be in memory
                best = fit(terms)
            meaning = "counts of links" if terms.weight_model == "counts" else "real values"
            self._notify(f"SBM takes the weights as {meaning} (weight_model={terms.weight_model!r}){reason}")
        return terms, best.problem, ranks(best.labels)

    def _set_levels(self, levels: Levels) -> None:
        numbered: Levels = []
        for labels in reversed(list(accumulate(levels, lambda below, parents: parents[below]))):
            self.n_groups_ = len(self._set_labels(labels, int(labels.max()) + 1))
            numbered.insert(0, self.labels_)
        for name in _OF_ONE_FIT:
            self.__dict__.pop(name, None)
        if self.nested:
            self.levels_ = numbered

    def _set_scores(self, problem: Problem, levels: Levels) -> None:
        blocks = collapse(problem.network, levels[0])
        if not problem.objective.priors:
            self.log_likelihood_ = -level_length(problem.objective, blocks, True)
        # Under a hierarchy the links between communities are described block by block.
        assortative = self.assortative and not self.nested
        objective = make_objective(
            problem.network, degree_corrected=self.degree_corrected, assortative=assortative
        )
        if self.nested:
            self.description_length_ = nested_length(replace(problem, objective=objective), levels)
        else:
            self.description_length_ = level_length(objective, blocks, True)

    def _set_parameters(self, degrees: np.ndarray) -> None:
        graph, labels, sizes = self.graph_, self.labels_, np.bincount(self.labels_)
        counts = graph.weights if self.weight_model_ == "counts" else None
        blocks = block_totals(graph.links, labels, len(sizes), graph.directed, counts).tocoo()
        theta = np.ones((len(labels), 1 + graph.directed))
        if self.degree_corrected:
            for column, degree in zip(theta.T, degrees.T, strict=False):
                volumes = np.bincount(labels, degree)[labels]
                column[:] = np.where(volumes > 0, degree / np.maximum(volumes, 1), 1 / sizes[labels])
        else:
            no_loops = (blocks.row == blocks.col) & (self.distribution == "bernoulli")
            blocks.data /= np.maximum(sizes[blocks.row] * (sizes[blocks.col] - no_loops), 1)
        self.block_matrix_ = dense_if_small(blocks)
        self.degree_parameters_ = theta if graph.directed else theta[:, 0]

    @cached_property
    def _samples(self) -> np.ndarray:
        check_is_fitted(self, "labels_")
        n_bytes = posterior_bytes(self.graph_, self._terms.weight_model, self.n_groups_)
        require_memory(n_bytes, "sampling this SBM's posterior", "labels_ and communities() need none")
        with compile_notice(), self._progress(description="SBM posterior", unit=" sweeps") as bar:
            return sample_partitions(
                replace(self._terms.problem(self.graph_), on_step=bar.update), self.labels_
            )

    @cached_property
    def _unsure(self) -> np.ndarray:
        return self._samples.min(axis=0) != self._samples.max(axis=0)

    @cached_property
    def _link_odds(self) -> LinkOdds:
        graph = self.graph_
        links = graph.links[graph.weights != 0] if self.weight_model_ == "counts" else graph.links
        return LinkOdds(links, self.labels_, graph.sides, graph.directed, self._terms.degree_corrected)
