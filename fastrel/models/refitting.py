"""Cross-validation and Monte Carlo tests: a model's clones, fitted to fewer links or to rewired ones."""

import warnings
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone

from fastrel._checks import check_integer
from fastrel._notices import Notice
from fastrel.graph import Graph
from fastrel.ranking.calibration import Calibration, FoldScores, score_fold
from fastrel.ranking.settings import SETTINGS
from fastrel.statistics import Evidence, significance

Kind = TypeVar("Kind", bound=BaseEstimator)


def refitted(model: Kind, graph: Graph, given: dict[str, Any] | None = None, **options: Any) -> Kind:
    """A clone fitted to `graph`, without the bar and the notices that the user has had already.

    `given` has the keywords for `fit`, and `options` those of the clone.
    """
    if "checkpoint" in model.get_params():  # the file is for the fit to the whole graph
        options["checkpoint"] = None
    with warnings.catch_warnings(action="ignore", category=Notice):
        return clone(model).set_params(progress=False, **options).fit(graph, **given or {})


def calibrate_missing_links(model: Any, options: dict[str, Any]) -> Calibration:
    """How often an unlinked pair of each score is a hidden link, for clones of `model` with these `options`.

    The model's own links would not do: it was fitted to them, so they score higher than missing ones.
    The seeds are fixed, so a saved model gives the same probabilities.
    """
    graph, rng = model.graph_ if model._uses_direction else model.graph_.plain(), np.random.default_rng(0)
    ties = np.arange(graph.n_edges) if graph.weights is None else np.flatnonzero(graph.weights > 0)
    size = int(SETTINGS.missing * len(ties))
    folds: list[FoldScores] = []
    n_folds = size and min(SETTINGS.max_folds, -(-SETTINGS.enough_links // size))
    for hidden in model._progress(rng.choice(ties, (n_folds, size), replace=False), "Calibrating"):
        rest = graph.with_links(np.bincount(hidden, minlength=graph.n_edges) == 0)
        copy = refitted(model, rest, random_state=len(folds), **options)
        whole = model._link_search.open_pairs
        folds.append(score_fold(copy._score_pairs, copy._link_search, graph.links[hidden], whole, rng))
        del copy
    return Calibration.fit(folds)


def groups_significance(model: Any, n_rewirings: int, seed: int) -> Evidence:
    """The test is fair only if the clones search as the model did, so they keep all its options."""
    check_integer("n_rewirings", n_rewirings, 1)
    # Known classes force a division. The clones get as many groups, and are free to place every node.
    options = {"n_groups": model.n_groups_} if hasattr(model, "group_classes_") else {}

    def search(graph: Graph, seed: int) -> np.ndarray:
        return refitted(model, graph, random_state=seed, **options).labels_

    seeds = np.random.default_rng(seed).integers(2**31, size=n_rewirings).tolist()
    with model._progress(seeds, "Rewired fits") as bar:
        return significance(model.graph_, model.labels_, search, bar)
