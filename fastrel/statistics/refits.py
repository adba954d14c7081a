"""A Monte Carlo test of groups that were found, against the same search in the configuration model.

Features stay with their nodes. So the null is that, given the degrees, links follow neither groups nor
features, and groups that only the features show are not significant.
"""

from collections.abc import Callable, Iterable

import numpy as np

from fastrel.graph import Graph
from fastrel.statistics.bayes_factor import by_size, link_nats, partition_nats, tested_links
from fastrel.statistics.kinds import notify_unread, typed_links
from fastrel.statistics.result import Evidence, sequential_p_value
from fastrel.statistics.rewiring import Rewiring
from fastrel.statistics.settings import SETTINGS


def significance(
    graph: Graph, labels: np.ndarray, search: Callable[[Graph, int], np.ndarray], seeds: Iterable[int]
) -> Evidence:
    """`search(graph, seed)` must find labels as `labels` were found. Each seed gives one rewired graph."""
    notify_unread(graph)
    everyone = np.ones(graph.n_nodes, bool)
    links, nodes = tested_links(graph, typed_links(graph), everyone)
    if len(np.unique(labels[nodes])) < 2:
        return Evidence(0.0, 1.0, 0.0, len(nodes[:1]), len(nodes), 0)
    labels, rewiring = by_size(labels[nodes]), Rewiring(graph)

    def saved_by_chance(seed: int) -> float:
        rewired = rewiring.draw(np.random.default_rng(seed))
        its_links, its_nodes = tested_links(rewired, typed_links(rewired), everyone)
        return float(link_nats(its_links, by_size(search(rewired, seed)[its_nodes]))[0])

    saved = float(link_nats(links, labels)[0])
    p_value, n_draws = sequential_p_value(saved, map(saved_by_chance, seeds), SETTINGS.rewirings_to_stop)
    nats = saved - partition_nats(links, labels)
    return Evidence(nats, p_value, saved, int(labels.max()) + 1, len(nodes), n_draws)
