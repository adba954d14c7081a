"""`fastrel info`. It loads the readers or the back ends, never both."""

import json
import platform
from argparse import Namespace
from typing import Any

import numpy as np

import fastrel
from fastrel.cli.arguments import read_file


def info(arguments: Namespace) -> None:
    facts = _about_installation() if arguments.file is None else _about_graph(read_file(arguments))
    if arguments.json:
        print(json.dumps(facts, indent=2))
        return
    for name, value in facts.items():
        print(f"{name:<16}{', '.join(value) if isinstance(value, list) else value}")


def _about_graph(graph: Any) -> dict[str, Any]:
    is_linked = np.zeros(graph.n_nodes, bool)
    is_linked[graph.links.ravel()] = True
    return {
        "n_nodes": graph.n_nodes,
        "n_edges": graph.n_edges,
        "n_features": 0 if graph.features is None else int(graph.features.shape[1]),
        "n_attributes": 0 if graph.attributes is None else graph.attributes.shape[1],
        "n_events": 0 if graph.times is None else len(graph.times),
        "n_layers": len(graph.layer_names or ()),
        "n_isolated": int(np.count_nonzero(~is_linked)),
        "weighted": graph.weights is not None,
        "signed": graph.signed,
        "directed": graph.directed,
        "bipartite": graph.bipartite,
        "n_merged": graph.n_merged,
        "n_self_loops": graph.n_self_loops,
        "n_zero_weights": graph.n_zero_weights,
    }


def _about_installation() -> dict[str, Any]:
    from importlib.metadata import version

    from fastrel import _backends

    return {
        "fastrel": fastrel.__version__,
        "backends": _backends.backends(),
        "threads": _backends.n_threads(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("torch", "numba", "numpy", "scipy", "pandas", "pyarrow")},
    }
