"""Layers as one signed graph: each counts by the log ratio of its densities inside and between the groups.

That is a layer's weight in the planted-partition likelihood (Pamfil et al. 2019). It is negative for a layer
whose links avoid the groups, and near 0 for one that ignores them.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from fastrel.models.sbm.assortative.division import first_division
from fastrel.models.sbm.assortative.parts import Parts, whole
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition.arcs import arcs_inside, as_arcs, components


@dataclass(frozen=True)
class Layers:
    matrices: list[sp.csr_array]  # symmetric and positive
    signs: np.ndarray  # a layer of negative links always pushes its ends apart
    degree_corrected: bool = True
    poisson: bool = False

    def coupled(self, couplings: np.ndarray) -> Parts:
        """The sum of the layers that attract, against the sum of those that repel."""

        def summed(factors: np.ndarray) -> Parts:
            terms = (
                m * float(factor) for m, factor in zip(self.matrices, factors, strict=True) if factor > 0
            )
            total = sum(terms, sp.csr_array(self.matrices[0].shape, dtype=np.float32))
            poisson = self.poisson and bool((abs(couplings) == 1).all())
            return whole(as_arcs(total), self.degree_corrected, poisson)

        return replace(summed(couplings), against=summed(-couplings) if couplings.min() < 0 else None)

    def best_couplings(self, seed: int) -> np.ndarray:
        """Those under which the main division is best supported.

        The union is tried, then each large layer against the rest, then the ratios in the best division.
        """
        free = np.flatnonzero(self.signs > 0)
        trials = [self.signs.astype(np.float64)]
        if len(free) < 2:
            return trials[0]
        largest = sorted(free, key=lambda layer: -self.matrices[layer].nnz)[: SETTINGS.tried_layers]
        trials += [np.where(np.arange(len(self.signs)) == layer, 1.0, -1.0) for layer in largest]
        divisions = [self._divided(couplings, seed) for couplings in trials]
        best = int(np.argmax([nats for _, nats in divisions]))
        labels, nats = divisions[best]
        if nats > 0 and (fitted := self._log_ratios(labels)).max() > 0:
            fitted /= np.average(abs(fitted), weights=[matrix.nnz for matrix in self.matrices])
            if self._divided(fitted, seed)[1] > nats:
                return fitted
        return trials[best]

    def _divided(self, couplings: np.ndarray, seed: int) -> tuple[np.ndarray, float]:
        graph = self.coupled(couplings)
        parts = graph.split(components(graph.all_arcs))
        labels = np.empty(len(graph.nodes), np.int32)
        labels[parts.nodes], nats = first_division(parts, seed)
        return labels, nats

    def _log_ratios(self, labels: np.ndarray) -> np.ndarray:
        ratios = []
        for arcs in map(as_arcs, self.matrices):
            volumes, inside = np.bincount(labels, arcs.degrees()), arcs_inside(arcs, labels).sum()
            total = volumes.sum()
            expected = volumes @ volumes / total
            ratios.append((inside + 1) / (expected + 1) * (total - expected + 1) / (total - inside + 1))
        logs = np.log(ratios)
        attracting = (logs > 0) & (self.signs > 0)
        return np.where(attracting, 1, -1) * np.maximum(np.where(attracting, logs, -logs), 1e-3)
