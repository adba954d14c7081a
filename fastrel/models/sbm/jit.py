"""How this package's loops are compiled, and the notice that they are."""

import hashlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

from fastrel._backends.numba.prefetch import prefetch as prefetch
from fastrel._notices import Notice

# The loops allocate nothing, so they go without reference counts, which would double their time.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(b"".join(text for text in _SOURCES if b"sbm.jit import" in text)).hexdigest()[:8]


def inlined(function: Callable) -> Any:
    """Compile a part of a kernel. Only compiled code can call it."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
    return njit(**options, **_OPTIONS)(function)


def kernel(function: Callable) -> Any:
    """Compile and cache a loop that Python calls."""
    function.__qualname__ += f"_{_VERSION}"  # Numba's cache would miss an edit to a part in another file
    return njit(cache=True, **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith(__package__):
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
