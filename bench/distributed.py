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
from bench.graphs import load_graph
from bench.machine import peak_bytes
from fastrel import metrics
from fastrel.distributed import fit_sharded, start
from fastrel.distributed.group import GroupRanks
from fastrel.distributed.kernel import ShardKernel
from fastrel.distributed.sharded import rank_bytes
from fastrel.models.mixed.base import plan_of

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


def planted(n_links, n_groups, n_sweeps):
    ranks, calls, run = GroupRanks(None), [], ShardKernel._run

    def measured(kernel, name, **options):
        before = kernel._ranks.bytes_sent, time.process_time()
        run(kernel, name, **options)
        calls.append(
            np.subtract((kernel._ranks.bytes_sent, time.process_time()), before) / options["n_steps"]
        )

    ShardKernel._run = measured
    fit_sharded(fastrel.MMDCB(2, n_sweeps=1), part=planted_part(2400, 2, [ranks.rank]))  # loads the code
    model, shards = fastrel.MMDCB(n_groups, n_sweeps=n_sweeps, progress=False), []

    def job():
        chunks = range(ranks.rank, N_CHUNKS, ranks.size)
        shards.append(fit_sharded(model, part=planted_part(n_links, n_groups, chunks)))

    idle, started = psutil.Process().memory_info().rss, time.process_time()
    figures = [idle, peak_bytes(job, "cpu"), *calls[-1], time.process_time() - started]
    figures, shard = np.max(ranks.gather(figures), axis=0), shards[0]

    nodes, labels = ranks.collect(shard.nodes_), ranks.collect(shard.labels_)
    if ranks.rank == 0:
        idle, peak, sent, sweep, whole = figures
        nodes, labels = np.concatenate(nodes), np.concatenate(labels)
        estimate = rank_bytes(plan_of(model), shard._model, len(nodes), n_links, ranks.size)
        print(
            f"{n_links:,} links on {ranks.size} ranks. The largest rank: {peak / 1e6:,.0f} MB above "
            f"{idle / 1e6:.0f} MB at rest (estimated {estimate / 1e6:,.0f}); "
            f"a sweep sends {sent / 1e6:.2f} MB and takes {sweep:.3f} CPU s; "
            f"the fit takes {whole:.1f} CPU s. NMI {metrics.nmi(nodes % n_groups, labels):.4f}; "
            f"trace {hashlib.sha256(shard.trace_.to_numpy(float).tobytes()).hexdigest()[:8]}"
        )


def starts():
    """The usual start, against one for which the first rank may hold a tenth of the links."""
    for name in "ca-hepth", "ca-hepph", "amazon-photo":
        split = fastrel.split_links(load_graph(name)[0])
        for start.MOST_GATHERED in split.train.n_edges, split.train.n_edges // 10:
            if model := fit_sharded(fastrel.MMDCB(50, progress=False), part=split.train).gather():
                scored = split.test_labels, model.predict_links(split.test_pairs)
                print(
                    f"{name}, up to {start.MOST_GATHERED:,} links gathered: "
                    f"perplexity {metrics.perplexity(*scored):.2f}, AUC {metrics.auc(*scored):.3f}"
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", help="a number of links, or 'starts'")
    parser.add_argument("--groups", type=int, default=50)
    parser.add_argument("--sweeps", type=int, default=8)
    arguments = parser.parse_args()
    dist.init_process_group("gloo")
    starts() if arguments.job == "starts" else planted(int(arguments.job), arguments.groups, arguments.sweeps)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
