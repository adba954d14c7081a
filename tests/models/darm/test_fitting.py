"""Fits in parts, from checkpoints and on several ranks."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch.distributed as dist

import fastrel
from fastrel import DaRM, Graph, train_darm
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from fastrel.models.darm import settings
from fastrel.models.darm.network import Network
from fastrel.models.darm.training import Trainer
from tests.distributed.launch import launch
from tests.interruptions import fit_in_pieces

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

GRAPH, TRUTH = planted_partition(600, 4, mean_degree=14, mixing=0.2, n_features=8)


def results(model):
    return [model.labels_, model.memberships_, model.embeddings_, model.bound_, model.sample_partitions(1)]


def test_a_graph_in_parts_gives_what_it_gives_whole(monkeypatch, device):
    edges = np.r_[GRAPH.links, [(0, node) for node in range(1, 600)]]
    graph = Graph(edges, nodes=range(610), weights=np.random.default_rng(0).random(len(edges)))
    whole = train_darm(graph, device=device)
    small = replace(
        settings.SETTINGS,
        links_at_once=500,
        links_at_once_on_gpu=500,
        rows_at_once=100,
        full_precision_nodes=100,
    )
    for module in ("inputs.links", "inputs.channels", "settings"):
        monkeypatch.setattr(f"fastrel.models.darm.{module}.SETTINGS", small)
    parted = train_darm(graph, device=device)
    np.testing.assert_allclose(parted.embeddings_[:600], whole.embeddings_[:600], atol=0.02)
    np.testing.assert_array_equal(parted.labels_[:600], whole.labels_[:600])


def test_a_fit_in_pieces_equals_an_unbroken_one(tmp_path, monkeypatch):
    def fit(**options):
        return train_darm(GRAPH, **{"n_steps": 5, "checkpoint": tmp_path / "checkpoint"} | options)

    unbroken = fit(checkpoint=None)
    resumed, n_stops = fit_in_pieces(fit, 2)
    assert n_stops >= 2
    np.testing.assert_equal(results(resumed), results(unbroken))

    monkeypatch.delattr(Trainer, "step")  # once it has ended, nothing is encoded or trained again
    monkeypatch.delattr(Network, "codes")
    np.testing.assert_equal(results(fit()), results(unbroken))
    with pytest.raises(ValueError, match="n_steps was 5"):
        fit(n_steps=6)
    with pytest.raises(ValueError, match="known"):
        fit(known={0: "a"})


def on_each_rank(folder):
    def fit(**options):
        return fastrel.distributed.fit(DaRM(n_steps=6, random_state=7, **options), GRAPH)

    model = fit()
    resumed, n_stops = fit_in_pieces(lambda: fit(checkpoint=folder / "checkpoint"), 2)
    assert n_stops >= 2
    np.testing.assert_equal(results(resumed), results(model))
    weights = [weight.numpy() for weight in model._network.state_dict().values()]
    (folder / f"rank{dist.get_rank()}").write_bytes(pickle.dumps((results(model), weights)))


def test_ranks_pool_their_gradients_and_end_with_one_model(tmp_path):
    for status, output in launch("tests.models.darm.test_fitting:on_each_rank", 2, tmp_path):
        assert status == 0, output
    first, second = (pickle.loads((tmp_path / f"rank{rank}").read_bytes()) for rank in range(2))
    np.testing.assert_equal(first, second)
    assert nmi(TRUTH, first[0][0]) > 0.97
    assert not np.array_equal(first[0][3], train_darm(GRAPH, n_steps=6, random_state=7).bound_)
