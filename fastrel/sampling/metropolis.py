"""Langevin proposals from exact gradients, with a Metropolis test: MALA, and its preconditioned form RLD."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_expit, log_softmax, softmax

from fastrel.ops.pairs import PairKernel, State
from fastrel.sampling.sampler import Sampler

_BEST_ACCEPTANCE = 0.574  # Roberts and Rosenthal 1998


class Point(NamedTuple):
    position: np.ndarray
    state: State
    log_density: float
    gradient: np.ndarray
    metric: np.ndarray
    trace: np.ndarray


class MetropolisSampler(Sampler):
    """Moves all parameters at once: log φ, with φ ~ Gamma(α) and π = φ / Σφ, then q, r, μ and log s.

    The kernel's estimator must cover every pair. The step size adapts during burn-in, and is then fixed.
    """

    def __init__(self, kernel: PairKernel, rng: np.random.Generator, *, preconditioned: bool) -> None:
        super().__init__(kernel)
        self._rng, self._preconditioned = rng, preconditioned
        model, start = kernel.model, kernel.state()
        # Short steps would take very long to spread the unused entries of log φ over their range of 1/α.
        shapes = model.alpha + start.memberships * kernel.degrees[:, None]
        log_phi = np.log(rng.gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
        self._free = np.triu(np.ones(start.strengths.shape, dtype=bool))
        parts = [
            log_softmax(log_phi, axis=1).ravel(),
            start.strengths[self._free],
        ]
        parts += [start.corrections, start.degree_prior] if model.has_corrections else []
        self._bounds = np.cumsum([start.memberships.size, self._free.sum(), len(start.corrections)])
        self._point = self._evaluate(np.concatenate(parts, dtype=np.float64))
        self._size, self._n_adapted = 1e-3, 0

    def advance(self, n_sweeps: int, *, averaging: bool) -> np.ndarray:
        trace = []
        for _ in range(n_sweeps):
            acceptance = self._step()
            trace.append(self._point.trace)
            if averaging:
                self._add_state(self._point.state)
            else:
                self._n_adapted += 1
                self._size *= np.exp((acceptance - _BEST_ACCEPTANCE) / self._n_adapted**0.3)
        return np.array(trace)

    def state(self) -> State:
        return self._point.state

    def snapshot(self) -> dict[str, Any]:
        adapted = self._size, self._n_adapted
        return super().snapshot() | {
            "point": self._point,
            "adapted": adapted,
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot)
        position, state, *rest = snapshot["point"]
        self._point = Point(position, State(*state), *rest)
        (self._size, self._n_adapted), self._rng.bit_generator.state = snapshot["adapted"], snapshot["rng"]

    def _step(self) -> float:
        here = self._point
        noise = self._rng.standard_normal(len(here.position)) * np.sqrt(2 * self._size / here.metric)
        with np.errstate(all="ignore"):  # a proposal that overflows is rejected
            there = self._evaluate(self._centre(here) + noise)
            log_ratio = there.log_density - here.log_density
            log_ratio += self._log_proposal(there, here) - self._log_proposal(here, there)
        acceptance = np.exp(min(log_ratio, 0)) if np.isfinite(log_ratio) else 0.0
        if self._rng.random() < acceptance:
            self._point = there
        return acceptance

    def _centre(self, point: Point) -> np.ndarray:
        return point.position + self._size * point.gradient / point.metric

    def _log_proposal(self, origin: Point, target: Point) -> float:
        squares = origin.metric * (target.position - self._centre(origin)) ** 2
        return np.log(origin.metric).sum() / 2 - squares.sum() / (4 * self._size)

    def _evaluate(self, position: np.ndarray) -> Point:
        model, degrees = self.kernel.model, self.kernel.degrees
        log_phi, free_strengths, corrections, degree_prior = np.split(position, self._bounds)
        log_phi = log_phi.reshape(len(degrees), model.n_groups)
        phi, memberships = np.exp(log_phi), softmax(log_phi, axis=1)
        strengths = np.zeros(self._free.shape)
        if model.has_corrections:  # q = |x| for a normal x is half-normal, and x needs no boundary
            strengths[self._free] = np.abs(free_strengths)
        else:
            strengths[self._free] = free_strengths
            corrections, degree_prior = np.zeros(len(degrees)), np.zeros(2)
        if model.likelihood == "full":
            strengths = np.where(self._free, strengths, strengths.T)
        state = State(memberships, corrections, strengths, degree_prior)
        self.kernel.load(state)
        found = self.kernel.gradient()

        log_density = float(found.trace[0]) + (model.alpha * log_phi - phi).sum()
        gradients = [
            model.alpha - phi + found.counts - memberships * (degrees[:, None] + found.rates),
            found.strengths[self._free],
        ]
        # Roughly the Fisher information. In φ the first is SGRLD's metric, kept away from zero.
        metrics = [
            1 + phi + degrees[:, None] * memberships * (1 - memberships),
            np.full(len(free_strengths), 1 + degrees.sum() / 2 / len(free_strengths)),
        ]
        if model.has_corrections:
            precision, scales = np.exp(-2 * degree_prior[1]), np.array([model.mean_prior, model.spread_prior])
            log_density -= ((free_strengths / model.strength_prior) ** 2).sum() / 2
            log_density -= precision * ((corrections - degree_prior[0]) ** 2).sum() / 2
            log_density -= len(degrees) * degree_prior[1] + ((degree_prior / scales) ** 2).sum() / 2
            gradients[1] = gradients[1] * np.sign(free_strengths)
            gradients += [found.corrections, found.degree_prior]
            metrics += [degrees + precision, len(degrees) * np.array([precision, 2]) + scales**-2]
        else:
            log_density += (
                model.strength_prior * log_expit(free_strengths) + log_expit(-free_strengths)
            ).sum()
        gradient = np.concatenate(gradients, axis=None)
        metric = np.concatenate(metrics, axis=None) if self._preconditioned else np.ones(len(position))
        return Point(position, state, log_density, gradient, metric, found.trace)
