import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from fastrel import Graph
from tests.given import Given

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")
LABELS = np.arange(200) // 100


def described(**tables):
    return Given(LABELS).fit(Graph([(0, 1)], nodes=range(200), **tables)).describe()


def test_a_year_is_a_class_and_gaps_count_nowhere():
    years = [2009] * 49 + [2007] + [None] * 50 + [2009] * 2 + [2007, 2011] * 49
    first = described(attributes=pd.DataFrame({"year": years})).iloc[0]
    assert first["description"] == "year 2009: 98% of this group, 2% of the rest"
    assert (first["group"], first["value"], first["inside"], first["outside"]) == (0, 2009, 0.98, 0.02)


def test_amounts_words_and_sparse_columns():
    table = pd.DataFrame({"pay": 10.5 + 20 * LABELS + np.arange(200) % 2})
    table["bio"] = [f"person {node} works in {'law' if node < 100 else 'sales'}" for node in range(200)]
    said = described(features=table).query("group == 0")["description"].tolist()
    assert said == [
        'bio has "law": 100% of this group, 0% of the rest',
        "pay: 11 on average in this group, 31 in the rest",
    ]
    words = sp.hstack([sp.eye(200), sp.eye(200, k=1), (np.arange(200) < 40)[:, None]])
    assert described(features=words)["attribute"].tolist() == ["feature 400"]


def test_noise_marks_nothing():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.integers(0, 9, (200, 30)))
    assert described(attributes=noise).empty
    assert described().empty
