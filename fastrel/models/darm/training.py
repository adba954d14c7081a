"""The variational bound (eq. 4), and the steps that raise it. No step reads a value back from the device."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.adam import adam

from fastrel.models.darm.batches import Batch
from fastrel.models.darm.network import TEMPERATURE, Network, cosines_of
from fastrel.ops import Adjacency

_LEARNING_RATE = 0.004
_BLUR = 0.7
_ADAM: dict[str, Any] = {
    "beta1": 0.8,
    "beta2": 0.98,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}
_EXCLUDED = -1e4  # a score that no softmax picks


class Inputs(NamedTuple):
    positions: Tensor
    features: Tensor
    adjacency: Adjacency
    edge_values: Tensor | None = None  # in the order of the adjacency's edges


def negative_bound(
    network: Network, embeddings: Tensor, batch: Batch, n_pioneers: int, generator: torch.Generator
) -> Tensor:
    """KL(pioneers) + KL(z) − log p(members), summed over the batch's S groups, for each of its n nodes."""
    nodes = embeddings.index_select(0, batch.nodes)
    starts, stops = batch.bounds[1:-1:2, None], batch.bounds[2::2, None]
    places = torch.arange(len(nodes), device=nodes.device)
    is_left = places >= starts  # S×n
    is_member = is_left & (places < stops)

    # Attention is a plain sum over keys, so one pass over the runs serves all S groups.
    sums = network.attend(nodes, nodes, batch.bounds)
    is_before = (batch.bounds[1:] <= starts).to(sums.dtype)  # S × runs
    shares = is_before / starts.clamp(min=1), (1 - is_before) / (len(nodes) - starts)
    finished, left = ((share @ sums.flatten(1)).unflatten(1, sums.shape[1:]) for share in shares)
    in_context = network.in_context(nodes, finished, left)

    # The posterior over pioneers is the prior within the group, so a draw's KL is −log prior(group).
    scores = cosines_of(network.prototypes(nodes.index_select(0, batch.anchors)), nodes) / TEMPERATURE
    within = scores.masked_fill(~is_member, _EXCLUDED)
    pioneers_kl = scores.masked_fill(~is_left, _EXCLUDED).logsumexp(-1) - within.logsumexp(-1)
    pioneers = _gumbel_draws(within, n_pioneers, generator)  # S × pioneers × n

    prior_mean, prior_log = network.prior(pioneers @ in_context)
    members_mean = is_member.to(nodes.dtype) @ nodes / (stops - starts)
    through = (batch.bounds[1:] <= stops).to(sums.dtype) / stops
    read = (pioneers.mean(1) @ sums * through.T[..., None]).sum(0)
    mean, log_deviation = network.posterior(members_mean, read)
    log_ratio = log_deviation - prior_log
    vector_kl = ((2 * log_ratio).exp() + ((mean - prior_mean) / prior_log.exp()).square() - 1) / 2 - log_ratio

    vectors = mean + log_deviation.exp() * torch.empty_like(mean).normal_(generator=generator)
    logits = network.join_logits(cosines_of(vectors, nodes), in_context)
    misfit = binary_cross_entropy_with_logits(logits, is_member.to(logits.dtype), reduction="none")
    return (n_pioneers * pioneers_kl.sum() + vector_kl.sum() + (misfit * is_left).sum()) / len(nodes)


def _gumbel_draws(scores: Tensor, n_draws: int, generator: torch.Generator) -> Tensor:
    """One-hot draws from softmax(scores), with the gradient of their Gumbel-softmax relaxation."""
    noise = scores.new_empty(len(scores), n_draws, scores.shape[1]).exponential_(generator=generator)
    soft = (scores[:, None] - noise.clamp(min=1e-20).log()).softmax(-1)
    hard = torch.zeros_like(soft).scatter_(-1, soft.argmax(-1, keepdim=True), 1.0)
    return hard + soft - soft.detach()


class Adam:
    """At a rate that warms up and then falls to zero.

    torch's class would import its compiler, which takes longer than a fit.
    """

    def __init__(self, weights: Iterable[Tensor], n_steps: int, rate: float = _LEARNING_RATE) -> None:
        self.weights = [weight for weight in weights if weight.numel()]
        self.means, self.squares = ([torch.zeros_like(weight) for weight in self.weights] for _ in range(2))
        self.counts = [weight.new_zeros(()) for weight in self.weights]
        self.n_steps, self.rate, self.n_done = n_steps, rate, 0

    @torch.no_grad()
    def step(self) -> None:
        """Follows the weights' `grad`, and clears it."""
        gradients: list[Any] = [weight.grad for weight in self.weights]
        rate = self.rate * min((self.n_done + 1) / 4, 1, 2 * (1 - self.n_done / self.n_steps))
        adam(self.weights, gradients, self.means, self.squares, [], self.counts, fused=True, lr=rate, **_ADAM)
        for weight in self.weights:
            weight.grad = None
        self.n_done += 1


class _Loss(nn.Module):
    """A step's whole forward pass, which is what DistributedDataParallel wraps."""

    def __init__(self, network: Network, n_pioneers: int, generator: torch.Generator) -> None:
        super().__init__()
        self.network, self.n_pioneers, self.generator = network, n_pioneers, generator

    def forward(self, inputs: Inputs, batch: Batch) -> Tensor:
        # Blurred, a node's starting position no longer gives its label away: its links must help.
        noise = torch.empty_like(inputs.positions).normal_(0, _BLUR, generator=self.generator)
        embeddings = self.network.encoder(noise.add_(inputs.positions), *inputs[1:])
        return negative_bound(self.network, embeddings, batch, self.n_pioneers, self.generator)


class Trainer:
    """Adam on the bound. `inputs` is the graph of every step that is given no other."""

    def __init__(
        self, network: Network, inputs: Inputs | None, n_steps: int, n_pioneers: int, seed: int
    ) -> None:
        self.network, self.inputs, self.optimizer = network, inputs, Adam(network.parameters(), n_steps)
        self.generator = torch.Generator(self.optimizer.weights[0].device).manual_seed(seed)
        self.loss: Callable[..., Tensor] = _Loss(network, n_pioneers, self.generator)

    def step(self, batch: Batch, inputs: Inputs | None = None) -> Tensor:
        """Returns the negative bound before the step."""
        loss = self.loss(inputs or self.inputs, batch)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def snapshot(self) -> list[np.ndarray]:
        return [tensor.cpu().numpy() for tensor in (self.generator.get_state(), *self._state())]

    def restore(self, snapshot: list[np.ndarray]) -> None:
        if len(snapshot[0]) == len(self.generator.get_state()):  # else it is from another kind of device
            self.generator.set_state(torch.tensor(snapshot[0], device="cpu"))
        for tensor, saved in zip(self._state(), snapshot[1:], strict=True):
            tensor.copy_(torch.from_numpy(saved))
        self.optimizer.n_done = int(self.optimizer.counts[0])

    def _state(self) -> list[Tensor]:
        optimizer = self.optimizer
        return [*self.network.state_dict().values(), *optimizer.means, *optimizer.squares, *optimizer.counts]
