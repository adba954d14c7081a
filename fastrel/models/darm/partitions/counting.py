"""The number of groups, where links and features agree."""

import numpy as np
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.metrics import modularity
from fastrel.models.darm.partitions.blockmodel import merged
from fastrel.models.darm.partitions.clues import Clues
from fastrel.models.darm.partitions.clustering import (
    WardTree,
    cluster,
    group_means,
    nearest_mean,
    sample_size,
)
from fastrel.models.darm.partitions.features import level_rows, principal_components
from fastrel.models.darm.partitions.smoothing import Smoother, agreement, points_for, whitened

_LADDER = (*range(2, 13), 14, 16, 18, 20, 24)
_EVERY_RUNG = 12  # up to which the ladder has every number
_RUNG, _STILL_RISING, _MAX_GROUPS = 2**0.5, 0.95, 1000
_SPARE = 1.7
_N_FOLDS = 4
_MAX_HELD_OUT = 5000


def count_joint_groups(clues: Clues, hint: int, rng: np.random.Generator) -> int:
    """The K with the highest held-out modularity × √eigengap. `hint` is one more candidate.

    Modularity on links that the clustering did not see rises until the groups are found, then levels off.
    The gap marks where on that level the groups stand out. More groups than features leave no gap, so the
    ladder is lengthened for as long as modularity rises.
    """
    components, adjacency, smoother = clues.linked, clues.adjacency, clues.smoother
    width = smoother.width_for(max(_LADDER[-1], smoother.n_signals))
    plain = smoother.embed(agreement(level_rows(components), adjacency), adjacency, width)
    variances = principal_components(level_rows(plain)).var(axis=0)
    gaps = dict(enumerate(variances[:-1] / variances[1:], start=2))  # K groups span K - 1 directions
    widest = sorted(gaps, key=gaps.__getitem__)[-2:]
    most = min(len(components) // 2, 2 * width + _LADDER[-1])
    candidates = {2} | {k for k in (*_LADDER, *widest, smoother.n_signals + 1, hint) if 2 <= k <= most}
    found = _held_out_modularities(clues, sorted(candidates), rng)
    best = max(found, key=lambda k: found[k] * gaps.get(k, 1) ** 0.5)
    while (top := max(found)) >= _LADDER[-1] and found[top] > _STILL_RISING * max(found.values()):
        rungs = [k for step in range(1, 7) if (k := round(top * _RUNG**step)) <= len(components) // 10]
        if not rungs or top >= _MAX_GROUPS:
            break
        found |= _held_out_modularities(clues, rungs, rng)
        if found[peak := max(rungs, key=found.__getitem__)] * _STILL_RISING > found[best]:
            best = peak
    return _recounted(clues, best, rng) if best > _EVERY_RUNG else best


def _recounted(clues: Clues, n_groups: int, rng: np.random.Generator) -> int:
    """Between the rungs: make too many groups, and join those that the blockmodel cannot tell apart.

    Where few join, groups have groups within them, and the count stands.
    """
    n_pieces, smoother = min(round(_SPARE * n_groups), len(clues.linked)), clues.smoother
    points = points_for(smoother.embed(clues.shared, clues.adjacency, smoother.width_for(n_pieces)), n_pieces)
    count = (
        int(merged(clues.adjacency, whitened(clues.linked), cluster(points, n_pieces, rng), rng).max()) + 1
    )
    return count if 1 / _SPARE < count / n_groups < _RUNG else n_groups


def _held_out_modularities(clues: Clues, candidates: list[int], rng: np.random.Generator) -> dict[int, float]:
    points, links = whitened(clues.linked), sp.triu(clues.adjacency, format="coo")
    turns = rng.permutation(links.nnz) % _N_FOLDS
    folds = [
        _Fold(points, links, turns == turn, clues.smoother, candidates[-1], rng) for turn in range(_N_FOLDS)
    ]
    return {k: float(np.mean([fold.held_out_modularity(k) for fold in folds])) for k in candidates}


class _Fold:
    """A sample of the nodes, embedded without some of the links."""

    def __init__(
        self,
        points: np.ndarray,
        links: sp.coo_array,
        is_hidden: np.ndarray,
        smoother: Smoother,
        max_groups: int,
        rng: np.random.Generator,
    ) -> None:
        upper = sp.csr_array(
            (links.data[~is_hidden], (links.row[~is_hidden], links.col[~is_hidden])), links.shape
        )
        adjacency = upper + upper.T
        embedding = smoother.embed(agreement(points, adjacency), adjacency, smoother.width_for(max_groups))

        sample = rng.permutation(len(points))[: sample_size(max_groups)]
        hidden = rng.permutation(np.flatnonzero(is_hidden))[:_MAX_HELD_OUT]
        nodes, places = np.unique(np.r_[sample, links.row[hidden], links.col[hidden]], return_inverse=True)
        self.embedding, self.sample, self.smoother = embedding[nodes], places[: len(sample)], smoother
        self.held_out = Graph.from_positions(np.arange(len(nodes)), *places[len(sample) :].reshape(2, -1))
        self.tree = WardTree(level_rows(embedding[sample]), max_groups, rng)

    def held_out_modularity(self, n_groups: int) -> float:
        points = points_for(self.embedding[:, : self.smoother.width_for(n_groups)], n_groups)
        sample = points[self.sample]
        means = group_means(sample, self.tree.k_means(sample, n_groups))
        return modularity(self.held_out, nearest_mean(points, means))
