"""The gated layer's tall matrix products.

On the CPU they are ours, since a BLAS orders its sums by the number of threads.
"""

import torch
from torch import Tensor

from fastrel._backends import Backend


def multiply_rows(
    backend: Backend, rows: Tensor, matrix: Tensor, out: Tensor, add: Tensor | None = None
) -> Tensor:
    """out = add + rows @ matrix. `add` may be `out` itself."""
    if backend.family == "cuda":
        return torch.mm(rows, matrix, out=out) if add is None else torch.addmm(add, rows, matrix, out=out)
    backend.run(
        "products_rows", left=rows, right=matrix.contiguous(), add=add, out=out, **_sizes(rows, matrix)
    )
    return out


def sum_outer(backend: Backend, left: Tensor, right: Tensor, out: Tensor) -> None:
    """out = left.T @ right."""
    if backend.family == "cuda":
        torch.mm(left.T, right, out=out)
    else:
        backend.run("products_outer", left=left, right=right, add=None, out=out, **_sizes(left, right))


def _sizes(left: Tensor, right: Tensor) -> dict[str, int]:
    return {"n_rows": left.shape[0], "left_width": left.shape[1], "right_width": right.shape[1]}
