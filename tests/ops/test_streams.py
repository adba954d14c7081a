"""The CUDA kernels run on torch's current stream, and so can be captured in a CUDA graph."""

import pytest
import torch

import fastrel
from fastrel.nn import GatedLayer
from fastrel.ops import Adjacency, set_attention
from tests.compare import assert_identical


@pytest.mark.skipif("cuda" not in fastrel.backends(), reason="the cuda back end is not usable here")
@pytest.mark.parametrize("as_list", [False, True])
def test_a_captured_cuda_graph_replays_on_new_inputs(as_list):
    torch.manual_seed(0)
    adjacency = Adjacency(torch.randint(500, (2, 4000), device="cuda"), 500)
    layer = GatedLayer(32).cuda()
    states = [torch.randn(n, 32, device="cuda") for n in (500, 4000)]
    offsets = [0, 100, 500] if as_list else torch.tensor([0, 100, 500], device="cuda")

    def step():
        inputs = [x.detach().requires_grad_() for x in states]
        nodes, edges = layer(*inputs, adjacency)
        loss = set_attention(nodes[None], nodes[None], nodes[None], offsets).mean() + edges.mean()
        return torch.autograd.grad(loss, inputs)

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    states[0].normal_()
    graph.replay()
    assert_identical(captured, step())
