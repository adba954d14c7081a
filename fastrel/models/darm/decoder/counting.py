"""Obeying `n_groups`: agglomerative merging, and principal direction divisive partitioning (Boley 1998)."""

import heapq

import numpy as np

from fastrel.linalg import group_means, leading_axes
from fastrel.models.darm.decoder.encoded import EncodedGraph
from fastrel.models.darm.decoder.peeling import members_of
from fastrel.models.darm.inputs.features import normalized_rows
from fastrel.partition import compact

_N_POINTS = 1000  # from which a group's principal axis is found


def with_count(graph: EncodedGraph, labels: np.ndarray, known: np.ndarray, n_groups: int) -> np.ndarray:
    """Exactly `n_groups`. The known classes are the first groups, and keep their numbers and known nodes."""
    if labels.max() >= n_groups:
        return _merged(graph, labels, int(known.max()) + 1, n_groups)
    return _split(graph, labels, known, n_groups) if labels.max() + 1 < n_groups else labels


def _merged(graph: EncodedGraph, labels: np.ndarray, n_classes: int, n_groups: int) -> np.ndarray:
    """The smallest new group joins the new group that is most like it, again and again."""
    sizes, homes = np.bincount(labels).astype(float), np.arange(labels.max() + 1)
    sums = group_means(graph.codes + graph.around, labels) * sizes[:, None]
    sizes[:n_classes] = np.inf
    for _ in range(len(homes) - n_groups):
        smallest = sizes.argmin()
        size, sizes[smallest] = sizes[smallest], np.inf
        nearest = np.where(np.isfinite(sizes), normalized_rows(sums, 1e-9) @ sums[smallest], -np.inf).argmax()
        sums[nearest] += sums[smallest]
        sizes[nearest] += size
        homes[homes == smallest] = nearest
    return compact(homes[labels])


def _split(graph: EncodedGraph, labels: np.ndarray, known: np.ndarray, n_groups: int) -> np.ndarray:
    """The group that spreads furthest along an axis is halved across it, again and again."""

    def entry(group: int, members: np.ndarray) -> tuple[float, int, np.ndarray, np.ndarray]:
        """A key for the heap, the group, and the members that would stay and leave."""
        points = np.hstack([graph.codes[members], graph.spaces[2].points[members] / 2])
        points -= points.mean(axis=0)
        sample = points[:: len(points) // _N_POINTS + 1]
        along = points @ leading_axes(sample.T @ sample)[1][:, 0]
        is_free = known[members] < 0
        along *= -1 if along[~is_free].sum() > 0 else 1
        order = np.argsort(np.where(is_free, along, -np.inf), kind="stable")
        cut = max(
            np.count_nonzero(along <= 0) % len(members) or len(members) // 2, np.count_nonzero(~is_free), 1
        )
        spread = float(along @ along) + 1e-6 * len(members) if cut < len(members) else -1.0
        return -spread, group, members[order[:cut]], members[order[cut:]]

    labels, heap = labels.copy(), sorted(entry(*group) for group in enumerate(members_of(labels)))
    for new in range(len(heap), n_groups):
        _, group, staying, leaving = heapq.heappop(heap)
        labels[leaving] = new
        heapq.heappush(heap, entry(group, staying))
        heapq.heappush(heap, entry(new, leaving))
    return labels
