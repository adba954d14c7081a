"""Sequential stopping: chains run in rounds of growing length, until their diagnostics pass.

A chain that is stuck in a mode of clearly lower likelihood than the best chain's goes on from that chain's
state, and all that came before counts as burn-in. DREAM (Vrugt et al. 2009) treats outlier chains so.
"""

from typing import NamedTuple

import numpy as np

from fastrel.ops.pairs import State
from fastrel.sampling.chain import Chain
from fastrel.sampling.diagnostics import diagnose_draws, has_converged
from fastrel.sampling.settings import SETTINGS

_N_BATCHES = 10


class Rounds(NamedTuple):
    """The rounds that are over."""

    n_done: int
    traces: np.ndarray  # chains × sweeps × quantities
    burn_ins: list[int]  # the sweeps at which burn-in could end: each round's start since the last restart
    starts: list[State]  # for each chain's next round


def round_length(number: int) -> int:
    return round(SETTINGS.first_round * SETTINGS.round_growth**number / 100) * 100


def joined(earlier: Rounds | None, chains: list[Chain]) -> tuple[list[Chain], bool]:
    """The latest round's chains with their whole traces and the shortest burn-in that passes, if one does."""
    traces = np.stack([chain.trace for chain in chains])
    burn_ins = [chains[0].n_burn_in]
    if earlier is not None:
        traces, burn_ins = np.concatenate([earlier.traces, traces], axis=1), earlier.burn_ins
    passing = next((at for at in burn_ins if has_converged(diagnose_draws(traces[:, at:]))), None)
    n_burn_in = burn_ins[-2:][0] if passing is None else passing
    whole = [chain._replace(trace=x, n_burn_in=n_burn_in) for chain, x in zip(chains, traces, strict=True)]
    return whole, passing is not None


def next_round(earlier: Rounds | None, chains: list[Chain]) -> Rounds:
    """From `joined` chains that have not converged."""
    count, burn_ins = (0, []) if earlier is None else (earlier.n_done, earlier.burn_ins)
    traces = np.stack([chain.trace for chain in chains])
    best, is_stuck = _stuck_chains(traces[:, -(round_length(count) // 2) :, 0])
    starts = [chains[best if stuck else number].last for number, stuck in enumerate(is_stuck)]
    burn_ins = [*([] if is_stuck.any() else burn_ins), traces.shape[1]]
    return Rounds(count + 1, traces, burn_ins, [start for start in starts if start is not None])


def _stuck_chains(log_likelihoods: np.ndarray) -> tuple[int, np.ndarray]:
    """The best chain, and which lie below it by more than the noise, as batch means estimate it."""
    batches = np.array_split(log_likelihoods.astype(np.float64), _N_BATCHES, axis=1)
    means = np.column_stack([batch.mean(axis=1) for batch in batches])
    error, levels = np.sqrt(2 * np.median(means.var(axis=1, ddof=1)) / _N_BATCHES), means.mean(axis=1)
    return int(levels.argmax()), levels.max() - levels > SETTINGS.stuck_errors * error
