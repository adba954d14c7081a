import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from fastrel import Notice
from fastrel.storage import checkpoint
from fastrel.storage.checkpoint import Checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

KILLED_WHILE_WRITING = """
import os, pathlib, signal, sys
from fastrel.storage.checkpoint import Checkpoint
kept = Checkpoint(pathlib.Path(sys.argv[1]), {}, 7)
kept.save(lambda: "first")
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
kept.save(lambda: "second")
"""


def test_a_state_comes_back_exactly(tmp_path):
    table = np.arange(12, dtype=np.float32).reshape(3, 4)
    arrays = [table, table.T, table[:, :2], table[:0], table > 3, np.array(2), np.array([2**63], np.uint64)]
    numbers = [np.float32(0.1), np.float64(0.1), 0.1, np.inf, np.int64(3), 2**100, True, None, "text"]
    state = {"arrays": tuple(arrays), "numbers": numbers, "dict": {"csr": sp.csr_array(table)}}
    Checkpoint(tmp_path / "fit", {}, 7).save(lambda: state)

    with pytest.warns(Notice, match="resuming from the checkpoint .*fit"):
        reopened = Checkpoint(tmp_path / "fit", {}, 8)
    found = reopened.resume()
    assert reopened.seed == 7
    for before, after in zip(arrays, found["arrays"], strict=True):
        np.testing.assert_array_equal(after, before, strict=True)
        assert (np.isfortran(after), after.flags.writeable) == (np.isfortran(before), True)
    assert [(type(x), x) for x in found["numbers"]] == [(type(x), x) for x in numbers]
    assert np.array_equal(found["dict"]["csr"].toarray(), table)


def test_a_kill_in_a_write_keeps_the_last_state_and_its_draft_is_cleared(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path / "fit"]).returncode == -9
    Checkpoint(tmp_path / "another", {}, 0)
    assert len(os.listdir(tmp_path)) == 2
    assert Checkpoint(tmp_path / "fit", {}, 0).resume() == "first"
    assert os.listdir(tmp_path) == ["fit"]


@pytest.mark.parametrize("cost", [0.001, 0.5, 20.0])
def test_writes_take_a_small_share_of_the_run_and_little_is_at_risk(tmp_path, monkeypatch, cost):
    now, writes = [0.0], []

    def write(*_):
        now[0] += cost
        writes.append(now[0])

    monkeypatch.setattr(checkpoint.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(checkpoint, "write_model_file", write)
    kept = Checkpoint(tmp_path / "fit", {}, 0)
    while now[0] < 10_000:
        now[0] += 0.5
        kept.keep(dict)
    assert len(writes) * cost < 0.03 * now[0]
    assert np.diff([0, *writes, now[0]]).max() < max(42 * cost, 0.021 * now[0])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[:-5], "damaged or cut short"),
        (lambda content: content[:-1] + b"\1", "damaged or cut short"),
        (lambda content: content.replace(b"seed", b"weed"), "damaged or cut short"),
        (lambda _: b"", "not a fastrel checkpoint"),
        (lambda _: b"source,target\na,b\n", "not a fastrel checkpoint"),
        (lambda _: pickle.dumps({}), "not a fastrel checkpoint: it is a pickle"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_left(tmp_path, spoil, cause):
    path = tmp_path / "fit"
    Checkpoint(path, {}, 0).save(lambda: np.zeros(9))
    path.write_bytes(content := spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path} is {cause}"):
        Checkpoint(path, {}, 0)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (content, ["fit"])


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="not a regular file"):
        Checkpoint(tmp_path / "pipe", {}, 0)
