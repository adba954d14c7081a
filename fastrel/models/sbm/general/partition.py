"""A partition that can be swept, and that keeps count of its cost."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastrel.models.sbm.general.candidates import Shortlist, empty_shortlist
from fastrel.models.sbm.general.collapse import collapse
from fastrel.models.sbm.general.groups import Parents, make_groups
from fastrel.models.sbm.general.network import Network, Sums, as_single_nodes, empty_sums, ranks
from fastrel.models.sbm.general.objective import Objective, level_length, make_objective
from fastrel.models.sbm.general.sweep import CHOOSING, MAKING, Rule, Walk, sweep
from fastrel.models.sbm.terms import MULTIGRAPH
from fastrel.partition import per_group
from fastrel.partition.batches import is_worth_batches, sweep_in_batches

_WORK_PER_NODE = 60  # pricing a node's moves costs about as much as reading so many arcs
_PRICING_ALONE = 16  # it takes one batch, so threads pay for so many times less work
_RUN = 64  # consecutive nodes that share a batch


@dataclass(frozen=True)
class Problem:
    """What to partition, and under which constraints."""

    network: Network
    objective: Objective
    rng: np.random.Generator
    sides: np.ndarray | None = None  # 0 or 1 for each node: no group mixes them
    parents: np.ndarray | None = None  # each node's group one level up, in a hierarchy
    n_groups: int | None = None
    on_step: Callable[[], object] = bool

    @cached_property
    def families(self) -> np.ndarray:
        """For each node, twice its parent plus its side. A group lies in one family."""
        families = np.zeros(self.network.n_nodes, np.int64)
        if self.parents is not None:
            families += 2 * self.parents
        return families if self.sides is None else families + self.sides

    def grouped(self, labels: np.ndarray) -> "Problem":
        """The same problem, with each group as one node: a move is then a merge."""
        sides, parents = (
            None if kind is None else per_group(kind, labels) for kind in (self.sides, self.parents)
        )
        return replace(self, network=collapse(self.network, labels), sides=sides, parents=parents)

    def level_above(self, blocks: Network) -> "Problem":
        """The problem of grouping the groups."""
        network = as_single_nodes(blocks)
        objective = make_objective(network, law=MULTIGRAPH, degree_corrected=False)
        return replace(self, network=network, objective=objective, sides=None, parents=None, n_groups=None)


class Partition:
    """Groups of a problem's nodes, or after `use`, of the nodes of any collapsed form of its network.

    Nodes move only between groups that are `kin`: by default, of one family. Groups are renumbered so that
    kin are neighbours. `length` follows every move; in a hierarchy it covers this level and the next.
    """

    def __init__(self, problem: Problem, labels: np.ndarray, kin: np.ndarray | None = None) -> None:
        labels = ranks(labels)
        kin = per_group(problem.families if kin is None else kin, labels)
        order = np.argsort(kin, kind="stable")
        self.problem = problem
        self.use(problem.network, np.argsort(order).astype(np.uint32)[labels])
        self._kin = np.column_stack(
            [np.searchsorted(kin[order], kin[order], end) for end in ("left", "right")]
        )
        blocks = collapse(self.network, self.labels)
        self.groups = make_groups(self.problem.objective, blocks)
        self.length = level_length(problem.objective, blocks, problem.parents is None)
        self._parents = self._find_parents(blocks)
        self._scratch = self._new_scratch(problem.rng)

    @property
    def n_groups(self) -> int:
        return int(self.groups.n_occupied[0])

    def use(self, network: Network, labels: np.ndarray) -> None:
        """Go on with the same groups, made of other nodes. The next sweep visits them all."""
        self.network, self.labels, self._choices = network, labels, np.empty_like(labels)
        self.margins = np.full(network.n_nodes, -np.inf)
        self.order = np.arange(network.n_nodes, dtype=np.uint32)

    def refine(self, problem: Problem, members: np.ndarray) -> "Partition":
        """Go on with the nodes of `problem`, where this partition is of `problem.grouped(members)`."""
        self.problem = problem
        self.use(problem.network, self.labels[members])
        return self

    def fork(self, seed: int) -> "Partition":
        """A copy that moves independently."""
        other = copy(self)
        other.labels, other.margins, other.groups, other._parents = deepcopy(
            (self.labels, self.margins, self.groups, self._parents)
        )
        other._scratch = self._new_scratch(np.random.default_rng(seed))
        return other

    def sweep(self, rule: Rule) -> None:
        """Visit the nodes in `order` once."""
        in_turn = rule.merging or rule.sampling  # these must see every earlier move
        if in_turn or not is_worth_batches(work := self._work(rule)):
            self._visit(self.order, rule, self._scratch)
            return
        # A move is priced again when it is made. Unless it was drawn, it must still pay.
        threshold = np.inf if rule.temperature else rule.threshold
        made = Rule(threshold=threshold, reach=np.inf, fewest_groups=rule.fewest_groups, stage=MAKING)
        self._in_batches(rule, work, lambda nodes: self._visit(nodes, made, self._scratch))

    def find_margins(self, rule: Rule) -> None:
        """Price the moves of the nodes in `order`, and make none."""
        if is_worth_batches(_PRICING_ALONE * (work := self._work(rule))):
            self._in_batches(rule, work, None)
        else:
            self._visit(self.order, rule._replace(threshold=-np.inf), self._scratch)

    def _work(self, rule: Rule) -> float:
        per_node = len(self.network.ends) / self.network.n_nodes + _WORK_PER_NODE
        return per_node * np.count_nonzero(self.margins <= rule.reach)

    def _in_batches(self, rule: Rule, work: float, move: Callable[[np.ndarray], object] | None) -> None:
        rule = rule._replace(stage=CHOOSING, seed=int(self.problem.rng.integers(2**62)))
        np.copyto(self._choices, self.labels)

        def choose(nodes: np.ndarray, scratch: tuple[Sums, Shortlist]) -> np.ndarray:
            self._visit(nodes, rule, scratch)
            return nodes[self._choices[nodes] != self.labels[nodes]]

        sweep_in_batches(
            self.order, _RUN, work, lambda: self._new_scratch(np.random.default_rng(0)), choose, move
        )

    def _visit(self, order: np.ndarray, rule: Rule, scratch: tuple[Sums, Shortlist]) -> None:
        rule = rule._replace(fewest_groups=max(rule.fewest_groups, self.problem.n_groups or 1))
        walk, position = Walk(self.labels, self.margins, self._choices, order, self._kin), 0
        while position < len(order):
            state = self.problem.objective, self.network, self.groups, self._parents
            position, change, full = sweep(*state, walk, rule, *scratch, position)
            self.length += change
            if full:
                self.groups = make_groups(
                    self.problem.objective, collapse(self.network, self.labels, len(self._kin))
                )

    def _new_scratch(self, rng: np.random.Generator) -> tuple[Sums, Shortlist]:
        n_ports = len(self._kin) << self.network.shift
        return empty_sums(n_ports), empty_shortlist(n_ports, rng)

    def _find_parents(self, blocks: Network) -> Parents:
        of_group = (per_group(self.problem.families, self.labels) >> 1).astype(np.uint32)
        nested = self.problem.parents is not None
        above = collapse(as_single_nodes(blocks), of_group)
        if nested:
            self.length += level_length(self.problem.level_above(blocks).objective, above, False)
        return Parents(
            of_group, above.sizes, above.starts, above.ends, above.counts, above.loops, above.shift, nested
        )
