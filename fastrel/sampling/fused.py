"""Stochastic-gradient MCMC (SCIR, SGRLD and SGLD), whose steps run inside the node-pair kernel."""

import numpy as np
import scipy.sparse as sp

from fastrel.ops.pairs import PairKernel, State
from fastrel.sampling.sampler import Sampler
from fastrel.sampling.schedules import Schedule


class FusedSampler(Sampler):
    """Steps π with `stepper` on one schedule, and all else by preconditioned Langevin on another."""

    def __init__(
        self, kernel: PairKernel, stepper: str, for_memberships: Schedule, for_rest: Schedule
    ) -> None:
        super().__init__(kernel)
        self.stepper, self.schedules = stepper, (for_memberships, for_rest)

    def advance(self, n_sweeps: int, *, averaging: bool) -> np.ndarray:
        kernel = self.kernel
        sweeps = (kernel.n_steps_taken + np.arange(n_sweeps * kernel.n_batches)) / kernel.n_batches
        sizes = np.column_stack([schedule(sweeps) for schedule in self.schedules])
        trace = kernel.steps(self.stepper, sizes, add_to_sums=averaging)
        if averaging:
            self._add_shared(kernel.read("strengths"), kernel.read("degree_prior"))
        return trace.reshape(n_sweeps, kernel.n_batches, -1).mean(axis=1)

    def state(self) -> State:
        return self.kernel.state()

    def take_average(self) -> State:
        memberships, activities = self.kernel.take_sums()
        # Random batches visit some nodes more often than others, and may miss a few.
        visits = memberships.sum(axis=1)
        if (missed := visits == 0).any():
            state = self.state()
            unmoved = sp.diags_array(missed.astype(np.float32)) @ state.memberships
            if sp.issparse(unmoved):
                unmoved.resize(memberships.shape)
            memberships = memberships + unmoved
            activities[missed] = np.exp(state.corrections[missed])
            visits[missed] = 1
        self._add(1, memberships=memberships, activities=activities / visits)
        return super().take_average()
