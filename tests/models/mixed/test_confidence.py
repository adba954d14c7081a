"""Confidences, sampled partitions, and tiny components."""

import numpy as np
import pytest
import scipy.sparse as sp

import fastrel
from bench.confidence import calibration
from fastrel import MMDCB, MMSB, Graph, datasets, metrics


@pytest.mark.parametrize("build", [MMDCB, MMSB])
@pytest.mark.parametrize("mixing", [0.25, 0.4, 0.8])
def test_confidence_is_the_accuracy_from_clear_groups_to_noise(build, mixing):
    """The largest memberships average about 0.7 on noise, and 0.85 on the clear groups."""
    found = calibration(build(5), *datasets.planted_partition(1000, 5, mean_degree=10, mixing=mixing))
    assert found["confidence"] == pytest.approx(found["accuracy"], abs=0.06)
    assert found["worst tenth"] < 0.17


def test_sampled_partitions_agree_with_the_labels_as_often_as_the_confidence_says():
    model = MMDCB(3).fit(datasets.planted_partition(600, 3, mean_degree=8, mixing=0.25)[0])
    samples = model.sample_partitions(24)
    assert samples.shape == (24, 600)
    assert len(np.unique(samples, axis=0)) == 24
    assert np.mean(samples == model.labels_) == pytest.approx(model.to_frame()["confidence"].mean(), abs=0.03)
    assert np.array_equal(samples[:2], model.sample_partitions(2))
    assert model.sample_partitions(0).shape == (0, 600)


@pytest.mark.parametrize("build", [MMDCB, MMSB])
@pytest.mark.parametrize("n_triangles", [10, 500])
def test_tiny_pieces_change_nothing_in_the_rest(build, n_triangles, tmp_path):
    core = datasets.planted_partition(400, 4, mean_degree=12, mixing=0.2)[0]
    triangles = -1 - 3 * np.arange(n_triangles)[:, None, None] - np.array([(0, 1), (0, 2), (1, 2)])
    graph = Graph(np.vstack([core.edges, triangles.reshape(-1, 2)]))
    alone, model = build().fit(core), build().fit(graph)
    assert model.trace_.equals(alone.trace_)
    assert model.n_groups_ == alone.n_groups_ + n_triangles
    assert sp.issparse(model._windows[0].memberships) == (n_triangles > 128)
    assert metrics.accuracy(alone.labels_, model.labels_[-400:]) == 1
    assert {-1, -2, -3} in model.communities()
    np.testing.assert_allclose(
        model.predict_links(core.edges), alone.predict_links(core.edges), rtol=1e-3, atol=1e-3
    )
    inside, across = model.predict_links([(-1, -2), (-1, -4)])
    assert inside > 0.7 > 0.01 > across
    assert model.expected_links_ == pytest.approx(graph.n_edges, rel=0.2)
    assert (model.sample_partitions(2)[:, :3] == model.labels_[:3]).all()
    model.save(tmp_path / "model")
    assert fastrel.load(tmp_path / "model").to_frame().equals(model.to_frame())
