"""Training on one graph: with a checkpoint, and on several ranks, where those are asked for."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
import torch.distributed as dist

from fastrel._ranks import Ranks
from fastrel.models.darm.batches import BATCH_NODES, draw_batches
from fastrel.models.darm.encoding import Reader
from fastrel.models.darm.network import Network
from fastrel.models.darm.partitions import TrainingSet
from fastrel.models.darm.partitions.positions import MIN_DIM
from fastrel.models.darm.training import Trainer
from fastrel.storage.checkpoint import Checkpoint

Value = TypeVar("Value")


class Plan(NamedTuple):
    n_layers: int
    n_steps: int
    n_pioneers: int


def on_first_rank(ranks: Ranks, work: Callable[[], Value]) -> Value:
    """Every rank gets the first's result, since different machines may round differently."""
    return ranks.gather(work() if ranks.rank == 0 else None)[0]  # type: ignore[return-value]


def trained_network(
    lessons: TrainingSet,
    reader: Reader,
    plan: Plan,
    ranks: Ranks,
    checkpoint: Checkpoint,
    resumed: dict[str, Any] | None,
    on_step: Callable[[int], Any],
) -> tuple[Network, np.ndarray]:
    """The network, and its bound at each step. Each rank draws batches of its own."""
    start = torch.Generator().manual_seed(int(np.random.default_rng([checkpoint.seed, 1]).integers(2**63)))
    dim, is_weighted = lessons.positions.shape[1], reader.links.scores is not None
    network = Network(dim, 0, plan.n_layers, start, is_weighted).to(reader.device)
    rng = np.random.default_rng([checkpoint.seed, 2, ranks.rank])
    trainer = Trainer(network, reader.whole, plan.n_steps, plan.n_pioneers, int(rng.integers(2**63)))
    where = torch.device("cpu") if reader.whole is None else reader.device
    size = BATCH_NODES if dim > MIN_DIM else BATCH_NODES // 2  # a narrow embedding has few groups to sample
    batches = draw_batches(lessons.partitions, plan.n_steps, rng, where, lessons.trusted, size)
    seeds, losses = rng.integers(2**63, size=plan.n_steps), reader.positions.new_zeros(plan.n_steps)
    if resumed is not None:
        trainer.restore(resumed["trainer"])
        losses = torch.from_numpy(resumed["losses"].copy())
    losses = losses.to(reader.device)
    if ranks.size > 1:
        trainer.loss = _data_parallel(trainer.loss, ranks)

    def state() -> dict[str, Any]:
        return {"lessons": lessons, "trainer": trainer.snapshot(), "losses": losses.cpu().numpy()}

    on_step(trainer.optimizer.n_done)
    for step in range(trainer.optimizer.n_done, plan.n_steps):
        if reader.whole is None:
            subgraph = reader.around(batches[step], plan.n_layers, np.random.default_rng(seeds[step]))
            losses[step] = trainer.step(*subgraph)
        else:
            losses[step] = trainer.step(batches[step])
        on_step(1)
        checkpoint.keep(state)
    checkpoint.save(state)
    return network, -np.mean(ranks.gather(losses.cpu().numpy()), axis=0)


def _data_parallel(loss: Any, ranks: Ranks) -> torch.nn.Module:
    for weight in loss.parameters():
        weight.requires_grad_(weight.numel() > 0)  # an empty one gets no gradient, which would be waited for
    wrapped = torch.nn.parallel.DistributedDataParallel(loss, process_group=ranks.group)
    wrapped.register_comm_hook(ranks, _mean_in_rank_order)
    return wrapped


def _mean_in_rank_order(ranks: Ranks, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    """A ring's order of adding follows the buckets, which change after the first step of each resumed run."""
    parts = [torch.empty_like(bucket.buffer()) for _ in range(ranks.size)]
    work = dist.all_gather(parts, bucket.buffer(), ranks.group, async_op=True)

    def mean(done: torch.futures.Future) -> torch.Tensor:
        done.wait()  # raises if a rank has died
        return reduce(torch.add, parts) / ranks.size

    return work.get_future().then(mean)
