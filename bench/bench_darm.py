"""A whole DaRM fit beside PyG's VGAE, and its network beside the same on PyTorch's own operators."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import fastrel
from bench.graphs import DATA_DIR, load_graph
from fastrel.datasets import planted_partition
from fastrel.models.darm.decoder import encoded, vectors
from fastrel.models.darm.encoder import blend, steps
from fastrel.nn import GatedLayer
from tests import oracles

GRAPHS = ["cora", *(pytest.param(name, marks=pytest.mark.large) for name in ("citeseer", "pubmed"))]


def vgae(graph, n_epochs=200):
    """Kipf and Welling's model as in PyG's example: GCN layers of 32 and 16, Adam at 0.01."""
    geometric = pytest.importorskip("torch_geometric.nn")
    features = torch.tensor(graph.features.toarray() if sp.issparse(graph.features) else graph.features)
    edge_index = torch.tensor(np.stack(graph.adjacency().nonzero()), dtype=torch.int64)

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden = geometric.GCNConv(features.shape[1], 32, cached=True)
            self.mean, self.log_deviation = (geometric.GCNConv(32, 16, cached=True) for _ in range(2))

        def forward(self):
            hidden = self.hidden(features, edge_index).relu()
            return self.mean(hidden, edge_index), self.log_deviation(hidden, edge_index)

    model = geometric.VGAE(Encoder())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(n_epochs):
        optimizer.zero_grad()
        loss = model.recon_loss(model.encode(), edge_index) + model.kl_loss() / graph.n_nodes
        loss.backward()
        optimizer.step()


def darm(graph, n_steps=20, device="cpu"):
    return fastrel.train_darm(graph, n_steps=n_steps, device=device)


def graph_for(name):
    if DATA_DIR.is_dir():
        return name, load_graph(name)[0]
    if name != "cora":
        pytest.skip(f"no public graphs in {DATA_DIR}: set FASTREL_DATA")
    graph = planted_partition(2708, 7, mean_degree=4, mixing=0.2, n_features=1433, feature_signal=8)[0]
    return "a generated graph of Cora's size", graph


@pytest.mark.parametrize("fit", [darm, vgae])
@pytest.mark.parametrize("name", GRAPHS)
def test_fit(measure, name, fit):
    name, graph = graph_for(name)
    fit(graph, 1)  # imports, and Numba's cache
    rounds = 1 if fit is vgae else 2
    measure(name, fit.__name__, lambda: fit(graph), peer=fit is vgae, rounds=rounds, warmup=0)


def use_plain_operators(monkeypatch):
    """The same network on the kernels' oracles."""

    def forward(layer, nodes, edges, adjacency):
        weights = layer.node_weight, layer.edge_weight, layer.norm_weight, layer.norm_bias
        return oracles.gated_layer(
            nodes, edges, edge_index(adjacency), *weights, layer.running, layer.training
        )

    edge_index = cache(lambda adjacency: adjacency.edge_index)
    monkeypatch.setattr(GatedLayer, "forward", forward)
    for module in (steps, encoded, vectors):
        monkeypatch.setattr(module, "set_attention", oracles.set_attention)
    for name in ("describe_messages", "mix_messages"):
        monkeypatch.setattr(blend, name, getattr(oracles, name))


@pytest.mark.large
@pytest.mark.parametrize("operators", ["fastrel", "torch"])
@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("device", ["cpu", *(["cuda"] if "cuda" in fastrel.backends() else [])])
def test_operators(measure, monkeypatch, name, operators, device):
    name, graph = graph_for(name)
    if operators == "torch":
        use_plain_operators(monkeypatch)
    run, is_peer = lambda: darm(graph, device=device), operators == "torch"
    measure(f"{name}, {device}", operators, run, peer=is_peer, device=device, rounds=2)
