import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import fastrel
from fastrel._backends import Backend, backend_for, dispatch, pick_device, resolve_device


def test_the_compiled_back_end_comes_before_numba():
    expected = ["numba"] if os.environ.get("FASTREL_EXTENSIONS") == "OFF" else ["cpp", "numba"]
    assert fastrel.backends() in (expected, ["cuda", *expected])
    assert backend_for("auto").name == fastrel.backends()[0]
    assert backend_for("cpu").name == expected[0]


def test_a_forced_back_end_holds_for_its_block_alone():
    best = backend_for().name
    with pytest.raises(KeyError), fastrel.use_backend("numba"):
        assert backend_for().name == "numba"
        assert resolve_device("auto") == torch.device("cpu")
        raise KeyError
    assert backend_for().name == best


def test_what_is_not_there_is_named():
    with pytest.raises(ValueError, match=r"'metal'.*numba"), fastrel.use_backend("metal"):
        pass
    with pytest.raises(ValueError, match="'tpu'"):
        resolve_device("tpu")
    with pytest.raises(ValueError, match=r"'cuda.*not available"):
        resolve_device("cuda:99")
    with pytest.raises(ValueError, match="forced"), fastrel.use_backend("numba"):
        resolve_device("cuda")


@pytest.mark.parametrize(
    ("driver", "has_torch", "card", "cause"),
    [
        (None, True, "", "built without CUDA"),
        ("the NVIDIA driver is too old", True, "", "driver is too old"),
        ("", False, "", "build of torch"),
        ("", True, "this build has no code for GPU 0", "no code for GPU 0"),
    ],
)
def test_why_a_gpu_cannot_be_used_is_named(monkeypatch, driver, has_torch, card, cause):
    extension = SimpleNamespace(driver_problem=lambda: driver, device_problem=lambda index: card)
    monkeypatch.setattr(
        dispatch, "_extension", lambda stem: extension if stem == "cuda" and driver is not None else None
    )
    monkeypatch.setattr(dispatch, "find_backend", dispatch.find_backend.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_torch)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    assert backend_for("auto").device_type == "cpu"
    with pytest.raises(ValueError, match=cause):
        resolve_device("cuda")
    with pytest.raises(ValueError, match=cause), fastrel.use_backend("cuda"):
        pass


@pytest.fixture
def pretended_gpu(monkeypatch):
    """A machine with a GPU and four cores. Returns the names of the back ends that were looked for."""
    asked = []
    monkeypatch.setattr(dispatch, "find_backend", lambda name: asked.append(name) or Backend(name))
    monkeypatch.setattr(dispatch, "cpu_count", lambda: 4)
    return asked


def test_a_small_job_does_not_look_for_a_gpu(pretended_gpu):
    assert pick_device("auto", cpu_seconds=1.5) == "cpu"
    assert pick_device("auto", cpu_seconds=20, host_seconds=15) == "cpu"
    assert "cuda" not in pretended_gpu


def test_a_large_job_takes_the_gpu_unless_told_otherwise(pretended_gpu):
    assert pick_device("auto", cpu_seconds=200, host_seconds=15) == "cuda"
    assert pick_device("cpu", cpu_seconds=200) == "cpu"
    assert pick_device("cuda:1", cpu_seconds=0) == "cuda:1"
    with fastrel.use_backend("numba"):
        assert pick_device("auto", cpu_seconds=200) == "cpu"
    with fastrel.use_backend("cuda"):
        assert pick_device("auto", cpu_seconds=0) == "cuda"


def test_importing_loads_nothing_heavy():
    code = "import sys, fastrel; print(*{'torch', 'numba', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
