"""Chances from a few replicas' votes, by isotonic regression on what the other replicas found."""

import numpy as np
from scipy.optimize import isotonic_regression

_N_BINS = 50


def chances_of_votes(votes: np.ndarray, shares: np.ndarray, own_shares: np.ndarray) -> np.ndarray:
    """For each node, the chance that one more replica gives it its label.

    `votes` and `shares` have a row for each replica: how often it gave each node its label, and the node's
    membership of that group. A few votes would be too coarse. So each replica's votes are predicted from the
    node's mean share in the fit and the other replicas.
    """
    others = (own_shares + shares.sum(axis=0) - shares) / len(votes)
    bins = (_N_BINS * others).astype(np.int8).ravel()
    sizes = np.bincount(bins)
    used = sizes > 0
    centres, rates = (np.bincount(bins, values.ravel())[used] / sizes[used] for values in (others, votes))
    return np.interp(others, centres, isotonic_regression(rates, weights=sizes[used]).x).mean(axis=0)
