"""A permutation test of whether a given partition explains the links (Peel, Larremore and Clauset 2017)."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fastrel._backends import threads
from fastrel._checks import check_integer
from fastrel._notices import notify
from fastrel._seeds import Seed, draw_seed
from fastrel.graph import Graph
from fastrel.graph.encoding import as_numbers
from fastrel.io import as_graph
from fastrel.partition import read_partition
from fastrel.statistics.bayes_factor import Links, by_size, link_nats, partition_nats, tested_links
from fastrel.statistics.kinds import notify_unread, typed_links
from fastrel.statistics.result import Evidence, sequential_p_value
from fastrel.statistics.settings import SETTINGS

_LINKS_IN_A_TASK = 1 << 22  # so that Ctrl-C is heard
_SHUFFLES_IN_A_TASK = 32


def evidence(
    graph: Any,
    partition: Any,
    *,
    n_shuffles: int = 999,
    random_state: Seed = 0,
    n_threads: int | None = None,
) -> Evidence:
    """Whether a partition that did not come from the links explains them, beyond the nodes' degrees.

    Returns the `nats` that it saves against one group, and a `p_value` against shuffles of it. For groups
    that a model found in this graph, use `model.significance()`: they beat their shuffles even in noise.

    Parameters
    ----------
    graph : anything that `as_graph` takes. Direction, sides, signs, layers and weights count.
    partition : the name of an attribute or feature, labels in `graph.nodes` order, a dict or Series by id, a
        list of sets, or a fitted model. Nodes without a value are left out. Measurements are cut into ranges.
    n_shuffles : the most to draw. The smallest p-value is 1 / (`n_shuffles` + 1).
    random_state, n_threads : as for every model.

    Examples
    --------
    >>> graph, truth = fastrel.datasets.planted_partition(300, 3)
    >>> found = fastrel.evidence(graph, truth)
    >>> found.nats > 0, found.p_value
    (True, 0.001)
    """
    check_integer("n_shuffles", n_shuffles, 1)
    check_integer("n_threads", n_threads, 1, optional=True)
    graph, rng = as_graph(graph), np.random.default_rng(draw_seed(random_state))
    known, readings = _readings(graph, partition)
    notify_unread(graph)
    if hasattr(partition, "significance"):
        notify("groups that were fitted to these links beat their shuffles even in noise: use significance()")
    if not known.all():
        name = repr(partition) if isinstance(partition, str) else "the partition"
        notify(f"the evidence leaves out the {np.sum(~known):,} of {len(known):,} nodes that lack {name}")
    links, nodes = tested_links(graph, typed_links(graph), known)
    readings = [by_size(labels[nodes]) for labels in readings if len(nodes)]
    if not any(labels.any() for labels in readings):
        return Evidence(0.0, 1.0, 0.0, len(readings[:1]), len(nodes), 0)
    savings = [float(link_nats(links, labels)[0]) for labels in readings]
    saved, labels = max(savings), readings[np.argmax(savings)]
    with threads.limit_threads(n_threads):
        draws = _shuffles(links, readings, rng.integers(2**64, size=n_shuffles, dtype=np.uint64))
        p_value, n_draws = sequential_p_value(saved, draws, SETTINGS.shuffles_to_stop)
    nats = saved - partition_nats(links, labels)
    return Evidence(nats, p_value, saved, int(labels.max()) + 1, len(nodes), n_draws)


def _readings(graph: Graph, partition: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """Which nodes have a value, and their labels. A column of whole numbers may be codes or amounts."""
    if named := isinstance(partition, str):
        column = graph.column(partition).reset_index(drop=True)
        if column.isna().all():
            raise ValueError(f"the column {partition!r} is empty")
        labels = pd.factorize(column)[0]
    else:
        labels, values = read_partition(graph, partition, partial=True)
        column = pd.Series(values).infer_objects().reindex(labels)
    known = labels >= 0
    n_ranges = int(np.clip(np.cbrt(known.sum()).round(), 2, SETTINGS.max_ranges))
    if column.dtype.kind not in "iufM" or labels.max() < n_ranges:
        return known, [labels]
    numbers = pd.Series(as_numbers(column) if column.dtype.kind in "iuf" else column.to_numpy())
    # Equal values have one rank, so they share a range.
    ranges = ((numbers.rank().fillna(1) - 0.5) * n_ranges // known.sum()).to_numpy(np.int64)
    if column.dtype.kind == "M" or (numbers[known] != numbers[known].round()).any():
        return known, [ranges] if labels.max() >= SETTINGS.max_ranges else [labels]
    return known, [labels, ranges] if named else [labels]


def _shuffles(links: Links, readings: list[np.ndarray], seeds: np.ndarray) -> Iterator[float]:
    """What each shuffle saves. It too may choose its better reading, so the choice does not bias the test."""
    size = int(np.clip(_LINKS_IN_A_TASK // len(links.ends), 1, _SHUFFLES_IN_A_TASK))
    tasks = np.split(seeds, range(size, len(seeds), size))
    for start in range(0, len(tasks), threads.n_threads()):
        some = tasks[start : start + threads.n_threads()]
        saved = [
            np.concatenate(threads.map_threads(partial(link_nats, links, one), some)) for one in readings
        ]
        yield from np.max(saved, axis=0).tolist()
