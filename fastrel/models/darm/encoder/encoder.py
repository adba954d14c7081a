"""A recurrent graph network: rounds with the same weights draw the codes of each group together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fastrel.models.darm.encoder.blend import Nodes, Round
from fastrel.models.darm.encoder.filters import Filters
from fastrel.models.darm.encoder.steps import AlongLinks, AmongAlike
from fastrel.models.darm.inputs import Batch, Inputs, batches_of
from fastrel.models.darm.layers import Dense, unit
from fastrel.models.darm.settings import SETTINGS


class Encoding(NamedTuple):
    start: Tensor  # the filtered channels, at length one
    early: Tensor  # in training, the codes two rounds before the end
    codes: Tensor


class Encoder(nn.Module):
    """Each round has `n_layers` steps along links, then one among like nodes."""

    depth: Tensor
    centring: Tensor

    def __init__(self, n_layers: int, generator: torch.Generator) -> None:
        super().__init__()
        self.filters = Filters(generator)
        self.trust = Dense(SETTINGS.context_width, 1, generator, 0.1)
        self.along_links = nn.ModuleList(AlongLinks(generator) for _ in range(n_layers))
        self.among_alike = AmongAlike(generator)
        # Rounds for each step of a typical path. It is stored, since weights hold only for their own.
        self.register_buffer("depth", torch.ones(1, dtype=torch.float32, device="cpu"))
        # The share of the mean code that is taken from each, for weights whose groups' codes lean one way.
        self.register_buffer("centring", torch.zeros_like(self.depth))

    def encode(
        self, graphs: Sequence[Inputs], rngs: Sequence[np.random.Generator]
    ) -> Iterator[dict[int, Encoding]]:
        """For each batch in turn, its graphs' places and their codes."""
        depth = float(self.depth)
        for places in batches_of(graphs, depth):
            batch = Batch([graphs[place] for place in places], depth, self.depth.device)
            found = self(batch, [rngs[place] for place in places])
            yield {
                place: Encoding(*(codes[row, : graphs[place].n_nodes] for codes in found))
                for row, place in enumerate(places)
            }

    def forward(self, batch: Batch, rngs: Sequence[np.random.Generator]) -> Encoding:
        """Each graph draws from its own generator, so its codes do not depend on the rest of the batch."""
        pairs = list(zip(batch.graphs, rngs, strict=True))
        signal, context = self.filters(batch)
        draws = [
            rng.standard_normal((graph.n_nodes, SETTINGS.code_width), np.float32) for graph, rng in pairs
        ]
        random_codes, start, signal = batch.by_runs(
            lambda draws, signal: (unit(draws), unit(signal), signal / 4), batch.stack(draws), signal
        )
        del draws
        # Random codes break ties, and carry more groups than the channels can.
        trust = (self.trust(context) + 1).sigmoid()
        (codes,) = batch.by_runs(
            lambda random, start: (unit(random.lerp(start, trust)),), random_codes, start
        )
        nodes = Nodes(codes, codes.new_zeros(*codes.shape[:2], SETTINGS.state_width))
        gates, facts, early = codes.new_full((len(batch.links),), 0.5), _node_facts(batch), codes
        del codes
        firsts = batch.n_padded * torch.arange(len(pairs), device=batch.device)[:, None]
        for turn in range(batch.n_rounds):
            n_left, keys = batch.n_rounds - 1 - turn, [_draw_keys(*pair) for pair in pairs]
            of_round = facts.new_tensor([2 / (1 + turn), 2 / (1 + n_left)]).expand(*facts.shape[:2], -1)
            is_key = batch.stack([np.ones((len(places), 1), np.float32) for places in keys], None)
            now = Round(
                batch,
                torch.cat([facts, of_round], dim=2),
                context,
                signal,
                random_codes,
                batch.stack(keys, None) + firsts,
                is_key,
            )
            for step in self.along_links:
                nodes, gates = step(nodes, gates, now)
            nodes = self.among_alike(nodes, now)
            early = nodes.codes if n_left == 2 or not torch.is_grad_enabled() else early
        codes = nodes.codes
        return Encoding(
            start, early, unit(codes - self.centring * batch.mean(codes)) if self.centring else codes
        )


def _draw_keys(graph: Inputs, rng: np.random.Generator) -> np.ndarray:
    count = min(max(SETTINGS.n_keys, int(4 * graph.mean_degree)), SETTINGS.most_keys, graph.n_nodes)
    return rng.choice(graph.n_nodes, count, replace=False)


def _node_facts(batch: Batch) -> Tensor:
    n_nodes, mean_degree = batch.n_nodes.clamp(max=SETTINGS.largest_example), batch.mean_degree
    own = ((batch.degrees + 0.5) / mean_degree).log()
    has_features = batch.per_graph([graph.features.shape[1] > 0 for graph in batch.graphs])
    shared = [
        (n_nodes / 400).log() / 2,
        (mean_degree / 16).log(),
        3 * mean_degree / batch.n_nodes,
        has_features,
    ]
    return torch.cat(
        [own, (own * mean_degree.sqrt() / 2).asinh(), *(x.expand_as(own) for x in shared)], dim=2
    )
