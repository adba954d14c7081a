"""The estimator."""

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
from fastrel.models.links.attributes import Attributes, Likeness
from fastrel.models.links.groups import ModelScores, SharedGroups, refitted
from fastrel.models.links.memory import fit_bytes, view_bytes
from fastrel.models.links.ranking import Proposer
from fastrel.models.links.storing import ATTRIBUTES, NETWORK
from fastrel.models.links.structure import Structure, describe_degrees, describe_walks
from fastrel.models.links.training import DEFAULT_MISSING, Describer, Lesson, Teacher, View, draw_folds, learn
from fastrel.models.links.vectors import Diffusion
from fastrel.storage import stored
from fastrel.storage.saving import Fitted

# The fewer links a fold hides, the more it is like the whole graph; but a model is refitted for each.
_FOLDS, _FOLDS_WITH_MODEL = 20, 10
_ENOUGH_LINKS = 30_000  # more hidden links than this teach the network little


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
    _derived = (*Model._derived, "_view")
    _stored = stored.fields(
        model_=stored.OrNone(Fitted()), _attributes=ATTRIBUTES, _view_seed=int, _network=NETWORK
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
            return self._view.probabilities(self._network, self.missing, self.graph_.pair_positions(pairs))

    def _check_options(self) -> None:
        super()._check_options()
        if not isinstance(self.model, GroupModel | None):
            raise TypeError(f"model must be a model of groups, such as SBM(), or None, not {self.model!r}")
        check_number("missing", self.missing, 0, 0.99, above=True)

    def _usable_links(self, graph: Graph) -> Graph:
        return graph if self.model is not None and self.model._uses_weights else super()._usable_links(graph)

    def _fit(self, graph: Graph) -> None:
        rng = np.random.default_rng(self._seed())
        n_folds = _FOLDS if self.model is None else _FOLDS_WITH_MODEL
        folds = draw_folds(graph, 1 / n_folds, n_folds, _ENOUGH_LINKS, rng)
        n_bytes = fit_bytes(graph, folds, _backends.n_threads())
        self._require_memory(n_bytes, "use fewer n_threads, or a part of the graph")
        with self._progress(total=len(folds) + 2) as bar:
            self.model_ = None if self.model is None else clone(self.model).fit(self.graph_)
            self._attributes, self._view_seed = Attributes.of(graph.features, rng), int(rng.integers(2**63))
            teacher = Teacher(graph, self._describe_fold, self._attributes and self._attributes.cells)
            bar.update()

            def teach(task: tuple[np.ndarray, np.random.Generator]) -> Lesson:
                lesson = teacher.lesson(*task)
                bar.update()
                return lesson

            tasks = list(zip(folds, rng.spawn(len(folds)), strict=True))
            if self.model is None:
                with threadpool_limits(1 if len(tasks) > 1 else None):
                    lessons = map_threads(teach, tasks)
            else:  # a model has threads of its own
                lessons = list(map(teach, tasks))
            self._network = learn(lessons, rng)
            self._view = self._view_of(teacher.whole)

    def _describe_fold(self, structure: Structure, rng: np.random.Generator) -> list[Describer]:
        return self._describers(structure, self.model and refitted(self.model, structure.graph), rng)

    def _describers(
        self, structure: Structure, model: GroupModel | None, rng: np.random.Generator
    ) -> list[Describer]:
        describers: list[Describer] = [describe_degrees, describe_walks, Diffusion(structure, rng)]
        if self._attributes is not None:
            describers += [Likeness(self._attributes, structure), self._attributes.compare]
        return (
            describers if model is None else [*describers, ModelScores(model), SharedGroups(model, structure)]
        )

    def _view_of(self, structure: Structure) -> View:
        return View(
            structure, self._describers(structure, self.model_, np.random.default_rng(self._view_seed))
        )

    @cached_property
    def _view(self) -> View:
        require_memory(view_bytes(self.graph_), "scoring this graph's pairs", "use a larger machine")
        return self._view_of(Structure(self.graph_))

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        return self._view.proposers(self._network)
