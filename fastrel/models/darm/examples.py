"""Lists of graphs and their known groups, as users give them, and the batches in which they are learned."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.graph.values import Features
from fastrel.io import as_graph
from fastrel.io.objects import is_graph_list
from fastrel.partition import read_partition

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
    return [
        (graph, read_partition(graph, partition, f"partition {number}").labels)
        for number, (graph, partition) in enumerate(zip(graphs, partitions, strict=True))
    ]


def batch_places(n_examples: int, size: int, seed: int, step: int) -> list[int]:
    """The next examples of a shuffled pass over all."""
    passes, places = np.divmod(step * size + np.arange(size), n_examples)
    orders = {n: np.random.default_rng([seed, 0, n]).permutation(n_examples) for n in set(passes.tolist())}
    return [int(orders[n][place]) for n, place in zip(passes.tolist(), places, strict=True)]


def noise_like(graph: Graph, rng: np.random.Generator) -> Example:
    """One group: as many links at random, with the same weights, and features whose columns are unrelated."""
    n_pairs = max(graph.n_nodes * (graph.n_nodes - 1) // 2, 1)
    keys = rng.choice(n_pairs, min(graph.n_edges, n_pairs), replace=False)
    sources = keys % graph.n_nodes
    targets = (sources + 1 + keys // graph.n_nodes) % graph.n_nodes
    features = None if graph.features is None else _shuffled_columns(graph.features, rng)
    weights = None if graph.weights is None else graph.weights[: len(keys)]
    noise = Graph.from_positions(
        np.arange(graph.n_nodes), sources, targets, weights=weights, features=features
    )
    return noise, np.zeros(graph.n_nodes, np.intp)


def _shuffled_columns(table: Features, rng: np.random.Generator) -> Features:
    if isinstance(table, np.ndarray):
        return rng.permuted(table, axis=0)
    return sp.csr_array(
        (table.data, (rng.integers(table.shape[0], size=table.nnz), table.indices)), table.shape
    )
