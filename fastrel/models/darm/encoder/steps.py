"""The two steps that move the codes: gated message passing along links, and attention among like nodes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention, silu

from fastrel.models.darm.encoder.blend import N_FACTS, Blend, Nodes, Round
from fastrel.models.darm.inputs import Batch
from fastrel.models.darm.inputs.reading import N_LINK_FACTS
from fastrel.models.darm.layers import Dense, bounded, gated_layer
from fastrel.models.darm.settings import SETTINGS, row_runs
from fastrel.ops import set_attention


class AlongLinks(nn.Module):
    """The paper's eq. 5 and 6 on the states. The new edge state gates the codes from 1, 2 and 4 hops away."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.first_edges = Dense(2 + N_LINK_FACTS, SETTINGS.state_width, generator, 2)
        self.layer = gated_layer(SETTINGS.state_width, generator)
        self.gate = Dense(SETTINGS.state_width, 1, generator, 0.3)
        self.blend = Blend([0.6, 0.6, 0.3, 0.2, 0, 0], generator)

    def forward(self, nodes: Nodes, gates: Tensor, now: Round) -> tuple[Nodes, Tensor]:
        batch, links, codes = now.batch, now.batch.links, nodes.codes
        states, gates = self._gated(nodes.states, links.dots(codes), gates, batch)
        opened = links.sums(batch.present, gates)
        to_mean = 1 / (opened + 1e-3)

        centre = batch.degrees.mT @ codes / (batch.n_nodes * batch.mean_degree)
        heard = [links.sums(codes, gates) * to_mean - centre]
        for _ in range(3):
            heard.append(links.sums(heard[-1] - batch.mean(heard[-1]), gates) * (2 * to_mean))
        centred = batch.masked(codes - centre)
        common = heard[0] @ (centred.mT @ centred * (4 / batch.n_nodes))
        messages = [codes, heard[0], heard[1], heard[3], common, centre.expand_as(codes)]
        return self.blend(messages, states, ((opened + 0.1) / (batch.degrees + 0.2)).log(), now), gates

    def _gated(self, states: Tensor, cosines: Tensor, gates: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        new_states, new_gates = [], []
        for nodes, links, adjacency in batch.links.parts:
            read = torch.cat([cosines[None, links], gates[None, links], batch.links.facts[:, links]])
            of_nodes, of_links = self.layer(states.flatten(0, 1), self.first_edges(read.T), adjacency)
            new_states.append(of_nodes[nodes])
            new_gates.append((self.gate(of_links)[:, 0] + 2 * cosines[links] - 1).sigmoid())
        return torch.cat(new_states).view(states.shape), torch.cat(new_gates)


class AmongAlike(nn.Module):
    """A node hears from the nodes that are like it, whether or not it links to them.

    This finds groups whose members do not favour each other, and gives a node like no other its own code.
    """

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.hidden = Dense(SETTINGS.state_width + N_FACTS, SETTINGS.hidden_width, generator)
        self.context = Dense(SETTINGS.context_width, SETTINGS.hidden_width, generator, 0.3)
        self.settings = Dense(SETTINGS.hidden_width, 8, generator, 0.1)
        self.blend = Blend([1, 0.05, 0, 0, 0, 0.2, 0.1, 0, 0.2], generator)

    def forward(self, nodes: Nodes, now: Round) -> Nodes:
        hidden = self.hidden(torch.cat([nodes.states, now.facts], dim=2)) + self.context(now.context)
        settings = bounded(self.settings(silu(hidden)), 4)
        del hidden
        return self.blend(_messages(nodes.codes, settings, now), nodes.states, settings[..., :1], now)


def _messages(codes: Tensor, settings: Tensor, now: Round) -> list[Tensor]:
    """On a large graph each tensor is hundreds of megabytes, so each is freed early."""
    batch, sharpness, reach = now.batch, settings[..., :1], settings[..., 5:6].sigmoid()
    ridge, correction, of_links, of_signal, _, damping, share = (
        batch.mean(settings[..., 1:]).exp().split(1, 2)
    )

    centred, degrees = batch.masked(codes - batch.mean(codes)), batch.degrees.clamp(min=1)
    sums = batch.links.sums(centred, torch.ones_like(batch.links.facts[0]))
    around = sums / degrees
    by_degree = (degrees / batch.mean_degree) ** (-correction / (1 + correction))
    profiles = _link_profiles(centred, sums, ridge, batch) * (by_degree * of_links)
    del sums
    profiles = torch.cat([profiles - batch.mean(profiles), now.signal * of_signal], dim=2)
    alike, fresh = _attend(profiles, sharpness.exp() / 4, codes, now)
    del profiles
    target = torch.addcmul(centred, around, share)
    by_features = (batch.features @ (batch.features.mT @ target)).addcmul(batch.leverages, target, value=-1)
    del target
    by_neighbours = _regressed(around, centred, batch.n_nodes * damping / 50)
    del centred
    shifted = _mean_shift(codes, reach, now)
    return [
        codes,
        alike,
        fresh,
        now.random_codes,
        around,
        now.signal / 4,
        by_features,
        by_neighbours,
        shifted,
    ]


def _at_keys(rows: Tensor, now: Round) -> Tensor:
    return rows.flatten(0, 1).index_select(0, now.keys.flatten()).unflatten(0, now.keys.shape)


def _inverse_root(rows: Tensor, ridge: Tensor) -> Tensor:
    """R such that R Rᵀ is the inverse of rowsᵀ rows + ridge."""
    identity = torch.eye(rows.shape[2], dtype=rows.dtype, device=rows.device)
    lower = torch.linalg.cholesky_ex(rows.mT @ rows + identity * ridge).L
    return torch.linalg.solve_triangular(lower, identity, upper=False).mT


def _link_profiles(centred: Tensor, sums: Tensor, ridge: Tensor, batch: Batch) -> Tensor:
    """Each node's degree and its links along the codes' principal axes, in units of their sampling error."""
    root_n = batch.n_nodes.sqrt()
    along_axes = sums @ _inverse_root(centred, root_n * ridge + 0.1)
    return torch.cat([along_axes, batch.degrees / root_n], dim=2) * (root_n / batch.mean_degree.sqrt())


def _attend(profiles: Tensor, sharpness: Tensor, codes: Tensor, now: Round) -> tuple[Tensor, ...]:
    """The mean of the keys' codes, and of their random codes, under a Gaussian kernel on the profiles."""
    keys = _at_keys(profiles, now)
    keys = torch.cat([keys, keys.square().sum(2, keepdim=True) / -2 + 1e8 * (now.is_key - 1)], dim=2)
    values = torch.cat([_at_keys(codes, now), 4 * _at_keys(now.random_codes, now)], dim=2)
    values = pad(values, (0, keys.shape[2] - values.shape[2]))  # torch's fused kernel needs equal widths
    alike, fresh = torch.empty_like(codes), torch.empty_like(codes)
    for run in row_runs(codes.shape[1]):
        queries = torch.cat([profiles[:, run] * sharpness[:, run], sharpness[:, run]], dim=2)
        means = scaled_dot_product_attention(queries[:, None], keys[:, None], values[:, None], scale=1.0)
        alike[:, run], fresh[:, run] = means[:, 0].split(SETTINGS.code_width, dim=2)[:2]
    return alike, fresh


def _regressed(predictors: Tensor, targets: Tensor, ridge: Tensor) -> Tensor:
    """What a ridge regression predicts for each node, less the part that its own target contributes."""
    whitened = predictors @ _inverse_root(predictors, ridge)
    leverages = whitened.square().sum(2, keepdim=True)
    return (whitened @ (whitened.mT @ targets)).addcmul(leverages, targets, value=-1)


def _mean_shift(codes: Tensor, reach: Tensor, now: Round) -> Tensor:
    """The paper's eq. 9 as a step of mean shift: the sum of the keys whose cosine passes `reach`."""
    keys = _at_keys(codes, now)
    values = keys * (now.is_key * (16 / now.is_key.sum(1, keepdim=True)))
    return set_attention(torch.cat([codes, reach], dim=2), pad(keys, (0, 1), value=-1.0), values)
