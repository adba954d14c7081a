"""A feature table as whitened principal components, and statistics that tell structure in it from chance."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import euclidean_distances

from fastrel.graph.values import Features
from fastrel.linalg import leading_axes, principal_components, scaled_features
from fastrel.models.darm.settings import SETTINGS

N_TABLE_FACTS = 12
_N_ROWS, _N_COLUMNS, _N_POINTS = 1000, 200, 300  # sampled for the statistics


class Table(NamedTuple):
    components: np.ndarray  # N×P principal components
    whitened: np.ndarray  # N×P, with uncorrelated columns and rows of length about one
    noise_edge: float  # the largest variance that a component of independent columns would have
    facts: np.ndarray

    @property
    def has_clumps(self) -> bool:
        """Whether many columns depend on each other, and the rows lie nearer each other than a Gaussian's."""
        (by_shuffling, _, by_gaussian), variances = self.facts[-3:], mean_squares(self.components)
        are_dependent = by_shuffling < SETTINGS.clumping or variances.max() > SETTINGS.spike * self.noise_edge
        return len(variances) >= SETTINGS.many_columns and are_dependent and by_gaussian < SETTINGS.clumping


def read_table(features: Features | None, rng: np.random.Generator) -> Table | None:
    """None if no column varies."""
    if features is None or not (table := scaled_features(features)).shape[1]:
        return None
    components = principal_components(table, SETTINGS.n_components, rng)
    if not components.shape[1]:
        return None
    squares = table.power(2).mean(axis=0) if isinstance(table, sp.csr_array) else mean_squares(table)
    variances = (squares - table.mean(axis=0) ** 2).clip(1e-12)
    # The edge of the Marchenko–Pastur law, for columns of unequal variance.
    edge = (np.sqrt(variances.max()) + np.sqrt(variances.sum() / len(components))) ** 2
    return Table(components, _whitened(components), float(edge), _facts(table, components, rng))


def mean_squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns) / len(columns)


def normalized_rows(rows: np.ndarray, softness: float) -> np.ndarray:
    """Long rows scaled to length one. Those with less than `softness` of the mean square stay short."""
    squares = np.einsum("ij,ij->i", rows, rows)
    return rows / np.sqrt(squares + softness * squares.mean() + 1e-30)[:, None]


def _whitened(components: np.ndarray) -> np.ndarray:
    """Strong components get one variance, so that the links choose among them. Weak ones stay small."""
    variances = mean_squares(components)
    points = normalized_rows(components / np.sqrt(variances + variances.mean()), 0.1)
    points -= points.mean(axis=0)
    return points @ leading_axes(points.T @ points)[1]


def _facts(table: Features, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How discrete the columns are, how they depend on each other, and how far the rows clump."""
    rows = rng.permutation(len(components))[:_N_ROWS]
    sample = table[rows]
    filled = np.asarray((sample != 0).sum(axis=0))
    sample = sample[:, np.argsort(-filled, kind="stable")[:_N_COLUMNS]]
    sample = sample.toarray() if isinstance(sample, sp.csr_array) else sample
    n_values = 1 + (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0)
    sizes = [np.log(table.shape[1]) / 2 - 2, np.log(components.shape[1]) / 2 - 1.5, filled.mean() / len(rows)]
    discreteness = [np.log(n_values).mean() / 2 - 1, (n_values <= 3).mean()]

    sample = sample - sample.mean(axis=0)
    shuffled = rng.permuted(sample, axis=0)
    (together, opposed), (by_chance, opposed_by_chance) = _correlations(sample), _correlations(shuffled)
    dependence = [
        np.log((together + 1) / (by_chance + 1)),
        np.log((opposed + 1) / (opposed_by_chance + 1)),
        np.arcsinh((together - by_chance) * sample.shape[1] / 8) / 2,
    ]

    gaps = _nearest_distances(sample)
    clumping = [(gaps < 0.03).mean(), np.log(gaps / _nearest_distances(shuffled)).mean()]
    for width in (3, 16):
        points = components[rows[:_N_POINTS], :width]
        gaussian = rng.standard_normal(points.shape, np.float32) * points.std(axis=0)
        clumping.append(np.log(_nearest_distances(points) / _nearest_distances(gaussian)).mean())
    return np.r_[sizes, discreteness, dependence, clumping[0], np.arcsinh(4 * np.array(clumping[1:]))]


def _correlations(columns: np.ndarray) -> tuple[float, float]:
    """The mean squared z-score of the positive correlations, and of the negative ones.

    They are kept apart, since the columns of one category exclude each other although nothing clusters.
    """
    standard = columns / np.sqrt(mean_squares(columns) + 1e-20)
    scores = standard.T @ standard / np.sqrt(len(columns))
    np.fill_diagonal(scores, 0)
    return float(np.square(scores.clip(0)).mean()), float(np.square(scores.clip(max=0)).mean())


def _nearest_distances(points: np.ndarray) -> np.ndarray:
    """From each of the first points to its third nearest, in units of their spread, and at least 0.02."""
    squares = euclidean_distances(points[:_N_POINTS].astype(np.float64), squared=True)
    rank = min(3, len(squares) - 1)
    return np.sqrt(np.partition(squares, rank, axis=1)[:, rank] / (squares.mean() + 1e-30)).clip(0.02)
