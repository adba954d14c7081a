"""Loop tiling: on a large graph, work on each node goes a run of nodes at a time and stays in the cache."""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from fastrel._backends.aligned import empty_rows
from fastrel.models.darm.settings import row_runs


def in_runs(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Each run's rows of these B × n × width tensors."""
    sizes = [run.stop - run.start for run in row_runs(tensors[0].shape[1])]
    if len(sizes) == 1:
        return iter([tensors])
    return zip(*(tensor.split(sizes, 1) for tensor in tensors), strict=True)


class Workspace:
    """Reuses the memory of whole results. Faulting in fresh pages can cost more than the arithmetic."""

    def __init__(self) -> None:
        self._free: dict[int, list[np.ndarray]] = defaultdict(list)

    def empty(self, like: Tensor, n_rows: int) -> Tensor:
        """Rows as wide as those of `like`."""
        shape = *like.shape[:-2], n_rows, like.shape[-1]
        if not like.is_cpu:  # torch keeps a GPU's memory itself
            return like.new_empty(shape)
        size = math.prod(shape)
        free = self._free[bits := (size - 1).bit_length()]
        cells = free.pop() if free else empty_rows(1 << bits)  # Pages that nothing touches take no memory.
        # A result may outlive the workspace, and must not keep all its memory alive.
        weakref.finalize(rows := cells[:size].reshape(shape), self._give_back, weakref.ref(self), bits, cells)
        return torch.from_numpy(rows)

    @staticmethod
    def _give_back(reference: "weakref.ref[Workspace]", bits: int, cells: np.ndarray) -> None:
        if workspace := reference():
            workspace._free[bits].append(cells)

    def by_runs(self, function: Callable[..., tuple[Tensor, ...]], *tensors: Tensor) -> tuple[Tensor, ...]:
        """`function(*tensors)`, where each node's results follow from its own rows."""
        n_nodes = tensors[0].shape[1]
        runs, results = row_runs(n_nodes), (function(*rows) for rows in in_runs(*tensors))
        if len(runs) == 1:
            return next(results)
        if torch.is_grad_enabled():
            return tuple(torch.cat(parts, 1) for parts in zip(*results, strict=True))
        wholes: tuple[Tensor, ...] = ()
        for run, parts in zip(runs, results, strict=True):
            wholes = wholes or tuple(self.empty(part, n_nodes) for part in parts)
            for whole, part in zip(wholes, parts, strict=True):
                whole[:, run] = part
        return wholes
