"""Node features: words, measurements and categories, which say much, little or nothing about the groups."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from pretraining.parts import draw_columns, log_uniform


def words(positions: np.ndarray, strength: float, rng: np.random.Generator) -> sp.csr_array:
    """A bag of words for each node, from a log-linear topic model with Zipf's frequencies."""
    n_nodes, width = positions.shape
    n_words = int(log_uniform(120, 1200, rng))
    loadings = rng.normal(size=(width, n_words)) * rng.lognormal(-0.2, 0.45, n_words) / np.sqrt(1.7 * width)
    frequencies = -rng.uniform(0.3, 1) * np.log(np.arange(n_words) + 8)
    logits = positions.astype(np.float32) @ (strength * loadings).astype(np.float32) + frequencies.astype(
        np.float32
    )
    lengths = log_uniform(10, 100, rng) * rng.lognormal(0, rng.uniform(0.1, 0.7), n_nodes)
    rows = np.arange(n_nodes).repeat(rng.poisson(lengths))
    counts = sp.csr_array(
        (np.ones(len(rows), np.float32), (rows, draw_columns(logits, rows, rng))), logits.shape
    )
    return counts.sign() if rng.random() < 0.7 else counts


def measurements(positions: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Noisy linear views of the positions."""
    n_nodes, width = positions.shape
    n_columns = int(log_uniform(8, 100, rng))
    values = strength * positions @ rng.normal(size=(width, n_columns)) / np.sqrt(width)
    values += rng.normal(0, rng.uniform(0.4, 2.5), (n_nodes, n_columns))
    return values.clip(0) if rng.random() < 0.2 else values


def gaussian_clusters(labels: np.ndarray, distance: float, rng: np.random.Generator) -> np.ndarray:
    """Unit noise around a centre for each group. The centres lie about `distance` apart."""
    n_columns = int(log_uniform(2, 64, rng))
    centres = rng.normal(0, distance / np.sqrt(2 * n_columns), (labels.max() + 1, n_columns))
    values = rng.normal(centres[labels])
    if rng.random() < 0.25:  # columns that vary together, whatever the groups
        values += rng.normal(0, rng.uniform(0, 0.6), (len(labels), 2)) @ rng.normal(size=(2, n_columns))
    return values


def people(labels: np.ndarray, dependence: float, rng: np.random.Generator) -> np.ndarray:
    """A table of categories, flags, counts and numbers, some with gaps. At 0 its columns are independent."""
    n_columns = int(log_uniform(1, 14, rng))
    kinds = rng.choice(5, n_columns, p=rng.dirichlet([1, 0.4, 0.3, 0.4, 0.2]))
    columns = [_column(kind, labels, dependence * rng.exponential(), rng) for kind in kinds]
    if rng.random() < 0.5:  # yes and no as ±1, which is how a table of text is encoded
        columns = [
            2 * values - 1 if kind < 2 else values for kind, values in zip(kinds, columns, strict=True)
        ]
    return np.hstack(columns)


def unrelated(n_nodes: int, rng: np.random.Generator) -> Any:
    """Features with no groups in them."""
    kind = rng.random()
    if kind < 0.62:
        return people(np.zeros(n_nodes, np.intp), 0, rng)
    if kind < 0.74:
        return rng.normal(size=(n_nodes, int(log_uniform(1, 300, rng))))
    cloud = rng.normal(size=(n_nodes, int(log_uniform(1, 8, rng))))
    if kind < 0.88:
        return words(cloud, 0, rng)
    return measurements(cloud, log_uniform(1, 20, rng), rng)


def _column(kind: int, labels: np.ndarray, effect: float, rng: np.random.Generator) -> np.ndarray:
    n_nodes, n_groups = len(labels), labels.max() + 1
    shifts = effect * rng.normal(size=(n_groups, 1))[labels]
    if kind == 0:
        n_values = int(log_uniform(2, min(80, max(n_nodes / 3, 3)), rng))
        logits = rng.normal(0, max(rng.uniform(-0.5, 1.3), 0), n_values) + effect * rng.normal(
            size=(n_groups, n_values)
        )
        values = np.eye(n_values)[draw_columns(logits, labels, rng)]
    elif kind == 1:
        values = 1.0 * (rng.logistic(shifts + rng.normal()) > 0)
    elif kind == 2:
        values = 1.0 * rng.poisson(log_uniform(0.5, 10, rng) * np.exp(shifts.clip(-6, 6) / 3))
    elif kind == 3:
        values = rng.normal(shifts) if rng.random() < 0.6 else rng.lognormal(shifts)
    else:
        values = rng.uniform(shifts, shifts + 3)
    if rng.random() < 0.25:  # gaps, as the readers fill them or as users do
        is_missing = rng.random(n_nodes) < rng.uniform(0.05, 0.9)
        values[is_missing] = values.mean(axis=0) if rng.random() < 0.5 else 0
    return values
