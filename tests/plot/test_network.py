import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from sklearn.neighbors import KNeighborsClassifier

from fastrel import SBM, Graph, datasets, plot
from fastrel.plot.colours import NO_VALUE, colour_distances, group_colours, palette
from fastrel.plot.layout import place_nodes
from tests.given import Given
from tests.odd_graphs import two_teams
from tests.plot.drawing import drawn

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice", "ignore:Glyph", "error::RuntimeWarning")

# The nodes of a ring have equal degrees, so they are drawn in their own order.
RING = Given([0, 0, 1, 1]).fit(Graph([tuple(pair) for pair in ("ab", "bc", "cd", "da")]))
CORNERS = {"d": (3, 9), "a": (0, 0), "b": (1, 1), "c": (2, 4)}


def dots(model, **options):
    found = drawn(plot.groups, model, **options).collections[-1]
    return np.asarray(found.get_offsets()), found.get_facecolors()[:, :3]


def share_among_their_own(model):
    places, colours = dots(model)
    groups = np.unique(colours, axis=0, return_inverse=True)[1]
    return KNeighborsClassifier().fit(places[::2], groups[::2]).score(places[1::2], groups[1::2])


def shown_texts(ax):
    return [text for text in ax.texts if text.get_visible()]


def test_real_groups_lie_together_and_groups_forced_on_noise_do_not():
    graph, truth = datasets.planted_partition(400, 4)
    assert share_among_their_own(Given(truth).fit(graph)) > 0.97
    noise = Graph(np.random.default_rng(0).integers(400, size=(2000, 2)))
    assert share_among_their_own(SBM(4, assortative=True).fit(noise)) < 0.65


def test_stray_pieces_lie_around_the_main_component():
    graph, _ = datasets.planted_partition(300, 6, mixing=0.02)
    links = np.r_[graph.links, np.arange(300, 500).reshape(-1, 2)]
    distances = np.abs(place_nodes(links, 500))
    assert np.quantile(distances[300:], 0.05) > np.quantile(distances[:300], 0.9)


def test_the_layout_does_not_depend_on_the_groups():
    graph, truth = datasets.planted_partition(100, 2)
    assert np.array_equal(dots(Given(truth).fit(graph))[0], dots(Given(np.arange(100) % 5).fit(graph))[0])


@pytest.mark.parametrize(
    "positions", [CORNERS, pd.DataFrame(CORNERS).T, [CORNERS[node] for node in "abcd"], ("x", "y")]
)
def test_own_positions(positions):
    graph = Graph(RING.graph_.edges, features=pd.DataFrame(CORNERS, ["x", "y"]).T)
    assert dots(Given([0, 0, 1, 1]).fit(graph), positions=positions)[0].tolist() == [
        [0, 0],
        [1, 1],
        [2, 4],
        [3, 9],
    ]


def test_colours_by_categories_have_a_legend_and_gaps_are_grey():
    column = pd.Series({"d": "$\\nope$", "b": "_legal", "a": "_legal"}, name="team")
    legend = drawn(plot.groups, RING, color_by=column).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["_legal", "$\\nope$", "no value"]
    expected = [palette()[0], palette()[0], to_rgb(NO_VALUE), palette()[1]]
    assert dots(RING, color_by=column)[1] == pytest.approx(np.array(expected))


def test_colours_by_an_attribute_and_labels_from_a_name_column():
    people = pd.DataFrame({"name": ["Ann", "Bo", "Cy", "Di"], "team": list("xxyx")})
    model = Given([0, 0, 1, 1]).fit(Graph(RING.graph_.links, nodes=range(4), attributes=people))
    assert dots(model, color_by="team")[1] == pytest.approx(palette()[[0, 0, 1, 0]])
    assert {text.get_text() for text in drawn(plot.groups, model).texts} == set(people["name"])


def test_colours_by_numbers_run_from_dark_to_light():
    model = Given([0] * 20).fit([(node, (node + 1) % 20) for node in range(20)])
    ages = np.arange(20.0, 40)
    assert (np.diff(dots(model, color_by=ages)[1][:, 1]) > 0).all()
    bar = drawn(plot.groups, model, color_by=ages).child_axes[0]
    assert [text.get_text() for text in bar.get_yticklabels()] == ["20", "39"]


def test_names_for_groups():
    legend = drawn(plot.groups, RING, group_names=["Sales", "Legal"]).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["0: Sales", "1: Legal"]


def test_labels_never_overlap_whatever_the_size():
    graph, truth = datasets.planted_partition(200, 4)
    names = np.array([f"person number {node}" for node in range(200)], object)
    ax = drawn(plot.groups, Given(truth).fit(Graph(names[graph.links], nodes=names)), labels=200)
    counts = []
    for inches in (3, 9):
        ax.figure.set_size_inches(inches, inches)
        ax.figure.savefig(io.BytesIO())
        boxes = [text.get_window_extent() for text in shown_texts(ax)]
        assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
        counts.append(len(boxes))
    assert 5 < counts[0] < counts[1] / 2


def test_labels_are_chosen_by_id_and_stay_text():
    ax = drawn(plot.groups, Given([0] * 20).fit(two_teams()), labels=["$\\nope$ & {{ 7 * 7 }}", "q"])
    assert [text.get_text() for text in ax.texts] == ["$\\nope$ & {{ 7 * 7 }}", "q"]


def test_two_mode_nodes_go_by_their_own_ids():
    model = Given([0] * 4).fit(Graph([(7, 7), (8, 9)], bipartite=True))
    texts = {text.get_text() for text in drawn(plot.groups, model).texts}
    assert texts == {"7 (first column)", "7 (second column)", "8", "9"}


def test_linked_groups_look_different():
    # Group numbers that differ by the palette's length would share a colour if colours went in turn.
    pairs = np.array([(group, group + step) for step in (1, 24) for group in range(10, 100 - step)])
    colours = group_colours(Given(np.arange(100)).fit(Graph(pairs, nodes=range(100))))
    assert colour_distances(colours, colours)[tuple(pairs.T)].min() > 0.15
    assert len(np.unique(colours, axis=0)) == 24


def test_groups_side_by_side_on_a_map_look_different():
    model = Given(np.arange(96)).fit(Graph([], nodes=range(96)))
    colours = dots(model, positions=np.c_[np.divmod(np.arange(96), 24)])[1]
    assert colour_distances(colours, colours)[range(72), range(24, 96)].min() > 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positions": np.zeros((4, 3))}, "an x and a y for 4 nodes"),
        ({"positions": {"a": (0, 0)}}, "no place for the node 'b'"),
        ({"positions": CORNERS | {"c": (np.nan, 1)}}, "no place for the node 'c'"),
        ({"color_by": "team"}, "no attribute or feature 'team'"),
        ({"color_by": [1, 2]}, "each of the 4 nodes"),
        ({"color_by": {"z": 1}}, "none of the graph's node ids"),
        ({"group_names": ["one"]}, "must list 2 names"),
        ({"group_names": {2: "three"}}, "the groups are 0 to 1"),
        ({"labels": ["z"]}, "unknown node id 'z'"),
        ({"aggregate": True, "positions": CORNERS}, "draws no nodes"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        drawn(plot.groups, RING, **options)
