import pickle

import numpy as np
import pandas as pd
import pytest

from fastrel import Graph, split_links
from fastrel.graph.times import as_times

ROWS = [("a", "b"), ("b", "a"), ("b", "c"), ("a", "b"), ("c", "c")]


def test_repeated_rows_with_times_are_events_in_order():
    graph = pickle.loads(pickle.dumps(Graph(ROWS, times=[9, 2, 5, 7, 1], weights=[1, 2, 3, 4, 5])))
    assert graph.times.tolist() == [2, 5, 7, 9]
    assert graph.events.weights.tolist() == [2, 3, 4, 1]
    assert (graph.links.tolist(), graph.weights.tolist()) == ([[0, 1], [1, 2]], [7, 3])
    assert graph.event_links().tolist() == [0, 1, 0, 0]
    assert graph.with_events(graph.times < 5).weights.tolist() == [2]
    assert graph.with_links([1]).times.tolist() == [5]
    assert graph.static().times is None


@pytest.mark.parametrize("unit", [1, 86_400, 0.1, 2**45, 1e300])
def test_events_are_sorted_by_time_layer_pair_and_weight(unit):
    times, layers, sources, targets, weights = np.random.default_rng(0).integers(1, 5, (5, 3000))
    times, targets = (times - 3) * unit, targets + 4
    graph = Graph(np.c_[sources, targets], times=times, layers=layers, weights=weights)
    order, events = np.lexsort((weights, targets, sources, layers, times)), graph.events
    found = np.c_[events.times, events.layers + 1, events.links + 1, events.weights]
    assert np.array_equal(found, np.c_[times, layers, sources, targets, weights][order])


def test_layers_merge_their_own_rows():
    graph = Graph(ROWS, layers=["work", "work", "play", "play", "work"])
    assert graph.layer_names == ("play", "work")
    assert np.column_stack([graph.events.links, graph.layers]).tolist() == [[0, 1, 0], [1, 2, 0], [0, 1, 1]]


def test_negative_links_are_no_ties_and_zero_is_no_link():
    graph = Graph([(0, 1), (1, 2), (2, 3)], weights=[2, -1, 0])
    assert (graph.signed, graph.n_nodes, graph.n_edges, graph.n_zero_weights) == (True, 4, 2, 1)
    assert graph.positive().links.tolist() == graph.plain().links.tolist() == [[0, 1]]
    assert graph.adjacency().sum() == 2


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-02-01", "2024-02-13"],
        ["2024-02-01T01:00:00+01:00", "2024-02-13T00:00:00Z"],
        ["01/02/2024", "13/02/2024"],
        [20240201, 20240213],
        ["2/1/2024 0:00", "2/13/2024 0:00"],
        ["1 Feb 2024", "February 13, 2024"],
        pd.to_datetime(["2024-02-01", "2024-02-13"]),
    ],
)
def test_dates_in_the_usual_spellings(dates):
    times, dated = as_times(dates)
    assert (times.tolist(), dated) == ([1706745600, 1707782400], True)


def test_dates_that_read_two_ways_are_refused():
    with pytest.raises(ValueError, match="day or the month first"):
        as_times(["01/02/2024", "03/02/2024"])


def test_a_split_by_time_trains_on_the_past_alone():
    rows = [(node, node + 1) for node in range(20)] + [(0, 1)]
    split = split_links(Graph(rows, times=range(21)), test=0.1, validation=0.1, by="time")
    assert sorted(split.test_pairs[split.test_labels == 1].tolist()) == [[18, 19], [19, 20]]
    assert sorted(split.validation_pairs[split.validation_labels == 1].tolist()) == [[16, 17], [17, 18]]
    assert split.train.times.tolist() == list(range(16))
    with pytest.raises(ValueError, match="needs a graph with times"):
        split_links(rows, by="time")


def test_a_negative_pair_is_never_held_out():
    rows = [(node, node + 1) for node in range(10)]
    split = split_links(Graph(rows, weights=[1, -1] * 5), test=0.8)
    assert not set(map(tuple, split.test_pairs.tolist())) & set(rows[1::2])
