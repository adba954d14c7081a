import pytest

import fastrel
from bench.graphs import DATA_DIR
from fastrel._backends.dispatch import find_backend


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also run the benchmarks marked large")


def pytest_collection_modifyitems(config, items):
    """Leaves out what was not asked for. Skipping it would bury the results under a line for each."""
    wants_benchmarks = config.getoption("benchmark_only")

    def is_wanted(item):
        if ("benchmark" in getattr(item, "fixturenames", ())) != wants_benchmarks:
            return False
        if item.get_closest_marker("large") and not config.getoption("--large"):
            return False
        return not item.get_closest_marker("gpu") or "cuda" in fastrel.backends()

    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def data_dir():
    if not DATA_DIR.is_dir():
        pytest.skip(f"no public graphs in {DATA_DIR}: set FASTREL_DATA")
    return DATA_DIR


@pytest.fixture(params=["cuda", "cpp", "cpp-avx2", "cpp-baseline", "cuda-host", "numba"])
def backend(request):
    """Runs the test on each implementation of the kernels; tensors go on `backend.device_type`."""
    found = find_backend(request.param)
    if found is None:
        pytest.skip(f"the {request.param} back end is not usable here")
    with fastrel.use_backend(request.param):
        yield found


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Runs the test on the best back end of each device."""
    if request.param == "cuda" and "cuda" not in fastrel.backends():
        pytest.skip("the cuda back end is not usable here")
    return request.param


@pytest.fixture
def tf32():
    """Lets float32 products on a GPU round their operands to TF32."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = True
    yield
    torch.backends.cuda.matmul.allow_tf32 = False
