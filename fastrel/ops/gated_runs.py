"""The gated layer on running statistics, a run of targets at a time, so that edge states stay in cache."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastrel._backends import backend_for
from fastrel.linalg import runs_of_entries
from fastrel.ops.gated import Inputs, empty_table, forward_from_projected
from fastrel.ops.products import multiply_rows


class _Run(NamedTuple):
    nodes: slice
    edges: slice
    offsets: Tensor
    walks: Tensor


class TargetRuns:
    """The edges of a CSR matrix of targets by sources, in runs of about `n_edges`.

    The kernel sees a run as a graph of its targets alone. Their projections head the table that it reads, and
    those of all nodes follow, for the sources. The forward pass walks by target only.
    """

    def __init__(self, starts: np.ndarray, sources: np.ndarray, n_edges: int, device: torch.device) -> None:
        runs = runs_of_entries(starts, n_edges)
        self._most_nodes, self._runs = max(run.stop - run.start for run in runs), []
        self._table: Tensor | None = None  # kept between calls, which saves faulting it in
        for nodes in runs:
            edges = slice(int(starts[nodes.start]), int(starts[nodes.stop]))
            offsets = starts[None, nodes.start : nodes.stop + 1] - edges.start
            targets = np.arange(nodes.stop - nodes.start, dtype=np.int32).repeat(np.diff(offsets[0]))
            walks = np.stack(
                [targets, sources[edges] + self._most_nodes, np.arange(len(targets))], dtype=np.int32
            )
            arrays = (torch.as_tensor(x, dtype=torch.int32, device=device) for x in (offsets, walks))
            self._runs.append(_Run(nodes, edges, *arrays))

    def evaluate(
        self, layer: torch.nn.Module, nodes: Tensor, states_of: Callable[[slice], Tensor]
    ) -> Iterator[tuple[slice, Tensor, slice, Tensor]]:
        """Each run's nodes and their new states, then its edges and theirs. Nothing gets a gradient.

        `layer` is a float32 `GatedLayer`, and `states_of` gives the contiguous states of a run of edges.
        """
        weights = node_weight, *_ = [weight.detach() for weight in layer.parameters()]
        if self._table is None or self._table.shape[1] != len(node_weight):
            self._table = empty_table(nodes, self._most_nodes + len(nodes), len(node_weight))
        table, running = self._table, layer.get_buffer("running")
        projected = multiply_rows(backend_for(nodes.device), nodes, node_weight.T, table[self._most_nodes :])
        for run in self._runs:
            targets = nodes[run.nodes]
            table[: len(targets)] = projected[run.nodes]
            inputs = Inputs._make([targets, states_of(run.edges), *weights, None, run.offsets, run.walks])
            new_nodes, new_edges, *_ = forward_from_projected(inputs, table, running, False, False)
            yield run.nodes, new_nodes, run.edges, new_edges
