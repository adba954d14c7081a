"""The course of a mixed-membership fit: a starting partition for each chain, then burn-in and averaging."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastrel._ranks import Ranks
from fastrel.graph import Graph
from fastrel.models.mixed.links import of_nodes
from fastrel.models.mixed.memory import fit_bytes
from fastrel.models.mixed.pieces import Pieces
from fastrel.models.mixed.settings import SETTINGS
from fastrel.models.mixed.start import default_model, start_state, starting_partition
from fastrel.models.mixed.totals import links_to_expect, matched
from fastrel.models.resuming import Resumable
from fastrel.ops.pairs import Blockmodel, State
from fastrel.sampling.chain import Chain, ChainLength, Stream, chain_streams, run_chain
from fastrel.sampling.fused import FusedSampler
from fastrel.sampling.interweaving import InterweavingSampler
from fastrel.sampling.methods import METHODS, Extent, Method, Size
from fastrel.sampling.progress import Progress
from fastrel.sampling.rounds import joined, next_round, round_length
from fastrel.sampling.sampler import Sampler
from fastrel.sampling.settings import SETTINGS as CHAINS


class FitPlan(NamedTuple):
    """An estimator's checked options."""

    likelihood: str
    n_groups: int | None
    sampler: str
    n_sweeps: int | None
    until_converged: bool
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
            n_sweeps = self.method.default_sweeps(extent)
            if model.likelihood == "full":
                affordable = SETTINGS.max_block_work // (n_cells * model.n_groups)
                n_sweeps = min(n_sweeps, max(affordable, self.method.n_sweeps))
            return ChainLength(None, n_sweeps, n_windows)
        return ChainLength(self.n_sweeps // 4, self.n_sweeps - self.n_sweeps // 4, n_windows)

    @property
    def sets_pieces_aside(self) -> bool:
        """Whether tiny components get communities outside the chain. A given `n_groups` has none spare."""
        return not self.n_groups and self.likelihood != "full"

    def pieces_of(self, graph: Graph) -> Pieces | None:
        return Pieces.of(graph) if self.sets_pieces_aside else None

    def compares_chains(self, n_nodes: int) -> bool:
        """Whether the options ask for chains that mix, and not only for a quick prediction."""
        is_small = self.sampler == "cir" and n_nodes <= SETTINGS.max_small_nodes
        return self.until_converged or (self.n_chains > 1 and is_small)

    def max_rounds(self, n_nodes: int) -> int:
        """Zero where a chain's length does not depend on its diagnostics."""
        if self.n_sweeps is not None or not self.compares_chains(n_nodes):
            return 0
        return CHAINS.max_rounds if self.until_converged else CHAINS.default_rounds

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
        """A sampler at `progress.labels`, or where the last round ended; and the nodes of its rows."""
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
        if progress.n_groups is None and plan.n_groups is None:  # the first chain's partition decides
            labels = self.partition(None, chain_streams(progress.seed, 1)[0].partition_seed)
            progress.n_groups = max(self.estimator._ranks.gather(int(labels.max(initial=0)) + 1))
            progress.labels = None if self.chain_ranks.rank else labels
        model = self._checked_model(progress.n_groups or plan.n_groups or 1)
        n_own = len(range(self.chain_ranks.rank, plan.n_chains, self.chain_ranks.size))
        with self.estimator._progress(total=plan.n_sweeps and plan.n_sweeps * n_own, unit="sweep") as bar:
            chains = self._run_round(model, bar.update)
            while max_rounds := plan.max_rounds(self.extent.shape[0]):
                chains, has_converged = joined(progress.rounds, chains)
                rounds = next_round(progress.rounds, chains)
                if has_converged or rounds.n_done == max_rounds:
                    break
                progress.rounds, progress.finished = rounds, []
                chains = self._run_round(model, bar.update)
        progress.save()
        return model, chains

    def _run_round(self, model: Blockmodel, report: Callable[[int], object]) -> list[Chain]:
        progress, ranks, n_chains = self.progress, self.chain_ranks, self.plan.n_chains
        streams = chain_streams(progress.seed, n_chains, progress.rounds.n_done if progress.rounds else 0)
        for turn in range(-(-n_chains // ranks.size)):
            if len(progress.finished) == turn and (number := turn * ranks.size + ranks.rank) < n_chains:
                progress.finish(self.finish(model, self._run_chain(model, streams[number], report)))
            progress.wait()
        by_rank = ranks.gather(progress.finished)
        return [by_rank[number % ranks.size][number // ranks.size] for number in range(n_chains)]

    def _checked_model(self, n_groups: int) -> Blockmodel:
        model = default_model(self.plan.likelihood, n_groups, self.extent, self.plan.sampler)
        self.require_memory(model)
        return model

    def _run_chain(self, model: Blockmodel, stream: Stream, report: Callable[[int], object]) -> Chain:
        progress, rounds = self.progress, self.progress.rounds
        if progress.labels is None and rounds is None:  # Chains start apart, or agreement would say little.
            progress.labels = self.partition(model.n_groups, stream.partition_seed)
        progress.keep()
        sampler, nodes = self.start(model, stream)
        length = self.plan.length(self.extent, model)
        if may_go_on := self.plan.max_rounds(self.extent.shape[0]) > 0:
            n_burn_in = 0 if rounds else round_length(0) // 2
            n_sweeps = round_length(rounds.n_done if rounds else 0) - n_burn_in
            length = length._replace(n_burn_in=n_burn_in, n_sweeps=n_sweeps)
        chain = run_chain(sampler, length, report=report, keep=progress.keep, snapshot=progress.snapshot)
        return chain._replace(nodes=nodes, last=sampler.state() if may_go_on else None)


class WholeGraphFit(MixedFit):
    """Each rank holds the whole graph, and runs some of the chains."""

    def __init__(self, estimator: Resumable, plan: FitPlan, graph: Graph) -> None:
        super().__init__(estimator, plan, estimator._ranks)
        self.graph, self.extent = graph, Size.of(graph.n_nodes, graph.n_edges)
        self.progress = Progress(estimator._open_checkpoint(graph), estimator._ranks)

    def require_memory(self, model: Blockmodel) -> None:
        plan = self.plan
        n_means = plan.n_chains * (
            plan.length(self.extent, model).n_windows + 2 * bool(plan.max_rounds(self.graph.n_nodes))
        )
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
        rounds = self.progress.rounds
        start: Any = rounds.starts[stream.number] if rounds else self.progress.labels
        return start_sampler(self.graph, model, self.plan, start, stream.rng)

    def finish(self, model: Blockmodel, chain: Chain) -> Chain:
        return in_graph_order(model, chain, self.graph)


def start_sampler(
    graph: Graph, model: Blockmodel, plan: FitPlan, start: np.ndarray | State, rng: np.random.Generator
) -> tuple[Sampler, np.ndarray]:
    """A sampler at a partition or at a state, and the nodes of its rows."""
    labels = start.memberships.argmax(axis=1) if isinstance(start, State) else start
    # With each group's nodes side by side, most of a node's partners are already in the cache.
    order = np.argsort(labels, kind="stable")
    adjacency = graph.adjacency(np.int8, order)
    state = (
        of_nodes(start, order) if isinstance(start, State) else start_state(model, adjacency, labels[order])
    )
    sampler = plan.method.start(
        adjacency, model, state, rng, plan.batch_size, plan.device_for(adjacency, model)
    )
    takes_moves = model.has_corrections and not model.n_slots and graph.n_nodes <= SETTINGS.max_exact_nodes
    if takes_moves and plan.compares_chains(graph.n_nodes):
        assert isinstance(sampler, FusedSampler)
        sampler = InterweavingSampler(sampler, adjacency, rng)
    return sampler, order


def in_graph_order(model: Blockmodel, chain: Chain, graph: Graph) -> Chain:
    """A chain over a whole plain graph, with its rows in the graph's order and its means calibrated."""
    assert chain.nodes is not None
    sides, back = None if graph.sides is None else graph.sides[chain.nodes], np.argsort(chain.nodes)
    windows = matched(model, chain.windows, links_to_expect(chain, graph.n_edges, graph.bipartite), sides)
    return chain._replace(
        windows=[of_nodes(window, back) for window in windows],
        nodes=None,
        last=chain.last and of_nodes(chain.last, back),
    )
