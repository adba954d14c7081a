"""The structure plot: how each node is shared among groups."""

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.patches import StepPatch

from fastrel.models.base import GroupModel
from fastrel.models.summary import group_sizes, own_shares, runners_up
from fastrel.plot.colours import group_colours
from fastrel.plot.style import FAINT, check_model, largest_groups, largest_note, mark_runs, quiet_axes

_MOST_BARS, _MOST_GROUPS = 1000, 20


def memberships(model: GroupModel, *, ax: Axes | None = None) -> Axes:
    """A bar for each node, split among its groups, its own at the bottom. Like overlaps stand together.

    Above 1,000 nodes a bar is the mean of several. Groups beyond the 20 largest are grey, and have no bars.
    """
    check_model(model)
    groups = np.sort(largest_groups(group_sizes(model), _MOST_GROUPS))
    n_shown, sizes = len(groups), group_sizes(model)[groups]
    places = np.full(model.n_groups_ + 1, n_shown)  # among the groups shown; the last entry is for −1
    places[groups] = np.arange(n_shown)
    labels = places[model.labels_]
    order = np.lexsort((-own_shares(model), places[runners_up(model)[0]], labels))[: sizes.sum()]
    bars = np.arange(len(order)) * min(len(order), _MOST_BARS) // len(order)
    bars = np.r_[0, ((np.diff(bars) != 0) | (np.diff(labels[order]) != 0)).cumsum()]  # none spans two groups
    widths = np.bincount(bars)
    pooling = sp.csr_array((1 / widths[bars], (bars, order)), (len(widths), len(labels)))
    shares = sp.csr_array(pooling @ model.memberships_[:, groups]).toarray()
    shares = np.column_stack([shares, (1 - shares.sum(axis=1)).clip(0)])

    edges = np.r_[0, widths.cumsum()]
    own = labels[order[edges[:-1]], None] == np.arange(n_shown + 1)
    others = shares * ~own
    bottoms = np.where(own, 0, (shares * own).sum(axis=1, keepdims=True) + others.cumsum(axis=1) - others)
    ax = quiet_axes(ax, (9, 2.8))
    for colour, bottom, share in zip(
        [*group_colours(model)[groups], FAINT], bottoms.T, shares.T, strict=True
    ):
        # ax.stairs would take ten times as long, to find limits that are known.
        ax.add_artist(StepPatch(bottom + share, edges, baseline=bottom, facecolor=colour, linewidth=0))
    ax.vlines(sizes[:-1].cumsum(), 0, 1, colors="white", linewidths=1.5)
    mark_runs(ax.xaxis, np.bincount(groups, sizes))
    ax.set(xlim=(0, len(order)), ylim=(0, 1), yticks=[0, 0.5, 1], ylabel="membership")
    ax.set_xlabel(f"nodes, by group{largest_note(n_shown, int(np.count_nonzero(group_sizes(model))))}")
    return ax
