"""The scikit-learn base classes of all models: shared options, fitting, and the form of the results."""

import inspect
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastrel import _backends
from fastrel._checks import check_group_count, check_integer
from fastrel._memory import require_memory
from fastrel._seeds import Seed, draw_seed
from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.graph.values import dense_if_small
from fastrel.io import as_graph, results
from fastrel.models import summary
from fastrel.models.describing import describe_groups
from fastrel.models.estimator import Estimator
from fastrel.models.refitting import calibrate_missing_links, groups_significance
from fastrel.partition import (
    Labelling,
    normalized_memberships,
    one_hot,
    read_known,
    read_partition,
    renumber_by_size,
)
from fastrel.partition.validation import held_out_gain
from fastrel.ranking import OpenPairs, Products, Proposer, Ranked, Search, Structure, from_links, search_bytes
from fastrel.ranking.calibration import Calibration
from fastrel.statistics import Evidence, Rewiring
from fastrel.storage import saving, stored


class Model(Estimator):
    """The base of everything that is fitted to a graph and scores its pairs.

    A subclass writes `_fit(graph)`, `predict_links(pairs)` and `_link_proposers(structure)`. The last returns
    the candidate generators whose pairs `top_links` scores and ranks.
    """

    # `_fit` gets the plain undirected links, and the user a notice, unless the subclass says otherwise.
    _uses_weights = False
    _uses_direction = False
    # Without `_uses_signs` it gets no negative link. Unused times and layers only get a notice.
    _uses_signs = False
    _uses_times = False
    _uses_layers = False
    # True where `predict_links` is the chance of any link, known or not. `top_links` then calibrates it.
    _predicts_any_link = False
    # Cached properties that the fitted state determines. A new fit and a pickle leave them out.
    _derived: tuple[str, ...] = ("_link_search", "_calibration")
    # What a model file holds, beside the graph and the options. A subclass lists only what it adds.
    _stored = stored.fields()

    def fit(self, graph: Any, y: Any = None, **fit_options: Any) -> Self:
        """Fit to `graph`, which is anything that `as_graph` takes.

        `y` is not read, as in scikit-learn's clusterers. The class's own page lists its `fit_options`.
        """
        self._check_options()
        graph = as_graph(graph)
        self._check_graph(graph)
        if y is not None:
            self._notify(
                f"{type(self).__name__}.fit does not read y. Give the classes of some nodes to DaRM or "
                "the SBM as known=, and a table of node features to the graph as features="
            )
        # They are read before anything changes, since `init` may be this very model.
        fit_options = self._read_fit_options(graph, fit_options)
        before = dict(vars(self))
        try:
            for name in (*self._derived, *saving.optional_fields(type(self))):
                self.__dict__.pop(name, None)
            self.graph_, self.nodes_ = graph, graph.nodes
            with _backends.limit_threads(self.n_threads):
                self._fit(self._usable_links(self._usable_kinds(graph)), **fit_options)
        except BaseException:  # a failed or interrupted fit leaves the model as it was
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
        return self

    def predict_links(self, pairs: Any) -> np.ndarray:
        """The probability of a link for each row of M×2 ids."""
        raise NotImplementedError

    def top_links(self, k: int, *, nodes: Any = None) -> pd.DataFrame:
        """The likeliest links that the graph lacks: a table of `source`, `target` and `probability`.

        It has the best k, best first; or, with a list of `nodes`, the best k for each in turn, as its source.
        For a bipartite graph, `side` is the source's side. The probability is the chance that the pair is a
        missing link, if a tenth of all links are. A blockmodel learns it on the first call, by refitting.
        """
        check_is_fitted(self, "graph_")
        check_integer("k", k, 0)
        asking = None if nodes is None else pd.unique(self.graph_.positions(nodes))
        return self._link_table(*self._best_links(int(k), asking))

    def _link_table(self, pairs: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
        ends = self.nodes_[pairs.T]
        frame = pd.DataFrame({"source": ends[0], "target": ends[1], "probability": probabilities})
        if self.graph_.sides is not None:
            frame["source"], frame["target"] = (id_array(node for _, node in column) for column in ends)
            frame["side"] = self.graph_.sides[pairs[:, 0]]
        return frame

    @property
    def n_features_in_(self) -> int:
        """The columns of the adjacency matrix, which scikit-learn takes for the features."""
        return len(self.nodes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # With `pairwise`, cross-validation splits both the rows and the columns of an adjacency matrix.
        tags.input_tags.pairwise = tags.input_tags.sparse = True
        return tags

    def __repr__(self) -> str:
        return self._options_repr() + (f": {self._headline()}" if hasattr(self, "graph_") else "")

    def _repr_html_(self) -> str | None:
        return None

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """In place of scikit-learn's diagram, so that a notebook shows what was found."""
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": html} if html else {})

    def _options_repr(self) -> str:
        return " ".join(super().__repr__().split())

    def _headline(self) -> str:
        return f"fitted to {self.graph_}"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in self._derived}

    def _best_links(self, k: int, nodes: np.ndarray | None = None) -> Ranked:
        """The positions and probabilities for `top_links`."""
        with _backends.limit_threads(self.n_threads):
            search, score = self._link_search, self._score_pairs
            pairs, scores = (
                search.best_pairs(score, k) if nodes is None else search.best_partners(score, k, nodes)
            )
            return pairs, self._calibration(scores) if self._predicts_any_link and len(scores) else scores

    def _score_pairs(self, positions: np.ndarray) -> np.ndarray:
        return self.predict_links(self.nodes_[positions])

    @cached_property
    def _calibration(self) -> Calibration:
        return calibrate_missing_links(self, self._refit_options())

    def _refit_options(self) -> dict[str, Any]:
        """The options to change, so that a clone finds a like model in a like graph, and quickly."""
        return {}

    @cached_property
    def _link_search(self) -> Search:
        require_memory(search_bytes(self.graph_), "ranking this graph's pairs", "predict_links takes less")

        def structure_of(graph: Graph) -> Structure:
            return Structure(graph if self._uses_direction else graph.plain())

        # A negative link is no tie to walk along, and no missing link either.
        ties = structure_of(self.graph_.positive())
        linked = structure_of(self.graph_.unweighted()) if self.graph_.signed else ties
        return Search(self._link_proposers(ties), OpenPairs(linked))

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        raise NotImplementedError

    def _fit(self, graph: Graph) -> None:
        raise NotImplementedError

    def _check_graph(self, graph: Graph) -> None:
        """Refuse options that do not suit this graph."""

    def _read_fit_options(self, graph: Graph, options: dict[str, Any]) -> dict[str, Any]:
        """The keywords for `_fit`, whose signature says which it takes. None counts as left out."""
        options = {name: value for name, value in options.items() if value is not None}
        taken = list(inspect.signature(self._fit).parameters)[1:]
        if unknown := [name for name in options if name not in taken]:
            offered = f"; it takes {', '.join(f'{name}=' for name in taken)}" if taken else ""
            raise TypeError(f"{type(self).__name__}.fit does not take {unknown[0]}={offered}")
        return options

    def _usable_kinds(self, graph: Graph) -> Graph:
        """The graph without the signs that this model cannot read. It says what becomes of them."""
        name = type(self).__name__
        if graph.times is not None and not self._uses_times:
            self._notify(f"{name} does not use the links' times: it fits all periods together")
        if len(graph.layer_names or ()) > 1 and not self._uses_layers:
            self._notify(
                f"{name} does not use layers: it fits the union of all {len(graph.layer_names or ())}"
            )
        if not graph.signed or self._uses_signs:
            return graph
        positive = graph.positive()
        if positive.n_edges == 0:
            raise ValueError(f"{name} cannot use negative links, and this graph has no others")
        self._notify(
            f"{name} cannot use negative links, so it leaves them out: "
            f"it fits the {positive.n_edges:,} positive links of {graph.n_edges:,}"
        )
        return positive

    def _usable_links(self, graph: Graph) -> Graph:
        unused = ["weights"] if graph.weights is not None and not self._uses_weights else []
        if graph.directed and not self._uses_direction:
            unused.append("direction")
        if not unused:
            return graph
        keeps_direction = graph.directed and self._uses_direction
        self._notify(
            f"{type(self).__name__} does not use the links' {' or '.join(unused)}: "
            f"it fits the plain {'' if keeps_direction else 'un'}directed links"
        )
        return graph if keeps_direction else graph.plain()


class GroupModel(Model):
    """The base of every model that finds groups.

    A subclass lists all its options in `__init__`, the five shared ones included, extends
    `_check_options`, and writes `_fit(graph)`, which calls `_set_groups` with what it found.
    If `_fit` has the keywords `known` or `init`, it gets each as a `Labelling`, with -1 for nodes left out.

    Attributes
    ----------
    graph_ : the graph that was fitted, as it was given.
    nodes_, labels_, n_groups_ : the ids, and a group for each, numbered from 0 by falling size.
    memberships_ : N×K probabilities whose rows sum to 1; SciPy sparse where dense would be large.
    group_classes_ : after a fit with `known=`, each group's class, or None for a new group.
    """

    memberships_: Any
    _stored = stored.fields(
        n_groups_=stored.Count("K"),
        labels_=stored.Indices("N", "K"),
        memberships_=stored.Matrix("N K"),
        group_classes_=stored.IfSet(stored.Ids("K")),
    )

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        random_state: Seed = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.n_groups = n_groups
        self.random_state = random_state
        self.device = device
        self.n_threads = n_threads
        self.progress = progress

    def fit_predict(self, graph: Any, y: Any = None, **fit_options: Any) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(graph, y, **fit_options).labels_

    def score(self, rows: Any, y: Any = None) -> float:
        """How well the groups predict the links of new nodes, in nats per link; one group scores 0.

        `rows` is a matrix with a row for each new node and a column for each fitted node. That is what
        scikit-learn's cross-validation passes when it splits an adjacency matrix.
        """
        self._require_groups()
        shape: Any = getattr(rows, "shape", ())
        if len(shape) != 2 or shape[1] != len(self.nodes_):
            raise ValueError(
                f"score takes a matrix with a column for each of the {len(self.nodes_):,} fitted nodes, "
                f"not {type(rows).__name__} of shape {shape}"
            )
        return held_out_gain(self.graph_.positive().links, self.labels_, sp.csr_array(rows) > 0)

    def communities(self) -> list[set]:
        """The ids in each group, as NetworkX takes them."""
        self._require_groups()
        members = sp.csc_array(self._members())
        return [set(ids.tolist()) for ids in np.split(self.nodes_[members.indices], members.indptr[1:-1])]

    def to_frame(self) -> pd.DataFrame:
        """A table of `node`, `group` and `confidence`.

        With `known=` it also has the group's `class`, and for a bipartite graph the node's `side`.
        """
        columns = self._node_columns()
        frame = pd.DataFrame({"node": self.nodes_} | columns)
        if "class" in columns:  # pandas would turn None among text into NaN
            frame["class"] = pd.Series(columns["class"], dtype=object)
        if self.graph_.bipartite:
            frame["node"] = id_array(node for _, node in self.nodes_)
            frame["side"] = self.graph_.sides
        return frame

    def describe(self, top: int = 10) -> pd.DataFrame:
        """What marks each group among the graph's attributes and features, the most telling first.

        A row has `group`, `attribute` and `value`; the `statistic` ("share", "word" or "mean") with its value
        `inside` and `outside` the group; a `p_value`, corrected for the number of tests; and a `description`
        in words. Each group has up to `top` rows, all with p ≤ 0.05. Gaps count on neither side.
        """
        self._require_groups()
        check_integer("top", top, 1)
        return describe_groups(self.graph_, self.labels_, top)

    def significance(self, n_rewirings: int = 39, *, random_state: Seed = 0) -> Evidence:
        """The `nats` that the groups save, and a `p_value` against fits to graphs rewired at equal degrees.

        It takes up to `n_rewirings` fits with this model's options. Features stay with their nodes.
        """
        self._require_groups()
        return groups_significance(self, n_rewirings, draw_seed(random_state))

    def sample_graph(self, *, random_state: Seed = 0) -> Graph:
        """A random graph with the same nodes, degrees and numbers of links between the groups."""
        self._require_groups()
        return Rewiring(self.graph_, self.labels_).draw(np.random.default_rng(draw_seed(random_state)))

    def annotate(self, graph: Any) -> Any:
        """Set `group` and `confidence` on a NetworkX or igraph graph's nodes, by id, and return it."""
        columns = self._node_columns()
        results.annotate(graph, self.graph_, columns)
        return graph

    def to_networkx(self) -> Any:
        """The fitted graph as a new NetworkX graph, whose nodes have a `group` and a `confidence`."""
        columns = self._node_columns()
        return results.as_networkx(self.graph_, columns)

    def export(self, path: str | os.PathLike) -> None:
        """Write `to_frame()` as .csv, .tsv or .xlsx, or the graph with its groups as .graphml or .gexf."""
        path = Path(path).expanduser()
        results.check_output(path, results.TABLES + results.GRAPHS)
        if path.suffix.lower() in results.GRAPHS:
            columns = self._node_columns()
            results.write_graph(path, self.graph_, columns)
        else:
            results.write_table(self.to_frame(), path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags

    def _refit_options(self) -> dict[str, Any]:
        return {"n_groups": self.n_groups_}

    @property
    def _confidences(self) -> np.ndarray:
        """Memberships are the chances of a node's label, unless the model's groups overlap."""
        return summary.own_shares(self)

    def _require_groups(self) -> None:
        check_is_fitted(self, "labels_")

    def _node_columns(self) -> dict[str, np.ndarray]:
        self._require_groups()
        columns = {"group": self.labels_, "confidence": summary.confidences(self)}
        if hasattr(self, "group_classes_"):
            columns["class"] = self.group_classes_[self.labels_]
        return columns

    def _headline(self) -> str:
        return summary.headline(self)

    def _repr_html_(self) -> str | None:
        return (
            summary.as_html(self, self._options_repr(), self._headline())
            if hasattr(self, "labels_")
            else None
        )

    def _check_options(self) -> None:
        check_integer("n_groups", self.n_groups, 1, optional=True)
        super()._check_options()
        if str(self.device) not in ("auto", "cpu"):  # these two need no check, which would load torch
            _backends.resolve_device(self.device)

    def _check_graph(self, graph: Graph) -> None:
        check_group_count(self.n_groups, graph.n_nodes)

    def _read_fit_options(self, graph: Graph, options: dict[str, Any]) -> dict[str, Any]:
        options = super()._read_fit_options(graph, options)
        if "init" in options:
            options["init"] = read_partition(graph, options["init"], "init", partial=True)
        if "known" in options:
            known = options["known"] = read_known(graph, options["known"])
            if self.n_groups is not None and self.n_groups < len(known.values):
                raise ValueError(f"n_groups is {self.n_groups}, but known has {len(known.values)} classes")
        return options

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        return [*from_links(structure), Products(self.memberships_, self.memberships_, structure.graph.sides)]

    def _set_groups(self, labels: np.ndarray, memberships: Any = None) -> np.ndarray:
        """Store the result, with the groups renumbered by falling size, ties by their first node.

        `memberships` (N×K, dense or sparse; rows are scaled to sum to 1) has a column for each value that
        `labels` may take. Without it, each node is wholly in its group and unused numbers are dropped.
        Returns `order`: new group g was number `order[g]`, so `per_group[order]` follows the new numbers.
        """
        n_columns = int(labels.max()) + 1 if memberships is None else memberships.shape[1]
        order = self._set_labels(labels, n_columns)
        if memberships is None:
            order = order[: self.labels_.max() + 1]
            self.memberships_ = dense_if_small(one_hot(self.labels_, len(order)))
        else:
            memberships = normalized_memberships(memberships, order)
            self.memberships_ = dense_if_small(memberships) if sp.issparse(memberships) else memberships
        self.n_groups_ = len(order)
        return order

    def _set_labels(self, labels: np.ndarray, n_groups: int) -> np.ndarray:
        """Store `labels_` alone, and return the order, as `_set_groups` does."""
        self.labels_, order = renumber_by_size(labels, n_groups)
        return order

    def _set_classes(self, known: Labelling) -> None:
        """Record the class of each group, once `labels_` and `n_groups_` are set."""
        nodes = np.flatnonzero(known.labels >= 0)
        groups, classes = self.labels_[nodes], known.labels[nodes]
        numbers = np.full(self.n_groups_, -1)
        numbers[groups] = classes
        if (numbers[groups] != classes).any():
            raise RuntimeError("the fit put two known classes in one group")
        self.group_classes_ = np.append(known.values.astype(object), [None])[numbers]

    def _members(self) -> Any:
        """N×K, non-zero where `communities()` puts a node in a group. Overlapping models override it."""
        return one_hot(self.labels_, self.n_groups_)
