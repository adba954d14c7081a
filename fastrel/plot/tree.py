"""The dendrogram of a model's groups, and of the groups that hold them."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from fastrel.models.base import GroupModel
from fastrel.models.summary import group_sizes
from fastrel.plot.colours import group_colours
from fastrel.plot.names import chosen_names, name_groups, node_names, shortened, typical_values
from fastrel.plot.style import INK, MUTED, PLAIN_TEXT, check_model, largest_groups, quiet_axes

_MOST_ROWS, _ROW_INCHES = 60, 0.2
_BRANCH = "#98a2b3"


def hierarchy(model: GroupModel, *, group_names: Any = None, ax: Axes | None = None) -> Axes:
    """The tree of an SBM's groups: a row for each, with its name and size, joined to the groups that hold it.

    A number on a branch counts its nodes. Of more than 60 groups, the 60 largest are drawn. `group_names` is
    a list or a dict by number; other groups are named after what marks them, or their best-known members.
    """
    check_model(model)
    if not hasattr(model, "levels_"):
        raise ValueError("this model has no hierarchy: fit SBM(assortative=True) or SBM(nested=True)")
    graph, levels, names = model.graph_, model.levels_, chosen_names(model, group_names)
    if len(names) < model.n_groups_:
        names = name_groups(graph, model.labels_, typical_values(model.describe()), node_names(graph)) | names
    sizes, colours = group_sizes(model), group_colours(model)
    members = np.zeros(model.n_groups_, int)
    members[model.labels_] = np.arange(graph.n_nodes)
    # For each level, from the groups up to the root, which of its groups holds each row.
    holders = np.array([labels[members[largest_groups(sizes, _MOST_ROWS)]] for labels in levels])
    holders = holders[:, np.lexsort(holders)]
    groups, rows = holders[0], np.arange(holders.shape[1])

    ax = quiet_axes(ax, tree_inches(len(groups)))
    _draw_branches(ax, holders, [np.bincount(labels) for labels in levels])
    depth = max(len(levels) - 1, 1)
    lengths = 0.4 * depth * sizes[groups] / sizes.max()
    ax.barh(rows, lengths, 0.66, color=colours[groups])
    for row, group in enumerate(groups.tolist()):
        _write(ax, f"{sizes[group]:,}", (lengths[row], row), (3, 0), va="center", color=MUTED)
        _write(ax, str(group), (0.8 * depth, row), (0, 0), va="center", ha="right", color=MUTED)
        _write(ax, shortened(names[group], 44), (0.8 * depth, row), (6, 0), va="center", color=INK)
    ax.set(xlim=(-1.2 * depth, 2.2 * depth), ylim=(len(groups) - 0.3, -0.9), yticks=[])
    counts = [np.count_nonzero(np.bincount(labels)) for labels in levels]
    ax.set_xticks(-np.arange(len(levels)), [f"{count:,}" for count in counts])
    shown = f"; the {len(groups)} largest are drawn" if len(groups) < counts[0] else ""
    ax.set_xlabel(f"groups at each level{shown}", x=0, ha="left")
    return ax


def tree_inches(n_groups: int) -> tuple[float, float]:
    return 7, 0.8 + _ROW_INCHES * min(max(n_groups, 4), _MOST_ROWS)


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
