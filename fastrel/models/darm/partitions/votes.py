"""The group that each node's own features speak for."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from fastrel.models.darm.partitions.clues import Clues
from fastrel.models.darm.partitions.clustering import group_scores, row_chunks
from fastrel.models.darm.partitions.features import level_rows
from fastrel.partition import one_hot

_POOLING = 0.5  # of each word's count, shared out among the groups by their sizes


def votes(clues: Clues, labels: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The groups' codes, mixed by their chances under a Gaussian of the components and under naive Bayes.

    Both read what the clustering did not: every component, and every word. They err in different places.
    """
    voters = [group_scores(level_rows(clues.linked), labels)]
    if clues.counts is not None:
        voters.append(_word_scores(clues.counts, labels))
    ballots, errors = zip(*(_ballots(scores, labels, codes) for scores in voters), strict=True)
    weights = (np.array(errors, np.float32) + 1e-6) ** -2  # as one weighs measurements by their variances
    return np.average(ballots, axis=0, weights=weights)


def _ballots(chunks: Iterator[np.ndarray], labels: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, float]:
    """One voter's mixed codes, and the share of its chances that go against `labels`."""
    sizes = np.bincount(labels)
    mixed, wrong = np.empty((len(labels), codes.shape[1]), np.float32), np.zeros(len(sizes))
    for rows, scores in zip(row_chunks(len(labels), len(sizes)), chunks, strict=True):
        chances = softmax(scores + np.log(sizes), axis=1)
        mixed[rows] = chances @ codes
        chances[np.arange(len(chances)), labels[rows]] = 0
        wrong += chances.sum(axis=0)
    # Where features say little, every node votes for the largest group, which would swallow the others.
    mixed -= wrong / np.maximum(len(labels) - sizes, 1) @ codes
    return mixed, float(wrong.sum()) / len(labels)


def _word_scores(counts: sp.csr_array, labels: np.ndarray) -> Iterator[np.ndarray]:
    """Multinomial log likelihoods, with each node left out of its own group: its rare words would decide."""
    n_groups, unit = int(labels.max()) + 1, counts.data.mean()
    totals = sp.csr_array(counts.T @ one_hot(labels, n_groups))  # words × groups
    totals.sort_indices()
    by_word, by_group = _POOLING * totals.sum(axis=1) + unit * n_groups, totals.sum(axis=0) / totals.sum()

    def lift(found: np.ndarray, words: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return np.log1p(np.maximum(found, 0) / (by_word[words] * by_group[groups] + 1e-30)) / unit

    cells = totals.tocoo()
    lifts = sp.csr_array(
        (lift(cells.data, cells.row, cells.col), totals.indices, totals.indptr), totals.shape
    )
    for rows in row_chunks(len(labels), n_groups):
        scores, own = (counts[rows] @ lifts).toarray(), counts[rows].tocoo()
        if own.nnz:
            homes = labels[rows][own.row]
            without = own.data * lift(totals[own.col, homes] - own.data, own.col, homes)
            scores[np.arange(len(scores)), labels[rows]] = np.bincount(own.row, without, len(scores))
        yield scores
