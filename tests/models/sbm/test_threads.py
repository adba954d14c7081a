"""The threaded paths of large graphs, with their thresholds lowered to the size of small ones."""

import numpy as np
import pytest
from scipy.sparse.linalg import eigsh
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_info

from fastrel import SBM, Graph
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from fastrel.models.sbm.assortative import faint, gibbs, parts
from fastrel.models.sbm.general.moves import anneal
from fastrel.models.sbm.general.partition import Partition
from fastrel.models.sbm.general.solver import flat_length
from fastrel.partition import arcs, batches


@pytest.fixture(autouse=True)
def low_thresholds(monkeypatch):
    monkeypatch.setattr(parts, "_ARCS_PER_PIECE", 2000)
    monkeypatch.setattr(arcs, "_ARCS_PER_THREAD", 500)
    monkeypatch.setattr(gibbs, "_MANY_ARCS", 5000)
    monkeypatch.setattr(batches, "_LEAST_WORK", 5000)
    monkeypatch.setattr(batches, "_WORK_PER_THREAD", 150)


def nearest_neighbours():
    nearest = kneighbors_graph(np.random.default_rng(0).random((1500, 2)), 12)
    return nearest + nearest.T > 0


def directed_with_weights():
    links = planted_partition(400, 4)[0].links
    return Graph(links, weights=np.random.default_rng(0).random(len(links)) + 0.1, directed=True)


@pytest.mark.parametrize(
    ("options", "make"),
    [
        ({"assortative": True}, nearest_neighbours),
        ({"assortative": True}, directed_with_weights),
        ({}, directed_with_weights),
        ({"nested": True}, lambda: planted_partition(400, 8)[0]),
    ],
)
def test_threads_change_no_bit(options, make):
    one, three = (SBM(n_threads=count, **options).fit(make()) for count in (1, 3))
    assert one.to_frame().equals(three.to_frame())
    assert np.array_equal(one.finest_labels_, three.finest_labels_)
    assert np.array_equal(one.sample_partitions(3), three.sample_partitions(3))


@pytest.mark.parametrize("assortative", [True, False])
def test_batches_find_planted_groups(assortative):
    graph, truth = planted_partition(1200, 12, mixing=0.4)
    assert nmi(truth, SBM(assortative=assortative, n_threads=2).fit_predict(graph)) > 0.98


def test_a_sweep_in_batches_keeps_count_of_the_description_length():
    model = SBM().fit(graph := planted_partition(600, 6)[0])
    partition = Partition(model._solver().problem, np.random.default_rng(0).integers(6, size=600))
    before = partition.length
    anneal(partition, 4, 1.0)
    assert partition.length == pytest.approx(flat_length(graph, partition.labels, model._terms, True))
    assert partition.length < before - 500


def test_the_eigensolver_runs_on_one_blas_thread(monkeypatch):
    counts = []

    def solve(*arguments, **options):
        counts.extend(one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas")
        return eigsh(*arguments, **options)

    monkeypatch.setattr(faint, "eigsh", solve)
    SBM(assortative=True, n_threads=3).fit(planted_partition(300, 1)[0])
    assert set(counts) == {1}
