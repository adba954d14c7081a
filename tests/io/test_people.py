"""One table of people gives one matrix of features, whichever program saved or loaded it."""

import io

import numpy as np
import pandas as pd
import pytest

from fastrel import Graph, as_graph

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

RING = [(node, node % 12 + 1) for node in range(1, 13)]
PEOPLE = pd.DataFrame(
    {
        "employee": range(1, 13),
        "team": ["sales", "legal", None] * 4,
        "year": [2001, None, 2003, 2009] * 3,
        "leads": [True, False, None, False] * 3,
        "born": pd.date_range("1980-01-31", periods=12, freq="400D"),
    }
).iloc[::-1]


def check(features):
    graph, expected = as_graph(RING, features=features), Graph(RING, features=PEOPLE.set_index("employee"))
    assert graph.feature_names == ("team=legal", "team=sales", "year", "leads", "born")
    np.testing.assert_allclose(graph.features, expected.features)


@pytest.mark.parametrize("gap", ["NA", "-", "\\N"])
def test_gaps_and_dates_that_a_reader_left_as_text(gap):
    check(pd.read_csv(io.StringIO(PEOPLE.to_csv(index=False, na_rep=gap)), keep_default_na=False))


def test_codes_in_text_stay_categories():
    table = pd.DataFrame({"room": ["1", "2"] * 6, "zip": ["01", "02", "NA"] * 4})
    assert Graph(RING, features=table).feature_names == ("room=1", "room=2", "zip=01", "zip=02")


def test_files_from_r_and_a_german_spreadsheet(tmp_path):
    path = tmp_path / "people.txt"
    PEOPLE.set_index("employee").to_csv(path, sep="\t", index_label=False, na_rep="NA")
    check(path)
    german = PEOPLE.assign(leads=PEOPLE["leads"].map({True: "WAHR", False: "FALSCH"}))
    german.to_csv(path, sep=";", decimal=",", index=False, na_rep="#NV", date_format="%d.%m.%Y")
    check(path)


def test_row_numbers_left_by_a_sort_are_no_ids():
    check(PEOPLE)
    check(PEOPLE.astype({"employee": float}))


@pytest.mark.parametrize(
    ("table", "error"),
    [
        (PEOPLE.iloc[:, ::-1].reset_index(drop=True), "'employee' may hold the nodes' ids"),
        (pd.DataFrame({"who": [*map(str, range(11, 0, -1)), "1"], "x": 0.5}), "two rows .* the id 1"),
        (pd.DataFrame({"who": [*map(str, range(11, 0, -1)), None], "x": 0.5}), "row 11 .* has no who"),
    ],
)
def test_a_table_with_ids_never_goes_by_position(table, error):
    with pytest.raises(ValueError, match=error):
        Graph(RING, features=table)
