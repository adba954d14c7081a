"""The `fastrel` command. Nothing heavy is imported until the arguments are parsed."""

import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from fastrel.cli.arguments import as_flags, build_parser

_BROKEN_PIPE = 141  # what a shell reports for a process that this signal ended
_OBJECTS_BETWEEN_COLLECTIONS = 700_000


def main() -> NoReturn:
    # Let Ctrl-C end the process: Python's handler would wait for a native call, and print a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The collector would spend a third of a small job on the libraries' objects, as they load and at exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(argv: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        arguments = build_parser().parse_args(argv)
        module = "info" if arguments.command == "info" else "commands"
        if module == "commands":
            _import_sklearn_alone()
        command = getattr(import_module(f"fastrel.cli.{module}"), arguments.command)
        with warnings.catch_warnings(), _columns_told():
            warnings.showwarning = lambda message, *_: _tell("note", message)
            command(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains at exit
        return _BROKEN_PIPE
    except OSError as error:
        _tell("fastrel: error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 2
    except (ValueError, TypeError, MemoryError) as error:
        _tell("fastrel: error", str(error) or "out of memory")
        return 2
    return 0


def _import_sklearn_alone() -> None:
    """scikit-learn imports scipy.stats, which its base classes never use. That is a third of a small job.

    So a stand-in takes its place meanwhile. SciPy itself loads the real one when it is first asked for.
    """
    if "scipy.stats" in sys.modules:
        return

    def from_real(name: str) -> Any:
        if sys.modules.get("scipy.stats") is stand_in:
            del sys.modules["scipy.stats"]
        return getattr(import_module("scipy.stats"), name)

    stand_in = sys.modules["scipy.stats"] = ModuleType("scipy.stats")
    vars(stand_in)["__getattr__"] = from_real
    import_module("sklearn.base")
    if sys.modules["scipy.stats"] is stand_in:
        del sys.modules["scipy.stats"]


@contextmanager
def _columns_told() -> Iterator[None]:
    """End a command's messages with the columns that it took as ends, weights, times and layers."""
    log, handler, told = logging.getLogger("fastrel.columns"), logging.Handler(), list[logging.LogRecord]()
    handler.emit = told.append  # type: ignore[method-assign, assignment]
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
    sys.stdout.flush()
    for record in told[-1:]:  # a file that was read twice counts as it was read last
        _tell("note", record.getMessage())


def _tell(kind: str, message: object) -> None:
    line = as_flags(" ".join(str(message).splitlines()))
    print(f"{kind}: {line}", file=sys.stderr)
