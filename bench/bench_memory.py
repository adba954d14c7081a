"""No job takes more memory than it asks for, nor asks for much over twice what it takes."""

import pytest

from bench.memory import JOBS, SIZES, estimate_and_peak

QUICK = "read weighted", "read names", "load", "SBM, plain", "SBM nested, small groups", "MMDCB"
PAGE, ARENAS = 2**21, 16e6  # what the allocators may add, or have to spare
CASES = [
    pytest.param(job, size, marks=() if job in QUICK and size == SIZES[0] else pytest.mark.large)
    for job in JOBS
    for size in SIZES
]


@pytest.mark.parametrize(("job", "n_links"), CASES)
def test_estimate(benchmark, tmp_path, job, n_links):
    benchmark.group = "estimates of memory"
    _, estimate, peak = benchmark.pedantic(estimate_and_peak, (job, n_links, tmp_path), rounds=1)
    benchmark.extra_info |= {"estimate": estimate, "peak": peak}
    assert peak - PAGE <= estimate <= 2.2 * peak + ARENAS
