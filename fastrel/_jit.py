"""Numba's just-in-time compiler, with a cache on disk that may be missing, full or damaged."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit
from numba.core import caching, serialize
from numba.core.runtime import rtsys


def jit(function: Callable | None = None, /, *, signature: Any = None, **options: Any) -> Any:
    """`numba.njit(cache=True, nogil=True, **options)`, as `@jit` or `@jit(fastmath=True)`.

    Where the cache cannot be read or written, the function is compiled again in each process.
    With a `signature`, it is compiled at once, and for those types alone.
    """
    if function is None:
        return partial(jit, signature=signature, **options)
    dispatcher: Any = njit(**{"nogil": True, **options})(function)
    with suppress(RuntimeError, OSError):  # Numba found no folder that it may write to.
        dispatcher._cache = (_OptionalCache if options.get("_nrt", True) else _PlainLoopCache)(function)
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


class _OptionalCache(caching.FunctionCache):
    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _PlainLoopCache(_OptionalCache):
    """For loops that allocate nothing. They load without Numba's registries, which take 0.2 s to import."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _CheckedFiles(caching.IndexDataCacheFile):
    """Stores each entry with its key, its source's stamp and a checksum, and loads it only if all agree.

    Damaged machine code would crash the process. And Numba writes the index first, so after a failed
    write the index may name a file that holds the code of an earlier source.
    """

    def save(self, key: Any, data: Any) -> None:
        code = serialize.dumps(data)
        super().save(key, ((key, self._source_stamp, zlib.crc32(code)), code))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # Unpickling a damaged file can raise anything.
            label, code = super().load(key)
            if label == (key, self._source_stamp, zlib.crc32(code)):
                return pickle.loads(code)
        return None

    def _load_index(self) -> dict:
        with suppress(Exception):
            return super()._load_index()
        return {}  # The next save then replaces it.
