"""Channels propagated over the links, and the statistics by which the network weighs each.

No statistic names a column or depends on a sign or a unit, so one set of weights serves any table.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel._backends.aligned import empty_rows
from fastrel.linalg import sparse_product
from fastrel.models.darm.inputs.families import WIDTHS, Family
from fastrel.models.darm.inputs.features import mean_squares
from fastrel.models.darm.settings import SETTINGS, row_runs

N_HOPS = 2 + len(SETTINGS.hops)
N_STATISTICS = len(WIDTHS) + 9 + 12 + 3
N_SUMMARY = 2 * len(WIDTHS) + 2
_EXCESS, _WIDEST_GAP, _BIMODALITY = 3, 7, 18  # among the statistics that follow the family


class Channels(NamedTuple):
    hops: np.ndarray  # N_HOPS × N × C: a node's own value, its neighbours' mean, and the lazy walk's means
    statistics: np.ndarray  # C × N_STATISTICS
    overlaps: np.ndarray  # C×C squared correlations, after smoothing


def read_channels(families: list[Family], adjacency: sp.csr_array, rng: np.random.Generator) -> Channels:
    n_nodes = adjacency.shape[0]
    hops = _propagated(np.hstack([family.vectors for family in families], dtype=np.float32), adjacency)
    rows = np.sort(rng.permutation(n_nodes)[: SETTINGS.largest_example])
    sample, degrees = hops[:, rows], np.diff(adjacency.indptr)[rows]
    names = np.concatenate([[family.name] * family.vectors.shape[1] for family in families])
    columns = [
        names[:, None] == list(WIDTHS),
        np.vstack([_spectral_statistics(family, n_nodes) for family in families]),
        _shape_statistics(sample, degrees),
        *(_explained(sample[0], names == name) for name in ("alike", "assortative", "degrees")),
    ]
    smooth = _standard(sample[3])
    overlaps = np.square(smooth.T @ smooth / len(rows))
    np.fill_diagonal(overlaps, 0)
    if n_nodes > SETTINGS.full_precision_nodes:
        hops = hops.astype(np.float16)
    return Channels(hops, np.column_stack(columns).astype(np.float32), overlaps)


def walk_matrix(adjacency: sp.csr_array) -> sp.csr_array:
    """The mean over a node and its neighbours."""
    walk = adjacency + sp.eye_array(adjacency.shape[0], dtype=np.float32, format="csr")
    counts = np.diff(walk.indptr)
    walk.data /= counts.repeat(counts)
    return walk


def _standard(columns: np.ndarray) -> np.ndarray:
    """A column that is constant but for rounding stays near zero."""
    columns = columns - columns.mean(axis=0, dtype=np.float64).astype(np.float32)
    return columns / np.sqrt(mean_squares(columns) + 1e-9)


def _propagated(vectors: np.ndarray, adjacency: sp.csr_array) -> np.ndarray:
    hops, walk = empty_rows(N_HOPS, *vectors.shape), walk_matrix(adjacency)
    hops[0] = _standard(vectors)
    current, spares = hops[0], (hops[1], empty_rows(*vectors.shape))  # hops[1] is filled last
    for hop in range(1, SETTINGS.hops[-1] + 1):
        out = hops[2 + SETTINGS.hops.index(hop)] if hop in SETTINGS.hops else spares[hop % 2]
        current = sparse_product(walk, current, out)
    degrees = np.diff(adjacency.indptr).astype(np.float32)[:, None]
    for run in row_runs(len(degrees)):
        hops[1, run] = (hops[2, run] * (degrees[run] + 1) - hops[0, run]) / np.maximum(degrees[run], 1)
    hops[1:] -= hops[1:].mean(axis=1, keepdims=True)
    return hops


def _spectral_statistics(family: Family, n_nodes: int) -> np.ndarray:
    """Each channel's place in its spectrum: its rank, its height, and the gaps above and below it."""
    count, edge = family.vectors.shape[1], max(family.noise_edge, 1e-9)
    values = np.r_[family.values.clip(0), 0] + 0.02 * edge
    own, logs = values[:count], np.log(values)
    gaps = -np.diff(logs)[:count]
    # Evidence grows with the number of nodes, so a very large graph's is scaled back into the known range.
    size = min(n_nodes, SETTINGS.largest_example)
    excess = (own / edge - 1) * np.where(own > edge, np.sqrt(size / n_nodes), 1)
    columns = [
        np.log1p(np.arange(count)) - 1.5,
        np.log(own).clip(-6, 3) / 2 + 0.5,
        np.arcsinh(2 * excess),
        np.arcsinh(excess * size ** (2 / 3) / 6) / 1.5,
        np.arcsinh(3 * (logs[:count] - logs[0])) + 1,
        np.arcsinh(12 * gaps) - 1,
        np.arcsinh(12 * np.r_[0, gaps[:-1]]) - 1,
        np.arcsinh(12 * np.maximum.accumulate(gaps[::-1])[::-1]) - 1,
        np.arcsinh(2 * (logs[:count] - np.median(logs[:-1]))),
    ]
    return np.column_stack(columns)


def _shape_statistics(hops: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Each channel's autocorrelation over links, what survives each hop, and its shape's moments."""
    is_linked = degrees > 0
    autocorrelation = np.einsum("ij,ij->j", hops[0], hops[1]) / max(is_linked.sum(), 1)
    error = np.sqrt(2 * (1 / degrees[is_linked]).sum() + 1) / max(is_linked.sum(), 1)
    columns = [3 * autocorrelation - 1, np.arcsinh(autocorrelation / error / 6)]
    columns += [np.log(mean_squares(hops[level]) + 1e-4) / 2 + 1 for level in (1, 2, 3, 4, 5, 6)]
    for level in (0, 4):
        values = _standard(hops[level])
        squares = np.square(values)
        kurtosis, skewness = mean_squares(squares), np.einsum("ij,ij->j", squares, values) / len(values)
        # The second is Sarle's measure of bimodality: 0 for two sharp peaks, log 3 for a Gaussian.
        columns += [np.log(kurtosis.clip(1)) - 1, 2 * np.log((kurtosis - skewness**2).clip(1)) - 2]
    return np.column_stack(columns)


def _explained(channels: np.ndarray, is_predictor: np.ndarray) -> np.ndarray:
    """The adjusted R² of each channel's regression on some of them."""
    predictors = channels[:, is_predictor]
    products = (predictors.T @ channels).astype(np.float64) / len(channels)
    solved = np.linalg.solve(products[:, is_predictor] + 0.01 * np.eye(len(products)), products)
    by_chance = min(len(products) / len(channels), 0.9)
    return 3 * ((products * solved).sum(axis=0) - by_chance) / (1 - by_chance) - 1


def spectral_summary(channels: Channels) -> np.ndarray:
    """For each family, how far its first eigenvalue passes the noise, and its widest gap; 0 if it is absent.

    The first two principal components' bimodality follows.
    """
    families, own = np.split(channels.statistics, [len(WIDTHS)], axis=1)
    firsts = own[families.argmax(axis=0)][:, [_EXCESS, _WIDEST_GAP]] * families.max(axis=0)[:, None]
    bimodality = own[families[:, list(WIDTHS).index("components")] > 0, _BIMODALITY]
    return np.r_[firsts.ravel(), np.r_[bimodality, 0, 0][:2]].astype(np.float32)
