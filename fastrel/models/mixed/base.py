"""The fit of a mixed-membership model, from its starting partition to its results."""

import os
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from fastrel._checks import check_choice, check_integer
from fastrel.graph import Graph
from fastrel.models.mixed.links import link_probabilities, of_nodes
from fastrel.models.mixed.memberships import members, summed_memberships
from fastrel.models.mixed.memory import fit_bytes
from fastrel.models.mixed.start import MOST_DENSE, default_model, start_state, without_overlaps
from fastrel.models.mixed.totals import expected_links, links_to_expect, matched
from fastrel.models.resuming import Resumable
from fastrel.models.sbm import SBM
from fastrel.models.sbm.communities import find_communities
from fastrel.ops.pairs import TRACE_COLUMNS, Blockmodel, State
from fastrel.ranking import Proposer, Structure, from_blocks
from fastrel.sampling.alignment import aligned, reordered
from fastrel.sampling.chain import Chain, Stream, chain_streams, run_chain
from fastrel.sampling.diagnostics import diagnose
from fastrel.sampling.methods import METHODS, Extent
from fastrel.sampling.progress import Progress
from fastrel.sampling.sampler import Sampler
from fastrel.storage import stored

# An exact gradient visits all N² pairs, thousands of times.
_MAX_EXACT_NODES = 2000
# Labels switch within a chain only on small graphs, where a few separate means cost little.
_MAX_WINDOWS, _WINDOW_CELLS = 10, 1 << 18


class MixedMembership(Resumable):
    """What the mixed-membership models share. A subclass names its `_likelihood`."""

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
        expected_links_=float,
        trace_=stored.Table(),
    )

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        sampler: str = "cir",
        n_sweeps: int | None = None,
        n_chains: int = 1,
        batch_size: int | None = None,
        checkpoint: str | os.PathLike | None = None,
        random_state: int | None = 0,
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
        positions = self.graph_.pair_positions(pairs)
        total = sum(link_probabilities(self._model, window, positions) for window in self._windows)
        first, second = (positions if self.graph_.sides is None else self.graph_.sides[positions]).T
        return np.where(first == second, 0.0, total / len(self._windows))

    def diagnostics(self) -> pd.DataFrame:
        """`mean`, `sd`, `r_hat` and `ess` (effective sample size) of the quantities in `trace_`."""
        check_is_fitted(self, "labels_")
        return diagnose(self.trace_)

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("sampler", self.sampler, METHODS)
        check_integer("n_sweeps", self.n_sweeps, 1, optional=True)
        check_integer("n_chains", self.n_chains, 1)
        check_integer("batch_size", self.batch_size, 1, optional=True)
        if self.sampler == "svi" and self._likelihood != "assortative":
            raise ValueError("sampler='svi' fits only MMSB(assortative=True)")
        if self.batch_size is not None and not METHODS[self.sampler].takes_batches:
            raise ValueError(f"sampler={self.sampler!r} moves all nodes at once, so batch_size must be None")

    def _check_graph(self, graph: Graph) -> None:
        super()._check_graph(graph)
        if METHODS[self.sampler].is_exact and graph.n_nodes > _MAX_EXACT_NODES:
            raise ValueError(
                f"sampler={self.sampler!r} visits every pair in each step, and takes at most "
                f"{_MAX_EXACT_NODES:,} nodes, not {graph.n_nodes:,}; use sampler='cir'"
            )

    def _fit(self, graph: Graph) -> None:
        ranks = self._ranks
        self._checked_model(graph, self.n_groups or 1)
        progress = Progress(self._open_checkpoint(graph), ranks)
        streams = chain_streams(progress.seed, self.n_chains)
        if progress.n_groups is None and self.n_groups is None:  # the first chain's partition decides
            labels = self._partition(graph.adjacency(np.int8), None, streams[0].partition_seed)
            progress.n_groups = ranks.gather(int(labels.max()) + 1)[0]
            progress.labels = None if ranks.rank else labels
        model = self._checked_model(graph, progress.n_groups or self.n_groups or 1)
        own = streams[ranks.rank :: ranks.size]
        with self._progress(total=self.n_sweeps and int(self.n_sweeps) * len(own), unit="sweep") as bar:
            for turn in range(-(-len(streams) // ranks.size)):
                if len(progress.finished) == turn < len(own):
                    progress.finish(self._run_chain(graph, model, own[turn], progress, bar.update))
                progress.wait()
        progress.save()
        by_rank = ranks.gather(progress.finished)
        self._summarize(model, [by_rank[at % ranks.size][at // ranks.size] for at in range(len(streams))])

    def _partition(self, adjacency: sp.csr_array, n_groups: int | None, seed: int) -> np.ndarray:
        if self._likelihood == "full":  # its groups may avoid each other
            blocks = SBM(n_groups, degree_corrected=False, random_state=seed, progress=False)
            return blocks.fit_predict(adjacency)
        labels = find_communities(adjacency, n_groups, seed, carve=(n_groups or 0) > MOST_DENSE)
        return labels if n_groups else without_overlaps(adjacency, labels)

    def _run_chain(
        self, graph: Graph, model: Blockmodel, stream: Stream, progress: Progress, report: Any
    ) -> Chain:
        if progress.labels is None:  # Each chain has a start of its own, or their agreement would say little.
            progress.labels = self._partition(graph.adjacency(np.int8), model.n_groups, stream.partition_seed)
        progress.keep()
        # With each group's nodes side by side, most of a node's partners are already in the cache.
        order = np.argsort(progress.labels, kind="stable")
        adjacency = graph.adjacency(np.int8, order)
        start = start_state(model, adjacency, progress.labels[order])
        sampler = METHODS[self.sampler].start(
            adjacency, model, start, stream.rng, self.batch_size, self._device_for(adjacency, model)
        )
        del start
        chain = self._sample(sampler, adjacency, progress, report)
        del sampler, adjacency
        return self._in_graph_order(model, chain, order)

    def _sample(self, sampler: Sampler, adjacency: Extent, progress: Progress, report: Any) -> Chain:
        n_burn_in, n_sweeps = None, METHODS[self.sampler].default_sweeps(adjacency)
        if self.n_sweeps is not None:
            n_burn_in = int(self.n_sweeps) // 4
            n_sweeps = int(self.n_sweeps) - n_burn_in
        n_windows = _n_windows(adjacency.shape[0], sampler.kernel.model.n_groups)
        return run_chain(
            sampler,
            n_sweeps,
            n_windows,
            n_burn_in=n_burn_in,
            report=report,
            keep=progress.keep,
            snapshot=progress.snapshot,
        )

    def _in_graph_order(self, model: Blockmodel, chain: Chain, order: np.ndarray) -> Chain:
        """From a chain that ran on the nodes in `order`. Its means are calibrated on the way."""
        sides, back = self.graph_.sides, np.argsort(order)
        n_links = links_to_expect(chain)
        windows = matched(model, chain.windows, n_links, None if sides is None else sides[order])
        return chain._replace(windows=[of_nodes(window, back) for window in windows])

    def _summarize(self, model: Blockmodel, chains: list[Chain]) -> None:
        windows = aligned([window for chain in chains for window in chain.windows])
        memberships = summed_memberships(model, windows)
        order = self._set_groups(memberships.argmax(axis=1), memberships)
        del memberships
        self._model, self._windows = model, [reordered(window, order) for window in windows]
        self.expected_links_ = float(
            np.mean([expected_links(model, window, self.graph_.sides) for window in windows])
        )
        self.trace_ = trace_frame(model, chains)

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

    def _checked_model(self, graph: Graph, n_groups: int) -> Blockmodel:
        """The model with so many communities, if there is memory to fit it."""
        extent = SimpleNamespace(shape=(graph.n_nodes, graph.n_nodes), nnz=2 * graph.n_edges)
        model = default_model(self._likelihood, int(n_groups), extent, self.sampler)
        n_means = int(self.n_chains) * _n_windows(graph.n_nodes, model.n_groups)
        n_bytes = fit_bytes(graph, model, METHODS[self.sampler], n_means, self.checkpoint is not None)
        advice = "lower n_groups or n_chains"
        if model.n_slots:
            advice = "lower n_chains, or shard the fit with fastrel.distributed"
        elif model.n_groups > MOST_DENSE:
            advice += "; only MMDCB and the assortative MMSB, with sampler='cir', have sparse rows"
        self._require_memory(n_bytes, advice)
        return model

    def _device_for(self, adjacency: Extent, model: Blockmodel) -> str:
        return METHODS[self.sampler].device_for(
            str(self.device), adjacency, model, self.n_sweeps, self.batch_size
        )

    def _mean(self, field: str) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return np.array([getattr(window, field) for window in self._windows], np.float64).mean(axis=0)


def _n_windows(n_nodes: int, n_groups: int) -> int:
    return min(max(_WINDOW_CELLS // (n_nodes * n_groups), 1), _MAX_WINDOWS)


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
