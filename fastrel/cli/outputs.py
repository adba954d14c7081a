"""The files that a command writes. They are checked before anything is read."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from fastrel._notices import Notice
from fastrel.cli.arguments import as_flags
from fastrel.io import results
from fastrel.io.atomic import check_writable

_STANDARD_OUTPUT = (Path("-"), Path("/dev/stdout"))


def check_outputs(arguments: Namespace, formats: tuple[str, ...] = ()) -> None:
    """Leaves `out`, `save`, `report` and `checkpoint` as paths that can be written, or as None."""
    given = vars(arguments)
    inputs = [
        Path(given[name]).expanduser()
        for name in ("file", "features", "attributes", "known")
        if given.get(name)
    ]
    taken = {path: f"the input {path}" for path in inputs}
    for name in ("out", "save", "report", "checkpoint"):
        if given.get(name) is None or (name == "out" and given[name] in _STANDARD_OUTPUT):
            given[name] = None
            continue
        if given[name] in _STANDARD_OUTPUT:
            raise ValueError(f"--{name} needs the name of a file")
        path = given[name] = given[name].expanduser()
        if name == "out":
            results.check_output(path, formats)
        elif name == "report" and path.suffix.lower() not in (".html", ".htm", ""):
            raise ValueError(f"--report writes a web page: end the name in .html, not {path.suffix}")
        else:
            check_writable(path)
        for other, what in taken.items():
            if _is_one_file(path, other):
                raise ValueError(f"--{name} would overwrite {what}")
        taken[path] = f"the file of --{name}"


def _is_one_file(path: Path, other: Path) -> bool:
    if path.exists():
        return path.is_file() and other.exists() and path.samefile(other)
    return path.resolve() == other.resolve()


def write_table(table: pd.DataFrame, out: Path | None) -> None:
    if out:
        results.write_table(table, out)
    else:
        sys.stdout.buffer.write(results.as_csv(table))


def collect_notices() -> list[str]:
    """A list that gains each notice that the user is shown from now on."""
    notes, show = [], warnings.showwarning

    def keep(message: Any, category: type, *rest: Any) -> None:
        if category is Notice and not str(message).startswith("compiling"):  # which is not about the graph
            notes.append(as_flags(str(message)))
        show(message, category, *rest)

    warnings.showwarning = keep  # type: ignore[assignment]
    return notes
