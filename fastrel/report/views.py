"""The partitions that the page can show: the model's own, its other scales, and one for each period."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel.graph.ids import id_array
from fastrel.models.base import GroupModel
from fastrel.models.describing import describe_groups
from fastrel.models.summary import confidences, inside_and_touching
from fastrel.partition import count_blocks
from fastrel.plot.colours import distinct_colours, value_text
from fastrel.plot.discs import GroupDiscs
from fastrel.plot.names import chosen_names, name_groups, typical_values
from fastrel.report.network import PageNetwork
from fastrel.report.packing import hex_colours, pack, pack_shares

_N_MARKS = 5
_LEAST_SHARE = 0.1  # of a node, for another group to be listed
_MOST_PERIOD_CELLS = 20_000_000

View = dict[str, Any]


def scale_views(model: GroupModel, network: PageNetwork, group_names: Any) -> tuple[list[View], int]:
    """The model's scales from coarse to fine, and which of them is its own partition."""
    fitted = _words(network, model.labels_, model.n_groups_, chosen_names(model, group_names))
    fitted |= _counts(network, model.labels_, model.n_groups_)
    fitted |= {
        "confidence": pack_shares(confidences(model)[network.order]),
        "others": _others(model, network),
    }
    views = [fitted]
    for labels in _other_scales(model):
        n_groups = int(labels.max()) + 1
        views.append(_words(network, labels, n_groups, {}) | _counts(network, labels, n_groups))
    for view in views:
        n_groups = np.count_nonzero(view["sizes"])
        title = f"{n_groups:,} group{'s' * bool(n_groups > 1)}"
        view |= {"kind": "scale", "title": title + " (as fitted)" * (view is fitted)}
    views.sort(key=lambda view: np.count_nonzero(view["sizes"]))
    return views, [view is fitted for view in views].index(True)


def _other_scales(model: GroupModel) -> list[np.ndarray]:
    return [labels for labels in getattr(model, "levels_", [])[1:] if labels.max() > 0]


def period_views(table: Any, network: PageNetwork) -> list[View]:
    """From a table of `node`, `period`, `group` and perhaps `confidence`, whose group numbers hold over time.

    A group has one name and colour in all periods, from the nodes that are in it most often.
    """
    table, graph = _checked_periods(table), network.graph
    ids = zip(table["side"], table["node"], strict=True) if "side" in table else table["node"]
    nodes, groups = graph.positions(id_array(ids)), table["group"].to_numpy(int)
    codes, periods = pd.factorize(table["period"], sort=True)
    if pd.Index(codes * graph.n_nodes + nodes).has_duplicates:
        raise ValueError("periods lists a node twice in one period")
    if len(periods) * graph.n_nodes > _MOST_PERIOD_CELLS:
        most = _MOST_PERIOD_CELLS // graph.n_nodes
        raise ValueError(f"a report of this graph takes at most {most:,} periods, not {len(periods):,}")
    n_groups = int(groups.max()) + 1
    stays = sp.csr_array((np.ones(len(nodes)), (nodes, groups)), (graph.n_nodes, n_groups))
    words = _words(network, np.where(stays.sum(axis=1) > 0, stays.argmax(axis=1), n_groups), n_groups, {})
    views = []
    for code, period in enumerate(periods.tolist()):
        rows, labels, confidence = codes == code, np.full(graph.n_nodes, n_groups), np.zeros(graph.n_nodes)
        labels[nodes[rows]] = groups[rows]
        view = words | _counts(network, labels, n_groups) | {"kind": "period", "title": value_text(period)}
        if "confidence" in table:
            confidence[nodes[rows]] = table["confidence"].to_numpy(float)[rows]
            view["confidence"] = pack_shares(confidence[network.order])
        views.append(view)
    return views


def _checked_periods(table: Any) -> pd.DataFrame:
    table, needed = pd.DataFrame(table), ["node", "period", "group"]
    if table.empty or not set(needed) <= set(table):
        raise ValueError(
            "periods must be a table with rows of node, period and group, as fastrel.track gives"
        )
    if table.filter([*needed, "confidence"]).isna().any(axis=None):
        raise ValueError("periods has an empty cell; leave out the row of a node that is absent in a period")
    if table["group"].dtype.kind not in "iu" or not table["group"].between(0, 1_000_000).all():
        raise ValueError("the groups in periods must be whole numbers from 0 to a million")
    return table


def _words(network: PageNetwork, labels: np.ndarray, n_groups: int, given: dict[int, str]) -> View:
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


def _counts(network: PageNetwork, labels: np.ndarray, n_groups: int) -> View:
    """Each node's group, and each group's nodes and links in the whole graph, not only in the page."""
    sizes = np.bincount(labels, minlength=n_groups)[:n_groups]
    between = count_blocks(network.graph.links, labels, n_groups + 1).astype(int)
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
