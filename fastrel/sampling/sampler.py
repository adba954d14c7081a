"""The base class of the samplers, with their running posterior means."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from fastrel.ops.pairs import PairKernel, State


class Sampler:
    """Moves a state, and keeps its running mean."""

    def __init__(self, kernel: PairKernel) -> None:
        self.kernel = kernel
        self._sums: dict[str, tuple[Any, int]] = {}

    def advance(self, n_sweeps: int, *, averaging: bool) -> np.ndarray:
        """Run some sweeps, and return a row of the trace for each. Burn-in is the time before averaging."""
        raise NotImplementedError

    def state(self) -> State:
        raise NotImplementedError

    def snapshot(self) -> dict[str, Any]:
        """All that has changed since the start, in the form that a checkpoint takes."""
        return {"kernel": self.kernel.snapshot(), "sums": self._sums}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Take up a snapshot of a sampler that was started as this one just was."""
        self.kernel.restore(snapshot["kernel"])
        self._sums = snapshot["sums"]

    def take_average(self) -> State:
        """The mean state since the last call. r is that of the mean e^r, which link probabilities follow."""
        memberships, _ = self._sums.pop("memberships")
        means = {name: sums / count for name, (sums, count) in self._sums.items()}
        self._sums, totals = {}, memberships.sum(axis=1)
        if sp.issparse(memberships):
            memberships.data /= totals.repeat(np.diff(memberships.indptr))
            memberships = memberships[:, : self.kernel.model.n_groups]
        else:
            memberships /= totals[:, None]
        strengths = means["strengths"] if self.kernel.model.has_corrections else logit(means["strengths"])
        corrections = np.log(means["activities"])
        return State(
            memberships.astype(np.float32, copy=False), corrections, strengths, means["degree_prior"]
        )

    def _add(self, count: int, **sums: Any) -> None:
        for name, values in sums.items():
            before, n_before = self._sums.get(name, (None, 0))
            self._sums[name] = values if before is None else before + values, n_before + count

    def _add_shared(self, strengths: np.ndarray, degree_prior: np.ndarray) -> None:
        strengths = strengths.astype(np.float64)
        scaled = strengths if self.kernel.model.has_corrections else expit(strengths)
        self._add(1, strengths=scaled, degree_prior=degree_prior)

    def _add_state(self, state: State) -> None:
        self._add(1, memberships=state.memberships.copy(), activities=np.exp(state.corrections))
        self._add_shared(state.strengths, state.degree_prior)
