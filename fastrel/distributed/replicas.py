"""Data-parallel fits, in which every rank holds the whole graph."""

from typing import Any, TypeVar

import torch.distributed as dist

from fastrel.distributed.group import GroupRanks
from fastrel.models.resuming import Resumable, shared_between

Fitted = TypeVar("Fitted", bound=Resumable)


def fit(model: Fitted, graph: Any, *, group: dist.ProcessGroup | None = None) -> Fitted:
    """Fit `model` on all the ranks of `group` together, and return it. Each ends with the same result.

    `MMDCB` and `MMSB` spread their `n_chains` over the ranks, and equal `model.fit(graph)` in one process.
    `DaRM` pools the gradients of its training steps. Every rank passes the same options and the same graph.
    """
    ranks = GroupRanks(group)
    with ranks.together():
        if not isinstance(model, Resumable):
            raise TypeError(f"only MMDCB, MMSB and DaRM can be fitted on several ranks, not {model!r}")
        ranks.agree({"the call": "fit"})
        with shared_between(model, ranks):
            return model.fit(graph)
