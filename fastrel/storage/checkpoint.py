"""A fit's progress in a file, from which the same fit goes on after its process was killed."""

import secrets
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastrel import __version__
from fastrel._notices import notify
from fastrel._ranks import ALONE, Ranks, difference
from fastrel.io.atomic import check_writable, remove_drafts
from fastrel.storage.model_file import VERSION, Tensors, read_model_file, write_model_file

# The wait between two writes is the longest of these: so many seconds, so many times the last write, and a
# share of the run so far, which spares the disk in a fit of days.
_LEAST_SECONDS, _WRITES_APART, _SHARE_AT_RISK = 1.0, 40, 0.02


class Checkpoint:
    """The file at `path`, for the one fit that `facts` describe. With no path, nothing is kept.

    A state is made of arrays, CSR matrices, numbers, strings and None, in lists, tuples and dicts with string
    keys. It comes back exactly, but for tuples, which come back as lists.

    With several `ranks`, each has its own file and state, and all call `keep` and `save` together.

    Attributes
    ----------
    seed : the one to fit with. It is that of the run which is resumed, or else the first rank's.
    """

    def __init__(self, path: Path | None, facts: dict[str, Any], seed: int, ranks: Ranks = ALONE) -> None:
        self._ranks = ranks
        self._facts = {"fastrel's version": __version__, "the file format": VERSION}
        self._facts |= {"the number of ranks": ranks.size} | facts
        self._path = path.with_name(f"{path.name}.rank{ranks.rank}") if path and ranks.rank else path
        self._state, self._number = None, 0
        self.seed = ranks.gather(seed)[0]
        if self._path is not None:
            self._resume(self._path)
        self._opened = time.monotonic()
        self._due = self._opened + _LEAST_SECONDS

    def resume(self) -> Any:
        """The last state that was written, or None. It is handed over once, so that its memory is freed."""
        state, self._state = self._state, None
        return state

    def keep(self, state: Callable[[], Any]) -> None:
        """Write `state()` if it is time to. Call this wherever the fit could be taken up again."""
        if all(self._ranks.gather(self._path is not None and time.monotonic() >= self._due)):
            self.save(state)

    def save(self, state: Callable[[], Any]) -> None:
        """Write `state()` now."""
        if self._path is None:
            return
        started = time.monotonic()
        self._number += 1
        tensors: Tensors = {}
        stamp = [self._number, self._ranks.gather(secrets.token_hex(8))[0]]
        entry = {"facts": self._facts, "seed": self.seed, "stamp": stamp, "state": _pack(state(), tensors)}
        if self._ranks.size == 1:
            write_model_file(self._path, {"checkpoint": entry}, tensors)
        else:  # No rank gives up its old state until every rank has written its new one.
            write_model_file(_waiting(self._path), {"checkpoint": entry}, tensors)
            self._ranks.gather(None)
            _promote(self._path)
        now = time.monotonic()
        self._due = now + max(
            _LEAST_SECONDS, _WRITES_APART * (now - started), _SHARE_AT_RISK * (now - self._opened)
        )

    def _resume(self, path: Path) -> None:
        check_writable(path)
        settled = self._read(path)
        waiting = self._read(_waiting(path)) if self._ranks.size > 1 else None
        stamp: list = max(self._ranks.gather(settled["stamp"] if settled else []))
        found = next((entry for entry in (settled, waiting) if entry and entry["stamp"] == stamp), None)
        if stamp and not found:
            raise ValueError(
                f"the checkpoint {path} is missing, or not from the same moment as the other ranks' files; "
                "restore it, or delete them all to start afresh"
            )
        self._ranks.gather(None)  # No file is touched unless every rank has accepted its own.
        remove_drafts(path)
        if self._ranks.size > 1:
            remove_drafts(_waiting(path))
        if waiting is not None:
            _promote(path) if found is waiting else _waiting(path).unlink()
        if found is not None:
            self._state, self._number, self.seed = found["state"], stamp[0], found["seed"]
            if self._ranks.rank == 0:
                notify(f"resuming from the checkpoint {path}")

    def _read(self, path: Path) -> dict[str, Any] | None:
        if not path.exists():
            return None
        if not path.is_file():
            raise ValueError(f"{path} cannot hold a checkpoint: it is not a regular file")
        description, tensors = read_model_file(path, "checkpoint")
        if (entry := description.get("checkpoint")) is None:
            raise ValueError(f"{path} is a saved model, not a checkpoint; name another checkpoint")
        if found := difference(entry["facts"] | {"the file format": description["version"]}, self._facts):
            name, theirs, ours = found
            raise ValueError(
                f"the checkpoint {path} is from another fit: {name} was {theirs}, and is now {ours}; "
                "delete it to start afresh, or name another checkpoint"
            )
        return entry | {"state": _unpack(entry["state"], tensors)}


def _waiting(path: Path) -> Path:
    return path.resolve().with_name(f"{path.resolve().name}.next")


def _promote(path: Path) -> None:
    if path.exists():
        shutil.copymode(path, _waiting(path))
    _waiting(path).replace(path.resolve())


def _pack(value: Any, tensors: Tensors) -> Any:
    """As JSON, with the arrays moved to `tensors`."""
    if isinstance(value, np.ndarray | np.generic | float):
        name, array = str(len(tensors)), np.asarray(value)
        # Arithmetic goes by the order in memory, and by whether a number is NumPy's or Python's.
        kind = "array" if isinstance(value, np.ndarray) else "float" if type(value) is float else "scalar"
        kind = "transposed" if np.isfortran(array) else kind
        tensors[name] = np.asarray(array.T if kind == "transposed" else array, order="C")
        return {kind: name}
    if isinstance(value, sp.csr_array):
        return {"csr": _pack([value.data, value.indices, value.indptr, list(map(int, value.shape))], tensors)}
    if isinstance(value, dict):
        return {"dict": {name: _pack(item, tensors) for name, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_pack(item, tensors) for item in value]
    return value


def _unpack(entry: Any, tensors: Tensors) -> Any:
    if isinstance(entry, list):
        return [_unpack(item, tensors) for item in entry]
    if not isinstance(entry, dict):
        return entry
    ((kind, content),) = entry.items()
    if kind == "dict":
        return {name: _unpack(item, tensors) for name, item in content.items()}
    if kind == "csr":
        *parts, shape = _unpack(content, tensors)
        return sp.csr_array(tuple(parts), tuple(shape))
    array = np.require(tensors[content], requirements=["A", "W"])
    if kind in ("scalar", "float"):
        return array[()] if kind == "scalar" else float(array)
    return array.T if kind == "transposed" else array
