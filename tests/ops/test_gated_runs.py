import numpy as np
import pytest
import torch

from fastrel.nn import GatedLayer
from fastrel.ops import Adjacency
from fastrel.ops.gated_runs import TargetRuns


@pytest.mark.parametrize("width", [7, 16])
@torch.no_grad()
def test_runs_give_what_the_whole_graph_does(backend, width):
    torch.manual_seed(0)
    device, degrees = torch.device(backend.device_type), torch.tensor([0, 90, *[0, 3, 7] * 20, 0])
    targets = torch.repeat_interleave(degrees)
    sources = torch.randint(len(degrees), targets.shape)
    layer = GatedLayer(width).to(device).eval()
    layer.running.uniform_(0.5, 1.5)
    nodes, edges = (torch.randn(len(x), width).to(device) for x in (degrees, targets))
    adjacency = Adjacency(torch.stack([sources, targets]).to(device), len(nodes), reorder=False)

    runs = TargetRuns(np.r_[0, degrees.cumsum(0)], sources.numpy(), 40, device)
    _, new_nodes, _, new_edges = zip(*runs.evaluate(layer, nodes, edges.__getitem__), strict=True)
    assert len(new_nodes) > 3
    torch.testing.assert_close((torch.cat(new_nodes), torch.cat(new_edges)), layer(nodes, edges, adjacency))
