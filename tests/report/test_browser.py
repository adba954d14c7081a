"""The page as a reader uses it, in Chromium, from a file."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fastrel
from fastrel import Graph
from fastrel.report import network
from tests.odd_graphs import AWKWARD_NAMES, two_teams
from tests.report.pages import LEGAL, SALES, Suggesting, office, rings

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright").expect
pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
BLUE, ORANGE = (0x3B, 0x75, 0xD1), (0xF2, 0x8E, 0x2B)  # the first two colours


def follow(page, name):
    page.locator("#panel").get_by_role("link", name=name).first.click()


def open_node(page, name):
    """The map then has the node in its middle, which is returned."""
    page.locator("#search").fill(name)
    page.locator("#search").press("Enter")
    box = page.locator("#map").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def rows(page, heading=None):
    """The cells of each row in the panel's first list, or in the first after a heading."""
    start = "h2" if heading is None else f"h3:has-text('{heading}')"
    listed = page.locator(f"#panel {start} ~ .rows").first
    return listed.evaluate("list => [...list.children].map(li => [...li.children].map(c => c.textContent))")


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    return list(csv.DictReader(io.StringIO(download.value.path().read_bytes().decode("utf-8-sig"))))


def pixels(page, colour):
    """How many of the map's pixels have this colour."""
    image = np.array(Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB"))
    return int((image == colour).all(axis=2).sum())


def test_from_the_graph_to_a_group_to_a_node_and_back(visit):
    page = visit(office())
    panel = page.locator("#panel")
    assert [row[:2] for row in rows(page)] == [["0 team legal", "45 nodes"], ["1 team sales", "10 nodes"]]
    follow(page, "team sales")
    expect(panel).to_contain_text("45 of its 90 links (50%) stay inside it")
    expect(panel).to_contain_text("team sales: 100% of this group, 0% of the rest")
    assert {row[0] for row in rows(page, "Members")} == set(SALES)

    follow(page, "lawyer 0")  # listed as one that may belong here
    assert rows(page) == [["0 team legal", "74% likely"]]
    assert rows(page, "May instead") == [["1 team sales", "26% likely"]]
    assert page.locator("#panel dd").all_text_contents() == ["legal", "1000"]
    neighbours = {row[0]: row[2] for row in rows(page, "3 neighbours")}
    assert neighbours == {SALES[0]: "1 team sales", "lawyer 1": "0 team legal", "lawyer 44": "0 team legal"}

    page.go_back()
    expect(page.locator("#panel h2")).to_have_text("1 team sales")
    follow(page, "All groups")
    expect(page.locator("#panel h2")).to_have_text("2 groups")

    expect(page.locator("#links li").first).to_contain_text("1 shared contact: lawyer 1.")
    page.locator("#links").get_by_role("link", name="lawyer 2").click()
    assert rows(page, "May be missing")[0][:2] == ["lawyer 0", "70%"]
    expect(page.locator("#map")).to_be_in_viewport()


def test_the_map_names_opens_pans_and_zooms(visit):
    page = visit(office())
    tip, x, y = page.locator("#tip"), *open_node(page, "lawyer 7")
    page.mouse.move(x, y)
    expect(tip).to_have_text("lawyer 7team legal3 links")
    page.mouse.down()
    page.mouse.move(x + 60, y + 40, steps=2)
    page.mouse.up()
    page.mouse.move(x + 61, y + 40)
    expect(tip).to_contain_text("lawyer 7")  # it came along

    page.locator("#search").fill("nobody")
    page.mouse.wheel(0, -200)
    page.mouse.wheel(0, -200)
    page.mouse.click(x + 61, y + 40)  # it stayed under the pointer
    expect(page.locator("#panel h2")).to_have_text("lawyer 7")

    page.goto(page.url.split("#")[0] + "#")
    whole = pixels(page, ORANGE)
    page.get_by_label("Zoom in").click()
    assert 0 < whole < pixels(page, ORANGE)


def test_search_forgives_order_punctuation_and_accents(visit):
    page = visit(office())
    for typed, found in {
        "soren": SALES[:1],
        "KIERKEGAARD, Søren": SALES[:1],
        "mary ann obrien": SALES[1:2],
        "O’Brien": SALES[1:2],
        "weiss lukasz": SALES[2:3],
        "nobody": [],
    }.items():
        page.locator("#search").fill(typed)
        assert [row[0] for row in rows(page)] == found, typed
    page.locator("#search").fill("4 lawyer")
    assert rows(page)[0][0] == "lawyer 4"


def test_every_member_and_every_group_can_be_reached(visit):
    page = visit(office())
    follow(page, "team legal")
    page.get_by_role("button", name="Show all 45").click()
    assert {row[0] for row in rows(page, "Members")} == set(LEGAL)
    table = downloaded(page)
    assert {row["node"] for row in table} == set(LEGAL)
    assert list(table[0].values()) == ["lawyer 0", "0", "team legal", "0.74", "3", "legal", "1000"]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy names").click()
    expect(page.get_by_role("button", name="Copied 45 names")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").split("\n") == LEGAL

    page = visit(rings(130, 3))
    page.get_by_role("button", name="Show all 130").click()
    page.locator("#panel li a").last.click()
    assert {row[0] for row in rows(page, "Members")} == {"387", "388", "389"}


def test_a_group_lists_the_members_that_it_shares(visit):
    model = office()
    model._members = lambda: model.memberships_ > 0.2
    page = visit(model)
    follow(page, "team sales")
    expect(page.locator("#panel")).to_contain_text("10 nodes, and 1 more shared with other groups")
    assert [row[::2] for row in rows(page, "shared with")] == [["lawyer 0", "mainly in 0 team legal"]]
    assert {row["node"] for row in downloaded(page)} == model.communities()[1]


def test_names_stay_text(visit):
    markup = AWKWARD_NAMES[1]
    graph = two_teams(attributes=pd.DataFrame({markup: [markup] * 10 + ["@x"] * 10}), layers=[markup] * 89)
    model = Suggesting(np.repeat([0, 1], 10), suggested=[(*AWKWARD_NAMES[:2], 0.5)]).fit(graph)
    page = visit(model, title=markup, notes=[markup], group_names={1: markup})
    page.select_option("#colour", label=markup)
    page.locator("#panel li a").first.click()
    assert {row[0] for row in rows(page, "Members")} == set(AWKWARD_NAMES)
    assert {row["node"] for row in downloaded(page)} == {*AWKWARD_NAMES, "'=1+1"} - {"=1+1"}
    for name in (markup, "<!--", "東京"):
        page.mouse.move(*open_node(page, name))
        assert page.locator("#panel h2").text_content() == name
        assert page.locator("#tip div").first.text_content() == name
    assert (page.title(), page.locator("script").count(), page.locator("img").count()) == (markup, 2, 0)


def test_the_policy_lets_no_other_script_run(visit):
    page = visit(office()).context.new_page()  # a page whose errors are expected
    page.goto(page.context.pages[0].url)
    page.evaluate("document.body.append(element('script', 'document.title = `ran`'))")
    assert page.title() == "Groups"


def test_colours_by_an_attribute(visit):
    page = visit(rings(2, 12, nodes=range(24), attributes=pd.DataFrame({"kind": ["a"] * 24, "n": range(24)})))
    assert pixels(page, ORANGE) > 0
    page.select_option("#colour", label="kind")
    assert (pixels(page, ORANGE), pixels(page, BLUE) > 0) == (0, True)
    page.locator("#key").get_by_role("link", name="a").click()
    assert [row[1] for row in rows(page, "By group")] == ["12 nodes"] * 2
    page.select_option("#colour", label="n")
    expect(page.locator("#key > span")).to_have_text("023")  # the two ends, with the ramp between them


def test_scales_and_periods(visit):
    model = rings(4, 5, times=pd.to_datetime(["2024-01-05"] * 20 + ["2024-02-29"] * 3))
    model.levels_ = [model.labels_, model.labels_ // 2, 0 * model.labels_]
    first = pd.DataFrame({"node": range(20), "period": pd.Timestamp("2024-01-01"), "group": model.labels_})
    second = first[:19].assign(period=pd.Timestamp("2024-02-01"), group=[1, *model.labels_[1:19]])
    page = visit(model, periods=pd.concat([second, first]).assign(confidence=0.8))
    page.select_option("#scale", label="2 groups")
    page.locator("#panel li a").first.click()
    assert [(row[0][0], row[1]) for row in rows(page, "Divides into")] == [("0", "5 nodes"), ("1", "5 nodes")]
    page.locator("h3:has-text('Divides into') + .rows a").last.click()
    expect(page.locator("#scale option:checked")).to_have_text("4 groups (as fitted)")

    page.select_option("#period", label="2024-02-01")
    assert [row[1] for row in rows(page)] == ["6 nodes", "5 nodes", "4 nodes", "4 nodes"]
    for node, groups in (("0", ["0", "1"]), ("19", ["3", "absent"])):
        open_node(page, node)
        assert [row[0].split()[0] for row in rows(page, "Period by period")] == groups
    open_node(page, "5")
    assert {row[0] for row in rows(page, "2 neighbours in this period")} == {"0", "10"}
    page.select_option("#period", label="2024-01-01")
    assert {row[0] for row in rows(page, "2 neighbours in this period")} == {"6", "9"}


def test_a_group_is_not_listed_as_part_of_itself(visit):
    model = rings(3, 5)
    model.levels_ = [model.labels_, model.labels_ // 2, 0 * model.labels_]
    page = visit(model)
    for node, n_listed in (("0", 1), ("12", 0)):
        open_node(page, node)
        page.locator("#panel .rows a").first.click()
        expect(page.locator("#panel h3:has-text('Members')")).to_be_visible()
        expect(page.locator("#panel h3:has-text('Part of')")).to_have_count(n_listed)


def test_links_show_their_direction_layers_and_weights(visit):
    edges, layers = [("a", "b"), ("a", "b"), ("c", "a"), ("c", "d")], ["mail", "talk", "talk", "mail"]
    graph = Graph(edges, weights=[1, 2, -0.5, 1], layers=layers, directed=True)
    page = visit(Suggesting([0, 0, 1, 1]).fit(graph))
    open_node(page, "a")
    expected = [["b", "outgoing (mail, talk) weight 3"], ["c", "incoming (talk) weight -0.5"]]
    assert [row[:2] for row in rows(page, "2 neighbours")] == expected
    page.select_option("#layer", label="mail")
    assert [row[0] for row in rows(page, "1 neighbour by mail")] == ["b"]


def test_a_large_graph_starts_from_its_groups_and_says_what_it_left_out(visit, monkeypatch):
    monkeypatch.setattr(network, "LIMITS", network.Limits(drawn=40, nodes=140, links=100))
    page = visit(rings(3, 50))
    expect(page.locator("#omissions")).to_contain_text("140 best linked of 150 nodes")
    expect(page.locator("#omissions")).to_contain_text("100 of the 152 links")
    expect(page.locator("#caption")).to_contain_text("too large to draw whole")
    image = np.array(Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB"))
    top, left = np.argwhere((image == ORANGE).all(axis=2)).mean(axis=0).tolist()
    page.locator("#map").click(position={"x": left + 30, "y": top})
    expect(page.locator("#caption")).to_contain_text("Only group 1 is drawn: the 40 best linked of its 50")
    assert (pixels(page, BLUE), pixels(page, ORANGE) > 0) == (0, True)
    page.mouse.move(*open_node(page, "100"))
    expect(page.locator("#caption")).to_contain_text("Only group 2")
    expect(page.locator("#tip div").first).to_have_text("100")


def test_on_a_phone_nothing_is_off_screen_and_a_tap_opens_a_node(visit):
    page = visit(office(), PHONE, title="A_title_with_no_spaces_" * 4)
    for step in (lambda: None, lambda: follow(page, "team sales"), lambda: open_node(page, "lawyer 0")):
        step()
        right = (
            "Math.max(...[...document.querySelectorAll('main *')].map(e => e.getBoundingClientRect().right))"
        )
        assert page.evaluate(right.replace("main *", "main :not(#key *)")) <= 390
    middle = open_node(page, "lawyer 7")
    page.locator("#search").fill("nobody")
    page.touchscreen.tap(*middle)
    expect(page.locator("#panel h2")).to_have_text("lawyer 7")


def test_dark_mode_and_print(visit):
    page = visit(office(), {"color_scheme": "dark"})
    assert pixels(page, (0x17, 0x1B, 0x22)) > 100_000
    follow(page, "team legal")
    page.pdf()  # which opens the lists
    page.emulate_media(media="print")
    expect(page.locator("#key").get_by_text("team sales")).to_be_visible()
    assert page.locator("#key .badge").first.evaluate("e => getComputedStyle(e).printColorAdjust") == "exact"
    assert page.locator("h3:has-text('Members') ~ .rows").first.locator("li:visible").count() == 45
    assert page.locator("#panel").evaluate("panel => panel.scrollHeight <= panel.clientHeight")
    assert pixels(page, (255, 255, 255)) > 100_000


def test_a_notebook_shows_the_same_view(visit, without_pictures):
    page = visit("<meta charset=utf-8><title>notebook</title>" + fastrel.explore(office())._repr_html_() * 2)
    first, second = page.frame_locator("iframe >> nth=0"), page.frame_locator("iframe >> nth=1")
    follow(first, "team sales")
    follow(first, "Søren")
    expect(first.locator("#panel h2")).to_have_text(SALES[0])
    expect(second.locator("#panel h2")).to_have_text("2 groups")
    assert (page.title(), "#" in page.url) == ("notebook", False)
