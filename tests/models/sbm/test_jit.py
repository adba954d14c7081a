import subprocess
import sys
import warnings

import numpy as np
import pytest
from numba import njit

from fastrel import SBM
from fastrel._notices import Notice
from fastrel.datasets import planted_partition
from fastrel.partition import jit
from fastrel.partition.jit import uniform


def test_only_compiling_this_package_is_announced(monkeypatch):
    monkeypatch.setattr(jit._NOTICE, "told", False)
    with jit.compile_notice():
        with warnings.catch_warnings(action="error"):
            assert njit(lambda: 1)() == 1
        with pytest.warns(Notice, match="compiling"):
            assert 0 < njit(uniform.py_func)(np.zeros(1, np.uint64)) < 1


def test_a_later_process_neither_compiles_nor_loads_torch():
    fit = "fastrel.SBM(nested=True).fit(fastrel.datasets.planted_partition(300, 3)[0]).memberships_"
    assert SBM(nested=True).fit(planted_partition(300, 3)[0]).memberships_.shape == (
        300,
        3,
    )  # fills the cache
    script = f"import sys, fastrel; {fit}; assert 'torch' not in sys.modules"
    later = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (later.returncode, later.stderr) == (0, "")
