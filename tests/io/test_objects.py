import sys
from types import SimpleNamespace

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch

from fastrel import Graph, Notice, as_graph
from tests.given import Given
from tests.io.links import links_of


def summary(graph):
    weights = None if graph.weights is None else graph.weights.tolist()
    return graph.nodes.tolist(), graph.edges.tolist(), weights, graph.directed


def test_graphs_paths_and_pairs(tmp_path):
    graph = Graph([(1, 2)])
    (tmp_path / "links.txt").write_text("2 1\n")
    assert as_graph(graph) is graph
    for other in (tmp_path / "links.txt", str(tmp_path / "links.txt"), [(2, 1)], torch.tensor([[2, 1]])):
        assert summary(as_graph(other)) == summary(graph)


def test_networkx():
    graph = nx.MultiGraph()
    graph.add_node("alone")
    graph.add_edges_from([((0, 1), 7, {"weight": 2}), (7, (0, 1), {"weight": 2}), (7, "x")])
    assert summary(as_graph(graph)) == (["alone", (0, 1), 7, "x"], [[(0, 1), 7], [7, "x"]], [4, 1], False)
    assert summary(as_graph(nx.DiGraph([(2, 1), (1, 2)]))) == ([2, 1], [[2, 1], [1, 2]], None, True)
    assert as_graph(nx.empty_graph(3)).n_nodes == 3


def test_igraph():
    graph = igraph.Graph(3, [(1, 0)], directed=True)
    assert summary(as_graph(graph)) == ([0, 1, 2], [[1, 0]], None, True)
    graph.vs["name"], graph.es["weight"] = ["z", "y", "x"], [2.5]
    assert summary(as_graph(graph)) == (["z", "y", "x"], [["y", "z"]], [2.5], True)


def test_pyg():
    from torch_geometric.data import Data, HeteroData

    both_ways, x = torch.tensor([[0, 1], [1, 0]]), torch.eye(3)
    graph = as_graph(Data(x.requires_grad_(), both_ways, edge_weight=torch.tensor([2.0, 2.0])))
    assert summary(graph) == ([0, 1, 2], [[0, 1]], [2], False)
    assert graph.features.tolist() == x.tolist()
    graph = as_graph(Data(x.detach().to_sparse(), both_ways[:, 1:]))
    assert summary(graph) == ([0, 1, 2], [[1, 0]], None, True)
    assert graph.features.nnz == 3
    with pytest.raises(ValueError, match="the id 1, which is not in nodes"):
        as_graph(Data(edge_index=both_ways, num_nodes=1))
    with pytest.raises(TypeError, match="HeteroData"):
        as_graph(HeteroData())


@pytest.mark.parametrize("kind", [sp.csr_array, sp.coo_matrix, sp.lil_array, sp.dia_array, sp.csc_matrix])
def test_scipy(kind):
    symmetric = np.array([[5, 2, 0], [2, 0, 0], [0, 0, 0]])
    assert summary(as_graph(kind(symmetric))) == ([0, 1, 2], [[0, 1]], [2], False)
    assert summary(as_graph(kind(np.tril(symmetric) > 0))) == ([0, 1, 2], [[1, 0]], None, True)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"note": ["x"], "WEIGHT": [2], "Target": ["a"], "Source": ["b"]}),
        pd.DataFrame({"Unnamed: 0": [0], "who": pd.Categorical(["b"]), "whom": ["a"], "weight": [2]}),
        pd.DataFrame([("b", "a", 2)]),
        pd.DataFrame({"from": ["b"], "to": ["a"], "weight": [2]}).convert_dtypes(),
    ],
)
def test_pandas(frame):
    assert summary(as_graph(frame)) == (["a", "b"], [["a", "b"]], [2], False)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (None, "cannot make a graph from NoneType"),
        ({1: [2]}, "cannot make a graph from dict"),
        (pd.DataFrame({"source": [1], "target": [None]}), "row 0 of edges has no node id"),
        (pd.DataFrame(np.random.default_rng(0).random((50, 8))), "source= and target="),
        (pd.DataFrame([("a", "knows", "b"), ("b", "likes", "c")]), "source= and target="),
        (pd.DataFrame({"source": [1]}), "two ids"),
        (sp.csr_array((2, 3)), "square"),
        (sp.csr_array([[0, np.inf], [0, 0]]), "row 0, column 1 is inf"),
        (sp.coo_array((10**13, 10**13)), "memory"),
    ],
)
def test_bad_input_names_its_cause(x, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_graph(x)


def test_repeated_entries_of_a_narrow_type_add_up():
    assert as_graph(sp.coo_array((np.uint8([200, 56]), ([0, 0], [1, 1])), (2, 2))).weights.tolist() == [256]


def test_a_dropped_diagonal_does_not_make_a_graph_weighted():
    assert as_graph(sp.csr_array([[2, 1], [1, 0]])).weights is None


def test_a_numeric_column_that_is_passed_over_is_told():
    with pytest.warns(Notice, match="'score' is not read as weights; pass weight='score'"):
        assert as_graph(pd.DataFrame({"a": [1], "b": [2], "score": [0.5]})).weights is None


TRIPLES = [("a", "b", 2.0), ("b", "c", -1.0), ("a", "c", 3.0), ("c", "d", 0.0)]
TABLE = pd.DataFrame(TRIPLES, columns=["source", "target", "weight"])
WIDE = TABLE.pivot(index="source", columns="target", values="weight")
SQUARE = (
    WIDE.reindex(index=list("abcd"), columns=list("dcba")).fillna(0).rename_axis(index=None, columns=None)
)


def with_attribute(name):
    graph = nx.Graph()
    graph.add_weighted_edges_from(TRIPLES, weight=name)
    return graph


@pytest.mark.parametrize(
    "x",
    [
        TRIPLES,
        pa.table(TABLE),
        TABLE.groupby(["source", "target"])["weight"].sum().rename("total"),
        TABLE.set_axis(["who", "whom", "value"], axis=1).set_index("who"),
        WIDE,
        SQUARE + SQUARE.T,
        with_attribute("Weight").edges(data=True),
        with_attribute("value"),
        igraph.Graph.from_networkx(with_attribute("weights")),
    ],
    ids=range(9),
)
def test_every_holder_of_weighted_links(x):
    graph = as_graph(x, directed=False, attributes=pd.DataFrame({"name": list("dcba"), "n": [4, 3, 2, 1]}))
    assert {frozenset(pair): w for pair, w in links_of(graph).items()} == {
        frozenset(row[:2]): row[2] for row in TRIPLES[:3]
    }
    assert graph.attributes["n"].to_dict() == {"a": 1, "b": 2, "c": 3, "d": 4}


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame, sp.csr_array, torch.tensor])
def test_rounding_is_no_direction(kind):
    matrix = np.corrcoef(np.random.default_rng(0).normal(size=(9, 30)))
    matrix[2, 1] = np.nextafter(matrix[1, 2], 1)
    graph = as_graph(kind(matrix))
    assert (graph.n_edges, graph.directed, graph.signed) == (36, False, True)


def test_two_modes_by_a_crosstab_a_mark_or_the_columns_names():
    rows = pd.DataFrame({"user_id": [1, 1, 2], "item_id": [1, 2, 2]})
    expected = [((0, 1), (1, 1)), ((0, 1), (1, 2)), ((0, 2), (1, 2))]
    for x in (rows, pd.crosstab(rows.user_id, rows.item_id)):
        assert list(links_of(as_graph(x))) == expected
    assert as_graph(rows, bipartite=False).n_nodes == 2
    for x in (nx.complete_bipartite_graph(1, 2), igraph.Graph.Full_Bipartite(1, 2)):
        assert as_graph(x).nodes.tolist() == [(0, 0), (1, 1), (1, 2)]
    with pytest.warns(Notice, match="bipartite=True keeps them apart"):
        as_graph(rows.set_axis(["voter", "bill"], axis=1))


def test_attributes_of_nodes_and_links_on_objects():
    graph = nx.MultiGraph(
        [(2, 1, {"date": "2024-01-02", "layer": "x"}), (1, 2, {"date": "2024-01-01", "layer": "y"})]
    )
    graph.nodes[1].update(team="law", vector=np.ones(3))
    found = as_graph(as_graph(graph), features=pd.DataFrame({"id": [1, 2, 3], "x": [1.0, 2.0, 3.0]}))
    assert (found.nodes.tolist(), found.features.ravel().tolist()) == ([2, 1, 3], [2, 1, 3])
    assert (found.dated, found.layers.tolist()) == (True, [1, 0])
    assert found.attributes.dropna().to_dict() == {"team": {1: "law"}}


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
@pytest.mark.parametrize(
    "values", [{"weight": torch.tensor([2.0, 2.0])}, {"edge_attr": torch.full((2, 1), 2.0)}]
)
def test_pyg_weights_under_other_names(values):
    from torch_geometric.data import Data

    graph = as_graph(
        Data(edge_index=torch.tensor([[0, 1], [1, 0]]), y=torch.arange(3), num_nodes=3, **values)
    )
    assert (links_of(graph), graph.attributes["y"].tolist()) == ({(0, 1): 2}, [0, 1, 2])


def test_anndata_in_and_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", SimpleNamespace(AnnData=SimpleNamespace))
    obs = pd.DataFrame({"batch": ["x", "y", "x"]}, index=["c2", "c1", "c3"])
    near = sp.csr_array([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]])
    cells = SimpleNamespace(
        obs=obs, obs_names=obs.index, uns={}, obsp={"connectivities": near}, obsm={"X_pca": np.eye(3)}
    )
    graph = as_graph(cells)
    assert (links_of(graph), graph.features.shape, list(graph.attributes)) == (
        {("c2", "c1"): 0.5},
        (3, 3),
        ["batch"],
    )
    with pytest.warns(Notice, match="weights"):
        Given([1, 1, 0]).fit(cells).annotate(cells)
    assert (obs["group"].tolist(), obs["group"].dtype) == ([0, 0, 1], "category")
