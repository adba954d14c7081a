"""What several partitions of one graph agree on."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def aligned(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """`labels` under the numbers that agree most with `reference`."""
    size = int(max(labels.max(), reference.max())) + 1
    overlaps = np.bincount(labels * size + reference, minlength=size**2).reshape(size, size)
    return linear_sum_assignment(overlaps, maximize=True)[1][labels]


def consensus(partitions: np.ndarray) -> np.ndarray:
    """The group that most of the P×N `partitions` give each node. The earlier ones break ties.

    Its groups are as many as the first partition's: if a vote would empty one, that partition stands.
    """
    best = labels = partitions[0]
    for _ in range(2 * (len(partitions) > 1)):
        ballots = np.stack([aligned(other, labels) for other in partitions])
        support = np.stack([(ballots == ballot).sum(axis=0) for ballot in ballots])
        labels = ballots[support.argmax(axis=0), np.arange(len(best))]
    return labels if labels.max() == best.max() and np.bincount(labels).all() else best
