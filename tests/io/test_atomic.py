import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastrel.io.atomic import write_atomically

# On the command line the signal ends the process; Python's own handler raises.
INTERRUPTED_WRITE = """
import os, pathlib, signal, sys
from fastrel.io.atomic import write_atomically
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.fsync = lambda _: signal.raise_signal(signal.SIGINT)
write_atomically(pathlib.Path(sys.argv[1]), b"whole")
"""


def test_ctrl_c_that_ends_the_process_leaves_no_draft(tmp_path):
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_WRITE, tmp_path / "out"])
    assert (done.returncode, os.listdir(tmp_path), (tmp_path / "out").read_text()) == (
        -signal.SIGINT,
        ["out"],
        "whole",
    )


def test_ctrl_c_still_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write_atomically(tmp_path / "out", b"whole")
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert os.listdir(tmp_path) == ["out"]


def test_a_failed_write_names_its_file_and_leaves_the_old_one(tmp_path, monkeypatch):
    def fill_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "out"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fill_disk)
    with pytest.raises(OSError) as failure:
        write_atomically(path, b"new")
    assert (failure.value.errno, failure.value.filename) == (errno.ENOSPC, str(path))
    assert (os.listdir(tmp_path), path.read_text()) == (["out"], "old")


def test_a_thread_can_write(tmp_path):
    with ThreadPoolExecutor() as pool:
        pool.submit(write_atomically, tmp_path / "out", b"whole").result()
    assert (tmp_path / "out").read_text() == "whole"
