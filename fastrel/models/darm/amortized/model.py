"""The estimator."""

import os
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted

from fastrel import _backends
from fastrel._checks import check_choice, check_integer
from fastrel._memory import free_gpu_bytes, require_memory
from fastrel.graph import Graph
from fastrel.models.darm.amortized.costs import pass_bytes, pass_seconds, training_bytes
from fastrel.models.darm.amortized.examples import Example, as_examples, as_graphs, draw_batch
from fastrel.models.darm.amortized.network import NETWORK, AmortizedNetwork
from fastrel.models.darm.amortized.training import Trainer
from fastrel.models.darm.amortized.trust import TRUSTED, TrustedRange
from fastrel.models.darm.decoding import Decoder, GroupLimits, by_falling_size
from fastrel.models.darm.model import DaRM, own_torch_modes
from fastrel.models.resuming import describe_graph, digest
from fastrel.storage import saving, stored

PRETRAINED = Path(__file__).with_name("pretrained.fastrel")
_COLD_RATE, _WARM_RATE = 0.006, 0.002
_MAX_GROUPS = 2048
_SURE_ODDS = 4.0  # nats
_POOR_LOSS = 0.6  # an NMI of about 0.7
# A smaller group is taken for nodes that lie between others, unless it has this many links to tell it by,
# or the graphs that were learned from usually had groups so small.
_MIN_SIZE, _TELLING_LINKS = 4, 50


class AmortizedDaRM(DaRM):
    """A DaRM that has learned from graphs with known groups, and labels other graphs with no fitting.

    `train_darm(graphs, partitions=…)` and `DaRM.pretrained()` return one.

    Parameters
    ----------
    n_groups : the number of groups that `partition` gives each graph, or None to infer it.
    n_pioneers : how many nodes found each group.
    n_layers : gated layers in each of the encoder's rounds.
    n_steps, batch_size : training steps, and the graphs in each.
    warm_start : whether training starts from the pretrained weights.
    checkpoint, random_state, device, n_threads, progress : as for `DaRM`.

    Attributes
    ----------
    loss_ : at each step, how far the batch's groups were from the true ones; about 2 × (1 − NMI).
    reads_features_, reads_weights_ : whether any graph that it learned from had them.
    """

    _network: AmortizedNetwork
    _stored = dict.fromkeys(saving.fields_of(DaRM)) | {
        "_network": NETWORK,
        "_trusted": stored.OrNone(stored.Record(TrustedRange)),
        "_min_size": int,
        "loss_": stored.Floats("*"),
        "reads_features_": bool,
        "reads_weights_": bool,
    }

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        n_pioneers: int = 5,
        n_layers: int = 2,
        n_steps: int = 150,
        batch_size: int = 4,
        warm_start: bool = True,
        checkpoint: str | os.PathLike | None = None,
        random_state: int | None = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            n_groups,
            n_pioneers=n_pioneers,
            n_layers=n_layers,
            n_steps=n_steps,
            checkpoint=checkpoint,
            random_state=random_state,
            device=device,
            n_threads=n_threads,
            progress=progress,
        )
        self.batch_size = batch_size
        self.warm_start = warm_start

    @classmethod
    def pretrained(cls, **options: Any) -> "AmortizedDaRM":
        model = saving.load(PRETRAINED)
        model.set_params(**cls(**options).get_params())._check_options()
        model._trusted = TRUSTED
        return model

    def fit(self, graphs: Any, partitions: Any = None) -> Self:  # type: ignore[override]
        """Learn from a list of graphs and a list of their partitions.

        A partition is a label for each node in `graph.nodes` order, a dict from ids to labels, or a list of
        sets of ids.
        """
        if partitions is None:
            raise ValueError(
                "this DaRM learns from graphs with known groups, so fit needs their partitions; "
                "to label a graph, call partition(graph), or fit a new model with train_darm(graph)"
            )
        self._check_options()
        examples = [(self._undirected(graph), labels) for graph, labels in as_examples(graphs, partitions)]
        graphs = [graph for graph, _ in examples]
        device = self._device_for(graphs, 3 * self.n_steps * self.batch_size / len(graphs))
        n_bytes = max(training_bytes(graph, self.n_layers) for graph in graphs)
        self._require_memory(n_bytes, "learn from smaller graphs", _room_on(device))
        with _backends.limit_threads(self.n_threads), own_torch_modes(device.type):
            self._network, self.loss_ = self._learn(examples, device)
        if self.loss_[-max(self.n_steps // 10, 5) :].mean() > _POOR_LOSS:
            self._notify("DaRM has not learned to find these groups: see loss_, and try more n_steps")
        self._trusted = None
        usual_smallest = np.median([np.bincount(labels).min() for _, labels in examples])
        self._min_size = min(int(usual_smallest), _MIN_SIZE)
        self.reads_features_ = any(graph.features is not None for graph in graphs)
        self.reads_weights_ = any(graph.weights is not None for graph in graphs)
        return self

    def fit_predict(self, graphs: Any, partitions: Any = None) -> Any:  # type: ignore[override]
        """Fit, and return `partition(graphs)`."""
        graphs, is_list = as_graphs(graphs)
        labels = self.fit(graphs, partitions).partition(graphs)
        return labels if is_list else labels[0]

    def partition(self, graph: Any) -> Any:
        """Labels in `graph.nodes` order, numbered by falling size. A list of graphs gives a list."""
        return self._for_each(graph, self._told_labels)

    def embed(self, graph: Any) -> Any:
        """The N×48 codes that `partition` reads the groups from. A list of graphs gives a list."""
        return self._for_each(graph, lambda network, one, rng: network.encode(one, rng)[0].cpu().numpy())

    def _learn(self, examples: list[Example], device: torch.device) -> tuple[AmortizedNetwork, np.ndarray]:
        checkpoint = self._checkpoint_for({"the graphs": _describe(examples) if self.checkpoint else ""})
        network = AmortizedNetwork(self.n_layers, torch.Generator().manual_seed(checkpoint.seed % 2**63))
        if self.warm_start:
            network.start_from(saving.load(PRETRAINED)._network)
        rate = _WARM_RATE if self.warm_start else _COLD_RATE
        trainer, losses = Trainer(network.to(device), self.n_pioneers, self.n_steps, rate), []
        if (kept := checkpoint.resume()) is not None:
            trainer.restore(kept[0])
            losses = list(torch.from_numpy(kept[1]).to(device))

        def state() -> list[Any]:
            return [trainer.snapshot(), torch.stack(losses).cpu().numpy()]

        for step in self._progress(range(len(losses), self.n_steps), "DaRM", initial=len(losses)):
            batch, rng = draw_batch(examples, self.batch_size, checkpoint.seed, step)
            losses.append(trainer.step(step, batch, rng))
            checkpoint.keep(state)
        checkpoint.save(state)
        network.zero_grad()
        return network.cpu(), torch.stack(losses).cpu().numpy()  # so that a pickle loads without a GPU

    def _for_each(
        self, given: Any, read: Callable[[AmortizedNetwork, Graph, np.random.Generator], Any]
    ) -> Any:
        """Each graph has the same seed, so its result does not depend on what else is in the list."""
        check_is_fitted(self, "loss_")
        self._check_options()
        graphs, is_list = as_graphs(given)
        graphs = [
            self._readable(graph, f"graph {n}" if is_list else "this graph") for n, graph in enumerate(graphs)
        ]
        if not graphs:
            return []
        device, seed = self._device_for(graphs, 1 / len(graphs)), self._seed()
        require_memory(max(map(pass_bytes, graphs)), "this pass", "use train_darm(graph)", _room_on(device))
        with _backends.limit_threads(self.n_threads), own_torch_modes(device.type), torch.inference_mode():
            network = self._network if device.type == "cpu" else deepcopy(self._network).to(device)
            in_turn = self._progress(graphs, "DaRM", unit="graph") if is_list else graphs
            results = [read(network, graph, np.random.default_rng(seed)) for graph in in_turn]
        return results if is_list else results[0]

    def _told_labels(self, network: AmortizedNetwork, graph: Graph, rng: np.random.Generator) -> np.ndarray:
        labels = self._labels(network, graph, rng)
        if graph.weights is not None and self.n_groups is None and not labels.any():
            self._notify("the links show no groups; train_darm(graph) also finds groups in the weights alone")
        return labels

    def _labels(self, network: AmortizedNetwork, graph: Graph, rng: np.random.Generator) -> np.ndarray:
        embeddings, noise_logit = network.encode(graph, rng)
        mean_degree = max(2 * graph.n_edges, 1) / graph.n_nodes
        # Chance makes clearer groups among fewer links, so there the verdict must be sure. One that has
        # learned from a random start, in a few hundred steps, never is.
        margin = min(_SURE_ODDS, 2 * _TELLING_LINKS / mean_degree) if self.warm_start else 0
        if self.n_groups is None and noise_logit > -margin:
            return np.zeros(graph.n_nodes, np.intp)
        min_size = min(self._min_size, round(_TELLING_LINKS / mean_degree))
        limits = GroupLimits(self.n_groups or _MAX_GROUPS, min_size, self.n_groups is not None)
        labels = pd.factorize(Decoder(network, embeddings, self.n_pioneers, rng).likeliest(limits).labels)[0]
        return by_falling_size(labels)

    def _readable(self, graph: Graph, name: str) -> Graph:
        self._check_graph(graph)
        graph = self._undirected(graph)
        if self._trusted is not None:
            self._trusted.require(graph, name)
        if graph.weights is not None and not self.reads_weights_:
            self._notify("this DaRM learned from graphs without weights, so it leaves them out")
            graph = graph.plain()
        if graph.features is not None and not self.reads_features_:
            self._notify(
                "this DaRM reads no features, so it leaves them out; train_darm(graph) would use them"
            )
            graph = Graph.from_positions(graph.nodes, *graph.links.T, weights=graph.weights)
        return graph

    def _undirected(self, graph: Graph) -> Graph:
        if graph.directed:
            self._notify("DaRM does not use the links' direction: it reads the plain undirected links")
        return graph.plain() if graph.directed else graph

    def _device_for(self, graphs: list[Graph], n_passes: float) -> torch.device:
        on_cpu, on_host = n_passes * np.sum([pass_seconds(graph, self.n_layers) for graph in graphs], axis=0)
        return _backends.resolve_device(_backends.pick_device(self.device, on_cpu, on_host))

    def _check_options(self) -> None:
        super()._check_options()
        check_integer("batch_size", self.batch_size, 1)
        check_choice("warm_start", self.warm_start, (True, False))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "this DaRM learned from other graphs and has no graph of its own: "
            "call partition(graph) for labels, or train_darm(graph) for a model with every result"
        )

    predict = predict_links = top_links = sample_partitions = _require_groups = _refuse


def _room_on(device: torch.device) -> int | None:
    return free_gpu_bytes(device) if device.type == "cuda" else None


def _describe(examples: list[Example]) -> str:
    found = digest(
        np.array([describe_graph(graph) for graph, _ in examples]), *(labels for _, labels in examples)
    )
    return f"{len(examples):,} graphs ({found})"
