import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from fastrel import Graph, read_graph
from fastrel._notices import Notice
from fastrel.io import source

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

EDGES = "source,target\nann,bo\n"
ROWS = "cy,3,-0.5\nbo,2,1200\nann,1,0.25\n"
CLEAN = "id,age,score\n" + ROWS
FRAME = pd.read_csv(io.StringIO(CLEAN))
FEATURES = [[1, 0.25], [2, 1200], [3, -0.5]]
SPELLINGS = {
    "clean": CLEAN,
    "no header": ROWS,
    "other header": "who,age,score\n" + ROWS,
    "years as names": "who,2019,2020\n" + ROWS,
    "years apart": "who,2010,2020\n" + ROWS,
    "whitespace": ROWS.replace(",", "  "),
    "continental": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").replace("-", "−"),
    "UTF-16 with a title": ("People\n\n" + CLEAN).encode("utf-16"),
    "ids last": FRAME[["age", "score", "id"]].to_csv(index=False),
    "ids unnamed": FRAME.set_index("id").rename_axis(None).to_csv(),
    "row numbers": FRAME.rename(columns={"id": "who"}).to_csv(),
    "text and empty columns": FRAME.assign(team=["x", "7", "y"], blank=None).to_csv(index=False),
    "totals": CLEAN + "Total,6,1199.75\n",
    "R": '"age" "score"\n"cy" 3 -0.5\n"bo" 2 1200\n"ann" 1 0.25\n',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_rows_are_matched_by_id_and_add_nodes(read, spelling):
    graph = read(EDGES, SPELLINGS[spelling])
    assert (graph.nodes.tolist(), graph.features.tolist()) == (["ann", "bo", "cy"], FEATURES)
    assert graph.edges.tolist() == [["ann", "bo"]]


def test_xlsx_and_parquet(tmp_path):
    (tmp_path / "links.csv").write_text("20,10\n")
    frame = FRAME.drop(columns="id").set_axis([30, 20, 11]).rename(index={11: 10})
    frame.to_excel(tmp_path / "nodes.xlsx")
    frame.set_axis(pd.Index([35, 20, 10])).to_parquet(tmp_path / "nodes.parquet")
    for name in ("nodes.xlsx", "nodes.parquet"):
        assert read_graph(tmp_path / "links.csv", features=tmp_path / name).features.tolist() == FEATURES


def test_the_class_of_a_headerless_table_only_describes(read):
    graph = read("1 2\n", "2 5 x\n1 4 y\n")
    assert (graph.features.tolist(), graph.attributes["class"].tolist()) == ([[4], [5]], ["y", "x"])


PEOPLE = pd.DataFrame(
    {
        "person": list("fedcba"),
        "team": ["sales", "law", None, "law", "sales", "law"],
        "year": [2009, None, 2011, 2009, 2011, 2010],
        "pay": [1.5, 2.25, 3.0, None, 1200.0, 2.0],
        "boss": [True, False, False, None, True, False],
        "born": pd.to_datetime(["1990-01-13", None, "1985-06-01", "1970-12-30", "1999-03-04", "2001-01-01"]),
    }
)
RING = "source,target\n" + "".join(f"{a},{b}\n" for a, b in zip("abcdef", "bcdefa", strict=True))
SAVERS = {
    "pandas.csv": PEOPLE.to_csv,
    "r.csv": lambda path: PEOPLE.set_axis(range(1, 7)).to_csv(path, na_rep="NA", quoting=2),
    "german.csv": lambda path: PEOPLE.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y", index=False),
    "mysql.tsv": lambda path: PEOPLE.to_csv(path, sep="\t", na_rep="\\N", index=False, encoding="utf-16"),
    "book.xlsx": lambda path: PEOPLE.to_excel(path, index=False, startrow=2),
    "index.parquet": PEOPLE.set_index("person").to_parquet,
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_table_of_people_is_read_alike_however_it_was_saved(tmp_path, name):
    (tmp_path / "links.csv").write_text(RING)
    SAVERS[name](tmp_path / name)
    graph, expected = (read_graph(tmp_path / "links.csv", features=x) for x in (tmp_path / name, PEOPLE))
    assert graph.feature_names == ("team=law", "team=sales", "year", "pay", "boss", "born")
    assert graph.features.tolist() == expected.features.tolist()
    assert graph.features[:, 2].tolist() == [2010, 2011, 2009, 2011, 2010, 2009]
    described = read_graph(tmp_path / "links.csv", attributes=tmp_path / name)
    assert (described.features, list(described.attributes)) == (None, list(PEOPLE)[1:])


def test_users_and_films_that_share_ids_get_their_own_rows(read):
    graph = read("user_id,movie_id\n1,1\n2,1\n", "user_id,age\n2,30\n1,20\n")
    assert graph.column("age").dropna().to_dict() == {(0, 1): 20, (0, 2): 30}


def test_words_stay_sparse_counts_beside_a_text_column_and_a_gap(read):
    table = pd.DataFrame(np.eye(4, 120)).add_prefix("w").assign(team=list("xxyy")).rename_axis("id")
    table.iloc[0, 5] = None
    for graph in (read("0 1\n2 3\n", table.to_csv()), Graph([(0, 1), (2, 3)], features=table)):
        assert np.array_equal(graph.features.toarray(), np.eye(4, 120))
        assert (graph.feature_names[7], graph.attributes["team"].tolist()) == ("w7", list("xxyy"))


def test_ids_are_integers_only_if_those_of_both_files_are(read):
    assert read("2 10\n", "10,1\n2,1\n3,1\n").nodes.tolist() == [2, 3, 10]
    graph = read("2 10\n", "10,1\n2,2\n02,3\n")
    assert (graph.nodes.tolist(), graph.features.ravel().tolist()) == (["02", "10", "2"], [3, 1, 2])
    assert read("Zoë,1\n", "id,x\nZoe\u0308,5\n1,6\n").features.tolist() == [[6], [5]]


def test_a_sparse_table_stays_sparse_across_blocks(read, monkeypatch):
    monkeypatch.setattr(source, "_BLOCK", 256)
    table = pd.DataFrame(np.eye(40, dtype=int)).assign(kind="x")
    features = read("0 1\n", table[::-1].to_csv(header=False)).features
    assert sp.issparse(features)
    assert np.array_equal(features.toarray(), np.eye(40))


def test_bipartite_features(read):
    assert read(EDGES, "bo,2\nann,1\n", bipartite=True).features.tolist() == [[1], [2]]
    assert read("1,1\n", "id,side,x\n1,1,8\n1,0,7\n", bipartite=True).features.tolist() == [[7], [8]]
    with pytest.raises(ValueError, match="which side is 1 on"):
        read("1,1\n", "id,x\n1,8\n", bipartite=True)


def test_a_node_without_a_row_gets_zeros_only_on_request(read):
    tables = EDGES + "bo,cy\n", "id,x\ncy,3\nann,1\n"
    with pytest.warns(Notice, match="no row for 1 of the 3 nodes, such as 'bo'"):
        assert read(*tables).features.tolist() == [[1], [2], [3]]
    assert read(*tables, fill_missing=True).features.tolist() == [[1], [0], [3]]


def test_empty_cells_are_zeros_only_on_request(read):
    assert read(EDGES, "id,x,y\nann,,2\ncy,3,NA\n", fill_missing=True).features.tolist() == [
        [0, 2],
        [0, 0],
        [3, 0],
    ]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("id,x\nann,1\nbo,2\nann,3\n", "two rows of features have the id 'ann'"),
        ("0.5,1\n0.25,2\n", "none of its ids"),
        (CLEAN.replace("1200", "inf"), "has 'inf'"),
        (CLEAN.replace("1200", "about 5"), "line 3 has 'about 5' in the column 'score'"),
        (CLEAN.replace("bo", ""), "line 3 has no node id"),
        ("id,team\nann,x\nbo,y\n", "no column of numbers"),
        ("id,x\n", "no rows"),
        ("%%MatrixMarket matrix coordinate real general\n1 1 0\n", "must be a table"),
    ],
)
def test_bad_features_name_the_cause(read, features, message):
    with pytest.raises(ValueError, match=f"nodes.txt: .*{message}"):
        read(EDGES, features)


def test_linqs(data_dir):
    graph = read_graph(data_dir / "raw/cora.cites", features=data_dir / "raw/cora.content.gz")
    published = read_graph(data_dir / "cora.npz")
    assert graph.features.shape == (2708, 1433)
    words_and_degrees = [
        sorted(zip(g.features.sum(1), g.adjacency().sum(1), strict=True)) for g in (graph, published)
    ]
    assert words_and_degrees[0] == words_and_degrees[1]


def test_the_kept_columns_give_their_names(read):
    assert read(EDGES, SPELLINGS["text and empty columns"]).feature_names == ("age", "score")
    assert read(EDGES, SPELLINGS["no header"]).feature_names is None
    assert Graph([("ann", "bo"), ("bo", "cy")], features=FRAME.set_index("id")).feature_names == (
        "age",
        "score",
    )


@pytest.mark.parametrize("name", ["user", "id"])
@pytest.mark.parametrize(("first", "n_nodes", "n_linked"), [(0, 4, 4), (1, 4, 4), (0, 400, 300)])
def test_row_numbers_are_not_taken_for_integer_ids(read, name, first, n_nodes, n_linked):
    ids = np.arange(first, first + n_nodes)
    ring = "".join(f"{ids[row]},{ids[(row + 1) % n_linked]}\n" for row in range(n_linked))
    graph = read(ring, pd.DataFrame({name: ids[::-1], "x": ids[::-1] / 2}).to_csv())
    assert (graph.nodes.tolist(), graph.features.tolist()) == (ids.tolist(), (ids[:, None] / 2).tolist())


def test_row_numbers_are_the_ids_where_nothing_else_is(read):
    assert read("0,1\n1,2\n", ",x,y\n0,1,5\n1,2,5\n2,3,5\n").features.tolist() == [[1, 5], [2, 5], [3, 5]]


def test_a_header_is_found_above_truths_and_gaps(read):
    assert read(EDGES, "who,member\nann,True\nbo,False\n").features.tolist() == [[1], [0]]
    assert read(EDGES, "who,age\nann,\nbo,5\n", fill_missing=True).features.tolist() == [[0], [5]]


def test_an_edge_table_with_only_a_header_gives_nodes_without_links(read):
    graph = read("source,target\n", CLEAN)
    assert (graph.nodes.tolist(), graph.features.tolist(), graph.n_edges) == (
        ["ann", "bo", "cy"],
        FEATURES,
        0,
    )


@pytest.mark.parametrize(("edges", "first"), [("1,2\n3,4\n", 0), ("0,1\n2,3\n", 1)])
def test_ids_that_are_all_off_by_one_are_refused(read, edges, first):
    with pytest.raises(ValueError, match="count from 0 and the other from 1"):
        read(edges, pd.DataFrame({"x": [0.5] * 4}, index=range(first, first + 4)).to_csv())


def test_cells_as_a_spreadsheet_formats_them(read):
    people = 'id,pay,share,team\nAnn\xa0Lee,"$1,200.50",45%,Zoë\nBo,$30,#DIV/0!,Zoe\u0308\nCy,$1,15%,ZOË\n'
    with pytest.warns(Notice, match="2 categories, among them both 'ZOË' and 'Zoë'"):
        graph = read("from,to\nAnn Lee,Bo\nBo,Cy\n", people)
    assert graph.features[:, :2].tolist() == [[1200.5, 45], [30, 30], [1, 15]]
    assert read('from,to\n"1,001",7\n', "id,x\n1001,2\n7,1\n").features.tolist() == [[1], [2]]
