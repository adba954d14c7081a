"""Circle packing for graphs too large to draw whole: a disc for each group."""

import numpy as np
import scipy.sparse as sp

from fastrel.plot.layout import widthways
from fastrel.plot.style import largest_groups

MOST_DISCS = 150
_N_STEPS = 240
_LINES_PER_DISC = 4


def place_discs(sizes: np.ndarray, counts: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """Complex centres and radii of discs with these areas. Discs with many links between them are near."""
    radii = np.sqrt(sizes / np.pi)
    centres = 2 * np.sqrt((sizes.cumsum() - sizes / 2) / np.pi) * np.exp(2.39996j * np.arange(len(sizes)))
    pulls = counts + counts.T
    np.fill_diagonal(pulls, 0)
    pulls = (pulls / pulls.sum(axis=1, keepdims=True).clip(1)) ** 2
    pulls = (pulls + pulls.T) / (pulls + pulls.T).sum(axis=1, keepdims=True).clip(1e-9)
    reach, yields = radii[:, None] + radii + gap, sizes / (sizes[:, None] + sizes)
    for time in np.linspace(0, 1.3, _N_STEPS):
        # The discs grow from points, so that they can pass each other; the last steps only part them.
        centres += max(1 - time, 0) * (
            0.25 * (pulls @ centres - pulls.sum(axis=1) * centres) - 0.06 * centres
        )
        apart = centres[:, None] - centres
        distances = np.abs(apart).clip(1e-9)
        overlaps = (min(0.3 + time, 1) * reach - distances).clip(0)
        centres += 0.6 * (apart * (overlaps * yields / distances)).sum(axis=1)
    np.fill_diagonal(distances := np.abs(centres[:, None] - centres), np.inf)
    return centres * ((reach - gap / 2) / distances).max(initial=1), radii


class GroupDiscs:
    """The largest groups as discs, and the strongest ties between them.

    Attributes
    ----------
    groups, centres, radii : one for each disc, the largest first; there are at most `MOST_DISCS`.
    pairs, strengths : the discs that a line joins, and its links as a share of the strongest line's.
    """

    def __init__(self, sizes: np.ndarray, counts: sp.csr_array) -> None:
        self.groups = largest_groups(sizes, MOST_DISCS)
        n_shown = len(self.groups)
        sizes, between = sizes[self.groups], counts[self.groups][:, self.groups].toarray()
        centres, self.radii = place_discs(sizes, between, gap=0.5 * np.sqrt(sizes.mean()))
        self.centres = widthways(centres)
        between = np.triu(between + between.T, 1)
        pairs = np.argwhere(between)
        self.pairs = pairs[np.argsort(between[tuple(pairs.T)], kind="stable")[-_LINES_PER_DISC * n_shown :]]
        self.strengths = between[tuple(self.pairs.T)] / max(between.max(), 1)
