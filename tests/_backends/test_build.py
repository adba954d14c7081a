"""What the build does with an nvcc that it cannot use."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pybind11 = pytest.importorskip("pybind11")
pytestmark = pytest.mark.skipif(
    not (shutil.which("cmake") and shutil.which("c++")), reason="needs a compiler"
)


@pytest.mark.parametrize(("version", "cause"), [("11.2", "is version 11.2"), ("12.4", "cannot compile")])
def test_an_unusable_nvcc_leaves_a_cpu_build_and_a_warning(tmp_path, monkeypatch, version, cause):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text(f'#!/bin/sh\necho "Cuda compilation tools, release {version}"\n[ "$1" = --version ]\n')
    nvcc.chmod(0o755)
    monkeypatch.setenv("CUDACXX", str(nvcc))

    def configure(choice):
        options = {
            "FASTREL_CUDA": choice,
            "Python_EXECUTABLE": sys.executable,
            "pybind11_DIR": pybind11.get_cmake_dir(),
        }
        command = ["cmake", "-S", Path(__file__).parents[2], "-B", tmp_path / "build"]
        done = subprocess.run(
            [*command, *(f"-D{name}={x}" for name, x in options.items())], capture_output=True, text=True
        )
        return done.returncode, " ".join(done.stderr.split())

    status, messages = configure("AUTO")
    assert status == 0
    assert "CPU alone" in messages and cause in messages
    assert (tmp_path / "build/CMakeFiles/_cpp_baseline.dir").exists()
    assert not (tmp_path / "build/CMakeFiles/_cuda.dir").exists()
    status, messages = configure("ON")
    assert status != 0 and cause in messages
