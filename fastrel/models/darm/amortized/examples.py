"""Lists of graphs, and their known groups, as users give them."""

from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.io import as_graph
from fastrel.io.objects import is_graph_list
from fastrel.models.darm.partitions.features import shuffled_columns

Example = tuple[Graph, np.ndarray]


def as_graphs(given: Any) -> tuple[list[Graph], bool]:
    """The graphs, and whether `given` was a list of them."""
    if isinstance(given, Iterator):
        given = list(given)
    if not is_graph_list(given):
        return [as_graph(given)], False
    graphs = []
    for number, item in enumerate(given):
        try:
            graphs.append(as_graph(item))
        except (TypeError, ValueError) as error:
            raise (TypeError if isinstance(error, TypeError) else ValueError)(
                f"graph {number}: {error}"
            ) from error
    return graphs, True


def as_examples(given: Any, partitions: Any) -> list[Example]:
    """Each graph with its groups, numbered from 0."""
    graphs, is_list = as_graphs(given)
    if not graphs:
        raise ValueError("there are no graphs to learn from")
    if isinstance(partitions, str | Mapping) or not np.iterable(partitions):
        raise TypeError(f"partitions must be a list with one for each graph, not {type(partitions).__name__}")
    partitions = list(partitions)
    if len(partitions) != len(graphs):
        advice = "" if is_list else "; for one graph, pass partitions=[labels]"
        raise ValueError(f"there are {len(graphs):,} graphs but {len(partitions):,} partitions{advice}")
    examples = []
    for number, (graph, partition) in enumerate(zip(graphs, partitions, strict=True)):
        try:
            examples.append((graph, _labels(graph, partition)))
        except ValueError as error:
            raise ValueError(f"partition {number}: {error}") from None
    return examples


def _labels(graph: Graph, partition: Any) -> np.ndarray:
    if isinstance(partition, str) or not np.iterable(partition) or getattr(partition, "ndim", 1) != 1:
        raise ValueError(
            "expected a label for each node, a dict from ids to labels, or a list of sets of ids"
        )
    if isinstance(partition, pd.Series) and _is_by_id(partition, graph):
        return _labels_by_id(graph, list(partition.items()))
    if isinstance(partition, Mapping):
        return _labels_by_id(graph, list(partition.items()))
    values = partition.tolist() if hasattr(partition, "tolist") else list(partition)
    if values and isinstance(values[0], Set | list | np.ndarray):
        return _labels_by_id(graph, [(node, group) for group, nodes in enumerate(values) for node in nodes])
    if len(values) != graph.n_nodes:
        raise ValueError(f"it has {len(values):,} labels, but its graph has {graph.n_nodes:,} nodes")
    labels = pd.factorize(id_array(values))[0]
    if (labels < 0).any():
        raise ValueError(f"the node {graph.nodes.tolist()[labels.argmin()]!r} has no group")
    return labels


def _is_by_id(labels: pd.Series, graph: Graph) -> bool:
    """An index that only counts the rows names no nodes, unless those numbers are the graph's ids."""
    rows = pd.RangeIndex(len(labels))
    return not labels.index.equals(rows) or set(graph.nodes.tolist()) == set(rows)


def _labels_by_id(graph: Graph, members: list[tuple[Any, Any]]) -> np.ndarray:
    values: list[Any] = [None] * graph.n_nodes
    for position, (node, label) in zip(graph.positions([node for node, _ in members]), members, strict=True):
        if values[position] is not None:
            raise ValueError(f"the node {node!r} is given two groups")
        values[position] = label
    return _labels(graph, values)


def draw_batch(
    examples: list[Example], size: int, seed: int, step: int
) -> tuple[list[Example], np.random.Generator]:
    """The next graphs of a shuffled pass over all, with one of noise, so that the model learns to know it."""
    passes, places = np.divmod(step * size + np.arange(size), len(examples))
    orders = {n: np.random.default_rng([seed, 0, n]).permutation(len(examples)) for n in set(passes.tolist())}
    batch = [examples[orders[n][place]] for n, place in zip(passes.tolist(), places, strict=True)]
    rng = np.random.default_rng([seed, 1, step])
    return [*batch, _noise_like(batch[0][0], rng)], rng


def _noise_like(graph: Graph, rng: np.random.Generator) -> Example:
    """One group: as many links at random, with the same weights, and features whose columns are unrelated."""
    n_pairs = max(graph.n_nodes * (graph.n_nodes - 1) // 2, 1)
    keys = rng.choice(n_pairs, min(graph.n_edges, n_pairs), replace=False)
    sources = keys % graph.n_nodes
    targets = (sources + 1 + keys // graph.n_nodes) % graph.n_nodes
    features = None if graph.features is None else shuffled_columns(graph.features, rng)
    noise = Graph.from_positions(
        np.arange(graph.n_nodes), sources, targets, weights=graph.weights, features=features
    )
    return noise, np.zeros(graph.n_nodes, np.intp)
