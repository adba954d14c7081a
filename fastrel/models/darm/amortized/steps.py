"""The two steps that move the nodes' codes.

Their weights read only lengths of codes and angles between them, never a coordinate. So no weight belongs to
a group, and what is learned on small graphs with few groups holds on large ones with many.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, silu

from fastrel.models.darm.amortized.inputs import WIDTH, GraphInputs
from fastrel.models.darm.network import Dense, gated_layer

STATE, HIDDEN, N_FACTS = 16, 64, 8
_N_OFFERS = 6
_SHUT = -30.0  # an edge state that lets nothing through


class Nodes(NamedTuple):
    codes: Tensor  # N×WIDTH, of length one
    states: Tensor  # what each node remembers, in numbers that no rotation of the codes would change


class Round(NamedTuple):
    graph: GraphInputs
    shown: Tensor  # for each link, 1, or 0 while it is held out
    facts: Tensor  # N×N_FACTS: what a node knows of itself, of its graph and of the round
    keys: Tensor  # the nodes that can be attended to
    first_codes: Tensor


class Blend(nn.Module):
    """Weighs the directions that a node is offered into its next code, from their lengths and angles."""

    def __init__(self, first_weights: list[float], generator: torch.Generator) -> None:
        super().__init__()
        self.first = Dense(_N_OFFERS**2 + _N_OFFERS + STATE + N_FACTS + 1, HIDDEN, generator)
        self.second, self.overall = Dense(HIDDEN, HIDDEN, generator), Dense(HIDDEN, HIDDEN, generator)
        self.last = Dense(HIDDEN, _N_OFFERS + STATE, generator, 0.1)
        with torch.no_grad():
            self.last.bias[:_N_OFFERS] = self.last.bias.new_tensor(first_weights)

    def forward(self, offers: list[Tensor], states: Tensor, facts: Tensor, gauge: Tensor) -> Nodes:
        stacked = torch.stack(offers, dim=1)
        products = stacked @ stacked.mT
        squares = products.diagonal(dim1=1, dim2=2) + 1e-3
        scales = squares.rsqrt()
        cosines = (products * scales[:, None] * scales[..., None]).flatten(1)
        hidden = silu(self.first(torch.cat([cosines, squares.log() / 2 + 1, states, facts, gauge], dim=1)))
        hidden = silu(self.second(hidden) + self.overall(hidden.mean(0))) + hidden
        weights, change = self.last(hidden).split([_N_OFFERS, STATE], dim=1)
        codes = (stacked * (weights * scales)[..., None]).sum(1)
        return Nodes(normalize(codes, dim=1, eps=1e-2), (states + change).tanh())


class AlongLinks(nn.Module):
    """Eq. 5 and 6 on the nodes' states. The new edge state also gates the codes from 1, 2 and 4 hops away."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.first_edges = Dense(4, STATE, generator, 2)
        # With a graph's own statistics, the batch norms would hide how clear its groups are.
        self.layer = gated_layer(STATE, True, generator).eval()
        self.gate = Dense(STATE, 1, generator, 0.3)
        self.blend = Blend([0.2, 1, 0.3, 0.3, 0, 0], generator)

    def forward(self, nodes: Nodes, gates: Tensor, now: Round) -> tuple[Nodes, Tensor]:
        graph, codes = now.graph, nodes.codes
        cosines, bias = graph.dots(codes), self.first_edges.bias
        weight = torch.cat(
            [self.first_edges.weight.T, bias[None] - _SHUT, torch.full_like(bias, _SHUT)[None]]
        )
        edges = torch.stack([cosines, gates, *graph.link_facts, now.shown, graph.ones], dim=1) @ weight
        states, edges = self.layer(nodes.states, edges, graph.adjacency)
        gates = (self.gate(edges)[:, 0] + 2 * cosines - 1).sigmoid() * now.shown
        opened = graph.totals(gates)
        to_mean = 1 / (opened + 1e-3)

        centre = graph.degrees.T @ codes / (graph.n_nodes * graph.mean_degree)
        heard = [graph.sums(codes, gates) * to_mean - centre]
        for _ in range(3):
            heard.append(graph.sums(heard[-1] - heard[-1].mean(0), gates) * (2 * to_mean))
        centred = codes - centre
        common = heard[0] @ (centred.T @ centred * (4 / graph.n_nodes))
        offers = [codes, heard[0], heard[1], heard[3], common, centre.expand_as(codes)]
        return self.blend(offers, states, now.facts, ((opened + 0.1) / (graph.degrees + 0.2)).log()), gates


class AmongAlike(nn.Module):
    """Each node attends to those that link to the same groups as often as it does, and have its features.

    This finds groups whose members do not favour each other, and gives a node like no other its own code.
    """

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.hidden = Dense(STATE + N_FACTS, HIDDEN, generator)
        self.settings = Dense(HIDDEN, 5, generator, 0.1)
        self.blend = Blend([1, 0.1, 0, 0, 0, 0], generator)

    def forward(self, nodes: Nodes, now: Round) -> Nodes:
        graph, codes = now.graph, nodes.codes
        settings = (
            4 * (self.settings(silu(self.hidden(torch.cat([nodes.states, now.facts], dim=1)))) / 4).tanh()
        )
        sharpness, (ridge, correction, of_links, of_features) = settings[:, :1], settings[:, 1:].mean(0).exp()

        centred = codes - codes.mean(0)
        sums, degrees = graph.sums(centred, now.shown), graph.degrees.clamp(min=1)
        by_degree = (degrees / graph.mean_degree) ** (-correction / (1 + correction))
        profiles = _link_profiles(centred, sums, ridge, graph) * (by_degree * of_links)
        profiles, features = profiles - profiles.mean(0), torch.zeros_like(codes)
        if graph.features is not None:
            profiles, features = (
                torch.cat([profiles, graph.features * of_features], dim=1),
                graph.features / 4,
            )

        others = profiles.index_select(0, now.keys)
        nearness = torch.addmm(others.square().sum(1) / -2, profiles, others.T)
        shares = (nearness * (sharpness.exp() / 4)).softmax(1)
        alike, fresh = (shares @ part.index_select(0, now.keys) for part in (codes, now.first_codes))
        offers = [codes, alike, 4 * fresh, now.first_codes, sums / degrees, features]
        return self.blend(offers, nodes.states, now.facts, sharpness)


def _link_profiles(centred: Tensor, sums: Tensor, ridge: Tensor, graph: GraphInputs) -> Tensor:
    """Each node's degree and its links along the codes' principal axes, in units of their sampling error."""
    identity, root_n = torch.eye(WIDTH, dtype=sums.dtype, device=graph.device), math.sqrt(graph.n_nodes)
    spread = torch.linalg.cholesky_ex(centred.T @ centred + identity * (root_n * ridge + 0.1)).L
    axes = torch.linalg.solve_triangular(spread, identity, upper=False)
    return torch.cat([sums @ axes.T, graph.degrees / root_n], dim=1) * (root_n / math.sqrt(graph.mean_degree))
