"""Fits in which every rank holds the whole graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch.distributed as dist

from fastrel.distributed.group import GroupRanks
from fastrel.models.resuming import Resumable

Fitted = TypeVar("Fitted", bound=Resumable)


def fit(model: Fitted, graph: Any, *, group: dist.ProcessGroup | None = None) -> Fitted:
    """Fit `model` on all the ranks of `group` together, and return it. Each ends with the same result.

    `MMDCB` and `MMSB` spread their `n_chains` over the ranks, and equal `model.fit(graph)` in one process.
    `DaRM` trains under DistributedDataParallel. Every rank passes the same options and the same graph.
    """
    ranks = GroupRanks(group)
    with ranks.together():
        if not isinstance(model, Resumable):
            raise TypeError(f"only MMDCB, MMSB and DaRM can be fitted on several ranks, not {model!r}")
        ranks.agree({"the call": "fit"})
        with on_ranks(model, ranks):
            return model.fit(graph)


@contextmanager
def on_ranks(model: Resumable, ranks: GroupRanks) -> Iterator[None]:
    """The model's fits are shared between the ranks, of which the first shows the progress."""
    progress, model._ranks = model.progress, ranks
    model.progress = progress if ranks.rank == 0 else False
    try:
        yield
    finally:
        model.progress = progress
        del model._ranks
