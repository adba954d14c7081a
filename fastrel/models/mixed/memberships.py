"""From a chain's mean states to the memberships and communities that users get."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastrel.models.mixed.links import residuals
from fastrel.ops.pairs import Blockmodel, State
from fastrel.partition import one_hot


def summed_memberships(model: Blockmodel, windows: list[State]) -> Any:
    """The sum over aligned windows, dense or CSR. Its rows are still to be scaled to sum to 1.

    Sparse rows leave out their residual. That would inflate the memberships of a node with few links, so
    any residual beyond a half is kept, in the weakest communities, where it predicts the fewest links.
    """
    total = sum((window.memberships for window in windows[1:]), windows[0].memberships)
    if not model.n_slots:
        return total
    excess = sp.csr_array(np.maximum(2 * residuals(total / len(windows)) - 1, 0)[:, None] * len(windows))
    weakest = np.argsort(sum(window.strengths[0] for window in windows), kind="stable")[: model.n_slots]
    shares = np.full(model.n_slots, 1 / model.n_slots), np.sort(weakest), [0, model.n_slots]
    return (total + excess @ sp.csr_array(shares, (1, model.n_groups))).sorted_indices()


def members(memberships: Any, labels: np.ndarray, degrees: np.ndarray) -> sp.csr_array:
    """A node's main community, and any that is half as strong and accounts for half a link."""
    main = memberships[np.arange(len(labels)), labels.copy()]
    least = np.maximum(main, 1 / np.maximum(degrees, 1e-9)) / 2
    if sp.issparse(memberships):
        strong = memberships.copy()
        strong.data = strong.data >= least.repeat(np.diff(strong.indptr))
    else:
        strong = sp.csr_array(memberships >= least[:, None])
    return (strong + one_hot(labels, memberships.shape[1])) > 0
