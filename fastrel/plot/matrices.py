"""The links as a matrix: node by node, or group by group."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_rgb
from matplotlib.patches import Rectangle

from fastrel.graph.counting import count_ends
from fastrel.models.base import GroupModel
from fastrel.models.summary import group_sizes, links_between
from fastrel.partition import count_blocks
from fastrel.plot.colours import group_colours
from fastrel.plot.style import INK, MUTED, check_model, largest_groups, largest_note, mark_runs, quiet_axes

_MOST_CELLS, _MOST_BLOCKS, _MOST_OUTLINES = 320, 60, 60
_FRAME = ("left", "right", "top", "bottom")


def adjacency(model: GroupModel, *, ax: Axes | None = None) -> Axes:
    """The adjacency matrix, sorted by group and then by degree. Links inside a group have its colour.

    Above 320 nodes a cell pools several, and is darker the more links it holds. Rows are the sources of a
    directed graph, and side 0 of a bipartite one.
    """
    check_model(model)
    graph, labels, colours = model.graph_, model.labels_, group_colours(model)
    order = np.lexsort((-count_ends(graph.links, graph.n_nodes).sum(axis=1), labels))
    axes, is_across = [order, order], np.zeros(graph.n_nodes, bool)
    if graph.sides is not None and np.ptp(graph.sides):
        axes, is_across = [order[graph.sides[order] == side] for side in (0, 1)], graph.sides == 1
    shape = [min(len(nodes), _MOST_CELLS) for nodes in axes]
    bins = np.zeros(graph.n_nodes, int)
    for nodes, n_bins in zip(axes, shape, strict=True):
        bins[nodes] = np.arange(len(nodes)) * n_bins // len(nodes)

    # Links are counted between pieces, each of which lies in one group, one bin and one side.
    keys = (labels * _MOST_CELLS + bins) * 2 + is_across
    _, samples, pieces = np.unique(keys, return_index=True, return_inverse=True)
    between = count_blocks(graph.links, pieces, len(samples))
    between = (between if graph.directed and not is_across.any() else between + between.T).tocoo()
    kept = ~is_across[samples[between.row]]
    first, second, n_links = samples[between.row[kept]], samples[between.col[kept]], between.data[kept]
    cells = bins[first] * shape[1] + bins[second]
    counts = np.bincount(cells, n_links, shape[0] * shape[1])
    shades = np.where(labels[first] == labels[second], labels[first], -1)
    inks = np.vstack([0.9 * colours, to_rgb("#475467")]).T
    mean_ink = np.column_stack([np.bincount(cells, ink[shades] * n_links, len(counts)) for ink in inks])
    mean_ink = mean_ink / counts.clip(1)[:, None]
    # Faint where links are everywhere, so that the fuller cells stand out; solid where they are few.
    faintest = max(0.06, 1 - 4 * np.count_nonzero(counts) / len(counts))
    full = np.quantile(counts, 0.85, weights=counts, method="inverted_cdf") if graph.n_edges else 1
    depth = np.log(counts.clip(1, full)) / np.log(full) if full > 1 else 1
    image = np.column_stack([mean_ink, (counts > 0) * (faintest + (1 - faintest) * depth)])

    ax = quiet_axes(ax, (6.4, 6.4), _FRAME)
    extent = 0, len(axes[1]), len(axes[0]), 0
    ax.imshow(image.reshape(*shape, 4).clip(0, 1), extent=extent, aspect="auto", interpolation="nearest")
    ax.set_box_aspect(1)
    heights, widths = (np.bincount(labels[nodes], minlength=model.n_groups_) for nodes in axes)
    for group in largest_groups(heights * widths, _MOST_OUTLINES).tolist():
        corner = widths[:group].sum(), heights[:group].sum()
        style = {"facecolor": (*colours[group], 0.07), "edgecolor": colours[group], "linewidth": 0.7}
        ax.add_patch(Rectangle(corner, widths[group], heights[group], **style))
    mark_runs(ax.yaxis, heights)
    mark_runs(ax.xaxis, widths)
    rows, columns = ("sources", "targets") if graph.directed else ("nodes", "nodes")
    if axes[0] is not axes[1]:
        rows, columns = "side 0", "side 1"
    ax.set(ylabel=f"{rows}, by group", xlabel=f"{columns}, by group")
    return ax


def blocks(model: GroupModel, *, ax: Axes | None = None) -> Axes:
    """For each two groups, the share of their pairs that are linked; up to 12 groups, the count too."""
    check_model(model)
    graph, sizes = model.graph_, group_sizes(model)
    groups, n_groups = np.sort(largest_groups(sizes, _MOST_BLOCKS)), int(np.count_nonzero(sizes))
    n_shown, sizes, counts = len(groups), sizes[groups], links_between(model)[groups][:, groups].toarray()
    if graph.sides is None:
        pairs = np.outer(sizes, sizes) - np.diag(sizes)
    else:
        left = np.bincount(model.labels_[graph.sides == 0], minlength=model.n_groups_)[groups]
        pairs = np.outer(left, sizes - left)
        pairs = pairs if graph.directed else pairs + pairs.T
    ends = counts if graph.directed else counts + counts.T
    density = np.ma.masked_equal(ends / pairs.clip(1), 0)
    high = density.max() if density.count() else 1
    norm = LogNorm(min(density.min() if density.count() else 1, high / 10) / 1.5, high)

    ax = quiet_axes(ax, (6.4, 5.6), _FRAME)
    shades = colormaps["Blues"].with_extremes(bad="white")
    image = ax.imshow(density, shades, norm, aspect="auto", interpolation="nearest")
    bar = ax.figure.colorbar(
        image, cax=ax.inset_axes((1.03, 0, 0.035, 1)), format=lambda share, _: f"{100 * share:g}%"
    )
    bar.minorticks_off()
    bar.set_label("share of pairs linked", color=MUTED, fontsize=9)
    bar.ax.tick_params(which="both", length=0, labelsize=8, labelcolor=MUTED)
    bar.ax.spines[:].set_visible(False)
    if n_shown <= 12:
        totals = ends if graph.directed else ends - np.diag(counts.diagonal())
        for row, column in np.argwhere(totals):
            colour = "white" if norm(density[row, column]) > 0.6 else INK
            count = f"{totals[row, column]:,}"
            size = min(9, 430 / n_shown / len(count))
            ax.text(column, row, count, ha="center", va="center", fontsize=size, color=colour)
    ticks = np.arange(0, n_shown, 1 if n_shown <= 24 else 5)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ticks, map(str, groups[ticks]))
    rows, columns = ("from group", "to group") if graph.directed else ("group", "group")
    ax.set(ylabel=rows, xlabel=columns + largest_note(n_shown, n_groups))
    return ax
