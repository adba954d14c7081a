import numpy as np
import pytest
from sklearn.base import clone

from fastrel import SBM, Graph, LinkPredictor
from fastrel.models.summary import group_table, runners_up
from fastrel.report.network import PageNetwork
from fastrel.report.views import group_counts
from tests.given import Given
from tests.odd_graphs import ODD_GRAPHS, two_teams

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")


def test_repr_says_what_was_found():
    model = SBM(assortative=True).fit(two_teams())
    assert repr(model) == "SBM(assortative=True): 2 groups (10, 10) in Graph(20 nodes, 89 links)"
    assert repr(clone(model)) == "SBM(assortative=True)"
    assert repr(LinkPredictor(model).fit([(0, 1), (1, 2)])) == (
        "LinkPredictor(model=SBM(assortative=True)): fitted to Graph(3 nodes, 2 links)"
    )


def test_a_notebook_gets_a_table_whose_names_are_text():
    assert SBM()._repr_mimebundle_() == {"text/plain": "SBM()"}
    html = SBM().fit(two_teams(["a", "b", "<i>c</i>", *"defghij"]))._repr_mimebundle_()["text/html"]
    assert ("<table" in html, "&lt;i&gt;c&lt;/i&gt;" in html, "<i>" in html) == (True, True, False)
    assert "<table" in SBM().fit(ODD_GRAPHS["no links"])._repr_html_()


def test_typical_nodes_have_most_links_at_home():
    model = Given([0, 0, 0, 1, 1]).fit([("a", "c"), ("b", "c"), ("a", "d"), ("a", "e"), ("d", "e")])
    table = group_table(model, 5, 2)
    assert table.to_dict("list") == {
        "size": [3, 2],
        "inside": [2 / 4, 1 / 3],
        "typical": [["c", "a"], ["d", "e"]],
    }


def test_negative_links_are_not_links_inside():
    edges = [("a", "b"), ("a", "c"), ("b", "c"), ("c", "d"), ("d", "e"), ("a", "d"), ("b", "e")]
    model = Given([0, 0, 0, 1, 1]).fit(Graph(edges, weights=[-1, 1, 1, 1, 1, -1, -1]))
    assert group_table(model, 5, 1).to_dict("list") == {
        "size": [3, 2],
        "inside": [2 / 3, 1 / 2],
        "typical": [["c"], ["d"]],
    }
    assert "positive links inside" in model._repr_html_()
    counts = group_counts(PageNetwork(model.graph_), model.labels_, 2)
    assert (counts["inside"], counts["touching"]) == ([2, 1], [3, 2])


def test_runners_up():
    shares = np.array([[0.5, 0.2, 0.3], [0.95, 0.05, 0], [0.4, 0.6, 0]])
    groups, shares = runners_up(Given([0, 0, 1], shares).fit([(0, 1), (1, 2)]))
    assert (groups.tolist(), shares.tolist()) == ([2, -1, 0], pytest.approx([0.3, 0, 0.4]))
