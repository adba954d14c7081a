"""What both DaRM estimators share: their options, and labelling any graph in one pass of their network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from fastrel import _backends
from fastrel._checks import check_group_count, check_integer
from fastrel._memory import free_gpu_bytes
from fastrel.graph import Graph
from fastrel.models.darm import costs
from fastrel.models.darm.decoder import EncodedGraph, Request
from fastrel.models.darm.examples import as_graphs
from fastrel.models.darm.inputs import Inputs, read_inputs
from fastrel.models.darm.network import Network, own_torch_modes
from fastrel.models.darm.settings import SETTINGS
from fastrel.models.resuming import Checkpointed
from fastrel.partition import renumber_by_size

_GRAPHS_AT_ONCE = 64


class NetworkEstimator(Checkpointed):
    n_groups: int | None
    n_pioneers: int
    n_layers: int
    n_steps: int
    _network: Network

    def partition(self, graph: Any) -> Any:
        """Labels for any graph, in `graph.nodes` order and numbered by falling size. A list gives a list."""

        def labels(inputs: Inputs, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            with_margin = getattr(self, "warm_start", True)
            request = Request(np.full(inputs.n_nodes, -1), self.n_groups, self.n_pioneers, False, with_margin)
            groups = self._network.decoder.decode(EncodedGraph(inputs, codes, rng), request, rng)
            return renumber_by_size(groups.labels)[0]

        return self._for_each(graph, labels)

    def embed(self, graph: Any) -> Any:
        """The N×48 codes, of length one, that `partition` reads the groups from. A list gives a list."""
        return self._for_each(graph, lambda _, codes, __: codes)

    def _for_each(self, given: Any, read: Callable[[Inputs, np.ndarray, np.random.Generator], Any]) -> Any:
        """Each graph has the same seed, so its result does not depend on what else is in the list."""
        check_is_fitted(self, "_network")
        self._check_options()
        graphs, is_list = as_graphs(given)
        graphs, seed, results = [self._readable(graph) for graph in graphs], self._seed(), list[Any]()
        device = self._device_with_room(graphs, 1, max(map(costs.pass_bytes, graphs), default=0))
        with self._running(), self._progress(total=len(graphs), unit="graph") as bar:
            for run in _runs(graphs):
                rngs = [np.random.default_rng(seed) for _ in run]
                inputs = list(map(read_inputs, run, rngs))
                results += map(read, inputs, self._network.codes(inputs, rngs, device), rngs)
                bar.update(len(run))
        return results if is_list else results[0]

    def _readable(self, graph: Graph) -> Graph:
        """What the network reads of a graph. The user is told of the rest."""
        check_group_count(self.n_groups, graph.n_nodes)
        if graph.directed:
            self._notify("DaRM does not use the links' direction: it reads the undirected links")
        if graph.signed:
            self._notify("DaRM cannot use negative links, so it leaves them out")
        return graph.positive()

    def _device_with_room(self, graphs: Sequence[Graph], n_passes: float, n_bytes: float) -> torch.device:
        """Where the encoder runs. A job that has no room is refused."""
        of_options = costs.option_bytes(self.n_layers, self.n_pioneers, self.n_groups)
        advice = (
            "use fewer n_layers, n_pioneers or n_groups" if of_options > n_bytes else "use smaller graphs"
        )
        self._require_memory(n_bytes + of_options, f"{advice}, or the SBM")
        device = costs.device_for(self.device, graphs, self.n_layers, n_passes)
        if device.type == "cuda":
            self._require_memory(
                n_bytes + costs.gpu_bytes(graphs), "use device='cpu'", free_gpu_bytes(device)
            )
        return device

    @contextmanager
    def _running(self) -> Iterator[None]:
        with _backends.limit_threads(self.n_threads), own_torch_modes():
            yield

    def _check_options(self) -> None:
        super()._check_options()
        check_integer("n_groups", self.n_groups, 1, optional=True)
        check_integer("n_pioneers", self.n_pioneers, 1)
        check_integer("n_layers", self.n_layers, 1)
        check_integer("n_steps", self.n_steps, 0)


def _runs(graphs: list[Graph]) -> Iterator[list[Graph]]:
    """The list in runs whose inputs can be held at one time."""
    run: list[Graph] = []
    for graph in graphs:
        run.append(graph)
        if len(run) == _GRAPHS_AT_ONCE or graph.n_nodes > SETTINGS.batched_nodes:
            yield run
            run = []
    if run:
        yield run
