"""Which of a graph's links and features hold its groups, and the partitions that follow."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.stats import entropy, gmean

from fastrel.graph import Graph
from fastrel.models.darm.partitions.blockmodel import refined
from fastrel.models.darm.partitions.clues import Clues
from fastrel.models.darm.partitions.clustering import cluster, group_means, nearest_mean
from fastrel.models.darm.partitions.communities import communities, communities_however_faint
from fastrel.models.darm.partitions.consensus import aligned, consensus
from fastrel.models.darm.partitions.counting import count_joint_groups
from fastrel.models.darm.partitions.feature_groups import count_feature_groups
from fastrel.models.darm.partitions.features import level_rows
from fastrel.models.darm.partitions.positions import codes_for, starting_positions
from fastrel.models.darm.partitions.smoothing import agreement, points_for, whitened
from fastrel.models.darm.partitions.strengths import Links
from fastrel.partition import count_blocks

_N_PARTITIONS = 4
# A ridge for the whitening and an emphasis: directions on equal terms, or the strong ones to the fore.
_WEIGHTINGS = ((0.7, 0.0), (3.0, 0.3))
_MAX_STARTS = 4
# Up to so many groups, one start may get all of them right, and every view tries it. With more, each start
# errs somewhere, and the vote needs them to err in different places.
_FEW_GROUPS = 10
_WIDTH_SHARES = (0.8, 1.05, 1.3, 1.7)
# With fewer shared directions than this, features cannot speak for groups that one side finds alone.
_FEW_SIGNALS = 4
_PIECES_LIKENESS = 1 / 3  # of links between communities, against links inside them
_MAX_JUDGED = 1_000_000  # links on which a partition is judged


class TrainingSet(NamedTuple):
    """What the network learns from."""

    source: str  # "links", "features" or "both"
    partitions: np.ndarray  # P×N, the best first
    positions: np.ndarray  # where each node starts in the encoder
    trusted: np.ndarray  # the nodes that start nearest to the group that the partitions agree on
    certainty: float  # the share of the nodes whose group is thought to be right


def training_set(graph: Graph, links: Links, n_groups: int | None, rng: np.random.Generator) -> TrainingSet:
    """Partitions into `n_groups`, or into as many groups as the graph shows."""
    clues = Clues(graph, rng)
    source, pool = _ranked_partitions(graph, links, clues, n_groups, rng)
    partitions = np.stack(pool[:_N_PARTITIONS])
    labels = consensus(partitions)
    positions, certainty = starting_positions(clues, source, labels)
    nearest = nearest_mean(positions, codes_for(int(labels.max()) + 1))
    if certainty is None:  # clusterings that were about as good show how much is in doubt
        certainty = float(np.mean([np.mean(aligned(other, nearest) == nearest) for other in pool]))
    is_trusted = nearest == labels
    is_trusted |= (np.bincount(labels, is_trusted) == 0)[labels]
    return TrainingSet(source, partitions, positions, np.flatnonzero(is_trusted), certainty)


def _ranked_partitions(
    graph: Graph, links: Links, clues: Clues, n_groups: int | None, rng: np.random.Generator
) -> tuple[str, list[np.ndarray]]:
    """The source and its partitions, the best first. This also gives `clues` its adjacency."""
    if graph.features is None or not clues.components.size:
        return _from_links(links, clues, n_groups, rng)
    found = communities(links, None, rng)
    n_found = int(found.max()) + 1
    clues.adjacency = links.strengthened_by(found) if n_found > 1 else links.strengthened(_likeness(clues))

    shared = clues.shared
    if n_found > 1 and _links_suffice(clues, found):
        found = found if n_groups in (None, n_found) else communities(links, n_groups, rng)
        signal = clues.signal("links", n_found)
        return "links", [refined(clues.adjacency, signal, found, rng) if signal.size else found]

    if shared.n_signals < _FEW_SIGNALS:
        n_clusters = count_feature_groups(graph.features, clues.components, rng)
        if n_clusters > shared.n_signals + 1 or not links.plain.nnz:
            return "features", _from_features(clues, n_groups or n_clusters, rng)
        if not shared.n_signals:  # the features show nothing
            return _from_links(links, clues, n_groups, rng)

    if n_groups is None and shared.is_opposed:  # modularity cannot count groups that avoid each other
        n_groups = shared.n_signals + 1
    return "both", _from_both(clues, n_groups or count_joint_groups(clues, n_found, rng), rng)


def _from_links(
    links: Links, clues: Clues, n_groups: int | None, rng: np.random.Generator
) -> tuple[str, list[np.ndarray]]:
    labels = communities_however_faint(links, n_groups, rng)
    clues.adjacency = links.strengthened_by(labels)
    return "links", [labels]


def _likeness(clues: Clues) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum(
            "ij,ij->i", level_rows(clues.components[first]), level_rows(clues.components[second])
        )

    return products


def _links_suffice(clues: Clues, found: np.ndarray) -> bool:
    """Whether the communities explain what linked nodes' features have in common, inside and between them."""
    if clues.shared.n_signals < min(found.max(), _FEW_SIGNALS):
        return True
    if clues.unexplained(found):
        return False
    # Communities that are only pieces of larger groups link mostly to other pieces with their features.
    signal = np.ascontiguousarray(clues.shared.leading(_FEW_SIGNALS, opposed=False))
    sources, targets = _judged(clues.adjacency).nonzero()
    likeness = np.einsum("ij,ij->i", signal[sources], signal[targets])
    is_inside = found[sources] == found[targets]
    inside, between = (likeness[side].sum() / max(side.sum(), 1) for side in (is_inside, ~is_inside))
    return bool(between < _PIECES_LIKENESS * inside)


def _from_features(clues: Clues, n_groups: int, rng: np.random.Generator) -> list[np.ndarray]:
    points = clues.signal("features", n_groups)
    pool = [cluster(points, n_groups, rng) for _ in range(2 * _n_starts(n_groups))]
    pool.sort(key=lambda labels: -_explained(points, labels))
    if clues.shared.n_signals:
        return [refined(clues.adjacency, points, labels, rng) for labels in pool[:_N_PARTITIONS]]
    return pool


def _from_both(clues: Clues, n_groups: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Cluster the smoothed features under several weightings and widths, and rank by features and links."""
    adjacency, smoother = clues.adjacency, clues.smoother
    width = smoother.width_for(n_groups)
    widths = [max(round(share * width), min(n_groups - 1, width)) for share in _WIDTH_SHARES]
    cuts = sorted({min(cut, clues.linked.shape[1]) for cut in widths})
    embeddings = [
        smoother.embed(
            agreement(whitened(clues.linked, ridge), adjacency).emphasized(power), adjacency, widths[-1]
        )
        for ridge, power in _WEIGHTINGS
    ]

    def views() -> Iterator[np.ndarray]:
        return (points_for(embedding[:, :cut], n_groups) for embedding in embeddings for cut in cuts)

    ends = np.column_stack(_judged(adjacency).nonzero())
    pool = [cluster(points, n_groups, rng) for points in views() for _ in range(_n_starts(n_groups))]
    if n_groups <= _FEW_GROUPS:
        start = max(pool, key=lambda labels: _foretold(ends, labels))
        pool += [cluster(points, n_groups, rng, start) for points in views()]
    judges = [level_rows(embedding[:, : widths[-2]]) for embedding in embeddings]
    pool.sort(
        key=lambda labels: -gmean([_explained(points, labels) for points in judges]) * _foretold(ends, labels)
    )
    if clues.spreads("both", pool[0]):
        return pool
    signal = clues.signal("both", n_groups)
    return [refined(adjacency, signal, labels, rng) for labels in pool[:_N_PARTITIONS]]


def _n_starts(n_groups: int) -> int:
    """With many groups every start errs somewhere, so choosing among starts gains little."""
    return int(np.clip(100 // n_groups, 1, _MAX_STARTS))


def _judged(adjacency: sp.csr_array) -> sp.csr_array:
    """The links of evenly spaced nodes, or of all."""
    is_kept = np.arange(adjacency.shape[0]) % (1 + adjacency.nnz // _MAX_JUDGED) == 0
    return sp.diags_array(is_kept, dtype=np.float32, format="csr") @ adjacency


def _explained(points: np.ndarray, labels: np.ndarray) -> float:
    """How much of the points' variance lies between the groups."""
    return float(np.bincount(labels) @ np.square(group_means(points, labels)).sum(axis=1))


def _foretold(ends: np.ndarray, labels: np.ndarray) -> float:
    """The share of the entropy of a link's one group that its other group removes."""
    blocks = count_blocks(ends, labels, int(labels.max()) + 1)
    first, second = entropy(blocks.sum(axis=1)), entropy(blocks.sum(axis=0))
    return float((first + second - entropy(blocks.data)) / (first + 1e-9))
