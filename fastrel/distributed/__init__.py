"""Fits on several processes or machines, over the caller's torch.distributed process group."""

from fastrel.distributed.replicas import fit
from fastrel.distributed.shard import Shard
from fastrel.distributed.sharded import fit_sharded

__all__ = ["Shard", "fit", "fit_sharded"]
