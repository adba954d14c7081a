"""A group's vector z and its members: the prior, posterior and likelihood of the paper's eq. 8 to 11."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from fastrel.models.darm.layers import bounded, perceptron, unit
from fastrel.models.darm.settings import SETTINGS
from fastrel.ops import set_attention

N_CONTEXT = 2 * len(SETTINGS.reaches) + 5
_BASE_DEVIATION = 0.03  # σ₀


class Turns(NamedTuple):
    """S turns of peeling, each with n of the nodes that it asks. The first axis of each is the turn."""

    pioneers: Tensor  # their codes
    pioneers_kl: Tensor
    codes: Tensor
    context: Tensor
    is_asked: Tensor  # 0 for padding
    is_member: Tensor


class GroupVectors(nn.Module):
    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.reach = nn.Parameter(torch.full((1,), 0.6, dtype=torch.float32, device="cpu"))
        self.of_pioneers = perceptron([3, 16, 3], generator)
        self.of_members = perceptron([3, 16, 2], generator)
        self.joining = perceptron([N_CONTEXT, 32, 32, 3], generator)

    def prior(self, pioneers: Tensor, codes: Tensor, is_asked: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 8: the mean and log deviation of z, from the pioneers' attention to the nodes that are left."""
        queries = torch.cat([pioneers, self.reach.expand(*pioneers.shape[:2], 1)], dim=2)
        keys, shares = pad(codes, (0, 1), value=-1.0), is_asked / is_asked.sum(1, keepdim=True)
        heard = set_attention(queries, keys, codes * shares[..., None])
        lengths, heard = heard.norm(dim=2, keepdim=True), unit(heard, 1e-4)
        agreement = (pioneers * pioneers.mean(1, keepdim=True)).sum(2, keepdim=True)
        read = [
            (lengths + 1e-3).log() / 2 + 1,
            3 * (heard * pioneers).sum(2, keepdim=True) - 2,
            3 * agreement - 2,
        ]
        own, theirs, spread = bounded(self.of_pioneers(torch.cat(read, dim=2)), 3).split(1, dim=2)
        mean = unit((own.exp() * pioneers + theirs.exp() * heard).mean(1, keepdim=True))
        return mean, math.log(_BASE_DEVIATION) + spread.mean(1, keepdim=True)

    def join_logits(self, vectors: Tensor, codes: Tensor, context: Tensor) -> Tensor:
        """Eq. 10, S × n × draws: a node's context sets how its odds of joining fall with its angle to z."""
        top, slope, bend = self.joining(context).split(1, dim=2)
        gaps = 1 - codes @ unit(vectors).mT
        return 3 * top - gaps * bounded(slope + 1, 3).exp() - gaps.square() * bounded(bend + 1, 3).exp()

    def negative_bound(self, turns: Turns, generator: torch.Generator) -> Tensor:
        """Eq. 4 for each turn and asked node: KL(pioneers) + KL(z) − log p(members)."""
        prior_mean, prior_log = self.prior(turns.pioneers, turns.codes, turns.is_asked)
        counts = turns.is_member.sum(1)[:, None, None]
        members = turns.is_member[:, None] @ turns.codes / counts.clamp(min=1)
        read = [
            (members * prior_mean).sum(2, keepdim=True),
            members.norm(dim=2, keepdim=True),
            counts.log1p() / 3,
        ]
        pull, log_ratio = bounded(self.of_members(2 * torch.cat(read, dim=2) - 1), 4).split(1, dim=2)
        mean = unit(torch.lerp(prior_mean, unit(members), (pull - 2).sigmoid()))  # eq. 11
        log_ratio = log_ratio / 4
        vector_kl = (
            (2 * log_ratio).exp() + ((mean - prior_mean) / prior_log.exp()).square() - 1
        ) / 2 - log_ratio

        vectors = mean + (prior_log + log_ratio).exp() * torch.empty_like(mean).normal_(generator=generator)
        logits = self.join_logits(vectors, turns.codes, turns.context)[..., 0]
        misfit = binary_cross_entropy_with_logits(logits, turns.is_member, turns.is_asked, reduction="none")
        return (turns.pioneers_kl.sum() + vector_kl.sum() + misfit.sum()) / turns.is_asked.sum()
