import numpy as np
import pytest
import torch

from fastrel import Graph
from fastrel.datasets import planted_partition
from fastrel.models.darm.amortized.inputs import WIDTH, GraphInputs
from fastrel.models.darm.amortized.network import AmortizedNetwork
from fastrel.models.darm.amortized.steps import N_FACTS, STATE, Nodes, Round
from fastrel.models.darm.amortized.training import variation

GRAPH, TRUTH = planted_partition(40, 2, mean_degree=5)


def random(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_sums_and_dots_match_plain_indexing_with_their_gradients(device):
    inputs = GraphInputs(GRAPH, torch.device(device))
    sources, targets = inputs.adjacency.edge_index
    rows, shares = (x.to(device).requires_grad_() for x in (random(40, 7), random(len(sources))))
    pairs = [
        (
            inputs.sums(rows, shares),
            torch.zeros_like(rows).index_add(0, targets, shares[:, None] * rows[sources]),
        ),
        (inputs.dots(rows), (rows[sources] * rows[targets]).sum(1)),
    ]
    for ours, plain in pairs:
        pull = random(*ours.shape, seed=1).to(device)
        found, expected = (
            torch.autograd.grad(x, (rows, shares), pull, materialize_grads=True) for x in (ours, plain)
        )
        torch.testing.assert_close((ours, *found), (plain, *expected))


def after_a_round(graph, codes, shown=None):
    inputs, encoder = GraphInputs(graph, torch.device("cpu")), AmortizedNetwork(1, torch.Generator()).encoder
    shown = inputs.ones if shown is None else shown(*inputs.adjacency.edge_index).float()
    now = Round(inputs, shown, random(40, N_FACTS), torch.arange(40), codes)
    nodes, _ = encoder.along_links[0](Nodes(codes, random(40, STATE)), inputs.ones / 2, now)
    return encoder.among_alike(nodes, now)


def test_turning_the_codes_only_turns_the_result():
    codes, turn = (
        torch.nn.functional.normalize(random(40, WIDTH)),
        torch.linalg.qr(random(WIDTH, WIDTH, seed=1)).Q,
    )
    plain, turned = after_a_round(GRAPH, codes), after_a_round(GRAPH, codes @ turn)
    torch.testing.assert_close(tuple(turned), (plain.codes @ turn, plain.states), atol=1e-3, rtol=0)


def test_a_round_cannot_tell_where_the_held_out_links_go():
    ring = [(node, (node + 1) % 40) for node in range(40)]
    first, second = (Graph(ring + extra) for extra in ([(0, 10), (20, 30)], [(0, 20), (10, 30)]))
    codes = torch.nn.functional.normalize(random(40, WIDTH))

    def in_ring(sources, targets):
        return (sources - targets) % 10 != 0

    torch.testing.assert_close(*(tuple(after_a_round(graph, codes, in_ring)) for graph in (first, second)))
    assert not torch.allclose(*(after_a_round(graph, codes).codes for graph in (first, second)), atol=1e-2)


def test_variation_is_that_of_information_for_clear_codes():
    truth, everyone = torch.arange(40) // 10, torch.arange(40)
    assert variation(torch.eye(4)[truth], truth, everyone) == pytest.approx(0, abs=1e-3)
    merged = variation(torch.eye(4)[truth // 2], truth, everyone)
    assert merged == pytest.approx(np.log(2) / (np.log(4) + 0.3), abs=1e-3)
