"""Metropolis-within-Gibbs moves for MMDCB's q, r and r's prior, between runs of stochastic-gradient sweeps.

The kernel moves each coordinate by as little as its links would allow if all were informative. That mixes
slowly in three ways, and each has its moves here, on the exact likelihood given the memberships.

- Where σ(q + r_a + r_b) is near 1, links say little about q and r. Single-site steps adapt to that.
- Adding c to all r and taking 2c from all q changes only the few links between communities. So does
  scaling all the logits, where they are saturated. Each is one move.
- The r and their spread s hold each other in place. Scaling them together is the non-centred step of
  ancillarity-sufficiency interweaving (Yu and Meng 2011).
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel.sampling.fused import FusedSampler
from fastrel.sampling.likelihood import (
    Observed,
    Proposals,
    log_likelihood,
    update_corrections,
    update_strengths,
)
from fastrel.sampling.settings import SETTINGS


class Parameters(NamedTuple):
    corrections: np.ndarray  # r
    strengths: np.ndarray  # q
    degree_prior: np.ndarray  # μ, log s


def shift(at: Parameters, step: float) -> tuple[Parameters, float]:
    """Each joint move returns its proposal and the log of its Jacobian. The opposite step undoes it."""
    corrections, strengths, (mean, log_spread) = at
    return Parameters(corrections + step, strengths - 2 * step, np.array([mean + step, log_spread])), 0.0


def scale_logits(at: Parameters, step: float) -> tuple[Parameters, float]:
    (corrections, strengths, (mean, log_spread)), factor = at, np.exp(step)
    moved = Parameters(factor * corrections, factor * strengths, np.array([factor * mean, log_spread + step]))
    return moved, (len(corrections) + len(strengths) + 1) * step


def scale_spread(at: Parameters, step: float) -> tuple[Parameters, float]:
    """It keeps Σ e^r, and so about the number of links between communities."""
    corrections, strengths, (mean, log_spread) = at
    deviations = np.exp(step) * (corrections - mean)
    mean = np.logaddexp.reduce(corrections) - np.logaddexp.reduce(deviations)
    return Parameters(mean + deviations, strengths, np.array([mean, log_spread + step])), len(
        corrections
    ) * step


JOINT_MOVES = (shift, scale_spread, scale_logits)


class InterweavingSampler(FusedSampler):
    """A `FusedSampler` of a degree-corrected model with dense rows, and these moves every few sweeps.

    Step sizes adapt throughout at a falling rate, which leaves the stationary distribution as it is.
    """

    def __init__(self, sampler: FusedSampler, adjacency: sp.csr_array, rng: np.random.Generator) -> None:
        super().__init__(sampler.kernel, sampler.stepper, *sampler.schedules)
        self._linked, self._rng, self._n_moves = adjacency.astype(np.uint8).toarray(), rng, 0
        self._sizes = {
            "corrections": np.array([6.0]),  # in units of 1 / sqrt(degree + 2)
            "strengths": np.ones(self.kernel.model.n_groups),
            "joint": np.array([4.0, 2.0, 2.0]) / np.sqrt(adjacency.shape[0]),
        }

    def advance(self, n_sweeps: int, *, averaging: bool) -> np.ndarray:
        rows = []
        for done in range(0, n_sweeps, SETTINGS.sweeps_per_move):
            rows.append(super().advance(min(SETTINGS.sweeps_per_move, n_sweeps - done), averaging=averaging))
            state = self.state()
            observed = Observed(self._linked, np.ascontiguousarray(state.memberships.T))
            parts = state.corrections, state.strengths[0], state.degree_prior
            moved = self.move(observed, Parameters(*(part.astype(np.float64) for part in parts)))
            self.kernel.load(state._replace(**moved._replace(strengths=moved.strengths[None])._asdict()))
        return np.concatenate(rows)

    def move(self, observed: Observed, at: Parameters) -> Parameters:
        """One round of all the moves. It may change `at`."""
        self._n_moves += 1
        sizes, degrees = self._sizes, self.kernel.degrees
        proposals = self._proposals(sizes["corrections"] / np.sqrt(degrees + 2))
        self._adapt("corrections", update_corrections(observed, *at, proposals) / len(degrees))
        scale, proposals = float(self.kernel.model.strength_prior), self._proposals(sizes["strengths"])
        self._adapt("strengths", update_strengths(observed, at.corrections, at.strengths, scale, proposals))
        here, accepted = self._log_posterior(observed, at), np.zeros(len(JOINT_MOVES))
        for number, (step, threshold) in enumerate(zip(*self._proposals(sizes["joint"]), strict=True)):
            moved, log_jacobian = JOINT_MOVES[number](at, step)
            there = self._log_posterior(observed, moved)
            if there - here + log_jacobian > threshold:
                at, here, accepted[number] = moved, there, 1
        self._adapt("joint", accepted)
        return at

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"moves": (self._sizes, self._n_moves, self._rng.bit_generator.state)}

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot)
        self._sizes, self._n_moves, self._rng.bit_generator.state = snapshot["moves"]

    def _proposals(self, sizes: np.ndarray) -> Proposals:
        return Proposals(
            sizes * self._rng.standard_normal(len(sizes)), -self._rng.exponential(size=len(sizes))
        )

    def _adapt(self, name: str, accepted: Any) -> None:
        """A Robbins-Monro step towards the acceptance rate that suits one dimension."""
        self._sizes[name] = self._sizes[name] * np.exp((accepted - SETTINGS.acceptance) / self._n_moves**0.5)

    def _log_posterior(self, observed: Observed, at: Parameters) -> float:
        model, (corrections, strengths, (mean, log_spread)) = self.kernel.model, at
        if strengths.min() < 0:
            return -np.inf
        squares = ((corrections - mean) ** 2).sum() * np.exp(-2 * log_spread)
        squares += ((strengths / model.strength_prior) ** 2).sum()
        squares += (mean / model.mean_prior) ** 2 + (log_spread / model.spread_prior) ** 2
        return log_likelihood(observed, corrections, strengths) - squares / 2 - len(corrections) * log_spread
