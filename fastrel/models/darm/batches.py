"""The nodes and groups of each training step, drawn ahead so that no step waits for the host."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastrel.models.darm.partitions.clustering import compact

BATCH_NODES = 384
BATCH_GROUPS = 8


class Batch(NamedTuple):
    nodes: Tensor  # n positions, sorted by the turn at which their group is peeled
    bounds: Tensor  # 2S + 2 offsets into them: 0, the start and stop of each of S groups, n
    anchors: Tensor  # for each of the S groups, the place of one member


def draw_batches(
    partitions: np.ndarray,
    n_steps: int,
    rng: np.random.Generator,
    device: torch.device,
    among: np.ndarray | None = None,
    size: int = BATCH_NODES,
) -> list[Batch]:
    """Each step takes one partition, in turn, and draws `size` of the nodes `among`, or of all."""
    among = np.arange(partitions.shape[1]) if among is None else among
    seen, batches = [compact(labels[among]) for labels in partitions], []
    for step in range(n_steps):
        nodes, bounds, anchors = _draw(seen[step % len(seen)], size, rng)
        parts = (
            torch.as_tensor(part, dtype=torch.int64, device=device)
            for part in (among[nodes], bounds, anchors)
        )
        batches.append(Batch(*parts))
    return batches


def _draw(
    labels: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sizes = np.bincount(labels)
    # Peeling the group of a uniformly drawn node each time gives this size-biased order.
    turns = np.argsort(np.argsort(rng.exponential(size=len(sizes)) / sizes))
    scored = np.argsort(rng.exponential(size=len(sizes)) / np.sqrt(sizes))[:BATCH_GROUPS]
    scored = scored[np.argsort(turns[scored])]

    # Half the sample comes from the scored groups, or with many groups they would have no members in it.
    weights = np.full(len(sizes), 1 / len(labels))
    weights[scored] += 1 / sizes[scored].sum()
    keys = rng.exponential(size=len(labels)) / weights[labels]
    anchors = np.array([rng.choice(np.flatnonzero(labels == group)) for group in scored])
    keys[anchors] = -1
    n_nodes = min(size, len(labels))
    nodes = np.sort(np.argpartition(keys, n_nodes - 1)[:n_nodes])
    nodes = nodes[np.argsort(turns[labels[nodes]], kind="stable")]

    runs = np.searchsorted(turns[labels[nodes]], turns[scored, None] + [0, 1])
    return nodes, np.r_[0, runs.ravel(), n_nodes], (nodes == anchors[:, None]).argmax(axis=1)
