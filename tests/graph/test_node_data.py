import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fastrel import Graph, Notice
from fastrel.linalg.features import scaled_features
from fastrel.partition import read_known

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

RING = [(node, (node + 1) % 6) for node in range(6)]
PEOPLE = pd.DataFrame(
    {
        "id": [5, 4, 3, 2, 1, 0],
        "year": [2010, None, 2010, 2000, 2000, 2005],
        "team": ["x", "x", "x", None, "y", "x"],
        "boss": [True, False, None, False, False, False],
        "surname": list("abcdef"),
    }
)


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])
def test_a_mixed_table_is_matched_by_id_and_a_gap_is_the_mean(kind):
    with pytest.warns(Notice, match=r"'year' \(1 gap\) as numbers; 'team' \(1 gap\) as 2 categories") as said:
        graph = Graph(RING, features=kind(PEOPLE))
    assert len(said) == 1
    assert graph.feature_names == ("year", "team=x", "team=y", "boss")
    assert graph.features[:, 0].tolist() == [2005, 2000, 2000, 2010, 2005, 2010]
    assert graph.features[:, 1] == pytest.approx([1, -1, 0.6, 1, 1, 1])
    assert graph.attributes["surname"].tolist() == list("fedcba")
    assert graph.column("team").isna().tolist() == [False, False, True, False, False, False]


def test_gaps_stay_at_the_centre_once_the_models_scale_them():
    teams = pd.DataFrame({"team": [f"t{node % 30}" if node < 300 else None for node in range(400)]})
    lengths = np.linalg.norm(scaled_features(Graph([], nodes=range(400), features=teams).features), axis=1)
    assert lengths[300:].max() < 0.02 * lengths[:300].min()


def test_free_text_brings_like_nodes_together():
    topics = "graphs of linked nodes number", "cells and genes in tissue"
    table = pd.DataFrame({"bio": [f"{topics[node % 2]} {node}" for node in range(6)]})
    features = Graph(RING, features=table).features
    assert np.abs(features[0] - features[2]).max() < 0.1 * np.abs(features[0] - features[1]).max()


def test_attributes_only_describe():
    graph = Graph(RING[:2], attributes=PEOPLE)
    assert (graph.features, graph.attributes.index.tolist()) == (None, [0, 1, 2])
    assert graph.attributes["year"].tolist() == [2005, 2000, 2000]


def test_a_named_index_outranks_the_order_of_listed_nodes():
    table = pd.DataFrame({"id": [0, 1, 2], "x": [0, 10, 20]}).set_index("id")
    assert Graph([(2, 0)], nodes=[2, 0, 1], features=table).features.ravel().tolist() == [20, 0, 10]


def test_a_new_graph_is_encoded_as_the_fitted_one():
    fitted = Graph(RING, features=PEOPLE)
    new = Graph([(0, 1)], features=PEOPLE[-2:].assign(team=["y", "z"])).encoded_like(fitted)
    assert new.feature_names == fitted.feature_names
    assert new.features[:, 1] == pytest.approx([0.6, -1])


def test_tables_and_classes_of_two_modes_take_plain_ids():
    table = pd.DataFrame({"id": ["tea", "ann", "nobody"], "n": [1, 2, 3]})
    graph = Graph([("ann", "tea"), ("bo", "tea")], features=table, bipartite=True)
    assert graph.features.ravel().tolist() == [2, 1.5, 1]
    assert read_known(graph, {"bo": "x"}).labels.tolist() == [-1, 0, -1]
