import bz2
import csv
import gzip
import io
import lzma

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastrel import Graph, read_graph
from fastrel._notices import Notice
from fastrel.io import source
from tests.io.links import links_of

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

ROWS = "Ann Lee,Bo,1.5\nBo,Zoë,1200\nZoë,Ann Lee,3\n"
CLEAN = "Source,Target,Weight\n" + ROWS
LINKS = {("Ann Lee", "Bo"): 1.5, ("Bo", "Zoë"): 1200, ("Ann Lee", "Zoë"): 3}
SPELLINGS = {
    "clean": CLEAN,
    "no header": ROWS,
    "other header": "who,whom,weight\n" + ROWS,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows": CLEAN.replace("\n", "\r\n"),
    "bare CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": ROWS.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "pipes": CLEAN.replace(",", " | "),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Bo", '"Bo"'),
    "aligned": '  "Ann Lee"  Bo   1.5 \n  Bo \t Zoë 1200\n Zoë "Ann Lee" 3\n',
    "title": "Friends, 2024\n\n" + CLEAN,
    "padded title": "Friends,,\n,,\n" + CLEAN,
    "title, no header": "Who knows whom\n\n" + ROWS,
    "export details": "Exported,2024-01-01,me\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\nBo", "\n\n,,\n  \nBo") + ",,\n\n",
    "comments": "# made by me\n" + CLEAN.replace("\nBo", "\n# Bo,Ann Lee,9\nBo"),
    "commented header": "# weight, target, source\n1.5,Ann Lee,Bo\n1200,Bo,Zoë\n3,Zoë,Ann Lee\n",
    "column order": "id,WEIGHT,target ,SOURCE\n0,1.5,Ann Lee,Bo\n1,1200,Bo,Zoë\n2,3,Zoë,Ann Lee\n",
    "files joined": CLEAN.replace("\nZoë", "\nSource,Target,Weight\nZoë"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "short rows": "Source,Target,Weight,Note\n" + ROWS.replace("1.5", '1.5,"two\nlines"'),
    "pandas": pd.read_csv(io.StringIO(ROWS), header=None).to_csv(),
    "pandas, no index": pd.read_csv(io.StringIO(ROWS), header=None).to_csv(index=False),
    "R": '"from" "to" "weight"\n"1" "Ann Lee" "Bo" 1.5\n"2" "Bo" "Zoë" 1200\n"3" "Zoë" "Ann Lee" 3\n',
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "fast bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_graph(read, spelling):
    graph = read(SPELLINGS[spelling])
    assert (links_of(graph), graph.n_nodes, graph.directed) == (LINKS, 3, False)


def test_xlsx_and_parquet(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame.astype({"Source": "category"}).to_parquet(tmp_path / "links.parquet")
    book = openpyxl.Workbook()
    book.active.append(["not", "these"])
    sheet = book.create_sheet("Second")
    for row in [["Friends"], [], list(frame), *frame.values.tolist()]:
        sheet.append([None, *row])
    book.save(tmp_path / "links.xlsx")
    assert links_of(read_graph(tmp_path / "links.parquet")) == LINKS
    assert links_of(read_graph(tmp_path / "links.xlsx")) == LINKS


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("1 2", {(1, 2): None}),
        ("a,b\nc,d\n", {("a", "b"): None, ("c", "d"): None}),
        ("ann,bo\ncy,di\ndi,ed\n", {("ann", "bo"): None, ("cy", "di"): None, ("di", "ed"): None}),
        ("u,v\nann,eve\n", {("ann", "eve"): None}),
        ("team_A,team_B\nann,bo\n", {("ann", "bo"): None}),
        ("team1,team2\nteam3,team4\n", {("team1", "team2"): None, ("team3", "team4"): None}),
        ("007 7\n7 8\n", {("007", "7"): None, ("7", "8"): None}),
        ("NA,null\nNA,1\n", {("1", "NA"): None, ("NA", "null"): None}),
        ("-5 0\n0 99999999999999999999\n", {(-5, 0): None, (0, 99999999999999999999): None}),
        ("0x10 16\n+1 16\n-0 16\n", {("0x10", "16"): None, ("+1", "16"): None, ("-0", "16"): None}),
        ("source,target\n1,2\nsource,target\n2,3\n", {(1, 2): None, (2, 3): None}),
        ("Big Room 1,Big Room 2\n" * 2, {("Big Room 1", "Big Room 2"): None}),
        ("#made by me\na b\nb c\n", {("a", "b"): None, ("b", "c"): None}),
        ("PAR1,F2\n", {("F2", "PAR1"): None}),
        ("Friends, class B\nfrom,to\nann,bo\n", {("ann", "bo"): None}),
        ("a,b\nsource,target\nb,a\n", {("a", "b"): None, ("source", "target"): None}),
        ("the,of\nfrom,to\nof,to\n", {("of", "the"): None, ("from", "to"): None, ("of", "to"): None}),
        ("ann,bo,2\n" + "cy,di,1\n" * 30, {("ann", "bo"): 2, ("cy", "di"): 30}),
        ("u v\n1 2\n", {(1, 2): None}),
        ("My own little network\n1 2\n2 3\n", {(1, 2): None, (2, 3): None}),
        ("person,friend\nann,bo\n", {("ann", "bo"): None}),
        ("id,Node 1,Node 2\ne1,ann,bo\n", {("ann", "bo"): None}),
        ("node1,node2\nnode2,node3\n", {("node1", "node2"): None, ("node2", "node3"): None}),
        ("#a,#b\n#b,%c\n", {("#a", "#b"): None, ("#b", "%c"): None}),
        ("#links\n1 2 # first\n#3 4\n2 3\n", {(1, 2): None, (2, 3): None}),
        ("Lee, A;Wu, B\nWu, B;Ng, C\n", {("Lee, A", "Wu, B"): None, ("Ng, C", "Wu, B"): None}),
        ("1 2\t5\t99\n2 3\t6\t99\n", {(1, 2): 5, (2, 3): 6}),
        ("1 2 0,5\n2 3 1,5\n", {(1, 2): 0.5, (2, 3): 1.5}),
        ("1 2 1082040961\n", {(1, 2): None}),
        ("source,target,year\n1,2,1999\n", {(1, 2): None}),
        ("source,target,value\n1,2,friend\n", {(1, 2): None}),
        ("1 2 1\n3 1 1\n2 3 1\n", {(1, 2): 1, (1, 3): 1, (2, 3): 1}),
        ("% sym unweighted\n1 2 1 7\n1 2 1 8\n", {(1, 2): None}),
        ("% bip posweighted\n1 1 4\n", {((0, 1), (1, 1)): 4}),
    ],
)
def test_small_tables(read, text, links):
    assert links_of(read(text)) == links


def test_networkx_edge_lists(tmp_path):
    graph = nx.Graph([(1, 2, {"colour": "dark red", "weight": np.float64(1e-5)}), (2, 3)])
    nx.write_edgelist(graph, tmp_path / "weighted")
    nx.write_edgelist(nx.path_graph(2), tmp_path / "plain")
    assert links_of(read_graph(tmp_path / "weighted")) == {(1, 2): 1e-5, (2, 3): 1}
    assert links_of(read_graph(tmp_path / "plain")) == {(0, 1): None}


def test_direction_only_where_declared(read):
    assert not read("1 2\n2 1\n").directed
    assert read("1 2\n2 1\n", directed=True).n_edges == read("% asym unweighted\n1 2\n2 1\n").n_edges == 2
    mixed = "Source,Target,Type\n2,1,Directed\n2,3,Undirected\n"
    assert list(links_of(read(mixed))) == [(2, 1), (2, 3), (3, 2)]
    assert list(links_of(read(mixed, directed=False))) == [(1, 2), (2, 3)]


def test_bipartite(read):
    assert read("1,1\n2,1\n", bipartite=True).nodes.tolist() == [(0, 1), (0, 2), (1, 1)]


def test_both_spellings_of_an_accent_are_one_name(read):
    with pytest.warns(Notice, match="two Unicode forms"):
        assert read("source,target\nZoë,a\nZoe\u0308,b\n").nodes.tolist() == ["Zoë", "a", "b"]
    assert read("source,target\nZoe\u0308,b\n").nodes[0] == "Zoe\u0308"


def test_a_lone_first_pair_that_is_spelled_like_the_rest_is_a_link(read):
    assert read("P53,Q12\n" + "P17,R9\n" * 30).n_edges == 2
    with pytest.warns(Notice, match="first row, 'ann' and 'bo', as a link"):
        read("ann,bo\ncy,di\n")


def test_what_is_left_out_is_told(read):
    with pytest.warns(Notice, match="starts at line 3.*Friends"):
        read(SPELLINGS["title"])
    with pytest.warns(Notice, match="'score' is not read as weights"):
        read("source,target,score\n1,2,1999\n")


RING = "".join(f"{node} {node % 6 + 1}\n" for node in range(1, 7))


@pytest.mark.parametrize(
    ("content", "message", "settled_by", "n_edges"),
    [
        ("fan,idol\na,b\nb,c\n", "may be a header.*header=True", {"header": True}, 2),
        ("fan,idol\na,b\nb,c\n", "may be a header.*header=False", {"header": False}, 3),
        ("Kunde,Lieferant\nann,bo\ncy,di\n", "may be a header", {"header": True}, 2),
        ("Friends, 2024\nann,bo\nbo,cy\n", "may be a header", {"header": True}, 2),
        ("Friends, 2024\n" + "1,2\n" * 30, "may be a header", {"header": True}, 1),
        ("team,team\na,b\nb,c\n", "may be a header", {"header": True}, 2),
        ("fan,idol\n" + "ann,bo\n" * 30, "may be a header", {"header": True}, 1),
        ("6 7\n" + RING + "1 3\n", "may count the nodes and links.*header=True", {"header": True}, 7),
        ('source,target,weight\na,b,"1,200"\n', "'1,200' may have.*decimal=", {"decimal": "."}, 1),
        ("source;target;weight\na;b;1.200\n", "'1.200' may have.*decimal=", {"decimal": ","}, 1),
        ("a b 0,5\nb c 1,5\n", "delimiter=", {"delimiter": " "}, 2),
        (CLEAN.encode("cp1252"), "not utf-8 text near.*encoding=", {"encoding": "cp1252"}, 3),
        ("1,2".encode("utf-16-le"), "NUL.*encoding=", {"encoding": "utf-16-le"}, 1),
        ("id,p,q\n1,a,b\n", "source= and target=", {"source": "p", "target": "q"}, 1),
        ("a knows b\nb knows c\n", "source= and target=", {"source": 0, "target": 2}, 2),
        ("1:2 3:4\n", "adjacency list.*format='table'", {"format": "table"}, 1),
        ("ann likes tea\nbo likes jam\n", "source= and target=", {"source": 0, "target": 2}, 2),
        ("1 -> 2\n", "source= and target=", {"source": 0, "target": 2}, 1),
        ("# note\nfan,idol\na,b\nb,c\n", "may be a header", {"header": True}, 2),
        ("1 2 3 4 5\n", "5 columns and no header", {"source": 3, "target": 4}, 1),
        ("0 1 1\n1 0 1\n1 1 0\n", "adjacency matrix", {"source": 0, "target": 1}, 1),
        ("1 2 1\n\n2 3 inf\n3 4 1\n", "line 3 is 'inf'.*weight=False", {"weight": False}, 3),
        ("1 2\n2 3 1\n3 4 1\n", "line 1 is ''.*weight=False", {"weight": False}, 3),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, message, settled_by, n_edges):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **settled_by).n_edges == n_edges


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no nodes"),
        ("# nothing\n\n", "no nodes"),
        ("source,target\n", "no nodes"),
        ("a\nb\n", "two ids"),
        (CLEAN + "Total,,1204.5\n", "line 5 has no target"),
        ("# note\n" + CLEAN + "a,b,1,5\n", "line 6 has 4 cells"),
        ('source,target\na,"b\nb,c\n', "quote in line 2"),
        ('source,target\na,"b\nb,"c\nc,d\n', "quote in line 2"),
        (",a,b\na,0,1\nb,1,0\n", "adjacency matrix"),
        ("a,b,c\n1,1,0\n1,1,1\n0,1,1\n", "adjacency matrix"),
        ("1: 2 3\n2: 1 3\n", "adjacency list"),
        ("1 2 3 4\n2 1\n3 1\n4 1\n", "line 1 has 4 cells"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    ],
)
def test_a_broken_file_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"links.txt: .*{message}"):
        read(content)


def test_later_blocks_keep_ids_quotes_and_line_numbers(read, monkeypatch):
    monkeypatch.setattr(source, "_BLOCK", 64)
    rows = "source,target\r\n" + "".join(f"{node},{node + 1}\r\n" for node in range(100))
    assert read(rows + f"{10**12},1").nodes.tolist() == [*range(101), 10**12]
    long_name = "two\n" * 50 + "lines"
    assert set(read(f'{rows}"{long_name}",007').nodes) == {*map(str, range(101)), long_name, "007"}
    with pytest.raises(ValueError, match="line 102 has no target"):
        read(rows + "5,")


names = st.text(
    st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff", exclude_categories=["M"]),
    min_size=1,
    max_size=4,
)


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.data(), st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_ids_survive_a_file_in_any_row_order(read, data, delimiter, quoting):
    ids = st.integers() if data.draw(st.booleans()) else names.map("<{}>".format)
    node = st.sampled_from(data.draw(st.lists(ids, min_size=1, max_size=6)))
    rows = data.draw(st.lists(st.tuples(node, node, st.floats(0, 1e9)), min_size=1, max_size=12))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    writer.writerows([("source", "target", "weight"), *data.draw(st.permutations(rows))])
    graph = read(text.getvalue(), decimal=".")
    expected = Graph([row[:2] for row in rows], weights=[row[2] for row in rows])
    assert (graph.nodes.tolist(), links_of(graph)) == (expected.nodes.tolist(), links_of(expected))


def test_whole_floats_in_parquet_are_integer_ids(tmp_path):
    pd.DataFrame({"source": [1.0], "target": [1e15]}).to_parquet(tmp_path / "links.parquet")
    assert read_graph(tmp_path / "links.parquet").nodes.tolist() == [1, 10**15]
