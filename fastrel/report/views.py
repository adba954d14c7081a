"""The partitions that the page can show, each with its groups' names, colours and counts."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastrel.models.base import GroupModel
from fastrel.models.describing import describe_groups
from fastrel.models.summary import confidences, group_sizes, has_structure, inside_and_touching
from fastrel.partition import count_blocks
from fastrel.plot.colours import distinct_colours, value_text
from fastrel.plot.discs import GroupDiscs
from fastrel.plot.names import chosen_names, name_groups, typical_values
from fastrel.report.network import PageNetwork
from fastrel.report.packing import hex_colours, pack, pack_shares

_N_MARKS = 5
_LEAST_SHARE = 0.1  # of a node, for another group to be listed

View = dict[str, Any]


def scale_views(model: GroupModel, network: PageNetwork, group_names: Any) -> tuple[list[View], int]:
    """The model's scales from coarse to fine, and which of them is its own partition."""
    fitted = group_words(network, model.labels_, model.n_groups_, chosen_names(model, group_names))
    fitted |= group_counts(network, model.labels_, model.n_groups_)
    fitted |= {
        "confidence": pack_shares(confidences(model)[network.order]),
        "others": _others(model, network),
    }
    views = [fitted]
    for labels in _other_scales(model):
        n_groups = int(labels.max()) + 1
        views.append(group_words(network, labels, n_groups, {}) | group_counts(network, labels, n_groups))
    for view in views:
        n_groups = int(np.count_nonzero(view["sizes"]))
        title = f"{n_groups:,} group{'s' * (n_groups > 1)}"
        view |= {"kind": "scale", "title": title + " (as fitted)" * (view is fitted)}
    views.sort(key=lambda view: np.count_nonzero(view["sizes"]))
    return views, [view is fitted for view in views].index(True)


def _other_scales(model: GroupModel) -> list[np.ndarray]:
    """The levels of the tree above the model's groups, short of the root, and the finest one below them."""
    if not has_structure(model):
        return []
    scales = list(getattr(model, "levels_", [])[1:-1])
    finest = getattr(model, "finest_labels_", None)
    if finest is not None and finest.max() >= np.count_nonzero(group_sizes(model)):
        scales.append(finest)
    return scales


def group_words(network: PageNetwork, labels: np.ndarray, n_groups: int, given: dict[int, str]) -> View:
    """Each group's name, colour and marks. The label `n_groups` stands for no group, here and below."""
    graph = network.graph
    marks = describe_groups(graph, labels)
    if network.chosen_columns is not None:
        marks = marks[marks["attribute"].isin(network.chosen_columns)]
    values = typical_values(marks)
    names = name_groups(graph, labels, values, network.names) | given
    sentences = dict[int, list[str]]()
    for mark in marks.groupby("group").head(_N_MARKS).itertuples():
        sentences.setdefault(int(mark.group), []).append(value_text(mark.description))
    between = count_blocks(graph.links, labels, n_groups + 1)[:n_groups, :n_groups]
    return {
        "names": [names.get(group, f"Group {group}") for group in range(n_groups)],
        "tags": values | given,  # on the map, other groups have their number
        "marks": sentences,
        "colours": hex_colours(distinct_colours(between)),
    }


def group_counts(network: PageNetwork, labels: np.ndarray, n_groups: int, rows: Any = slice(None)) -> View:
    """Each node's group, and each group's nodes and positive links, among these rows of the graph's links."""
    graph, sizes = network.graph, np.bincount(labels, minlength=n_groups)[:n_groups]
    links = graph.links[rows] if graph.weights is None else graph.links[rows][graph.weights[rows] > 0]
    between = count_blocks(links, labels, n_groups + 1).astype(int)
    inside, touching = (counts[:n_groups].tolist() for counts in inside_and_touching(between))
    view = {"sizes": sizes.tolist(), "inside": inside, "touching": touching}
    view["labels"] = pack((labels[network.order] + 1) % (n_groups + 1))
    if not network.is_drawn_whole:
        discs = GroupDiscs(sizes, between)
        view["discs"] = {
            "groups": discs.groups.tolist(),
            "x": discs.centres.real.round(2).tolist(),
            "y": (-discs.centres.imag).round(2).tolist(),
            "radii": discs.radii.round(2).tolist(),
            "ties": np.column_stack([discs.pairs, discs.strengths.round(3)]).tolist(),
        }
    return view


def _others(model: GroupModel, network: PageNetwork) -> dict[str, Any]:
    """The nodes' shares in other groups than their own, and whether `communities()` puts them there."""
    members = sp.csr_array(model._members()) != 0
    nodes, groups = (members + sp.csr_array(model.memberships_ >= _LEAST_SHARE)).nonzero()
    kept = (groups != model.labels_[nodes]) & (network.numbers[nodes] < len(network.order))
    nodes, groups = nodes[kept], groups[kept]
    shares, is_member = (
        table[nodes, groups] if len(nodes) else nodes for table in (model.memberships_, members)
    )
    columns = {"node": pack(network.numbers[nodes]), "group": pack(groups)}
    return columns | {"share": pack_shares(shares), "isMember": pack(is_member)}
