"""`track`: changes are found where they are, sparse periods borrow strength, and numbers last."""

import re

import numpy as np
import pandas as pd
import pytest

import fastrel
from bench.kinds import contacts, factions, split_then_merger
from fastrel import SBM, Graph
from fastrel.cli import run
from fastrel.graph.periods import periods_of
from fastrel.metrics import nmi

MODEL = SBM(assortative=True, progress=False)


def wide(table):
    return table.pivot(index="node", columns="period", values="group")


def score(table, truths):
    return nmi(np.array(truths)[table["period"], table["node"]], table["group"].to_numpy())


def test_a_split_and_a_merger_are_found_and_the_other_numbers_last():
    truths = split_then_merger()
    table = fastrel.track(contacts(truths, 5), MODEL, every=1)
    assert list(table) == ["node", "period", "group", "confidence"]
    assert wide(table).nunique().tolist() == [4] * 4 + [5] * 3 + [4] * 4
    assert table["group"].nunique() == 5
    assert wide(table).loc[100:199].stack().nunique() == 1
    assert not hasattr(MODEL, "labels_")


@pytest.mark.parametrize("assortative", [False, True])
def test_periods_that_are_too_sparse_alone_share_their_groups(assortative):
    truths = [np.arange(400) // 100] * 12
    graph, model = contacts(truths, 1, 0.3), SBM(assortative=assortative)
    table = fastrel.track(graph, model)
    assert score(table, truths) > 0.95
    assert nmi(truths[0], model.fit_predict(graph.with_events(graph.times == 0).static())) < 0.5
    assert set(table.query("period == 3")["node"]) == set(graph.events.links[graph.times == 3].ravel())


def test_a_single_node_moves_when_its_links_do():
    before = np.arange(120) // 40
    truths = [before] * 4 + [np.where(np.arange(120) == 0, 2, before)] * 2
    groups = wide(fastrel.track(contacts(truths, 16, 0.1), MODEL))
    assert groups.loc[0].tolist() == [groups.loc[1, 0]] * 4 + [groups.loc[119, 0]] * 2
    assert (groups.drop(0).nunique(axis=1) == 1).all()


def test_noise_has_one_group():
    assert fastrel.track(contacts([np.zeros(200, int)] * 4, 6), MODEL)["group"].max() == 0


def test_factions_that_change_in_the_signs_alone_are_followed():
    graph, truth = factions(200, 2, 16, 0.05)
    order = np.random.default_rng(0).permutation(200)
    links, times = np.r_[graph.links, order[graph.links]], np.repeat([0, 1], graph.n_edges)
    groups = wide(fastrel.track(Graph(links, weights=np.tile(graph.weights, 2), times=times), MODEL))
    assert nmi(truth, groups[0].to_numpy()) > 0.9
    assert nmi(truth, groups[1].to_numpy()[order]) > 0.9


DATES = ["2024-01-31 10:00", "2024-02-01 09:00", "2024-02-06 12:00"]


@pytest.mark.parametrize(
    ("times", "every", "starts"),
    [
        ([0, 1, 2], 1, [0, 1, 2]),
        ([3, 4, 9], 2, [3, 9]),
        ([0, 0.3, 1], 0.5, [0, 0.5]),
        ([0, 0.1, 0.3], 0.1, [0, 0.1, 0.3]),
        ([5, 5, 7], None, [5, 7]),
        *(
            (DATES, every, ["2024-01-31", "2024-02-01", "2024-02-06"])
            for every in ("day", "D", "1d", pd.Timedelta(days=1))
        ),
        *((DATES, every, ["2024-01-29", "2024-02-05"]) for every in ("week", "W", "1w")),
        *((DATES, every, ["2024-01-01", "2024-02-01"]) for every in ("month", "MS", "M")),
        (DATES, "2 months", ["2024-01-01"]),
        (DATES, "48h", ["2024-01-31", "2024-02-06"]),
    ],
)
def test_periods_are_named_by_their_starts(times, every, starts):
    graph = Graph([(0, 1), (1, 2), (2, 3)], times=times)
    assert list(periods_of(graph, every)[0]) == (list(pd.to_datetime(starts)) if graph.dated else starts)


@pytest.mark.parametrize("ticks", [1, 1000, 10**9])
def test_unix_times_take_the_calendars_periods(ticks):
    seconds = pd.to_datetime(["2024-01-05", "2024-01-31", "2024-03-01"]).as_unit("s").asi8
    graph = Graph([(0, 1), (1, 2), (2, 3)], times=seconds * ticks)
    starts, bounds = periods_of(graph, "month")
    assert (list(starts), list(bounds)) == (list(pd.to_datetime(["2024-01-01", "2024-03-01"])), [0, 2, 3])
    assert periods_of(graph, 86_400 * ticks)[0][0] == seconds[0] * ticks


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to\na,b\n", "no times: read it with --time and"),
        ("from,to,time\na,b,1\nb,c,9\n", "run from 1 to 9.*not dates: so --every must be"),
    ],
)
def test_the_command_line_names_its_own_options(tmp_path, capsys, text, message):
    (path := tmp_path / "links.csv").write_text(text)
    assert run(["track", str(path), "--every", "month"]) == 2
    assert re.search(message, capsys.readouterr().err)


@pytest.mark.parametrize(
    ("times", "every", "message"),
    [
        (None, 1, "has no times"),
        ([0, 1, 2], "day", "positive number"),
        ([0, 1, 2], 0, "positive number"),
        *((DATES, every, "times are dates") for every in (7, "7", "often", "0D")),
    ],
)
def test_a_wrong_length_is_refused(times, every, message):
    with pytest.raises(ValueError, match=message):
        fastrel.track(Graph([(0, 1), (1, 2), (2, 3)], times=times), MODEL, every=every)


def test_periods_of_a_link_or_two_are_refused():
    with pytest.raises(ValueError, match=r"100 periods have 2\.0 links each.*every="):
        fastrel.track(Graph(np.arange(400).reshape(-1, 2) % 31, times=np.arange(200) // 2), MODEL)


def test_too_many_periods_are_refused():
    with pytest.raises(ValueError, match="1,001 periods"):
        fastrel.track(Graph([(0, 1)] * 1001, times=np.arange(1001)), MODEL)


def test_two_modes_and_tiny_periods_are_tracked():
    graph = Graph([("a", "x"), ("b", "x"), ("a", "y")], times=[0, 0, 1], bipartite=True)
    table = fastrel.track(graph, SBM(3))
    assert table[["node", "period", "side"]].to_numpy().tolist() == [
        *(["a", 0, 0], ["b", 0, 0], ["x", 0, 1]),
        *(["a", 1, 0], ["y", 1, 1]),
    ]


def test_the_command_writes_the_table_and_a_report(tmp_path):
    events = contacts([np.arange(60) // 30] * 3, 8).events
    dates = pd.Timestamp("2024-03-01 08:00") + pd.to_timedelta(events.times, "D")
    source, out, report = (str(tmp_path / name) for name in ("links.csv", "groups.csv", "report.html"))
    pd.DataFrame(events.links, columns=["source", "target"]).assign(date=dates).to_csv(source, index=False)
    assert run(["track", source, "--every", "day", "--out", out, "--report", report]) == 0
    groups = pd.read_csv(out, parse_dates=["period"]).groupby("period")["group"].nunique()
    assert groups.to_dict() == dict.fromkeys(pd.date_range("2024-03-01", periods=3), 2)
    assert "2024-03-02" in (tmp_path / "report.html").read_text()
