"""Which columns are the ends, weights, times and layers. Files and pandas tables get one answer."""

import io
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from fastrel import Graph, Notice, as_graph, read_graph
from tests.io.links import links_of

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

EDGES = list(nx.planted_partition_graph(4, 15, 0.4, 0.05, seed=1).edges)


def table(header, row):
    rows = (row.format(a=a, b=b, i=k + 1, round=k % 3, year=2000 + k % 20) for k, (a, b) in enumerate(EDGES))
    return "\n".join([header, *rows]).lstrip()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("interaction_id,protein_a,protein_b", "{i},{a},{b}"),
        ("year,author1,author2", "{year},{a},{b}"),
        ("timestamp,who,whom", "1600000{i:03},{a},{b}"),
        ("id1,name1,id2,name2", "{a},P{a},{b},P{b}"),
        ("wave,ego,alter", "{round},{a},{b}"),
        ("s,t,score,time", "{a},{b},{i},{i}"),
        ("opened,who,whom", "{year}-01-31,{a},{b}"),
        (":START_ID(Person),since:int,:END_ID(Person),:TYPE", "{a},{year},{b},KNOWS"),
        ("#Interaction ID,Gene A,Gene B,Symbol A,Symbol B", "{i},{a},{b},G{a},G{b}"),
        ("_id,_labels,_start,_end,_type\n1,:P,,,", ",,{a},{b},KNOWS"),
    ],
)
def test_the_ends_are_found_among_other_columns(read, header, row):
    text = table(header, row)
    frame = pd.read_csv(io.StringIO(text)).dropna(subset=header.split(",")[2])
    assert links_of(read(text)) == links_of(as_graph(frame)) == links_of(Graph(EDGES))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{i},{a},{b}"),
        ("", "{year},{a},{b}"),
        ("", "1385982{i:03} {a} {b}"),
        ("ticket,who,whom", "T{i},p{a},p{b}"),
        ("interaction,name,selected,shared name,weight", "pp,G{a} (pp) G{b},false,G{a} (pp) G{b},0.4"),
        ("round,winner,loser", "{round},{a},{b}"),
        ("SUID,interaction,name", "{i},pp,G{a} (pp) G{b}"),
        ("a,b,c", "0.{a}1,0.{b}1,0.{i}"),
        ("x,y,z", "0.{a}1,0.{b}1,0.{i}"),
    ],
)
def test_unclear_ends_are_refused(read, header, row):
    with pytest.raises(ValueError, match=r"which of .* source= and target="):
        read(table(header, row))


@pytest.mark.parametrize("options", [{"header": True}, {"source": "Symbol A", "target": "Symbol B"}])
def test_a_header_under_a_hash_costs_no_link(read, options):
    text = table("#ID\tGene A\tGene B\tSymbol A\tSymbol B", "{i}\t{a}\t{b}\tG{a}\tG{b}")
    assert read(text, **options).n_edges == len(EDGES)


def test_a_crosstab_in_a_file_is_refused(read):
    with pytest.raises(ValueError, match="adjacency matrix"):
        read("user,tea,jam,oil\nann,1,0,2\nbo,0,3,1\ncy,1,1,0\n")


def test_a_table_of_counts_is_no_list_of_links():
    counts = pd.DataFrame([[1, 0, 2], [0, 3, 1], [1, 1, 0], [2, 0, 0]], list("klmn"), ["tea", "jam", "oil"])
    for frame in (counts, pd.DataFrame(np.eye(9, 4, dtype=int))):
        with pytest.raises(ValueError, match=r"adjacency matrix.*bipartite=True"):
            as_graph(frame)
    assert as_graph(counts, bipartite=True).n_edges == 7


def test_whole_weights_are_no_rival_of_the_ends(read):
    rows = "".join(f"{a} {b} {(a * 7 + b * 3) % 60 + 1}\n" for a in range(60) for b in range(a + 1, 60))
    assert read(rows).n_edges == 60 * 59 // 2


def test_two_modes_that_share_ids(read):
    with pytest.warns(Notice, match="1 in 'user' and in 'item' is taken for two nodes"):
        assert read("user,item\n1,1\n1,2\n").n_nodes == 3
    text = "customer,company\nAcme,Bolt\nBolt,Cole\n"
    frame = pd.read_csv(io.StringIO(text))
    for convert in (
        partial(read, text),
        partial(as_graph, frame),
        partial(as_graph, pd.crosstab(*frame.T.values)),
    ):
        with pytest.raises(ValueError, match=r"is 'Bolt' in .* the same node .* bipartite=False"):
            convert()
        assert [convert(bipartite=two).n_nodes for two in (False, True)] == [3, 4]


def test_the_margins_of_a_crosstab_are_no_nodes():
    crossed = pd.crosstab(pd.Series([1, 2], name="from"), pd.Series([2, 3], name="to"), margins=True)
    assert links_of(as_graph(crossed)) == {(1, 2): None, (2, 3): None}


def test_a_column_that_pandas_left_as_text_splits_no_id():
    assert as_graph(pd.read_csv(io.StringIO("from,to\n1,2\n2,3\nx,1\n"))).nodes.tolist() == list("123x")


def test_a_missing_id_among_names(read):
    for mark in ("\\N", "#N/A", "#NV"):
        with pytest.raises(ValueError, match="stands for a missing id"):
            read(f"from,to\nann,bo\ncy,{mark}\n")
    with pytest.warns(Notice, match="read 'NULL' as a node's name"):
        read("from,to\nann,bo\ncy,NULL\n")


def test_a_word_above_dates_is_a_header(read):
    assert links_of(read("von;nach;Datum\nann;bo;31.01.2020\nbo;cy;01.02.2020\n")).keys() == {
        ("ann", "bo"),
        ("bo", "cy"),
    }


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("from,to,sign\na,b,leo\nb,c,virgo\n", "'sign' is not read"),
        ("from,to,strand\na,b,+\nb,c,-\n", "pass weight='strand'"),
        ("from,to,layer\na,b,road\nb,c,\n", "left out the layers"),
    ],
)
def test_a_column_that_nobody_asked_for_stops_nothing(read, text, notice):
    with pytest.warns(Notice, match=notice):
        assert read(text).n_edges == 2


@pytest.mark.parametrize(
    ("text", "options", "weights"),
    [
        ("from,to,sign\na,b,+\nb,c,-\n", {}, [1, -1]),
        ("from,to,sign\na,b,-\nb,c,+\n", {}, [-1, 1]),
        ("a b +\nb c −\n", {}, [1, -1]),
        ("polarity,from,to\nPositive,a,b\nnegative,b,c\n", {}, [1, -1]),
        ("from,to,weight\na,b,+\nb,c,-\n", {}, [1, -1]),
        ("from,to,effect\na,b,+\nb,c,-\n", {"weight": "effect"}, [1, -1]),
        ("from,to,weight,sign\na,b,2,+\nb,c,3,-\n", {}, [2, -3]),
        ("from,to,weight,sign\na,b,2,1\nb,c,3,-1\n", {}, [2, -3]),
        ("from,to,score,sign\na,b,2,+\nb,c,-3,-\n", {"weight": "score"}, [2, -3]),
        ("from,to,sign\na,b,+\nb,c,-\n", {"weight": False}, [None, None]),
    ],
)
def test_signs_are_read(read, text, options, weights):
    expected = dict(zip([("a", "b"), ("b", "c")], weights, strict=True))
    assert links_of(read(text, **options)) == expected
    if "," in text:
        assert links_of(as_graph(pd.read_csv(io.StringIO(text)), **options)) == expected


def test_dashes_among_weights_are_gaps_and_not_signs(read):
    with pytest.raises(ValueError, match="weight"):
        read("from,to,weight\na,b,-\nb,c,-\nc,d,3\n")


@pytest.mark.parametrize("stamp", [20240131, 2024013100, 202401310000, 20240131000000])
def test_digits_that_spell_a_date_are_one(read, stamp):
    graph = read(f"from,to,time\na,b,{stamp}\n")
    assert graph.dated and graph.times.tolist() == [pd.Timestamp("2024-01-31").timestamp()]


def test_signs_are_read_from_attributes_and_an_unknown_one_is_refused(read):
    graph = nx.Graph([(0, 1, {"sign": "+"}), (1, 2, {"sign": "-", "weight": 3}), (2, 3)])
    assert as_graph(graph).weights.tolist() == [1, -3, 1]
    with pytest.raises(ValueError, match=r"sign of link number 3 is '\?'.*weight=False"):
        read("from,to,sign\na,b,+\nb,c,-\nc,d,?\n")


def test_the_keys_of_a_multigraph_are_no_weights():
    edges = nx.MultiGraph([(0, 1), (0, 1), (1, 2)]).edges
    assert links_of(as_graph(edges)) == {(0, 1): None, (1, 2): None}
    with pytest.warns(Notice, match="most rows have the weight 0"):
        as_graph(list(edges))


def test_networkx_may_mark_its_modes_with_words():
    graph = nx.Graph([("ann", "tea"), ("bo", "tea")])
    nx.set_node_attributes(graph, {"ann": "user", "bo": "user", "tea": "item"}, "bipartite")
    assert as_graph(graph).nodes.tolist() == [(0, "ann"), (1, "tea"), (0, "bo")]


def test_two_of_neo4js_id_spaces_are_two_modes(read):
    assert read(":START_ID(Person),:END_ID(Movie)\n1,1\n").nodes.tolist() == [(0, 1), (1, 1)]


def test_a_parquet_index_holds_the_ends(tmp_path):
    frame = pd.DataFrame({"who": [1, 2], "whom": [2, 3], "messages": [70, 80]})
    for index in (["who", "whom"], "who"):
        frame.set_index(index).to_parquet(tmp_path / "links.parquet")
        assert read_graph(tmp_path / "links.parquet").edges.tolist() == [[1, 2], [2, 3]]


def test_whole_numbers_are_one_id_however_they_are_spelled(read):
    assert read("from,to\n1e+05,2.0\n100000,2\n").nodes.tolist() == [2, 100_000]
    assert read("from,to\n1.1,1.10\n").nodes.tolist() == ["1.1", "1.10"]
    for lost, cause in (("NA", "missing id"), ("1.23457E+15", "has rounded")):
        with pytest.raises(ValueError, match=cause):
            read(f"from,to\n1,2\n3,{lost}\n")


def test_names_that_start_like_a_comment(read, tmp_path):
    rows = "% body fat,weight\nweight,age\n# of kids,age\n"
    pd.read_csv(io.StringIO("from,to\n" + rows)).to_excel(tmp_path / "links.xlsx", index=False)
    for graph in (read("from,to\n# a note\n" + rows), read(rows), read_graph(tmp_path / "links.xlsx")):
        assert graph.nodes.tolist() == ["# of kids", "% body fat", "age", "weight"]
    assert read("from,to\n" + rows, comments=True).n_edges == 1
    assert read('from,to,note\na,b,"see\n# of calls"\nb,c,x\n').n_edges == 2


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("from,to,Sent At\na,b,13/02/1970\nb,c,02/01/1970\n", [86_400, 43 * 86_400]),
        ("from,to,year\na,b,2001\nb,c,1999\n", [1999, 2001]),
        ("1 2 1082040961\n2 3 1082040960\n", [1082040960, 1082040961]),
        ("% asym signed\n1 2 -1 7\n1 2 1 8\n2 3 1 9\n", [7, 8, 9]),
    ],
)
def test_times(read, text, times):
    assert read(text).times.tolist() == times
    assert read(text, time=False).times is None


def test_times_that_read_two_ways_or_not_at_all(read):
    text = "from,to,date\na,b,01/02/1970\nb,c,03/02/1970\n"
    with pytest.raises(ValueError, match="day_first=True"):
        read(text, time="date")
    with pytest.warns(Notice, match="left out the times.*day_first=True"):
        assert read(text).times is None
    with pytest.warns(Notice, match="read 'time' as when each link occurred; time=False"):
        read("from,to,time\na,b,2.5\nb,c,0.5\n")
    assert read(text, day_first=False).times.tolist() == [86_400, 60 * 86_400]
    with pytest.warns(Notice, match="left out the times, since the time of link number 3 is empty"):
        read("from,to,year\na,b,1\nb,c,2\nc,d,\n")
    with pytest.raises(ValueError, match="may hold weights or times: pass weight=2 or time=2"):
        read(table("", "{a} {b} {i}0"))
    assert read(table("", "{a} {b} {i}0"), time=2).weights is None


def test_layers_and_signs(read):
    text = "from,to,relation,sign\na,b,advice,1\na,b,friend,-1\nb,c,advice,0\nb,d,advice,1\n"
    with pytest.warns(Notice, match="'relation' is not read as layers; pass layer='relation'"):
        read(text)
    graph = read(text, layer="relation")
    assert (graph.layer_names, graph.events.weights.tolist()) == (("advice", "friend"), [1, 1, -1])


def test_a_table_sorted_by_relation_is_not_merged_without_a_notice(read):
    rows = (f"n{i},n{i + 1},{kind}\n" for kind in ("advice", "friend") for i in range(500))
    text = "from,to,relation\n" + "".join(rows)
    with pytest.warns(Notice, match="'relation' is not read as layers"):
        read(text)
    with pytest.warns(Notice, match="'relation' is not read as layers"):
        as_graph(pd.read_csv(io.StringIO(text)))
