"""The quotient of a blockmodel's network: the network whose nodes are the groups."""

from itertools import accumulate
from typing import Any

import numpy as np

from fastrel._backends.threads import map_threads
from fastrel.models.sbm.general.network import (
    Network,
    Sums,
    add_count,
    clear,
    empty_sums,
    layer_of,
    look_ahead,
    sum_links,
)
from fastrel.partition.arcs import CACHED_NODES, map_rows, sorted_by_group, starts_of
from fastrel.partition.jit import WORK_PER_CALL, inlined, kernel, prefetch


def collapse(network: Network, labels: np.ndarray, n_groups: int | None = None) -> Network:
    n_groups = int(labels.max()) + 1 if n_groups is None else n_groups
    totals = network._replace(
        loops=np.zeros((n_groups, network.n_layers), np.int64),
        loop_moments=np.zeros((n_groups, network.n_layers), np.complex128),
        sizes=np.zeros(n_groups, np.int64),
        degrees=np.zeros((n_groups, 2), np.int64),
    )
    _add_totals(network, labels, totals)
    members, bounds = sorted_by_group(labels, n_groups)
    arcs, entries = (starts_of(starts, members)[bounds] for starts in (network.starts, network.class_starts))

    def rows(first: int, stop: int) -> Network:
        n_arcs = min(arcs[stop] - arcs[first], (stop - first) * n_groups << network.shift)
        n_entries = min(entries[stop] - entries[first], (stop - first) * network.n_classes)
        blocks = totals._replace(
            starts=np.zeros(stop - first + 1, np.int64),
            ends=np.empty(n_arcs, np.uint32),
            counts=np.empty(n_arcs, np.int64),
            moments=np.empty(n_arcs if len(network.moments) else 0, np.complex128),
            class_starts=np.zeros(stop - first + 1, np.int64),
            classes=np.empty(n_entries, np.uint32),
            class_counts=np.empty(n_entries, np.int64),
        )
        scratch, progress = (
            (empty_sums(n_groups << network.shift), empty_sums(network.n_classes)),
            (0, 0, 0, 0),
        )
        while progress[0] < stop - first:
            progress = _sum_rows(
                network, labels, blocks, members.view(np.uint32), bounds, first, *scratch, *progress
            )
        return blocks

    pieces = map_rows(rows, arcs)
    return totals._replace(
        **_joined(pieces, "starts", "ends", "counts", "moments"),
        **_joined(pieces, "class_starts", "classes", "class_counts"),
    )


def _joined(pieces: list[Network], starts: str, *columns: str) -> dict[str, Any]:
    """The fields of these names, with the rows of one piece after those of another."""
    bounds = [getattr(piece, starts) for piece in pieces]
    shifts = accumulate((own[-1] for own in bounds), initial=0)
    runs = {starts: [own[bool(at) :] + next(shifts) for at, own in enumerate(bounds)]}
    for name in columns:
        runs[name] = [getattr(piece, name)[: own[-1]] for piece, own in zip(pieces, bounds, strict=True)]
    return {name: _concatenated(some) for name, some in runs.items()}


def _concatenated(arrays: list[np.ndarray]) -> np.ndarray:
    """On all threads, since most of the time goes to mapping new memory."""
    if len(arrays) == 1:
        return arrays[0]
    stops = list(accumulate(map(len, arrays)))
    whole = np.empty(stops[-1], arrays[0].dtype)
    map_threads(lambda pair: np.copyto(*pair), zip(np.split(whole, stops[:-1]), arrays, strict=True))
    return whole


@kernel
def _add_totals(network: Network, labels: np.ndarray, blocks: Network) -> None:
    for node in range(len(labels)):
        group = labels[node]
        blocks.sizes[group] += network.sizes[node]
        blocks.degrees[group, 0] += network.degrees[node, 0]
        blocks.degrees[group, 1] += network.degrees[node, 1]
        for layer in range(network.loops.shape[1]):
            if network.loops[node, layer]:  # they count twice until the group's arcs have been added
                blocks.loops[group, layer] += 2 * network.loops[node, layer]
                blocks.loop_moments[group, layer] += network.loop_moments[node, layer]


@kernel
def _sum_rows(
    network: Network,
    labels: np.ndarray,
    blocks: Network,
    members: np.ndarray,
    bounds: np.ndarray,
    first: int,
    links: Sums,
    classes: Sums,
    first_row: int,
    first_member: int,
    n_ports: int,
    n_classes: int,
) -> tuple[int, int, int, int]:
    """Work for a while, from where the last four arguments say. Returns them as they then stand."""
    work = 0
    for row in range(first_row, len(blocks.starts) - 1):
        group, n_arcs, n_entries = first + row, blocks.starts[row], blocks.class_starts[row]
        for member in range(max(bounds[group], first_member), bounds[group + 1]):
            if work > WORK_PER_CALL:
                return row, member, n_ports, n_classes
            look_ahead(network, members, member, labels, links)
            _look_ahead_to_classes(network, members, member)
            node = np.int64(members[member])
            work += network.starts[node + 1] - network.starts[node]
            n_ports = sum_links(network, node, labels, links, n_ports)
            for at in range(network.class_starts[node], network.class_starts[node + 1]):
                n_classes = add_count(
                    classes, n_classes, np.int64(network.classes[at]), network.class_counts[at]
                )
        for at in range(n_ports):
            port = np.int64(links.keys[at])
            if port >> network.shift == group:
                blocks.loops[group, layer_of(network, port)] += links.counts[port]
                if len(network.moments):
                    blocks.loop_moments[group, layer_of(network, port)] += links.moments[port] * 0.5
                continue
            blocks.ends[n_arcs], blocks.counts[n_arcs] = port, links.counts[port]
            if len(blocks.moments):
                blocks.moments[n_arcs] = links.moments[port]
            n_arcs += 1
        for layer in range(network.loops.shape[1]):
            blocks.loops[group, layer] //= 2
        for at in range(n_classes):
            blocks.classes[n_entries] = classes.keys[at]
            blocks.class_counts[n_entries] = classes.counts[classes.keys[at]]
            n_entries += 1
        blocks.starts[row + 1], blocks.class_starts[row + 1] = n_arcs, n_entries
        clear(links, n_ports, network)
        clear(classes, n_classes, network)
        n_ports = n_classes = 0
    return len(blocks.starts) - 1, len(labels), 0, 0


@inlined
def _look_ahead_to_classes(network: Network, members: np.ndarray, member: int) -> None:
    if len(members) > CACHED_NODES and member + 8 < len(members):
        prefetch(network.class_starts, members[member + 8])
        prefetch(network.classes, network.class_starts[members[member + 4]])
        prefetch(network.class_counts, network.class_starts[members[member + 4]])
