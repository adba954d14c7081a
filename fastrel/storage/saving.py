"""Models to files and back. What each stores is declared in its class's `_stored`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import fastrel
from fastrel._seeds import plain_option
from fastrel.graph import Graph
from fastrel.io.atomic import check_writable
from fastrel.storage.graphs import dump_graph, load_graph
from fastrel.storage.migrations import migrate
from fastrel.storage.model_file import read_model_file, write_model_file
from fastrel.storage.stored import (
    Fields,
    IfSet,
    Kind,
    Store,
    dump_fields,
    load_fields,
    require,
)

# The only classes that a file can name. They are looked up among the public names, so they may move.
CLASSES = ("AmortizedDaRM", "DaRM", "LinkPredictor", "MMDCB", "MMSB", "SBM")

# What a description of the wrong form raises as it is walked.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError)


def save(model: Any, path: str | os.PathLike) -> None:
    path = Path(path).expanduser()
    check_writable(path)
    graph = getattr(model, "graph_", None)
    store = Store({}, graph)
    description = {
        "graph": None if graph is None else dump_graph(graph, store),
        "model": Fitted().dump(model, "model", store),
    }
    try:  # now, while the model is still at hand, and not on the day that the file is needed
        Fitted().load(description["model"], "model", store)
    except ValueError as error:
        raise ValueError(f"this {type(model).__name__} cannot be saved: {error}") from None
    write_model_file(path, description, store.tensors)


def load(path: str | os.PathLike) -> Any:
    """The model that `save` wrote. No code from the file is run, and every array is checked.

    >>> fastrel.SBM().fit([("ann", "bo"), ("bo", "cy")]).save("friends.fastrel")
    >>> fastrel.load("friends.fastrel").nodes_.tolist()
    ['ann', 'bo', 'cy']
    """
    path = Path(path).expanduser()
    description, tensors = read_model_file(path)
    if "checkpoint" in description:
        raise ValueError(f"{path} is a checkpoint, not a saved model: repeat the call that wrote it")
    try:
        migrate(description, tensors)
        graph = None if description["graph"] is None else load_graph(description["graph"], Store(tensors))
        return Fitted().load(description["model"], "model", Store(tensors, graph))
    except _MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise ValueError(f"{path} does not hold a valid model: {cause}") from None


class Fitted(Kind):
    """A model that was fitted to the file's graph, or to its `plain()`: its class, options and state."""

    def dump(self, value: Any, where: str, store: Store) -> Any:
        entry, graph = _dump_options(value), getattr(value, "graph_", None)
        if not _same_links(graph, store.graph):
            is_plain = store.graph is not None and _same_links(graph, store.graph.plain())
            require(is_plain, where, "was fitted to another graph than the model that holds it")
            entry["plain"] = True
        return entry | {"state": dump_fields(fields_of(type(value)), value, where, store)}

    def load(self, entry: Any, where: str, store: Store) -> Any:
        model, graph = _load_options(entry), store.graph
        if graph is not None and entry.get("plain"):
            graph = graph.plain()
        own = Store(store.tensors, graph)
        if graph is not None:
            model.graph_, model.nodes_, own.sizes["N"] = graph, graph.nodes, graph.n_nodes
        vars(model).update(load_fields(fields_of(type(model)), entry["state"], where, own))
        return model


def _same_links(first: Graph | None, second: Graph | None) -> bool:
    if first is second or first is None or second is None:
        return first is second
    parts = ("nodes", "directed", "links", "weights")
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in parts)


def fields_of(model_class: type) -> Fields:
    """A subclass adds to what its bases store, and takes a field away by declaring it None."""
    fields: dict[str, Any] = {}
    for base in reversed(model_class.__mro__):
        fields |= vars(base).get("_stored", {})
    return {name: kind for name, kind in fields.items() if kind is not None}


def optional_fields(model_class: type) -> list[str]:
    """The attributes that only some fits set, which a new fit must not inherit from the last."""
    return [name for name, kind in fields_of(model_class).items() if isinstance(kind, IfSet)]


def _dump_options(model: Any) -> dict[str, Any]:
    name = type(model).__name__
    if name not in CLASSES or type(model) is not getattr(fastrel, name):
        raise TypeError(f"a {name} cannot be saved: a model file holds one of {', '.join(CLASSES)}")
    options = model.get_params(deep=False)
    options.pop("checkpoint", None)  # a path on this machine
    for option, value in options.items():
        if option == "device":  # so that the file opens where there is no GPU
            options[option] = "cpu" if str(value) == "cpu" else "auto"
        elif isinstance(value, BaseEstimator):
            options[option] = _dump_options(value)
        else:
            options[option] = plain_option(value)
    return {"class": name, "options": options}


def _load_options(entry: Any) -> Any:
    name = entry["class"]
    require(name in CLASSES, f"its class, {name!r},", f"is not one of {', '.join(CLASSES)}")
    options = {
        option: _load_options(value) if isinstance(value, dict) else value
        for option, value in entry["options"].items()
    }
    model = getattr(fastrel, name)(**options)
    model._check_options()
    return model
