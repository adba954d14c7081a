import os

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fastrel
from fastrel import MMDCB, MMSB, Graph, LinkPredictor
from fastrel.models.mixed import fitting
from fastrel.models.resuming import describe_graph
from tests.interruptions import Stopped, fit_in_pieces, stopping_after

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

GRAPH = fastrel.datasets.planted_partition(90, 3, mean_degree=6, mixing=0.1)[0]


def assert_same(model, expected):
    pairs = GRAPH.edges[:, ::-1] // [1, 2]
    assert np.array_equal(model.memberships_, expected.memberships_)
    assert np.array_equal(model.predict_links(pairs), expected.predict_links(pairs))
    pd.testing.assert_frame_equal(model.trace_, expected.trace_, check_exact=True)


@pytest.mark.parametrize(
    "model",
    [
        MMDCB(),
        MMDCB(3, n_sweeps=50, n_chains=3),
        MMDCB(3, n_sweeps=90, batch_size=20),
        MMSB(3, n_sweeps=90, assortative=False),
        MMSB(sampler="svi"),
        *(MMDCB(3, sampler=sampler, n_sweeps=100) for sampler in ("sgrld", "sgld", "mala")),
        MMSB(3, sampler="rld", n_sweeps=280),
    ],
    ids=repr,
)
def test_a_fit_that_is_stopped_again_and_again_ends_as_an_unbroken_one(model, tmp_path):
    resumed, n_stops = fit_in_pieces(
        lambda: clone(model).set_params(checkpoint=tmp_path / "fit").fit(GRAPH), 2
    )
    assert n_stops > 10
    assert_same(resumed, clone(model).fit(GRAPH))
    assert os.listdir(tmp_path) == ["fit"]


def test_each_back_end_resumes(device, tmp_path):
    model = MMDCB(3, n_sweeps=30, device=device)
    resumed, _ = fit_in_pieces(lambda: clone(model).set_params(checkpoint=tmp_path / "fit").fit(GRAPH), 4)
    assert_same(resumed, model.fit(GRAPH))


def test_a_fit_without_a_seed_resumes_its_own_stream(tmp_path, monkeypatch):
    seeds = iter(range(5, 500))
    monkeypatch.setattr(MMDCB, "_seed", lambda self: next(seeds))
    model = MMDCB(3, n_sweeps=20, n_chains=2, random_state=None, checkpoint=str(tmp_path / "fit"))
    resumed, _ = fit_in_pieces(lambda: clone(model).fit(GRAPH), 5)
    monkeypatch.undo()
    assert_same(resumed, MMDCB(3, n_sweeps=20, n_chains=2, random_state=5).fit(GRAPH))


def test_a_finished_fit_is_not_repeated_whatever_the_threads(tmp_path, monkeypatch):
    model = MMDCB(n_sweeps=np.int64(8), checkpoint=tmp_path / "fit").fit(GRAPH)
    for work in ("starting_partition", "run_chain"):
        monkeypatch.delattr(fitting, work)
    assert_same(clone(model).set_params(n_sweeps=8, n_threads=2, progress=True).fit(GRAPH), model)


@pytest.mark.parametrize(
    ("model", "graph", "cause"),
    [
        (MMDCB(4), GRAPH, "n_groups was 3, and is now 4"),
        (MMDCB(3, random_state=None), GRAPH, "random_state was 0, and is now None"),
        (MMDCB(3, sampler="sgld"), GRAPH, "sampler was 'cir', and is now 'sgld'"),
        (MMSB(3), GRAPH, "the model was MMDCB, and is now MMSB"),
        (MMDCB(3), Graph(89 - GRAPH.edges, nodes=range(90)), "the graph was 90 nodes"),
    ],
)
def test_another_fit_is_refused_and_the_file_left(model, graph, cause, tmp_path):
    path = tmp_path / "fit"
    with pytest.raises(Stopped), stopping_after(2):
        MMDCB(3, checkpoint=path).fit(GRAPH)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=f"checkpoint {path} is from another fit: {cause}"):
        clone(model).set_params(checkpoint=path).fit(graph)
    assert path.read_bytes() == content


def test_weights_features_and_direction_make_another_graph():
    edges, options = [(0, 1), (1, 2)], [{}, {"directed": True}, {"weights": [1, 2]}, {"weights": [2, 1]}]
    options += [{"features": np.eye(3)}, {"features": 1 - np.eye(3)}]
    assert len({describe_graph(Graph(edges, **given)) for given in options}) == len(options)


def test_a_bad_path_fails_before_the_work(tmp_path, monkeypatch):
    monkeypatch.delattr(fitting, "starting_partition")
    for path, error in (
        (tmp_path / "no" / "fit", FileNotFoundError),
        (tmp_path, IsADirectoryError),
        (3, TypeError),
    ):
        with pytest.raises(error, match=r"No such folder|directory|checkpoint must be a path"):
            MMDCB(checkpoint=path).fit(GRAPH)


def test_saved_models_and_checkpoints_stay_apart(tmp_path):
    model = MMDCB(3, n_sweeps=4, checkpoint=tmp_path / "private").fit(GRAPH)
    model.save(tmp_path / "model")
    assert b"private" not in (tmp_path / "model").read_bytes()
    assert fastrel.load(tmp_path / "model").checkpoint is None
    with pytest.raises(ValueError, match="model is a saved model, not a checkpoint"):
        model.set_params(checkpoint=tmp_path / "model").fit(GRAPH)
    with pytest.raises(ValueError, match="private is a checkpoint, not a saved model"):
        fastrel.load(tmp_path / "private")


def test_a_link_predictor_keeps_the_file_for_the_whole_graph(tmp_path):
    predictor = LinkPredictor(MMDCB(3, n_sweeps=4, checkpoint=tmp_path / "private"))
    first, again = (clone(predictor).fit(GRAPH) for _ in range(2))
    pd.testing.assert_frame_equal(first.top_links(5), again.top_links(5))
    first.save(tmp_path / "model")
    assert b"private" not in (tmp_path / "model").read_bytes()
