import copy
import json
import os
import pickle
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import fastrel
from fastrel import MMDCB, MMSB, SBM, DaRM, Graph, LinkPredictor
from fastrel.graph import values
from fastrel.storage import model_file
from fastrel.storage.model_file import read_model_file, write_model_file
from fastrel.storage.saving import CLASSES
from tests.fixtures.make import results
from tests.odd_graphs import ODD_GRAPHS, two_teams

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("v*/*.fastrel"))
GRAPH = fastrel.datasets.planted_partition(90, 3, mean_degree=8, n_features=5)[0]
MODELS = {
    "darm": lambda: DaRM(n_steps=4),
    "sbm": lambda: SBM(nested=True, random_state=None),
    "likelihood": lambda: SBM(np.int64(1), objective="likelihood"),
    "mmdcb": lambda: MMDCB(n_sweeps=4, n_chains=2),
    "mmsb": lambda: MMSB(assortative=False, n_sweeps=4),
    "svi": lambda: MMSB(sampler="svi", n_sweeps=4),
    "links": lambda: LinkPredictor(missing=0.2),
    "links of a model": lambda: LinkPredictor(SBM(assortative=True)),
}


def reloaded(model, folder):
    model.save(folder / "model.fastrel")
    return fastrel.load(folder / "model.fastrel")


def assert_same(first, second):
    assert type(first) is type(second) or np.isscalar(first)
    if isinstance(first, pd.DataFrame):
        pd.testing.assert_frame_equal(first, second, check_exact=True)
    elif sp.issparse(first):
        assert_same(first.toarray(), second.toarray())
    elif isinstance(first, np.ndarray):
        np.testing.assert_array_equal(first, second, strict=True)
    elif isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    elif isinstance(first, dict):
        assert first.keys() == second.keys()
        assert_same(list(first.values()), [second[name] for name in first])
    elif hasattr(first, "state_dict"):
        assert_same(*({name: x.numpy() for name, x in net.state_dict().items()} for net in (first, second)))
    elif isinstance(first, Graph):
        assert_same(first.__getstate__(), second.__getstate__())
    elif hasattr(first, "get_params"):  # whatever a pickle would keep, so that no attribute goes undeclared
        names = [name for name in first.__getstate__() if name not in ("_link_odds", "_sklearn_version")]
        assert_same(*({name: getattr(model, name) for name in names} for model in (first, second)))
    else:
        assert first == second


def assert_same_predictions(model, loaded):
    pairs = model.nodes_[np.random.default_rng(0).integers(len(model.nodes_), size=(200, 2))]
    assert_same(model.predict_links(pairs), loaded.predict_links(pairs))
    assert_same(model.top_links(5), loaded.top_links(5))


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_the_same_bit_for_bit(name, tmp_path):
    model = MODELS[name]().fit(GRAPH)
    loaded = reloaded(model, tmp_path)
    assert_same(model, loaded)
    assert_same_predictions(model, loaded)
    if name == "darm":
        assert "_link_predictor" in vars(
            fastrel.load(tmp_path / "model.fastrel")
        )  # another device would train another
        assert_same(model.sample_partitions(2), loaded.sample_partitions(2))
    loaded.save(tmp_path / "again.fastrel")
    assert (tmp_path / "again.fastrel").read_bytes() == (tmp_path / "model.fastrel").read_bytes()


@pytest.mark.parametrize("name", ["darm", "sbm", "mmdcb", "links"])
@pytest.mark.parametrize("graph", ODD_GRAPHS)
def test_odd_graphs(name, graph, tmp_path):
    model = MODELS[name]().fit(ODD_GRAPHS[graph])
    loaded = reloaded(model, tmp_path)
    assert_same(model, loaded)
    assert_same_predictions(model, loaded)


def test_sparse_results_and_named_features(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "DENSE_CELLS", 0)
    model = DaRM(n_steps=2).fit(two_teams(features=pd.DataFrame(np.eye(20)).add_prefix("wörd ")))
    assert sp.issparse(model.memberships_)
    assert_same(model, reloaded(model, tmp_path))


def test_a_model_fitted_on_any_device_loads_without_it(device, tmp_path):
    for model in (DaRM(n_steps=2, device=device), MMDCB(n_sweeps=4, device=device)):
        loaded = reloaded(model.fit(GRAPH), tmp_path)
        assert loaded.device == {"cpu": "cpu", "cuda": "auto"}[device]
        assert_same_predictions(model, loaded.set_params(device="cpu"))
    assert reloaded(model.set_params(device="cuda:7"), tmp_path).device == "auto"


ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=4)
IDS = st.recursive(
    st.integers() | ANY_TEXT, lambda parts: st.lists(parts, max_size=3).map(tuple), max_leaves=4
)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(IDS, min_size=1, max_size=6, unique=True))
def test_ids_come_back_as_given(tmp_path_factory, ids):
    loaded = reloaded(SBM().fit(Graph(list(pairwise(ids)), nodes=ids)), tmp_path_factory.getbasetemp())
    assert repr(loaded.nodes_.tolist()) == repr(ids)


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_files_of_every_version_give_their_results(path):
    found, expected = results(fastrel.load(path)), json.loads(path.with_suffix(".json").read_text())
    assert found.pop("links") == pytest.approx(
        expected.pop("links"), rel=0.01
    )  # processors round differently
    assert found == expected


def test_every_class_has_a_file():
    assert {read_model_file(path)[0]["model"]["class"] for path in FIXTURES} == set(CLASSES)


def test_a_file_cut_or_changed_at_any_byte_is_refused(tmp_path):
    path = tmp_path / "model.fastrel"
    SBM().fit([("a", "b"), ("b", "c")]).save(path)
    whole, rng = path.read_bytes(), np.random.default_rng(0)

    def assert_refused():
        with pytest.raises(ValueError, match=r"model\.fastrel .*(damaged|not a fastrel model|newer)"):
            fastrel.load(path)

    with path.open("r+b", buffering=0) as file:
        for at, byte in enumerate(whole):
            for change in (1, rng.integers(2, 256), 0):
                file.seek(at)
                file.write(bytes([byte ^ change]))
                if change:
                    assert_refused()
        assert fastrel.load(path).n_groups_ == 1
        for size in (len(whole) + 1, *reversed(range(len(whole)))):
            file.truncate(size)
            assert_refused()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a fastrel model file"),
        (b"source,target\nann,bo\n", "not a fastrel model file"),
        (pickle.dumps(SBM()), "it is a pickle"),
        (b"PK\3\4" + bytes(40), "ZIP archive"),
        (safetensors.numpy.save({"weight": np.ones(3)}), "another program's safetensors file"),
    ],
    ids=range(5),
)
def test_a_foreign_file_is_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        fastrel.load(tmp_path / "file")


def test_a_newer_file_is_named(tmp_path):
    write_model_file(tmp_path / "file", {"version": model_file.VERSION + 1, "written_by": "9.1"}, {})
    with pytest.raises(ValueError, match=r"format version \d+, from a newer fastrel \(9\.1\)"):
        fastrel.load(tmp_path / "file")


def opened(name, version=1):
    description, tensors = read_model_file(
        next(path for path in FIXTURES if (path.parent.name, path.stem) == (f"v{version}", name))
    )
    del description["sha256"]
    return description, tensors


def load_rewritten(folder, description, tensors):
    """With a right checksum, as a faulty writer would leave it."""
    write_model_file(folder / "model.fastrel", description, tensors)
    return fastrel.load(folder / "model.fastrel")


@pytest.mark.parametrize(
    ("name", "tensor", "change", "message"),
    [
        ("sbm", "graph.links", lambda links: links + 1, "links is not from 0 to N"),
        ("sbm", "graph.links", lambda links: links[::-1], "not sorted"),
        ("sbm", "graph.nodes", lambda nodes: nodes // 2, "an id twice"),
        ("sbm", "graph.weights", lambda weights: weights * np.nan, "not finite"),
        ("sbm", "model.labels", lambda labels: labels - 1, "labels is not from 0 to K"),
        ("sbm", "model.labels", lambda labels: labels * 1.0, "holds float64"),
        ("sbm", "model.samples", lambda samples: samples[:, 1:], "does not fit N"),
        ("mmsb", "graph.links", lambda links: np.r_[[[0, 1]], links[1:]], "side 0 to side 1"),
        ("mmdcb", "graph.features.indices", lambda indices: indices + 1, "not a valid matrix"),
        ("mmdcb", "graph.features.indptr", lambda starts: np.r_[starts[:-1], 0], "not a valid matrix"),
        ("mmdcb", "model.memberships", lambda shares: shares * np.nan, "not finite"),
        ("darm", "model.embeddings", lambda rows: rows[1:], "does not fit N"),
        ("amortized-darm", "model.network.encoder.among_alike.hidden.bias", lambda bias: np.r_[bias, 0], ""),
        ("link-predictor", "model.network.second", lambda weights: weights[1:], r"does not fit A\+1"),
        ("link-predictor", "model.attributes.cells", lambda cells: cells - 1, "cells is not from 0"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(tmp_path, name, tensor, change, message):
    description, tensors = opened(name)
    tensors[tensor] = np.ascontiguousarray(change(tensors[tensor]))
    with pytest.raises(ValueError, match=f"does not hold a valid model: .*{message}"):
        load_rewritten(tmp_path, description, tensors)


def test_a_link_network_for_other_columns_is_not_run(tmp_path):
    description, tensors = opened("link-predictor")
    description["model"]["state"]["attributes"] = None
    with pytest.raises(ValueError, match="link network takes"):
        load_rewritten(tmp_path, description, tensors).top_links(1)


def test_weights_of_the_wrong_size_are_refused(tmp_path):
    description, tensors = opened("darm", 2)
    name = "model.network.decoder.null_test.0.bias"
    tensors[name] = tensors[name][1:].copy()
    with pytest.raises(ValueError, match=r"does not hold a valid model: .*size mismatch"):
        load_rewritten(tmp_path, description, tensors)


def test_a_file_names_no_other_class_option_or_attribute(tmp_path):
    description, tensors = opened("sbm", 2)
    model = description["model"]
    for change, message in [
        ({"class": "read_graph"}, "is not one of"),
        ({"options": {"fit": 1}}, "unexpected keyword"),
        ({"options": {"n_groups": "many"}}, "n_groups must be"),
        ({"state": model["state"] | {"fit": 1}}, "does not know"),
        ({"state": {}}, "lacks n_groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            load_rewritten(tmp_path, description | {"model": model | change}, tensors)


def test_a_description_of_the_wrong_form_is_refused(tmp_path):
    description, tensors = opened("mmdcb")
    for part in ("graph", "model"):
        for key in description[part]:
            for value in ("text", [[]], {"tensor": "graph.links"}):
                changed = copy.deepcopy(description)
                changed[part][key] = value
                if (key, value) != ("links", {"tensor": "graph.links"}):
                    with pytest.raises(ValueError, match="does not hold a valid model"):
                        load_rewritten(tmp_path, changed, tensors)


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    class Mine(SBM):
        pass

    path = tmp_path / "model.fastrel"
    path.write_text("old")
    with pytest.raises(NotFittedError):
        SBM().save(path)
    with pytest.raises(TypeError, match=r"date\(2020, 1, 1\) cannot be saved"):
        SBM().fit([(date(2020, 1, 1), "b")]).save(path)
    with pytest.raises(TypeError, match="a Mine cannot be saved"):
        Mine().fit([(0, 1)]).save(path)
    with pytest.raises(ValueError, match="cannot be saved: n_groups must be"):
        SBM().fit([(0, 1)]).set_params(n_groups=0).save(path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["model.fastrel"])
