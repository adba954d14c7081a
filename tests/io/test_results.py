import igraph
import networkx
import numpy as np
import openpyxl
import pandas as pd
import pytest

import fastrel
from fastrel import SBM, Graph, read_graph
from tests.given import Given
from tests.odd_graphs import AWKWARD_NAMES, ODD_GRAPHS, PLAIN_NAMES, two_teams

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")


@pytest.fixture(scope="module")
def model():
    return SBM(assortative=True).fit(two_teams())


def test_networkx_nodes_are_matched_by_id():
    graph = networkx.relabel_nodes(networkx.barbell_graph(8, 0), lambda node: (node // 8, frozenset([node])))
    model = SBM(2).fit(graph)
    backwards = networkx.MultiGraph(reversed(list(graph.edges)))
    for target in (model.annotate(backwards), model.to_networkx()):
        assert all(data["group"] == team for (team, _), data in target.nodes(data=True))
        assert {type(value) for _, data in target.nodes(data=True) for value in data.values()} == {int, float}
        assert networkx.utils.edges_equal(target.edges(), graph.edges())


def test_igraph_nodes_are_matched_by_name_or_number(model):
    named = igraph.Graph(2, vertex_attrs={"name": ["z", "Zoë"]})
    assert model.annotate(named).vs["group"] == [1, 0]
    numbered = igraph.Graph.Full(8) + igraph.Graph.Full(9)
    assert SBM(2).fit(numbered).annotate(numbered).vs["group"] == [1] * 8 + [0] * 9


def test_another_graph_is_refused_untouched(model):
    other = networkx.Graph([("z", "stranger")])
    with pytest.raises(ValueError, match="unknown node id 'stranger'"):
        model.annotate(other)
    assert other.nodes["z"] == {}
    with pytest.raises(TypeError, match="NetworkX or igraph"):
        model.annotate(model.graph_)


@pytest.mark.parametrize("suffix", [".graphml", ".gexf"])
@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_graph_files_hold_the_graph_and_its_groups(tmp_path, name, suffix):
    graph, path = ODD_GRAPHS[name], tmp_path / f"groups{suffix}"
    model = SBM().fit(graph)
    model.export(path)
    back = read_graph(path)
    assert (back.n_nodes, back.directed, back.links.tolist()) == (
        graph.n_nodes,
        graph.directed,
        graph.links.tolist(),
    )
    assert np.array_equal(back.weights, graph.weights)
    nodes = getattr(networkx, f"read_{suffix[1:]}")(path).nodes
    assert [data["group"] for data in nodes.values()] == model.labels_.tolist()
    if name != "one link":  # whose 7 and "7" are told apart by quotes
        assert [data["label"] for data in nodes.values()] == list(map(str, model.to_frame()["node"]))


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".tsv", "\t")])
def test_text_tables_disarm_formulas(tmp_path, suffix, delimiter):
    names = ["=a", "+a", "-a", "@a", " =a", "\ta", "\ra", "-5+1", "-5", "+1.5", "a\rb", "a=b"]
    fastrel.write_table(pd.DataFrame({"source": names, "target": names[::-1]}), tmp_path / f"links{suffix}")
    table = pd.read_csv(tmp_path / f"links{suffix}", sep=delimiter, dtype=str)
    assert (
        list(table["source"]) == list(table["target"])[::-1] == [f"'{name}" for name in names[:8]] + names[8:]
    )


def cells(path):
    return [[(cell.value, cell.data_type) for cell in row] for row in openpyxl.load_workbook(path).active]


def test_a_workbook_keeps_names_as_text(model, tmp_path):
    model.export(tmp_path / "groups.xlsx")
    header, *rows = cells(tmp_path / "groups.xlsx")
    assert [name for name, _ in header] == ["node", "group", "confidence"]
    assert [row[0] for row in rows] == [(name, "s") for name in AWKWARD_NAMES + PLAIN_NAMES]
    assert [row[1] for row in rows] == [(group, "n") for group in model.labels_]


def test_a_workbook_rounds_no_id(tmp_path):
    SBM().fit([(-5, 2**60 + 1)]).export(tmp_path / "groups.xlsx")
    assert [row[0] for row in cells(tmp_path / "groups.xlsx")[1:]] == [(-5, "n"), (str(2**60 + 1), "s")]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".graphml", ".gexf"])
def test_characters_that_a_file_cannot_hold_are_spelled_out(tmp_path, suffix):
    path = tmp_path / f"groups{suffix}"
    SBM().fit(Graph([("a\x01", "b\uffff")])).export(path)
    readers = {".csv": pd.read_csv, ".xlsx": pd.read_excel}
    names = readers[suffix](path)["node"] if suffix in readers else read_graph(path).nodes
    assert list(names) == ["a\\x01", "b\\uffff"]


def test_refusals(model, tmp_path):
    with pytest.raises(ValueError, match=r"cannot write this as \.json"):
        model.export(tmp_path / "groups.json")
    with pytest.raises(ValueError, match="a sheet holds 1,048,575 rows"):
        fastrel.write_table(pd.DataFrame({"node": range(2**20)}), tmp_path / "groups.xlsx")
    with pytest.raises(FileNotFoundError):
        model.export(tmp_path / "absent" / "groups.gexf")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".graphml", ".gexf"])
def test_graph_files_keep_labels_attributes_times_layers_and_signs(tmp_path, suffix):
    table = pd.DataFrame({"label": ["Ann & <Bo>", "B", "C"], "group": [7, 8, 9], "pay": [1.5, None, 2]})
    kinds = {"weights": [1, -2, 3.5], "times": ["2024-01-01", "2024-01-02 10:00", "2024-01-03"]}
    graph = Graph([(1, 2), (1, 2), (2, 3)], attributes=table, layers=["x", "y", "x"], **kinds)
    model = Given([0, 0, 1]).fit(graph)
    model.export(tmp_path / f"groups{suffix}")
    for back in (read_graph(tmp_path / f"groups{suffix}"), fastrel.as_graph(model.to_networkx())):
        assert all(map(np.array_equal, back.events, graph.events))
        assert (back.layer_names, back.dated) == (("x", "y"), True)
        kept = back.attributes[["label", "input_group", "pay"]]
        pd.testing.assert_frame_equal(kept.set_axis(list(table), axis=1), graph.attributes)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@pytest.mark.parametrize("bipartite", [False, True])
def test_every_table_of_results_is_valid_input(tmp_path, suffix, bipartite):
    names = ["@ann", "'@ann", "# of kids", "=1+1", "Zoë", "-x"]
    graph = Graph(list(zip(names, names[1:] + names[:1], strict=True)), bipartite=bipartite)
    model = Given(np.arange(graph.n_nodes) % 2).fit(graph)
    model.export(tmp_path / f"groups{suffix}")
    back = fastrel.as_graph(graph, attributes=tmp_path / f"groups{suffix}")
    assert back.attributes["group"].tolist() == model.labels_.tolist()
    table = pd.DataFrame({"source": names, "target": names[1:] + names[:1], "probability": 0.5})
    if bipartite:  # as top_links gives them: some rows start on the second side
        table.loc[:1, ["source", "target"]] = table.loc[:1, ["target", "source"]].to_numpy()
        table["side"] = [1, 1, 0, 0, 0, 0]
    fastrel.write_table(table, tmp_path / f"links{suffix}")
    assert read_graph(tmp_path / f"links{suffix}").edges.tolist() == graph.edges.tolist()


@pytest.mark.parametrize("suffix", [".graphml", ".gexf"])
def test_two_modes_come_back_from_a_graph_file(tmp_path, suffix):
    graph = ODD_GRAPHS["bipartite"]
    Given([0] * graph.n_nodes).fit(graph).export(tmp_path / f"groups{suffix}")
    assert read_graph(tmp_path / f"groups{suffix}").edges.tolist() == graph.edges.tolist()


@pytest.mark.parametrize("kind", [networkx.Graph, networkx.DiGraph])
def test_to_networkx_is_the_graph_that_networkx_would_build(kind):
    expected = kind()
    expected.add_weighted_edges_from([("c", "a", 1.0), ("a", "b", 2.0), ("b", "c", -3.0), ("c", "d", 4.0)])
    found = Given([0, 0, 1, 1]).fit(expected).to_networkx()
    assert (found.adj, getattr(found, "pred", None)) == (expected.adj, getattr(expected, "pred", None))
    assert found.adj["a"]["b"] is getattr(found, "pred", found.adj)["b"]["a"]
