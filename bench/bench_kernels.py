"""Forward plus backward of each kernel, beside PyTorch eager and torch.compile on the same threads."""

from contextlib import nullcontext

import pytest
import torch

import fastrel
from bench.kernel_cases import attention_step, gated_inputs, gated_step
from bench.machine import floor_seconds
from fastrel._backends import limit_threads
from fastrel._backends.dispatch import find_backend

PEERS = ["eager", "compile"]
ON_CPU = ["cpp", "cpp-avx2", "numba", *PEERS]
ON_GPU = ["cuda", *PEERS]
SMALL, MIDDLE, MILLION = (19_717, 88_648), (20_000, 300_000), (60_000, 1_000_000)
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


def compare(measure, case, contender, step, device="cpu", dtype=torch.float32, **options):
    is_ours = contender not in (*PEERS, "softmax")
    if is_ours and not find_backend(contender):
        pytest.skip(f"the {contender} back end is not usable here")
    with fastrel.use_backend(contender) if is_ours else nullcontext():
        floor = floor_seconds(device, step.least_bytes, step.least_flops, dtype)
        options |= {"peer": contender in PEERS, "floor": floor, "memory": step.result_bytes, "device": device}
        measure(case, contender, step.run, **options)


def threads(count):
    return "1 thread" if count == 1 else f"{count} threads"


@pytest.mark.parametrize("contender", ON_CPU)
@pytest.mark.parametrize(
    ("n_nodes", "n_edges", "width", "degrees", "n_threads"),
    [
        (*SMALL, 64, "uniform", 1),
        large(*SMALL, 64, "uniform", 2),
        (*MILLION, 64, "uniform", 1),
        large(*MILLION, 64, "uniform", 2),
        large(*MILLION, 64, "heavy-tailed", 1),
        *(large(*MIDDLE, width, "uniform", 1) for width in (32, 100, 256)),
    ],
)
def test_gated_cpu(measure, contender, n_nodes, n_edges, width, degrees, n_threads):
    case = f"{n_edges:,} {degrees} edges, width {width}, {threads(n_threads)}"
    rounds = 15 if n_edges < 100_000 else 3 if contender in ("eager", "numba") else 5
    with limit_threads(n_threads):
        step = gated_step(contender, "cpu", n_nodes, n_edges, width, degrees)
        compare(measure, case, contender, step, rounds=rounds)


@pytest.mark.parametrize("contender", [*ON_CPU, "softmax"])
@pytest.mark.parametrize(
    ("n", "width", "n_threads"),
    [
        (4096, 32, 1),
        large(4096, 32, 2),
        *(large(2048, width, 1) for width in (64, 100, 256)),
        large(300, 16, 1),
    ],
)
def test_attention_cpu(measure, contender, n, width, n_threads):
    case = f"n = {n:,}, 4 heads of {width}, {threads(n_threads)}"
    with limit_threads(n_threads):
        step = attention_step(contender, "cpu", n, width)
        compare(measure, case, contender, step, rounds=3 if n > 1000 else 50)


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
def test_gated_gpu(measure, contender, n_nodes, n_edges, width, degrees, precision):
    case = f"{n_edges:,} {degrees} edges, width {width}, {precision}"
    step = gated_step(contender, "cuda", n_nodes, n_edges, width, degrees)
    compare(measure, case, contender, step, "cuda", rounds=5, repeats=1 if n_edges > 100_000 else 50)


@needs_gpu
@pytest.mark.parametrize("contender", [*ON_GPU, "softmax"])
@pytest.mark.parametrize(
    ("n", "width", "precision"),
    [*((16_384, 32, name) for name in ("float32", "tf32", "bfloat16")), large(8192, 64, "tf32")],
    indirect=["precision"],
)
def test_attention_gpu(measure, contender, n, width, precision):
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    step = attention_step(contender, "cuda", n, width, dtype)
    case = f"n = {n:,}, 4 heads of {width}, {precision}"
    compare(measure, case, contender, step, "cuda", dtype, rounds=5, repeats=10)
