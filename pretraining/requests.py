"""The requests that the decoder practises: with K inferred or given, and with some classes known."""

import numpy as np

from fastrel.models.darm.decoder import Request
from fastrel.partition import compact

_N_PIONEERS = 5


def draw_requests(
    truth: np.ndarray, told: float, rng: np.random.Generator
) -> list[tuple[Request, np.ndarray]]:
    """One with nothing known, which is given K with the chance `told`, and one with known nodes.

    Each comes with `truth` numbered as its classes are.
    """
    nobody, n_groups = np.full(len(truth), -1), int(truth.max()) + 1
    if n_groups == 1:
        forced = int(rng.integers(2, 10)) if len(truth) >= 10 else 1
        if rng.random() < 0.7:
            return [(Request(nobody, forced, _N_PIONEERS), truth)]
        return [(_with_known(compact(rng.integers(forced, size=len(truth))), rng)[0], truth)]
    plain = Request(nobody, n_groups if rng.random() < told else None, _N_PIONEERS)
    return [(plain, truth), _with_known(truth, rng)]


def _with_known(truth: np.ndarray, rng: np.random.Generator) -> tuple[Request, np.ndarray]:
    """Mostly a few nodes of each class. Sometimes some classes are unnamed, or most nodes are known."""
    n_groups, kind = int(truth.max()) + 1, rng.random()
    truth = np.where(truth < 0, -1, rng.permutation(n_groups)[truth])
    n_classes = (
        n_groups if rng.random() < 0.86 else 1 if rng.random() < 0.5 else rng.integers(1, n_groups + 1)
    )
    count, share = int(np.exp(rng.uniform(0, 3.7))), rng.uniform(0.1, 0.95) if kind < 0.12 else 0.5
    known = np.full(len(truth), -1)
    for group in range(n_classes):
        members = rng.permutation(np.flatnonzero(truth == group))
        # Known nodes may be as many for each class, or a uniform sample.
        wanted = (
            len(members)
            if kind < 0.12
            else count * len(members) * n_groups / len(truth)
            if kind < 0.4
            else count
        )
        known[members[: max(int(min(wanted, share * len(members))), 1)]] = group
    return Request(known, n_groups if rng.random() < 0.3 else None, _N_PIONEERS), truth
