"""The course of a mixed-membership fit: a starting partition for each chain, then burn-in and averaging."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastrel._ranks import Ranks
from fastrel.graph import Graph
from fastrel.models.mixed.links import of_nodes
from fastrel.models.mixed.memory import fit_bytes
from fastrel.models.mixed.settings import SETTINGS
from fastrel.models.mixed.start import default_model, start_state, starting_partition
from fastrel.models.mixed.totals import links_to_expect, matched
from fastrel.models.resuming import Resumable
from fastrel.ops.pairs import Blockmodel
from fastrel.sampling.chain import Chain, ChainLength, Stream, chain_streams, run_chain
from fastrel.sampling.methods import METHODS, Extent, Method
from fastrel.sampling.progress import Progress
from fastrel.sampling.sampler import Sampler


class FitPlan(NamedTuple):
    """An estimator's checked options."""

    likelihood: str
    n_groups: int | None
    sampler: str
    n_sweeps: int | None
    n_chains: int
    batch_size: int | None
    device: str
    has_checkpoint: bool

    @property
    def method(self) -> Method:
        return METHODS[self.sampler]

    def length(self, extent: Extent, model: Blockmodel) -> ChainLength:
        n_cells = extent.shape[0] * model.n_groups
        n_windows = min(max(SETTINGS.window_cells // n_cells, 1), SETTINGS.max_windows)
        if self.n_sweeps is None:
            return ChainLength(None, self.method.default_sweeps(extent), n_windows)
        return ChainLength(self.n_sweeps // 4, self.n_sweeps - self.n_sweeps // 4, n_windows)

    def device_for(self, extent: Extent, model: Blockmodel) -> str:
        return self.method.device_for(self.device, extent, model, self.n_sweeps, self.batch_size)


class MixedFit:
    """Runs the chains of `plan`, wherever the graph is held.

    A subclass sets `extent` and `progress`, and writes the hooks `require_memory`, `partition` and `start`.
    `WholeGraphFit` holds the graph in one process, and `fastrel.distributed` spreads it over several.
    """

    extent: Extent
    progress: Progress

    def __init__(self, estimator: Resumable, plan: FitPlan, chain_ranks: Ranks) -> None:
        """The chains are dealt out to `chain_ranks`. `estimator` gives the notices, the bar and the seed."""
        self.estimator, self.plan, self.chain_ranks = estimator, plan, chain_ranks

    def require_memory(self, model: Blockmodel) -> None:
        """Refuse a model that is too large to fit."""
        raise NotImplementedError

    def partition(self, n_groups: int | None, seed: int) -> np.ndarray:
        """A starting group for each node that this rank holds."""
        raise NotImplementedError

    def start(self, model: Blockmodel, stream: Stream) -> tuple[Sampler, np.ndarray]:
        """A sampler at the partition `progress.labels`, and the positions of the nodes of its rows."""
        raise NotImplementedError

    def finish(self, model: Blockmodel, chain: Chain) -> Chain:
        """The form in which a finished chain is kept."""
        return chain

    def usable_links(self, graph: Graph) -> Graph:
        """The plain links, with a notice of what else the graph had."""
        return self.estimator._usable_links(self.estimator._usable_kinds(graph))

    def open_checkpoint(self, facts: dict[str, Any]) -> Progress:
        """The progress of the fit that `facts` and the options describe."""
        return Progress(self.estimator._checkpoint_for(facts), self.estimator._ranks)

    def run(self) -> tuple[Blockmodel, list[Chain]]:
        plan, progress = self.plan, self.progress
        self._checked_model(plan.n_groups or 1)
        streams = chain_streams(progress.seed, plan.n_chains)
        if progress.n_groups is None and plan.n_groups is None:  # the first chain's partition decides
            labels = self.partition(None, streams[0].partition_seed)
            progress.n_groups = max(self.estimator._ranks.gather(int(labels.max(initial=0)) + 1))
            progress.labels = None if self.chain_ranks.rank else labels
        model = self._checked_model(progress.n_groups or plan.n_groups or 1)
        rank, n_ranks = self.chain_ranks.rank, self.chain_ranks.size
        own = streams[rank::n_ranks]
        with self.estimator._progress(total=plan.n_sweeps and plan.n_sweeps * len(own), unit="sweep") as bar:
            for turn in range(-(-len(streams) // n_ranks)):
                if len(progress.finished) == turn < len(own):
                    progress.finish(self.finish(model, self._run_chain(model, own[turn], bar.update)))
                progress.wait()
        progress.save()
        by_rank = self.chain_ranks.gather(progress.finished)
        return model, [by_rank[at % n_ranks][at // n_ranks] for at in range(len(streams))]

    def _checked_model(self, n_groups: int) -> Blockmodel:
        model = default_model(self.plan.likelihood, n_groups, self.extent, self.plan.sampler)
        self.require_memory(model)
        return model

    def _run_chain(self, model: Blockmodel, stream: Stream, report: Callable[[int], object]) -> Chain:
        progress = self.progress
        if progress.labels is None:  # Chains start apart, or their agreement would say little.
            progress.labels = self.partition(model.n_groups, stream.partition_seed)
        progress.keep()
        sampler, nodes = self.start(model, stream)
        length = self.plan.length(self.extent, model)
        chain = run_chain(sampler, length, report=report, keep=progress.keep, snapshot=progress.snapshot)
        return chain._replace(nodes=nodes)


class _Size(NamedTuple):
    shape: tuple[int, int]
    nnz: int


class WholeGraphFit(MixedFit):
    """Each rank holds the whole graph, and runs some of the chains."""

    def __init__(self, estimator: Resumable, plan: FitPlan, graph: Graph) -> None:
        super().__init__(estimator, plan, estimator._ranks)
        self.graph, self.extent = graph, _Size((graph.n_nodes, graph.n_nodes), 2 * graph.n_edges)
        self.progress = Progress(estimator._open_checkpoint(graph), estimator._ranks)

    def require_memory(self, model: Blockmodel) -> None:
        plan = self.plan
        n_means = plan.n_chains * plan.length(self.extent, model).n_windows
        advice = "lower n_groups or n_chains"
        if model.n_slots:
            advice = "lower n_chains, or shard the fit with fastrel.distributed"
        elif model.n_groups > SETTINGS.max_dense_groups:
            advice += "; only MMDCB and the assortative MMSB, with sampler='cir', have sparse rows"
        n_bytes = fit_bytes(self.graph, model, plan.method, n_means, plan.has_checkpoint)
        self.estimator._require_memory(n_bytes, advice)

    def partition(self, n_groups: int | None, seed: int) -> np.ndarray:
        return starting_partition(self.plan.likelihood, self.graph.adjacency(np.int8), n_groups, seed)

    def start(self, model: Blockmodel, stream: Stream) -> tuple[Sampler, np.ndarray]:
        plan, labels = self.plan, self.progress.labels
        assert labels is not None
        # With each group's nodes side by side, most of a node's partners are already in the cache.
        order = np.argsort(labels, kind="stable")
        adjacency = self.graph.adjacency(np.int8, order)
        state, device = start_state(model, adjacency, labels[order]), plan.device_for(adjacency, model)
        return plan.method.start(adjacency, model, state, stream.rng, plan.batch_size, device), order

    def finish(self, model: Blockmodel, chain: Chain) -> Chain:
        return in_graph_order(model, chain, self.graph.sides)


def in_graph_order(model: Blockmodel, chain: Chain, sides: np.ndarray | None) -> Chain:
    """A chain over all the nodes, with its rows in the graph's order and its means calibrated."""
    assert chain.nodes is not None
    sides, back = None if sides is None else sides[chain.nodes], np.argsort(chain.nodes)
    windows = matched(model, chain.windows, links_to_expect(chain), sides)
    return chain._replace(windows=[of_nodes(window, back) for window in windows], nodes=None)
