"""DaRM on large generated graphs: python -m bench.darm_scale [NODES ...] [--mixing M]

Each has ten links and 100 features for each node, and 50 groups. Times are CPU seconds on one thread. The
peak is the whole process's, with the graph; the estimate is beside the rise during the fit. Linux only.
"""

import argparse
import logging
import time
from itertools import pairwise

import fastrel
from bench.interrupts import cpu_timer
from bench.machine import peak_bytes
from bench.memory import Estimates, resident
from bench.sbm import header, row
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi


def measure(n_nodes, mixing):
    graph, truth = planted_partition(n_nodes, 50, mixing=mixing, n_features=100)
    model, estimates, ticks = fastrel.DaRM(n_threads=1, device="cpu"), Estimates(), []

    def fit():
        estimates.start = resident()
        ticks.append(time.process_time())
        with cpu_timer(lambda *_: ticks.append(time.process_time()), 0.02, 0.02):
            model.fit(graph)

    log = logging.getLogger("fastrel.memory")
    log.setLevel(logging.DEBUG)
    log.addHandler(estimates)
    rise = peak_bytes(fit, "cpu")
    log.removeHandler(estimates)
    gibibytes = (f"{size / 2**30:.2f}" for size in (estimates.start + rise, rise, max(estimates.reached)))
    wait = max(now - before for before, now in pairwise(ticks))
    found = model.n_groups_, f"{nmi(truth, model.labels_):.4f}", f"{ticks[-1] - ticks[0]:.1f}"
    row(f"{n_nodes:,}", f"{graph.n_edges:,}", *found, *gibibytes, f"{wait:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--mixing", type=float, default=0.3)
    options = parser.parse_args()
    fastrel.train_darm(planted_partition(300, 3, n_features=4)[0], n_steps=1)  # loads the code
    header("nodes", "links", "groups", "NMI", "seconds", "peak GiB", "rise", "estimate", "Ctrl-C waits")
    for n_nodes in options.nodes:
        measure(n_nodes, options.mixing)
