import gzip
import io
import json
import pickle
import random
import zipfile

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from fastrel import read_graph
from fastrel.cli import run
from tests.io.links import links_of

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

PUBLISHED = {
    "ca-GrQc.txt": (5242, 14484, False),
    "football.gml": (115, 613, False),
    "netscience.gml": (1589, 2742, True),
    "got-network.graphml": (107, 352, True),
    "got-edges.csv": (107, 352, True),
    "asoiaf-book1-edges.csv": (187, 684, True),
    "USAir97.net": (332, 2126, True),
    "chesapeake.mtx": (39, 170, False),
    "ca-netscience.mtx": (379, 914, False),
    "out.moreno_lesmis": (77, 254, True),
    "out.arenas-email": (1133, 5451, False),
    "LesMiserables.gexf": (77, 254, True),
    "jazz.graph": (198, 2742, False),
    "cora.cites": (2708, 5278, False),
    "../citeseer.npz": (3327, 4552, False),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_counts(data_dir, name, capsys):
    assert run(["info", str(data_dir / "raw" / name), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["n_nodes"], facts["n_edges"], facts["weighted"]) == PUBLISHED[name]
    assert facts["directed"] == (name == "LesMiserables.gexf")


@pytest.mark.parametrize("write", [nx.write_gml, nx.write_graphml, nx.write_gexf, nx.write_pajek])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_what_networkx_writes(tmp_path, write, kind):
    graph = kind([("Zoë", "Ann Lee", {"weight": 1e-5}), ("Ann Lee", "7", {"weight": 2.0})])
    graph.add_node("alone")
    write(graph, tmp_path / "graph.gz")
    found = read_graph(tmp_path / "graph.gz")
    assert (found.nodes.tolist(), found.directed) == (list(graph), graph.is_directed())
    assert links_of(found) == {("Zoë", "Ann Lee"): 1e-5, ("Ann Lee", "7"): 2}


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def zipped(name, content):
    def write(stream):
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)

    return saved(write)


MTX = "%%MatrixMarket matrix "
GML = 'graph [ node [ id 5 label "x" ] node [ id 6 label "x" ] edge [ source 5 target 6 value 1e-3 ] {} ]'
GRAPHML = """<graphml><key id="d" for="edge" attr.name="weight"><default>4</default></key>
<graph edgedefault="undirected"><edge source="b" target="a" directed="true"/><node id="a"/>
<node id="b"><graph edgedefault="undirected"><node id="c"/></graph></node>
<edge source="b" target="c"><data key="d">2</data></edge></graph></graphml>"""
GEXF = """<?xml version="1.0"?><gexf xmlns="http://gexf.net/1.3"><graph>
<attributes class="edge"><attribute id="0" title="Weight"/></attributes>
<nodes><node id="1" label="one"/><node id="2" label="two"/></nodes>
<edges><edge source="2" target="1" type="mutual"><attvalues><attvalue for="0" value="3"/></attvalues></edge>
</edges></graph></gexf>"""
FORMS = [
    (MTX + "coordinate real general\n% note\n2 2 2\n1 2 3\n2 1 3\n", {(1, 2): 3}),
    (MTX + "coordinate integer general\n2 2 1\n2 1 1.5\n", {(2, 1): 1.5}),
    (MTX + "coordinate real symmetric\n2 2 2\n1 2 3\n2 1 3\n", {(1, 2): 3}),
    (MTX + "coordinate pattern general\n1 2 1\n1 1\n", {((0, 1), (1, 1)): None}),
    (MTX + "array real symmetric\n2 2\n0\n5\n0\n", {(1, 2): 5}),
    ("*Vertices 3\n*Edgeslist\n1 2 3\n", {(1, 2): None, (1, 3): None}),
    ("% note\n*vertices 3\n*arcslist\n3 1 2\n", {(3, 1): None, (3, 2): None}),
    ('*Network n\n*Vertices 3\n*Arcs :1 "r"\n2 1 c Blue\n*Edges\n2 3 2\n', {(2, 1): 1, (2, 3): 2, (3, 2): 2}),
    ('*Vertices 2\n1 "a b"\n2 c\n*Matrix\n0 0\n7 0\n*Partition p\n*Vertices 2\n1\n2\n', {("c", "a b"): 7}),
    ("*Vertices 3 1\n*Matrix\n0 1\n", {((0, 1), (1, 3)): None}),
    (GML.format("edge [ source 6 target 5 value 1 ]"), {(5, 6): 1.001}),
    (GRAPHML, {("b", "a"): 4, ("b", "c"): 2, ("c", "b"): 2}),
    (GRAPHML.encode("utf-16"), {("b", "a"): 4, ("b", "c"): 2, ("c", "b"): 2}),
    (GEXF, {(1, 2): 3}),
    (saved(lambda stream: np.savez(stream, n_nodes=3, edges=[[0, 2]])), {(0, 2): None}),
]
METIS = [
    ("% note\n3 1\n3\n\n1\n", {(1, 3): None}),
    ("2 1 1\n2 5\n% note\n1 5\n", {(1, 2): 5}),
    ("2 1 111 2\n9 8 8 2 5\n9 8 8 1 5\n", {(1, 2): 5}),
]


@pytest.mark.parametrize(("content", "links"), FORMS)
def test_legal_forms_are_told_by_content(read, content, links):
    assert links_of(read(content)) == links


@pytest.mark.parametrize(("content", "links"), METIS)
def test_metis(read, content, links):
    assert links_of(read(content, name="a.GRAPH")) == links_of(read(content, format="metis")) == links


def test_options_on_formats_with_attributes(read):
    assert links_of(read(GEXF, name_by="label", weight=False)) == {("one", "two"): None}
    assert read(GEXF, "id,x\n2,7\n1,6\n").features.tolist() == [[6], [7]]
    assert read(MTX + "coordinate pattern symmetric\n2 2 1\n2 1\n", directed=True).n_edges == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", '{"nodes": [], "links": []}', "JSON"),
        ("a.txt", "[[1, 2],\n[2, 3]]", "JSON"),
        ("a.txt", "digraph G {\na -> b\n}", "DOT"),
        ("a.txt", "DL n=3\nformat=edgelist1\ndata:\n1 2\n", "UCINET"),
        ("a.txt", "c note\np edge 2 1\ne 1 2\n", "DIMACS"),
        ("a.txt", "nodedef>name VARCHAR,label VARCHAR\na,b\n", "GDF"),
        ("a.csv", "<!DOCTYPE html>\n<html></html>", "HTML"),
        ("a.csv", pickle.dumps([(1, 2)]), "pickle"),
        ("a.csv", zipped("a.csv", "1,2"), "ZIP"),
        ("a.xlsx", zipped("xl/workbook.xml", "").replace(b"\x14\x00", b"\x63\x00"), "damaged"),
        ("a.sif", "a pp b\n", "SIF"),
        ("a.adjlist.gz", gzip.compress(b"1 2 3\n"), "adjacency list"),
        ("a.graph", "1 2\n2 3\n", "METIS header.*format='table'"),
        ("a.mtx", "2 2 1\n1 2\n", "banner"),
        ("a.mtx", MTX + "coordinate complex general\n1 1 0\n", "not a graph"),
        ("a.net", "*Vertices 2\n*Edges\n1 3\n", "names the node 3"),
        ("a.net", "*Vertices 2\n*Events\n", "line 2.*not a Pajek section"),
        ("a.gml", "graph [ node [ id 1 ]", "not valid GML"),
        ("a.xml", GRAPHML.replace('target="a"', 'target="z"'), "'z', which is not declared"),
        ("a.xml", GRAPHML.replace("<node", "<hyperedge/><node", 1), "hyperedges"),
        ("a.xml", "<graphml><graph/></graphml>", "no nodes"),
        ("a.npz", saved(lambda stream: np.savez(stream, other=[1])), "needs n_nodes and edges"),
        ("a.xml", '<!DOCTYPE graphml [<!ENTITY a "b">]><graphml>&a;</graphml>', "XML entities"),
        ("a.net", "*Vertices 1000000000\n", "1,000,000,000 nodes.*max_bytes"),
        ("a.graph", "1000000000 0\n", "1,000,000,000 nodes.*max_bytes"),
        ("a.mtx", MTX + "coordinate pattern general\n1000000000 1000000000 0\n", "max_bytes"),
        ("a.mtx", MTX + "coordinate pattern general\n2 2 1000000000000\n", "too short"),
        ("a.npz", saved(lambda stream: np.savez(stream, n_nodes=10**9, edges=[[0, 1]])), "max_bytes"),
    ],
)
def test_refusals_name_the_format_or_the_cause(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, name=name)


def test_the_limit_on_unpacking_can_be_set(read):
    with pytest.raises(ValueError, match=r"over the limit of 256\.0 MB.*max_bytes"):
        read(gzip.compress(b"\n" * 10**6) * 300)
    with pytest.raises(ValueError, match=r"unpacks to 10\.0 kB"):
        read(zipped("xl/workbook.xml", " " * 10_000), max_bytes=1000)
    with pytest.raises(ValueError, match="max_bytes"):
        read("*Vertices 100\n", max_bytes=1000)
    assert read("*Vertices 100\n", max_bytes=2000).n_nodes == 100


def test_a_damaged_file_gives_a_graph_or_a_value_error(read):
    table = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "weight": [1.5, 2]})
    files = [content for content, _ in FORMS] + [
        table.to_csv(),
        saved(table.to_parquet),
        saved(table.to_excel),
    ]
    rng, n_refused = random.Random(0), 0
    for content in files * 20:
        damaged = bytearray(content.encode() if isinstance(content, str) else content)
        place = rng.randrange(len(damaged))
        damaged[place : rng.choice([place + 1, place + 5, None])] = rng.choice(
            [b"", b"9", b"-", b'"', b"\n", b"\xff"]
        )
        try:
            read(bytes(damaged))
        except ValueError as error:
            assert "links.txt: " in str(error)
            n_refused += 1
    assert n_refused > 100


@pytest.mark.parametrize("entries", ["general\n3 3 3\n1 1\n1 2\n2 1\n", "symmetric\n3 3 2\n1 1\n2 1\n"])
def test_a_square_matrix_can_be_bipartite(read, entries):
    graph = read(f"{MTX}coordinate pattern {entries}", bipartite=True)
    assert list(links_of(graph)) == [((0, 1), (1, 1)), ((0, 1), (1, 2)), ((0, 2), (1, 1))]
    assert (graph.n_nodes, graph.directed) == (6, False)


def test_gexf_defaults_and_weights_that_change(read):
    declared = GEXF.replace('title="Weight"/>', 'title="Weight"><default>5</default></attribute>')
    assert links_of(read(declared.replace('<attvalue for="0" value="3"/>', ""))) == {(1, 2): 5}
    spells = '<attvalue for="0" value="3" start="2001"/><attvalue for="0" value="4" start="2002"/>'
    graph = read(declared.replace('<attvalue for="0" value="3"/>', spells))
    assert (graph.times.tolist(), graph.events.weights.tolist()) == ([2001, 2002], [3, 4])
    assert graph.attributes["label"].tolist() == ["one", "two"]


def test_what_gephi_and_igraph_write(read, tmp_path):
    nodes = " node\n [\n  id first one\n ]\n node\n [\n  id b-2\n ]\n"
    link = " edge\n [\n  source b-2\n  target first one\n  value 2.0\n  directed 1\n ]\n"
    assert read(f"graph\n[\n Creator Gephi\n{nodes}{link}]").weights.tolist() == [2]
    for name in ("g.gml", "g.graphml"):
        igraph.Graph.TupleList([("ann", "bo")]).write(str(tmp_path / name))
        assert read_graph(tmp_path / name).nodes.tolist() == ["ann", "bo"]


def test_signs_times_and_layers_in_numbered_formats(read, data_dir):
    graph = read('*Vertices 3\n*Arcs :1 "likes"\n1 2 1\n*Arcs :2 "avoids"\n1 3 -1\n')
    assert (graph.layer_names, graph.signed) == (("avoids", "likes"), True)
    graph = read_graph(data_dir / "bitcoin-alpha.npz")
    assert (len(graph.times), graph.signed, graph.directed) == (24_186, True, True)
