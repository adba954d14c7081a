"""The two steps that move the codes: gated message passing along links, and attention among like nodes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention, silu

from fastrel.models.darm.encoder.blend import N_FACTS, Blend, Nodes, Round
from fastrel.models.darm.inputs import Batch
from fastrel.models.darm.inputs.links import Links
from fastrel.models.darm.inputs.reading import N_LINK_FACTS
from fastrel.models.darm.inputs.tiling import in_runs
from fastrel.models.darm.layers import Dense, bounded, gated_layer
from fastrel.models.darm.settings import SETTINGS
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
        states, gates = self._gated(nodes.states, links.dots(codes), gates, links)
        opened = links.sums(batch.present, gates)
        to_mean = 1 / (opened + 1e-3)

        centre = batch.degrees.mT @ codes / (batch.n_nodes * batch.mean_degree)
        near = links.sums(codes, gates).mul_(to_mean).sub_(centre)

        def onward(heard: Tensor) -> Tensor:
            sums = links.sums(heard, gates).addcmul_(opened, batch.mean(heard), value=-1)
            return sums.mul_(2 * to_mean)

        middle = onward(near)
        far = onward(onward(middle))
        centred = ((rows - centre).mul_(present) for rows, present in in_runs(codes, batch.present))
        spread = sum(rows.mT @ rows for rows in centred) * (4 / batch.n_nodes)
        (common,) = batch.by_runs(lambda rows: (rows @ spread,), near)
        messages = [codes, near, middle, far, common, centre.expand_as(codes)]
        return self.blend(messages, states, ((opened + 0.1) / (batch.degrees + 0.2)).log(), now), gates

    def _gated(self, states: Tensor, cosines: Tensor, gates: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        def first_states(run: slice) -> Tensor:
            read = torch.cat([cosines[None, run], gates[None, run], links.facts[:, run]]).T
            return (read @ self.first_edges.weight.T).add_(self.first_edges.bias)  # twice as fast as `linear`

        def gates_of(run: slice, of_links: Tensor) -> Tensor:
            return (self.gate(of_links)[:, 0] + 2 * cosines[run] - 1).sigmoid()

        flat, whole = states.flatten(0, 1), slice(None)
        if torch.is_grad_enabled() or links.runs is None:
            of_nodes, of_links = self.layer(flat, first_states(whole), links.adjacency)
            return of_nodes.view(states.shape), gates_of(whole, of_links)
        new_states = links.workspace.empty(flat, len(flat))
        for nodes, of_nodes, run, of_links in links.runs.evaluate(self.layer, flat, first_states):
            new_states[nodes], cosines[run] = of_nodes, gates_of(run, of_links)  # The cosines are spent.
        return new_states.view(states.shape), cosines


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
        of_graph = self.context(now.context)

        def chosen(states: Tensor, facts: Tensor) -> tuple[Tensor]:
            hidden = self.hidden(torch.cat([states, facts], dim=2)).add_(of_graph)
            return (bounded(self.settings(silu(hidden, inplace=True)), 4),)

        (settings,) = now.batch.by_runs(chosen, nodes.states, now.facts)
        return self.blend(_messages(nodes.codes, settings, now), nodes.states, settings[..., :1], now)


def _messages(codes: Tensor, settings: Tensor, now: Round) -> list[Tensor]:
    """On a large graph each tensor is hundreds of megabytes, so each is freed early."""
    batch, sharpness, reach = now.batch, settings[..., :1].exp() / 4, settings[..., 5:6].sigmoid()
    ridge, correction, of_links, of_signal, _, damping, share = (
        batch.mean(settings[..., 1:]).exp().split(1, 2)
    )

    mean, degrees = batch.mean(codes), batch.degrees.clamp(min=1)
    (centred,) = batch.by_runs(lambda rows, present: ((rows - mean).mul_(present),), codes, batch.present)
    around = batch.links.sums(centred, batch.links.ones).div_(degrees)
    by_degree = (degrees / batch.mean_degree) ** (-correction / (1 + correction))
    profiles = _link_profiles(centred, around, ridge, by_degree * of_links, batch)
    alike, fresh = _attend(profiles, of_signal, sharpness, codes, now)
    del profiles
    by_features = _by_features(centred, around, share, batch)
    by_neighbours = _regressed(around, centred, batch.n_nodes * damping / 50, batch)
    del centred
    shifted = _mean_shift(codes, reach, now)
    return [codes, alike, fresh, now.random_codes, around, now.signal, by_features, by_neighbours, shifted]


def _at_keys(rows: Tensor, now: Round) -> Tensor:
    return rows.flatten(0, 1).index_select(0, now.keys.flatten()).unflatten(0, now.keys.shape)


def _inverse_root(rows: Tensor, ridge: Tensor) -> Tensor:
    """R such that R Rᵀ is the inverse of rowsᵀ rows + ridge."""
    identity = torch.eye(rows.shape[2], dtype=rows.dtype, device=rows.device)
    lower = torch.linalg.cholesky_ex(rows.mT @ rows + identity * ridge).L
    return torch.linalg.solve_triangular(lower, identity, upper=False).mT


def _link_profiles(centred: Tensor, around: Tensor, ridge: Tensor, scales: Tensor, batch: Batch) -> Tensor:
    """Each node's degree and its links along the codes' principal axes, in units of their sampling error."""
    root_n = batch.n_nodes.sqrt()
    axes = _inverse_root(centred, root_n * ridge + 0.1) * root_n

    def profiles(around: Tensor, sizes: Tensor) -> tuple[Tensor]:
        return (pad(around @ axes, (0, 1), value=1.0) * sizes,)

    (found,) = batch.by_runs(profiles, around, batch.degrees * scales / batch.mean_degree.sqrt())
    return found.sub_(batch.mean(found))


def _attend(
    profiles: Tensor, of_signal: Tensor, sharpness: Tensor, codes: Tensor, now: Round
) -> tuple[Tensor, ...]:
    """The means of the keys' codes and random codes, under a Gaussian kernel on profiles and signal."""
    of_signal = 4 * of_signal
    keys = torch.cat([_at_keys(profiles, now), _at_keys(now.signal, now) * of_signal], dim=2)
    keys = torch.cat([keys, keys.square().sum(2, keepdim=True) / -2 + 1e8 * (now.is_key - 1)], dim=2)
    values = torch.cat([_at_keys(codes, now), 4 * _at_keys(now.random_codes, now)], dim=2)
    values = pad(values, (0, keys.shape[2] - values.shape[2]))  # torch's fused kernel needs equal widths

    def means(profiles: Tensor, signal: Tensor, sharpness: Tensor) -> tuple[Tensor, ...]:
        queries = torch.cat([profiles * sharpness, signal * (sharpness * of_signal), sharpness], dim=2)
        found = scaled_dot_product_attention(queries[:, None], keys[:, None], values[:, None], scale=1.0)
        return tuple(part.contiguous() for part in found[:, 0].split(SETTINGS.code_width, dim=2)[:2])

    return now.batch.by_runs(means, profiles, now.signal, sharpness)


def _by_features(centred: Tensor, around: Tensor, share: Tensor, batch: Batch) -> Tensor:
    """As `_regressed`, from features that are whitened already."""
    (targets,) = batch.by_runs(lambda own, around: (own.addcmul(around, share),), centred, around)
    coefficients = batch.features.mT @ targets

    def predicted(features: Tensor, leverages: Tensor, targets: Tensor) -> tuple[Tensor]:
        return ((features @ coefficients).addcmul_(leverages, targets, value=-1),)

    return batch.by_runs(predicted, batch.features, batch.leverages, targets)[0]


def _regressed(predictors: Tensor, targets: Tensor, ridge: Tensor, batch: Batch) -> Tensor:
    """What a ridge regression predicts for each node, less the part that its own target contributes."""
    root = _inverse_root(predictors, ridge)
    coefficients = root.mT @ (predictors.mT @ targets)

    def predicted(predictors: Tensor, targets: Tensor) -> tuple[Tensor]:
        whitened = predictors @ root
        return (
            (whitened @ coefficients).addcmul_(whitened.square().sum(2, keepdim=True), targets, value=-1),
        )

    return batch.by_runs(predicted, predictors, targets)[0]


def _mean_shift(codes: Tensor, reach: Tensor, now: Round) -> Tensor:
    """The paper's eq. 9 as a step of mean shift: the sum of the keys whose cosine passes `reach`."""
    keys = _at_keys(codes, now)
    keys, values = pad(keys, (0, 1), value=-1.0), keys * (now.is_key * (16 / now.is_key.sum(1, keepdim=True)))

    def shifted(codes: Tensor, reach: Tensor) -> tuple[Tensor]:
        return (set_attention(torch.cat([codes, reach], dim=2), keys, values),)

    return now.batch.by_runs(shifted, codes, reach)[0]
