"""The network's inputs, its batches and its pretraining."""

import weakref
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch

from fastrel import Graph
from fastrel.datasets import planted_partition
from fastrel.linalg.spectrum import leading_eigenvectors
from fastrel.linalg.triangles import common_neighbours, reverse_entries
from fastrel.models.darm import settings
from fastrel.models.darm.inputs import batches_of, read_inputs
from fastrel.models.darm.inputs.links import Links
from fastrel.models.darm.inputs.tiling import Workspace
from fastrel.models.darm.network import Network
from pretraining import decoder, encoder, examples, public
from pretraining.rounds import ROUNDS

CPU = torch.device("cpu")


def inputs_of(n_nodes, n_features=0):
    return read_inputs(
        planted_partition(n_nodes, 3, mean_degree=9, n_features=n_features)[0], np.random.default_rng(0)
    )


def test_subspace_iteration_finds_the_leading_eigenvalues():
    rng = np.random.default_rng(0)
    axes, values = (
        np.linalg.qr(rng.normal(size=(200, 200)))[0],
        np.r_[0.9, 0.8, 0.6, rng.uniform(-1, 0.3, 197)],
    )
    matrix = (axes * values @ axes.T).astype(np.float32)
    found, vectors = leading_eigenvectors(matrix.dot, rng.standard_normal((200, 8), np.float32), 4)
    np.testing.assert_allclose(found[:3], values[:3], atol=1e-3)
    np.testing.assert_allclose(np.abs((vectors[:, :3] * axes[:, :3]).sum(axis=0)), 1, atol=1e-3)


def test_common_neighbours_are_the_squared_adjacency_on_the_links():
    adjacency = Graph(list(nx.powerlaw_cluster_graph(80, 3, 0.5, seed=0).edges)).adjacency()
    found = common_neighbours(adjacency, reverse_entries(adjacency))
    np.testing.assert_array_equal(found, (adjacency @ adjacency).toarray()[adjacency.nonzero()])


def test_sums_and_dots_over_links_have_the_dense_gradients():
    graph = inputs_of(40)
    links, (targets, sources) = Links([graph], 40, CPU), graph.adjacency.nonzero()
    rows = torch.randn(40, 5, generator=torch.Generator().manual_seed(0), requires_grad=True)
    dense = torch.zeros(40, 40).index_put(
        (torch.tensor(targets), torch.tensor(sources)), (rows[targets] * rows[sources]).sum(1)
    )
    shares = torch.arange(len(links)) / len(links)
    dense = dense * torch.zeros(40, 40).index_put((torch.tensor(targets), torch.tensor(sources)), shares)
    found, expected = links.sums(rows, links.dots(rows) * shares), dense @ rows
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(x.square().sum(), rows)[0] for x in (found, expected))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-2)


def test_small_graphs_share_a_batch_and_get_the_codes_that_they_get_alone():
    graphs, network = [inputs_of(100, 5), inputs_of(700), inputs_of(120)], Network.pretrained()
    assert batches_of(graphs, 1) == [[0, 2], [1]]

    def codes(graphs):
        return network.codes(graphs, [np.random.default_rng(0) for _ in graphs], CPU)

    for graph, together in zip(graphs, codes(graphs), strict=True):
        np.testing.assert_allclose(together, codes([graph])[0], atol=5e-3)


def test_the_workspace_reuses_memory_only_once_it_is_free_and_does_not_outlive_its_owner():
    workspace, like = Workspace(), torch.zeros(1, 2, 5)
    view = workspace.empty(like, 40)[:, :3]
    address, kept = view.data_ptr(), workspace.empty(like, 40)
    assert kept.data_ptr() != address
    del view
    assert workspace.empty(like, 40).data_ptr() == address
    reference = weakref.ref(workspace)
    del workspace
    assert reference() is None


def test_training_in_runs_of_nodes_has_the_gradients_of_the_whole(monkeypatch):
    graph, encoder = inputs_of(100, 5), Network.pretrained().encoder

    def gradients():
        (batch,) = encoder.encode([graph], [np.random.default_rng(0)])
        found = torch.autograd.grad(batch[0].codes[:, 0].sum(), list(encoder.parameters()))
        return torch.cat([gradient.flatten() for gradient in found])

    whole = gradients()
    monkeypatch.setattr(settings, "SETTINGS", replace(settings.SETTINGS, rows_at_once=50))
    assert (gradients() - whole).norm() < 1e-3 * whole.norm()


def test_the_units_of_features_change_nothing():
    graph = planted_partition(200, 3, n_features=6)[0]
    rescaled = Graph(graph.edges, nodes=graph.nodes, features=graph.features * 2.0 ** np.arange(-9, 9, 3))
    first, second = (read_inputs(one, np.random.default_rng(0)) for one in (graph, rescaled))
    np.testing.assert_allclose(first.channels.statistics, second.channels.statistics, atol=1e-3)


def test_pretraining_leaves_out_the_graphs_that_are_scored():
    assert not {"cora", "citeseer", "pubmed", "football", "lazega"} & set(public.GRAPHS)


@pytest.mark.usefixtures("data_dir")
def test_each_kind_of_example_labels_every_node():
    rng = np.random.default_rng(0)
    for kind in ROUNDS[-1].with_groups[0] | ROUNDS[-1].near_noise:
        graph, labels = examples.draw_example({kind: 1}, rng)
        assert len(labels) == graph.n_nodes and np.bincount(labels[labels >= 0]).all()


@pytest.mark.usefixtures("data_dir")
def test_pretraining_moves_both_parts_and_resumes_from_its_files(tmp_path, monkeypatch):
    def run():
        network = Network(2)
        encoder.train_encoder(network.encoder, plan, tmp_path / "encoder.npz")
        decoder.train_decoder(network.decoder, network.encoder, plan, tmp_path / "decoder.npz")
        return network.state_dict()

    plan = ROUNDS[0]._replace(n_steps=(2, 2))
    trained, fresh = run(), Network(2).state_dict()
    for name in ("encoder.among_alike.hidden.weight", "decoder.assigner.of_pair.weight"):
        assert not torch.equal(trained[name], fresh[name])
    monkeypatch.delattr(encoder.Trainer, "step")
    torch.testing.assert_close(run(), trained, rtol=0, atol=0)
