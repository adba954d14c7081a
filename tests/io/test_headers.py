"""First rows that describe the columns, and names that mislead."""

import io

import numpy as np
import pandas as pd
import pytest

from fastrel import Graph, Notice, as_graph
from tests.io.links import links_of

RING = "".join(f"{node},{node % 30 + 1}\n" for node in range(1, 31))
SHUFFLED = np.random.default_rng(0).integers(3, 90, size=(300, 2))
DRUGS = "drug,target,source\naspirin,PTGS1,DrugBank\naspirin,PTGS2,ChEMBL\nimatinib,ABL1,DrugBank\n"


@pytest.mark.parametrize("header", ["source,target", "u,v"])
@pytest.mark.parametrize("units", ["-,-", "---,---", "[-],[-]", "(id),(number)"])
def test_a_row_of_units_is_left_out(read, header, units):
    with pytest.warns(Notice, match="left out the row under the header"):
        graph = read(f"{header}\n{units}\n{RING}")
    assert graph.nodes.tolist() == list(range(1, 31))
    assert (graph.n_edges, graph.n_self_loops) == (30, 0)


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("from,to,weight\n-,-,kg\nann,bo,2\n", {("ann", "bo"): 2}),
        ("from,to,weight\n,,kg\n1,2,3\n", {(1, 2): 3}),
        ("from,to\nint,int\n1,2\n", {(1, 2): None}),
        ("from,to\n(a),(b)\n(c),(d)\n", {("(a)", "(b)"): None, ("(c)", "(d)"): None}),
        ("from,to\n-,=\n-,a\n", {("-", "="): None, ("-", "a"): None}),
        ("from,to\na,b\n1,2\n", {("1", "2"): None, ("a", "b"): None}),
        ("note,target,source\nx,a,b\ny,b,c\n", {("a", "b"): None, ("b", "c"): None}),
        ("weight,target,source\n1,a,b\n2,c,d\n", {("a", "b"): 1, ("c", "d"): 2}),
    ],
)
def test_units_are_told_from_odd_ids(read, text, links):
    assert links_of(read(text)) == links


def test_words_above_many_numbers_are_ambiguous(read):
    with pytest.raises(ValueError, match=r"under the header, 'payer', 'payee', has words.*header=True"):
        read("from,to\npayer,payee\n" + RING)
    assert read("from,to\npayer,payee\n" + RING, header=True).n_edges == 31


def test_pandas_column_numbers_above_integers(read):
    def written(rows):
        return pd.DataFrame(rows).to_csv(index=False)

    with pytest.warns(Notice, match="skipped the first row, 0, 1,"):
        assert links_of(read(written(SHUFFLED + 1000))) == links_of(Graph(SHUFFLED + 1000))
    for rows in (SHUFFLED, Graph(SHUFFLED).edges):
        with pytest.raises(ValueError, match="the first row, 0, 1, may number the columns: pass header=True"):
            read(written(rows))
        assert links_of(read(written(rows), header=True)) == links_of(Graph(rows))
    with pytest.warns(Notice, match="read the first row, 0, 1, as a link; if it numbers the columns"):
        assert read("0,1\n" + RING).n_edges == 31


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["0 1\n1 2\n", "# links\n0,1\n1,2\n", "0,1\n1,2\n0,1\n"])
def test_a_first_link_from_0_to_1_is_read_in_silence(read, text):
    assert links_of(read(text)) == {(0, 1): None, (1, 2): None}


def test_a_source_that_may_be_a_provenance_is_refused(read):
    for convert in (read, lambda text: as_graph(pd.read_csv(io.StringIO(text)))):
        with pytest.raises(ValueError, match="run to 'target' from 'drug', or from 'source'"):
            convert(DRUGS)
    assert ("PTGS1", "aspirin") in links_of(read(DRUGS, source="drug", target="target"))
