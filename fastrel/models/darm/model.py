"""The estimator for one graph."""

import os
import zlib
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fastrel._checks import check_integer
from fastrel._memory import require_memory
from fastrel._seeds import Seed, check_seed, draw_seed
from fastrel.graph import Graph
from fastrel.io import as_graph
from fastrel.io.objects import is_graph_list
from fastrel.models.darm import costs
from fastrel.models.darm.amortized import AmortizedDaRM
from fastrel.models.darm.base import NetworkEstimator
from fastrel.models.darm.decoder import EncodedGraph, Request
from fastrel.models.darm.fitting import Fit, typical_members
from fastrel.models.darm.inputs import read_inputs
from fastrel.models.darm.network import Network
from fastrel.models.darm.predicting import predicted_labels
from fastrel.models.darm.storing import NETWORK
from fastrel.models.links import LinkPredictor
from fastrel.models.resuming import Resumable, describe_graph, digest
from fastrel.partition import Labelling, renumber_by_size
from fastrel.ranking import Ranked
from fastrel.storage import stored
from fastrel.storage.saving import Fitted


class DaRM(NetworkEstimator, Resumable):
    """The deep amortized relational model: a network that peels groups off a graph until no node is left.

    It starts from pretrained weights, and reads links, weights and node features of any kind.
    `fit(graph, known=…)` takes the classes of some nodes, as a dict or Series by id.

    Parameters
    ----------
    n_groups : the number of groups, or None to infer it.
    n_pioneers : how many nodes found each group.
    n_layers : gated layers in each of the encoder's rounds. The pretrained weights are for 2.
    n_steps : steps that raise the variational bound on this graph.
    checkpoint : a file in which the fit keeps its progress, and from which the same call resumes.
    random_state, device, n_threads, progress : as for every model.

    Attributes
    ----------
    embeddings_ : N×48, the encoder's codes, of length one.
    pioneers_ : for each group, the ids of its most typical nodes, known ones first.
    bound_ : the variational bound at each step, in nats for each sampled node.

    Examples
    --------
    >>> from fastrel.datasets import planted_partition
    >>> graph, truth = planted_partition(300, 3, n_features=16)
    >>> DaRM().fit(graph).n_groups_
    3
    """

    _uses_weights = True
    _derived = (*Resumable._derived, "_link_predictor")
    _stored = stored.fields(
        embeddings_=stored.Floats("N D"),
        pioneers_=stored.NodeLists(),
        bound_=stored.Floats("*"),
        _network=NETWORK,
        _link_predictor=Fitted(),
        _known_nodes=stored.IfSet(stored.Indices("*", "N")),
        # Only a model from a version-1 file has these.
        training_partitions_=stored.IfSet(stored.Indices("* N", "N")),
        source_=stored.IfSet(str),
    )

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        n_pioneers: int = 5,
        n_layers: int = 2,
        n_steps: int = 20,
        checkpoint: str | os.PathLike | None = None,
        random_state: Seed = 0,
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

    @staticmethod
    def pretrained(**options: Any) -> AmortizedDaRM:
        """The network that ships with fastrel. Its `partition` labels a graph, or a list of them."""
        return AmortizedDaRM.pretrained(**options)

    def fit(self, graph: Any, y: Any = None, **fit_options: Any) -> Self:
        """Fit to `graph`, which is anything that `as_graph` takes. `known=` has the classes of some nodes."""
        if is_graph_list(graph) and graph:
            raise ValueError(
                "this is neither pairs of node ids nor one graph; a list of graphs needs their known groups, "
                "as in train_darm(graphs, partitions=...)"
            )
        return super().fit(graph, y, **fit_options)

    def predict(self, graph: Any) -> np.ndarray:
        """Labels for a changed or grown version of the fitted graph, in the fitted groups' numbers.

        Nodes are matched by id, and the labels follow `graph.nodes`. A node keeps its group unless its own
        or a neighbour's links or features have changed, and a known node always does. Nothing is trained.
        """
        check_is_fitted(self, "labels_")

        def encoded(whole: Graph, rng: np.random.Generator) -> EncodedGraph:
            device, inputs = (
                self._device_with_room([whole], 1, costs.pass_bytes(whole)),
                read_inputs(whole, rng),
            )
            return EncodedGraph(inputs, self._network.codes([inputs], [rng], device)[0], rng)

        with self._running():
            return predicted_labels(self, as_graph(graph), encoded, self._network.decoder)

    def sample_partitions(self, n: int, *, random_state: Seed = 0) -> np.ndarray:
        """n×N labels, each row one draw of pioneers, group vectors and members, numbered by falling size.

        Nodes that the draws often put together belong together.
        """
        check_is_fitted(self, "labels_")
        check_integer("n", n, 0)
        check_seed(random_state)
        n_bytes = 8 * n * len(self.labels_) + costs.pass_bytes(self.graph_)
        require_memory(n_bytes, f"{n:,} partitions", "ask for fewer")
        draws, rng = np.empty((n, len(self.labels_)), np.intp), np.random.default_rng(draw_seed(random_state))
        known, nodes = np.full(len(self.labels_), -1), getattr(self, "_known_nodes", [])
        known[nodes] = np.unique(self.labels_[nodes], return_inverse=True)[1]
        request = Request(known, self.n_groups and self.n_groups_, self.n_pioneers, at_random=True)
        with self._running():
            graph = EncodedGraph(read_inputs(self.graph_.positive(), rng), self.embeddings_, rng)
            for row in self._progress(range(n), "Sampling"):
                draws[row] = renumber_by_size(self._network.decoder.decode(graph, request, rng).labels)[0]
        return draws

    def predict_links(self, pairs: Any) -> np.ndarray:
        """The probability of a link for each row of M×2 ids: 1 for a known link, 0 where none can be.

        The first call, or the first of `top_links` or `save`, trains a `LinkPredictor` on the embeddings.
        """
        check_is_fitted(self, "labels_")
        return self._link_predictor.predict_links(pairs)

    def top_links(self, k: int, *, nodes: Any = None) -> pd.DataFrame:
        """The likeliest links that the graph lacks, as `LinkPredictor.top_links` gives them."""
        check_is_fitted(self, "labels_")
        check_integer("k", k, 0)
        return self._link_predictor.top_links(k, nodes=nodes)

    def _best_links(self, k: int, nodes: np.ndarray | None = None) -> Ranked:
        return self._link_predictor._best_links(k, nodes)

    @cached_property
    def _link_predictor(self) -> LinkPredictor:
        """Trained when first needed, so that a fit for groups pays nothing."""
        # Seeded by the fit, so that a pickled model gets the same one again whatever its `random_state`.
        seed = zlib.crc32(self.labels_.tobytes())
        # A plain copy of a signed graph would lack the negative links, and suggest them as missing.
        graph = self.graph_.plain() if self.graph_.directed and not self.graph_.signed else self.graph_
        device = self._device_with_room([graph], 4, costs.pass_bytes(graph))

        def embed(fold: Graph) -> np.ndarray:
            if fold is graph:
                return self.embeddings_
            rng = np.random.default_rng(seed)
            with self._running():
                return self._network.codes([read_inputs(fold.positive(), rng)], [rng], device)[0]

        predictor = LinkPredictor(random_state=seed, n_threads=self.n_threads, progress=self.progress)
        return predictor.fit(graph, embed=embed)

    def __getstate__(self) -> dict[str, Any]:
        # A version-1 file's predictor cannot be trained again, since its encoder is gone.
        kept = {"_link_predictor": self._link_predictor} if hasattr(self, "source_") else {}
        return super().__getstate__() | kept

    def _usable_links(self, graph: Graph) -> Graph:
        return self._readable(graph)

    def _fit(self, graph: Graph, known: Labelling | None = None) -> None:
        request = Request(
            np.full(graph.n_nodes, -1) if known is None else known.labels, self.n_groups, self.n_pioneers
        )
        if (self.n_groups or 0) > request.known.max() + 1 + np.count_nonzero(request.known < 0):
            raise ValueError(
                f"n_groups is {self.n_groups}, but too few nodes are outside known to make so many"
            )
        is_shared = self.checkpoint is not None or self._ranks.size > 1
        facts = {"the graph": describe_graph(graph), "known": digest(request.known)} if is_shared else {}
        checkpoint, device = (
            self._checkpoint_for(facts),
            self._device_with_room([graph], 1, costs.pass_bytes(graph)),
        )
        with self._running(), self._progress(total=self.n_steps + 2) as bar:
            self._network = Network.pretrained(self.n_layers)
            fit = Fit(self._network, request, self._ranks, checkpoint, bar)
            self.embeddings_, labels, memberships, self.bound_ = fit.run(graph, self.n_steps, device)
        self._set_groups(labels, memberships)
        pioneers = typical_members(self.embeddings_, self.labels_, request.known >= 0, self.n_pioneers)
        self.pioneers_ = [graph.nodes[members] for members in pioneers]
        if known is not None:
            self._set_classes(known)
            self._known_nodes = np.flatnonzero(request.known >= 0)


def train_darm(
    graph: Any, *, partitions: Any = None, known: Any = None, **options: Any
) -> DaRM | AmortizedDaRM:
    """Build a `DaRM` with these options and fit it to `graph`, which is anything that `as_graph` takes.

    `known` has the classes of some nodes, as a dict or Series by id. With `partitions`, `graph` is a list of
    graphs with those known groups, and the result an `AmortizedDaRM`.

    >>> from fastrel.datasets import planted_partition
    >>> train_darm(planted_partition(300, 3)[0], n_groups=3).n_groups_
    3
    """
    if partitions is None:
        return DaRM(**options).fit(graph, known=known)
    if known is not None:
        raise ValueError("known is for one graph and partitions for a list of graphs: give only one of them")
    return AmortizedDaRM(**options).fit(graph, partitions)
