"""The stochastic blockmodel as an estimator."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from fastrel._backends import limit_threads
from fastrel._backends.threads import one_blas_thread
from fastrel._checks import check_choice, check_integer
from fastrel._memory import require_memory
from fastrel._seeds import Seed, draw_seed
from fastrel.graph import Graph
from fastrel.graph.layers import has_layers, split_layers
from fastrel.models.base import GroupModel
from fastrel.models.sbm.assortative.length import planted_length
from fastrel.models.sbm.assortative.solver import Communities, Weighting, best_weighting, communities_of
from fastrel.models.sbm.general.hierarchy import nested_length
from fastrel.models.sbm.general.network import ranks
from fastrel.models.sbm.general.solver import Blockmodel, flat_length, problem_of
from fastrel.models.sbm.kinds import seeks_communities
from fastrel.models.sbm.known import with_classes
from fastrel.models.sbm.memory import fit_bytes, posterior_bytes
from fastrel.models.sbm.posterior import LinkOdds, memberships, parameters
from fastrel.models.sbm.replicas import confidences, has_deep_tree, n_replicas
from fastrel.models.sbm.scales import Dendrogram, Solver, check_cut, levels_above
from fastrel.models.sbm.settings import SETTINGS
from fastrel.models.sbm.terms import BERNOULLI, POISSON, Terms
from fastrel.models.sbm.weights import choose_weight_model
from fastrel.partition import Labelling, compact, continued_numbers, per_group, renumber_by_size
from fastrel.partition.jit import compile_notice
from fastrel.ranking import Proposer, Structure
from fastrel.storage import stored

# What follows from `labels_`. Most of it is worked out when it is first asked for.
_OF_ONE_PARTITION = (
    *("memberships_", "levels_", "description_length_", "log_likelihood_", "block_matrix_"),
    *("degree_parameters_", "group_classes_", "_samples", "_unsure", "_link_odds", "_known_nodes"),
    *("_confidences", "_cut", "layer_matrices_"),
)


class SBM(GroupModel):
    """The stochastic blockmodel: nodes of one group link alike. It finds no groups in noise.

    Parameters
    ----------
    n_groups : obeyed exactly; by default it is inferred.
    degree_corrected : let degrees vary freely within a group. Without it, groups also sort nodes by degree.
    assortative : look only for communities, whose members link to each other more than to the rest. They form
        a tree, of which `labels_` is the cut that stands out most.
    nested : describe the groups by groups of groups, which lets large graphs have small groups.
    weight_model : "real", which "auto" means, goes by the weights' order alone. "counts" takes each unit of
        weight for one more link.
    objective : "description_length", or "likelihood", which needs `n_groups`.
    distribution : of the links on a pair of nodes under the likelihood: "poisson", or, without degree
        correction, "bernoulli".
    random_state, device, n_threads, progress : as for every model.

    `fit` takes `known=`, the classes of some nodes, and `init=`, an earlier partition to go on from.

    Attributes
    ----------
    description_length_ : the nats that the graph and its groups take to describe.
    log_likelihood_ : with `objective="likelihood"`, its maximum.
    block_matrix_, degree_parameters_ : ω (K×K) and θ, where θ_a θ_b ω_kl links are expected from a in k to
        b in l. With degree correction θ sums to 1 in each group, so that ω counts links; without, θ is 1.
        For a directed graph θ is N×2: out, then in.
    layer_matrices_ : ω for each layer, by its name; in a signed graph by (name, sign), or by the sign.
    levels_ : if assortative or nested, each node's group at each level, from `labels_` up to one group.
    finest_labels_ : the smallest groups that the links support. They lie within those of `labels_`.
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
    _uses_signs = True
    _uses_layers = True
    _predicts_any_link = True
    _strata: list[np.ndarray]  # the partitions that the dendrogram passes through; see `Dendrogram`
    _weight_power: float
    _couplings: np.ndarray
    _cut: tuple[Any, ...]  # of a cut: the fit's `n_groups`, then the arguments of `cut`
    _fitted: Communities  # kept, since cuts and samples would otherwise build its adjacency lists again
    _derived = (*GroupModel._derived, "_fitted")
    # With its samples stored, a loaded model runs no compiled loop.
    _stored = stored.fields(
        memberships_=None,
        _samples=stored.Indices("* N", "K"),
        _confidences=stored.Floats("N"),
        _terms=stored.Record(Terms),
        weight_model_=str | None,
        description_length_=float,
        log_likelihood_=stored.IfSet(float),
        block_matrix_=stored.Matrix("K K"),
        degree_parameters_=stored.Floats("N ..."),
        levels_=stored.IfSet(stored.Several(stored.Indices("N", "K"))),
        _strata=stored.IfSet(stored.Several(stored.Indices("N", "N"))),
        _weight_power=stored.IfSet(float),
        _known_nodes=stored.IfSet(stored.Indices("*", "N")),
        _couplings=stored.IfSet(stored.Floats("*")),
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
        random_state: Seed = 0,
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

    def cut(
        self, n_groups: int | None = None, *, max_size: int | None = None, min_size: int | None = None
    ) -> Self:
        """A fitted model of the same graph at another scale, from this fit's tree. This model stays as it is.

        Cuts by `n_groups` nest. `max_size` splits the groups that are larger, and `min_size` merges those
        that are smaller. A cut may go below `finest_labels_`, where the links no longer support the groups.

        >>> graph, truth = fastrel.datasets.planted_partition(600, 6)
        >>> model = SBM(assortative=True).fit(graph)
        >>> model.cut(2).n_groups_, int(np.bincount(model.cut(max_size=50).labels_).max()) <= 50
        (2, True)
        """
        self._require_groups()
        check_cut(len(self.labels_), n_groups, max_size, min_size)
        with limit_threads(self.n_threads), compile_notice():
            tree = Dendrogram(self._solver(), self._tree_strata())
            labels = tree.cut(self.graph_.positive().links, n_groups, max_size, min_size)
            if min_size and np.bincount(labels).min() < min_size:
                raise ValueError(
                    f"no cut was found with groups of {min_size} to {max_size} nodes: widen the range"
                )
            other = copy(self)
            other.n_groups, other._strata = n_groups, tree.strata
            other._set_partition(labels)
            if max_size or min_size or self.n_groups:  # so that `significance` forces its refits too
                other.n_groups = other.n_groups_
            other._cut = (getattr(self, "_cut", [self.n_groups])[0], n_groups, max_size, min_size)
            if self.nested and not self._terms.assortative:
                other.levels_ = other._levels(tree.solver)
        return other

    @property
    def finest_labels_(self) -> np.ndarray:
        return renumber_by_size(compact(self._tree_strata()[0] * np.int64(self.n_groups_) + self.labels_))[0]

    @cached_property
    def levels_(self) -> list[np.ndarray]:
        if not self._terms.assortative:
            raise AttributeError("levels_ needs SBM(assortative=True) or SBM(nested=True)")
        return self._levels(self._solver())

    @cached_property
    def description_length_(self) -> float:
        return self._length(priors=True)

    @cached_property
    def log_likelihood_(self) -> float:
        if self._terms.priors:
            raise AttributeError("log_likelihood_ needs SBM(objective='likelihood')")
        return -self._length(priors=False)

    @cached_property
    def block_matrix_(self) -> np.ndarray | sp.csr_array:
        return parameters(self.graph_.positive(), self.labels_, self._terms)[0]

    @cached_property
    def degree_parameters_(self) -> np.ndarray:
        return parameters(self.graph_.positive(), self.labels_, self._terms)[1]

    @cached_property
    def layer_matrices_(self) -> dict[Any, np.ndarray | sp.csr_array]:
        self._require_groups()
        signed, matrices = self.graph_.signed, {}
        for name, sign, graph in split_layers(self.graph_):
            key = name if not signed else sign if name is None else (name, sign)
            matrices[key] = parameters(graph, self.labels_, self._terms)[0]
        return matrices

    @cached_property
    def memberships_(self) -> np.ndarray | sp.csr_array:
        """N×K posterior probabilities, sampled around `labels_` when first asked for."""
        return memberships(self._samples)

    def predict_links(self, pairs: Any) -> np.ndarray:
        """The probability of a link for each row of M×2 ids, averaged over partitions from the posterior."""
        check_is_fitted(self, "labels_")
        return self._link_odds.averaged(self.graph_.pair_positions(pairs), self._samples, self._unsure)

    def sample_partitions(self, n: int, *, random_state: Seed = 0) -> np.ndarray:
        """n×N labels from new Gibbs chains around `labels_`, with its groups and their numbers."""
        self._require_groups()
        check_integer("n", n, 0)
        require_memory(8 * n * len(self.labels_), f"{n:,} partitions", "ask for fewer")
        draws, rng = np.empty((n, len(self.labels_)), np.intp), np.random.default_rng(draw_seed(random_state))
        done = 0
        while done < n:
            rows = self._sample(int(rng.integers(2**31)))[1:]  # the first is `labels_` itself
            taken = rng.permutation(len(rows))[: n - done]
            draws[done : done + len(taken)] = rows[taken]
            done += len(taken)
        return draws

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

    def _fit(self, graph: Graph, known: Labelling | None = None, init: Labelling | None = None) -> None:
        assortative = seeks_communities(graph, self.assortative, self.distribution, self._notify)
        self._terms = terms = Terms(
            self._weight_model(graph),
            BERNOULLI if self.distribution == "bernoulli" else POISSON,
            self.objective != "likelihood",
            self.degree_corrected,
            assortative,
            two_sided=graph.bipartite and not assortative and self.n_groups != 1,
            seed=self._seed(),
        )
        self.weight_model_, n_groups = terms.weight_model, self.n_groups and int(self.n_groups)
        lighter = ["lower n_groups"] * bool(n_groups) + ["drop the weights"] * bool(terms.weight_model)
        n_bytes = fit_bytes(graph, terms.weight_model, n_groups, terms.assortative)
        self._require_memory(n_bytes, ", or ".join([*lighter, "fit a part of the graph"]))
        with one_blas_thread(), compile_notice(), self._progress(unit=" steps") as bar:
            if assortative:
                self._fitted, (self._weight_power, couplings) = best_weighting(graph, terms)
                if couplings is not None:
                    self._couplings = couplings
            starts = (None if given is None else given.labels for given in (init, known))
            strata = self._search(self._solver(bar.update), n_groups, *starts)
            self._set_partition(strata[1], init)
            self._strata = strata
            if known is not None:
                self._set_classes(known)
                self._known_nodes = np.flatnonzero(known.labels >= 0)
            if self.nested and not assortative:
                self._set_hierarchy(graph)

    def _weight_model(self, graph: Graph) -> str | None:
        if graph.weights is not None and self.distribution == "bernoulli":
            self._notify("the Bernoulli SBM does not use the links' weights: it fits the plain links")
            return None
        return choose_weight_model(graph, self.weight_model)

    def _search(
        self, solver: Solver, n_groups: int | None, start: np.ndarray | None, known: np.ndarray | None
    ) -> list[np.ndarray]:
        strata = solver.search(n_groups, start)
        if known is None:
            return strata
        labels = with_classes(Dendrogram(solver, strata), self.graph_.adjacency(np.float32), known, n_groups)
        return [compact(strata[0] * np.int64(labels.max() + 1) + labels), labels]

    def _set_partition(self, labels: np.ndarray, init: Labelling | None = None) -> None:
        for name in (*_OF_ONE_PARTITION, *GroupModel._derived):
            self.__dict__.pop(name, None)
        self.n_groups_ = len(self._set_labels(labels, int(labels.max()) + 1))
        if init is not None:
            numbers = init.values if init.values.dtype.kind in "iu" else np.arange(len(init.values))
            self.labels_ = continued_numbers(self.labels_, init.labels, numbers.astype(np.int64))[
                self.labels_
            ]

    def _set_hierarchy(self, graph: Graph) -> None:
        problem, above = problem_of(graph, self._terms), self._strata[2:]
        self.levels_ = [self.labels_, *(renumber_by_size(labels)[0] for labels in above)]
        if self.levels_[-1].any():  # known classes have replaced the fitted hierarchy
            self.levels_ = self._levels(Blockmodel(problem, self._terms.seed))
        steps = [self.labels_, *(per_group(upper, lower) for lower, upper in pairwise(self.levels_))]
        self.description_length_ = nested_length(problem, [ranks(labels) for labels in steps])

    def _tree_strata(self) -> list[np.ndarray]:
        """A version-1 file has only the levels that it shows."""
        strata = vars(self).get("_strata") or [self.labels_, *vars(self).get("levels_", [self.labels_])]
        return strata if len(strata) > 1 else strata * 2

    def _solver(self, on_step: Callable[[], object] = bool) -> Solver:
        graph, terms = self.graph_, self._terms
        if not terms.assortative:
            return Blockmodel(replace(problem_of(graph, terms), on_step=on_step), terms.seed, self.nested)
        if "_fitted" not in vars(self):
            weighting = Weighting(getattr(self, "_weight_power", 0.0), getattr(self, "_couplings", None))
            self._fitted = communities_of(graph, terms, weighting)
        solver = self._fitted.afresh(terms.seed)
        solver.on_step = on_step
        return solver

    def _levels(self, solver: Solver) -> list[np.ndarray]:
        with compile_notice():
            return [
                self.labels_,
                *(renumber_by_size(labels)[0] for labels in levels_above(solver, self.labels_)),
            ]

    def _length(self, priors: bool) -> float:
        self._require_groups()
        with compile_notice():
            planted = self._terms.assortative and not (self.graph_.signed or has_layers(self.graph_))
            return (planted_length if planted else flat_length)(
                self.graph_, self.labels_, self._terms, priors
            )

    @cached_property
    def _samples(self) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return self._sample(self._terms.seed)

    def _sample(self, seed: int) -> np.ndarray:
        n_bytes = posterior_bytes(self.graph_, self._terms.weight_model, self.n_groups_)
        require_memory(n_bytes, "sampling this SBM's posterior", "labels_ and communities() need none")
        bar = self._progress(description="SBM posterior", unit=" sweeps")
        with limit_threads(self.n_threads), compile_notice(), bar:
            return self._solver(bar.update).afresh(seed).sample(self.labels_, self._fixed())

    def _fixed(self) -> np.ndarray | None:
        known = getattr(self, "_known_nodes", None)
        return None if known is None else np.bincount(known, minlength=len(self.labels_)) > 0

    @cached_property
    def _confidences(self) -> np.ndarray:
        labels = self.labels_
        if self.n_groups_ == 1:
            return np.ones(len(labels))
        bar = self._progress(description="SBM confidence", unit=" steps")
        with limit_threads(self.n_threads), one_blas_thread(), compile_notice(), bar:
            solver, leaves = self._solver(bar.update), self._tree_strata()[0]
            is_free = self.n_groups is None and self._fixed() is None
            if is_free and isinstance(solver, Communities) and has_deep_tree(self.graph_, leaves, labels):
                chances = solver.bootstrapped(leaves, labels)
            else:
                own = (self._samples == self._samples[0]).sum(axis=0, dtype=np.uint8) / len(self._samples)
                count = n_replicas(self.graph_.n_edges, own, leaves.max() + 1 == self.n_groups_)
                seeds = np.random.default_rng(self._terms.seed).integers(2**31, size=count).tolist()
                chances = confidences(self.graph_, labels, own, partial(self._replica, solver), seeds)
        chances[getattr(self, "_known_nodes", [])] = 1
        return chances

    def _replica(self, solver: Solver, seed: int) -> np.ndarray:
        """The labels of a search with this seed, then draws from a chain that starts there."""
        n_groups, *cut = getattr(self, "_cut", [self.n_groups])
        solver, fixed, known = solver.afresh(seed), self._fixed(), None
        if fixed is not None:
            known = np.where(fixed, compact(np.where(fixed, self.labels_, self.n_groups_)), -1)
        strata = self._search(solver, n_groups and int(n_groups), None, known)
        labels = Dendrogram(solver, strata).cut(self.graph_.positive().links, *cut) if cut else strata[1]
        # Under the prior, all but one of a forced number of groups would dwindle.
        solver = solver.afresh(seed, priors=self.n_groups is None)
        return solver.sample(compact(labels), fixed, 1 + SETTINGS.replica_draws, SETTINGS.replica_burn_in)

    @cached_property
    def _unsure(self) -> np.ndarray:
        return self._samples.min(axis=0) != self._samples.max(axis=0)

    @cached_property
    def _link_odds(self) -> LinkOdds:
        graph = self.graph_.positive()
        return LinkOdds(graph.links, self.labels_, graph.sides, graph.directed, self._terms.degree_corrected)
