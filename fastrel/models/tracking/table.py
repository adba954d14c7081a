"""Each period's groups as a table, with numbers that are matched from one partition to the next."""

from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph.ids import id_array
from fastrel.graph.periods import periods_of
from fastrel.io import as_graph
from fastrel.models.base import GroupModel
from fastrel.models.tracking.changes import find_eras
from fastrel.models.tracking.moves import follow_nodes
from fastrel.models.tracking.settings import SETTINGS
from fastrel.models.tracking.spans import Timeline
from fastrel.partition import match_groups


def track(graph: Any, model: GroupModel, *, every: Any = None) -> pd.DataFrame:
    """The groups of each period: a table of `node`, `period`, `group` and `confidence`.

    Periods share their groups until the links show a change. A group keeps its number for as long as it
    lasts, and a new one gets a new number. A node has a row for each period in which it has a link.

    Parameters
    ----------
    graph : anything that `as_graph` takes, with times.
    model : any model of groups. Its clones are fitted, about two for each period; it stays as it is.
    every : the periods' length: a number, or for dates and Unix times a timedelta or a text such as "6h",
        "day", "2 weeks" or "month". By default each distinct time is a period. `period` is when one starts.

    Examples
    --------
    >>> links = fastrel.datasets.planted_partition(200, 2, mean_degree=30)[0].edges
    >>> graph = fastrel.Graph(links, times=np.arange(len(links)) % 6)
    >>> table = track(graph, fastrel.SBM(assortative=True), every=2)
    >>> table.groupby("period")["group"].nunique().to_dict()
    {0: 2, 2: 2, 4: 2}
    """
    if not isinstance(model, GroupModel):
        raise TypeError(f"model must be a model of groups, such as SBM(assortative=True), not {model!r}")
    graph = as_graph(graph)
    starts, bounds = periods_of(graph, every)
    if len(starts) > SETTINGS.most_periods:
        raise ValueError(
            f"there are {len(starts):,} periods, and the most is {SETTINGS.most_periods:,}: "
            "choose longer ones with every="
        )
    if len(starts) > SETTINGS.few_periods and bounds[-1] < SETTINGS.least_links * len(starts):
        raise ValueError(
            f"the {len(starts):,} periods have {bounds[-1] / len(starts):.1f} links each, too few to show "
            "groups: choose longer ones with every="
        )
    model._check_options()
    model._check_graph(graph)
    timeline = Timeline(graph, bounds)
    model._usable_links(model._usable_kinds(timeline.pooled(0, len(starts))[0]))  # for their notices, once

    rows, latest = [], np.full(graph.n_nodes, -1)  # each node's last number
    n_numbers = 0
    for era in find_eras(timeline, model):
        present = [np.unique(timeline.contacts[period].nodes) for period in era.periods]
        nodes = np.unique(np.concatenate(present))
        labels, confidences = follow_nodes(era, nodes)
        numbers = np.full(era.span.n_groups, -1)
        if latest[nodes].max() >= 0:
            numbers[: labels[0].max() + 1] = match_groups(labels[0], latest[nodes])
        for step, (period, active) in enumerate(zip(era.periods, present, strict=True)):
            places = np.searchsorted(nodes, active)
            groups = labels[step, places]
            new = np.unique(groups[numbers[groups] < 0])
            numbers[new], n_numbers = n_numbers + np.arange(len(new)), n_numbers + len(new)
            latest[active] = numbers[groups]
            rows.append((active, np.full(len(active), period), numbers[groups], confidences[step, places]))

    nodes, periods, groups, confidences = map(np.concatenate, zip(*rows, strict=True))
    table = pd.DataFrame(
        {"node": graph.nodes[nodes], "period": starts[periods], "group": groups, "confidence": confidences}
    )
    if graph.sides is not None:
        table["node"], table["side"] = id_array(node for _, node in graph.nodes)[nodes], graph.sides[nodes]
    return table
