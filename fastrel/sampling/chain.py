"""One Markov chain: adaptive burn-in, then running means."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastrel.ops.pairs import State
from fastrel.sampling.sampler import Sampler
from fastrel.sampling.settings import SETTINGS


class Chain(NamedTuple):
    windows: list[State]  # the mean state over each of a few runs of sweeps
    trace: np.ndarray
    n_burn_in: int
    nodes: np.ndarray | None = None  # the node of each row of the windows, unless in the graph's order
    last: State | None = None  # where it stopped, if it may have to go on


class ChainLength(NamedTuple):
    n_burn_in: int | None  # None lasts while the likelihood rises
    n_sweeps: int  # after burn-in
    n_windows: int  # separate means over those sweeps


class Stream(NamedTuple):
    """One chain's random numbers."""

    number: int
    partition_seed: int
    rng: np.random.Generator


def chain_streams(seed: int, n_chains: int, round_number: int = 0) -> list[Stream]:
    rngs = np.random.default_rng([seed, round_number] if round_number else seed).spawn(n_chains)
    return [Stream(number, int(rng.integers(2**31)), rng) for number, rng in enumerate(rngs)]


def run_chain(
    sampler: Sampler,
    length: ChainLength,
    *,
    report: Callable[[int], object] = lambda _: None,
    keep: Callable[[Callable[[], dict[str, Any]]], object] = lambda _: None,
    snapshot: dict[str, Any] | None = None,
) -> Chain:
    """Burn in, then average. `report` is told of each run of sweeps.

    Every few sweeps, `keep` is passed a function that takes a snapshot. A chain that is given a `snapshot`
    replays its recorded trace, which repeats the same decisions, and then continues from its state.
    """
    n_burn_in, n_sweeps, n_windows = length
    rows: list[np.ndarray] = []
    recorded, windows = [], []
    if snapshot is not None:
        sampler.restore(snapshot.pop("sampler"))
        recorded, windows = snapshot.pop("rows"), [State(*window) for window in snapshot.pop("windows")]

    def advance(count: int, averaging: bool) -> None:
        for done in range(0, count, SETTINGS.sweeps_per_call):
            if recorded:
                rows.append(recorded.pop(0))
            else:
                rows.append(sampler.advance(min(SETTINGS.sweeps_per_call, count - done), averaging=averaging))
                keep(lambda: {"sampler": sampler.snapshot(), "rows": rows, "windows": windows})
            report(len(rows[-1]))

    if n_burn_in is None:
        stride = max(n_sweeps // 20, SETTINGS.sweeps_per_call)
        n_burn_in = 0
        while n_burn_in < 2 * stride or (n_burn_in < n_sweeps and is_rising(np.concatenate(rows)[:, 0])):
            advance(stride, averaging=False)
            n_burn_in += stride
    else:
        advance(n_burn_in, averaging=False)
    for number, window in enumerate(np.array_split(np.arange(n_sweeps), min(n_windows, n_sweeps))):
        advance(len(window), averaging=True)
        if number == len(windows):
            windows.append(sampler.take_average())
    return Chain(windows, np.concatenate(rows), n_burn_in)


def is_rising(log_likelihoods: np.ndarray) -> bool:
    """Whether the last quarter beats the one before by more than its own noise, and by `least_rise`."""
    *_, before, last = np.array_split(log_likelihoods.astype(np.float64), 4)
    return bool(last.mean() - before.mean() > max(last.std() / 2, SETTINGS.least_rise * abs(last.mean())))
