"""A view of the page for each period of a temporal network."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.graph.periods import seconds_since_1970
from fastrel.graph.times import as_dates
from fastrel.plot.colours import value_text
from fastrel.report.network import PageNetwork
from fastrel.report.packing import pack, pack_shares
from fastrel.report.views import View, group_counts, group_words

_MOST_CELLS = 20_000_000  # periods × nodes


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
    if len(periods) * graph.n_nodes > _MOST_CELLS:
        most = _MOST_CELLS // graph.n_nodes
        raise ValueError(f"a report of this graph takes at most {most:,} periods, not {len(periods):,}")
    n_groups = int(groups.max()) + 1
    stays = sp.csr_array((np.ones(len(nodes)), (nodes, groups)), (graph.n_nodes, n_groups))
    words = group_words(
        network, np.where(stays.sum(axis=1) > 0, stays.argmax(axis=1), n_groups), n_groups, {}
    )
    views, links = [], _links_by_period(graph, periods)
    for code, period in enumerate(periods.tolist()):
        rows, labels, confidence = codes == code, np.full(graph.n_nodes, n_groups), np.zeros(graph.n_nodes)
        labels[nodes[rows]] = groups[rows]
        view = words | {"kind": "period", "title": value_text(period)}
        if links is None:
            view |= group_counts(network, labels, n_groups)
        else:
            is_active = np.bincount(links[code], minlength=graph.n_edges) > 0
            view |= group_counts(network, labels, n_groups, is_active)
            view["activeLinks"] = pack(np.packbits(is_active[network.rows], bitorder="little"))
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


def _links_by_period(graph: Graph, periods: pd.Index) -> list[np.ndarray] | None:
    """The rows of `graph.links` with an event in each period, if the periods are named by their start times.

    They are taken so if the first event lies in the first period, and the last event in the last.
    """
    is_dated = periods.dtype.kind == "M"
    numbers = seconds_since_1970(graph) if is_dated else graph.times
    if numbers is None or len(periods) < 2 or periods.dtype.kind not in ("M" if graph.dated else "Miuf"):
        return None
    times, rows = as_dates(numbers) if is_dated else numbers, graph.event_links()
    starts = periods.to_numpy("datetime64[us]" if is_dated else float)
    firsts = np.searchsorted(times, starts)
    end = starts[-1] + 1.15 * np.diff(starts).max()  # a month may be a ninth longer than the one before it
    if not (firsts[0] == 0 < firsts[1] and firsts[-1] < len(times) and times[-1] <= end):
        return None
    return [part[part >= 0] for part in np.split(rows, firsts[1:])]
