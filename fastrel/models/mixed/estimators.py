"""MMDCB and MMSB as scikit-learn estimators."""

import os

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from fastrel._checks import check_choice
from fastrel._seeds import Seed
from fastrel.graph.values import DENSE_CELLS
from fastrel.models.mixed.base import MixedMembership


class MMDCB(MixedMembership):
    """The mixed-membership degree-corrected blockmodel (Pal and Coates 2019).

    For each pair, nodes a and b draw a community from their memberships. They link with probability
    σ(q_k + r_a + r_b) if both drew k, and σ(r_a + r_b) otherwise.

    Parameters
    ----------
    n_groups : the number of communities; by default, the one that describes the graph most briefly.
        With more than 128, and the default sampler, memberships are sparse.
    sampler : "cir", "sgrld" or "sgld" (stochastic gradients); "mala" or "rld" (exact, for small graphs).
    n_sweeps : for each chain, the first quarter being burn-in. By default burn-in lasts until the likelihood
        stops rising, and the chain is long enough to predict links. "converge" runs on until `converged_`.
    n_chains : chains to run, each from its own start, and average. On up to 1,000 nodes, several chains run
        until they converge, or for about 14,000 sweeps.
    batch_size : about how many nodes a step moves; by default, all.
    checkpoint : a file that the fit is written to at intervals, and that the same call resumes from.

    Attributes
    ----------
    strengths_, degree_corrections_ : q for each community, and r for each node.
    expected_links_ : the sum of `predict_links` over all pairs; near the number of links if calibrated.
    converged_ : whether `diagnostics()` passes, as error bars need and predictions do not.
    trace_ : a table of label-free quantities for each chain and sweep.

    Examples
    --------
    >>> from fastrel.datasets import mixed_membership
    >>> graph, _ = mixed_membership(600, 4)
    >>> MMDCB().fit(graph).n_groups_
    4
    """

    _likelihood = "degree-corrected"

    @property
    def strengths_(self) -> np.ndarray:
        return self._mean("strengths")[0]

    @property
    def degree_corrections_(self) -> np.ndarray:
        return self._mean("corrections")


class MMSB(MixedMembership):
    """The mixed-membership stochastic blockmodel (Airoldi, Blei, Fienberg and Xing 2008).

    For each pair, the two nodes draw communities k and l from their memberships, and link with probability
    B_kl. If `assortative`, B is a small constant off its diagonal, and `sampler` may also be "svi".
    The other options and results are those of `MMDCB`, with `block_matrix_` in place of q and r.

    Examples
    --------
    >>> from fastrel.datasets import mixed_membership
    >>> graph, _ = mixed_membership(600, 4)
    >>> MMSB(4).fit(graph).block_matrix_.shape
    (4, 4)
    """

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        assortative: bool = True,
        sampler: str = "cir",
        n_sweeps: int | str | None = None,
        n_chains: int = 1,
        batch_size: int | None = None,
        checkpoint: str | os.PathLike | None = None,
        random_state: Seed = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            n_groups,
            sampler=sampler,
            n_sweeps=n_sweeps,
            n_chains=n_chains,
            batch_size=batch_size,
            checkpoint=checkpoint,
            random_state=random_state,
            device=device,
            n_threads=n_threads,
            progress=progress,
        )
        self.assortative = assortative

    @property
    def _likelihood(self) -> str:
        return "assortative" if self.assortative else "full"

    @property
    def block_matrix_(self) -> np.ndarray | sp.csr_array:
        """B. Where K×K would be large, an assortative model gives only the diagonal, as a sparse matrix."""
        links = expit(self._mean("strengths"))
        if self._model.likelihood == "full":
            return links
        if self.n_groups_**2 > DENSE_CELLS:
            return sp.diags_array(links[0], format="csr")
        return np.where(np.eye(self.n_groups_, dtype=bool), links, self._model.background)

    def _check_options(self) -> None:
        check_choice("assortative", self.assortative, (True, False))
        super()._check_options()
