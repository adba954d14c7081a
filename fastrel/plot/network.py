"""The node-link diagram of a graph, coloured by group or by a column."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from scipy.spatial import KDTree

from fastrel._checks import check_choice, check_integer
from fastrel.graph import Graph
from fastrel.models.base import GroupModel
from fastrel.models.summary import group_sizes, links_between
from fastrel.partition import count_blocks
from fastrel.plot.colours import column_colours, distinct_colours, group_colours
from fastrel.plot.discs import GroupDiscs
from fastrel.plot.labels import Labels
from fastrel.plot.layout import place_nodes, points, ties
from fastrel.plot.names import given_names, has_names, node_names, shortened
from fastrel.plot.per_node import read_column, read_positions
from fastrel.plot.style import INK, MUTED, PLAIN_TEXT, check_model, largest_groups, largest_note, quiet_axes

_MOST_NODES, _MOST_LINES, _MOST_NUMBERS = 25_000, 15_000, 24
_ALL_NAMED, _N_NAMES = 40, 25
_NEGATIVE = "#d92d20"


def groups(
    model: GroupModel,
    *,
    positions: Any = None,
    color_by: Any = None,
    group_names: Any = None,
    labels: Any = None,
    aggregate: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The graph with each node in its group's colour, and larger the more links it has.

    Parameters
    ----------
    positions : your own places, such as a UMAP or a map: N×2 numbers in the order of `graph.nodes`, a dict
        or table by id, or the names of two columns. By default the links alone place the nodes.
    color_by : colour by a column in place of the groups: its name, N values, or a dict or Series by id.
    group_names : a name for each group, as a list or a dict by number, for a legend.
    labels : how many of the main nodes to name, or a list of their ids. One that finds no room is left out.
    aggregate : draw each group as one disc whose area is its size. This is the default above 25,000 nodes,
        unless `positions`, `color_by` or `labels` is given.
    """
    check_model(model)
    check_choice("aggregate", aggregate, (None, True, False))
    graph, names = model.graph_, given_names(group_names, model.n_groups_)
    needs_nodes = positions is not None or color_by is not None or labels is not None
    if aggregate and needs_nodes:
        raise ValueError("aggregate=True draws no nodes, so it takes no positions, color_by or labels")
    if aggregate is None:
        aggregate = graph.n_nodes > _MOST_NODES and not needs_nodes
    places = None if positions is None else read_positions(graph, positions)
    column = None if color_by is None else read_column(model, color_by)
    named = {} if aggregate else _named_nodes(model, labels)

    has_key = bool(names) or column is not None
    ax = quiet_axes(ax, (9.2 if has_key else 7, 7))
    ax.set(xticks=[], yticks=[], aspect="equal", anchor="W" if has_key else "C")
    colours = group_colours(model) if places is None else distinct_colours(_contacts(model, places))
    if aggregate:
        _draw_discs(ax, model, colours)
    else:
        places = place_nodes(ties(graph), graph.n_nodes) if places is None else places
        texts = Labels(ax)
        if column is None:
            radii = _draw_nodes(ax, graph, places, model.labels_, colours)
        else:
            radii = _draw_nodes(ax, graph, places, *_draw_column_key(ax, column))
        if names or (column is None and graph.n_nodes > _ALL_NAMED and model.n_groups_ > 1):
            for group, place in _group_places(places, model.labels_, names).items():
                text = str(group) if column is None else shortened(names.get(group, str(group)), 30)
                texts.badge(points(place), text, colours[group] if column is None else MUTED)
        for node, name in named.items():
            texts.name(points(places[node]), shortened(name, 24), radii[node])
    if names and column is None:
        listed = sorted(names)[:_MOST_NUMBERS]
        title = f"group{largest_note(len(listed), len(names))}"
        _draw_legend(ax, title, colours[listed], [f"{group}: {names[group]}" for group in listed])

    ax.autoscale_view()
    return ax


def _named_nodes(model: GroupModel, labels: Any) -> dict[int, str]:
    """Names by position, in the order of their claim to room: each large group's hub, then by degree."""
    graph = model.graph_
    if labels is None:
        # A node's number tells a reader little, so only a small graph shows such ids unasked.
        labels = _ALL_NAMED if graph.n_nodes <= _ALL_NAMED else _N_NAMES * has_names(graph)
    if isinstance(labels, Integral):
        check_integer("labels", labels, 0)
        order = np.argsort(-np.bincount(graph.links.ravel(), minlength=graph.n_nodes), kind="stable")
        hubs = order[np.unique(model.labels_[order], return_index=True)[1]][: int(labels) // 2]
        nodes = pd.unique(np.r_[hubs, order[: int(labels)]])[: int(labels)]
    else:
        nodes = graph.positions([labels] if isinstance(labels, str) else labels)
    names = node_names(graph) if len(nodes) else []
    return {node: names[node] for node in nodes.tolist()}


def _contacts(model: GroupModel, places: np.ndarray) -> sp.csr_array:
    """K×K: how often two groups' nodes lie side by side in the picture."""
    sample = np.random.default_rng(0).permutation(len(places))[:_MOST_NODES]
    nearest = KDTree(points(places[sample])).query(
        points(places[sample]), range(1, min(len(sample), 12) + 1)
    )[1]
    pairs = np.column_stack([np.repeat(sample, nearest.shape[1]), sample[nearest.ravel()]])
    contacts = count_blocks(pairs, model.labels_, model.n_groups_)
    # Islands touch nothing, so each group also counts as touching those whose middles are nearest.
    middles = pd.DataFrame(points(places)).groupby(model.labels_).median()
    near = KDTree(middles).query(middles, range(1, min(len(middles), 7) + 1))[1]
    pairs = np.column_stack([np.repeat(middles.index, near.shape[1]), middles.index[near.ravel()]])
    return contacts.sqrt() + count_blocks(pairs, np.arange(model.n_groups_), model.n_groups_)


def _group_places(places: np.ndarray, labels: np.ndarray, names: dict[int, str]) -> dict[int, np.ndarray]:
    """For the groups that are large or named, the place of the member that is nearest to their median."""
    sizes, found = np.bincount(labels), {}
    for group in largest_groups(sizes, _MOST_NUMBERS).tolist():
        if group in names or sizes[group] >= len(labels) / 100:
            members = places[labels == group]
            median = np.median(members.real) + 1j * np.median(members.imag)
            found[group] = members[np.abs(members - median).argmin()]
    return found


def _draw_nodes(
    ax: Axes, graph: Graph, places: np.ndarray, codes: np.ndarray, colours: np.ndarray
) -> np.ndarray:
    """Draw the links and the nodes, and return the nodes' radii in points."""
    rows = np.random.default_rng(0).permutation(graph.n_edges)[:_MOST_LINES]
    drawn = graph.links[rows]
    negative = np.zeros(len(rows), bool) if graph.weights is None else graph.weights[rows] < 0
    alike = (codes[drawn[:, 0]] == codes[drawn[:, 1]]) & ~negative
    opacity = float(np.clip(14 / np.sqrt(len(drawn) + 1), 0.1, 0.5))
    width = float(np.clip(16 / np.sqrt(len(drawn) + 1), 0.3, 1.1))
    for lines, style in (
        (drawn[~alike & ~negative], {"colors": to_rgb(MUTED), "alpha": opacity * 0.6}),
        (drawn[alike], {"colors": colours[codes[drawn[alike, 0]]], "alpha": opacity * 1.2}),
        (drawn[negative], {"colors": _NEGATIVE, "alpha": opacity, "linestyles": "dashed"}),
    ):
        if len(lines):
            ax.add_collection(_lines(places[lines], linewidths=width, **style))

    degrees = np.bincount(graph.links.ravel(), minlength=graph.n_nodes)
    inches = min(ax.bbox.size) / ax.figure.dpi
    area = np.clip(min(900 / graph.n_nodes, 25 / graph.n_nodes**0.5) * inches**2, 1.2, 150)
    areas = area * ((degrees + 1) / (degrees + 1).mean()).clip(0.3, 10) ** 0.6
    order = np.argsort(degrees, kind="stable")
    sides = np.zeros(graph.n_nodes) if graph.sides is None else graph.sides
    for side in np.unique(sides):
        nodes = order[sides[order] == side]
        style = {"marker": "s" if side else "o", "edgecolors": "white", "linewidths": min(area / 50, 0.7)}
        style |= {"zorder": 2, "rasterized": graph.n_nodes > _MOST_NODES}
        ax.scatter(places.real[nodes], places.imag[nodes], areas[nodes], colours[codes[nodes]], **style)
    # Keeps nodes that lie in a line, or on one spot, from flattening the axes.
    spread = 0.15 * (np.ptp(points(places), axis=0).max() or 1)
    ax.update_datalim(points(places.mean() + spread * np.array([-1 - 1j, 1 + 1j])))
    ax.margins(0.08 if graph.n_nodes <= 200 else 0.03)
    notes = [f"{len(drawn):,} of the {graph.n_edges:,} links are drawn"] * (len(drawn) < graph.n_edges)
    ax.set_xlabel("; ".join(notes + ["dashed links are negative"] * bool(negative.any())))
    return np.sqrt(areas) / 2


def _draw_discs(ax: Axes, model: GroupModel, colours: np.ndarray) -> None:
    sizes = group_sizes(model)
    discs = GroupDiscs(sizes, links_between(model))
    n_shown, texts = len(discs.radii), Labels(ax)
    if len(discs.pairs):
        widths = 0.3 + 5 * discs.strengths
        ax.add_collection(_lines(discs.centres[discs.pairs], colors=MUTED, alpha=0.35, linewidths=widths))
    circles = list(map(Circle, points(discs.centres), discs.radii))
    ax.add_collection(
        PatchCollection(circles, facecolors=colours[discs.groups], edgecolors="white", zorder=2)
    )
    ax.margins(0.02)
    for group, centre in zip(discs.groups[:_MOST_NUMBERS], discs.centres, strict=False):
        texts.badge(points(centre), str(group), "white")
    ax.set_xlabel(
        f"a disc for each group{largest_note(n_shown, int(np.count_nonzero(sizes)))}: "
        f"{sizes[discs.groups].sum():,} of {sizes.sum():,} nodes"
    )


def _draw_column_key(ax: Axes, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Draw a legend or a colour bar, and return each node's code and each code's colour."""
    key, title = column_colours(column), "" if column.name is None else str(column.name)
    if key.is_scale:
        shades = ScalarMappable(cmap=ListedColormap(key.colours[:-1]))
        bar = ax.figure.colorbar(shades, cax=ax.inset_axes((1.03, 0.3, 0.025, 0.4)))
        bar.set_ticks([0, 1], labels=key.texts)
        bar.ax.set_title(shortened(title, 20), loc="left", color=INK, fontsize=9, **PLAIN_TEXT)
        bar.ax.tick_params(length=0, labelsize=8, labelcolor=INK)
        bar.ax.spines[:].set_visible(False)
    else:
        used = np.unique(key.codes)
        _draw_legend(ax, title, key.colours[used], [key.texts[code] for code in used])
    return key.codes, key.colours


def _draw_legend(ax: Axes, title: str, colours: np.ndarray, texts: list[str]) -> None:
    dots = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours]
    style: dict[str, Any] = {"frameon": False, "fontsize": 8, "title_fontsize": 9, "handletextpad": 0.2}
    texts = [shortened(text, 36) for text in texts]
    legend = ax.legend(dots, texts, title=title, loc="center left", bbox_to_anchor=(1, 0.5), **style)
    legend.set_alignment("left")
    for text in [*legend.get_texts(), legend.get_title()]:
        text.set(color=INK, **PLAIN_TEXT)


def _lines(ends: np.ndarray, **style: Any) -> LineCollection:
    return LineCollection(list(points(ends)), zorder=1, rasterized=len(ends) > 2000, **style)
