"""The start for which no rank holds the whole graph. `shard_checks.py` holds several ranks to one."""

import numpy as np
import pytest
import torch.distributed as dist

from fastrel import MMDCB, Graph, datasets, metrics
from fastrel.distributed import fit_sharded, start
from tests.distributed.launch import ENVIRONMENT
from tests.odd_graphs import ODD_GRAPHS

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")


@pytest.fixture(autouse=True)
def one_rank(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", ENVIRONMENT["GLOO_SOCKET_IFNAME"])
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


@pytest.mark.parametrize(("n_groups", "mixing", "most"), [(3, 0.3, 100_000), (20, 0.5, 20_000)])
def test_groups_far_larger_than_the_clusters_are_found(n_groups, mixing, most, monkeypatch):
    monkeypatch.setattr(start, "MOST_GATHERED", most)
    graph, truth = datasets.planted_partition(30_000, n_groups, mixing=mixing)
    model = fit_sharded(MMDCB(n_sweeps=1), part=graph).gather()
    assert model.n_groups_ == n_groups
    assert metrics.nmi(truth, model.labels_) > 0.95


@pytest.mark.parametrize("n_groups", [4, 9])
def test_a_given_number_of_groups_is_obeyed(n_groups, monkeypatch):
    monkeypatch.setattr(start, "MOST_GATHERED", 5000)
    graph, truth = datasets.planted_partition(1500, 6, mixing=0.2)
    model = fit_sharded(MMDCB(n_groups, n_sweeps=1), part=graph).gather()
    assert len(set(model.labels_)) == n_groups
    assert metrics.nmi(truth, model.labels_) > 0.8


@pytest.mark.parametrize("name", ["star", "clique", "many components", "bipartite", "noise"])
def test_graphs_that_will_not_shrink(name, monkeypatch):
    monkeypatch.setattr(start, "MOST_GATHERED", 0)
    graph = ODD_GRAPHS.get(name) or Graph(np.random.default_rng(0).integers(500, size=(2500, 2)))
    found = {"bipartite": 2, "many components": 60}  # as in one process, unlinked nodes get no group
    for n_groups in None, 1, 5:
        shard = fit_sharded(MMDCB(n_groups, n_sweeps=1), part=graph)
        assert shard.memberships_.shape == (graph.n_nodes, n_groups or found.get(name, 1))
