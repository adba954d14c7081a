"""The base of the models whose fits can be resumed, and shared between ranks."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastrel._ranks import ALONE, Ranks
from fastrel._seeds import plain_option
from fastrel.graph import Graph
from fastrel.models.base import GroupModel
from fastrel.models.estimator import Estimator
from fastrel.storage.checkpoint import Checkpoint


class Checkpointed(Estimator):
    """A subclass has the options `checkpoint` and `device`, and takes its seed from its `Checkpoint`."""

    device: str
    checkpoint: str | os.PathLike | None = None
    _ranks: Ranks = ALONE  # `shared_between` sets it for the length of a fit

    def _check_options(self) -> None:
        super()._check_options()
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise TypeError(f"checkpoint must be a path or None, not {self.checkpoint!r}")

    def _require_memory(self, n_bytes: float, advice: str, available: int | None = None) -> None:
        if available is None and self._ranks.size > 1:
            self._ranks.require_memory(
                n_bytes, f"this {type(self).__name__} fit", f"{advice}, or run fewer ranks on it"
            )
        else:
            super()._require_memory(n_bytes, advice, available)

    def _checkpoint_for(self, facts: dict[str, Any]) -> Checkpoint:
        options = self.get_params(deep=False) | {"device": str(self.device).partition(":")[0]}
        for name in ("checkpoint", "n_threads", "progress"):
            del options[name]
        plain = {name: plain_option(x) for name, x in options.items()}
        facts = {"the model": type(self).__name__} | facts | {name: repr(x) for name, x in plain.items()}
        self._ranks.agree(facts | {"checkpoint": None if self.checkpoint is None else "a path"})
        path = None if self.checkpoint is None else Path(self.checkpoint).expanduser().absolute()
        return Checkpoint(path, facts, self._seed(), self._ranks)


class Resumable(Checkpointed, GroupModel):
    """A model of groups whose `_fit` takes its seed from `_open_checkpoint`."""

    def _open_checkpoint(self, graph: Graph) -> Checkpoint:
        """Refuses a file from another fit, and ranks that were not all given the same one."""
        if self.checkpoint is None and self._ranks.size == 1:
            return Checkpoint(None, {}, self._seed())
        return self._checkpoint_for({"the graph": describe_graph(graph)})


@contextmanager
def shared_between(model: Resumable, ranks: Ranks) -> Iterator[None]:
    """In the block, the model's fits are shared between the ranks, of which the first shows the progress."""
    progress, model._ranks = model.progress, ranks
    model.progress = progress if ranks.rank == 0 else False
    try:
        yield
    finally:
        model.progress = progress
        del model._ranks


def describe_graph(graph: Graph) -> str:
    """Its size, and a digest of all that a fit could depend on. Ids only name the results."""
    features: Any = graph.features
    tables = [features.data, features.indices, features.indptr] if sp.issparse(features) else [features]
    found = digest(np.array(graph.directed), graph.links, graph.weights, graph.sides, *tables)
    return f"{graph.n_nodes:,} nodes and {graph.n_edges:,} links ({found})"


def digest(*arrays: np.ndarray | None) -> str:
    result = hashlib.sha256()
    for array in arrays:
        result.update(b"none" if array is None else f"{array.dtype}{array.shape}".encode())
        result.update(b"" if array is None else np.ascontiguousarray(array).ravel().data)
    return result.hexdigest()[:16]
