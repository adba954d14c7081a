"""What the page says and holds. test_browser.py uses it."""

import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import fastrel
from fastrel import MMDCB, SBM, Graph
from tests.odd_graphs import AWKWARD_NAMES, ODD_GRAPHS, two_teams
from tests.report.pages import SALES, Suggesting, data_of, office, rings, text_of

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice", "error::RuntimeWarning")

MARKUP = AWKWARD_NAMES[1]


def fitted_view(model, **options):
    data = data_of(fastrel.explore(model, **options).html)
    return data["views"][data["fittedView"]]


def test_the_page_needs_nothing_else_and_holds_no_markup_from_names(tmp_path):
    model = SBM(assortative=True).fit(two_teams(features=pd.DataFrame({MARKUP: [1] * 10 + [0] * 10})))
    fastrel.write_report(model, tmp_path / "report.html", title=MARKUP, notes=[MARKUP, "\ud800"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert (page.count("<script"), page.count("</script")) == (2, 2)
    assert ("<!--" in page, "<img src=x" in page) == (False, False)
    assert sorted(data_of(page)["nodes"]["names"]) == sorted(model.nodes_)
    assert {"adjacency", "blocks", "memberships"} <= set(re.findall(r'<img alt="(\w+)"', page))


@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_odd_graphs(name, without_pictures):
    page = fastrel.explore(SBM(nested=True).fit(ODD_GRAPHS[name])).html
    assert len(set(data_of(page)["nodes"]["names"])) == ODD_GRAPHS[name].n_nodes
    assert not re.search(r"\b(nan|inf|None)\b", text_of(page))


def test_the_answer_comes_before_the_method(without_pictures):
    text = text_of(fastrel.explore(office(), title="Office").html)
    assert text.startswith(
        "Office 2 groups among 55 nodes and 135 links. 67% of the links stay inside a group. "
        "The model is at least 90% sure of 54 nodes."
    )
    assert "of 3 suggestions like these, about 1 should prove right" in text
    assert text.index("Suggesting(") > text.index("How it was fitted")


@pytest.mark.parametrize("strays", [0, 3])
def test_noise_has_no_groups_no_confidence_and_no_likely_links(strays):
    graph = nx.gnm_random_graph(200, 800, seed=0)
    graph.add_edges_from((f"a{n}", f"b{n}") for n in range(strays))
    graph.add_nodes_from(f"c{n}" for n in range(strays))
    page = fastrel.explore(SBM(assortative=True).fit(graph)).html
    assert text_of(page).startswith("Groups No group structure found among")
    assert ("%" in text_of(page), data_of(page)["suggestions"]) == (False, [])


def test_the_sides_of_a_two_mode_graph_are_no_structure_but_hidden_sides_are(without_pictures):
    edges, labels = [(a, b) for a in range(4) for b in range(4, 9)], [0] * 4 + [1] * 5
    for bipartite in (True, False):
        model = Suggesting(labels).fit(Graph(edges, bipartite=bipartite))
        assert data_of(fastrel.explore(model).html)["hasGroups"] != bipartite


def test_an_sbm_offers_the_scales_of_its_tree(without_pictures):
    model = SBM(assortative=True).fit(nx.ring_of_cliques(32, 6))
    views = data_of(fastrel.explore(model).html)["views"]
    counts = {int(labels.max()) + 1 for labels in (model.finest_labels_, *model.levels_[:-1])}
    assert ([len(view["sizes"]) for view in views], len(views) > 1) == (sorted(counts), True)


def test_warnings_stand_at_the_top(without_pictures):
    graph, _ = fastrel.datasets.planted_partition(120, 3)
    page = fastrel.explore(MMDCB(3, n_sweeps=12, n_chains=2).fit(graph)).html
    assert "has not converged" in page[page.index("<header>") : page.index("</header>")]
    assert "Effective samples" in page
    doubtful = Suggesting([0, 0, 1, 1], np.repeat([[0.55, 0.45], [0.45, 0.55]], 2, axis=0))
    assert "only 55% likely" in fastrel.explore(doubtful.fit([(0, 1), (1, 2), (2, 3)])).html


def test_groups_are_named_by_the_user_by_a_typical_value_or_by_their_members(without_pictures):
    years = pd.DataFrame({"year": ["2009"] * 40 + ["2010"] * 20 + list("abcd") * 25})
    view = fitted_view(rings(8, 20, nodes=range(160), attributes=years), group_names={4: "Mine"})
    names = view["names"]
    assert names[:2] == ["year 2009, around nodes 0 and 1", "year 2009, around nodes 20 and 21"]
    assert names[2:5] == ["year 2010", "Around nodes 60 and 61", "Mine"]
    assert view["marks"]["2"] == ["year 2010: 100% of this group, 0% of the rest"]


def test_nodes_go_by_their_own_names(without_pictures):
    two_mode = Suggesting([0, 0, 1, 1]).fit(Graph([(1, 7), (7, 8), (1, 8)], bipartite=True))
    names = data_of(fastrel.explore(two_mode).html)["nodes"]["names"]
    assert sorted(names) == ["1", "7 (first column)", "7 (second column)", "8"]
    labels = pd.DataFrame({"Label": [*"abcdefghij", "j", None]})
    nodes = data_of(fastrel.explore(rings(2, 6, nodes=range(12), attributes=labels)).html)["nodes"]
    named = dict(zip(nodes["ids"], nodes["names"], strict=True))
    assert [named[node] for node in ("0", "9", "10", "11")] == ["a", "j (9)", "j (10)", "11"]


def test_attributes_keep_their_values(without_pictures):
    table = pd.DataFrame(
        {
            "pay": [12345.67, 2009.0, None],
            "score": np.float32([0.1, np.inf, 0.1]),
            "code": [2**60 + 1, 7, 7],
            "born": pd.to_datetime(["1999-12-31", None, None]),
            "left": [True, False, False],
            "note": None,
        }
    )
    columns = data_of(fastrel.explore(rings(1, 3, nodes=range(3), attributes=table)).html)["columns"]
    assert {column["name"]: column["texts"] for column in columns} == {
        "pay": ["12345.67", "2009"],
        "score": ["0.1", "inf"],
        "code": ["7", str(2**60 + 1)],
        "born": ["1999-12-31"],
        "left": ["no", "yes"],
        "note": [],
    }


def test_columns_keeps_other_attributes_out_of_the_page(without_pictures):
    assert "team sales" in fastrel.explore(office(), columns=["team"]).html
    page = fastrel.explore(office(), columns=["pay"]).html
    assert ("sales" in page, "1053" in page) == (False, True)
    assert "pay" not in str(data_of(fastrel.explore(office(), columns=[]).html))
    with pytest.raises(ValueError, match="no attribute or feature 'wage'"):
        fastrel.explore(office(), columns=["wage"])


def test_a_missing_link_has_its_reasons(without_pictures):
    links = data_of(fastrel.explore(office()).html)["suggestions"]
    assert [link["chance"] for link in links] == ["70%", "50%", "1 in 50"]
    assert links[0]["reasons"] == "1 shared contact: lawyer 1. They are in the same group."
    assert links[1]["reasons"] == f"2 shared contacts: {SALES[1]}, lawyer 0."

    features = np.random.default_rng(0).normal(size=(40, 8))
    features[25] = features[5]
    dorms = pd.DataFrame({"dorm": ["north" if node in (5, 25) else "south" for node in range(40)]})
    model = rings(2, 20, nodes=range(40), features=features, attributes=dorms)
    model.suggested = [(5, 25, 0.3)]
    reasons = data_of(fastrel.explore(model).html)["suggestions"][0]["reasons"]
    assert re.fullmatch(
        r"Both have dorm north. Their features are more alike than in 9\d% of pairs.", reasons
    )


@pytest.mark.parametrize(("starts", "inside"), [([100, 200], [[3, 0], [0, 3]]), ([0, 1], [[3, 3], [3, 3]])])
def test_a_period_has_its_own_links_if_it_is_named_by_its_start(starts, inside, without_pictures):
    model = rings(2, 3, times=[100, 150, 199, 200, 250, 299, 120])
    table = pd.concat(model.to_frame().assign(period=start) for start in starts)
    views = data_of(fastrel.explore(model, periods=table).html)["views"]
    assert [view["inside"] for view in views[1:]] == inside


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"node": [0], "group": [0]}, "rows of node, period and group"),
        ({"node": [0, 0], "period": 1, "group": [0, 1]}, "twice in one period"),
        ({"node": [0], "period": [None], "group": [0]}, "empty cell"),
        ({"node": [0], "period": 1, "group": ["a"]}, "whole numbers"),
        ({"node": [99], "period": 1, "group": [0]}, "unknown node id 99"),
    ],
)
def test_a_bad_table_of_periods_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        fastrel.explore(rings(2, 3), periods=pd.DataFrame(table))


def test_a_darm_page_counts_the_given_classes_and_shows_no_trace():
    graph, _ = fastrel.datasets.planted_partition(90, 3)
    page = fastrel.explore(fastrel.train_darm(graph, known={0: "sales"}, n_steps=2)).html
    assert "Classes given 1" in text_of(page)
    assert 'alt="trace"' not in page
