"""Row normalisation. scikit-learn's is in a module that takes half a second to load."""

from typing import Any

import numpy as np
import scipy.sparse as sp


def unit_rows(matrix: Any, order: int = 2) -> Any:
    """A dense or CSR array of floats, with each row but those of zeros scaled to a norm (1 or 2) of one."""
    is_sparse = sp.issparse(matrix)
    powers = abs(matrix) if order == 1 else matrix.power(2) if is_sparse else np.square(matrix)
    norms = powers.sum(axis=1) ** (1 / order)
    norms[norms == 0] = 1
    if not is_sparse:
        return matrix / norms[:, None]
    values = matrix.data / norms.repeat(np.diff(matrix.indptr))
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
