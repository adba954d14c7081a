"""Graph-parallel SG-MCMC: one chain, with its nodes spread over the ranks."""

from typing import Any

import numpy as np
import torch.distributed as dist

from fastrel._backends import limit_threads
from fastrel._ranks import ALONE
from fastrel.distributed import parts
from fastrel.distributed.group import GroupRanks
from fastrel.distributed.kernel import ShardKernel
from fastrel.distributed.pieces import HeldPieces, set_aside
from fastrel.distributed.rows import Rows
from fastrel.distributed.shard import Holding, Shard
from fastrel.distributed.start import partition
from fastrel.graph import Graph
from fastrel.io import as_graph
from fastrel.models.mixed.base import MixedMembership, plan_of
from fastrel.models.mixed.fitting import FitPlan, MixedFit
from fastrel.models.mixed.start import start_state
from fastrel.models.resuming import describe_graph, digest, shared_between
from fastrel.ops.pairs import STEPPERS, Blockmodel, Estimator, layout
from fastrel.sampling.chain import Stream
from fastrel.sampling.sampler import Sampler


def fit_sharded(
    model: MixedMembership, graph: Any = None, *, part: Any = None, group: dist.ProcessGroup | None = None
) -> Shard:
    """Run the chain of an `MMDCB` or an assortative `MMSB`, each rank of `group` holding some of the nodes.

    Every rank passes either the same whole `graph`, or a `part` of its links; both are anything that
    `as_graph` takes. Parts may be cut in any way, and may overlap or be empty. `model` only gives the
    options. The result does not depend on the number of ranks.
    """
    ranks = GroupRanks(group)
    with ranks.together():
        plan = _checked_plan(model)
        if (graph is None) == (part is None):
            raise TypeError("give either the whole graph, or part=, this rank's part of the links")
        ranks.agree({"the call": "fit_sharded(part=)" if graph is None else "fit_sharded"})
        with shared_between(model, ranks), limit_threads(model.n_threads):
            fit = ShardedFit(model, plan, ranks)
            fit.read_part(part) if graph is None else fit.read_whole(graph)
            fit.set_pieces_aside()
            blockmodel, (chain,) = fit.run()
            if fit.holding is None:  # the checkpoint held the finished chain
                fit.distribute(blockmodel, np.concatenate(ranks.gather(chain.nodes)))
            return Shard(model, blockmodel, chain, fit.holding, ranks)


def _checked_plan(model: Any) -> FitPlan:
    if not isinstance(model, MixedMembership) or (plan := plan_of(model)).likelihood == "full":
        raise TypeError(f"only MMDCB and MMSB(assortative=True) can be sharded, not {model!r}")
    if plan.sampler not in STEPPERS:
        raise ValueError(f"a sharded chain takes the samplers {', '.join(STEPPERS)}, not {plan.sampler!r}")
    if plan.until_converged:
        raise ValueError("a sharded chain has a fixed length: n_sweeps must be a number or None")
    if plan.n_chains != 1 or plan.batch_size is not None:
        raise ValueError(
            "a sharded fit is one chain that moves all nodes: n_chains must be 1, and batch_size None"
        )
    return plan


class ShardedFit(MixedFit):
    """The hooks of a fit in which each rank holds some rows of the adjacency matrix, as its `extent`."""

    extent: Rows
    nodes: np.ndarray
    holding: Any = None
    graph: Graph | None = None
    aside: HeldPieces | None = None

    def __init__(self, estimator: MixedMembership, plan: FitPlan, ranks: GroupRanks) -> None:
        super().__init__(estimator, plan, chain_ranks=ALONE)  # every rank takes part in the one chain
        self.ranks = ranks

    def read_whole(self, graph: Any) -> None:
        self.graph = as_graph(graph)
        self.nodes, self.bipartite = self.graph.nodes, self.graph.bipartite
        plain = self.usable_links(self.graph)
        self._open(describe_graph(plain))
        share = np.array_split(plain.links, self.ranks.size)[self.ranks.rank]
        self.extent = parts.rows_of_links(share, np.arange(plain.n_nodes), plain.n_nodes, self.ranks)

    def read_part(self, part: Any) -> None:
        if (part := parts.read_part(part)) is not None:
            part = self.usable_links(part)
        self.nodes, self.bipartite = parts.all_nodes(part, self.ranks)
        rows = self.extent = parts.rows_of_part(part, self.nodes, self.ranks)
        shares = self.ranks.gather(digest(np.diff(rows.own.indptr), rows.own.indices))
        found = digest(np.array(shares, "S"), np.array(self.bipartite))
        self._open(f"parts with {len(self.nodes):,} nodes and {rows.nnz // 2:,} links ({found})")

    def set_pieces_aside(self) -> None:
        if self.plan.sets_pieces_aside:
            self.extent, self.aside = set_aside(self.extent, self.nodes, self.ranks)
        if self.aside is not None:
            self.nodes = self.nodes[self.aside.pieces.numbers < 0]

    def _open(self, graph: str) -> None:
        self.progress = self.open_checkpoint({"the kind of fit": "sharded", "the graph": graph})
        if (n_groups := self.plan.n_groups or 1) > len(self.nodes):
            raise ValueError(f"n_groups is {n_groups}, but the graph has only {len(self.nodes)} nodes")

    def require_memory(self, model: Blockmodel) -> None:
        n_bytes = rank_bytes(self.plan, model, self.extent.shape[0], self.extent.nnz // 2, self.ranks.size)
        self.ranks.require_memory(n_bytes, "this sharded fit", "lower n_groups, or use more machines")

    def partition(self, n_groups: int | None, seed: int) -> np.ndarray:
        return partition(self.extent, n_groups, seed, self.graph is not None, self.ranks)

    def start(self, model: Blockmodel, stream: Stream) -> tuple[Sampler, np.ndarray]:
        labels = np.concatenate(self.ranks.gather(self.progress.labels))
        order = np.argsort(labels, kind="stable")
        device = self.distribute(model, order)
        rows = self.extent
        state = start_state(model, rows.own, labels[order], rows.first, self.ranks)
        del labels, order
        kernel = ShardKernel(rows, model, state, int(stream.rng.integers(2**63)), device, self.ranks)
        return self.plan.method.build(kernel, stream.rng), self.holding.positions

    def distribute(self, model: Blockmodel, order: np.ndarray) -> str:
        """Give each rank a run of the nodes in `order`, and return the device that the runs suit."""
        device = self.plan.device_for(self.extent, model)
        width, part_bits = layout(len(order), model, Estimator(), device)
        self.ranks.agree({"the kernel's layout, which follows the device": (width, part_bits)})
        rows = self.extent = parts.renumbered(self.extent, order, part_bits, self.ranks)
        positions = order[rows.held].copy()
        self.holding = Holding(rows, self.nodes[positions], positions, self.bipartite, self.graph, self.aside)
        del self.nodes
        return device


def rank_bytes(plan: FitPlan, model: Blockmodel, n_nodes: int, n_links: int, n_ranks: int) -> float:
    """About the most memory that a rank takes: its share, its halo, and a few numbers for every node."""
    width, n_arrays = 2 * model.n_slots or model.n_groups, 6 if plan.has_checkpoint else 4
    own = (4 * n_arrays * (width + 16) * n_nodes + 80 * n_links) / n_ranks
    # At worst every link leads to another rank. CIR leaves about eight entries in a row, and the others all.
    n_halo = min(n_nodes - n_nodes / n_ranks, (2 * n_links + 4 * n_nodes) / n_ranks)
    halo = 4 * 5 * (2 + (min(width, 8) if plan.sampler == "cir" else width)) * n_halo
    return max(own + halo, 130 * n_links / n_ranks) + 64 * n_nodes + 3e7
