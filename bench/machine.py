"""What this machine can do, and what a call takes of it: floors and peak memory."""

import ctypes
import gc
import re
import timeit
from functools import cache, reduce
from pathlib import Path

import torch
from llvmlite import binding, ir
from numba import float32, njit
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function
from numba.extending import intrinsic

from fastrel._backends import n_threads
from fastrel._backends.threads import map_threads

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
N_CHAINS = 12  # enough independent sums to hide an FMA's latency, and few enough for AVX2's registers


def floor_seconds(device, n_bytes=0, n_flops=0, dtype=torch.float32):
    """The least time to move `n_bytes` and to do `n_flops`, on the threads and in the precision now set."""
    threads, tf32 = n_threads(), torch.backends.cuda.matmul.allow_tf32
    peak = fma_peak(threads) if device == "cpu" else product_peak(dtype, tf32)
    return max(n_bytes / bandwidth(device, threads), n_flops / peak)


@cache
def bandwidth(device, threads):
    """Bytes read plus bytes written in a second, by a copy of far more than the caches hold."""
    source, target = (torch.ones(1 << 27, device=device) for _ in range(2))
    return 2 * source.nbytes / fastest(lambda: target.copy_(source), device)


def fma_peak(threads):
    """Operations in a second, by the widest FMA instructions on registers alone. Not cached: clocks drift."""
    n_steps = 4 * 10**6
    seconds = fastest(lambda: map_threads(_spin, [n_steps] * threads), "cpu")
    return 2 * LANES * N_CHAINS * n_steps * threads / seconds


@cache
def product_peak(dtype, tf32):
    """Operations in a second, by a large cuBLAS product."""
    square = torch.randn(8192, 8192, device="cuda", dtype=dtype)
    return 2 * len(square) ** 3 / fastest(lambda: square @ square, "cuda")


def fastest(run, device):
    return min(timeit.repeat(finished(run, device), number=1, repeat=8))


def finished(run, device, repeats=1):
    """`run`, repeated, and then waiting for the device."""

    def wait():
        for _ in range(repeats):
            run()
        if device == "cuda":
            torch.cuda.synchronize()

    return wait


def peak_bytes(run, device):
    """How far memory rises during `run()`. On the CPU that is resident memory, so it counts every library."""
    gc.collect()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed pages that still count as resident
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _high_water_mark()
    run()
    return _high_water_mark() - before


def _high_water_mark():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@intrinsic
def _fma_chains(_, count):
    # In LLVM's terms, since a compiler left to itself picks narrower vectors or keeps the sums in memory.
    def generate(context, builder, signature, arguments):
        vector = ir.VectorType(ir.FloatType(), LANES)
        kind = ir.FunctionType(vector, [vector] * 3)
        fma = get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        factor = vector([0.75] * LANES)
        sums = [
            alloca_once_value(builder, vector([4.0 + chain + lane / 32 for lane in range(LANES)]))
            for chain in range(N_CHAINS)
        ]
        with for_range(builder, arguments[0]):
            for total in sums:
                builder.store(builder.call(fma, [builder.load(total), factor, factor]), total)
        result = reduce(builder.fadd, map(builder.load, sums))
        lanes = [builder.extract_element(result, ir.IntType(32)(lane)) for lane in range(LANES)]
        return reduce(builder.fadd, lanes)

    return float32(count), generate


@njit(nogil=True)
def _spin(n_steps):
    return _fma_chains(n_steps)
