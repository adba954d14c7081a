"""A polynomial graph filter for each channel, which a set network (Deep Sets) chooses from its statistics."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from fastrel.models.darm.inputs import Batch, Inputs
from fastrel.models.darm.inputs.channels import N_HOPS, N_STATISTICS
from fastrel.models.darm.inputs.families import WIDTHS
from fastrel.models.darm.inputs.reading import N_GRAPH_FACTS
from fastrel.models.darm.layers import Dense, bounded, perceptron
from fastrel.models.darm.settings import SETTINGS

_FIRST_FILTER = (0.2, 0.0, 0.4, 0.4, 0.4, 0.4, 0.2)


class Filtered(NamedTuple):
    signal: Tensor  # B × n × code_width: the strongest channels, filtered
    context: Tensor  # B × 1 × context_width: what kind of graph this is


class ChannelSet(nn.Module):
    """A state for each channel, from its own statistics, the whole set, and the channels that overlap it."""

    def __init__(self, width: int, n_mixers: int, generator: torch.Generator) -> None:
        super().__init__()
        self.first = perceptron([N_STATISTICS + N_GRAPH_FACTS, width, width], generator, 1.0)
        self.mixers = nn.ModuleList(
            perceptron([4 * width, width, width], generator, 0.4) for _ in range(n_mixers)
        )

    def forward(self, statistics: Tensor, overlaps: Tensor) -> tuple[Tensor, Tensor]:
        """The states, and their mean and maximum side by side. Rows of zeros in `statistics` are padding."""
        present = statistics[..., : len(WIDTHS)].sum(-1, keepdim=True)
        near = overlaps / (overlaps.sum(-1, keepdim=True) + 0.3)

        def pooled(states: Tensor) -> Tensor:
            mean = (states * present).sum(-2, keepdim=True) / present.sum(-2, keepdim=True)
            return torch.cat([mean, (states + 100 * (present - 1)).amax(-2, keepdim=True) / 2], -1)

        states = self.first(statistics)
        for mixer in self.mixers:
            whole = pooled(states).expand(*states.shape[:-1], -1)
            states = states + mixer(torch.cat([states, near @ states, whole], -1))
        return states, pooled(states)


class Filters(nn.Module):
    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        width = SETTINGS.hidden_width
        self.channels = ChannelSet(width, 2, generator)
        self.coefficients = perceptron([width, width, N_HOPS + 1], generator)
        self.family_gains = nn.Parameter(torch.zeros(len(WIDTHS), dtype=torch.float32, device="cpu"))
        self.context = Dense(2 * width, SETTINGS.context_width, generator)

    def forward(self, batch: Batch) -> Filtered:
        statistics = batch.stack([channel_statistics(graph) for graph in batch.graphs], None)
        overlaps = batch.stack([graph.channels.overlaps for graph in batch.graphs], None)
        states, pooled = self.channels(statistics, overlaps)
        coefficients, gains = self.coefficients(states).split([N_HOPS, 1], -1)
        gains = bounded(2 * gains, 4) + statistics[..., : len(WIDTHS)] @ self.family_gains[:, None]
        coefficients = ((coefficients + coefficients.new_tensor(_FIRST_FILTER)) * gains.exp()).mT

        hops = batch.stack([graph.channels.hops for graph in batch.graphs], 1)

        def filtered(*hops: Tensor) -> tuple[Tensor]:
            signal = hops[0] * coefficients[:, :1]
            for hop in range(1, N_HOPS):
                signal = signal.addcmul(hops[hop], coefficients[:, hop : hop + 1])
            return (pad(signal, (0, max(SETTINGS.code_width - signal.shape[2], 0))),)

        (signal,) = batch.by_runs(filtered, *hops.unbind(1))
        strengths = torch.linalg.vector_norm(signal.detach(), dim=1, keepdim=True)
        strongest = strengths.argsort(dim=2, descending=True, stable=True)[..., : SETTINGS.code_width]
        signal = signal.gather(2, strongest.expand(-1, batch.n_padded, -1))
        return Filtered(signal, bounded(self.context(pooled), 3))


def channel_statistics(graph: Inputs) -> np.ndarray:
    """Each channel's own statistics, and beside them the graph's."""
    own = graph.channels.statistics
    return np.hstack([own, np.broadcast_to(graph.facts, (len(own), N_GRAPH_FACTS))])
