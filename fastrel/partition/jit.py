"""How the partitioning loops are compiled with Numba, the notice that they are, and their random numbers."""

import hashlib
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numba.core import event
from numba.core.dispatcher import Dispatcher

from fastrel._backends.numba.prefetch import prefetch as prefetch
from fastrel._jit import jit
from fastrel._notices import Notice

WORK_PER_CALL = 10_000_000  # arcs and the like, so that Python sees Ctrl-C between calls
# The loops allocate nothing, so they go without reference counts, which would double their time.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inlined(function: Callable) -> Any:
    """Compile a part of a kernel. Only compiled code can call it."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
    return njit(**options, **_OPTIONS)(function)


def kernel(function: Callable) -> Any:
    """Compile and cache a loop that Python calls."""
    # Numba's cache would miss an edit to a part in another file.
    function.__qualname__ += f"_{_digest(function.__module__)[:8]}"
    return jit(**_OPTIONS)(function)


@cache
def _digest(name: str) -> str:
    """A hash of a module's source, and of every module that it takes compiled parts from."""
    module = sys.modules[name]
    used = {value.__module__ for value in vars(module).values() if isinstance(value, Dispatcher)} - {name}
    source = Path(str(module.__file__)).read_bytes()
    return hashlib.sha256(source + "".join(map(_digest, sorted(used))).encode()).hexdigest()


@inlined
def uniform(state: np.ndarray) -> float:
    """SplitMix64, on the open interval from 0 to 1. `state` is one uint64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("fastrel."):
            self.told = True
            message = "compiling the blockmodel's loops, which takes some seconds, once on this machine"
            warnings.warn_explicit(message, Notice, "fastrel", 0)  # the caller here is Numba, not the user

    def on_end(self, ended: event.Event) -> None:
        pass


_NOTICE = _CompileNotice()


@contextmanager
def compile_notice() -> Iterator[None]:
    """Tell the user if a kernel has to be compiled. Loading one from the cache is silent."""
    with event.install_listener("numba:compile", _NOTICE):
        yield
