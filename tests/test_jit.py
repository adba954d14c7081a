"""Compiled functions give their answers whatever has become of the cache."""

import errno
import importlib.util
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = "from fastrel._jit import jit\n\n@jit\ndef shift(x):\n    return x + {}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports a small module afresh, as a new process would, and returns its compiled function."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(amount=1):
        path, source = tmp_path / "shifting.py", SOURCE.format(amount)
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
        spec = importlib.util.spec_from_file_location("shifting", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "shifting", module)
        spec.loader.exec_module(module)
        return module.shift

    return load


def comes_from_the_cache(shift):
    assert shift(1) == 2
    return bool(shift.stats.cache_hits)


def test_a_later_import_loads_the_cached_code(load):
    assert not comes_from_the_cache(load())
    assert comes_from_the_cache(load())


def test_it_runs_with_no_folder_to_write_to(load, tmp_path, monkeypatch):
    # Files stand where the folders would go, since permissions do not stop root.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    assert [comes_from_the_cache(load()) for _ in range(2)] == [False, False]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-20], lambda data: data[:-200] + bytes(100) + data[-100:]],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_cache_is_replaced(load, tmp_path, suffix, damage):
    load()(1)
    (path,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [comes_from_the_cache(load()) for _ in range(2)] == [False, True]


def test_a_full_disk_neither_stops_it_nor_leaves_earlier_code_in_use(load, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert load(amount=100)(1) == 101
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", fail)
    assert [comes_from_the_cache(load()) for _ in range(2)] == [False, False]
