"""Learning from batches of graphs with known groups."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from fastrel.graph import Graph
from fastrel.models.darm.amortized.encoder import togetherness
from fastrel.models.darm.amortized.examples import Example
from fastrel.models.darm.amortized.network import AmortizedNetwork, embeddings_of, inputs_for
from fastrel.models.darm.batches import draw_batches
from fastrel.models.darm.training import negative_bound

_N_ANCHORS = 200
_ROUND_WEIGHTS = (0.15, 0.15, 1.0)  # of the last three rounds
_NOISE_WEIGHT = 2.0  # groups reported in noise are the worse mistake
_WARM_UP = 20


def variation(codes: Tensor, labels: Tensor, anchors: Tensor) -> Tensor:
    """The variation of information between the codes' soft groups and the true ones, over their entropy."""
    together = togetherness(codes.index_select(0, anchors) @ codes.T)
    is_same = labels[anchors, None] == labels
    shared, found, true = (together * is_same).sum(1) + 1e-3, together.sum(1) + 1e-3, is_same.sum(1)
    return (found * true / shared.square()).log().mean() / ((len(labels) / true).log().mean() + 0.3)


class Trainer:
    """The rounds learn from `variation`, the verdict from which graphs are noise, the rest from the bound.

    Matrices take Muon's steps, which here learn in a hundred what Adam's learn in several hundred.
    """

    def __init__(self, network: AmortizedNetwork, n_pioneers: int, n_steps: int, rate: float) -> None:
        self.network, self.n_pioneers, self.n_steps, self.rate = network, n_pioneers, n_steps, rate
        self.weights = list(network.parameters())
        self.device = self.weights[0].device
        in_rounds = ("encoder.along_links", "encoder.among_alike")
        self.is_in_rounds = [name.startswith(in_rounds) for name, _ in network.named_parameters()]
        self.usual_norm = torch.ones((), device=self.device)
        in_encoder, peeling, others = _by_kind(network)
        # The peeling parts correct a rule that already works. With nothing to learn, they must fade.
        matrices = [{"params": in_encoder, "weight_decay": 0.01}, {"params": peeling, "weight_decay": 5.0}]
        self.optimizers = [
            torch.optim.Muon(matrices, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(others, betas=(0.9, 0.99), foreach=True),
        ]

    def step(self, number: int, examples: Iterable[Example], rng: np.random.Generator) -> Tensor:
        """Returns the mean `variation`, before the step, of the graphs that have groups."""
        self.network.zero_grad()
        losses = [self._add_gradient(*example, rng) for example in examples]
        rate = self.rate * min((number + 1) / _WARM_UP, 1, 1.5 * (1 - number / self.n_steps))
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
        return torch.stack(losses).nanmean().nan_to_num(0)

    def _add_gradient(self, graph: Graph, labels: np.ndarray, rng: np.random.Generator) -> Tensor:
        inputs, generator = inputs_for(graph, self.device, rng)
        is_noise = not labels.any()
        with torch.set_grad_enabled(not is_noise):
            last_codes, clues = self.network.encoder(inputs, generator)
        noise_logit = self.network.encoder.verdict(clues)[0]
        if is_noise:
            loss, final = _NOISE_WEIGHT * softplus(-noise_logit), noise_logit.new_full((), math.nan)
        else:
            truth = torch.as_tensor(labels, device=self.device)
            anchors = torch.as_tensor(rng.permutation(len(labels))[:_N_ANCHORS], device=self.device)
            losses = torch.stack([variation(codes, truth, anchors) for codes in last_codes])
            (batch,) = draw_batches(labels[None], 1, rng, self.device)
            embeddings = embeddings_of(last_codes[-1].detach())
            bound = negative_bound(self.network, embeddings, batch, self.n_pioneers, generator)
            loss = losses @ losses.new_tensor(_ROUND_WEIGHTS) + softplus(noise_logit) + bound
            final = losses[-1].detach()
        found = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        self._add_tamed(found, is_noise)
        return final

    def _add_tamed(self, gradients: tuple[Tensor, ...], is_noise: bool) -> None:
        """Where rounds tip one way or the other, a graph's gradient is a thousand times the usual one."""
        of_rounds = [part for part, is_in in zip(gradients, self.is_in_rounds, strict=True) if is_in]
        norm = torch.nn.utils.get_total_norm(of_rounds).nan_to_num(math.inf)
        scale = 1 / norm.maximum(self.usual_norm)
        if not is_noise:
            self.usual_norm *= torch.where(norm > self.usual_norm, 1.02, 0.98)  # so it follows the median
        for weight, part, is_in in zip(self.weights, gradients, self.is_in_rounds, strict=True):
            part = (part * scale).nan_to_num(0) if is_in else part
            weight.grad = part.clone() if weight.grad is None else weight.grad + part

    def snapshot(self) -> list[Any]:
        """All that the next steps depend on, as NumPy arrays."""
        states = [
            [{name: part.cpu().numpy() for name, part in state.items()} for state in optimizer.state.values()]
            for optimizer in self.optimizers
        ]
        return [[tensor.detach().cpu().numpy() for tensor in (*self.weights, self.usual_norm)], states]

    @torch.no_grad()
    def restore(self, snapshot: list[Any]) -> None:
        arrays, states = snapshot
        for tensor, array in zip((*self.weights, self.usual_norm), arrays, strict=True):
            tensor.copy_(torch.from_numpy(array))
        for optimizer, kept in zip(self.optimizers, states, strict=True):
            state = {
                place: {name: torch.from_numpy(part) for name, part in parts.items()}
                for place, parts in enumerate(kept)
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _by_kind(network: AmortizedNetwork) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
    """The encoder's matrices, the peeling parts' matrices, and all other weights."""
    kinds: tuple[list[Tensor], list[Tensor], list[Tensor]] = [], [], []
    for name, weight in network.named_parameters():
        is_matrix = weight.dim() == 2 and min(weight.shape) >= 4
        kinds[2 if not is_matrix else 0 if name.startswith("encoder.") else 1].append(weight)
    return kinds
