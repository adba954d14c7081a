"""Time and peak memory from a million links to a hundred million: python -m bench.scale

Each step runs in a new process on one thread, and reads the graph from a file of shuffled rows. Seconds are
the CPU's, for the step alone. The peak is the whole process's, with the interpreter and the graph.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import fastrel
from bench.sbm import header, row, timed
from fastrel.datasets import planted_partition

N_GROUPS, N_SWEEPS = 50, 4


def write(stem, n_links):
    graph, truth = planted_partition(n_links // 10, N_GROUPS, mean_degree=20, mixing=0.3, random_state=7)
    rng = np.random.default_rng(0)
    rows = graph.links.take(rng.permutation(graph.n_edges), axis=0)
    np.save(f"{stem}.npy", rows)
    pyarrow.parquet.write_table(pa.table({"source": rows[:, 0], "target": rows[:, 1]}), f"{stem}.parquet")
    np.save(f"{stem}.truth.npy", truth)


def read(path):
    graph, seconds = timed(fastrel.read_graph, path)
    return seconds, f"{graph.n_nodes:,} nodes, {graph.n_edges:,} links"


def fit(model, stem):
    model.fit(planted_partition()[0])  # compiles, or loads from the cache
    graph = fastrel.read_graph(f"{stem}.npy")
    _, seconds = timed(model.fit, graph)
    score = fastrel.metrics.nmi(np.load(f"{stem}.truth.npy")[graph.nodes], model.labels_)
    return seconds, f"{model.n_groups_} groups, NMI {score:.4f}"


def sweep(stem):
    ticks = []

    class Timed(fastrel.MMDCB):
        def _progress(self, *arguments, **options):
            bar = super()._progress(*arguments, **options)
            bar.update = lambda count=1: ticks.append((time.process_time(), count))
            return bar

    seconds, result = fit(Timed(n_sweeps=N_SWEEPS, n_threads=1, device="cpu", progress=False), stem)
    (before, _), (after, count) = ticks[-2:]
    return seconds, f"{result}; {(after - before) / count:.3g} s a sweep"


STEPS = {
    "parquet": lambda stem: read(f"{stem}.parquet"),
    "npy": lambda stem: read(f"{stem}.npy"),
    "sbm": lambda stem: fit(fastrel.SBM(n_threads=1, progress=False), stem),
    "mmdcb": sweep,
}


def run_here(step, stem, n_links):
    pa.set_cpu_count(1)
    result = write(stem, int(n_links)) if step == "write" else STEPS[step](stem)
    unit = 1 if sys.platform == "darwin" else 1024
    print(json.dumps([result, unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]))


def run_apart(*arguments):
    code = "import sys; from bench.scale import run_here; run_here(*sys.argv[1:])"
    return json.loads(subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", nargs="+", type=int, default=[10**6, 10**7, 10**8])
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--folder", type=Path, help="keeps the files, 24 bytes a link, for another run")
    options = parser.parse_args()
    header("links", "step", "seconds", "peak GB", "result")
    with tempfile.TemporaryDirectory() as scratch:
        for n_links in options.links:
            stem = Path(options.folder or scratch) / f"planted-{n_links}"
            if not Path(f"{stem}.truth.npy").exists():
                run_apart("write", stem, n_links)
            for step in options.steps:
                (seconds, result), peak = run_apart(step, stem, n_links)
                row(f"{n_links:,}", step, f"{seconds:.3g}", f"{peak / 1e9:.2f}", result)
