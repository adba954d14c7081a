"""The one reader of partitions, in every form that users give them."""

from collections.abc import Mapping, Set
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastrel.graph import Graph
from fastrel.graph.ids import NodeIndex, check_ids, factorize, id_array

_FORMS = "a flat list of labels, a dict or Series by id, a list of sets of ids, or a fitted model"


class Labelling(NamedTuple):
    """Node i is in the group that the user calls `values[labels[i]]`, or in none if its label is -1."""

    labels: np.ndarray  # int64, in the order of the graph's nodes; every number up to the largest is used
    values: np.ndarray  # sorted; for a list of sets, the sets' positions


class _Given(NamedTuple):
    """A partition before it is matched to a graph's nodes."""

    ids: np.ndarray | None  # None where the values are in the order of the nodes
    values: np.ndarray
    ordered: bool = True  # false for dicts and sets, whose order means nothing
    row_numbers: bool = False  # true for a Series indexed 0, 1, 2, …, which may be ids or only count rows


def read_partition(
    graph: Graph, partition: Any, name: str = "partition", *, partial: bool = False
) -> Labelling:
    """Read labels in `graph.nodes` order, a dict or Series by id, a list of sets, or a fitted model.

    A string names a column of the graph's attributes. `name` is what error messages call the partition.
    With `partial`, the partition may be of another set of nodes: those that it leaves out get -1, and ids
    that the graph lacks are passed over.

    >>> read_partition(fastrel.Graph([("a", "b"), ("b", "c")]), [{"c"}, {"a", "b"}]).labels.tolist()
    [1, 1, 0]
    """
    given = _with_sides(_unpack(_column(graph, partition, name), name), graph)
    found = _align(given, graph.nodes, name, other_ids=partial)
    return _some(found, name) if partial else _complete(found, graph.nodes, name)


def read_known(graph: Graph, known: Any) -> Labelling:
    """Read the classes of some nodes. Nodes that are left out, or whose class is None or NaN, get -1."""
    given = _with_sides(_unpack(_column(graph, known, "known"), "known"), graph)
    return _some(_align(given, graph.nodes, "known", other_ids=False), "known")


def read_partitions(**partitions: Any) -> list[np.ndarray]:
    """The labels of partitions of the same nodes, in one order, where there is no graph to give the order."""
    given = {name: _unpack(partition, name) for name, partition in partitions.items()}
    if any(one.ids is None for one in given.values()):
        if unordered := [name for name, one in given.items() if not one.ordered]:
            raise ValueError(
                f"{unordered[0]} is by node id, but a flat list of labels does not say which node each is "
                "for: give both by id, or both as flat lists"
            )
        given = {name: _Given(None, one.values) for name, one in given.items()}
    lead = min(given.values(), key=lambda one: (one.row_numbers, not one.ordered))
    nodes = np.arange(len(lead.values)) if lead.ids is None else pd.unique(lead.ids)
    if len(nodes) == 0:
        raise ValueError(f"{next(iter(given))} has 0 entries, but needs one for each node")
    if not lead.ordered:  # then there is no order that row numbers could follow
        given = {name: one._replace(row_numbers=False) for name, one in given.items()}
    found = {name: _align(one, nodes, name, other_ids=False) for name, one in given.items()}
    return [_complete(one, nodes, name).labels for name, one in found.items()]


def _column(graph: Graph, partition: Any, name: str) -> Any:
    """The column of attributes that a string names. Anything else comes back as it is."""
    if not isinstance(partition, str):
        return partition
    table = getattr(graph, "attributes", None)
    if table is None or partition not in table:
        have = ", ".join(map(repr, [] if table is None else table.columns)) or "none"
        raise ValueError(f"{name} names the column {partition!r}, but the graph's attributes are: {have}")
    return table[partition].to_numpy(object)


def _with_sides(given: _Given, graph: Graph) -> _Given:
    """In a bipartite graph, an id that only one side has needs no side."""
    if not graph.bipartite or given.ids is None or given.row_numbers:
        return given
    found = graph.find(given.ids)
    return given._replace(ids=np.where(found >= 0, graph.nodes[found], given.ids))


def _unpack(partition: Any, name: str) -> _Given:
    if hasattr(partition, "get_params"):
        if not (hasattr(partition, "nodes_") and hasattr(partition, "labels_")):
            has_no_graph = hasattr(partition, "partition") and not hasattr(partition, "predict")
            advice = "pass its partition(graph)" if has_no_graph else "fit it first"
            raise ValueError(f"{name} is a model ({type(partition).__name__}) that holds no groups: {advice}")
        return _Given(partition.nodes_, partition.labels_)
    if isinstance(partition, pd.Series):
        counts_rows = partition.index.equals(pd.RangeIndex(len(partition)))
        return _Given(id_array(partition.index), id_array(partition), row_numbers=counts_rows)
    if isinstance(partition, Mapping):
        return _Given(id_array(partition.keys()), id_array(partition.values()), ordered=False)
    if isinstance(partition, str | bytes) or not np.iterable(partition):
        raise ValueError(f"{name} must be {_FORMS}, not {type(partition).__name__}")
    if getattr(partition, "ndim", 1) != 1:
        raise ValueError(
            f"{name} must be {_FORMS}, but has the shape {tuple(getattr(partition, 'shape', ()))}"
        )
    values = id_array(partition)
    if len(values) and isinstance(values[0], Set | list | np.ndarray):
        if not all(isinstance(group, Set | list | np.ndarray) for group in values):
            raise ValueError(f"{name} mixes sets of ids with labels")
        sizes = [len(group) for group in values]
        return _Given(
            id_array(chain.from_iterable(values)), np.arange(len(values)).repeat(sizes), ordered=False
        )
    if isinstance(partition, Set):
        raise ValueError(f"{name} must be {_FORMS}, not one set")
    return _Given(None, values)


def _align(given: _Given, nodes: np.ndarray, name: str, *, other_ids: bool) -> Labelling:
    """The labelling of `nodes`. Ids that are not among them are an error, unless `other_ids`."""
    ids, values = given.ids, given.values
    positions = None if ids is None or ids is nodes else _positions(given, nodes, name, other_ids)
    if positions is None and len(values) != len(nodes):
        raise ValueError(
            f"{name} has {len(values):,} entries, but needs {len(nodes):,}: one for each node; "
            "if the nodes have changed, give it by id"
        )
    if positions is None:
        positions = np.arange(len(nodes))
    kept = (positions >= 0) & ~pd.isna(values)
    positions, values = positions[kept], id_array(values[kept])
    check_ids(values, name)
    distinct, (numbers,) = factorize(values)
    labels = np.full(len(nodes), -1)
    labels[positions] = numbers
    if (clashes := labels[positions] != numbers).any():
        raise ValueError(f"{name} gives the node {nodes.item(positions[clashes.argmax()])!r} two groups")
    return Labelling(labels, distinct)


def _positions(given: _Given, nodes: np.ndarray, name: str, other_ids: bool) -> np.ndarray | None:
    """Where each given id stands in `nodes`, or None if the ids only count the rows of a Series."""
    ids = given.ids
    assert ids is not None
    check_ids(ids, name)
    positions = NodeIndex(nodes).find(ids)
    if positions.min(initial=0) >= 0:
        return positions
    if given.row_numbers and len(ids) == len(nodes):
        return None
    if not other_ids:
        node = ids.item(positions.argmin())
        hint = " (its ids are text)" if isinstance(nodes[0], str) and not isinstance(node, str) else ""
        raise ValueError(f"{name} has the unknown node id {node!r}: it is not in the graph{hint}")
    return positions


def _complete(found: Labelling, nodes: np.ndarray, name: str) -> Labelling:
    if found.labels.min() < 0:
        raise ValueError(f"{name} has no group for the node {nodes.item(found.labels.argmin())!r}")
    return found


def _some(found: Labelling, name: str) -> Labelling:
    if len(found.values) == 0:
        raise ValueError(f"{name} names none of the graph's nodes")
    return found
