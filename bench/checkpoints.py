"""What a checkpoint costs, and a fit that is killed at random moments.

python -m bench.checkpoints 1000000
"""

import argparse
import multiprocessing
import os
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import fastrel
from fastrel.storage.checkpoint import Checkpoint


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n_links", type=int)
    parser.add_argument("--sweeps", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fastrel.Notice)
    graph, _ = fastrel.datasets.planted_partition(arguments.n_links // 10, 50)
    writes, save = [], Checkpoint.save

    def timed_save(checkpoint, state):
        started = time.perf_counter()
        save(checkpoint, state)
        writes.append((time.perf_counter() - started, os.path.getsize(model.checkpoint)))

    with tempfile.TemporaryDirectory() as folder:
        model = fastrel.MMDCB(50, n_sweeps=arguments.sweeps, n_threads=1, checkpoint=Path(folder, "fit"))
        Checkpoint.save, started = timed_save, time.perf_counter()
        expected = model.fit(graph).memberships_
        Checkpoint.save, whole = save, time.perf_counter() - started
        seconds, sizes = np.transpose(writes)
        print(
            f"{len(writes)} writes of up to {sizes.max() / 1e6:.0f} MB took {seconds.sum():.2f} s "
            f"of {whole:.1f} s: {seconds.sum() / whole:.1%}"
        )
        model.checkpoint.unlink()
        rng, n_kills = np.random.default_rng(0), 0
        while True:
            process = multiprocessing.get_context("fork").Process(target=model.fit, args=(graph,))
            process.start()
            process.join(rng.uniform(0.1, 0.4) * whole)
            process.kill()
            process.join()
            if process.exitcode >= 0:
                break
            n_kills += 1
        same = np.array_equal(model.fit(graph).memberships_, expected)
        print(
            f"after {n_kills} kills: status {process.exitcode}, same bits {same}, files {os.listdir(folder)}"
        )


if __name__ == "__main__":
    main()
