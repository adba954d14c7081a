import io
import json
import os
import signal
import subprocess
import sys
import tempfile
from functools import partial
from itertools import combinations

import pandas as pd
import pytest

import fastrel
from fastrel.cli import run
from fastrel.cli.arguments import MODELS
from fastrel.cli.labels import read_labels

COMMAND = [sys.executable, "-m", "fastrel"]
TEAMS = [["=cmd", "-5", "@ann", "007", "Zoë", "a,b", "c", "d"], list("stuvwxyz")]


@pytest.fixture
def links(tmp_path):
    pairs = [pair for team in TEAMS for pair in combinations(team, 2)]
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(tmp_path / "links.csv", index=False)
    return str(tmp_path / "links.csv")


@pytest.mark.parametrize(
    ("command", "needless"),
    [
        ("--help", "numpy pandas numba torch"),
        ("info", "pandas scipy.sparse sklearn numba"),
        ("info FILE", "joblib sklearn scipy.stats numba torch matplotlib networkx"),
        ("fit FILE", "torch matplotlib networkx sklearn.metrics scipy.stats"),
        ("fit FILE --model mmdcb", "torch matplotlib networkx sklearn.metrics arviz_stats"),
        ("links FILE", "torch matplotlib networkx sklearn.metrics"),
    ],
)
def test_a_command_loads_only_what_it_needs(links, command, needless):
    arguments = [links if word == "FILE" else word for word in command.split()]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fastrel", *arguments], capture_output=True, text=True
    )
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert (done.returncode, bool(done.stdout), "fastrel.cli" in loaded) == (0, True, True)
    assert not loaded & set(needless.split())


def test_fit_resumes_from_its_checkpoint(links, tmp_path, capsys):
    path = tmp_path / "fit.checkpoint"
    command = ["fit", links, "--model", "mmdcb", "--checkpoint", str(path)]
    assert run(command) == 0
    first = capsys.readouterr().out
    assert run(command) == 0
    (out, err), content = capsys.readouterr(), path.read_bytes()
    assert out == first and "resuming from the checkpoint" in err
    for options, cause in (
        (["--seed", "1"], "from another fit"),
        (["--model", "sbm"], "the sbm model has no checkpoints"),
        (["--save", str(path)], "--checkpoint would overwrite the file of --save"),
    ):
        assert run(command + options) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line and path.read_bytes() == content
    assert run(["fit", links, "--checkpoint", str(path)]) == 2
    assert "the assortative-sbm model has no checkpoints" in capsys.readouterr().err


def test_info(links, capsys):
    assert run(["info", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["backends"] == fastrel.backends()
    assert run(["info", links, "--bipartite", "--no-weight"]) == 0
    assert capsys.readouterr().out.split()[:4] == ["n_nodes", "28", "n_edges", "56"]


def test_bursty_weights_hide_no_groups(links, capsys):
    pd.read_csv(links, dtype=str).assign(weight=[1, 500, 20, 9000] * 14).to_csv(links, index=False)
    for options in ([], ["--weight-model", "real"]):
        assert run(["fit", links, *options]) == 0
        assert pd.read_csv(io.StringIO(capsys.readouterr().out))["group"].value_counts().tolist() == [8, 8]


def test_demo_recovers_the_groups_and_says_where_its_report_is(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert run(["demo"]) == 0
    out, err = capsys.readouterr()
    assert float(out.split("NMI: ")[1]) > 0.8
    assert next(tmp_path.glob("*/report.html")).as_uri() in err


def test_fit_saves_reports_and_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w.csv").write_text("source,target,weight,date\na,b,2,2020-01-01\nb,c,3,2020-02-01\n")
    assert run(["fit", "w.csv", "--out", "groups.gexf", "--save", "m.fastrel", "--report", "r.html"]) == 0
    assert fastrel.read_graph("groups.gexf").weights.tolist() == [2, 3]
    assert fastrel.load("m.fastrel").nodes_.tolist() == ["a", "b", "c"]
    assert "<li>SBM does not use the links" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert run(["links", "w.csv", "--out", "links.xlsx", "--save", "m.fastrel"]) == 0
    expected = fastrel.load("m.fastrel").top_links(1)
    pd.testing.assert_frame_equal(pd.read_excel("links.xlsx"), expected, rtol=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_prints_a_table_whose_names_stay_text(links, capsys, model):
    assert run(["fit", links, "--model", model, "--groups", "2"]) == 0
    out, err = capsys.readouterr()
    table = pd.read_csv(io.StringIO(out), dtype={"node": str})
    assert list(table) == ["node", "group", "confidence"]
    groups = sorted(map(set, (nodes for _, nodes in table.groupby("group")["node"])), key=min)
    assert groups == [{"'=cmd", "-5", "'@ann", *TEAMS[0][3:]}, set(TEAMS[1])]
    assert f"{model} found 2 groups" in err
    assert "back end" in err


def test_features_choose_darm_and_a_text_column_is_noted(links, tmp_path, capsys):
    rows = [(node, number, 1 - number, "x") for number, team in enumerate(TEAMS) for node in team]
    pd.DataFrame(rows, columns=["id", "p", "q", "team"]).to_csv(tmp_path / "nodes.csv", index=False)
    assert run(["fit", links, "--features", str(tmp_path / "nodes.csv")]) == 0
    err = capsys.readouterr().err
    assert "note: features: 'p', 'q' as yes or no; 'team' as 1 category" in err
    assert "darm found" in err


def test_out_replaces_a_file_through_its_link(links, tmp_path, capsys):
    real, link = tmp_path / "real", tmp_path / "groups.tsv"
    real.touch(0o600)
    link.symlink_to(real)
    assert run(["fit", links, "--out", str(link)]) == 0
    out, err = capsys.readouterr()
    assert (out, "assortative-sbm found" in err) == ("", True)
    assert real.read_text(encoding="utf-8").startswith("node\tgroup\tconfidence\n")
    assert (real.stat().st_mode & 0o777, link.is_symlink()) == (0o600, True)


def test_a_failed_write_leaves_the_old_file(links, tmp_path, monkeypatch, capsys):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "groups.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    assert run(["fit", links, "--out", str(tmp_path / "groups.csv")]) == 2
    assert "No space left" in capsys.readouterr().err
    assert (tmp_path / "groups.csv").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["groups.csv", "links.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "required: COMMAND"),
        ("fit links.csv --model magic", "invalid choice"),
        ("fit absent.csv", "absent.csv: No such file"),
        ("info .", "Is a directory"),
        ("info unclear.csv", "pass --header to skip it, or --no-header"),
        ("info links.csv --weight size", "--weight 'size' is not a column"),
        ("fit links.csv --groups 0", "--groups must be at least 1"),
        ("fit links.csv --groups 17", "--groups is 17"),
        ("fit links.csv --device tpu", "device"),
        ("fit unclear.csv --out absent/groups.csv", "No such folder"),
        ("fit unclear.csv --out .", "Is a directory"),
        ("fit unclear.csv --out groups.parquet", "cannot write this as .parquet"),
        ("links unclear.csv --out links.gexf", "cannot write this as .gexf"),
        ("fit unclear.csv --save absent/model.fastrel", "No such folder"),
        ("links unclear.csv --save .", "Is a directory"),
        ("fit unclear.csv --save -", "needs the name of a file"),
        ("fit unclear.csv --report absent/report.html", "No such folder"),
        ("demo --report absent/report.html", "No such folder"),
        ("fit unclear.csv --report report.pdf", "writes a web page"),
        ("fit unclear.csv --out result --save ./result", "would overwrite the file of --out"),
        ("fit links.csv --save links.csv", "overwrite the input"),
        ("fit links.csv --out links.csv", "overwrite the input"),
    ],
)
def test_an_error_is_one_line_and_status_2(links, tmp_path, monkeypatch, capsys, arguments, message):
    (tmp_path / "unclear.csv").write_text("fan,idol\na,b\nb,c\n")
    monkeypatch.chdir(tmp_path)
    assert run(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), message in err) == ("", 1, True)


def test_the_columns_that_were_taken_are_told(tmp_path, capsys):
    (tmp_path / "mails.csv").write_text("date,to,from,kind\n2024-01-01,a,b,cc\n2024-01-02,a,b,bcc\n")
    assert run(["info", str(tmp_path / "mails.csv"), "--layer", "kind", "--json"]) == 0
    out, err = capsys.readouterr()
    assert (
        err
        == "note: took the columns 'from' and 'to' as ends, no weights, 'date' as times, 'kind' as layers\n"
    )
    assert [json.loads(out)[name] for name in ("n_edges", "n_events", "n_layers")] == [1, 2, 2]


def test_a_closed_pipe_is_quiet(links):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "info", links], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_quiet(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    default = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"
    process = subprocess.Popen(
        [*COMMAND, "fit", tmp_path / "pipe"], stderr=subprocess.PIPE, preexec_fn=default
    )
    with open(tmp_path / "pipe", "w"):  # opens once the command is reading
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert (process.returncode, err) == (-signal.SIGINT, b"")


@pytest.fixture
def teams(tmp_path):
    """Twelve teams of eight, each with every link but that between its first two members."""
    members = [[f"={team}_{number}" for number in range(8)] for team in range(12)]
    pairs = [pair for team in members for pair in list(combinations(team, 2))[1:]]
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(tmp_path / "teams.csv", index=False)
    rows = [(name, f"team {number}") for number, team in enumerate(members) for name in team]
    pd.DataFrame(rows[1:], columns=["id", "class"]).to_csv(tmp_path / "labels.csv", index=False)
    return str(tmp_path / "teams.csv"), str(tmp_path / "labels.csv")


def test_links_lists_the_missing_links_as_text(teams, tmp_path, capsys):
    assert run(["links", teams[0], "--top", "12"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(table) == ["source", "target", "probability"]
    assert set(zip(table.source, table.target, strict=True)) == {(f"'={n}_0", f"'={n}_1") for n in range(12)}

    out = tmp_path / "out.csv"
    assert run(["links", teams[0], "--top", "2", "--per-node", "--missing", "0.001", "--out", str(out)]) == 0
    each = pd.read_csv(out)
    assert each.source.value_counts().tolist() == [2] * 96
    assert 0 < each.probability.max() < table.probability.max()


def test_evaluate_prints_each_model_beside_the_baselines(teams, capsys):
    assert run(["evaluate", teams[0], "--labels", teams[1]]) == 0
    out, err = capsys.readouterr()
    table = pd.read_csv(io.StringIO(out), sep=r"\s+", index_col="model", na_values="-")
    assert list(table.index) == ["link-predictor", *MODELS, "adamic-adar", "degrees"]
    assert " ".join(table) == "AUC AP Hits@20 precision promised seconds groups ACC NMI"
    assert table.AUC.drop("degrees").min() > 0.9 > table.AUC["degrees"]
    assert table.precision["link-predictor"] > 0.6 > table.precision["degrees"]
    assert table.NMI["assortative-sbm"] == 1
    assert "leave out the 1 of 96 nodes" in err


@pytest.mark.parametrize(
    ("arguments", "labels", "message"),
    [
        (["links", "--top", "0"], None, "--top must be at least 1"),
        (["links", "--missing", "1"], None, "--missing must be above 0"),
        (["evaluate", "--groups", "97"], None, "--groups is 97"),
        (["evaluate"], "x,1\ny,2\n", "none of its ids"),
        (["evaluate"], "=0_0,1\n=0_0,2\n", "two rows"),
    ],
)
def test_links_and_evaluate_refuse_bad_input(teams, tmp_path, capsys, arguments, labels, message):
    if labels:
        (tmp_path / "bad.csv").write_text(labels)
        arguments = [*arguments, "--labels", str(tmp_path / "bad.csv")]
    assert run([*arguments, teams[0]]) == 2
    out, err = capsys.readouterr()
    assert (out, message in err) == ("", True)


def test_a_table_of_classes_may_cover_few_nodes(tmp_path):
    path = tmp_path / "known.csv"
    path.write_text("node,team\nann,red\nzed,blue\n")
    with pytest.warns(fastrel.Notice) as notices:
        classes = read_labels(str(path), fastrel.Graph([("ann", "bo"), ("bo", "cy")]), "utf-8")
    assert classes.tolist() == ["red", None, None]
    assert [str(notice.message) for notice in notices] == [
        f"left out 1 of the 2 rows of {path}, whose ids are not in the graph"
    ]
