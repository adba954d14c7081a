"""One chain, with its nodes spread over the ranks."""

from typing import Any

import numpy as np
import torch.distributed as dist

from fastrel._backends import limit_threads
from fastrel.distributed import parts
from fastrel.distributed.group import GroupRanks
from fastrel.distributed.kernel import ShardKernel
from fastrel.distributed.replicas import on_ranks
from fastrel.distributed.rows import Rows
from fastrel.distributed.shard import Holding, Shard
from fastrel.distributed.start import partition
from fastrel.graph import Graph
from fastrel.io import as_graph
from fastrel.models.mixed.base import MixedMembership
from fastrel.models.mixed.start import MOST_DENSE, default_model, start_state
from fastrel.models.resuming import describe_graph, digest
from fastrel.ops.pairs import STEPPERS, Estimator, layout
from fastrel.sampling.chain import chain_streams
from fastrel.sampling.methods import METHODS
from fastrel.sampling.progress import Progress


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
        _check_options(model, graph, part)
        ranks.agree({"the call": "fit_sharded(part=)" if graph is None else "fit_sharded"})
        with on_ranks(model, ranks), limit_threads(model.n_threads):
            fit = _ShardedFit(model, ranks)
            fit.read_part(part) if graph is None else fit.read_whole(graph)
            return fit.run()


def _check_options(model: Any, graph: Any, part: Any) -> None:
    if not isinstance(model, MixedMembership) or model._likelihood == "full":
        raise TypeError(f"only MMDCB and MMSB(assortative=True) can be sharded, not {model!r}")
    model._check_options()
    if (graph is None) == (part is None):
        raise TypeError("give either the whole graph, or part=, this rank's part of the links")
    if model.sampler not in STEPPERS:
        raise ValueError(f"a sharded chain takes the samplers {', '.join(STEPPERS)}, not {model.sampler!r}")
    if model.n_chains != 1 or model.batch_size is not None:
        raise ValueError(
            "a sharded fit is one chain that moves all nodes: n_chains must be 1, and batch_size None"
        )


class _ShardedFit:
    """The steps of `MixedMembership._fit`. Each drops what the later ones do not need."""

    rows: Rows
    nodes: np.ndarray
    progress: Progress

    def __init__(self, estimator: MixedMembership, ranks: GroupRanks) -> None:
        self.estimator, self.ranks = estimator, ranks
        self.graph: Graph | None = None

    def read_whole(self, graph: Any) -> None:
        self.graph = as_graph(graph)
        self.nodes, self.bipartite = self.graph.nodes, self.graph.bipartite
        plain = self.estimator._usable_links(self.graph)
        self._open(describe_graph(plain))
        share = np.array_split(plain.links, self.ranks.size)[self.ranks.rank]
        self.rows = parts.rows_of_links(share, np.arange(plain.n_nodes), plain.n_nodes, self.ranks)

    def read_part(self, part: Any) -> None:
        if (part := parts.read_part(part)) is not None:
            part = self.estimator._usable_links(part)
        self.nodes, self.bipartite = parts.all_nodes(part, self.ranks)
        self.rows = parts.rows_of_part(part, self.nodes, self.ranks)
        shares = self.ranks.gather(digest(np.diff(self.rows.own.indptr), self.rows.own.indices))
        found = digest(np.array(shares, "S"), np.array(self.bipartite))
        self._open(f"parts with {len(self.nodes):,} nodes and {self.rows.nnz // 2:,} links ({found})")

    def _open(self, graph: str) -> None:
        checkpoint = self.estimator._checkpoint_for({"the kind of fit": "sharded", "the graph": graph})
        self.progress = Progress(checkpoint, self.ranks)
        if (n_groups := self.estimator.n_groups or 1) > len(self.nodes):
            raise ValueError(f"n_groups is {n_groups}, but the graph has only {len(self.nodes)} nodes")

    def run(self) -> Shard:
        estimator, ranks, progress = self.estimator, self.ranks, self.progress
        self._check_memory(int(estimator.n_groups or 1))
        (stream,) = chain_streams(progress.seed, 1)
        if progress.labels is None:
            progress.labels = partition(
                estimator, self.rows, stream.partition_seed, self.graph is not None, ranks
            )
        progress.keep()
        labels = np.concatenate(ranks.gather(progress.labels))
        n_groups = int(estimator.n_groups or labels.max() + 1)
        model = default_model(estimator._likelihood, n_groups, self.rows, estimator.sampler)
        self._check_memory(model.n_groups)

        device, order = estimator._device_for(self.rows, model), np.argsort(labels, kind="stable")
        width, part_bits = layout(len(labels), model, Estimator(), device)
        ranks.agree({"the kernel's layout, which follows the device": (width, part_bits)})
        rows = self.rows = parts.renumbered(self.rows, order, part_bits, ranks)
        positions = order[rows.held].copy()
        holding = Holding(rows, self.nodes[positions], positions, self.bipartite, self.graph)
        if not progress.finished:
            start = start_state(model, rows.own, labels[order], rows.first, ranks)
            del self.nodes, labels, order
            kernel = ShardKernel(rows, model, start, int(stream.rng.integers(2**63)), device, ranks)
            del start
            with estimator._progress(total=estimator.n_sweeps, unit="sweep") as bar:
                sampler = METHODS[estimator.sampler].build(kernel, stream.rng)
                progress.finished.append(estimator._sample(sampler, rows, progress, bar.update))
            del sampler, kernel
            progress.snapshot = None
            progress.save()
        return Shard(estimator, model, progress.finished[0], holding, ranks)

    def _check_memory(self, n_groups: int) -> None:
        n_bytes = rank_bytes(
            self.estimator, self.rows.shape[0], self.rows.nnz // 2, n_groups, self.ranks.size
        )
        self.ranks.require_memory(n_bytes, "this sharded fit", "lower n_groups, or use more machines")


def rank_bytes(estimator: MixedMembership, n_nodes: int, n_links: int, n_groups: int, n_ranks: int) -> float:
    """About the most memory that a rank takes: its share, its guests, and a few numbers for every node."""
    is_sparse = estimator.sampler == "cir" and n_groups > MOST_DENSE
    n_groups = 64 if is_sparse else n_groups  # the floats of a sparse row
    n_arrays = 4 if estimator.checkpoint is None else 6
    own = (4 * n_arrays * (n_groups + 16) * n_nodes + 80 * n_links) / n_ranks
    # At worst every link leads to another rank. CIR leaves about eight entries in a row, and the others all.
    n_guests = min(n_nodes - n_nodes / n_ranks, (2 * n_links + 4 * n_nodes) / n_ranks)
    guests = 4 * 5 * (2 + (min(n_groups, 8) if estimator.sampler == "cir" else n_groups)) * n_guests
    return max(own + guests, 130 * n_links / n_ranks) + 64 * n_nodes + 3e7
