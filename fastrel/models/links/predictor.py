"""Supervised link prediction, by a classifier of pairs that is trained on held-out links."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from fastrel import _backends
from fastrel._checks import check_choice, check_integer, check_number
from fastrel._memory import require_memory
from fastrel._seeds import Seed
from fastrel.graph import Graph
from fastrel.models.base import GroupModel, Model
from fastrel.models.links import suspicious
from fastrel.models.links.classifier import STORED_CLASSIFIER
from fastrel.models.links.features import STORED_FEATURES, FeatureSimilarity, NodeFeatures
from fastrel.models.links.folds import Fold, TimeFold, draw_folds, time_folds
from fastrel.models.links.groups import ModelScores, SharedGroups
from fastrel.models.links.link_values import LinkKinds, LinkValues
from fastrel.models.links.memory import fit_bytes, scorer_bytes
from fastrel.models.links.new_nodes import NewNodeScorer
from fastrel.models.links.recency import Recency
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Topology, describe_degrees, describe_walks
from fastrel.models.links.training import (
    DEFAULT_MISSING,
    Describer,
    FoldBuilder,
    PairScorer,
    learn,
    run_tasks,
)
from fastrel.models.links.two_mode import CollaborativeFilter, table_shape
from fastrel.models.links.vectors import Diffusion, Embed, EmbeddingSimilarity, checked_embeddings
from fastrel.models.refitting import refitted
from fastrel.ranking import Proposer, Ranked, Structure
from fastrel.storage import stored
from fastrel.storage.saving import Fitted


class _Stacked(NamedTuple):
    """What the user's model and `embed` made of one graph."""

    model: GroupModel | None
    embeddings: np.ndarray | None


class LinkPredictor(Model):
    """The most accurate link scores in fastrel, from the links around two nodes and from their features.

    It hides some links at a time, and learns what tells them from non-links in the graph that is left.
    It reads weights, signs and layers. If the links have times, it predicts the next new links.

    Parameters
    ----------
    model : a model of groups whose link probabilities are used too. It is cloned, and refitted for each set
        of hidden links.
    missing : the share of all links that the graph is taken to lack. With times, those are the next to come.
        It scales the probabilities, so it may be set after the fit.
    random_state, n_threads, progress : as for every model.

    `fit(graph, embed=f)` also reads node vectors of your own. `f(graph)` returns an N×D array in the order of
    `graph.nodes`. It is called on the whole graph, and on up to ten copies that each lack some hidden links.
    The whole graph's vectors are saved with the model, and `f` is not kept.

    Attributes
    ----------
    model_ : the clone of `model` that was fitted to the whole graph, or None.

    Examples
    --------
    >>> graph, _ = fastrel.datasets.planted_partition(300, 3)
    >>> LinkPredictor().fit(graph).top_links(5).shape
    (5, 3)
    """

    _uses_direction = _uses_weights = _uses_signs = _uses_times = _uses_layers = True
    _derived = (*Model._derived, "_scorer", "_link_kinds", "_ranked_links", "_new_node_scorer")
    _stored = stored.fields(
        model_=stored.OrNone(Fitted()),
        _features=STORED_FEATURES,
        _embeddings=stored.OrNone(stored.Floats("N *")),
        _diffusion_seed=int,
        _classifier=STORED_CLASSIFIER,
        # Absent from a version-1 file, which knows nothing of the links' values, two modes or new nodes.
        _reads_all_kinds=stored.IfSet(bool),
        # Only the link decoder of a version-1 DaRM has these. They take the place of the walks.
        _memberships=stored.IfSet(stored.Matrix("N *")),
    )

    def __init__(
        self,
        model: GroupModel | None = None,
        *,
        missing: float = DEFAULT_MISSING,
        random_state: Seed = 0,
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.model = model
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    def predict_links(self, pairs: Any, *, new: bool | None = None) -> np.ndarray:
        """The probability of a link for each row of M×2 ids, or of a table that `top_links` returned.

        It is 1 for a known link, and 0 for a negative link and where none can be. With `new=True`, a source
        that has features and no links is a new node, all of whose links are missing. That is the default for
        a table from `top_links(k, nodes=…)`.
        """
        check_is_fitted(self, "graph_")
        self._check_options()
        check_choice("new", new, (None, True, False))
        new = getattr(pairs, "attrs", {}).get("new", False) if new is None else new
        positions = self.graph_.pair_positions(pairs)
        with _backends.limit_threads(self.n_threads):
            return self._score_pairs(positions, new=new)

    def top_links(self, k: int, *, nodes: Any = None) -> pd.DataFrame:
        """The likeliest links that the graph lacks: a table of `source`, `target` and `probability`.

        It has the best k, best first; or, with a list of `nodes`, the best k for each in turn, as its source.
        One of `nodes` that has features and no links is taken to be new: all its links are missing.
        For a bipartite graph, `side` is the source's side.
        """
        table = super().top_links(k, nodes=nodes)
        if nodes is not None:
            table.attrs["new"] = True
        return table

    def suspicious_links(self, k: int, *, spurious: float = SETTINGS.default_spurious) -> pd.DataFrame:
        """The k known links least likely to be real: a table of `source`, `target` and `probability`.

        `probability` is the chance that the link is real, if the share `spurious` of the links are random
        errors. Each link is scored by a model that did not see it, so the first call costs a fit or more.
        """
        check_is_fitted(self, "graph_")
        check_integer("k", k, 0)
        check_number("spurious", spurious, 0, 0.99, above=True)
        with _backends.limit_threads(self.n_threads):
            rows, ratios = (part[:k] for part in self._ranked_links)
        links = self.graph_.positive().links[rows]
        if self.graph_.sides is not None and not self.graph_.directed:
            links = np.where(self.graph_.sides[links[:, :1]] == 1, links[:, ::-1], links)
        return self._link_table(links, suspicious.chance_of_being_real(ratios, spurious))

    def _check_options(self) -> None:
        super()._check_options()
        if not isinstance(self.model, GroupModel | None):
            raise TypeError(f"model must be a model of groups, such as SBM(), or None, not {self.model!r}")
        check_number("missing", self.missing, 0, 0.99, above=True)

    def _fit(self, graph: Graph, embed: Embed | None = None) -> None:
        if embed is not None and not callable(embed):
            raise TypeError(
                f"embed must be a function from a graph to its nodes' vectors, not {type(embed).__name__}: "
                "vectors that were made from all the links would give away the hidden ones"
            )
        rng, whole = np.random.default_rng(self._seed()), Topology(graph)
        self._reads_all_kinds = True
        folds = self._training_folds(whole, embed, rng)
        self._require_memory(fit_bytes(graph, folds), "use fewer n_threads, or a part of the graph")
        with self._progress(total=len(folds) + 2) as bar:
            self.model_ = None if self.model is None else clone(self.model).fit(graph)
            self._embeddings = None if embed is None else checked_embeddings(embed, graph)
            with threadpool_limits(1):
                self._features = NodeFeatures.of(whole.graph.features, rng)
            self._diffusion_seed = int(rng.integers(2**63))
            bar.update()
            tasks = self._fold_tasks(FoldBuilder.table, whole, folds, embed, rng, bar)
            self._scorer, *tables = run_tasks(
                chain([partial(self._scorer_for, whole)], tasks), self._ahead(embed)
            )
            self._classifier = learn(
                tables, rng, folds_overlap=any(isinstance(fold, TimeFold) for fold in folds)
            )

    def _training_folds(self, whole: Topology, embed: Embed | None, rng: np.random.Generator) -> list[Fold]:
        n_folds = SETTINGS.n_folds if self.model is None and embed is None else SETTINGS.n_costly_folds
        if whole.graph.times is not None:
            if folds := time_folds(whole.signed_graph, n_folds):
                return folds
            self._notify(
                "too few links began at different times to learn which come next: "
                "LinkPredictor predicts links that are missing at random"
            )
        return draw_folds(whole.graph, 1 / n_folds, n_folds, SETTINGS.enough_links, rng)

    def _fold_tasks(
        self,
        work: Callable[[FoldBuilder, Any, np.random.Generator], Any],
        whole: Topology,
        folds: Sequence[Fold],
        embed: Embed | None,
        rng: np.random.Generator,
        bar: tqdm,
    ) -> Iterator[Callable[[], Any]]:
        """A task for each fold. The model and `embed`, which need not be safe for threads, run beforehand."""

        def task(stacked: _Stacked, fold: Fold, rng: np.random.Generator) -> Any:
            cells = None if self._features is None else self._features.cells
            result = work(FoldBuilder(whole, partial(self._describers, stacked), cells), fold, rng)
            bar.update()
            return result

        for fold, own_rng in zip(folds, rng.spawn(len(folds)), strict=True):
            stacked = _Stacked(None, None)
            if self.model is not None or embed is not None:
                rest = fold.split(whole)[0]
                model = None if self.model is None else refitted(self.model, rest)
                stacked = _Stacked(model, None if embed is None else checked_embeddings(embed, rest))
            yield partial(task, stacked, fold, own_rng)

    def _ahead(self, embed: Embed | None) -> int | None:
        """How many folds are prepared at a time. A model scores pairs on threads of its own."""
        return 1 if self.model is not None else None if embed is None else _backends.n_threads()

    def _describers(
        self, stacked: _Stacked, structure: Topology, rng: np.random.Generator
    ) -> list[Describer]:
        """What describes a pair. Saved classifiers read the columns in this order."""
        describers: list[Describer] = [describe_degrees]
        if stacked.embeddings is not None:
            describers.append(EmbeddingSimilarity(stacked.embeddings, structure))
        similarity = [] if self._features is None else [FeatureSimilarity(self._features, structure)]
        if hasattr(self, "_memberships"):
            return [*describers, SharedGroups(self._memberships, structure), *similarity]
        describers += [describe_walks, Diffusion(structure, rng), *similarity]
        if self._features is not None:
            describers.append(self._features.compare)
        if stacked.model is not None:
            describers += [ModelScores(stacked.model), SharedGroups(stacked.model.memberships_, structure)]
        if not hasattr(self, "_reads_all_kinds"):
            return describers
        values = None
        if self._link_kinds is not None:
            describers.append(values := LinkValues(self._link_kinds, structure))
            if self._link_kinds.timed:
                describers.append(Recency(structure.signed_graph))
        if self.graph_.bipartite:
            describers.append(CollaborativeFilter(structure, table_shape(self.graph_)[1], values))
        return describers

    @cached_property
    def _link_kinds(self) -> LinkKinds | None:
        return LinkKinds.of(self.graph_)

    def _scorer_for(self, structure: Topology) -> PairScorer:
        stacked, rng = _Stacked(self.model_, self._embeddings), np.random.default_rng(self._diffusion_seed)
        return PairScorer(structure, self._describers(stacked, structure, rng))

    @cached_property
    def _scorer(self) -> PairScorer:
        require_memory(scorer_bytes(self.graph_), "scoring this graph's pairs", "use a larger machine")
        with threadpool_limits(1):
            return self._scorer_for(Topology(self.graph_))

    @cached_property
    def _ranked_links(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the positive links. The vectors of `embed` are left out, since they have seen every link."""
        rng, whole = np.random.default_rng(self._diffusion_seed), Topology(self.graph_)
        n_folds = SETTINGS.n_folds if self.model is None else SETTINGS.n_costly_folds
        folds = suspicious.covering_folds(whole.graph.n_edges, n_folds, rng)
        n_bytes = fit_bytes(self.graph_, folds, describes_all_links=True)
        require_memory(n_bytes, "scoring every link", "use fewer n_threads, or a part of the graph")
        with self._progress(total=len(folds)) as bar:
            tasks = self._fold_tasks(suspicious.describe_hidden, whole, folds, None, rng, bar)
            return suspicious.rank_links(folds, run_tasks(tasks, self._ahead(None)), rng)

    def _has_new_nodes(self, nodes: np.ndarray) -> bool:
        has_features = self._features is not None and hasattr(self, "_reads_all_kinds")
        return has_features and bool(self._scorer.structure.is_unlinked[nodes].any())

    @cached_property
    def _new_node_scorer(self) -> NewNodeScorer:
        """Trained when a new node is first asked about, so that other uses pay nothing."""
        similarity = next(part for part in self._scorer.describers if isinstance(part, FeatureSimilarity))
        return NewNodeScorer(self._scorer.structure, similarity, np.random.default_rng(self._diffusion_seed))

    def _score_pairs(self, positions: np.ndarray, *, new: bool = False) -> np.ndarray:
        probabilities = self._scorer.probabilities(self._classifier, self.missing, positions)
        if new and self._has_new_nodes(positions[:, 0]):
            self._new_node_scorer.overwrite(probabilities, positions)
        return probabilities

    def _best_links(self, k: int, nodes: np.ndarray | None = None) -> Ranked:
        self._check_options()
        with _backends.limit_threads(self.n_threads), threadpool_limits(1):  # the tasks take all the cores
            if nodes is None or not self._has_new_nodes(nodes):
                return super()._best_links(k, nodes)
            return self._link_search.best_partners(partial(self._score_pairs, new=True), k, nodes)

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        with threadpool_limits(1):
            return self._scorer.proposers(self._classifier)
