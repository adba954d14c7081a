"""A sharded MMDCB on a planted graph: each rank's memory, bytes and time, and the quality of the result.

    torchrun --nproc-per-node 4 -m bench.distributed 10000000

No rank makes the whole graph, which is the same for any number of ranks.
"""

import argparse
import hashlib
import time

import numpy as np
import psutil
import torch.distributed as dist

import fastrel
from bench.machine import peak_bytes
from fastrel.distributed import fit_sharded
from fastrel.distributed.group import GroupRanks
from fastrel.distributed.kernel import ShardKernel
from fastrel.distributed.sharded import rank_bytes

N_CHUNKS, MEAN_DEGREE, MIXING = 240, 20, 0.3


def planted_part(n_links, n_groups, chunks):
    """A node's group is its id modulo `n_groups`, so the ids' order is of no help."""
    size, links = 2 * n_links // MEAN_DEGREE // n_groups, []
    for chunk in chunks:
        rng, count = np.random.default_rng(chunk), n_links // N_CHUNKS
        first = rng.integers(n_groups, size=count)
        second = (first + (rng.random(count) < MIXING) * rng.integers(1, n_groups, count)) % n_groups
        links.append(rng.integers(size, size=(count, 2)) * n_groups + np.column_stack([first, second]))
    return np.concatenate(links)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n_links", type=int)
    parser.add_argument("--groups", type=int, default=50)
    parser.add_argument("--sweeps", type=int, default=16)
    arguments = parser.parse_args()
    dist.init_process_group("gloo")
    ranks, calls, run = GroupRanks(None), [], ShardKernel._run

    def measured(kernel, name, **options):
        before = kernel._ranks.bytes_sent, time.process_time()
        run(kernel, name, **options)
        calls.append(
            np.subtract((kernel._ranks.bytes_sent, time.process_time()), before) / options["n_steps"]
        )

    ShardKernel._run = measured
    fit_sharded(fastrel.MMDCB(2, n_sweeps=1), part=planted_part(2400, 2, [ranks.rank]))  # loads the code
    model, shards = fastrel.MMDCB(arguments.groups, n_sweeps=arguments.sweeps, progress=False), []

    def job():
        chunks = range(ranks.rank, N_CHUNKS, ranks.size)
        shards.append(fit_sharded(model, part=planted_part(arguments.n_links, arguments.groups, chunks)))

    idle, started = psutil.Process().memory_info().rss, time.process_time()
    figures = [idle, peak_bytes(job, "cpu"), *calls[-1], time.process_time() - started]
    figures, shard = np.max(ranks.gather(figures), axis=0), shards[0]

    nodes, labels = ranks.collect(shard.nodes_), ranks.collect(shard.labels_)
    if ranks.rank == 0:
        idle, peak, sent, sweep, whole = figures
        nodes, labels = np.concatenate(nodes), np.concatenate(labels)
        estimate = rank_bytes(model, len(nodes), arguments.n_links, arguments.groups, ranks.size)
        print(
            f"{arguments.n_links:,} links on {ranks.size} ranks. The largest rank: {peak / 1e6:,.0f} MB above "
            f"{idle / 1e6:.0f} MB at rest (estimated {estimate / 1e6:,.0f}); a sweep sends {sent / 1e6:.2f} MB "
            f"and takes {sweep:.3f} CPU s; the fit takes {whole:.1f} CPU s. "
            f"NMI {fastrel.metrics.nmi(nodes % arguments.groups, labels):.4f}; "
            f"trace {hashlib.sha256(shard.trace_.to_numpy(float).tobytes()).hexdigest()[:8]}"
        )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
