"""Gibbs sweeps of the degree-corrected planted-partition model, with its rates re-estimated between sweeps.

Nodes i and j of volumes v_i and v_j expect v_i v_j ω_r links if both are in group r, and v_i v_j q_r q_s c if
they are in r and s. So each group has a density inside and its own share q of links that leave it. Zhang and
Peixoto (2020) give all groups one outside density, which cuts large communities down to the size of the rest.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

from fastrel.models.sbm.assortative.parts import Parts
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition.arcs import Arcs, add_links, arcs_inside, runs
from fastrel.partition.jit import kernel, uniform

# The columns of a group's row: its running totals, then what a member scores.
_VOLUME, _SIZE, _DEGREE, _INSIDE, _PER_LINK, _PER_DEGREE, _PER_PAIR, _PER_VOLUME, _PRIOR = range(9)


class _Nodes(NamedTuple):
    labels: np.ndarray
    margins: np.ndarray  # the nats by which a node's group beat the next, less what has changed around it
    degrees: np.ndarray
    volumes: np.ndarray
    parts: np.ndarray


class Chain:
    """A partition of each part that can be swept. The groups of a part must have consecutive numbers.

    Nodes that are `fixed` (a flag for each) stay where they are.
    """

    def __init__(self, parts: Parts, labels: np.ndarray, seed: int, fixed: np.ndarray | None = None) -> None:
        self.parts, self.labels, self.seed = parts, labels.astype(np.int32), seed
        self._group_parts, self._learning = parts.of_groups(labels), True
        self._sizes: np.ndarray | None = None
        n_groups = len(self._group_parts)
        firsts = np.searchsorted(self._group_parts, np.arange(len(parts.bounds)))
        self._bounds = np.stack([parts.bounds, firsts])
        self._table = table = np.zeros((n_groups, _PRIOR + 1))
        table[:, _VOLUME], table[:, _SIZE] = np.bincount(labels, parts.volumes), np.bincount(labels)
        table[:, _DEGREE] = np.bincount(labels, parts.degrees)
        table[:, _INSIDE] = arcs_inside(parts.arcs, self.labels)
        still = (np.diff(firsts) == 1)[parts.of_node]
        self.margins = np.where(still if fixed is None else still | fixed, np.inf, -np.inf)

    def expect_sizes(self, sizes: np.ndarray) -> None:
        """Keep the groups' prior at these sizes. Otherwise it follows the sizes that they have."""
        self._sizes = sizes

    def fork(self, number: int) -> "Chain":
        """An independent chain that goes on from here, at the rates of the last sweep."""
        other = copy(self)
        other.labels, other.margins, other._table = (
            self.labels.copy(),
            self.margins.copy(),
            self._table.copy(),
        )
        other.seed, other._learning = self.seed + 1 + number, False
        return other

    def sweep(self, temperature: float, may_empty: bool = False) -> None:
        """Visit the nodes in doubt. At temperature 1 they follow the posterior; at 0 they are greedy."""
        if self._learning:
            self._estimate()
        parts, self.seed = self.parts, (self.seed * 6364136223846793005 + 1442695040888963407) % 2**63
        nodes = _Nodes(self.labels, self.margins, parts.degrees, parts.volumes, parts.of_node)
        n_keys = len(self._table) + 2
        scratch = np.zeros((2, n_keys)), np.zeros(n_keys, np.int32), np.zeros(1, np.uint64)
        for run in runs(len(self.labels), len(parts.arcs.ends)):
            rule = _Rule(
                run.start, run.stop, self.seed, temperature, SETTINGS.sure_margin * temperature, may_empty
            )
            _sweep(parts.arcs, nodes, self._table, self._bounds, rule, *scratch)

    def _estimate(self) -> None:
        """Half a link is added to each count, so that no move is impossible."""
        table, parts = self._table, self._group_parts
        volumes = table[:, _VOLUME] + 1
        leaving = np.maximum(table[:, _DEGREE] - table[:, _INSIDE], 0) + 0.5
        all_leaving, shares = np.bincount(parts, leaving)[parts], leaving / volumes
        pairing = all_leaving / np.maximum(all_leaving**2 - np.bincount(parts, leaving**2)[parts], 0.25)
        outside = pairing * shares**2  # the density that the group would have if it were no community
        inside = np.maximum((table[:, _INSIDE] + 1) / volumes**2, outside)
        scale = 1 / self.parts.dispersions[parts]
        table[:, _PER_LINK], table[:, _PER_DEGREE] = scale * np.log(inside / outside), scale * np.log(shares)
        table[:, _PER_PAIR], table[:, _PER_VOLUME] = (
            scale * (inside - outside),
            scale * pairing * shares * all_leaving,
        )
        table[:, _PRIOR] = np.log(np.maximum(table[:, _SIZE] if self._sizes is None else self._sizes, 1e-30))


class _Rule(NamedTuple):
    first: int
    stop: int
    seed: int
    temperature: float
    reach: float  # nodes with a wider margin are skipped
    may_empty: bool  # the last member of a group may leave it


@kernel
def _sweep(
    arcs: Arcs,
    nodes: _Nodes,
    table: np.ndarray,
    bounds: np.ndarray,
    rule: _Rule,
    scratch: np.ndarray,
    keys: np.ndarray,
    random: np.ndarray,
) -> None:
    labels, margins, links, scores = nodes.labels, nodes.margins, scratch[0], scratch[1]
    for node in range(np.uint64(rule.first), np.uint64(rule.stop)):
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
        if links[home] != 0 and rule.temperature > 0:
            stand_in = np.uint32(bounds[1, part] + np.int64(uniform(random) * n_groups))
        keys[n_keys] = stand_in
        n_keys += links[stand_in] == 0

        table[home, _VOLUME] -= volume
        best, most, second = home, -np.inf, -np.inf
        for at in range(np.uint64(n_keys)):
            group = np.uint32(keys[at])
            score = links[group] * table[group, _PER_LINK] + degree * table[group, _PER_DEGREE]
            score -= volume * (table[group, _PER_PAIR] * table[group, _VOLUME] + table[group, _PER_VOLUME])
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
        table[best, _VOLUME] += volume

        if best != home:
            labels[node] = best
            for group, sign in ((home, -1.0), (best, 1.0)):
                table[group, _SIZE] += sign
                table[group, _DEGREE] += sign * degree
                table[group, _INSIDE] += sign * 2 * links[group]
            for arc in range(np.uint64(arcs.starts[node]), np.uint64(arcs.starts[node + np.uint64(1)])):
                other = np.uint32(arcs.ends[arc])
                if labels[other] != best:
                    weight = arcs.weights[arc] if len(arcs.weights) else np.float32(1)
                    margins[other] -= weight * (table[home, _PER_LINK] + table[best, _PER_LINK])
        for at in range(np.uint64(n_linked)):
            links[np.uint32(keys[at])] = 0
