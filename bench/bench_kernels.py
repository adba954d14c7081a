"""Forward plus backward of each kernel, beside PyTorch eager and torch.compile on the same threads."""

from contextlib import nullcontext

import pytest
import torch

import fastrel
from bench.batch_cases import KINDS, batched_attention_step, conv_step
from bench.kernel_cases import GatedCase, attention_step, first_layer_step, gated_inputs, gated_step
from bench.machine import floor_seconds
from fastrel._backends import limit_threads
from fastrel._backends.dispatch import find_backend
from fastrel.ops import gated


def large(*values):
    return pytest.param(*values, marks=pytest.mark.large)


PEERS = ["eager", "compile"]
ON_GPU = ["cuda", *PEERS]
SMALL, MIDDLE, MILLION = (19_717, 88_648), (15_000, 200_000), (100_000, 1_000_000)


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
    return {"rounds": 5 if contender in ("cpp", "compile") else 3}


@pytest.mark.parametrize(
    "contender", ["cpp", *map(large, ["recomputing", "cpp-avx2", "numba", "eager"]), "compile"]
)
@pytest.mark.parametrize(
    ("case", "n_threads"),
    [
        (GatedCase(*MILLION, 16, passes="evaluation"), 1),
        large(GatedCase(*MILLION, 16, passes="evaluation"), 2),
        *(large(GatedCase(*MILLION, 16, passes="inference"), count) for count in (1, 2)),
        large(GatedCase(400_000, 4_000_000, 16, "heavy-tailed", "inference"), 1),
        *(large(GatedCase(*MILLION, 64), count) for count in (1, 2)),
        large(GatedCase(*SMALL, 64), 1),
        *(large(GatedCase(*MIDDLE, width), 1) for width in (32, 100, 256)),
        large(GatedCase(115, 1226, 32), 1),
    ],
    ids=lambda x: "-".join(map(str, x[1:])) if isinstance(x, GatedCase) else threads(x).replace(" ", "-"),
)
def test_gated_cpu(compare, contender, case, n_threads):
    with limit_threads(n_threads):
        step = gated_step(contender, "cpu", case)
        compare(
            f"{case}, {threads(n_threads)}", contender, step, **rounds_for(contender, case.n_edges < 100_000)
        )


@pytest.mark.large
@pytest.mark.parametrize("contender", ["cpp", "cpp-avx2", "numba", *PEERS])
def test_first_layer_cpu(compare, contender):
    with limit_threads(1):
        step = first_layer_step(contender, *MIDDLE, 32)
        compare(f"{MIDDLE[1]:,} affine edge states, width 32, 1 thread", contender, step, rounds=5)


@pytest.mark.parametrize("contender", ["cpp", large("cpp-avx2"), large("numba"), "eager", large("compile")])
@pytest.mark.parametrize(
    ("n", "width", "n_threads"),
    [
        (2048, 32, 1),
        *(large(4096, 32, count) for count in (1, 2)),
        *(large(2048, width, 1) for width in (64, 100, 256)),
        large(300, 16, 1),
    ],
)
def test_attention_cpu(compare, contender, n, width, n_threads):
    case = f"n = {n:,}, 4 heads of {width}, {threads(n_threads)}"
    with limit_threads(n_threads):
        step = attention_step(contender, "cpu", n, width)
        compare(case, contender, step, **rounds_for(contender, n < 1000))


@pytest.mark.parametrize("contender", ["fastrel", "padded", "already padded"])
@pytest.mark.parametrize(("n_heads", "width"), [(1, 16), (1, 48), large(4, 16)])
@pytest.mark.parametrize("kind", KINDS)
def test_batched_attention(measure, contender, kind, n_heads, width):
    with limit_threads(1):
        run = batched_attention_step(contender, kind, n_heads, width)
        case = f"128 {kind}, {n_heads} × {width} columns"
        measure(case, contender, run, peer=contender != "fastrel", rounds=9, warmup=2)


@pytest.mark.parametrize("contender", ["fastrel", "PyG", "eager"])
@pytest.mark.parametrize(
    ("kind", "width"), [("molecules", 16), ("molecules", 64), ("communities", 16), large("communities", 64)]
)
def test_gated_conv(measure, contender, kind, width):
    if contender == "PyG":
        pytest.importorskip("torch_geometric")
    with limit_threads(1):
        run = conv_step(contender, kind, width)
        measure(f"128 {kind}, width {width}", contender, run, peer=contender != "fastrel", rounds=9, warmup=2)


@pytest.mark.gpu
@pytest.mark.parametrize("contender", ON_GPU)
@pytest.mark.parametrize(
    ("case", "precision"),
    [
        (GatedCase(*SMALL, 64), "tf32"),
        (GatedCase(250_000, 4_000_000, 64), "float32"),
        *(
            large(GatedCase(1_000_000, 16_000_000, 64, degrees), "tf32")
            for degrees in ("uniform", "heavy-tailed")
        ),
        *(large(GatedCase(250_000, 4_000_000, width), "tf32") for width in (16, 32, 100, 256)),
    ],
    indirect=["precision"],
)
def test_gated_gpu(compare, contender, case, precision):
    step = gated_step(contender, "cuda", case)
    compare(
        f"{case}, {precision}", contender, step, "cuda", rounds=5, repeats=1 if case.n_edges > 100_000 else 50
    )


@pytest.mark.gpu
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
