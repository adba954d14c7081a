import numpy as np
import pandas as pd
import pytest

import fastrel
from fastrel import Graph, Notice
from fastrel.models.base import GroupModel
from fastrel.storage.graphs import dump_graph, load_graph
from fastrel.storage.stored import Store

ROWS = [(0, 1), (1, 2), (0, 2), (2, 3)]


class Blind(GroupModel):
    _uses_weights = True

    def _fit(self, graph):
        self.seen_ = graph
        self._set_groups(np.zeros(graph.n_nodes, int))

    def predict_links(self, pairs):
        return np.full(len(pairs), 0.5)


def test_a_model_without_signs_leaves_negative_links_out_and_says_so():
    with pytest.warns(Notice, match="cannot use negative links.*3 positive links of 4"):
        model = Blind().fit(Graph(ROWS, weights=[1, 1, -5, 1]))
    assert (model.seen_.links.tolist(), model.graph_.signed) == ([[0, 1], [1, 2], [2, 3]], True)
    assert sorted(model.top_links(9)[["source", "target"]].values.tolist()) == [[0, 3], [1, 3]]


@pytest.mark.parametrize(("kind", "said"), [("times", "all periods together"), ("layers", "union of all 2")])
def test_unused_times_and_layers_are_told(kind, said):
    with pytest.warns(Notice, match=said):
        Blind().fit(Graph(ROWS, **{kind: [1, 1, 2, 2]}))


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
def test_a_model_file_keeps_every_kind():
    table = pd.DataFrame({"team": ["x", None, "x", "y"], "ok": [True, None, False, True], "n": [1, 2, 3, 4]})
    table["born"] = pd.to_datetime(["2001-01-01", None, "2003-01-01", "2004-01-01"])
    table["grade"] = pd.Categorical([3, 1, None, 1])
    kinds = {"weights": [1, -2, 3, 4], "layers": list("abab"), "times": [f"2024-01-0{day}" for day in "4123"]}
    graph = fastrel.Graph(ROWS, features=table, attributes=table.add_prefix("own "), **kinds)
    tensors = {}
    again = load_graph(dump_graph(graph, Store(tensors, None)), Store(tensors, None))
    assert (again.layer_names, again.dated, again.signed) == (("a", "b"), True, True)
    assert all(map(np.array_equal, (*again.events, again.features), (*graph.events, graph.features)))
    pd.testing.assert_frame_equal(again.attributes, graph.attributes)
    pd.testing.assert_frame_equal(again.feature_table, graph.feature_table)
