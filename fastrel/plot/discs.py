"""Circle packing for graphs too large to draw whole: a disc for each group, and its nodes inside it."""

import numpy as np
import scipy.sparse as sp

from fastrel.plot.layout import spring_matrix, times, widthways

MOST_DISCS = 150
_N_STEPS, _N_ROUNDS, _N_SMOOTHINGS = 240, 8, 6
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
    centres, radii : one for each of the first groups, of which there are at most `MOST_DISCS`.
    pairs, strengths : the groups that a line joins, and its links as a share of the strongest line's.
    """

    def __init__(self, sizes: np.ndarray, counts: sp.csr_array) -> None:
        n_shown = min(int(np.count_nonzero(sizes)), MOST_DISCS)
        sizes, between = sizes[:n_shown], counts[:n_shown, :n_shown].toarray()
        centres, self.radii = place_discs(sizes, between, gap=0.5 * np.sqrt(sizes.mean()))
        self.centres = widthways(centres)
        between = np.triu(between + between.T, 1)
        pairs = np.argwhere(between)
        self.pairs = pairs[np.argsort(between[tuple(pairs.T)], kind="stable")[-_LINES_PER_DISC * n_shown :]]
        self.strengths = between[tuple(self.pairs.T)] / max(between.max(), 1)


def place_within_groups(links: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For all groups at once, positions that fill the unit disc evenly and keep linked members near.

    It alternates Laplacian smoothing with an even spreading by rank, which stands in for repulsion.
    """
    springs = spring_matrix(links[labels[links[:, 0]] == labels[links[:, 1]]], len(labels))
    totals = springs.sum(axis=1)
    places = np.random.default_rng(0).random(2 * len(labels), np.float32).view(np.complex64)
    for _ in range(_N_ROUNDS):
        for _ in range(_N_SMOOTHINGS):
            places = (times(springs, places) + 0.2 * places) / (totals + 0.2)
        places = _spread(1j * places, labels)  # turned, so that neither axis always comes first
    x, y = places.real, places.imag
    # Each square ring of the grid becomes a circle.
    return places * np.maximum(np.abs(x), np.abs(y)) / np.abs(places).clip(1e-9)


def _spread(places: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each group's nodes on a grid from −1 to 1: in columns by their x, and within those by their y."""
    n_columns = np.ceil(np.sqrt(np.bincount(labels))).astype(int)
    columns = (_quantiles(places.real, labels) * n_columns[labels]).astype(int)
    down = _quantiles(places.imag, columns + (n_columns.cumsum() - n_columns)[labels])
    return (2 * ((columns + 0.5) / n_columns[labels] + 1j * down) - (1 + 1j)).astype(np.complex64)


def _quantiles(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where each value, which lies between −1 and 1, ranks among those with its label, from 0 to 1."""
    sizes, ranks = np.bincount(labels), np.empty(len(labels))
    ranks[np.argsort(4.0 * labels + values)] = np.arange(len(labels))
    return (ranks - (sizes.cumsum() - sizes)[labels] + 0.5) / sizes[labels]
