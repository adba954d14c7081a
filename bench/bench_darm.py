"""A whole DaRM fit beside PyG's VGAE, and its network beside the same on PyTorch's own operators."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import fastrel
from bench.graphs import DATA_DIR, load_graph
from fastrel.datasets import planted_partition
from fastrel.models.darm import model, network
from fastrel.models.darm.partitions import Links, training_set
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


def darm(graph, n_steps=40, device="cpu"):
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
    rounds = 1 if name == "pubmed" else 2
    measure(name, fit.__name__, lambda: fit(graph), peer=fit is vgae, rounds=rounds, warmup=0)


def use_plain_operators(monkeypatch, is_compiled):
    """Attention stays eager: its runs of keys differ at each call, so compiling it would never end."""
    torch.compiler.reset()  # or the shapes of earlier graphs would slow the baseline
    gated_layer = torch.compile(oracles.gated_layer) if is_compiled else oracles.gated_layer
    edge_index = cache(lambda adjacency: adjacency.edge_index)

    def forward(layer, nodes, edges, adjacency):
        weights = layer.node_weight, layer.edge_weight, layer.norm_weight, layer.norm_bias
        running = [tuple(rows) for rows in layer.running.clone()]
        edges = edges.expand(adjacency.n_edges, -1)
        states = gated_layer(nodes, edges, edge_index(adjacency), *weights, running, layer.training)
        layer.running.copy_(torch.stack([torch.stack(rows) for rows in running]))
        return states

    monkeypatch.setattr(GatedLayer, "forward", forward)
    monkeypatch.setattr(network, "set_attention", oracles.set_attention)


@pytest.mark.parametrize("operators", ["fastrel", "eager", pytest.param("compiled", marks=pytest.mark.large)])
@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", id="gpu")])
def test_training_and_decoding(measure, monkeypatch, name, operators, device):
    """A whole fit, but for the training partitions, which are made beforehand."""
    if device == "cuda" and "cuda" not in fastrel.backends():
        pytest.skip("no GPU")
    name, graph = graph_for(name)
    lessons = training_set(graph, Links.of(graph), None, np.random.default_rng(0))
    monkeypatch.setattr(model, "training_set", lambda *_: lessons)
    if operators != "fastrel":
        use_plain_operators(monkeypatch, operators == "compiled")
    darm(graph, 2, device)
    is_peer = operators != "fastrel"
    measure(
        f"{name}, {device}", operators, lambda: darm(graph, 40, device), peer=is_peer, warmup=0, device=device
    )
