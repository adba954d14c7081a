"""A fit to one graph: encode it, raise the bound of its own groups, and decode, on one rank or several."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from tqdm.auto import tqdm

from fastrel._ranks import Ranks
from fastrel.graph import Graph
from fastrel.models.darm.decoder import EncodedGraph, Groups, Request
from fastrel.models.darm.decoder.lessons import draw_turns
from fastrel.models.darm.decoder.peeling import members_of
from fastrel.models.darm.decoder.vectors import Turns
from fastrel.models.darm.inputs import read_inputs
from fastrel.models.darm.network import Network
from fastrel.models.darm.settings import SETTINGS
from fastrel.models.darm.training import Trainer, learning_rate
from fastrel.storage.checkpoint import Checkpoint

Value = TypeVar("Value")
_N_TURNS, _TURNS_IN_A_STEP = 32, 4


class Found(NamedTuple):
    codes: np.ndarray
    labels: np.ndarray
    memberships: sp.csr_array
    bound: np.ndarray


class Fit:
    """The first rank encodes and decodes. Each rank trains on turns of its own choosing."""

    def __init__(
        self, network: Network, request: Request, ranks: Ranks, checkpoint: Checkpoint, bar: tqdm
    ) -> None:
        self.network, self.request, self.ranks, self.checkpoint, self.bar = (
            network,
            request,
            ranks,
            checkpoint,
            bar,
        )
        self.trainer, self.bounds = Trainer(network.decoder.peeler.vectors, ranks), list[float]()
        self.codes: Any = None

    def run(self, graph: Graph, n_steps: int, device: torch.device) -> Found:
        resumed = self.checkpoint.resume()
        self.bar.set_postfix_str("encoding")
        if self.ranks.rank == 0:
            encoded = self._encode(graph, device, resumed and resumed["codes"])
        self.bar.update()
        if n_steps:
            self.bar.set_postfix_str("training")
            turns = self._on_first_rank(lambda: self._turns(encoded))
            if resumed is not None:
                self.trainer.restore(resumed["trainer"])
                self.bounds = resumed["bounds"].tolist()
            self._train(turns, n_steps)
        self.checkpoint.save(self._state)
        self.bar.set_postfix_str("decoding")
        found = self._on_first_rank(lambda: (self.codes, *self._decode(encoded)))
        self.bar.update()
        return Found(*found, np.mean(self.ranks.gather(np.array(self.bounds, np.float32)), axis=0))

    def _encode(self, graph: Graph, device: torch.device, codes: np.ndarray | None) -> EncodedGraph:
        inputs = read_inputs(graph, self._rng(0))
        self.codes = self.network.codes([inputs], [self._rng(1)], device)[0] if codes is None else codes
        return EncodedGraph(inputs, self.codes, self._rng(2))

    def _decode(self, graph: EncodedGraph) -> Groups:
        return self.network.decoder.decode(graph, self.request, self._rng(3))

    def _turns(self, graph: EncodedGraph) -> Turns:
        """The bound needs a partition, so it is given the one that the pretrained network peels."""
        groups = self.network.decoder.tested_outline(graph, self.request, self._rng(3))
        return draw_turns(groups.peeling, groups.labels, _N_TURNS, self._rng(4))

    def _train(self, turns: Turns, n_steps: int) -> None:
        self.bar.update(len(self.bounds))
        for step in range(len(self.bounds), n_steps):
            self.checkpoint.keep(self._state)
            rng = self._rng(5, self.ranks.rank, step)
            chosen = torch.from_numpy(rng.integers(_N_TURNS, size=_TURNS_IN_A_STEP))
            generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
            loss = self.network.decoder.peeler.vectors.negative_bound(
                Turns(*(x[chosen] for x in turns)), generator
            )
            self.trainer.step([(loss, 1)], learning_rate(step, n_steps, SETTINGS.own_graph_rate))
            self.bounds.append(-loss.item())
            self.bar.update()

    def _state(self) -> dict[str, Any]:
        return {"codes": self.codes, "trainer": self.trainer.snapshot(), "bounds": np.array(self.bounds)}

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.checkpoint.seed, *purpose])

    def _on_first_rank(self, work: Callable[[], Value]) -> Value:
        """Every rank gets the first's result, since different machines may round differently."""
        return self.ranks.gather(work() if self.ranks.rank == 0 else None)[0]  # type: ignore[return-value]


def typical_members(
    codes: np.ndarray, labels: np.ndarray, is_known: np.ndarray, count: int
) -> list[np.ndarray]:
    """For each group, up to `count` members: the known ones, and then those nearest to its centre."""
    found = []
    for members in members_of(labels):
        rows = codes[members]
        found.append(members[np.lexsort((-rows @ rows.sum(axis=0), ~is_known[members]))[:count]])
    return found
