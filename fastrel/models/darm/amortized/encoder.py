"""The encoder: each node starts at a random code, and learned rounds draw a group's codes together."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fastrel.graph import Graph
from fastrel.models.darm.amortized.inputs import WIDTH, GraphInputs
from fastrel.models.darm.amortized.steps import HIDDEN, N_FACTS, STATE, AlongLinks, AmongAlike, Nodes, Round
from fastrel.models.darm.network import Dense

_MIN_KEYS = 256
_HELD_OUT = 0.12


class Encoding(NamedTuple):
    last_codes: list[Tensor]  # after each of the last three rounds
    clues: Tensor  # from which the `verdict` gives the log odds that the codes' groups are chance


class CodeEncoder(nn.Module):
    """Rounds with the same weights: `n_layers` steps along links, then one among alike nodes.

    The rounds would find groups even in noise. So the first half of them does not see some of the links, and
    a verdict reads how well its codes foretell those, beside how much the last codes explain.
    """

    def __init__(self, n_layers: int, generator: torch.Generator) -> None:
        super().__init__()
        self.along_links = nn.ModuleList(AlongLinks(generator) for _ in range(n_layers))
        self.among_alike = AmongAlike(generator)
        n_clues = STATE + N_FACTS + 7
        self.verdict = nn.Sequential(
            Dense(n_clues, HIDDEN, generator), nn.SiLU(), Dense(HIDDEN, 1, generator, 0.1)
        )

    def forward(self, graph: GraphInputs, generator: torch.Generator) -> Encoding:
        n_nodes, n_rounds = graph.n_nodes, count_rounds(graph)
        first_codes = normalize(graph.ones.new_empty(n_nodes, WIDTH).normal_(generator=generator), dim=1)
        lots = torch.empty_like(graph.ones).uniform_(generator=generator)
        shown = (lots.minimum(lots[graph.reverse]) > 1 - math.sqrt(1 - _HELD_OUT)).float()
        nodes, gates = Nodes(first_codes, first_codes.new_zeros(n_nodes, STATE)), graph.ones / 2
        codes: list[Tensor] = []
        for turn in range(n_rounds):
            if turn == (n_rounds + 1) // 2:
                foresight, shown = _foresight(nodes.codes.detach(), 1 - shown, graph), graph.ones
            keys = torch.randperm(n_nodes, generator=generator, device=graph.device)[: count_keys(graph)]
            now = Round(graph, shown, _facts(graph, turn, n_rounds - 1 - turn), keys, first_codes)
            for step in self.along_links:
                nodes, gates = step(nodes, gates, now)
            nodes = self.among_alike(nodes, now)
            codes = [*codes[-2:], nodes.codes]
        with torch.no_grad():
            clues = torch.cat(
                [nodes.states.mean(0), now.facts.mean(0), foresight, _explained(nodes.codes, now)]
            )
        return Encoding(codes, clues)


def count_rounds(graph: Graph | GraphInputs) -> int:
    """More where paths are longer."""
    return max(
        round(2 + 1.7 * math.log(graph.n_nodes) / math.log(max(2 * graph.n_edges / graph.n_nodes, 4))), 4
    )


def count_keys(graph: Graph | GraphInputs) -> int:
    """A sample of the nodes; but in a dense graph, where a group can be one node, all of them."""
    return min(max(_MIN_KEYS, 8 * graph.n_edges // graph.n_nodes), graph.n_nodes)


def togetherness(cosines: Tensor) -> Tensor:
    """From 0 to 1: how far two codes put their nodes in one group."""
    return cosines.relu().square().square()


def _facts(graph: GraphInputs, n_done: int, n_left: int) -> Tensor:
    n_nodes, mean_degree = graph.n_nodes, graph.mean_degree
    own = ((graph.degrees + 0.5) / mean_degree).log()
    sizes = [math.log(n_nodes / 400) / 2, math.log(mean_degree / 16), 3 * mean_degree / n_nodes]
    shared = own.new_tensor([*sizes, graph.features is not None, 2 / (1 + n_done), 2 / (1 + n_left)])
    return torch.cat([own, (own * (math.sqrt(mean_degree) / 2)).asinh(), shared.expand(n_nodes, -1)], dim=1)


def _foresight(codes: Tensor, held_out: Tensor, graph: GraphInputs) -> Tensor:
    """By how many standard errors the held-out links join nearer codes than random links would."""
    shares = graph.degrees / (graph.n_nodes * graph.mean_degree)
    centred = codes - shares.T @ codes
    deviation = (centred.T @ (shares * centred)).norm() + 1e-4
    score = graph.dots(centred) @ held_out / (deviation * (2 * held_out.sum() + 1).sqrt())
    return torch.stack([score.asinh(), score.abs().clamp(max=12) / 2])


def _explained(codes: Tensor, now: Round) -> Tensor:
    """The groups' modularity, and what they save in describing the links beside what naming them costs."""
    graph = now.graph
    together = togetherness(codes[now.keys] @ codes.T)
    of_keys = graph.degrees[now.keys]
    chance = (of_keys.T @ together @ graph.degrees)[0, 0] / (of_keys.sum() * graph.degrees.sum() + 1)
    inside = togetherness(graph.dots(codes)).sum() / (graph.n_nodes * graph.mean_degree)
    inside, chance = inside.clamp(1e-3, 1 - 1e-3), chance.clamp(1e-3, 1 - 1e-3)
    saving = inside * (inside / chance).log() + (1 - inside) * ((1 - inside) / (1 - chance)).log()
    cost = -together.mean(1).clamp(1e-9, 1).log().mean()
    worth = 3 * ((saving.relu() * graph.mean_degree / 2 + 0.02) / (cost + 0.02)).log()
    feature_signal = 0 * cost if graph.features is None else graph.features[:, 0].square().mean().log1p()
    modularity = (inside - chance) * math.sqrt(graph.mean_degree)
    return torch.stack([modularity.asinh(), worth.asinh(), cost / 2, (cost + 0.01).log() / 2, feature_signal])
