"""The container of a model file: safetensors, with a JSON description that holds a version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fastrel import __version__
from fastrel._memory import require_memory
from fastrel.io.atomic import write_atomically

VERSION = 2
Tensors = dict[str, np.ndarray]

_KEY = "fastrel"
_BLANK = "0" * 64  # stands in for the checksum while it is computed
_MOST_HEADER_BYTES = 100_000_000  # as in safetensors
_FOREIGN = {
    b"\x80": "a pickle, which could run code",
    b"PK": "a ZIP archive, such as a PyTorch checkpoint or an .npz file",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
}


def write_model_file(path: Path, description: dict[str, Any], tensors: Tensors) -> None:
    head = {"version": VERSION, "sha256": _BLANK, "written_by": __version__}
    metadata = {_KEY: json.dumps(head | description, allow_nan=False, separators=(",", ":"))}
    header, *arrays = _laid_out(tensors, metadata)
    digest = hashlib.sha256(header)
    for array in arrays:
        digest.update(array)
    write_atomically(path, bytes(header).replace(_BLANK.encode(), digest.hexdigest().encode(), 1), *arrays)


def _laid_out(tensors: Tensors, metadata: dict[str, str]) -> list[memoryview]:
    """The file's pieces, with the arrays where they lie. `safetensors.numpy.save` would copy them twice."""
    entries: dict[str, Any] = {"__metadata__": metadata}
    arrays, size = [], 0
    for name, array in sorted(tensors.items(), key=lambda item: (-item[1].itemsize, item[0])):  # so, aligned
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        entries[name] = {
            "dtype": kind,
            "shape": array.shape,
            "data_offsets": [size, size := size + array.nbytes],
        }
        arrays.append(
            np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
        )
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return [memoryview(len(header).to_bytes(8, "little") + header), *arrays]


def read_model_file(path: Path, noun: str = "model file") -> tuple[dict[str, Any], Tensors]:
    """The description and the arrays of a file that is whole, and of a version that this release knows."""
    with path.open("rb") as file:
        start = file.read(9)
        n_bytes = int.from_bytes(start[:8], "little")
        if start[8:] != b"{" or not 1 < n_bytes <= _MOST_HEADER_BYTES:
            kind = next((name for magic, name in _FOREIGN.items() if start.startswith(magic)), None)
            cause = f": it is {kind}" if kind else ", or its start is damaged or cut short"
            raise ValueError(f"{path} is not a fastrel {noun}{cause}")
        header = start + file.read(n_bytes - 1)
        description = _description(path, header[8:], noun)
        # The allocators take some megabytes however small the file is.
        require_memory(3.3 * path.stat().st_size + 8e6, f"loading {path}", "use a larger machine")
        file.seek(0)
        content = file.read()
    checksum = str(description.get("sha256"))
    digest = hashlib.sha256(header.replace(checksum.encode(errors="replace"), _BLANK.encode(), 1))
    digest.update(memoryview(content)[len(header) :])
    if digest.hexdigest() != checksum:
        raise ValueError(f"{path} is damaged or cut short: its checksum does not match")
    try:
        return description, safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:  # KeyError: a type that NumPy lacks
        raise ValueError(f"{path} is damaged: its arrays cannot be read ({error})") from None


def _description(path: Path, header: bytes, noun: str) -> dict[str, Any]:
    try:
        text = (json.loads(header).get("__metadata__") or {}).get(_KEY)
        description = None if text is None else json.loads(text)
        version = None if description is None else description["version"]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise ValueError(f"{path} is damaged or cut short: its header cannot be read") from None
    if description is None:
        raise ValueError(f"{path} is not a fastrel {noun}: it is another program's safetensors file")
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} is damaged: its format version is {version!r}")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer fastrel ({description.get('written_by')}); "
            f"fastrel {__version__} reads up to version {VERSION}: upgrade it"
        )
    return description
