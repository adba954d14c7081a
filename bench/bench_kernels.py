"""Forward plus backward of each kernel, beside PyTorch eager and torch.compile on the same threads."""

from contextlib import nullcontext

import pytest
import torch

import fastrel
from bench.kernel_cases import attention_step, first_layer_step, gated_inputs, gated_step
from bench.machine import floor_seconds
from fastrel._backends import limit_threads
from fastrel._backends.dispatch import find_backend
from fastrel.ops import gated

PEERS = ["eager", "compile"]
ON_CPU = ["cpp", "cpp-avx2", "numba", *PEERS]
ON_GPU = ["cuda", *PEERS]
SMALL, MIDDLE, MILLION = (19_717, 88_648), (15_000, 200_000), (60_000, 1_000_000)
needs_gpu = pytest.mark.skipif(
    "cuda" not in fastrel.backends(), reason="the cuda back end is not usable here"
)


def large(*values):
    return pytest.param(*values, marks=pytest.mark.large)


@pytest.fixture(scope="module", autouse=True)
def free_inputs():
    yield
    gated_inputs.cache_clear()


@pytest.fixture
def precision(request):
    if request.param == "tf32":
        request.getfixturevalue("tf32")
    yield request.param
    torch.cuda.empty_cache()


@pytest.fixture
def compare(measure, monkeypatch):
    def time(case, contender, step, device="cpu", dtype=torch.float32, **options):
        backend = {"recomputing": "cpp"}.get(contender, contender)
        is_ours = contender not in (*PEERS, "softmax")
        if is_ours and not find_backend(backend):
            pytest.skip(f"the {backend} back end is not usable here")
        if contender == "recomputing":  # as when the edge states are large beside the machine's memory
            monkeypatch.setattr(gated, "_memory_of", lambda device: 0)
        floor = floor_seconds(device, step.least_bytes, step.least_flops, dtype)
        memory = step.result_bytes if contender in ("cpp", "cuda", *PEERS) else None
        with fastrel.use_backend(backend) if is_ours else nullcontext():
            options |= {"peer": contender in PEERS, "floor": floor, "memory": memory, "device": device}
            measure(case, contender, step.run, **options)

    return time


def threads(count):
    return "1 thread" if count == 1 else f"{count} threads"


def rounds_for(contender, is_small):
    if is_small:
        return {"rounds": 15}
    if contender == "eager":  # It takes seconds, and has nothing to compile.
        return {"rounds": 2, "warmup": 0}
    return {"rounds": 7 if contender == "cpp" else 3}


@pytest.mark.parametrize("contender", ["cpp", "recomputing", *ON_CPU[1:]])
@pytest.mark.parametrize(
    ("n_nodes", "n_edges", "width", "degrees", "n_threads"),
    [
        (*SMALL, 64, "uniform", 1),
        large(*SMALL, 64, "uniform", 2),
        (*MILLION, 64, "uniform", 1),
        large(*MILLION, 64, "uniform", 2),
        large(*MILLION, 64, "heavy-tailed", 1),
        *(large(*MIDDLE, width, "uniform", 1) for width in (32, 100, 256)),
        large(115, 1226, 32, "uniform", 1),
    ],
)
def test_gated_cpu(compare, contender, n_nodes, n_edges, width, degrees, n_threads):
    case = f"{n_edges:,} {degrees} edges, width {width}, {threads(n_threads)}"
    with limit_threads(n_threads):
        step = gated_step(contender, "cpu", n_nodes, n_edges, width, degrees)
        compare(case, contender, step, **rounds_for(contender, n_edges < 100_000))


@pytest.mark.large
@pytest.mark.parametrize("contender", ON_CPU)
def test_first_layer_cpu(compare, contender):
    with limit_threads(1):
        step = first_layer_step(contender, *MIDDLE, 32)
        compare(f"{MIDDLE[1]:,} affine edge states, width 32, 1 thread", contender, step, rounds=5)


@pytest.mark.parametrize("contender", ON_CPU)
@pytest.mark.parametrize(
    ("n", "width", "n_threads"),
    [
        (4096, 32, 1),
        large(4096, 32, 2),
        *(large(2048, width, 1) for width in (64, 100, 256)),
        large(300, 16, 1),
    ],
)
def test_attention_cpu(compare, contender, n, width, n_threads):
    case = f"n = {n:,}, 4 heads of {width}, {threads(n_threads)}"
    with limit_threads(n_threads):
        step = attention_step(contender, "cpu", n, width)
        compare(case, contender, step, **rounds_for(contender, n < 1000))


@needs_gpu
@pytest.mark.parametrize("contender", ON_GPU)
@pytest.mark.parametrize(
    ("n_nodes", "n_edges", "width", "degrees", "precision"),
    [
        (*SMALL, 64, "uniform", "tf32"),
        (250_000, 4_000_000, 64, "uniform", "float32"),
        large(1_000_000, 16_000_000, 64, "uniform", "tf32"),
        large(1_000_000, 16_000_000, 64, "heavy-tailed", "tf32"),
        *(large(250_000, 4_000_000, width, "uniform", "tf32") for width in (32, 100, 256)),
    ],
    indirect=["precision"],
)
def test_gated_gpu(compare, contender, n_nodes, n_edges, width, degrees, precision):
    case = f"{n_edges:,} {degrees} edges, width {width}, {precision}"
    step = gated_step(contender, "cuda", n_nodes, n_edges, width, degrees)
    compare(case, contender, step, "cuda", rounds=5, repeats=1 if n_edges > 100_000 else 50)


@needs_gpu
@pytest.mark.parametrize("contender", [*ON_GPU, "softmax"])
@pytest.mark.parametrize(
    ("n", "width", "precision"),
    [*((16_384, 32, name) for name in ("float32", "tf32", "bfloat16")), large(8192, 64, "tf32")],
    indirect=["precision"],
)
def test_attention_gpu(compare, contender, n, width, precision):
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    step = attention_step(contender, "cuda", n, width, dtype)
    case = f"n = {n:,}, 4 heads of {width}, {precision}"
    compare(case, contender, step, "cuda", dtype, rounds=5, repeats=10)
