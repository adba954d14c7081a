"""The finest communities that the links support, by dividing each group again as a graph of its own.

Louvain proposes groups, Gibbs sweeps move their nodes, and the splits that chance could give are undone.
Since a group is divided without regard to the rest of the graph, there is no resolution limit.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastrel._backends.threads import map_threads
from fastrel.models.sbm.assortative.evidence import Signs, prune
from fastrel.models.sbm.assortative.faint import faint_groups
from fastrel.models.sbm.assortative.gibbs import Chain
from fastrel.models.sbm.assortative.parts import Parts, by_first_node, net_blocks
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import compact, per_group
from fastrel.partition.arcs import Arcs
from fastrel.partition.louvain import Negative, louvain, modularity_within


def finest_groups(
    graph: Parts, seed: int, start: np.ndarray | None = None, on_step: Callable[[], object] = bool
) -> np.ndarray:
    """Labels for the nodes of `graph`, part by part. Earlier labels in `start` replace the first proposal."""
    leaves, places = np.zeros(len(graph.nodes), np.int64), np.empty(graph.nodes.max() + 1, np.int64)
    places[graph.nodes] = np.arange(len(leaves))

    def descend(parts: Parts, start: np.ndarray | None = None) -> None:
        (labels, saved), rows = divide(parts, seed), places[parts.nodes]
        if start is not None:
            labels, saved = _resumed(parts, start[rows], labels, saved, seed)
        closed = parts.sums(parts.degrees) >= SETTINGS.closed_share * parts.sums(graph.degrees[rows])
        labels, final = _with_faint_groups(parts, labels, saved, closed, seed)
        leaves[rows] = per_group(rows, labels)[labels]  # a member's position names each group
        is_open = ~final[parts.of_groups(labels)] & (np.bincount(labels) >= SETTINGS.least_divided)
        on_step()
        if is_open.any():
            map_threads(descend, parts.split(labels, is_open).dealt())

    map_threads(partial(descend, start=start), graph.dealt())
    chain = Chain(graph, by_first_node(leaves), seed)
    for temperature in SETTINGS.last_sweeps:
        chain.sweep(temperature, may_empty=True)
    return compact(chain.labels, np.int32)


def first_division(graph: Parts, seed: int) -> tuple[np.ndarray, float]:
    """The main groups of each part, and the nats that they save. Faint groups count for next to none."""
    labels, saved = divide(graph, seed)
    if saved.any():
        return labels, float(saved.sum())
    labels = _with_faint_groups(graph, labels, saved, saved == 0, seed)[0]
    return labels, 1e-9 * (labels.max() >= len(saved))


def _resumed(
    parts: Parts, start: np.ndarray, fresh: np.ndarray, fresh_saved: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The division that `start` leads to, in the parts where it has half the evidence of a `fresh` one."""
    labels = np.where(start >= 0, start, start.max() + 1 + fresh)
    chain = Chain(parts, compact(parts.of_node * np.int64(labels.max() + 1) + labels), seed)
    chain.sweep(0.0, may_empty=True)
    labels, saved = _pruned(parts, compact(chain.labels, np.int32))
    kept = saved > fresh_saved / 2
    return _by_part(parts, np.where(kept[parts.of_node], labels, fresh)), np.where(kept, saved, fresh_saved)


def propose(parts: Parts, seed: int) -> tuple[np.ndarray, Arcs]:
    """Modularity's groups in each part, and the links between them."""
    modularity, against = modularity_within(parts.volumes, parts.of_node), parts.against
    negative = (
        None if against is None else Negative(against.arcs, modularity_within(against.volumes, parts.of_node))
    )
    return louvain(parts.arcs, modularity, SETTINGS.louvain_sweeps, seed, negative)


def divide(parts: Parts, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups that each part supports, and the nats that they save in each.

    Where the evidence is thin, Louvain has misplaced many nodes, and sweeps and pruning take turns.
    """
    labels, between = propose(parts, seed)
    if parts.against is not None:  # Louvain moves nodes along positive links alone, and some have none
        chain = Chain(parts, labels, seed)
        for temperature in SETTINGS.signed_sweeps:
            chain.sweep(temperature, may_empty=True)
        labels = compact(chain.labels, np.int32)
    labels, saved = _pruned(parts, labels, between)
    rising = (
        (saved > 0) & (saved < SETTINGS.sure_per_node * parts.sizes) & (parts.sizes >= SETTINGS.least_cycled)
    )
    for cycle in range(SETTINGS.most_cycles):
        if not rising.any():
            break
        some, rows = parts if rising.all() else parts.split(parts.of_node, rising), rising[parts.of_node]
        chain = Chain(some, compact(labels[rows], np.int32), seed + cycle)
        for temperature in SETTINGS.cycle:
            chain.sweep(temperature, may_empty=True)
        moved, now = labels.copy(), np.zeros_like(saved)
        moved[rows], now[rising] = _pruned(some, compact(chain.labels, np.int32))
        labels = _by_part(parts, np.where((now > saved)[parts.of_node], moved, labels))
        rising, saved = now > (1 + SETTINGS.least_progress) * saved, np.maximum(now, saved)
    return labels, saved


def _pruned(parts: Parts, labels: np.ndarray, between: Arcs | None = None) -> tuple[np.ndarray, np.ndarray]:
    group_parts, signs = parts.of_groups(labels), None
    if parts.against is None:
        blocks = parts.blocks(labels, between)
    else:
        signs = Signs(*parts.blocks_by_sign(labels), parts.dispersions_against[group_parts])
        blocks = net_blocks(signs.positive, signs.negative, group_parts)
    merged, saved = prune(blocks, parts.dispersions[group_parts], signs)
    return merged[labels], np.bincount(group_parts, saved)


def _by_part(parts: Parts, labels: np.ndarray) -> np.ndarray:
    """The same groups within each part, numbered part by part."""
    lowest = np.minimum.reduceat(labels, parts.bounds[:-1])
    spans = np.maximum.reduceat(labels, parts.bounds[:-1]) - lowest + 1
    return compact(labels + (np.cumsum(spans) - spans - lowest)[parts.of_node], np.int32)


def _is_unclear(parts: Parts, saved: np.ndarray) -> np.ndarray:
    """Whether each part's division saves so little that Louvain may have missed its groups."""
    n_links = np.diff(parts.arcs.starts[parts.bounds]) / 2
    return saved < np.maximum(SETTINGS.clear_per_node * parts.sizes, SETTINGS.clear_per_link * n_links)


def _with_faint_groups(
    parts: Parts, labels: np.ndarray, saved: np.ndarray, closed: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The labels, with faint groups in the parts that have no clear ones; and which parts are finished."""
    n_groups = np.bincount(parts.of_groups(labels))
    final = n_groups == 1
    unclear = closed & (parts.sizes >= SETTINGS.least_faint) & _is_unclear(parts, saved)
    for part in np.flatnonzero(unclear).tolist():
        found = faint_groups(parts.only(part), n_groups[part], seed)
        if found is not None:
            labels[parts.bounds[part] : parts.bounds[part + 1]], final[part] = found, True
    return (_by_part(parts, labels) if unclear.any() else labels), final
