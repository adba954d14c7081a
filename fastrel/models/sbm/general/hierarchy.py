"""The nested blockmodel: the groups' own network is described by a blockmodel, and so on up to one group.

A hierarchy is a list of labels, each for the groups of the one before. The last has a single group.
"""

from dataclasses import replace
from itertools import count

import numpy as np

from fastrel.models.sbm.general.collapse import collapse
from fastrel.models.sbm.general.network import ranks
from fastrel.models.sbm.general.objective import level_length
from fastrel.models.sbm.general.partition import Problem
from fastrel.models.sbm.general.search import revise, search
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import per_group

Levels = list[np.ndarray]


def nested_length(problem: Problem, levels: Levels) -> float:
    """The description length of a hierarchy."""
    total = 0.0
    for labels in levels:
        blocks = collapse(problem.network, labels)
        total += level_length(problem.objective, blocks, False)
        problem = problem.level_above(blocks)
    return total


def fit_hierarchy(problem: Problem, labels: np.ndarray) -> Levels:
    """Grow a hierarchy on a flat partition, and improve each level within the groups of the next."""
    length, levels = _trimmed(problem, _topped(problem, ranks(labels)))
    # Flat groups are often too large. At first each is its own parent, which makes it cheap to split.
    trial = [levels[0], np.arange(levels[0].max() + 1, dtype=np.uint32), *levels[1:]]
    for n_rounds in count(1):
        trial_length, trial = _trimmed(problem, _improve(problem, trial))
        saved = length - trial_length
        if saved > 0:
            length, levels = trial_length, trial
        if saved <= SETTINGS.tolerance * max(abs(length), 1) and n_rounds > 1:
            break
        trial = levels
    return levels


def _topped(problem: Problem, labels: np.ndarray) -> Levels:
    """A level, and above it one new level after another."""
    if labels.max() == 0:
        return [labels]
    above = problem.level_above(collapse(problem.network, labels))
    parents = ranks(search(replace(above, parents=np.zeros(above.network.n_nodes, np.uint32))).labels)
    return [labels, *_topped(above, parents if parents.max() < labels.max() else np.zeros_like(parents))]


def _improve(problem: Problem, levels: Levels) -> Levels:
    if len(levels) == 1:
        return levels
    labels, parents, *rest = levels
    within = parents[labels]
    labels = ranks(revise(replace(problem, parents=within), labels).labels)
    parents = per_group(within, labels)
    if not rest:
        return _topped(problem, labels)
    return [labels, *_improve(problem.level_above(collapse(problem.network, labels)), [parents, *rest])]


def _trimmed(problem: Problem, levels: Levels) -> tuple[float, Levels]:
    """The hierarchy without the levels that do not pay, and its length."""
    length = nested_length(problem, levels)
    if levels[0].max() == 0:
        return length, levels[:1]
    for depth in reversed(range(1, len(levels) - 1)):
        fewer = [*levels[:depth], levels[depth + 1][levels[depth]], *levels[depth + 2 :]]
        shorter = nested_length(problem, fewer)
        if shorter <= length:
            length, levels = shorter, fewer
    return length, levels
