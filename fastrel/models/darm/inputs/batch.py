"""Graphs as tensors. Small graphs of like size share a batch, padded to one number of nodes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastrel.models.darm.inputs.links import Links
from fastrel.models.darm.inputs.reading import Inputs
from fastrel.models.darm.settings import SETTINGS


class Shape(NamedTuple):
    """What the graphs of a batch have in common. It follows from each graph alone."""

    n_nodes: int
    n_rounds: int


def shape_of(graph: Inputs, depth: float) -> Shape:
    """There are more rounds where paths are longer."""
    n_nodes = graph.n_nodes if graph.n_nodes > SETTINGS.batched_nodes else -(-graph.n_nodes // 32) * 32
    path_length = math.log(graph.n_nodes) / math.log(max(graph.mean_degree, 8))
    return Shape(n_nodes, max(round(2.7 + depth * path_length), 4))


def batches_of(graphs: Sequence[Inputs], depth: float) -> list[list[int]]:
    """The places of the graphs that can share each batch."""
    alike: dict[Shape, list[int]] = {}
    for place, graph in enumerate(graphs):
        alike.setdefault(shape_of(graph, depth), []).append(place)
    sizes = {shape: max(SETTINGS.rows_at_once // 2 // shape.n_nodes, 1) for shape in alike}
    return [
        places[first : first + sizes[shape]]
        for shape, places in alike.items()
        for first in range(0, len(places), sizes[shape])
    ]


class Batch:
    """Tensors of nodes are B × n × width. Padding has no links, and counts in no mean."""

    def __init__(self, graphs: Sequence[Inputs], depth: float, device: torch.device) -> None:
        self.graphs, self.device = graphs, device
        self.n_padded, self.n_rounds = shape_of(graphs[0], depth)
        self.links = Links(graphs, self.n_padded, device)
        self.by_runs = self.links.workspace.by_runs
        self.n_nodes = self.per_graph([graph.n_nodes for graph in graphs])
        self.mean_degree = self.per_graph([graph.mean_degree for graph in graphs])
        self.present = self.stack([np.ones((graph.n_nodes, 1), np.float32) for graph in graphs])
        self.degrees = self.stack([np.diff(graph.adjacency.indptr)[:, None] for graph in graphs]).float()
        self.features = self.stack([graph.features for graph in graphs])
        self.leverages = torch.linalg.vector_norm(self.features, dim=2, keepdim=True).square()
        self._shares = (self.present / self.n_nodes).mT

    def mean(self, rows: Tensor) -> Tensor:
        """B × 1 × width: over each graph's nodes."""
        return self._shares @ rows

    def per_graph(self, values: Sequence[float]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)[:, None, None]

    def stack(self, arrays: Sequence[np.ndarray], node_axis: int | None = 0) -> Tensor:
        """An array for each graph as one tensor, padded with zeros."""
        shape = np.max([array.shape for array in arrays], axis=0)
        if node_axis is not None:
            shape[node_axis] = self.n_padded
        if len(arrays) == 1 and arrays[0].shape == tuple(shape):
            return torch.as_tensor(arrays[0][None], device=self.device)
        stacked = np.zeros((len(arrays), *shape), arrays[0].dtype)
        for target, array in zip(stacked, arrays, strict=True):
            target[tuple(map(slice, array.shape))] = array
        return torch.as_tensor(stacked, device=self.device)
