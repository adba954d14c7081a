"""Migrations that bring the description and arrays of an older model file up to the present format.

A step changes its entry in place. It may add arrays to `file.tensors`, under any name that is free, and refer
to them as `{"tensor": name}`. What it leaves is checked like any other file, so a step need not check.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import scipy.sparse as sp

from fastrel.storage.model_file import VERSION, Tensors
from fastrel.storage.stored import Matrix, Store

Entry = dict[str, Any]


class File(NamedTuple):
    """What a step may read beside its own entry. The graph is migrated before any model."""

    graph: Entry | None
    tensors: Tensors


def _graph_from_1(graph: Entry, tensors: Tensors) -> None:
    graph |= dict.fromkeys(("feature_table", "attributes", "layer_names", "events"))
    graph |= {"dated": False, "n_zero_weights": 0}


def _link_predictor_from_1(model: Entry, file: File) -> None:
    state = model["state"]
    for old, new in (("attributes", "features"), ("view_seed", "diffusion_seed"), ("network", "classifier")):
        state[new] = state.pop(old)
    state["embeddings"] = None


def _amortized_darm_from_1(model: Entry, file: File) -> None:
    """The network's own kind pads its weights, which takes the pretrained ones."""
    state = model["state"]
    state["network"] = {"version_1": state["network"]}
    del state["trusted"], state["min_size"]


def _darm_from_1(model: Entry, file: File) -> None:
    """The pretrained network replaces one that read only its own graph. Links score as before."""
    state = model["state"]
    state["network"] = {"pretrained": True}
    del state["limits"]
    decoder = state.pop("link_decoder")
    parts = {"model": None, "features": decoder["attributes"], "classifier": decoder["network"]}
    parts |= {"embeddings": state["embeddings"], "memberships": state["memberships"], "diffusion_seed": 0}
    state["link_predictor"] = {"class": "LinkPredictor", "options": {}, "plain": True, "state": parts}


def _mixed_from_1(model: Entry, file: File) -> None:
    """Version 1 gave a node's largest membership as its confidence."""
    state = model["state"]
    largest = Matrix("* *").load(state["memberships"], "memberships", Store(file.tensors)).max(axis=1)
    _add_confidences(state, largest.toarray() if sp.issparse(largest) else largest, file)


def _sbm_from_1(model: Entry, file: File) -> None:
    """Version 1 gave a node's share of the samples as its confidence."""
    if entry := model["state"].get("samples"):
        samples = file.tensors[entry["tensor"]]
        _add_confidences(model["state"], (samples == samples[0]).mean(axis=0), file)


def _add_confidences(state: Entry, confidences: Any, file: File) -> None:
    state["confidences"] = {"tensor": f"confidences.{len(file.tensors)}"}
    file.tensors[state["confidences"]["tensor"]] = confidences


# For each class whose entry (`class`, `options`, `state`) changed between versions 1 and 2.
MODELS_FROM_1: dict[str, Callable[[Entry, File], None]] = {
    "AmortizedDaRM": _amortized_darm_from_1,
    "DaRM": _darm_from_1,
    "LinkPredictor": _link_predictor_from_1,
    "MMDCB": _mixed_from_1,
    "MMSB": _mixed_from_1,
    "SBM": _sbm_from_1,
}


def migrate(description: Entry, tensors: Tensors) -> None:
    """Bring a model file's contents up to the present version, in place."""
    if description["version"] == 1:
        if description["graph"] is not None:
            _graph_from_1(description["graph"], tensors)
        for model in list(_fitted_models(description["model"])):
            if step := MODELS_FROM_1.get(model["class"]):
                step(model, File(description["graph"], tensors))
    description["version"] = VERSION


def _fitted_models(entry: Any) -> Iterator[Entry]:
    """The entries of all fitted models in `entry`, each after the models that it holds."""
    if isinstance(entry, dict | list):
        for part in entry.values() if isinstance(entry, dict) else entry:
            yield from _fitted_models(part)
    if isinstance(entry, dict) and entry.keys() >= {"class", "options", "state"}:
        yield entry
