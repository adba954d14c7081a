"""Louvain clusters of a blockmodel's network: what its search starts from, and moves as one."""

import numpy as np
import scipy.sparse as sp

from fastrel.models.sbm.assortative.layers import Layers
from fastrel.models.sbm.general.collapse import collapse
from fastrel.models.sbm.general.network import Network, ranks
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition.arcs import Arcs
from fastrel.partition.louvain import local_moves, louvain, modularity_within


def undirected_arcs(network: Network) -> Arcs:
    ends = network.ends >> network.shift if network.shift else network.ends
    return Arcs(network.starts, ends.view(np.int32), network.counts.astype(np.float32))


def undirected_layers(network: Network) -> Layers:
    arcs, layers = undirected_arcs(network).matrix().tocoo(), network.layers
    masks = (layers == layer for layer in range(network.n_layers))
    matrices = [sp.csr_array((arcs.data[at], (arcs.row[at], arcs.col[at])), arcs.shape) for at in masks]
    return Layers(matrices, np.ones(network.n_layers))


def tight_clusters(
    network: Network, labels: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, Network] | None:
    """Small clusters within the groups, and their network, unless they take in few of the links."""
    arcs, volumes = undirected_arcs(network), network.volumes
    clusters = local_moves(arcs, modularity_within(volumes, labels), 2, int(rng.integers(2**31)))
    if clusters.max() + 1 > SETTINGS.stalled * len(clusters):
        return None
    blocks = collapse(network, clusters.view(np.uint32))
    shares_inside = 2 * blocks.loops.sum(axis=1) / np.maximum(blocks.volumes, 1)
    return (clusters.view(np.uint32), blocks) if shares_inside[clusters].mean() > SETTINGS.tight else None


def communities_within(
    network: Network, labels: np.ndarray | None, resolution: float, rng: np.random.Generator
) -> np.ndarray:
    """Modularity's communities inside each group, or with no `labels` in the whole network."""
    modularity = modularity_within(network.volumes, labels, resolution)
    return ranks(louvain(undirected_arcs(network), modularity, 5, int(rng.integers(2**31)))[0])
