"""Fits on sampled subgraphs, from checkpoints and on several ranks."""

import pickle

import numpy as np
import pytest
import torch
import torch.distributed as dist

import fastrel
from fastrel import DaRM, Graph, train_darm
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from fastrel.models.darm import encoding, fitting
from fastrel.models.darm.batches import draw_batches
from fastrel.models.darm.network import Network
from fastrel.models.darm.partitions import Links
from tests.distributed.launch import launch
from tests.interruptions import fit_in_pieces

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

GRAPH, TRUTH = planted_partition(500, 4, mean_degree=14, mixing=0.2, n_features=8)
CPU = torch.device("cpu")


def results(model):
    return [model.labels_, model.memberships_, model.embeddings_, model.bound_, model.sample_partitions(1)]


def with_a_hub_and_weights():
    edges = np.r_[GRAPH.links, [(0, node) for node in range(1, 500)]]
    return Graph(edges, nodes=range(510), weights=np.random.default_rng(0).random(len(edges)))


@pytest.fixture
def as_large(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_WHOLE", 0)
    monkeypatch.setattr(encoding, "_EDGES_AT_ONCE", {"cpu": 300, "cuda": 300})


@pytest.mark.parametrize("n_layers", [1, 3])
def test_layer_by_layer_equals_the_whole_graph_at_once(request, n_layers, device):
    links, generator = Links.of(with_a_hub_and_weights()), torch.Generator().manual_seed(0)
    positions = torch.randn(510, 32, generator=generator).numpy()
    encoder = Network(32, 0, n_layers, generator, weighted=True).encoder
    for weight in encoder.parameters():
        weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    whole = encoding.Reader(links, positions, torch.device(device)).embeddings(encoder.to(device))
    request.getfixturevalue("as_large")
    reader = encoding.Reader(links, positions, torch.device(device))
    assert reader.whole is None
    torch.testing.assert_close(reader.embeddings(encoder), whole, rtol=1e-3, atol=1e-3)


@pytest.mark.usefixtures("as_large")
def test_a_subgraph_has_a_few_distinct_links_of_each_node():
    graph, rng = with_a_hub_and_weights(), np.random.default_rng(0)
    links = Links.of(graph)
    reader = encoding.Reader(links, np.arange(510.0)[:, None], CPU)  # a node's position names it
    (batch,) = draw_batches(np.arange(510)[None] % 2, 1, rng, CPU, among=np.array([0, 7, 505]))
    local, inputs = reader.around(batch, 2, rng)
    names = inputs.positions[:, 0].long().numpy()
    sources, targets = names[inputs.adjacency.edge_index.numpy()]
    np.testing.assert_array_equal(names[local.nodes], batch.nodes)
    assert links.plain[targets, sources].all()
    np.testing.assert_array_equal(links.with_values(links.scores)[targets, sources], inputs.edge_values)
    assert len(set(zip(sources, targets, strict=True))) == len(sources)
    reached = np.unique(np.r_[0, 7, sources[np.isin(targets, (0, 7))]])
    np.testing.assert_array_equal(np.unique(targets), reached)
    np.testing.assert_array_equal(
        np.bincount(targets)[reached], np.diff(links.plain.indptr)[reached].clip(max=10)
    )


@pytest.mark.usefixtures("as_large")
def test_subgraphs_teach_the_groups(device):
    model = train_darm(GRAPH, n_steps=20, device=device)
    assert nmi(TRUTH, model.labels_) > 0.97
    assert model.bound_[-5:].mean() > model.bound_[:3].mean()


@pytest.mark.parametrize("is_large", [False, True])
def test_a_fit_in_pieces_equals_an_unbroken_one(request, is_large, tmp_path, monkeypatch):
    if is_large:
        request.getfixturevalue("as_large")
    graph, path = with_a_hub_and_weights() if is_large else GRAPH, tmp_path / "checkpoint"
    unbroken = train_darm(graph, n_steps=5)
    resumed, n_stops = fit_in_pieces(lambda: train_darm(graph, n_steps=5, checkpoint=path), 2)
    assert n_stops == 2
    np.testing.assert_equal(results(resumed), results(unbroken))

    monkeypatch.delattr(fitting.Trainer, "step")  # once it has ended, nothing is done again
    monkeypatch.delattr("fastrel.models.darm.model.training_set")
    np.testing.assert_equal(results(train_darm(graph, n_steps=5, checkpoint=path)), results(unbroken))
    with pytest.raises(ValueError, match="n_steps was 5"):
        train_darm(graph, n_steps=6, checkpoint=path)


def on_each_rank(folder):
    def fit(**options):
        return fastrel.distributed.fit(DaRM(n_steps=6, random_state=7, **options), GRAPH)

    model, gradients, step = fit(), [], fitting.Trainer.step
    resumed, n_stops = fit_in_pieces(lambda: fit(checkpoint=folder / "checkpoint"), 2)
    assert n_stops == 3
    np.testing.assert_equal(results(resumed), results(model))

    def watched(trainer, batch):
        step(trainer, batch)
        gradients.append((batch.nodes.numpy(), trainer.optimizer.means[0].numpy().copy()))
        return torch.zeros(())

    fitting.Trainer.step = watched
    fit()
    (folder / f"rank{dist.get_rank()}").write_bytes(pickle.dumps((results(model), *gradients[-1])))


@pytest.mark.parametrize("n_ranks", [2, 3])
def test_ranks_share_gradients_and_end_with_one_model(n_ranks, tmp_path):
    for status, output in launch("tests.models.darm.test_fitting:on_each_rank", n_ranks, tmp_path):
        assert status == 0, output
    first, *others = (pickle.loads((tmp_path / f"rank{rank}").read_bytes()) for rank in range(n_ranks))
    assert nmi(TRUTH, first[0][0]) > 0.97
    for found, nodes, gradient in others:
        np.testing.assert_equal(found, first[0])
        assert not np.array_equal(nodes, first[1])
        np.testing.assert_array_equal(gradient, first[2])
