"""The inference methods by name: each is an estimator, a stepper and a schedule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from fastrel._backends import pick_device
from fastrel.ops.pairs import Blockmodel, Estimator, PairKernel, State
from fastrel.sampling.fused import FusedSampler
from fastrel.sampling.metropolis import MetropolisSampler
from fastrel.sampling.sampler import Sampler
from fastrel.sampling.schedules import Schedule
from fastrel.sampling.settings import SETTINGS
from fastrel.sampling.variational import VariationalSampler

EVERY_PAIR = Estimator(max_links=2**30, n_non_links=2**30)


class Extent(Protocol):
    """All that the defaults need to know of an adjacency matrix."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def nnz(self) -> int: ...


class Size(NamedTuple):
    """The `Extent` of a matrix that is not at hand."""

    shape: tuple[int, int]
    nnz: int

    @classmethod
    def of(cls, n_nodes: int, n_links: int) -> "Size":
        return cls((n_nodes, n_nodes), 2 * int(n_links))


@dataclass(frozen=True)
class Method:
    build: Callable[[PairKernel, np.random.Generator], Sampler]
    n_sweeps: int  # the base length: sweeps to average on a graph without links
    is_exact: bool = False
    takes_batches: bool = False
    n_arrays: float = 3.3  # its peak memory, in arrays of memberships

    def default_sweeps(self, adjacency: Extent) -> int:
        """More for denser graphs, in which a node's memberships change more slowly."""
        mean_degree = adjacency.nnz / adjacency.shape[0]
        return round(self.n_sweeps * min(1 + mean_degree / SETTINGS.degree_per_length, SETTINGS.max_lengths))

    def device_for(
        self, device: str, adjacency: Extent, model: Blockmodel, n_sweeps: int | None, batch_size: int | None
    ) -> str:
        """`device`, or "cpu" in place of "auto" where a GPU would not end the chain sooner."""
        n_nodes, n_sweeps = adjacency.shape[0], n_sweeps or 40 + self.default_sweeps(adjacency)
        n_partners = n_nodes**2 if self.is_exact else 1.5 * adjacency.nnz + 8 * n_nodes
        width = 2 * model.n_slots or max(model.n_groups, 32)
        sweep = 2.5e-10 * width * (n_partners + n_nodes * (model.n_strength_rows - 1))
        # The fused steppers only launch each step. The others also copy the state there and back.
        on_host = (
            2e-4 * n_nodes / (batch_size or n_nodes) if self.takes_batches else 1e-3 + 3e-9 * n_nodes * width
        )
        return "cpu" if pick_device(device, n_sweeps * sweep, n_sweeps * on_host) == "cpu" else device

    def start(
        self,
        adjacency: sp.csr_array,
        model: Blockmodel,
        state: State,
        rng: np.random.Generator,
        batch_size: int | None = None,
        device: str = "cpu",
    ) -> Sampler:
        estimator = EVERY_PAIR if self.is_exact else Estimator(batch_size=batch_size)
        return self.build(
            PairKernel(adjacency, model, estimator, state, int(rng.integers(2**63)), device), rng
        )


def _fused(stepper: str, size: float, decay: float, n_sweeps: int) -> Method:
    # r and q take half a Newton step, since they all move at once and would overshoot together.
    schedules = Schedule(size, decay), Schedule(0.5, decay)
    return Method(lambda kernel, _: FusedSampler(kernel, stepper, *schedules), n_sweeps, takes_batches=True)


def _metropolis(preconditioned: bool) -> Method:
    return Method(
        lambda kernel, rng: MetropolisSampler(kernel, rng, preconditioned=preconditioned),
        n_sweeps=2000,
        is_exact=True,
        n_arrays=26,
    )


METHODS = {
    "cir": _fused("cir", size=3.0, decay=0.0, n_sweeps=100),
    "sgrld": _fused("sgrld", size=0.0005, decay=0.55, n_sweeps=400),
    "sgld": _fused("sgld", size=0.3, decay=0.55, n_sweeps=400),
    "mala": _metropolis(preconditioned=False),
    "rld": _metropolis(preconditioned=True),
    "svi": Method(
        lambda kernel, _: VariationalSampler(kernel, Schedule(0.7, decay=0.55, delay=20)), 30, n_arrays=10
    ),
}
