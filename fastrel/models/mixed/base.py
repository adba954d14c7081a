"""What the mixed-membership estimators share: their options, and the results that the chains give."""

import os
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fastrel._backends import limit_threads
from fastrel._checks import check_choice, check_integer
from fastrel._memory import require_memory
from fastrel._seeds import Seed, draw_seed, plain_option
from fastrel.graph import Graph
from fastrel.models import summary
from fastrel.models.mixed.fitting import FitPlan, WholeGraphFit, in_graph_order
from fastrel.models.mixed.links import link_probabilities
from fastrel.models.mixed.memberships import members, summed_memberships
from fastrel.models.mixed.pieces import Pieces
from fastrel.models.mixed.replicas import Replicas
from fastrel.models.mixed.settings import SETTINGS
from fastrel.models.mixed.simulation import draw_links
from fastrel.models.mixed.totals import expected_links, with_background
from fastrel.models.resuming import Resumable, digest
from fastrel.ops.pairs import TRACE_COLUMNS, Blockmodel, State
from fastrel.ranking import Proposer, Structure, from_blocks
from fastrel.sampling.alignment import aligned, reordered
from fastrel.sampling.chain import Chain
from fastrel.sampling.diagnostics import diagnose, has_converged, verdict
from fastrel.sampling.methods import METHODS
from fastrel.storage import stored


class MixedMembership(Resumable):
    """What the mixed-membership models share. A subclass names its `_likelihood`."""

    _predicts_any_link = True
    _stored = stored.fields(
        _model=stored.Record(Blockmodel, n_groups=stored.Count("K"), n_slots=stored.IfSet(int)),
        _windows=stored.Several(
            stored.Record(
                State,
                memberships=stored.Matrix("N K"),
                corrections=stored.Floats("N"),
                strengths=stored.Floats("* K"),
                degree_prior=stored.Floats("2"),
            )
        ),
        _confidences=stored.Floats("N"),
        expected_links_=float,
        trace_=stored.Table(),
    )

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        sampler: str = "cir",
        n_sweeps: int | str | None = None,
        n_chains: int = 1,
        batch_size: int | None = None,
        checkpoint: str | os.PathLike | None = None,
        random_state: Seed = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            n_groups, random_state=random_state, device=device, n_threads=n_threads, progress=progress
        )
        self.sampler = sampler
        self.n_sweeps = n_sweeps
        self.n_chains = n_chains
        self.batch_size = batch_size
        self.checkpoint = checkpoint

    @property
    def _likelihood(self) -> str:
        raise NotImplementedError

    def predict_links(self, pairs: Any) -> np.ndarray:
        """The posterior probability of a link for each row of M×2 ids.

        It is 0 for a node with itself, and for two nodes on one side of a bipartite graph.
        """
        check_is_fitted(self, "labels_")
        return self._score_pairs(self.graph_.pair_positions(pairs))

    def sample_partitions(self, n: int, *, random_state: Seed = 0) -> np.ndarray:
        """n×N labels: main communities in draws from up to ten new chains, numbered as `labels_` are."""
        check_integer("n", n, 0)
        replicas = self._replicas()
        require_memory(8 * n * len(self.labels_), f"{n:,} partitions", "ask for fewer")
        with limit_threads(self.n_threads):
            return replicas.partitions(int(n), draw_seed(random_state))

    def sample_graph(self, *, random_state: Seed = 0) -> Graph:
        """A graph on the same nodes, simulated from the fit, in which to compare any statistic."""
        check_is_fitted(self, "labels_")
        rng, sides = np.random.default_rng(draw_seed(random_state)), self.graph_.sides
        links = draw_links(self._model, self._windows[rng.integers(len(self._windows))], rng)
        if sides is not None:
            links = links[np.not_equal(*sides[links.T])]
        return Graph.from_positions(self.nodes_, *links.T, bipartite=sides is not None)

    def diagnostics(self) -> pd.DataFrame:
        """`mean`, `sd`, `r_hat` and `ess` (effective sample size) of the quantities in `trace_`."""
        check_is_fitted(self, "labels_")
        return diagnose(self.trace_)

    @property
    def converged_(self) -> bool:
        """Whether each quantity in `diagnostics()` has R-hat at most 1.05, and an ESS of at least 100."""
        return has_converged(self.diagnostics())

    @cached_property
    def _confidences(self) -> np.ndarray:
        # The seed follows from the fit, so that copies agree and the replicas differ from its own chains.
        seed = int(digest(self.trace_.to_numpy(np.float64)), 16)
        with limit_threads(self.n_threads):
            return self._replicas().confidences(summary.own_shares(self), seed)

    def _replicas(self) -> Replicas:
        check_is_fitted(self, "labels_")
        return Replicas(self.graph_.plain(), plan_of(self), self.labels_, self.n_groups_)

    def _score_pairs(self, positions: np.ndarray) -> np.ndarray:
        total = sum(link_probabilities(self._model, window, positions) for window in self._windows)
        first, second = (positions if self.graph_.sides is None else self.graph_.sides[positions]).T
        return np.where(first == second, 0.0, total / len(self._windows))

    def _refit_options(self) -> dict[str, Any]:
        n_sweeps = None if self.n_sweeps == "converge" else self.n_sweeps
        return {"n_chains": 1, "n_sweeps": n_sweeps}

    def _headline(self) -> str:
        return f"{super()._headline()}; {verdict(self.diagnostics())}"

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("sampler", self.sampler, METHODS)
        if isinstance(self.n_sweeps, str):
            check_choice("n_sweeps, unless it is a number,", self.n_sweeps, ("converge",))
            if self.sampler != "cir":
                raise ValueError(f"n_sweeps='converge' needs sampler='cir', not {self.sampler!r}")
        else:
            check_integer("n_sweeps", self.n_sweeps, 1, optional=True)
        check_integer("n_chains", self.n_chains, 1)
        check_integer("batch_size", self.batch_size, 1, optional=True)
        if self.sampler == "svi" and self._likelihood != "assortative":
            raise ValueError("sampler='svi' fits only MMSB(assortative=True)")
        if self.batch_size is not None and not METHODS[self.sampler].takes_batches:
            raise ValueError(f"sampler={self.sampler!r} moves all nodes at once, so batch_size must be None")

    def _check_graph(self, graph: Graph) -> None:
        super()._check_graph(graph)
        if METHODS[self.sampler].is_exact and graph.n_nodes > SETTINGS.max_exact_nodes:
            raise ValueError(
                f"sampler={self.sampler!r} visits every pair in each step, and takes at most "
                f"{SETTINGS.max_exact_nodes:,} nodes, not {graph.n_nodes:,}; use sampler='cir'"
            )

    def _fit(self, graph: Graph) -> None:
        plan = plan_of(self)
        pieces = plan.pieces_of(graph)
        graph = graph if pieces is None else pieces.core_of(graph)
        self._summarize(*WholeGraphFit(self, plan, graph).run(), pieces)
        if plan.max_rounds(graph.n_nodes) and not self.converged_ and self._ranks.rank == 0:
            advice = (
                "they may be in different modes" if plan.until_converged else "n_sweeps='converge' runs on"
            )
            n_sweeps = len(self.trace_) // plan.n_chains
            self._notify(
                f"after {n_sweeps:,} sweeps, the chains have {verdict(self.diagnostics())}; {advice}"
            )

    def _summarize(self, model: Blockmodel, chains: list[Chain], pieces: Pieces | None = None) -> None:
        windows = aligned([window for chain in chains for window in chain.windows])
        if pieces is not None:
            model, windows = pieces.added_to(model, windows)
        if model.likelihood == "assortative" and self.graph_.sides is not None:
            model = with_background(model, windows, self.graph_.plain().n_edges, self.graph_.sides)
        memberships = summed_memberships(model, windows)
        order = self._set_groups(memberships.argmax(axis=1), memberships)
        del memberships
        self._model, self._windows = model, [reordered(window, order) for window in windows]
        self.expected_links_ = float(
            np.mean([expected_links(model, window, self.graph_.sides) for window in windows])
        )
        self.trace_ = trace_frame(model, chains)
        self.__dict__.pop("_confidences", None)

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        strengths = self._mean("strengths")
        if self._model.has_corrections:
            affinities, weights = sp.diags_array(np.exp(strengths[0])), np.exp(self._mean("corrections"))
        else:
            is_full = self._model.likelihood == "full"
            affinities = expit(strengths) if is_full else sp.diags_array(expit(strengths[0]))
            weights = np.ones(len(self.nodes_))
        by_blocks = from_blocks(self.memberships_, affinities, weights, structure.graph.sides)
        return [*super()._link_proposers(structure), *by_blocks]

    def _members(self) -> sp.csr_array:
        degrees = np.bincount(self.graph_.plain().links.ravel(), minlength=len(self.labels_))
        return members(self.memberships_, self.labels_, degrees)

    def _mean(self, field: str) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return np.array([getattr(window, field) for window in self._windows], np.float64).mean(axis=0)


def plan_of(estimator: MixedMembership) -> FitPlan:
    """The estimator's options, checked, and as plain Python numbers."""
    estimator._check_options()
    names = "n_groups", "sampler", "n_sweeps", "n_chains", "batch_size"
    options = {name: plain_option(getattr(estimator, name)) for name in names}
    options["until_converged"] = options["n_sweeps"] == "converge"
    if options["until_converged"]:
        options["n_sweeps"] = None
    has_checkpoint = estimator.checkpoint is not None
    return FitPlan(
        estimator._likelihood, **options, device=str(estimator.device), has_checkpoint=has_checkpoint
    )


def fitted_from(
    estimator: MixedMembership, graph: Graph, model: Blockmodel, chain: Chain, pieces: Pieces | None
) -> MixedMembership:
    """A fitted clone of `estimator`, from a chain that was run elsewhere on the graph without `pieces`."""
    core = graph.plain() if pieces is None else pieces.core_of(graph.plain())
    fitted = clone(estimator)
    fitted.graph_, fitted.nodes_ = graph, graph.nodes
    fitted._summarize(model, [in_graph_order(model, chain, core)], pieces)
    return fitted


def trace_frame(model: Blockmodel, chains: list[Chain]) -> pd.DataFrame:
    columns = [name for name in TRACE_COLUMNS if model.has_corrections or not name.startswith("correction")]
    frames = []
    for number, chain in enumerate(chains):
        sweeps = np.arange(len(chain.trace))
        place = {"chain": number, "sweep": sweeps, "burn_in": sweeps < chain.n_burn_in}
        frames.append(
            pd.DataFrame(place | dict(zip(columns, chain.trace.T.astype(np.float64), strict=False)))
        )
    return pd.concat(frames, ignore_index=True)
