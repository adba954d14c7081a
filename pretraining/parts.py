"""What the generators share."""

from typing import Any, NamedTuple

import numpy as np


class Draft(NamedTuple):
    """A graph in the making, and its groups."""

    ends: np.ndarray  # 2×M positions; repeated links and self-loops are dropped later
    labels: np.ndarray  # -1 where a node's group is unknown
    features: Any = None
    weights: np.ndarray | None = None


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_columns(logits: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `rows`, a column drawn from the softmax of that row of `logits`."""
    totals = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-40)).cumsum(dtype=np.float64)
    bounds = np.r_[0, totals[logits.shape[1] - 1 :: logits.shape[1]]]
    marks = rng.uniform(bounds[rows], bounds[rows + 1])
    return (np.searchsorted(totals, marks) - rows * logits.shape[1]).clip(0, logits.shape[1] - 1)


def with_triangles(ends: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Joins some pairs with a common neighbour, as real networks do."""
    middles, others = np.hstack([ends, ends[::-1]])
    order = np.lexsort((rng.random(len(middles)), middles))
    is_joined = (np.diff(middles[order]) == 0) & (rng.random(max(len(order) - 1, 0)) < share / 2)
    return np.hstack([ends, [others[order][:-1][is_joined], others[order][1:][is_joined]]])
