"""Supervised link prediction, by a classifier of pairs that is trained on held-out links."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from fastrel import _backends
from fastrel._backends.threads import map_threads
from fastrel._checks import check_number
from fastrel._memory import require_memory
from fastrel.graph import Graph
from fastrel.models.base import GroupModel, Model
from fastrel.models.links.classifier import STORED_CLASSIFIER
from fastrel.models.links.features import STORED_FEATURES, FeatureSimilarity, NodeFeatures
from fastrel.models.links.groups import ModelScores, SharedGroups, refitted
from fastrel.models.links.memory import fit_bytes, scorer_bytes
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Topology, describe_degrees, describe_walks
from fastrel.models.links.training import (
    DEFAULT_MISSING,
    Describer,
    FoldBuilder,
    PairScorer,
    TrainingTable,
    draw_folds,
    learn,
)
from fastrel.models.links.vectors import Diffusion, Embed, EmbeddingSimilarity, checked_embeddings
from fastrel.ranking import Proposer, Structure
from fastrel.storage import stored
from fastrel.storage.saving import Fitted


class LinkPredictor(Model):
    """The most accurate link scores in fastrel, from the links around two nodes and from their features.

    It hides some links at a time, and learns what tells them from non-links in the graph that is left.

    Parameters
    ----------
    model : a model of groups whose link probabilities are used too. It is cloned, and refitted for each set
        of hidden links.
    missing : the share of all links that the graph is taken to lack. It scales the probabilities and leaves
        their order alone, so it may be set after the fit.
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

    _uses_direction = True
    _derived = (*Model._derived, "_scorer")
    _stored = stored.fields(
        model_=stored.OrNone(Fitted()),
        _features=STORED_FEATURES,
        _embeddings=stored.OrNone(stored.Floats("N *")),
        _diffusion_seed=int,
        _classifier=STORED_CLASSIFIER,
        # Only the link decoder of a version-1 DaRM has these. They take the place of the walks.
        _memberships=stored.IfSet(stored.Matrix("N *")),
    )

    def __init__(
        self,
        model: GroupModel | None = None,
        *,
        missing: float = DEFAULT_MISSING,
        random_state: int | None = 0,
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.model = model
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    def predict_links(self, pairs: Any) -> np.ndarray:
        """The probability of a link for each row of M×2 ids: 1 for a known link, 0 where none can be."""
        check_is_fitted(self, "graph_")
        self._check_options()
        with _backends.limit_threads(self.n_threads):
            return self._scorer.probabilities(
                self._classifier, self.missing, self.graph_.pair_positions(pairs)
            )

    def _check_options(self) -> None:
        super()._check_options()
        if not isinstance(self.model, GroupModel | None):
            raise TypeError(f"model must be a model of groups, such as SBM(), or None, not {self.model!r}")
        check_number("missing", self.missing, 0, 0.99, above=True)

    def _usable_links(self, graph: Graph) -> Graph:
        return graph  # `_fit` decides, since it depends on `embed`

    def _fit(self, graph: Graph, embed: Embed | None = None) -> None:
        if embed is not None and not callable(embed):
            raise TypeError(
                f"embed must be a function from a graph to its nodes' vectors, not {type(embed).__name__}: "
                "vectors that were made from all the links would give away the hidden ones"
            )
        if embed is None and not (self.model is not None and self.model._uses_weights):
            graph = super()._usable_links(graph)
        rng, is_costly = np.random.default_rng(self._seed()), self.model is not None or embed is not None
        n_folds = SETTINGS.n_costly_folds if is_costly else SETTINGS.n_folds
        folds = draw_folds(graph, 1 / n_folds, n_folds, SETTINGS.enough_links, rng)
        n_bytes = fit_bytes(graph, folds, _backends.n_threads())
        self._require_memory(n_bytes, "use fewer n_threads, or a part of the graph")

        def describe_fold(fold: Topology, rng: np.random.Generator) -> list[Describer]:
            model = None if self.model is None else refitted(self.model, fold.graph)
            embeddings = None if embed is None else checked_embeddings(embed, fold.graph)
            return self._describers(fold, model, embeddings, rng)

        with self._progress(total=len(folds) + 2) as bar:
            self.model_ = None if self.model is None else clone(self.model).fit(self.graph_)
            self._embeddings = None if embed is None else checked_embeddings(embed, self.graph_)
            self._features = NodeFeatures.of(graph.features, rng)
            self._diffusion_seed = int(rng.integers(2**63))
            builder = FoldBuilder(graph, describe_fold, self._features and self._features.cells)
            bar.update()

            def build(task: tuple[np.ndarray, np.random.Generator]) -> TrainingTable:
                table = builder.table(*task)
                bar.update()
                return table

            tasks = list(zip(folds, rng.spawn(len(folds)), strict=True))
            if is_costly:  # a model has threads of its own, and `embed` need not be safe to share
                tables = list(map(build, tasks))
            else:
                with threadpool_limits(1 if len(tasks) > 1 else None):
                    tables = map_threads(build, tasks)
            self._classifier = learn(tables, rng)
            self._scorer = self._scorer_for(builder.whole)

    def _describers(
        self,
        structure: Topology,
        model: GroupModel | None,
        embeddings: np.ndarray | None,
        rng: np.random.Generator,
    ) -> list[Describer]:
        describers: list[Describer] = [describe_degrees]
        if embeddings is not None:
            describers.append(EmbeddingSimilarity(embeddings, structure))
        similarity = [] if self._features is None else [FeatureSimilarity(self._features, structure)]
        if hasattr(self, "_memberships"):
            return [*describers, SharedGroups(self._memberships, structure), *similarity]
        describers += [describe_walks, Diffusion(structure, rng), *similarity]
        if self._features is not None:
            describers.append(self._features.compare)
        if model is not None:
            describers += [ModelScores(model), SharedGroups(model.memberships_, structure)]
        return describers

    def _scorer_for(self, structure: Topology) -> PairScorer:
        rng = np.random.default_rng(self._diffusion_seed)
        return PairScorer(structure, self._describers(structure, self.model_, self._embeddings, rng))

    @cached_property
    def _scorer(self) -> PairScorer:
        require_memory(scorer_bytes(self.graph_), "scoring this graph's pairs", "use a larger machine")
        return self._scorer_for(Topology(self.graph_))

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        return self._scorer.proposers(self._classifier)
