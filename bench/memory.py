"""Estimates of memory beside measured peaks: python -m bench.memory [WORD ...] [--links N ...]

A job estimates first from its input's size, and again where it learns more. The table has the first estimate
and the highest, over the peak. All count from the memory held at the job's start. The peak is resident
memory, so it covers every library. Linux only.
"""

import argparse
import logging
import tempfile
import warnings
from functools import partial
from pathlib import Path

import psutil
import pyarrow as pa

import fastrel
from bench import inputs
from bench.machine import peak_bytes
from bench.sbm import header, row

SIZES = 200_000, 1_000_000


def fitting(model, shape="plain", **options):
    def prepare(n_links, folder):
        return partial(getattr(fastrel, model)(n_threads=1, **options).fit, inputs.graph(shape, n_links))

    return prepare


def asking(model, shape, ask, **options):
    """A fitted model's first answer, for which it does what it had put off."""
    return lambda *size: partial(ask, fitting(model, shape, **options)(*size)())


def reading(kind):
    return lambda n_links, folder: partial(fastrel.read_graph, **inputs.files(kind, n_links, folder))


def loading(n_links, folder):
    fitting("SBM")(n_links, folder)().save(folder / "model")
    return partial(fastrel.load, folder / "model")


def top(model):
    return model.top_links(1000)


def top_for_each(model):
    return model.top_links(10, nodes=model.nodes_)


JOBS = {
    **{f"read {kind}": reading(kind) for kind in inputs.FILES},
    "load": loading,
    **{f"SBM, {shape}": fitting("SBM", shape) for shape in inputs.SHAPES if shape != "features"},
    "SBM assortative": fitting("SBM", assortative=True),
    "SBM assortative, small groups": fitting("SBM", "small groups", assortative=True),
    "SBM nested": fitting("SBM", nested=True),
    "SBM nested, small groups": fitting("SBM", "small groups", nested=True),
    "SBM 1,000 groups": fitting("SBM", n_groups=1000),
    "SBM Bernoulli": fitting(
        "SBM", n_groups=50, objective="likelihood", distribution="bernoulli", degree_corrected=False
    ),
    "SBM memberships": asking("SBM", "plain", fastrel.SBM.to_frame),
    "SBM memberships, sparse": asking("SBM", "sparse", fastrel.SBM.to_frame, assortative=True),
    **{
        f"LinkPredictor, {shape}": fitting("LinkPredictor", shape)
        for shape in ("plain", "sparse", "directed", "features")
    },
    "top links of SBM": asking("SBM", "plain", top),
    "top links of MMDCB": asking("MMDCB", "plain", top, n_sweeps=4),
    **{
        f"top links of LinkPredictor, {shape}": asking("LinkPredictor", shape, top)
        for shape in ("plain", "sparse", "directed", "features")
    },
    "top links of LinkPredictor, ten a node": asking("LinkPredictor", "plain", top_for_each),
    "MMDCB": fitting("MMDCB", n_sweeps=4),
    "MMDCB 500 groups": fitting("MMDCB", "small groups", n_groups=500, n_sweeps=4),
    "MMSB": fitting("MMSB", n_sweeps=4),
    "MMSB full": fitting("MMSB", assortative=False, n_sweeps=4),
    "DaRM": fitting("DaRM", "features", n_steps=2),
}


class Estimates(logging.Handler):
    def __init__(self):
        super().__init__()
        self.start, self.reached = 0, []

    def emit(self, record):
        _, n_bytes, place = record.args
        if place == "main memory":
            self.reached.append(resident() - self.start + n_bytes)


def resident():
    return psutil.Process().memory_info().rss


def estimate_and_peak(job, n_links, folder):
    log, estimates = logging.getLogger("fastrel.memory"), Estimates()
    with warnings.catch_warnings(action="ignore", category=fastrel.Notice):
        JOBS[job](20_000, folder)()  # loads the code
        run = JOBS[job](n_links, folder)

        def watched():
            estimates.start = resident()
            run()

        pa.default_memory_pool().release_unused()
        log.setLevel(logging.DEBUG)
        log.addHandler(estimates)
        try:
            peak = peak_bytes(watched, "cpu")
        finally:
            log.removeHandler(estimates)
    return estimates.reached[0], max(estimates.reached), peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="only the jobs whose names start with these")
    parser.add_argument("--links", nargs="+", type=int, default=SIZES)
    options = parser.parse_args()
    header(
        "job", *(name for size in options.links for name in (f"{size:,} links: peak MB", "first", "highest"))
    )
    with tempfile.TemporaryDirectory() as folder:
        for job in (job for job in JOBS if job.startswith(tuple(options.words))):
            cells = []
            for n_links in options.links:
                first, highest, peak = estimate_and_peak(job, n_links, Path(folder))
                cells += [f"{peak / 1e6:,.0f}", f"{first / peak:.2f}", f"{highest / peak:.2f}"]
            row(job, *cells)
