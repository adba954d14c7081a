import io

import numpy as np
import pandas as pd
import pytest

from fastrel.cli import run
from fastrel.datasets import planted_partition


@pytest.fixture
def files(tmp_path):
    graph, truth = planted_partition(150, 3, mean_degree=10)
    names, rng = np.array([f"p{node}" for node in graph.nodes]), np.random.default_rng(0)
    pd.DataFrame(names[graph.links], columns=["source", "target"]).to_csv(tmp_path / "links.csv", index=False)
    people = {"id": names, "age": rng.normal(40, 9, 150), "mail": [f"{name}@firm" for name in names]}
    people |= {"firm": "one", "team": np.where(np.arange(150) < 5, None, np.array(list("abc"))[truth])}
    pd.DataFrame(people).to_csv(tmp_path / "people.csv", index=False)
    return str(tmp_path / "links.csv"), str(tmp_path / "people.csv")


def test_fit_gives_the_evidence_for_each_attribute(files, capsys):
    assert run(["fit", files[0], "--attributes", files[1]]) == 0
    out, err = capsys.readouterr()
    team, age = (line for line in err.splitlines() if line.startswith("evidence"))
    assert team.startswith("evidence for 'team': p = 0.01 against 99 shuffles; 3 groups of 145 nodes save")
    assert age.startswith("evidence for 'age'")
    assert float(age.split()[5]) > 0.05
    assert "significance" not in err
    assert len(pd.read_csv(io.StringIO(out))) == 150


@pytest.mark.parametrize(
    ("options", "said"), [([], "p = 0.025 against 39 rewired graphs"), (["--groups", "1"], "nothing to test")]
)
def test_significance(files, capsys, options, said):
    assert run(["fit", "--significance", files[0], *options]) == 0
    assert said in capsys.readouterr().err
