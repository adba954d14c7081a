"""An edge list in a NumPy .npy file."""

from math import prod

import numpy as np

from fastrel.graph.ids import factorize, id_columns
from fastrel.graph.merge import merge_bytes
from fastrel.io.records import Options, Records
from fastrel.io.source import Source

_HEADERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}


def read_npy(source: Source, options: Options) -> Records:
    """M×2 ids: integers, whole numbers stored as floats, or text."""
    with source.open() as stream:
        read_header = _HEADERS.get(np.lib.format.read_magic(stream), _HEADERS[2, 0])
        shape, _, dtype = read_header(stream)
    if len(shape) != 2 or shape[1] != 2 or dtype.kind not in "iufU":
        hint = "; transpose it" if len(shape) == 2 and shape[0] == 2 != shape[1] else ""
        raise ValueError(f"it must hold M×2 node ids, numbers or text, not {dtype} of shape {shape}{hint}")
    n_bytes = prod(shape) * dtype.itemsize
    source.allow(n_bytes, "it declares")
    per_id = 100 + dtype.itemsize if dtype.kind == "U" else 5 if dtype in (np.int32, np.int64) else 20
    source.require_memory(n_bytes + 2 * per_id * shape[0] + merge_bytes(shape[0], False))
    with source.open() as stream:
        edges = np.lib.format.read_array(stream, allow_pickle=False)
    if dtype.kind == "f":
        whole = (np.abs(edges) <= 2 ** (np.finfo(dtype).nmant + 1)) & (edges == np.trunc(edges))
        if not whole.all():
            row = int(whole.all(axis=1).argmin())
            raise ValueError(f"row {row} is {edges[row].tolist()}, but ids must be exact whole numbers")
        edges = edges.astype(np.int64)
    nodes, (sources, targets) = factorize(*(edges.T if edges.dtype == np.int32 else id_columns(edges)))
    return Records(nodes, sources, targets)
