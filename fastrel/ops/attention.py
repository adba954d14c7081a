"""Fused ReLU attention: over a set of keys, over each of its runs, or within each graph of a batch."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fastrel._backends import Backend, backend_for
from fastrel.ops.tensors import (
    allows_tf32,
    check_floats,
    check_integers,
    check_one_device,
    first_derivative,
    opaque,
)

_CUDA_ROWS_PER_BLOCK = 128
_CUDA_BLOCKS_WANTED = 256


Offsets = Tensor | Sequence[int] | None


def set_attention(
    q: Tensor, k: Tensor, v: Tensor, key_offsets: Offsets = None, *, query_offsets: Offsets = None
) -> Tensor:
    """`relu(q @ k.mT) @ v` on `[heads, n, d]` tensors, with no n×n matrix.

    `k` and `v` may have another length than `q`, and `v` another width. With `key_offsets`, the S + 1
    bounds of S runs of keys, the result is `[S, heads, n, d]`: one sum for each run.

    With `query_offsets` as well, run s of the queries attends to run s of the keys alone, as in a batch of
    graphs (pass PyG's `batch.ptr`). The result is then `[heads, n, d]`, and zero for a query in no run.

    Offsets on a GPU are not read back to be checked; there, bounds outside the rows are clamped.

    >>> q, k, v = torch.ones(1, 2, 2), torch.ones(1, 3, 2), torch.ones(1, 3, 1)
    >>> set_attention(q, k, v, key_offsets=[0, 1, 3]).flatten()
    tensor([2., 2., 4., 4.])
    >>> set_attention(q, k, v, query_offsets=[0, 1, 2], key_offsets=[0, 1, 3]).flatten()
    tensor([2., 4.])
    """
    check_floats(3, q=q, k=k, v=v)
    check_one_device(q=q, k=k, v=v)
    if q.shape[0] != k.shape[0] or q.shape[2] != k.shape[2] or k.shape[:2] != v.shape[:2]:
        shapes = ", ".join(str(tuple(x.shape)) for x in (q, k, v))
        raise ValueError(f"q, k and v must be [heads, n, d], [heads, m, d] and [heads, m, e], not {shapes}")
    if torch.is_autocast_enabled(q.device.type):
        q, k, v = (x.to(torch.get_autocast_dtype(q.device.type)) for x in (q, k, v))
    if not q.dtype == k.dtype == v.dtype:
        raise TypeError(f"q, k and v must have one dtype, not {q.dtype}, {k.dtype} and {v.dtype}")
    keys = _as_offsets("key_offsets", key_offsets)
    is_shared = query_offsets is key_offsets and not torch.compiler.is_compiling()  # which refuses twins
    queries = keys if is_shared else _as_offsets("query_offsets", query_offsets)
    if queries is not None and (keys is None or keys.shape != queries.shape):
        raise ValueError("query_offsets needs key_offsets with the same number of bounds")
    return _AttentionFunction.apply(q, k, v, keys, queries)


def _as_offsets(name: str, given: Offsets) -> Tensor | None:
    if given is None:
        return None
    offsets = torch.as_tensor(given)
    check_integers(name, offsets)
    if offsets.dim() != 1 or offsets.shape[0] == 0:
        raise ValueError(f"{name} must list S + 1 bounds, not have the shape {tuple(offsets.shape)}")
    return offsets.long().clone(memory_format=torch.contiguous_format)


class _Runs(NamedTuple):
    key_offsets: Tensor | None
    query_offsets: Tensor | None

    @property
    def n_runs(self) -> int:
        return 1 if self.key_offsets is None else self.key_offsets.shape[0] - 1

    def result_shape(self, q: Tensor, value_width: int) -> tuple[int, ...]:
        has_each_run = self.key_offsets is not None and self.query_offsets is None
        return *([self.n_runs] if has_each_run else []), q.shape[0], q.shape[1], value_width

    @property
    def n_graphs(self) -> int:
        """Among how many separate problems the rows are divided."""
        return 1 if self.query_offsets is None else max(self.n_runs, 1)

    def new_result(self, backend: Backend, like: Tensor, splits: int, shape: tuple[int, ...]) -> Tensor:
        """In a batch, only the C++ kernels write the rows that are in no run."""
        allocate = like.new_empty if self.query_offsets is None or backend.family == "cpp" else like.new_zeros
        return allocate((splits, *shape) if splits > 1 else shape, dtype=torch.float32)


class _AttentionFunction(torch.autograd.Function):
    @staticmethod
    def forward(*inputs: Any) -> Tensor:
        return _forward(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        return *first_derivative(_backward, *ctx.saved_tensors, grad_out), None, None


# `apply` would otherwise inspect it at every call, which takes as long as a small kernel.
_AttentionFunction.forward.__signature__ = signature(_AttentionFunction.forward)  # type: ignore[attr-defined]


def _empty_output(q: Tensor, k: Tensor, v: Tensor, *offsets: Tensor | None) -> Tensor:
    return q.new_empty(_Runs(*offsets).result_shape(q, v.shape[2]))


def _empty_gradients(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape) for x in (q, k, v))


@opaque("attention_forward", _empty_output)
def _forward(
    q: Tensor, k: Tensor, v: Tensor, key_offsets: Tensor | None, query_offsets: Tensor | None
) -> Tensor:
    _check_bounds("key_offsets", key_offsets, k.shape[1])
    if query_offsets is not key_offsets or q.shape[1] != k.shape[1]:
        _check_bounds("query_offsets", query_offsets, q.shape[1])
    backend, runs = backend_for(q.device), _Runs(key_offsets, query_offsets)
    arguments = _arguments(backend, runs, q=q, k=k, v=v)
    (n_heads, n_queries, _), n_runs = q.shape, max(runs.n_runs, 1)
    splits = _n_splits(backend, n_runs * n_heads, n_queries // runs.n_graphs, k.shape[1] // n_runs)
    out = runs.new_result(backend, q, splits, runs.result_shape(q, arguments["value_width"]))
    backend.run("attention_forward", **arguments, key_splits=splits, out=out)
    return _finish(out, splits, v)


@opaque("attention_backward", _empty_gradients)
def _backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    key_offsets: Tensor | None,
    query_offsets: Tensor | None,
    grad_out: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    backend, runs = backend_for(q.device), _Runs(key_offsets, query_offsets)
    arguments = _arguments(backend, runs, q=q, k=k, v=v, grad_out=grad_out)
    n_sets, n_queries, n_keys = (
        q.shape[0] * runs.n_graphs,
        q.shape[1] // runs.n_graphs,
        k.shape[1] // runs.n_graphs,
    )
    key_splits = _n_splits(backend, n_sets, n_queries, n_keys)
    query_splits = _n_splits(backend, n_sets, n_keys, n_queries)
    grad_q, grad_k, grad_v = (
        runs.new_result(backend, q, splits, arguments[name].shape)
        for name, splits in (("q", key_splits), ("k", query_splits), ("v", query_splits))
    )
    backend.run(
        "attention_backward",
        **arguments,
        key_splits=key_splits,
        query_splits=query_splits,
        grad_q=grad_q,
        grad_k=grad_k,
        grad_v=grad_v,
    )
    return _finish(grad_q, key_splits, q), _finish(grad_k, query_splits, k), _finish(grad_v, query_splits, v)


def _check_bounds(name: str, offsets: Tensor | None, n_rows: int) -> None:
    if offsets is None or not offsets.is_cpu:
        return
    bounds = offsets.numpy()
    if bounds[0] < 0 or bounds[-1] > n_rows or (bounds[1:] < bounds[:-1]).any():
        raise ValueError(f"{name} must not fall, and must lie from 0 to the number of rows, {n_rows}")


def _upload(offsets: Tensor | None, device: torch.device) -> Tensor | None:
    if offsets is None:
        return None
    if offsets.is_cpu and device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        # A CUDA graph refuses a copy from ordinary host memory, but it records a fill with its value.
        return torch.stack([offsets.new_full((), bound, device=device) for bound in offsets.tolist()])
    return offsets.to(device)


def _arguments(backend: Backend, runs: _Runs, **tensors: Tensor) -> dict[str, Any]:
    """The tensors in the type, width and alignment that the back end reads, and their sizes."""
    q, k, v = tensors["q"], tensors["k"], tensors["v"]
    bfloat16 = backend.family == "cuda" and q.dtype == torch.bfloat16
    for name, tensor in tensors.items():
        tensor = tensor if bfloat16 else tensor.float()
        if backend.family == "cuda":
            tensor = _fit_tiles(tensor, max(q.shape[2], v.shape[2]))
        tensors[name] = tensor.contiguous()
    return {
        **tensors,
        "key_offsets": _upload(runs.key_offsets, q.device),
        "query_offsets": _upload(runs.query_offsets, q.device),
        "n_runs": runs.n_runs,
        "n_heads": q.shape[0],
        "n_queries": q.shape[1],
        "n_keys": k.shape[1],
        "key_width": tensors["k"].shape[2],
        "value_width": tensors["v"].shape[2],
        "bfloat16": bfloat16,
        # TF32 holds every float16 exactly.
        "tf32": backend.family == "cuda" and (q.dtype == torch.float16 or allows_tf32()),
    }


def _fit_tiles(tensor: Tensor, widest: int) -> Tensor:
    """The CUDA kernel reads 16 bytes at a time, from rows of 32 values or of a multiple of 64."""
    width = 32 if widest <= 32 else -(-widest // 64) * 64
    if tensor.shape[-1] < width:
        return pad(tensor, (0, width - tensor.shape[-1]))
    return tensor.clone() if tensor.data_ptr() % 16 else tensor


def _n_splits(backend: Backend, n_sets: int, n_owned: int, n_streamed: int) -> int:
    """Into how many partial sums to cut the streamed rows, where the owned rows would not fill a GPU."""
    if backend.family != "cuda":
        return 1
    n_blocks = max(n_sets * -(-n_owned // _CUDA_ROWS_PER_BLOCK), 1)
    return max(min(_CUDA_BLOCKS_WANTED // n_blocks, n_streamed // 128), 1)


def _finish(sums: Tensor, splits: int, like: Tensor) -> Tensor:
    total = sums.sum(0) if splits > 1 else sums
    if total.shape[-1] == like.shape[2] and total.dtype == like.dtype:
        return total
    # detach: autograd forbids changing a view of a Function's output in place.
    return total[..., : like.shape[2]].to(like.dtype).contiguous().detach()
