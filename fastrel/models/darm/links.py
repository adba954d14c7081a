"""DaRM's link decoder. The paper gives none."""

import zlib
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastrel import _backends
from fastrel.models.base import GroupModel
from fastrel.models.links.classifier import STORED_CLASSIFIER, PairClassifier
from fastrel.models.links.features import STORED_FEATURES, FeatureSimilarity, NodeFeatures
from fastrel.models.links.groups import SharedGroups, refitted
from fastrel.models.links.topology import Topology, describe_degrees
from fastrel.models.links.training import (
    DEFAULT_MISSING,
    Describer,
    FoldBuilder,
    PairScorer,
    draw_folds,
    learn,
)
from fastrel.models.links.vectors import EmbeddingSimilarity
from fastrel.ranking import Proposer, Structure
from fastrel.storage import stored

_FOLDS, _HIDDEN_SHARE, _ENOUGH_LINKS = 4, 0.15, 6000
_STEP_SHARE = 0.25


class LinkDecoder(NamedTuple):
    """Scores a pair from vectors of its two nodes: embeddings, memberships and smoothed features."""

    attributes: NodeFeatures | None
    network: PairClassifier | None


class LinkModel(GroupModel):
    """Gives DaRM its links. The decoder is trained when first needed, so a fit for groups pays nothing."""

    _derived = (*GroupModel._derived, "_link_decoder", "_link_view")
    _stored = stored.fields(
        _link_decoder=stored.Record(LinkDecoder, attributes=STORED_FEATURES, network=STORED_CLASSIFIER)
    )

    def predict_links(self, pairs: Any) -> np.ndarray:
        """The probability of a link for each row of M×2 ids: 1 for a known link, 0 where none can be.

        The first call, or the first of `top_links` or `save`, trains the link decoder.
        """
        check_is_fitted(self, "labels_")
        positions = self.graph_.pair_positions(pairs)
        with _backends.limit_threads(self.n_threads):
            return self._link_view.probabilities(self._link_decoder.network, DEFAULT_MISSING, positions)

    @cached_property
    def _link_decoder(self) -> LinkDecoder:
        with _backends.limit_threads(self.n_threads):
            return _train(self)

    @cached_property
    def _link_view(self) -> PairScorer:
        structure = Topology(self.graph_.plain())
        return PairScorer(structure, _describers(self, self._link_decoder.attributes, structure))

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        return self._link_view.proposers(self._link_decoder.network)


def _train(model: Any) -> LinkDecoder:
    """The encoder's input is made from the links, so a link that it has seen would give itself away.

    Each lesson therefore comes from a briefly trained copy of the model that never saw the lesson's links.
    """
    # Seeded by the fit, so that a pickled model gets the same decoder again whatever its `random_state`.
    rng = np.random.default_rng(zlib.crc32(model.labels_.tobytes()))
    graph = model.graph_.plain()
    attributes = NodeFeatures.of(graph.features, rng)

    def describe_fold(structure: Topology, rng: np.random.Generator) -> list[Describer]:
        n_steps, seed = max(int(_STEP_SHARE * model.n_steps), 1), int(rng.integers(2**31))
        copy = refitted(model, structure.graph, n_groups=model.n_groups_, n_steps=n_steps, random_state=seed)
        return _describers(copy, attributes, structure)

    teacher = FoldBuilder(graph, describe_fold, attributes and attributes.cells)
    folds = draw_folds(graph, _HIDDEN_SHARE, _FOLDS, _ENOUGH_LINKS, rng)
    lessons = [teacher.table(hidden, rng) for hidden in model._progress(folds, "DaRM's link decoder")]
    return LinkDecoder(attributes, learn(lessons, rng))


def _describers(model: Any, attributes: NodeFeatures | None, structure: Topology) -> list[Describer]:
    describers: list[Describer] = [
        describe_degrees,
        EmbeddingSimilarity(model.embeddings_, structure),
        SharedGroups(model.memberships_, structure),
    ]
    return describers if attributes is None else [*describers, FeatureSimilarity(attributes, structure)]
