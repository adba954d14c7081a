"""Output files that appear whole or not at all."""

import errno
import hashlib
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(path: Path) -> None:
    """Raise now the OSError that `write_atomically` would raise later."""
    folder = path.resolve().parent
    if path.is_dir():
        code = errno.EISDIR
    elif path.exists() and not os.access(path, os.W_OK):
        code = errno.EACCES
    elif _is_stream(path):
        return
    elif not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(folder))
    else:
        try:
            with _draft_beside(path) as draft:
                return draft.touch(exist_ok=False)
        except OSError as error:
            code = error.errno or errno.EIO
    raise OSError(code, os.strerror(code), str(path))


def write_atomically(path: Path, *content: bytes | bytearray | memoryview) -> None:
    """Replace the file in one step, keeping its permissions and any symbolic link to it."""
    try:
        if _is_stream(path):
            with path.open("wb") as stream:
                stream.writelines(content)
        else:
            _replace(path, content)
    except OSError as error:  # a full disk names no file, and other errors name the hidden draft
        raise OSError(error.errno, error.strerror, str(path)) from None


def _replace(path: Path, content: Iterable[bytes | bytearray | memoryview]) -> None:
    with _draft_beside(path) as draft:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path.resolve())


def remove_drafts(path: Path) -> None:
    """Clear what was left by processes that were killed while they wrote to `path`."""
    for draft in path.resolve().parent.glob(_draft_name(path, "*")):
        draft.unlink(missing_ok=True)


def _draft_name(path: Path, token: str) -> str:
    return f".fastrel-{hashlib.sha256(os.fsencode(path.resolve().name)).hexdigest()[:12]}-{token}.part"


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    draft = path.resolve().with_name(_draft_name(path, secrets.token_hex(6)))
    with _ctrl_c_held():
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Ctrl-C waits for the end of the block: its handler may leave the process without cleaning up."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)
