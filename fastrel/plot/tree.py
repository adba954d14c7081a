"""The dendrogram of a model's groups, and of the groups that hold them."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from fastrel.models.base import GroupModel
from fastrel.models.summary import typical_nodes
from fastrel.plot.colours import group_colours
from fastrel.plot.names import given_names, names_from_members, node_names, shortened
from fastrel.plot.style import INK, MUTED, PLAIN_TEXT, check_model, quiet_axes

_MOST_ROWS, _ROW_INCHES = 60, 0.2
_BRANCH = "#98a2b3"


def hierarchy(model: GroupModel, *, group_names: Any = None, ax: Axes | None = None) -> Axes:
    """The tree of an SBM's groups: a row for each, with its name and size, joined to the groups that hold it.

    A number on a branch counts its nodes. Of more than 60 groups, the 60 largest are drawn. `group_names` is
    a list or a dict by number; other groups are named after their best-known members.
    """
    check_model(model)
    if not hasattr(model, "levels_"):
        raise ValueError("this model has no hierarchy: fit SBM(nested=True)")
    names, levels = given_names(group_names, model.n_groups_), model.levels_
    firsts = np.unique(levels[0], return_index=True)[1][:_MOST_ROWS]
    # For each level, from the groups up to the root, which of its groups holds each row.
    holders = np.array([labels[firsts] for labels in levels])
    holders = holders[:, np.lexsort(holders)]
    groups = holders[0]

    ax = quiet_axes(ax, (7, 0.8 + _ROW_INCHES * max(len(groups), 4)))
    _draw_branches(ax, holders, [np.bincount(labels) for labels in levels])
    sizes, depth = np.bincount(levels[0])[groups], max(len(levels) - 1, 1)
    ax.scatter(np.zeros(len(groups)), range(len(groups)), 36, group_colours(model)[groups], zorder=3)
    lengths = 0.35 * depth * sizes / sizes.max()
    ax.barh(range(len(groups)), lengths, 0.62, 1.15 * depth, color=group_colours(model)[groups])
    ids, typical = node_names(model.graph_), typical_nodes(model.graph_.links, levels[0], 2)
    for row, group in enumerate(groups.tolist()):
        name = names.get(group) or names_from_members([ids[node] for node in typical[group]])
        _write(ax, f"{group}  {shortened(name, 40)}", (0, row), (7, 0), va="center", color=INK)
        _write(ax, f"{sizes[row]:,}", (1.15 * depth + lengths[row], row), (3, 0), va="center", color=MUTED)
    ax.set(xlim=(-1.12 * depth, 1.65 * depth), ylim=(len(groups) - 0.3, -0.9), yticks=[])
    counts = [int(labels.max()) + 1 for labels in levels]
    ax.set_xticks([*-np.arange(len(levels)), 1.3 * depth], [*(f"{count:,}" for count in counts), "nodes"])
    shown = f"; the {len(groups)} largest are drawn" if len(groups) < counts[0] else ""
    ax.set_xlabel(f"groups at each level{shown}", x=0, ha="left")
    return ax


def _draw_branches(ax: Axes, holders: np.ndarray, sizes: list[np.ndarray]) -> None:
    """Each group stands midway between its outermost parts, one step to their left."""
    heights, lines = np.arange(holders.shape[1], dtype=float), []
    for level, (parts, wholes) in enumerate(pairwise(holders), 1):
        for whole in np.unique(wholes):
            rows = np.flatnonzero(wholes == whole)
            ends = np.unique(heights[rows])
            lines += [[(1 - level, end), (-level, end)] for end in ends]
            lines.append([(-level, ends[0]), (-level, ends[-1])])
            heights[rows] = middle = (ends[0] + ends[-1]) / 2
            if len(np.unique(parts[rows])) > 1:
                _write(ax, f"{sizes[level][whole]:,}", (-level, middle), (-2, 2), ha="right", color=MUTED)
    ax.add_collection(LineCollection(lines, colors=_BRANCH, linewidths=1, capstyle="projecting"))


def _write(ax: Axes, text: str, point: tuple[float, float], offset: tuple[int, int], **style: Any) -> None:
    ax.annotate(text, point, offset, textcoords="offset points", fontsize=8, **PLAIN_TEXT, **style)
