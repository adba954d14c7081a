from pathlib import Path

import pytest

import fastrel
from fastrel.storage import migrations
from fastrel.storage.checkpoint import Checkpoint
from fastrel.storage.model_file import VERSION, read_model_file, write_model_file

V1 = Path(__file__).parents[1] / "fixtures" / "v1"


def test_a_step_changes_old_files_and_leaves_new_ones(monkeypatch, tmp_path):
    old, step = fastrel.load(V1 / "sbm.fastrel"), migrations.MODELS_FROM_1.get("SBM", lambda *_: None)
    old.save(tmp_path / "new")

    def longer(model, file):
        step(model, file)
        model["state"]["description_length"] += 1

    monkeypatch.setitem(migrations.MODELS_FROM_1, "SBM", longer)
    assert fastrel.load(V1 / "sbm.fastrel").description_length_ == old.description_length_ + 1
    assert fastrel.load(tmp_path / "new").description_length_ == old.description_length_
    assert read_model_file(tmp_path / "new")[0]["version"] == VERSION


def test_a_model_inside_another_is_migrated_first(monkeypatch):
    seen = []
    monkeypatch.setattr(
        migrations, "MODELS_FROM_1", dict.fromkeys("AB", lambda x, _: seen.append(x["class"]))
    )
    inner = {"class": "B", "options": {}, "state": {}}
    outer = {"class": "A", "options": {"model": {"class": "B", "options": {}}}, "state": {"parts": [inner]}}
    migrations.migrate({"version": 1, "graph": None, "model": outer}, {})
    assert seen == ["B", "A"]


def test_a_checkpoint_of_another_format_is_refused_and_kept(tmp_path):
    path = tmp_path / "run"
    Checkpoint(path, {}, 0).save(lambda: 1)
    description, tensors = read_model_file(path)
    write_model_file(path, {"version": 1, "checkpoint": description["checkpoint"]}, tensors)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="the file format was 1"):
        Checkpoint(path, {}, 0)
    assert path.read_bytes() == before


def test_a_model_holds_one_that_was_fitted_to_its_graph_or_its_plain_links(tmp_path):
    graph = fastrel.Graph([(0, 1), (1, 0), (2, 1), (3, 2)], directed=True)
    outer = fastrel.LinkPredictor().fit(graph)
    outer.model_ = fastrel.LinkPredictor().fit(graph.plain())
    outer.save(tmp_path / "model")
    assert fastrel.load(tmp_path / "model").model_.top_links(9).equals(outer.model_.top_links(9))
    outer.model_.fit(graph.with_links([0, 2]))
    with pytest.raises(ValueError, match="fitted to another graph"):
        outer.save(tmp_path / "model")
