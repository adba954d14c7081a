"""Gibbs sweeps of the degree-corrected planted-partition model, with its rates re-estimated between sweeps.

Nodes i and j of volumes v_i and v_j expect v_i v_j ω_r links if both are in group r, and v_i v_j q_r q_s c if
they are in r and s. So each group has a density inside and its own share q of links that leave it. Zhang and
Peixoto (2020) give all groups one outside density, which cuts large communities down to the size of the rest.
Negative links follow the same model with rates of their own, which are lower inside a group than outside.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

from fastrel.models.sbm.assortative.parts import Parts
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition.arcs import Arcs, add_links, arcs_inside, map_rows, runs
from fastrel.partition.jit import inlined, kernel, uniform

# The columns of a group's row: its running totals, then what a member scores.
_VOLUME, _SIZE, _DEGREE, _INSIDE, _PER_LINK, _PER_DEGREE, _PER_PAIR, _PER_VOLUME, _PRIOR = range(9)
_MANY_ARCS = 500_000  # with fewer, threads would not repay a second visit to the nodes in doubt
_ALWAYS_PRICED = 16  # the largest groups: negative links speak for those that a node has no link to


class _Nodes(NamedTuple):
    labels: np.ndarray
    margins: np.ndarray  # the nats by which a node's group beat the next, less what has changed around it
    degrees: np.ndarray
    volumes: np.ndarray
    parts: np.ndarray


class _Against(NamedTuple):
    """The negative links, with their own table and scratch."""

    arcs: Arcs
    degrees: np.ndarray
    volumes: np.ndarray
    table: np.ndarray
    by_size: np.ndarray  # the groups of each part, largest first
    ranks: np.ndarray  # each group's place in `by_size`
    links: np.ndarray
    keys: np.ndarray


class Chain:
    """A partition of each part that can be swept. The groups of a part must have consecutive numbers.

    Nodes that are `fixed` (a flag for each) stay where they are.
    """

    def __init__(self, parts: Parts, labels: np.ndarray, seed: int, fixed: np.ndarray | None = None) -> None:
        self.parts, self.labels, self.seed = parts, labels.astype(np.int32), seed
        self._group_parts, self._learning, self._is_fresh = parts.of_groups(labels), True, True
        self._sizes = np.zeros(0)
        n_groups = len(self._group_parts)
        firsts = np.searchsorted(self._group_parts, np.arange(len(parts.bounds)))
        self._bounds = np.stack([parts.bounds, firsts])
        signs = [parts] if parts.against is None else [parts, parts.against]
        self._tables = np.zeros((len(signs), n_groups, _PRIOR + 1))
        for table, links in zip(self._tables, signs, strict=True):
            table[:, _VOLUME], table[:, _SIZE] = np.bincount(labels, links.volumes), np.bincount(labels)
            table[:, _DEGREE] = np.bincount(labels, links.degrees)
            table[:, _INSIDE] = arcs_inside(links.arcs, self.labels)
        still = (np.diff(firsts) == 1)[parts.of_node]
        self.margins = np.where(still if fixed is None else still | fixed, np.inf, -np.inf)

    def expect_sizes(self, sizes: np.ndarray) -> None:
        """Keep the groups' prior at these sizes. Otherwise it follows the sizes that they have."""
        self._sizes = sizes.astype(np.float64)

    def fork(self, number: int) -> "Chain":
        """An independent chain that goes on from here, at the rates of the last sweep."""
        other = copy(self)
        other.labels, other.margins, other._tables = (
            self.labels.copy(),
            self.margins.copy(),
            self._tables.copy(),
        )
        other.seed, other._learning = self.seed + 1 + number, False
        return other

    def sweep(self, temperature: float, may_empty: bool = False) -> None:
        """Visit the nodes in doubt. At temperature 1 they follow the posterior; at 0 they are greedy."""
        if self._learning:
            signs = [self.parts.dispersions]
            if self.parts.against is not None:
                signs.append(self.parts.dispersions_against)
            for table, dispersions, sign in zip(self._tables, signs, (1, -1), strict=False):
                _estimate(table, self._bounds[1], dispersions, self._sizes, sign)
        parts, self.seed = self.parts, (self.seed * 6364136223846793005 + 1442695040888963407) % 2**63
        nodes = _Nodes(self.labels, self.margins, parts.degrees, parts.volumes, parts.of_node)
        n_keys, foes = len(self._group_parts) + 2, parts.against
        scratch = np.zeros((2, n_keys)), np.zeros(n_keys, np.int32), np.zeros(1, np.uint64)
        against = None
        if foes is not None:
            by_size = np.lexsort((-self._tables[0, :, _SIZE], self._group_parts))
            against = _Against(
                foes.arcs,
                foes.degrees,
                foes.volumes,
                self._tables[1],
                by_size,
                np.argsort(by_size),
                np.zeros(n_keys),
                np.zeros(n_keys, np.int32),
            )
        rule = _Rule(self.seed, temperature, SETTINGS.sure_margin * temperature, may_empty)

        def find_margins(first: int, stop: int) -> None:
            own = self._tables[0].copy(), self._bounds, rule._replace(temperature=0.0, moving=False)
            _sweep(parts.arcs, nodes, *own, first, stop, *map(np.zeros_like, scratch), None)

        # Most nodes are sure from the start, and threads can find out which.
        if self._is_fresh and against is None and len(parts.arcs.ends) > _MANY_ARCS:
            map_rows(find_margins, parts.arcs.starts)
        self._is_fresh = False
        for run in runs(len(self.labels), len(parts.arcs.ends)):
            _sweep(
                parts.arcs, nodes, self._tables[0], self._bounds, rule, run.start, run.stop, *scratch, against
            )


class _Rule(NamedTuple):
    seed: int
    temperature: float
    reach: float  # nodes with a wider margin are skipped
    may_empty: bool  # the last member of a group may leave it
    moving: bool = True  # otherwise only the margins are written


@kernel
def _estimate(
    table: np.ndarray, firsts: np.ndarray, dispersions: np.ndarray, sizes: np.ndarray, sign: int
) -> None:
    """Half a link is added to each count, so that no move is impossible."""
    for part in range(len(firsts) - 1):  # `firsts` has each part's first group
        all_leaving, squares, scale = 0.0, 0.0, 1 / dispersions[part]
        for group in range(firsts[part], firsts[part + 1]):
            all_leaving += _leaving(table, group)
            squares += _leaving(table, group) ** 2
        pairing = all_leaving / max(all_leaving**2 - squares, 0.25)
        for group in range(firsts[part], firsts[part + 1]):
            volume = table[group, _VOLUME] + 1
            share, inside = _leaving(table, group) / volume, (table[group, _INSIDE] + 1) / volume**2
            outside = pairing * share**2  # the density that the group would have if it were no community
            inside = inside if sign * (inside - outside) > 0 else outside
            table[group, _PER_LINK] = scale * math.log(inside / outside)
            table[group, _PER_DEGREE] = scale * math.log(share)
            table[group, _PER_PAIR] = scale * (inside - outside)
            table[group, _PER_VOLUME] = scale * pairing * share * all_leaving
            table[group, _PRIOR] = math.log(max(sizes[group] if len(sizes) else table[group, _SIZE], 1e-30))


@inlined
def _leaving(table: np.ndarray, group: int) -> float:
    return max(table[group, _DEGREE] - table[group, _INSIDE], 0.0) + 0.5


@inlined
def _score(table: np.ndarray, group: np.uint32, links: float, degree: float, volume: float) -> float:
    score = links * table[group, _PER_LINK] + degree * table[group, _PER_DEGREE]
    return score - volume * (table[group, _PER_PAIR] * table[group, _VOLUME] + table[group, _PER_VOLUME])


@inlined
def _move(table: np.ndarray, home: np.uint32, best: np.uint32, links: np.ndarray, degree: float) -> None:
    for group, sign in ((home, -1.0), (best, 1.0)):
        table[group, _SIZE] += sign
        table[group, _DEGREE] += sign * degree
        table[group, _INSIDE] += sign * 2 * links[group]


@kernel
def _sweep(
    arcs: Arcs,
    nodes: _Nodes,
    table: np.ndarray,
    bounds: np.ndarray,
    rule: _Rule,
    first: int,
    stop: int,
    scratch: np.ndarray,
    keys: np.ndarray,
    random: np.ndarray,
    against: _Against | None,
) -> None:
    """Numba compiles the loop without the lines for negative links if `against` is None."""
    labels, margins, links, scores = nodes.labels, nodes.margins, scratch[0], scratch[1]
    for node in range(np.uint64(first), np.uint64(stop)):
        if margins[node] > rule.reach:
            continue
        home, part = np.uint32(labels[node]), nodes.parts[node]
        if table[home, _SIZE] == 1 and not rule.may_empty:
            continue
        degree, volume = nodes.degrees[node], nodes.volumes[node]
        n_keys = n_linked = add_links(arcs, np.int64(node), labels, links, keys, np.int64(0))
        # A node's random numbers depend on its place in its part, and not on the other parts.
        random[0] = rule.seed + (np.int64(node) - bounds[0, part]) * 0x2545F4914F6CDD1D
        # One group that the node has no link to stands for them all: its own, or else a random one.
        n_groups, stand_in = bounds[1, part + 1] - bounds[1, part], home
        at_home = links[home] != 0
        if against is not None:
            foes, foe_degree, foe_volume = against.links, against.degrees[node], against.volumes[node]
            n_foes = add_links(against.arcs, np.int64(node), labels, foes, against.keys, np.int64(0))
            priced = bounds[1, part] + min(n_groups, _ALWAYS_PRICED)
            for at in range(bounds[1, part], priced):
                keys[n_keys] = against.by_size[at]
                n_keys += links[keys[n_keys]] == 0
            for at in range(n_foes):
                keys[n_keys] = against.keys[at]
                n_keys += links[keys[n_keys]] == 0 and against.ranks[keys[n_keys]] >= priced
            n_linked, at_home = n_keys, at_home or foes[home] != 0 or against.ranks[home] < priced
            against.table[home, _VOLUME] -= foe_volume
        if at_home and rule.temperature > 0:
            stand_in = np.uint32(bounds[1, part] + np.int64(uniform(random) * n_groups))
        keys[n_keys], unlisted = stand_in, links[stand_in] == 0
        if against is not None:
            unlisted = unlisted and foes[stand_in] == 0 and against.ranks[stand_in] >= priced
        n_keys += unlisted

        home_volume = table[home, _VOLUME]
        table[home, _VOLUME] -= volume
        best, most, second = home, -np.inf, -np.inf
        for at in range(np.uint64(n_keys)):
            group = np.uint32(keys[at])
            score = _score(table, group, links[group], degree, volume)
            if against is not None:
                score += _score(against.table, group, foes[group], foe_degree, foe_volume)
            scores[at] = score = score + table[group, _PRIOR] + (1e-9 if group == home else 0.0)
            if score > most:
                best, most, second = group, score, most
            elif score > second:
                second = score
        margins[node] = most - second if n_keys > 1 else 1e-9
        if rule.temperature > 0 and margins[node] < 2 * rule.reach:
            total = 0.0
            for at in range(n_keys):
                gap = (scores[at] - most) / rule.temperature
                total += (math.exp(gap) if gap > -16 else 0.0) * (n_groups if at == n_linked else 1)
                scores[at] = total
            drawn, at = uniform(random) * total, 0
            while scores[at] < drawn:
                at += 1
            if keys[at] != best:
                best, margins[node] = np.uint32(keys[at]), -1.0
        if best != home and not rule.moving:
            best, margins[node] = home, -1.0

        if best == home:
            table[home, _VOLUME] = (
                home_volume  # to the bit, so that no node's margin depends on another's visit
            )
        else:
            labels[node] = best
            table[best, _VOLUME] += volume
            _move(table, home, best, links, degree)
            for arc in range(np.uint64(arcs.starts[node]), np.uint64(arcs.starts[node + np.uint64(1)])):
                other = np.uint32(arcs.ends[arc])
                if labels[other] != best:
                    weight = arcs.weights[arc] if len(arcs.weights) else np.float32(1)
                    margins[other] -= weight * (table[home, _PER_LINK] + table[best, _PER_LINK])
        if against is not None:
            against.table[best, _VOLUME] += foe_volume
            if best != home:
                _move(against.table, home, best, foes, foe_degree)
                for foe in range(against.arcs.starts[node], against.arcs.starts[node + np.uint64(1)]):
                    margins[against.arcs.ends[foe]] += against.arcs.weights[foe] * (
                        against.table[home, _PER_LINK] + against.table[best, _PER_LINK]
                    )
            for at in range(n_foes):
                foes[against.keys[at]] = 0
        for at in range(np.uint64(n_linked)):
            links[np.uint32(keys[at])] = 0
