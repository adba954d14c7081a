"""Splitting any kind of graph for link prediction."""

from typing import Any

from fastrel._checks import check_choice, check_number
from fastrel._seeds import Seed, draw_seed
from fastrel.graph.splits import LinkSplit, split_graph
from fastrel.io import as_graph


def split_links(
    graph: Any, *, test: float = 0.1, validation: float = 0.0, by: str = "random", random_state: Seed = 0
) -> LinkSplit:
    """Hold out the shares `test` and `validation` of the links, each with as many non-links.

    Returns `.train`, a `Graph` with every node, and `.test_pairs`, `.test_labels`, `.validation_pairs` and
    `.validation_labels`. No pair is held out twice. In a directed graph a held-out link takes its reverse
    with it, and a non-link has no link either way. In a bipartite graph, non-links join the two sides.
    A pair with a negative link is never held out, and is no non-link.

    With `by="time"`, the pairs that were first linked latest are held out, those of `validation` before those
    of `test`, and `.train` has only the events before them all. Pairs that began at one time stay together.

    Examples
    --------
    >>> split = split_links([(node, node + 1) for node in range(20)])
    >>> split.train.n_edges, len(split.test_pairs)
    (18, 4)
    """
    check_number("test", test, 0, 1)
    check_number("validation", validation, 0, 1)
    check_choice("by", by, ("random", "time"))
    return split_graph(as_graph(graph), test, validation, draw_seed(random_state), by)
