"""Cosine similarities of node vectors: random projections of the graph diffusion, and given embeddings."""

from collections.abc import Callable

import numpy as np

from fastrel.graph import Graph
from fastrel.linalg import cosines
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Pairs, Topology
from fastrel.ranking import Nearest, Proposer

_DIFFUSION_CELLS = 1 << 24  # large graphs get fewer columns, to keep near this many floats

Embed = Callable[[Graph], np.ndarray]


def diffusion_width(n_nodes: int) -> int:
    return int(np.clip(_DIFFUSION_CELLS // n_nodes // 16 * 16, 16, 128))


class Diffusion:
    """How much two nodes' long random walks overlap, from random signs propagated over the links (FastRP)."""

    def __init__(self, structure: Topology, rng: np.random.Generator) -> None:
        n_nodes = len(structure.degrees)
        width = diffusion_width(n_nodes)
        bits = np.unpackbits(rng.integers(256, size=(n_nodes, width // 8), dtype=np.uint8), axis=1)
        signs = np.subtract(bits, 0.5, dtype=np.float32)
        # Project out the walk's stationary vector, or after many steps all nodes would look alike.
        stationary = np.sqrt((structure.degrees + 1) * (structure.degrees > 0), dtype=np.float32)
        signs -= np.outer(
            stationary, np.einsum("i,ij->j", stationary, signs) / max(np.square(stationary).sum(), 1)
        )
        signs[structure.degrees == 0] = 0
        self.levels = structure.propagate(signs, SETTINGS.diffusion_hops)

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        return [cosines(self.levels, pairs.ordered)]


class EmbeddingSimilarity:
    """Cosines of two nodes' centred embeddings, as given and propagated over the links."""

    def __init__(self, embeddings: np.ndarray, structure: Topology) -> None:
        self.levels = structure.propagate(embeddings - embeddings.mean(axis=0), SETTINGS.embedding_hops)

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        return [cosines(self.levels, pairs.ordered)]

    def proposers(self) -> list[Proposer]:
        return [Nearest(self.levels[:, 0])]


def checked_embeddings(embed: Embed, graph: Graph) -> np.ndarray:
    """A float32 copy of `embed(graph)`, scaled so that its squares can neither overflow nor vanish."""
    vectors = np.asarray(embed(graph))
    if (
        vectors.ndim != 2
        or len(vectors) != graph.n_nodes
        or not vectors.size
        or vectors.dtype.kind not in "biuf"
    ):
        raise ValueError(
            f"embed must return a dense array of numbers with a row for each of the {graph.n_nodes:,} nodes, "
            f"not {vectors.dtype} values of the shape {vectors.shape}"
        )
    if not np.isfinite(vectors).all():
        raise ValueError("embed returned NaN or infinity")
    largest = max(float(vectors.max()), -float(vectors.min()))
    return np.ascontiguousarray(vectors / (largest or 1), np.float32)
