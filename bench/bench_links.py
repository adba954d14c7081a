"""Fitting beside PyG's VGAE, and ranking beside the fit."""

import numpy as np
import pytest
import torch

import fastrel
from bench.graphs import load_graph
from bench.links import with_hub

CITATIONS = ["cora", *(pytest.param(name, marks=pytest.mark.large) for name in ("citeseer", "pubmed"))]


def fit_predictor(graph):
    return fastrel.LinkPredictor().fit(graph)


def fit_vgae(graph, n_epochs=200):
    """The set-up of Kipf and Welling: 32 hidden units, 16 latent ones, and Adam at 0.01."""
    geometric = pytest.importorskip("torch_geometric.nn")

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden = geometric.GCNConv(graph.features.shape[1], 32, cached=True)
            self.mean, self.log_deviation = (geometric.GCNConv(32, 16, cached=True) for _ in range(2))

        def forward(self, features, edge_index):
            hidden = self.hidden(features, edge_index).relu()
            return self.mean(hidden, edge_index), self.log_deviation(hidden, edge_index)

    features, links = torch.tensor(graph.features.toarray(), dtype=torch.float32), torch.tensor(graph.links.T)
    edge_index, model = torch.cat([links, links.flip(0)], dim=1), geometric.VGAE(Encoder())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(n_epochs):
        optimizer.zero_grad()
        latent = model.encode(features, edge_index)
        (model.recon_loss(latent, links) + model.kl_loss() / graph.n_nodes).backward()
        optimizer.step()


@pytest.mark.parametrize("fit", [fit_predictor, fit_vgae], ids=["fastrel", "vgae"])
@pytest.mark.parametrize("name", CITATIONS)
def test_fit(benchmark, data_dir, name, fit):
    benchmark.group = f"fit links: {name}"
    graph = fastrel.split_links(load_graph(name)[0], validation=0.05).train
    fit(fastrel.Graph(graph.links[:1], nodes=graph.nodes, features=graph.features[:, :8]))  # loads the code
    benchmark.pedantic(fit, (graph,), rounds=1 if name == "pubmed" or fit is fit_vgae else 3)


@pytest.fixture(scope="module", params=["hub", pytest.param("com-dblp", marks=pytest.mark.large)])
def ranked(request):
    """A graph's name, the graph, and a predictor that the first step fits."""
    name = request.param
    graph = with_hub() if name == "hub" else request.getfixturevalue("data_dir") and load_graph(name)[0]
    return name, graph, fastrel.LinkPredictor()


@pytest.mark.parametrize("step", ["fit", "top 1,000", "ten for 10,000 nodes"])
def test_rank(measure, ranked, step):
    name, graph, model = ranked
    if step != "fit" and not hasattr(model, "graph_"):
        model.fit(graph)
    nodes = np.random.default_rng(0).choice(graph.nodes, 10_000, replace=False)
    steps = {
        "fit": lambda: model.fit(graph),
        "top 1,000": lambda: model.top_links(1000),
        "ten for 10,000 nodes": lambda: model.top_links(10, nodes=nodes),
    }
    measure(name, step, steps[step], rounds=1, warmup=0)
