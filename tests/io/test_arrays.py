"""Edge lists in .npy files, and the paths that only long columns of ids take."""

import gzip
import io

import numpy as np
import pyarrow as pa
import pytest

from fastrel.graph.ids import factorize
from fastrel.io import cells
from tests.io.links import links_of

ROWS = np.array([[7, 3], [3, 100], [3, 7]])


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", ">i4", "i8", "u8", "f2", "f8", "U3"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("order", "CF")
def test_npy_edge_lists(read, dtype, pack, order):
    graph = read(pack(npy(ROWS.astype(dtype, order=order))))
    expected = [("100", "3"), ("3", "7")] if dtype == "U3" else [(3, 7), (3, 100)]
    assert (links_of(graph), graph.n_merged) == (dict.fromkeys(expected), 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(ROWS.T), r"shape \(2, 3\); transpose it"),
        (npy(np.eye(4)), "must hold M×2 node ids"),
        (npy(ROWS.astype(object)), "not object"),
        (npy(ROWS / 2), r"row 0 is \[3.5, 1.5\]"),
        (npy(np.array([[1, np.nan]])), "exact whole numbers"),
        (npy(np.array([[1, 2**25]], np.float32)), "exact whole numbers"),
        (npy(ROWS[:0]), "no nodes"),
        (npy(ROWS)[:-9], "EOF|read all data|cannot reshape"),
        (npy(ROWS).replace(b"(3, 2), }" + b" " * 12, b"(3000000000000, 2), }"), "declares 48.0 TB"),
    ],
    ids=range(9),
)
def test_bad_npy_files(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_scattered_integers(dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    ids = np.r_[rng.integers(limits.min, limits.max, 9000), limits.min, limits.max, 0].astype(dtype)
    first, second = rng.choice(ids, (2, 70_000))
    nodes, positions = factorize(first, second)
    assert nodes.dtype == np.int64 and np.array_equal(nodes, np.union1d(first, second))
    assert np.array_equal(nodes[positions], [first, second])


def test_names_dealt_into_piles(monkeypatch):
    monkeypatch.setattr(cells, "_CELLS_TO_DEAL", 1)
    monkeypatch.setattr(cells, "_HAND", 64)
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abé"), size)) for size in rng.integers(7, size=2000)]
    column = pa.array(names)
    nodes, positions = cells.read_ids([column[:5], column[5:900]], [column[900:]])
    assert nodes.tolist() == sorted(set(names))
    assert [nodes[part].tolist() for part in positions] == [names[:900], names[900:]]
