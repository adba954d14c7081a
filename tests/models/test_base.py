import pickle

import networkx
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastrel
from fastrel import Graph, _backends
from fastrel._notices import Notice
from fastrel.models.base import GroupModel
from fastrel.storage import saving

PATH = [("a", "b"), ("b", "c"), ("c", "d")]


class ByDegree(GroupModel):
    def _fit(self, graph):
        self.threads_, self.seen_ = _backends.n_threads(), graph
        self._require_memory(graph.n_nodes**8, "use fewer nodes")
        for _ in self._progress(range(2), "counting"):
            self._set_groups(np.diff(graph.adjacency().indptr))


def test_results():
    model = clone(ByDegree(n_threads=3)).fit([*PATH, ("d", "e")])
    model = pickle.loads(pickle.dumps(model))
    assert (model.labels_.tolist(), model.n_groups_, model.threads_) == ([1, 0, 0, 0, 1], 2, 3)
    assert model.communities() == [{"b", "c", "d"}, {"a", "e"}]
    assert model.memberships_.tolist() == np.eye(2)[model.labels_].tolist()
    assert model.to_frame().iloc[0].to_dict() == {"node": "a", "group": 1, "confidence": 1}
    assert ByDegree().fit_predict(PATH).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("kind", [np.array, sp.csr_array])
def test_memberships_follow_the_new_numbers(kind):
    model = ByDegree().fit(PATH[:2])
    order = model._set_groups(np.array([0, 2, 2]), kind([[3, 0, 1], [0, 1, 4], [0, 0, 1]]))
    assert (order.tolist(), model.n_groups_) == ([2, 0, 1], 3)
    assert model.to_frame()["confidence"].tolist() == [0.75, 0.8, 1]
    assert model.communities() == [{"b", "c"}, {"a"}, set()]


def test_many_groups_stay_sparse():
    model = ByDegree()
    model._set_groups(np.arange(10_000))
    assert model.memberships_.nnz == 10_000


def test_a_bipartite_table_has_sides():
    frame = ByDegree().fit(Graph([(7, 7)], bipartite=True)).to_frame()
    assert frame[["node", "side"]].values.tolist() == [[7, 0], [7, 1]]


def test_unused_weights_and_direction_are_told():
    graph = Graph([(1, 2), (2, 1)], weights=[1, 2], directed=True)
    with pytest.warns(Notice, match="weights or direction"):
        model = ByDegree().fit(graph)
    assert (model.seen_.n_edges, model.seen_.weights, model.graph_) == (1, None, graph)


@pytest.mark.parametrize(("progress", "shown"), [("auto", False), (False, False), (True, True)])
def test_progress(capsys, progress, shown):
    ByDegree(progress=progress).fit(PATH)
    assert ("counting" in capsys.readouterr().err) == shown


def test_a_refused_fit_leaves_the_model_as_it_was():
    with pytest.raises(NotFittedError):
        ByDegree().to_frame()
    model = ByDegree().fit(PATH)
    with pytest.raises(ValueError, match=r"needs about .* use fewer nodes"):
        model.fit(Graph([], nodes=range(1000)))
    assert model.nodes_.tolist() == list("abcd")


@pytest.mark.parametrize(
    "options",
    [
        {"n_groups": 0},
        {"n_groups": 5},
        {"n_groups": 2.0},
        {"random_state": -1},
        {"n_threads": 0},
        {"progress": "yes"},
        {"device": "tpu"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        ByDegree(**options).fit(PATH)


class ByClass(GroupModel):
    def _fit(self, graph, known=None, init=None):
        self.init_ = init
        self._set_groups(np.zeros(graph.n_nodes, int) if known is None else known.labels + 1)
        if known is not None:
            self._set_classes(known)


@pytest.mark.parametrize("value", ["sales", 7])
def test_groups_keep_their_classes(value, tmp_path, monkeypatch):
    model = ByClass().fit(PATH, known={"a": value})
    assert model.to_frame()["class"].tolist() == [value, None, None, None]
    model.export(tmp_path / "groups.csv")
    rows = (tmp_path / "groups.csv").read_text().split()
    assert [row.split(",")[-1] for row in rows] == ["class", str(value), "", "", ""]
    model.export(tmp_path / "groups.graphml")
    assert networkx.get_node_attributes(networkx.read_graphml(tmp_path / "groups.graphml"), "class") == {
        "a": value
    }
    monkeypatch.setattr(saving, "CLASSES", ("ByClass",))
    monkeypatch.setattr(fastrel, "ByClass", ByClass, raising=False)
    model.save(tmp_path / "model")
    assert fastrel.load(tmp_path / "model").to_frame().equals(model.to_frame())
    assert "class" not in model.fit(PATH).to_frame()


def test_fit_options():
    model = ByClass().fit(PATH)
    assert model.fit([*PATH[1:], ("d", "e")], init=model).init_.labels.tolist() == [0, 0, 0, -1]
    with pytest.raises(TypeError, match="does not take known="):
        ByDegree().fit(PATH, known={"a": 1})
    with pytest.raises(ValueError, match="n_groups is 1, but known has 2 classes"):
        ByClass(1).fit(PATH, known={"a": 1, "b": 2})
    with pytest.warns(Notice, match="does not read y.*known=.*features="):
        ByDegree().fit_predict(PATH, [0, 0, 1, 1])
