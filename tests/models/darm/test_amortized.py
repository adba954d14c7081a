import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastrel
from bench.amortized import NOISE, lfr
from fastrel import SBM, AmortizedDaRM, DaRM, Graph, Notice, train_darm
from fastrel.datasets import chinese_restaurant, planted_partition
from fastrel.metrics import nmi
from fastrel.models.darm.examples import as_examples, as_graphs, batch_places, noise_like
from fastrel.models.darm.network import PRETRAINED
from fastrel.storage.model_file import read_model_file
from tests.interruptions import fit_in_pieces
from tests.odd_graphs import ODD_GRAPHS

GRAPHS, TRUTHS = zip(
    *(planted_partition(60, 3, mean_degree=10, random_state=n) for n in range(5)), strict=True
)
UNSEEN, TRUTH = planted_partition(500, 7, mixing=0.2, random_state=9)


@pytest.fixture(scope="module")
def pretrained():
    return DaRM.pretrained()


@pytest.fixture(scope="module")
def taught():
    return train_darm(GRAPHS, partitions=TRUTHS, n_steps=3)


def test_it_says_when_the_groups_cannot_be_learned():
    with pytest.warns(Notice, match="has not learned"):
        train_darm(GRAPHS, partitions=[np.arange(60) % 3] * 5, n_steps=2)


@pytest.mark.parametrize("shape", [(100, 8, (20, 40)), (1000, 15, (20, 100)), (3000, 12, (20, 60))])
def test_pretrained_matches_the_sbm_on_a_family_that_it_never_saw(pretrained, shape):
    graph, truth = lfr(*shape, 0.15, seed=5)
    assert (
        nmi(truth, pretrained.partition(graph)) > nmi(truth, SBM(assortative=True).fit_predict(graph)) - 0.03
    )


@pytest.mark.parametrize("family", NOISE)
def test_noise_is_one_group(pretrained, taught, family):
    graphs = [NOISE[family](n_nodes, degree, 0) for n_nodes in (100, 700) for degree in (4, 12)]
    assert not np.concatenate(pretrained.partition(graphs) + taught.partition(graphs)).any()


def test_the_weights_are_small():
    assert PRETRAINED.stat().st_size < 3e6


def test_labels_follow_the_nodes_and_fall_in_size(pretrained, device):
    names = np.array([f"n{node}" for node in UNSEEN.nodes[::-1]])
    graph = Graph(names[::-1][UNSEEN.links], nodes=names)
    labels = DaRM.pretrained(device=device).partition(graph)
    assert nmi(TRUTH[::-1], labels) > 0.98
    assert (np.diff(np.bincount(labels)) <= 0).all()
    assert fastrel.metrics.davies_bouldin(pretrained.embed(graph), labels) < 0.1


def test_a_list_gives_each_graph_its_own_result(taught):
    graphs = [UNSEEN, nx.karate_club_graph().edges, GRAPHS[0].edges.tolist()]
    for found, graph in zip(taught.partition(graphs), graphs, strict=True):
        np.testing.assert_array_equal(found, taught.partition(graph))
    assert taught.partition([]) == []


@pytest.mark.parametrize(
    "links", [[(0, 1), (1, 2)], [["a", "b"]], [((0, 1), (1, 1))], list(np.eye(2, dtype=int))]
)
def test_a_list_of_pairs_is_one_graph(links):
    graphs, is_list = as_graphs(links)
    assert (len(graphs), is_list) == (1, False)


@pytest.mark.parametrize("n_groups", [1, 3, 20])
def test_a_given_number_of_groups_is_obeyed(n_groups):
    for labels in DaRM.pretrained(n_groups=n_groups).partition([UNSEEN, planted_partition(100, 1)[0]]):
        assert len(set(labels)) == n_groups


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
def test_odd_graphs_can_teach_and_be_labelled():
    graphs = list(ODD_GRAPHS.values())
    partitions = [np.arange(graph.n_nodes) % 2 for graph in graphs]
    model = train_darm(graphs, partitions=partitions, n_steps=len(graphs), batch_size=1)
    assert np.isfinite(model.loss_).all()
    for graph, labels, codes in zip(graphs, model.partition(graphs), model.embed(graphs), strict=True):
        assert labels.shape == (graph.n_nodes,) and np.isfinite(codes).all()


def test_it_says_what_it_leaves_out(taught):
    options = {"features": np.eye(7)[TRUTH], "weights": 1 + np.arange(UNSEEN.n_edges)}
    with pytest.warns(Notice) as notices:
        codes = taught.embed(Graph(UNSEEN.edges, **options))
    assert "weights" in str(notices[0].message) and "features" in str(notices[1].message)
    np.testing.assert_array_equal(codes, taught.embed(UNSEEN))


def test_weights_matter_and_their_units_do_not(pretrained):
    weights = np.random.default_rng(0).random(UNSEEN.n_edges)
    first, second = pretrained.embed([Graph(UNSEEN.edges, weights=scale * weights) for scale in (1, 1e6)])
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert not np.allclose(first, pretrained.embed(UNSEEN), atol=1e-2)


def test_copies_give_the_same_bits(taught, tmp_path):
    taught.save(tmp_path / "taught.fastrel")
    with torch.inference_mode():
        refitted = clone(taught).fit(GRAPHS, TRUTHS)
    for copy in (fastrel.load(tmp_path / "taught.fastrel"), pickle.loads(pickle.dumps(taught)), refitted):
        assert isinstance(copy, AmortizedDaRM)
        np.testing.assert_array_equal(copy.embed(UNSEEN), taught.embed(UNSEEN))
        np.testing.assert_array_equal(copy.partition(UNSEEN), taught.partition(UNSEEN))


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
def test_training_resumes_to_the_same_bits(taught, tmp_path):
    def fit(truths=TRUTHS):
        return train_darm(GRAPHS, partitions=truths, n_steps=3, checkpoint=tmp_path / "progress")

    resumed, n_stops = fit_in_pieces(fit, 1)
    assert n_stops == 3
    np.testing.assert_array_equal(resumed.loss_, taught.loss_)
    np.testing.assert_array_equal(resumed.embed(UNSEEN), taught.embed(UNSEEN))
    with pytest.raises(ValueError, match="another fit: the graphs"):
        fit(TRUTHS[::-1])


@pytest.mark.parametrize("n_layers", [1, 3])
def test_other_depths_start_from_the_pretrained_weights(n_layers):
    model = train_darm(GRAPHS, partitions=TRUTHS, n_steps=1, n_layers=n_layers)
    assert nmi(TRUTH, model.partition(UNSEEN)) > 0.8


TRIANGLE = Graph([("a", "b"), ("b", "c"), ("c", "a")])


@pytest.mark.parametrize(
    ("graphs", "partitions", "message"),
    [
        ([], [], "no graphs"),
        ([TRIANGLE] * 2, [[0, 0, 1]], "2 graphs but 1 partitions"),
        (TRIANGLE, [0, 0, 1], r"partitions=\[labels\]"),
        ([TRIANGLE], [[0, 1]], "partition 0.* 2 "),
        ([TRIANGLE], [{"a": 0, "b": 1}], "partition 0.*'c'"),
        ([TRIANGLE, 5], [[0, 0, 1]] * 2, "graph 1: cannot make a graph"),
    ],
)
def test_bad_examples_name_their_cause(graphs, partitions, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train_darm(graphs, partitions=partitions)


def test_a_graph_too_large_for_memory_is_refused(taught, monkeypatch):
    monkeypatch.setattr("fastrel._memory._container_room", lambda: [10**6])
    with pytest.raises(ValueError, match=r"memory.*smaller graphs"):
        train_darm([UNSEEN], partitions=[TRUTH], n_steps=1)
    with pytest.raises(ValueError, match=r"memory.*smaller graphs"):
        taught.partition(UNSEEN)


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
def test_from_a_random_start_it_learns_to_label_graphs_of_another_size_and_number_of_groups(device):
    graphs, truths = zip(*(chinese_restaurant(60, 3, random_state=n) for n in range(60)), strict=True)
    tests = [chinese_restaurant(120, 4, random_state=n) for n in range(100, 110)]

    def score(n_steps):
        options = {"n_steps": n_steps, "batch_size": 3, "warm_start": False, "device": device}
        model = train_darm(graphs, partitions=truths, **options)
        return np.mean([nmi(truth, model.partition(graph)) for graph, truth in tests])

    assert score(50) > max(0.75, score(0) + 0.1)


def test_any_form_of_a_partition_is_taken():
    for partition in (["x", "y", "x"], {"c": 0, "b": 1, "a": 0}, [{"b"}, {"a", "c"}]):
        assert nmi([0, 1, 0], as_examples([TRIANGLE], [partition])[0][1]) == 1


def test_torchs_default_device_is_not_used():
    def results():
        model = train_darm(GRAPHS[0], n_groups=12, n_steps=1, known={0: "a"}, device="cpu")
        taught = train_darm(GRAPHS[:1], partitions=TRUTHS[:1], n_steps=1, batch_size=1, device="cpu")
        return [model.embeddings_, model.sample_partitions(1), taught.loss_, taught.partition(GRAPHS[1])]

    with torch.device("meta"):  # it stands in for a GPU
        elsewhere = results()
    np.testing.assert_equal(elsewhere, results())


def test_it_has_no_graph_of_its_own(pretrained):
    assert not any(hasattr(pretrained, name) for name in ("labels_", "predict", "top_links", "to_frame"))
    with pytest.raises(ValueError, match=r"partition\(graph\)"):
        pretrained.fit(UNSEEN)
    with pytest.raises(ValueError, match=r"pass its partition\(graph\)"):
        fastrel.metrics.modularity(UNSEEN, pretrained)
    with pytest.raises(ValueError, match="only one of them"):
        train_darm(GRAPHS, partitions=TRUTHS, known={0: "a"})
    with pytest.raises(NotFittedError):
        AmortizedDaRM().partition(UNSEEN)


def test_a_pass_takes_each_example_once_and_its_noise_is_of_the_same_size():
    assert sorted(n for step in range(5) for n in batch_places(5, 2, 0, step)) == sorted([*range(5)] * 2)
    noise, labels = noise_like(GRAPHS[0], np.random.default_rng(0))
    assert noise.n_edges == GRAPHS[0].n_edges and not labels.any()


def test_a_version_1_file_keeps_the_rounds_that_it_learned():
    path = Path(__file__).parents[2] / "fixtures" / "v1" / "amortized-darm.fastrel"
    model, tensors = fastrel.load(path), read_model_file(path)[1]
    for name, weight in model._network.state_dict().items():
        if name.startswith(("encoder.along_links", "encoder.among_alike")) and ".context." not in name:
            np.testing.assert_array_equal(
                weight[weight != 0], (old := tensors[f"model.network.{name}"])[old != 0]
            )
    assert nmi(TRUTH, model.partition(UNSEEN)) > 0.95
    assert model.loss_.shape == (30,)


def test_a_version_1_file_keeps_clear_groups_apart():
    model = fastrel.load(Path(__file__).parents[2] / "fixtures" / "v1" / "amortized-darm.fastrel")
    for seed, (n_nodes, n_groups, mixing) in enumerate([(90, 4, 0.05), (90, 4, 0.02), (60, 3, 0.1)] * 2):
        graph, truth = planted_partition(n_nodes, n_groups, mean_degree=12, mixing=mixing, random_state=seed)
        assert nmi(truth, model.partition(graph)) > 0.95
