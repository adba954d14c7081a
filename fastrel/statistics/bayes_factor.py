"""The nats that a partition saves: the Bayes factor of a degree-corrected blockmodel against one group.

Given the degrees, one group expects links between r and s in proportion to the product of their volumes,
less self loops. The blockmodel departs from that in two steps. The share of links inside groups has a uniform
prior. Each block's Poisson rate is then multiplied by a gamma variable of mean 1, whose shape is one of
`SETTINGS.shapes` or infinite. All of these are integrated out, so many groups gain nothing by their number.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from fastrel.graph import Graph
from fastrel.partition import compact, renumber_by_size
from fastrel.partition.jit import inlined, kernel, uniform
from fastrel.statistics.kinds import TypedLinks
from fastrel.statistics.settings import SETTINGS

_SHAPES = np.array(SETTINGS.shapes)
_CONSTANTS = _SHAPES * np.log(_SHAPES) - gammaln(_SHAPES)
_LOG_GAMMAS = gammaln(_SHAPES[:, None] + np.arange(1024))


class Links(NamedTuple):
    """The links between the nodes that are tested, sorted by kind. Those nodes are sorted by side."""

    ends: np.ndarray  # M×2 uint32
    bounds: np.ndarray  # where each kind starts, and the last one ends
    degrees: np.ndarray  # kinds×N×2: out and in, or twice the same if not ordered
    sides: np.ndarray  # where each side starts, and the last one ends
    ordered: bool


def tested_links(graph: Graph, rows: TypedLinks, known: np.ndarray) -> tuple[Links, np.ndarray]:
    """The links among the `known` nodes, and the positions of the nodes that have such a link."""
    links, kinds = rows.links, rows.kinds
    if not known.all():
        kept = known[links[:, 0]] & known[links[:, 1]]
        links, kinds = links[kept], kinds[kept]
    nodes = np.flatnonzero(np.bincount(links.ravel(), minlength=graph.n_nodes))
    sides = np.zeros(len(nodes), np.int8) if graph.sides is None else graph.sides[nodes]
    nodes, numbers = nodes[np.argsort(sides, kind="stable")], np.zeros(graph.n_nodes, np.uint32)
    numbers[nodes] = np.arange(len(nodes))
    ends = numbers[links[np.argsort(kinds, kind="stable")] if kinds.any() else links]
    bounds, side_bounds = (np.unique(np.r_[0, np.bincount(part).cumsum()]) for part in (kinds, sides))
    degrees = np.zeros((len(bounds) - 1, len(nodes), 2), np.int32)
    for kind, end in np.ndindex(len(degrees), 2):
        degrees[kind, :, end] = np.bincount(ends[bounds[kind] : bounds[kind + 1], end], minlength=len(nodes))
    if not rows.ordered:
        degrees += degrees[..., ::-1]
    return Links(np.ascontiguousarray(ends), bounds, degrees, side_bounds, rows.ordered), nodes


def by_size(labels: np.ndarray) -> np.ndarray:
    """Labels as `link_nats` takes them: by falling size, ties by first node, so that names do not matter."""
    return renumber_by_size(compact(labels))[0].astype(np.uint32)


def link_nats(links: Links, labels: np.ndarray, seeds: np.ndarray | None = None) -> np.ndarray:
    """The nats saved on the links: by the labels as they are, or by a shuffle of them for each seed."""
    shuffled, seeds = seeds is not None, np.zeros(1, np.uint64) if seeds is None else seeds
    sizes, limit = np.bincount(labels), min(SETTINGS.max_blocks, math.isqrt(len(links.ends)) + 2)
    # Groups of one size are pooled together or not at all. Else the order of the nodes would bias the test.
    n_groups = len(sizes)
    n_blocks = n_groups if n_groups <= limit else int(np.sum(sizes > sizes[limit - 1])) + 1
    cells = np.empty(n_blocks**2 + n_groups, np.int64), np.empty(n_blocks**2 + n_groups)
    volumes = np.empty((n_groups, 3)), np.empty((n_blocks, 3))
    tally = _Tally(np.empty_like(labels), *cells, *volumes, np.empty(len(_SHAPES)))
    return np.array([_score(links, labels, seed, shuffled, tally) for seed in seeds[:, None].copy()])


def partition_nats(links: Links, labels: np.ndarray) -> float:
    """What it takes to state the groups' sizes and members on each side, whatever the groups are called."""
    total, most = 0.0, 0
    for side in np.split(labels, links.sides[1:-1]):
        sizes = np.unique(side, return_counts=True)[1]
        n_nodes, n_groups, most = len(side), len(sizes), max(most, len(sizes))
        total += gammaln(n_nodes + 1) - gammaln(sizes + 1).sum()
        total += gammaln(n_nodes) - gammaln(n_groups) - gammaln(n_nodes - n_groups + 1)
    return float(total - gammaln(most + 1))


class _Tally(NamedTuple):
    """Room to work. A cell is a pair of blocks, for links between groups; or, after all those, one group.

    Each of the largest groups is a block, and the last block holds all other groups.
    """

    labels: np.ndarray
    counts: np.ndarray  # by cell
    expected: np.ndarray  # by cell, in proportion to the links that one group would put there
    groups: np.ndarray  # K×3: the volumes out and in, and the pairs of ends that would be self loops
    blocks: np.ndarray  # the same for blocks, with the pairs of ends inside a group
    gains: np.ndarray  # by shape


@kernel
def _score(links: Links, given: np.ndarray, seed: np.ndarray, shuffled: bool, tally: _Tally) -> float:
    labels, counts, expected, n_blocks = tally.labels, tally.counts, tally.expected, len(tally.blocks)
    for side in range(len(links.sides) - 1):
        start = links.sides[side]
        for node in range(start, links.sides[side + 1]):  # Fisher and Yates's shuffle, inside out
            other = start + int(uniform(seed) * (node - start + 1)) if shuffled else node
            labels[node] = labels[other]
            labels[other] = given[node]
    nats = 0.0
    for kind in range(len(links.degrees)):
        _count(links.ends[links.bounds[kind] : links.bounds[kind + 1]], labels, n_blocks, counts)
        _expect(links.degrees[kind], tally)
        for first in range(0 if links.ordered else n_blocks):
            for second in range(first):
                cell, mirror = first * n_blocks + second, second * n_blocks + first
                counts[cell], expected[cell] = counts[cell] + counts[mirror], 2 * expected[cell]
                counts[mirror], expected[mirror] = 0, 0
        nats += _log_bayes_factor(counts, expected, n_blocks**2, tally.gains)
    return nats


@inlined
def _count(ends: np.ndarray, labels: np.ndarray, n_blocks: int, counts: np.ndarray) -> None:
    counts[:] = 0
    width, last = np.uint64(n_blocks), np.uint64(n_blocks - 1)
    for link in range(len(ends)):
        first, second = np.uint64(labels[ends[link, 0]]), np.uint64(labels[ends[link, 1]])
        between = min(first, last) * width + min(second, last)
        # Arithmetic, since the processor would mispredict a branch.
        counts[between + np.uint64(first == second) * (width * width + first - between)] += 1


@inlined
def _expect(degrees: np.ndarray, tally: _Tally) -> None:
    labels, expected, groups, blocks = tally.labels, tally.expected, tally.groups, tally.blocks
    n_blocks = len(blocks)
    groups[:], blocks[:] = 0, 0
    for node in range(len(labels)):
        outgoing, incoming = float(degrees[node, 0]), float(degrees[node, 1])
        groups[labels[node], 0] += outgoing
        groups[labels[node], 1] += incoming
        groups[labels[node], 2] += outgoing * incoming
    for group in range(len(groups)):
        inside, block = groups[group, 0] * groups[group, 1], min(group, n_blocks - 1)
        expected[n_blocks**2 + group] = inside - groups[group, 2]
        blocks[block, 0] += groups[group, 0]
        blocks[block, 1] += groups[group, 1]
        blocks[block, 2] += inside
    for first in range(n_blocks):
        for second in range(n_blocks):
            expected[first * n_blocks + second] = blocks[first, 0] * blocks[second, 1]
        expected[first * n_blocks + first] -= blocks[first, 2]


@inlined
def _log_bayes_factor(counts: np.ndarray, expected: np.ndarray, n_between: int, gains: np.ndarray) -> float:
    n_links = total = nats = 0.0
    for cell in range(len(counts)):
        n_links, total = n_links + counts[cell], total + expected[cell]
    gains[:] = 0
    for start, stop in ((0, n_between), (n_between, len(counts))):
        found = volume = 0.0
        for cell in range(start, stop):
            found, volume = found + counts[cell], volume + expected[cell]
        if 0 < volume < total:  # this part's half of the beta-binomial factor
            nats += math.lgamma(found + 1) - found * math.log(volume / total) - math.lgamma(n_links + 2) / 2
        for cell in range(start, stop):
            if 0 < expected[cell] < volume:  # a lone cell has all of its part's links, and no rate of its own
                _add_gains(counts[cell], expected[cell] * found / volume, gains)
    best = 0.0
    for gain in gains:
        best = max(best, gain)
    odds = math.exp(-best)  # for blocks that do not differ
    for gain in gains:
        odds += math.exp(gain - best)
    return nats + best + math.log(odds / (len(gains) + 1))


@inlined
def _add_gains(count: int, mean: float, gains: np.ndarray) -> None:
    """For each shape, the log ratio of the negative binomial probability to the Poisson."""
    for at in range(len(gains)):
        shape = _SHAPES[at]
        rising = _LOG_GAMMAS[at, count] if count < _LOG_GAMMAS.shape[1] else math.lgamma(shape + count)
        gains[at] += rising + _CONSTANTS[at] + mean - (shape + count) * math.log(shape + mean)
