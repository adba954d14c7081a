"""The lines in which `fit` gives the evidence for each attribute, and for the groups that it found."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import fastrel
from fastrel.graph import Graph
from fastrel.graph.encoding import column_kind

# Nobody asked for these tests, so they must cost less than the fit.
_MOST_ATTRIBUTES = 20
_LARGE = 200_000  # links; beyond it the shuffles go down from 99 to 19


def attribute_lines(graph: Graph, arguments: Namespace) -> Iterator[str]:
    """The most telling first. Names, free text and columns with one value are passed over."""
    table = graph.attributes
    if table is None:
        return
    if {"group", "confidence"} <= set(table):  # an earlier fit's, which shuffles cannot test
        table = table.drop(columns=["group", "confidence"])
    names = [name for name in table if column_kind(table[name]) not in ("name", "text", "empty")]
    options = {"random_state": arguments.seed, "n_threads": arguments.threads}
    options["n_shuffles"] = 19 if graph.n_edges > _LARGE else 99
    with warnings.catch_warnings(action="ignore", category=fastrel.Notice):  # each line counts its nodes
        found = {name: fastrel.evidence(graph, name, **options) for name in names[:_MOST_ATTRIBUTES]}
    for name, one in sorted(found.items(), key=lambda item: -item[1].link_nats):
        if one.n_groups > 1:
            yield f"evidence for {name!r}: {_figures(one, 'shuffles')}"
    if len(names) > _MOST_ATTRIBUTES:
        yield f"only the first {_MOST_ATTRIBUTES} of {len(names):,} attributes were tested"


def significance_line(model: Any, arguments: Namespace) -> str:
    found = model.significance(random_state=arguments.seed)
    if found.n_groups < 2:
        return "significance: the linked nodes form one group, so there is nothing to test (p = 1)"
    return f"significance: {_figures(found, 'rewired graphs')}"


def _figures(found: Any, draws: str) -> str:
    return (
        f"p = {found.p_value:.2g} against {found.n_draws:,} {draws}; {found.n_groups:,} groups of "
        f"{found.n_nodes:,} nodes save {found.link_nats:,.1f} nats on the links, {found.nats:,.1f} net"
    )
