"""A graph with its codes: all that the decoder reads, worked out once for any number of decodings."""

from typing import NamedTuple, Self

import numpy as np
import torch

from fastrel.linalg import sparse_product
from fastrel.models.darm.inputs import Inputs
from fastrel.models.darm.inputs.channels import spectral_summary, walk_matrix
from fastrel.models.darm.inputs.features import normalized_rows
from fastrel.models.darm.settings import SETTINGS
from fastrel.ops import set_attention

N_SPACES = 4
_N_HOPS = 6


class Space(NamedTuple):
    """Node vectors in which groups can be compared."""

    points: np.ndarray  # centred, of length about one
    metric: np.ndarray  # their regularised inverse covariance
    squares: np.ndarray  # each point's squared length in that metric

    @classmethod
    def of(cls, vectors: np.ndarray) -> Self:
        points = normalized_rows(vectors, 0.05)
        points -= points.mean(axis=0)
        covariance = points.T @ points / len(points)
        ridge = 0.3 * np.trace(covariance) / max(len(covariance), 1) + 1e-6
        metric = np.linalg.inv(covariance + ridge * np.eye(len(covariance))).astype(np.float32)
        return cls(points, metric, np.einsum("ij,ij->i", points @ metric, points))


class EncodedGraph:
    """
    Attributes
    ----------
    codes, around : each node's code, and the mean of its neighbours' codes.
    spaces : the features, the same after smoothing, the smoothed channels, and the codes.
    sample : the nodes that are peeled; `densities` has their attention to each other.
    """

    def __init__(self, graph: Inputs, codes: np.ndarray, rng: np.random.Generator) -> None:
        self.adjacency, self.weight_ranks, self.facts = graph.adjacency, graph.link_facts[0], graph.facts
        self.n_nodes, self.walk = graph.n_nodes, walk_matrix(graph.adjacency)
        self.spectra = spectral_summary(graph.channels)
        self.degrees = np.diff(graph.adjacency.indptr).astype(np.float32)
        self.log_degrees = np.log((self.degrees + 0.5) / graph.mean_degree)
        self.codes = normalized_rows(codes, 1e-6)
        self.around = sparse_product(self.adjacency, self.codes) / np.maximum(self.degrees, 1)[:, None]

        smoothed = features = normalized_rows(graph.components, 0.05)
        for _ in range(_N_HOPS):  # personalized PageRank, cut short
            smoothed = sparse_product(self.walk, smoothed)
            smoothed += features
        channels = graph.channels.hops[2] + 2 * graph.channels.hops[5].astype(np.float32)
        self.spaces = [Space.of(vectors) for vectors in (graph.components, smoothed, channels, self.codes)]

        size = np.clip(self.n_nodes // 16, SETTINGS.fewest_peeled, SETTINGS.most_peeled)
        self.sample = np.sort(rng.permutation(self.n_nodes)[:size])
        self.densities = densities(self.codes[self.sample], self.codes[self.sample])


def densities(queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """queries × heads: the paper's eq. 9 with values of one, which counts the keys near each query."""

    def heads(rows: np.ndarray, lasts: torch.Tensor) -> torch.Tensor:
        same = torch.from_numpy(rows).expand(len(lasts), -1, -1)
        return torch.cat([same, lasts.expand(-1, len(rows), 1)], dim=2)

    reaches = torch.tensor(SETTINGS.reaches, dtype=torch.float32, device="cpu")[:, None, None]
    values = (1 / (1 - reaches)).expand(-1, len(keys), 1)
    return (
        set_attention(heads(queries, torch.ones_like(reaches)), heads(keys, -reaches), values)[..., 0]
        .numpy()
        .T
    )
