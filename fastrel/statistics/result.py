"""The outcome of a Monte Carlo test, with the sequential p-value of Besag and Clifford (1991)."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    """How well a partition explains a graph's links.

    Attributes
    ----------
    nats : how much shorter the groups make the description of the graph than one group does, after paying
        for the groups themselves. Above 0, the links alone would justify them.
    p_value : the chance of saving as much on the links under the null. It is at least 1 / (`n_draws` + 1).
    link_nats : the saving on the links alone: the log Bayes factor for a partition that was given in advance.
    n_groups, n_nodes : what was tested. Nodes without a group, or without a link to one that has, are not.
    n_draws : the shuffles or rewired graphs behind `p_value`. They end early once it is plainly large.
    """

    nats: float
    p_value: float
    link_nats: float
    n_groups: int
    n_nodes: int
    n_draws: int

    def __repr__(self) -> str:
        return (
            f"Evidence(nats={self.nats:.1f}, p_value={self.p_value:.2g}, link_nats={self.link_nats:.1f}, "
            f"n_groups={self.n_groups}, n_nodes={self.n_nodes}, n_draws={self.n_draws})"
        )


def sequential_p_value(observed: float, draws: Iterable[float], enough: int) -> tuple[float, int]:
    """The p-value and the number of draws taken. It stops when `enough` of them have reached `observed`."""
    n_draws = n_reached = 0
    for n_draws, value in enumerate(draws, 1):
        n_reached += bool(value >= observed - 1e-7 * (1 + abs(observed)))  # rounding must not break a tie
        if n_reached == enough:
            return enough / n_draws, n_draws
    return (n_reached + 1) / (n_draws + 1), n_draws
