"""Stochastic variational inference for the assortative model."""

from typing import Any

import numpy as np
from scipy.special import digamma, expit, softmax

from fastrel.ops.pairs import PairKernel, State
from fastrel.sampling.sampler import Sampler
from fastrel.sampling.schedules import Schedule


class VariationalSampler(Sampler):
    """Natural-gradient steps on a Gamma factor for each φ, with π = φ / Σφ, and a Beta for each σ(q).

    The non-links' term is taken to first order in φ. A factor's target is then Gamma(a, b), with the a and b
    that the kernel's steppers use, found at the geometric means of the present factors.
    """

    def __init__(self, kernel: PairKernel, schedule: Schedule) -> None:
        super().__init__(kernel)
        self._schedule = schedule
        model, degrees = kernel.model, kernel.degrees[:, None].astype(np.float32)
        self._totals = model.n_groups * model.alpha + degrees + 1
        self._factors = self._targets(kernel.state())[0]

    def advance(self, n_sweeps: int, *, averaging: bool) -> np.ndarray:
        trace = []
        for _ in range(n_sweeps):
            shapes, rates, links, non_links = self._factors
            # At e^-40 an entry is as good as zero, and smaller ones would slow the arithmetic.
            memberships = softmax(np.maximum(digamma(shapes), -40) - np.log(rates), axis=1)
            geometric = self._with(memberships, digamma(links) - digamma(non_links))
            size = float(self._schedule(self.kernel.n_steps_taken))
            targets, row = self._targets(geometric)
            for factor, target in zip(self._factors, targets, strict=True):
                factor += size * (target - factor)
            trace.append(row)
        if averaging:
            self._add_state(self.state())
        return np.array(trace)

    def state(self) -> State:
        """The factors' means."""
        shapes, rates, links, non_links = self._factors
        phi = shapes / rates
        return self._with(phi / phi.sum(axis=1, keepdims=True), np.log(links / non_links))

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"factors": self._factors}

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot)
        self._factors = snapshot["factors"]

    def _with(self, memberships: np.ndarray, strengths: np.ndarray) -> State:
        return State(memberships, np.zeros(len(memberships)), strengths, np.zeros(2))

    def _targets(self, state: State) -> tuple[list[np.ndarray], np.ndarray]:
        model = self.kernel.model
        self.kernel.load(state)
        found = self.kernel.gradient()
        # With L links and M non-links in a community, q's gradient is (L + η)(1 - β) - (M + 1) β.
        link = expit(state.strengths.astype(np.float64))
        links = (found.strengths + found.non_link_slopes + link) / (1 - link)
        return [
            model.alpha + np.maximum(found.counts, 0),
            np.maximum(1 + (found.rates - 1) / self._totals, 0.1),  # a Gamma's rate must stay positive
            np.maximum(links, model.strength_prior),
            np.maximum(found.non_link_slopes / link, 0) + 1,
        ], found.trace
