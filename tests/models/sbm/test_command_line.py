import io

import numpy as np
import pandas as pd
import pytest

from fastrel.cli import run
from fastrel.datasets import planted_partition


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs a command beside links.csv, of 6 groups, and noise.csv. Returns its table and its messages."""
    monkeypatch.chdir(tmp_path)
    for name, n_groups in (("links.csv", 6), ("noise.csv", 1)):
        edges = planted_partition(240, n_groups, mean_degree=16, mixing=0.1)[0].edges
        pd.DataFrame(edges, columns=["source", "target"]).to_csv(name, index=False)

    def call(line, status=0):
        assert run(line.split()) == status
        out, err = capfd.readouterr()
        return pd.read_csv(io.StringIO(out)) if out else None, err

    return call


def test_a_saved_fit_is_cut_by_number_and_by_size(command):
    fitted = command("fit links.csv --levels --save model")[0]
    assert list(fitted)[:5] == ["node", "group", "confidence", "finest", "level_1"]
    assert fitted.group.nunique() == 6 and fitted.level_1.nunique() in (2, 3)
    assert command("cut model --groups 4")[0].group.nunique() == 4
    assert command("cut model --min-size 50")[0].group.value_counts().min() >= 50
    capped = command("cut model --max-size 25")[0]
    assert capped.group.value_counts().max() <= 25 and capped.equals(
        command("fit links.csv --max-size 25")[0]
    )


def test_the_general_model_has_levels_when_nested(command):
    assert "finest" in command("fit links.csv --model sbm --nested --levels")[0]
    assert "--nested" in command("fit links.csv --model sbm --levels", 2)[1]
    assert "needs the model" in command("fit links.csv --model mmdcb --max-size 9", 2)[1]
    assert "not both" in command("fit links.csv --groups 2 --max-size 9", 2)[1]


def test_noise_is_called_so(command):
    assert "no group structure found (--groups forces" in command("fit noise.csv")[1]
    assert "no group structure" not in command("fit noise.csv --groups 3")[1] + command("fit links.csv")[1]


def test_known_classes_and_earlier_numbers_are_read_from_tables(command):
    earlier = command("fit links.csv")[0].assign(group=lambda table: (table.group + 2) % 6)
    earlier[5:].to_csv("earlier.csv", index=False)
    assert np.array_equal(command("fit links.csv --init earlier.csv")[0].group, earlier.group)
    pd.DataFrame({"node": [0, 239], "team": ["red", "blue"]}).to_csv("teams.csv", index=False)
    assert command("fit links.csv --known teams.csv")[0]["class"].value_counts().tolist() == [40, 40]
