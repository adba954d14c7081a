"""A file as bytes or text, unpacked within a limit."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastrel._memory import format_bytes, require_memory

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, b"\xfd7zXZ": lzma.open}
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_BLOCK = 1 << 23
# Unless the user sets a limit, a file may grow to the larger of these. Tables of zeros pack about 100 to 1.
_FREE_BYTES, _FREE_RATIO = 256_000_000, 200
_BYTES_PER_NODE = 16


@contextmanager
def blame(path: Any) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into a ValueError that names the file."""
    try:
        yield
    except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None) and getattr(error, "filename", None):
            raise  # missing or forbidden: Python's own error says so
        raise ValueError(f"{path}: the file is cut short, damaged or encrypted ({error})") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path}: {error}") from None


class Source:
    """A file that can be read more than once, whether it is plain, compressed or a pipe.

    `size` is in bytes, unpacked.
    """

    def __init__(self, path: str | os.PathLike, encoding: str, max_bytes: int | None) -> None:
        self.path = Path(path).expanduser()
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}") from None
        self._encoding = encoding
        self._piped = None if self.path.is_file() else self.path.read_bytes()
        self.size = size = self.path.stat().st_size if self._piped is None else len(self._piped)
        self._limit = max_bytes or max(_FREE_BYTES, _FREE_RATIO * size)
        with self._open_raw() as stream:
            magic = stream.read(8)
        self._unpack = next((unpack for start, unpack in _UNPACKERS.items() if re.match(start, magic)), None)
        if self._unpack:  # measured first, so that a bomb is refused before any of it is parsed
            with self.open() as stream:
                while stream.read(1 << 20):
                    self.size = stream.tell()
                    self.allow(self.size, "it unpacks to at least")

    @property
    def suffix(self) -> str:
        """The extension, under any that only names a compression."""
        path = self.path.with_suffix("") if self.path.suffix.lower() in (".gz", ".bz2", ".xz") else self.path
        return path.suffix.lower()

    def allow(self, n_bytes: int, claim: str) -> None:
        """Refuse a file that would grow past the limit."""
        if n_bytes > self._limit:
            raise ValueError(
                f"{claim} {format_bytes(n_bytes)}, over the limit of {format_bytes(self._limit)}; "
                "if you trust the file, raise max_bytes="
            )

    def require_memory(self, n_bytes: float) -> None:
        require_memory(n_bytes, "reading it", "split the file, or use a larger machine")

    def allow_nodes(self, n_nodes: int) -> None:
        """Refuse a header that declares more nodes than the limit or the memory allows."""
        if n_nodes < 0:
            raise ValueError(f"it declares {n_nodes} nodes")
        self.allow(_BYTES_PER_NODE * n_nodes, f"it declares {n_nodes:,} nodes, which take")
        require_memory(_BYTES_PER_NODE * n_nodes, f"a graph of {n_nodes:,} nodes", "check the file's header")

    def _open_raw(self) -> Any:
        return self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The unpacked bytes."""
        with self._open_raw() as raw, self._unpack(raw) if self._unpack else raw as stream:
            yield stream

    def _as_text(self, stream: Any, errors: str) -> io.TextIOWrapper:
        with self.open() as start:
            mark = start.read(3)
        return io.TextIOWrapper(stream, _MARKS.get(mark) or _MARKS.get(mark[:2], self._encoding), errors)

    def head(self) -> tuple[bytes, str]:
        """The start of the file as bytes and, roughly, as text: enough to tell its format."""
        with self.open() as stream:
            start = stream.read(1 << 16)
        return start, self._as_text(io.BytesIO(start), "replace").read()

    def text_blocks(self) -> Iterator[str]:
        """The text with "\\n" line ends, in blocks of whole lines that end outside quotes."""
        pending = ""
        with self.open() as stream, self._as_text(stream, "strict") as text:
            try:
                while piece := text.read(_BLOCK):
                    if "\0" in piece:
                        raise ValueError(
                            "it holds NUL bytes, so is not text; for UTF-16, pass encoding='utf-16-le'"
                        )
                    pending += piece
                    cut = pending.rfind("\n") + 1
                    if cut >= _BLOCK // 2 and ('"' not in pending or pending.count('"', 0, cut) % 2 == 0):
                        yield pending[:cut]
                        pending = pending[cut:]
            except UnicodeDecodeError as error:
                place = error.object[max(error.start - 15, 0) : error.end + 15]
                raise ValueError(
                    f"it is not {error.encoding} text near {place!r}; "
                    "name its encoding, such as encoding='cp1252' for a Western Excel file"
                ) from None
        if pending:
            yield pending if pending.endswith("\n") else pending + "\n"

    def text(self) -> str:
        return "".join(self.text_blocks())
