"""The estimator."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from fastrel import _backends
from fastrel._checks import check_integer
from fastrel._memory import free_gpu_bytes, require_memory
from fastrel.graph import Graph
from fastrel.io import as_graph
from fastrel.io.objects import is_graph_list
from fastrel.models import summary
from fastrel.models.darm import memory
from fastrel.models.darm.decoding import Decoder, GroupLimits, Groups, by_falling_size
from fastrel.models.darm.encoding import Reader, is_large
from fastrel.models.darm.fitting import Plan, on_first_rank, trained_network
from fastrel.models.darm.links import LinkModel
from fastrel.models.darm.network import Network
from fastrel.models.darm.partitions import Links, TrainingSet, training_set
from fastrel.models.darm.partitions.positions import dim_for
from fastrel.models.darm.predicting import predicted_labels
from fastrel.models.darm.weights import NETWORK
from fastrel.models.resuming import Resumable
from fastrel.storage import stored

if TYPE_CHECKING:
    from fastrel.models.darm.amortized import AmortizedDaRM


class DaRM(LinkModel, Resumable):
    """The deep amortized relational model: a network that peels groups off a graph until no node is left.

    It is trained on label-free partitions of the graph that it is given, with or without node features.

    Parameters
    ----------
    n_groups : the number of groups, or None to infer it.
    n_pioneers : how many nodes found each group.
    n_layers : gated layers in the encoder.
    n_steps : training steps.
    checkpoint : a file in which the fit keeps its progress, and from which the same call resumes.
    random_state, device, n_threads, progress : as for every model.

    Attributes
    ----------
    embeddings_ : N×D, the encoder's output.
    pioneers_ : for each group, the ids of its most typical nodes, the most typical first.
    training_partitions_ : P×N, the label-free partitions that the network learned from.
    source_ : where those found the groups: "links", "features" or "both".
    bound_ : the variational bound at each step, in nats for each sampled node.

    >>> from fastrel.datasets import planted_partition
    >>> graph, truth = planted_partition(300, 3, n_features=16)
    >>> DaRM().fit(graph).n_groups_
    3
    """

    _uses_weights = True
    _stored = stored.fields(
        embeddings_=stored.Floats("N D"),
        pioneers_=stored.NodeLists(),
        training_partitions_=stored.Indices("* N", "N"),
        source_=str,
        bound_=stored.Floats("*"),
        _limits=stored.Record(GroupLimits, most=stored.Count("L")),
        _network=NETWORK,
    )

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        n_pioneers: int = 5,
        n_layers: int = 2,
        n_steps: int = 40,
        checkpoint: str | os.PathLike | None = None,
        random_state: int | None = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            n_groups, random_state=random_state, device=device, n_threads=n_threads, progress=progress
        )
        self.n_pioneers = n_pioneers
        self.n_layers = n_layers
        self.n_steps = n_steps
        self.checkpoint = checkpoint

    def fit(self, graph: Any, y: None = None) -> Self:  # type: ignore[override]
        """Fit to `graph`, which is anything that `as_graph` takes."""
        if is_graph_list(graph) and graph:
            raise ValueError(
                "this is neither pairs of node ids nor one graph; a list of graphs needs their known groups, "
                "as in train_darm(graphs, partitions=...)"
            )
        return super().fit(graph)

    def predict(self, graph: Any) -> np.ndarray:
        """Labels for a changed or grown version of the fitted graph, in the fitted groups' numbers.

        Nodes are matched by id, and the labels follow `graph.nodes`. A node keeps its group unless its own
        or a neighbour's links or features have changed. The network is not trained again. It runs on the CPU.
        """
        check_is_fitted(self, "labels_")
        graph, dim = as_graph(graph), self.embeddings_.shape[1]
        needs = memory.partitioning_bytes(graph, None), memory.decoding_bytes(graph, dim, self._plan())
        require_memory(max(needs), "this prediction", "predict a part of the graph")
        with _backends.limit_threads(self.n_threads), own_torch_modes("cpu"):
            return predicted_labels(self, graph)

    def partition(self, graph: Any) -> Any:
        """Labels for an unseen graph, from a DaRM that has learned from graphs with known groups."""
        raise ValueError(
            "this DaRM is for one graph: use predict(graph) for a changed version of it, or "
            "DaRM.pretrained() or train_darm(graphs, partitions=...) for unseen graphs"
        )

    @classmethod
    def pretrained(cls, **options: Any) -> "AmortizedDaRM":
        """The DaRM that ships with fastrel, trained on generated graphs. Its `partition` labels a graph."""
        from fastrel.models.darm.amortized import AmortizedDaRM

        return AmortizedDaRM.pretrained(**options)

    def sample_partitions(self, n: int, *, random_state: int | None = 0) -> np.ndarray:
        """n×N labels, each row one draw of pioneers, group vectors and members, numbered by falling size.

        Nodes that the draws often put together belong together. They run on the CPU.
        """
        check_is_fitted(self, "labels_")
        check_integer("n", n, 0)
        check_integer("random_state", random_state, 0, optional=True)
        require_memory(8 * n * len(self.labels_), f"{n:,} partitions", "ask for fewer")
        draws = np.empty((n, len(self.labels_)), np.intp)
        rng, certainty = np.random.default_rng(random_state), float(summary.confidences(self).mean())
        with _backends.limit_threads(self.n_threads), own_torch_modes("cpu"):
            decoder = Decoder(
                self._network, torch.tensor(self.embeddings_, device="cpu"), self.n_pioneers, rng
            )
            for row in self._progress(range(n), "Sampling"):
                draws[row] = by_falling_size(decoder.sample(self._limits, certainty))
        return draws

    def _check_options(self) -> None:
        super()._check_options()
        for name in ("n_pioneers", "n_layers", "n_steps"):
            check_integer(name, getattr(self, name), 1)

    def _usable_links(self, graph: Graph) -> Graph:
        if graph.directed:
            self._notify("DaRM does not use the links' direction: it fits the undirected links")
        return graph

    def _fit(self, graph: Graph) -> None:
        checkpoint, ranks = self._open_checkpoint(graph), self._ranks
        needed = memory.partitioning_bytes(graph, self.n_groups)
        self._require_memory(needed, "ask for fewer n_groups, or use the SBM")
        self._device_with_room(graph, dim_for(self.n_groups or 1))
        links, resumed = Links.of(graph), checkpoint.resume()
        with self._progress(total=self.n_steps + 2) as bar:
            bar.set_postfix_str("partitioning")
            rng = np.random.default_rng(checkpoint.seed)
            if resumed is None:
                lessons = on_first_rank(ranks, lambda: training_set(graph, links, self.n_groups, rng))
            else:
                lessons = TrainingSet(*resumed["lessons"])
            device = self._device_with_room(graph, lessons.positions.shape[1])
            bar.update()

            with own_torch_modes(device.type):
                bar.set_postfix_str("training")
                reader = Reader(links, lessons.positions, device)
                network, self.bound_ = trained_network(
                    lessons, reader, self._plan(), ranks, checkpoint, resumed, bar.update
                )
                bar.set_postfix_str("decoding")
                self._limits = GroupLimits.of(lessons.partitions, self.n_groups)
                self._network, self.embeddings_, groups = on_first_rank(
                    ranks, lambda: self._decoded(network, reader, lessons.certainty, checkpoint.seed)
                )
            bar.update()

        order = self._set_groups(groups.labels, groups.memberships)
        self.pioneers_ = [graph.nodes[groups.pioneers[group]] for group in order]
        self.training_partitions_, self.source_ = lessons.partitions, lessons.source

    def _decoded(
        self, network: Network, reader: Reader, certainty: float, seed: int
    ) -> tuple[Network, np.ndarray, Groups]:
        """All on the CPU, so that a pickle loads where there is no GPU."""
        embeddings = reader.embeddings(network.encoder)
        decoder = Decoder(network, embeddings, self.n_pioneers, np.random.default_rng([seed, 3]))
        groups = decoder.likeliest(self._limits, certainty)
        return network.cpu(), embeddings.cpu().numpy(), groups

    def _plan(self) -> Plan:
        return Plan(self.n_layers, self.n_steps, self.n_pioneers)

    def _device_with_room(self, graph: Graph, dim: int) -> torch.device:
        """Where the network runs. A fit that has no room there is refused."""
        plan = self._plan()
        passes = 2 if is_large(graph.n_nodes, 2 * graph.n_edges) else self.n_steps
        cpu_seconds = 6e-9 * (2 * graph.n_edges + graph.n_nodes) * dim * self.n_layers * passes
        device = _backends.resolve_device(
            _backends.pick_device(self.device, cpu_seconds, 0.03 * self.n_steps)
        )
        states = memory.step_bytes(graph, dim, plan) + memory.decoding_bytes(graph, dim, plan)
        draws = memory.batch_bytes(plan)
        option = "n_layers" if states > draws else "n_pioneers or n_steps"
        self._require_memory(states + draws, f"use fewer {option}, or the SBM")
        if device.type == "cuda":
            self._require_memory(states + draws, "use device='cpu'", free_gpu_bytes(device))
        return device


def train_darm(graph: Any, *, partitions: Any = None, **options: Any) -> DaRM:
    """Build a `DaRM` with these options and fit it to `graph`, which is anything that `as_graph` takes.

    With `partitions`, `graph` is a list of graphs with those known groups, and the result an `AmortizedDaRM`.

    >>> from fastrel.datasets import planted_partition
    >>> train_darm(planted_partition(300, 3)[0], n_groups=3).n_groups_
    3
    """
    if partitions is not None:
        from fastrel.models.darm.amortized import AmortizedDaRM

        return AmortizedDaRM(**options).fit(graph, partitions)
    return DaRM(**options).fit(graph)


@contextmanager
def own_torch_modes(device_type: str) -> Iterator[None]:
    """Gradients and full precision, whatever modes the caller is in."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device_type, enabled=False):
        yield
