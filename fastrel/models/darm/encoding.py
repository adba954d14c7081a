"""A graph as the encoder reads it: whole, or where it is large, in neighbourhoods of a few nodes."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from fastrel.models.darm.batches import Batch
from fastrel.models.darm.network import Encoder
from fastrel.models.darm.partitions import Links
from fastrel.models.darm.training import Inputs
from fastrel.ops import Adjacency

# Past so many nodes and edges, a step on a batch's sampled neighbourhood is several times the cheaper.
MAX_WHOLE = 300_000
FAN_OUT = 100  # the most nodes that a batch's node reaches at the last hop
_EDGES_AT_ONCE = {"cpu": 1 << 15, "cuda": 1 << 20}


def is_large(n_nodes: int, n_edges: int) -> bool:
    """It goes by size alone, so that a result never depends on the memory that happens to be free."""
    return n_nodes + n_edges > MAX_WHOLE


class Reader:
    """Gives the encoder its inputs on `device`. A large graph stays in main memory."""

    def __init__(self, links: Links, positions: np.ndarray, device: torch.device) -> None:
        self.links, self.device = links, device
        # Rows of length one become columns of variance about one.
        self.positions = torch.from_numpy(
            positions.astype(np.float32, copy=False) * positions.shape[1] ** 0.5
        )
        self.whole: Inputs | None = None
        if not is_large(len(positions), links.plain.nnz):
            everyone = np.arange(len(positions))
            self.whole = self._inputs(everyone, *self._edges_into(everyone))

    def around(self, batch: Batch, n_hops: int, rng: np.random.Generator) -> tuple[Batch, Inputs]:
        """The batch in a subgraph of its own: a few of its nodes' neighbours, a few of theirs, and so on."""
        most, seeds = max(int(FAN_OUT ** (1 / max(n_hops, 2))), 2), batch.nodes.numpy()
        frontier, nodes, edges = seeds, np.sort(seeds), []
        for _ in range(n_hops):
            edges.append(self._edges_into(frontier, most, rng))
            frontier = np.setdiff1d(self.links.plain.indices[edges[-1][1]], nodes)
            nodes = np.sort(np.r_[nodes, frontier])
        inputs = self._inputs(nodes, *(np.concatenate(part) for part in zip(*edges, strict=True)))
        parts = torch.from_numpy(np.searchsorted(nodes, seeds)), batch.bounds, batch.anchors
        return Batch(*(part.to(self.device) for part in parts)), inputs

    @torch.no_grad()
    def embeddings(self, encoder: Encoder) -> Tensor:
        """From all the links, with the batch norms' running statistics."""
        encoder.eval()
        if self.whole is not None:
            return encoder(*self.whole)
        runs = self.positions.split(_EDGES_AT_ONCE[self.device.type])
        states = [torch.cat([encoder.first_nodes(run.to(self.device), run[:, :0]).cpu() for run in runs])]
        for _ in encoder.layers:
            states.append(self._next_states(encoder, states))
        return states[-1].to(self.device)

    def _next_states(self, encoder: Encoder, states: list[Tensor]) -> Tensor:
        """One more layer, for a run of nodes at a time.

        Edge states would fill the memory, so they are worked out again from the node states of each layer.
        """
        plain, result = self.links.plain, torch.empty_like(states[0])
        work = plain.indptr + np.arange(len(plain.indptr))
        marks = np.searchsorted(work, np.arange(0, work[-1], _EDGES_AT_ONCE[self.device.type]))
        for first, stop in pairwise(np.unique(np.r_[marks, len(result)])):
            # Each edge has a copy of its source, since few of a run's edges share one.
            targets, entries = self._edges_into(np.arange(first, stop))
            rows = torch.from_numpy(np.r_[first:stop, plain.indices[entries]])
            ends = np.stack([np.arange(stop - first, len(rows)), targets - first])
            adjacency, values = self._adjacency(ends, entries, len(rows))
            inputs = (state.index_select(0, rows).to(self.device) for state in states)
            nodes, edges = encoder.first_layer(next(inputs), adjacency, values)
            for layer, before in zip(encoder.layers[1:], inputs, strict=False):
                nodes, edges = layer(before, edges, adjacency)
            result[first:stop] = nodes[: stop - first]
        return result

    def _edges_into(
        self, nodes: np.ndarray, most: int | None = None, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's target and its entry in the matrix: all, or up to `most` a node, drawn evenly."""
        starts = self.links.plain.indptr[nodes].astype(np.int64)
        degrees = self.links.plain.indptr[nodes + 1] - starts
        counts = degrees if most is None else np.minimum(degrees, most)
        owners = np.repeat(np.arange(len(nodes)), counts)
        places = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        if rng is not None:
            shifts = rng.integers(np.maximum(degrees, 1))
            places = (places * degrees[owners] + shifts[owners]) // counts[owners]
        return nodes[owners], starts[owners] + places

    def _inputs(self, nodes: np.ndarray, targets: np.ndarray, entries: np.ndarray) -> Inputs:
        """For these sorted `nodes`, which hold both ends of every edge."""
        ends = np.searchsorted(nodes, np.stack([self.links.plain.indices[entries], targets]))
        positions = self.positions.index_select(0, torch.from_numpy(nodes)).to(self.device)
        return Inputs(positions, positions[:, :0], *self._adjacency(ends, entries, len(nodes)))

    def _adjacency(
        self, ends: np.ndarray, entries: np.ndarray, n_nodes: int
    ) -> tuple[Adjacency, Tensor | None]:
        adjacency = Adjacency(torch.from_numpy(ends), n_nodes)  # on a GPU, its checks would wait for the card
        if self.links.scores is None:
            return adjacency.to(self.device), None
        values = torch.from_numpy(self.links.scores[entries])[adjacency.order]
        return adjacency.to(self.device), values.to(self.device)
