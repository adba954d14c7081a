"""Checkpointing of a rank's finished and running chains."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastrel._ranks import Ranks
from fastrel.ops.pairs import State
from fastrel.sampling.chain import Chain
from fastrel.sampling.rounds import Rounds
from fastrel.storage.checkpoint import Checkpoint


class Progress:
    """Starts from what the checkpoint holds, and keeps the checkpoint up to date.

    Ranks synchronise at each `keep`. So a failed rank is noticed within a few sweeps, and no collective
    lasts as long as a whole chain, which could pass the process group's timeout.
    """

    def __init__(self, checkpoint: Checkpoint, ranks: Ranks) -> None:
        self._checkpoint, self._ranks, self.seed = checkpoint, ranks, checkpoint.seed
        saved = checkpoint.resume() or {}
        self.n_groups: int | None = saved.get("n_groups")
        self.finished = [
            chain._replace(windows=_states(chain.windows), last=chain.last and State(*chain.last))
            for chain in map(Chain._make, saved.get("finished", []))
        ]
        rounds = saved.get("rounds")
        self.rounds = rounds and Rounds._make(rounds)._replace(starts=_states(rounds[-1]))
        # The next chain's starting partition and `run_chain`'s snapshot, if it has come so far.
        self.labels: np.ndarray | None = saved.get("labels")
        self.snapshot: dict[str, Any] | None = saved.get("snapshot")

    def keep(self, snapshot: Callable[[], dict[str, Any]] | None = None) -> None:
        """Offer the checkpoint the present state."""
        self._ranks.gather(True)
        self._checkpoint.keep(lambda: self._state(snapshot))

    def wait(self) -> None:
        """Join the other ranks' calls of `keep`, until all are waiting."""
        while any(self._ranks.gather(False)):
            self._checkpoint.keep(self._state)

    def finish(self, chain: Chain) -> None:
        self.finished.append(chain)
        self.labels = self.snapshot = None

    def save(self) -> None:
        self._checkpoint.save(self._state)

    def _state(self, snapshot: Callable[[], dict[str, Any]] | None = None) -> dict[str, Any]:
        running = {"labels": self.labels, "snapshot": snapshot() if snapshot else self.snapshot}
        return {"n_groups": self.n_groups, "rounds": self.rounds, "finished": self.finished} | running


def _states(fields: list) -> list[State]:
    return [State(*one) for one in fields]
