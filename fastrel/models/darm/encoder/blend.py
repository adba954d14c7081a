"""A rotation-equivariant update: the next code is a sum of messages, weighted from their Gram matrix."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from fastrel.models.darm.inputs import Batch
from fastrel.models.darm.layers import Dense, bounded, unit
from fastrel.models.darm.settings import SETTINGS
from fastrel.ops.messages import describe_messages, mix_messages

N_FACTS = 8


class Nodes(NamedTuple):
    codes: Tensor  # of length one
    states: Tensor  # what each node remembers, in numbers that no rotation of the codes would change


class Round(NamedTuple):
    """What the steps of one round read, beside the nodes."""

    batch: Batch
    facts: Tensor  # what a node knows of its degree, of its graph and of the round
    context: Tensor
    signal: Tensor  # a quarter of the filtered channels, which is about as long as a code
    random_codes: Tensor
    keys: Tensor  # B×k places of the nodes that can be attended to
    is_key: Tensor  # B×k×1: 0 where `keys` is padded


class Blend(nn.Module):
    def __init__(self, first_weights: list[float], generator: torch.Generator) -> None:
        super().__init__()
        count, hidden, state = len(first_weights), SETTINGS.hidden_width, SETTINGS.state_width
        self.first = Dense(count**2 + count + state + N_FACTS + 1, hidden, generator)
        self.context = Dense(SETTINGS.context_width, hidden, generator, 0.3)
        self.second, self.overall = Dense(hidden, hidden, generator), Dense(hidden, hidden, generator)
        self.last = Dense(hidden, count + state, generator, 0.1)
        with torch.no_grad():
            self.last.bias[:count] = self.last.bias.new_tensor(first_weights)

    def forward(self, messages: list[Tensor], states: Tensor, gauge: Tensor, now: Round) -> Nodes:
        """`gauge` is one more number for each node, which tells how the messages were gathered."""
        count, of_graph = len(messages), self.context(now.context)

        def read(states: Tensor, facts: Tensor, gauge: Tensor, *messages: Tensor) -> tuple[Tensor, ...]:
            described = describe_messages(messages)
            hidden = self.first(torch.cat([described, states, facts, gauge], dim=2)).add_(of_graph)
            return silu(hidden, inplace=True), (1 - described[..., -count:]).exp()

        hidden, scales = now.batch.by_runs(read, states, now.facts, gauge, *messages)
        shift = self.overall(now.batch.mean(hidden))

        def mix(states: Tensor, hidden: Tensor, scales: Tensor, *messages: Tensor) -> tuple[Tensor, ...]:
            hidden = silu(self.second(hidden).add_(shift), inplace=True).add_(hidden)
            weights, change = self.last(hidden).tensor_split([count], dim=2)
            return unit(mix_messages(weights * scales, messages)), bounded(states + change, 1)

        return Nodes(*now.batch.by_runs(mix, states, hidden, scales, *messages))
