"""Graph loading: from each rank's part of an edge list to its rows of the adjacency matrix."""

from collections.abc import Iterator, Sized
from typing import Any

import numpy as np

from fastrel.distributed.group import GroupRanks
from fastrel.distributed.rows import ENTRIES_AT_A_TIME, Entries, Rows, even_cuts, scatter
from fastrel.graph import Graph
from fastrel.graph.ids import NodeIndex, factorize, id_array
from fastrel.io import as_graph

_BYTES_PER_LINK, _BYTES_PER_NODE = 60, 32


def read_part(part: Any) -> Graph | None:
    """None for a part with no rows, which a `Graph` cannot be."""
    is_table = isinstance(part, Sized) and (isinstance(part, list | tuple) or hasattr(part, "__array__"))
    return None if is_table and len(part) == 0 else as_graph(part)


def all_nodes(part: Graph | None, ranks: GroupRanks) -> tuple[np.ndarray, bool]:
    """The ids of all the parts, in the order of a `Graph` of all their rows; and whether it is bipartite."""
    kinds = ranks.gather(None if part is None else (part.nodes.dtype != object, part.bipartite))
    if not (present := [kind for kind in kinds if kind]):
        raise ValueError("the graph has no nodes: every rank's part is empty")
    # A file's ids are text unless all are integers, so 7 in one file and "7" in another would be two nodes.
    for values, trait in zip(
        zip(*present, strict=True), ("has only integer ids", "is bipartite"), strict=True
    ):
        if len(set(values)) > 1:
            raise ValueError(f"one rank's part {trait}, unlike another's: read all the parts alike")
    are_integers, bipartite = present[0]
    ids = np.zeros(0, np.int64) if part is None else part.nodes
    # Each id is named by many ranks. One of them merges the mentions, so that all receive it once.
    mergers = ids % ranks.size if are_integers else np.zeros(len(ids), int)
    merged = factorize(*ranks.exchange([id_array(ids[mergers == rank]) for rank in range(ranks.size)]))[0]
    nodes = factorize(*ranks.gather(merged))[0]
    if len(nodes) >= 2**31:
        raise ValueError(f"a graph may have up to 2^31 - 1 nodes, not {len(nodes):,}")
    return nodes, bipartite


def rows_of_part(part: Graph | None, nodes: np.ndarray, ranks: GroupRanks) -> Rows:
    if part is None:
        return rows_of_links(np.zeros((0, 2), int), np.zeros(0, int), len(nodes), ranks)
    return rows_of_links(part.links, NodeIndex(nodes).find(part.nodes), len(nodes), ranks)


def rows_of_links(links: np.ndarray, numbers: np.ndarray, n_nodes: int, ranks: GroupRanks) -> Rows:
    """Each rank gives some `links`, whose ends `numbers` turns into positions in the whole graph."""
    n_bytes = _BYTES_PER_LINK * ranks.sum(len(links)) / ranks.size + _BYTES_PER_NODE * n_nodes
    ranks.require_memory(n_bytes, "sharding this graph", "use more machines")

    def batches() -> Iterator[Entries]:
        for start in range(0, len(links), ENTRIES_AT_A_TIME // 2):
            ends = numbers[links[start : start + ENTRIES_AT_A_TIME // 2]]
            yield ends.ravel(), ends[:, ::-1].ravel(), np.ones(ends.size, bool)

    # Equal runs of nodes: the shares must not depend on which rank gave which link, or how often.
    cuts = np.arange(ranks.size + 1) * n_nodes // ranks.size
    return scatter(batches(), cuts, bool, ranks)


def renumbered(rows: Rows, order: np.ndarray, part_bits: int, ranks: GroupRanks) -> Rows:
    """With the nodes in `order`, in even shares of whole parts."""
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.arange(len(order), dtype=np.int32)
    n_parts = -(-len(order) >> part_bits)
    ends = ranks.sum(np.bincount(numbers[rows.held] >> part_bits, np.diff(rows.own.indptr), n_parts))
    return scatter(
        rows.entries(numbers), even_cuts(ends.astype(int), len(order), part_bits, ranks.size), bool, ranks
    )
