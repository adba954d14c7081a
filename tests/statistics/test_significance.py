import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from fastrel import MMDCB, MMSB, SBM, DaRM, Graph, evidence, load
from fastrel.datasets import planted_partition
from tests.statistics.cases import assert_not_too_small, random_graph

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

MODELS = [SBM(), SBM(assortative=True), MMDCB(n_sweeps=30), MMSB(3, n_sweeps=30), DaRM(n_steps=2)]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_planted_groups_beat_every_rewired_fit(model):
    graph, _ = planted_partition(120, 3, mean_degree=10, n_features=4)
    found = model.fit(graph).significance(3)
    assert (found.p_value, found.n_draws) == (0.25, 3)
    assert found.nats == evidence(graph, model.labels_).nats > 0
    simulated = model.sample_graph()
    assert evidence(simulated, model.labels_).nats > 0
    assert np.array_equal(simulated.links, model.sample_graph().links)
    assert not np.array_equal(simulated.links, model.sample_graph(random_state=1).links)


@pytest.mark.parametrize("kind", ["plain", "reciprocal"])
def test_groups_forced_on_noise_have_uniform_p_values_although_they_beat_their_shuffles(kind):
    models = [SBM(2, assortative=True).fit(random_graph(kind, seed, n_nodes=40)[0]) for seed in range(24)]
    p_values = [model.significance(4, random_state=seed).p_value for seed, model in enumerate(models)]
    assert np.mean(p_values) == pytest.approx(0.6, abs=0.17)  # three standard errors
    assert_not_too_small(p_values)
    assert np.median([evidence(model.graph_, model.labels_).p_value for model in models]) < 0.01


def test_known_classes_are_compared_with_forced_divisions():
    graphs = [random_graph("plain", seed, n_nodes=40)[0] for seed in range(8)]
    models = [SBM(assortative=True).fit(graph, known={0: "a", 1: "b"}) for graph in graphs]
    assert np.mean([model.significance(4).p_value for model in models]) > 0.4


def test_a_cut_by_size_is_compared_with_forced_divisions():
    graphs = [random_graph("plain", seed, n_nodes=40)[0] for seed in range(8)]
    models = [SBM(assortative=True).fit(graph).cut(max_size=20) for graph in graphs]
    assert np.mean([model.significance(4).p_value for model in models]) > 0.4


@pytest.mark.parametrize("assortative", [True, False])
def test_an_sbm_draws_partitions_as_its_confidence_says(assortative, tmp_path):
    graph, truth = planted_partition(300, 3, mean_degree=10, mixing=0.3)
    model = SBM(3, assortative=assortative).fit(graph, known=dict(enumerate(truth[:60])))
    draws = model.sample_partitions(60)
    stays, confidence = (draws == model.labels_).mean(axis=0), model.to_frame()["confidence"]
    assert draws.shape == (60, 300)
    assert stays[:60].min() == 1 > stays.mean()
    assert np.abs(stays - confidence).mean() < 0.04
    model.save(tmp_path / "model.fastrel")
    assert np.array_equal(draws, load(tmp_path / "model.fastrel").sample_partitions(60))
    assert not np.array_equal(draws, model.sample_partitions(60, random_state=1))
    assert model.sample_partitions(0).shape == (0, 300)


def test_one_group_takes_no_fits():
    found = SBM(assortative=True).fit(random_graph("plain", 0)[0]).significance()
    assert (found.nats, found.p_value, found.n_draws) == (0, 1, 0)


def test_rewired_fits_show_one_bar(capsys):
    model = SBM(assortative=True).fit(planted_partition(120, 3)[0])
    model.set_params(progress=True).significance(2)
    shown = capsys.readouterr().err
    assert "Rewired fits" in shown
    assert "SBM" not in shown


def test_a_simulated_graph_keeps_the_nodes_and_their_features():
    graph, _ = planted_partition(120, 3, n_features=4)
    graph = Graph(graph.edges.astype(str), nodes=graph.nodes.astype(str), features=graph.features)
    simulated = SBM(assortative=True).fit(graph).sample_graph()
    assert np.array_equal(simulated.nodes, graph.nodes)
    assert np.array_equal(simulated.features, graph.features)


def test_bad_input():
    for method in (SBM().significance, SBM().sample_graph):
        with pytest.raises(NotFittedError):
            method()
    with pytest.raises(ValueError, match="n_rewirings"):
        SBM(assortative=True).fit(planted_partition(60, 2)[0]).significance(0)
