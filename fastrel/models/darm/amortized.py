"""The estimator that learns from graphs with known groups, and labels others."""

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch

from fastrel._checks import check_choice, check_integer
from fastrel._seeds import Seed
from fastrel.graph import Graph
from fastrel.models.darm import costs
from fastrel.models.darm.base import NetworkEstimator
from fastrel.models.darm.decoder import EncodedGraph, Request
from fastrel.models.darm.decoder.lessons import decoder_loss, record_decoding
from fastrel.models.darm.encoder.loss import encoder_losses
from fastrel.models.darm.examples import Example, as_examples, as_graphs, batch_places, noise_like
from fastrel.models.darm.inputs import Inputs, read_inputs
from fastrel.models.darm.network import Network
from fastrel.models.darm.settings import SETTINGS
from fastrel.models.darm.storing import NETWORK
from fastrel.models.darm.training import Trainer, learning_rate
from fastrel.models.resuming import describe_graph, digest
from fastrel.storage import stored

_POOR_LOSS = 0.6  # an NMI of about 0.7
_N_REMEMBERED = 256  # small graphs whose inputs are kept between passes over the examples


class AmortizedDaRM(NetworkEstimator):
    """A DaRM that has learned from graphs with known groups, and labels other graphs with no fitting.

    `train_darm(graphs, partitions=…)` and `DaRM.pretrained()` return one. It has no graph of its own.

    Parameters
    ----------
    n_groups : the number of groups that `partition` gives each graph, or None to infer it.
    n_steps, batch_size : training steps, and the graphs in each.
    warm_start : whether training starts from the pretrained weights.
    n_pioneers, n_layers, checkpoint, random_state, device, n_threads, progress : as for `DaRM`.

    Attributes
    ----------
    loss_ : at each step, how far the batch's groups were from the true ones; about 2 × (1 − NMI).
    reads_features_, reads_weights_ : whether any graph that it learned from had them.
    """

    _stored = stored.fields(
        _network=NETWORK, loss_=stored.Floats("*"), reads_features_=bool, reads_weights_=bool
    )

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
        random_state: Seed = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.n_groups = n_groups
        self.n_pioneers = n_pioneers
        self.n_layers = n_layers
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.device = device
        self.n_threads = n_threads
        self.progress = progress

    @classmethod
    def pretrained(cls, **options: Any) -> Self:
        """The network that ships with fastrel, ready for `partition`."""
        model = cls(**options)
        model._check_options()
        with model._running():
            model._network = Network.pretrained(model.n_layers)
        model.loss_, model.reads_features_, model.reads_weights_ = np.zeros(0), True, True
        return model

    def fit(self, graphs: Any, partitions: Any = None) -> Self:
        """Learn from a list of graphs and a list of their partitions."""
        if partitions is None:
            raise ValueError(
                "this DaRM learns from graphs with known groups, so fit needs their partitions; "
                "to label a graph, call partition(graph), or fit a new model with train_darm(graph)"
            )
        self._check_options()
        examples = [
            (NetworkEstimator._readable(self, graph), y) for graph, y in as_examples(graphs, partitions)
        ]
        graphs = [graph for graph, _ in examples]
        n_bytes = max(costs.training_bytes(graph, self.n_layers) for graph in graphs)
        device = self._device_with_room(graphs, 3 * self.n_steps * self.batch_size / len(graphs), n_bytes)
        with self._running():
            self._network, self.loss_ = self._learn(examples, device)
        self.reads_features_ = any(graph.features is not None for graph in graphs)
        self.reads_weights_ = any(graph.weights is not None for graph in graphs)
        if self.n_steps and self.loss_[-max(self.n_steps // 10, 5) :].mean() > _POOR_LOSS:
            self._notify("DaRM has not learned to find these groups: see loss_, and try more n_steps")
        return self

    def fit_predict(self, graphs: Any, partitions: Any = None) -> Any:
        """Fit, and return `partition(graphs)`."""
        graphs, is_list = as_graphs(graphs)
        labels = self.fit(graphs, partitions).partition(graphs)
        return labels if is_list else labels[0]

    def _learn(self, examples: list[Example], device: torch.device) -> tuple[Network, np.ndarray]:
        checkpoint = self._checkpoint_for({"the graphs": _describe(examples) if self.checkpoint else ""})
        seed, inputs_of = checkpoint.seed, _reader(examples, checkpoint.seed)
        network = Network.pretrained(self.n_layers) if self.warm_start else Network(self.n_layers, seed)
        rates = SETTINGS.warm_rates if self.warm_start else SETTINGS.cold_rates
        with network.encoding_on(device):
            trainers, losses = [Trainer(network.encoder), Trainer(network.decoder)], []
            if (kept := checkpoint.resume()) is not None:
                losses = kept[0].tolist()
                for trainer, snapshot in zip(trainers, kept[1:], strict=True):
                    trainer.restore(snapshot)

            def state() -> list[Any]:
                return [np.array(losses), *(trainer.snapshot() for trainer in trainers)]

            for step in self._progress(range(len(losses), self.n_steps), "DaRM", initial=len(losses)):
                rng = np.random.default_rng([seed, 1, step])
                places = batch_places(len(examples), self.batch_size, seed, step)
                noise, one_group = noise_like(examples[places[0]][0], rng)
                batch = [
                    *((inputs_of(n), examples[n][1]) for n in places),
                    (read_inputs(noise, rng), one_group),
                ]
                now = [learning_rate(step, self.n_steps, rate) for rate in rates]
                losses.append(self._step(network, trainers, now, batch, rng))
                checkpoint.keep(state)
            checkpoint.save(state)
        return network, np.array(losses, np.float32)

    def _step(
        self,
        network: Network,
        trainers: list[Trainer],
        rates: list[float],
        batch: list[tuple[Inputs, np.ndarray]],
        rng: np.random.Generator,
    ) -> float:
        """Returns the mean variation of information, before the step, of the graphs that have groups."""
        variations, records = list[float](), []

        def practise(graph: Inputs, labels: np.ndarray, codes: np.ndarray) -> None:
            request = Request(np.full(len(labels), -1), None, self.n_pioneers)
            records.append(
                record_decoding(network.decoder, EncodedGraph(graph, codes, rng), labels, request, rng)
            )

        trainers[0].step(encoder_losses(network.encoder, batch, rng, variations, practise), rates[0])
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        trainers[1].step([(decoder_loss(network.decoder, records, generator), 1)], rates[1])
        return float(np.mean(variations or 0))

    def _readable(self, graph: Graph) -> Graph:
        graph = super()._readable(graph)
        if graph.weights is not None and not self.reads_weights_:
            self._notify("this DaRM learned from graphs without weights, so it leaves them out")
            graph = graph.plain()
        if graph.features is not None and not self.reads_features_:
            self._notify(
                "this DaRM reads no features, so it leaves them out; train_darm(graph) would use them"
            )
            graph = Graph.from_positions(graph.nodes, *graph.links.T, weights=graph.weights)
        return graph

    def _check_options(self) -> None:
        super()._check_options()
        check_integer("batch_size", self.batch_size, 1)
        check_choice("warm_start", self.warm_start, (True, False))


def _reader(examples: list[Example], seed: int) -> Callable[[int], Inputs]:
    def read(place: int) -> Inputs:
        return read_inputs(examples[place][0], np.random.default_rng([seed, 2, place]))

    are_small = all(graph.n_nodes <= SETTINGS.batched_nodes for graph, _ in examples)
    return lru_cache(_N_REMEMBERED if are_small else 0)(read)


def _describe(examples: list[Example]) -> str:
    found = digest(np.array([describe_graph(graph) for graph, _ in examples]), *(y for _, y in examples))
    return f"{len(examples):,} graphs ({found})"
