"""A stage's steps, with its state kept in a file so that a stopped run goes on where it was."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fastrel.models.darm.training import Trainer

_STEPS_BETWEEN_SAVES = 100


def steps(trainer: Trainer, stop: int, path: Path, log: list[float]) -> Iterator[int]:
    """The numbers of the steps that are left. The mean of `log` is printed at each save."""
    if path.exists():
        with np.load(path) as arrays:
            trainer.restore(list(arrays.values()))
    for step in range(trainer.n_done, stop):
        yield step
        if (step + 1) % _STEPS_BETWEEN_SAVES == 0 or step + 1 == stop:
            np.savez(unfinished := path.with_suffix(".new.npz"), *trainer.snapshot())
            unfinished.replace(path)
            print(f"{path.stem}: step {step + 1:,} of {stop:,}, loss {np.mean(log):.3f}", flush=True)
            log.clear()
