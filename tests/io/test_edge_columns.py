"""Which columns are the ends, weights, times and layers. Files and pandas tables get one answer."""

import io

import networkx as nx
import pandas as pd
import pytest

from fastrel import Graph, Notice, as_graph, read_graph
from tests.io.links import links_of

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

EDGES = list(nx.planted_partition_graph(4, 15, 0.4, 0.05, seed=1).edges)


def table(header, row):
    rows = (row.format(a=a, b=b, i=k + 1, year=2000 + k % 20) for k, (a, b) in enumerate(EDGES))
    return "\n".join([header, *rows]).lstrip()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("interaction_id,protein_a,protein_b", "{i},{a},{b}"),
        ("year,author1,author2", "{year},{a},{b}"),
        ("timestamp,who,whom", "1600000{i:03},{a},{b}"),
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
        read(text)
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
