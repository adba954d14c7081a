"""Fused ReLU attention over a set of keys, or over each of its runs."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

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


def set_attention(
    q: Tensor, k: Tensor, v: Tensor, key_offsets: Tensor | Sequence[int] | None = None
) -> Tensor:
    """`relu(q @ k.mT) @ v` on `[heads, n, d]` tensors, with no n×n matrix.

    `k` and `v` may have another length than `q`, and `v` another width. With `key_offsets`, the S + 1
    bounds of S runs of keys, the result is `[S, heads, n, d]`: one sum for each run. Offsets on a GPU are
    not read back to be checked; there, bounds outside the keys are clamped.

    >>> q = torch.ones(1, 1, 2)
    >>> set_attention(q, torch.ones(1, 3, 2), torch.ones(1, 3, 1), key_offsets=[0, 1, 3]).flatten()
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
    if key_offsets is None:
        return _AttentionFunction.apply(q, k, v, None).squeeze(0)
    offsets = torch.as_tensor(key_offsets)
    check_integers("key_offsets", offsets)
    if offsets.dim() != 1 or offsets.shape[0] == 0:
        raise ValueError(f"key_offsets must list S + 1 bounds, not have the shape {tuple(offsets.shape)}")
    return _AttentionFunction.apply(q, k, v, offsets.long().clone(memory_format=torch.contiguous_format))


class _AttentionFunction(torch.autograd.Function):
    @staticmethod
    def forward(*inputs: Any) -> Tensor:
        return _forward(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        return *first_derivative(_backward, *ctx.saved_tensors, grad_out), None


# `apply` would otherwise inspect it at every call, which takes as long as a small kernel.
_AttentionFunction.forward.__signature__ = signature(_AttentionFunction.forward)  # type: ignore[attr-defined]


def _empty_output(q: Tensor, k: Tensor, v: Tensor, offsets: Tensor | None) -> Tensor:
    return q.new_empty(_n_runs(offsets), *q.shape[:2], v.shape[2])


def _empty_gradients(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape) for x in (q, k, v))


@opaque("attention_forward", _empty_output)
def _forward(q: Tensor, k: Tensor, v: Tensor, offsets: Tensor | None) -> Tensor:
    if offsets is not None and offsets.is_cpu:
        _check_bounds(offsets, k.shape[1])
    backend = backend_for(q.device)
    arguments = _arguments(backend, offsets, q=q, k=k, v=v)
    n_runs, (n_heads, n_queries, _) = _n_runs(offsets), q.shape
    splits = _n_splits(backend, n_runs * n_heads, n_queries, k.shape[1] // max(n_runs, 1))
    out = q.new_empty(splits, n_runs, n_heads, n_queries, arguments["value_width"], dtype=torch.float32)
    backend.run("attention_forward", **arguments, key_splits=splits, out=out)
    return _finish(out, like=v)


@opaque("attention_backward", _empty_gradients)
def _backward(
    q: Tensor, k: Tensor, v: Tensor, offsets: Tensor | None, grad_out: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    backend = backend_for(q.device)
    arguments = _arguments(backend, offsets, q=q, k=k, v=v, grad_out=grad_out)
    key_splits = _n_splits(backend, q.shape[0], q.shape[1], k.shape[1])
    query_splits = _n_splits(backend, q.shape[0], k.shape[1], q.shape[1])
    grad_q, grad_k, grad_v = (
        q.new_empty(splits, *arguments[name].shape, dtype=torch.float32)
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
    return _finish(grad_q, like=q), _finish(grad_k, like=k), _finish(grad_v, like=v)


def _n_runs(offsets: Tensor | None) -> int:
    return 1 if offsets is None else offsets.shape[0] - 1


def _check_bounds(offsets: Tensor, n_keys: int) -> None:
    bounds = offsets.numpy()
    if bounds[0] < 0 or bounds[-1] > n_keys or (bounds[1:] < bounds[:-1]).any():
        raise ValueError(f"key_offsets must not fall, and must lie from 0 to the number of keys, {n_keys}")


def _arguments(backend: Backend, offsets: Tensor | None, **tensors: Tensor) -> dict[str, Any]:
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
        "offsets": None if offsets is None else offsets.to(q.device),
        "n_runs": _n_runs(offsets),
        "n_heads": q.shape[0],
        "n_queries": q.shape[1],
        "n_keys": k.shape[1],
        "key_width": tensors["k"].shape[2],
        "value_width": tensors["v"].shape[2],
        "bfloat16": bfloat16,
        "tf32": q.dtype == torch.float16 or allows_tf32(),  # TF32 holds every float16 exactly.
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


def _finish(partial_sums: Tensor, like: Tensor) -> Tensor:
    total = partial_sums.sum(0) if partial_sums.shape[0] > 1 else partial_sums[0]
    if total.shape[-1] != like.shape[2] or total.dtype != like.dtype:
        total = total[..., : like.shape[2]].to(like.dtype).contiguous()
    # detach: autograd forbids changing a view of a Function's output in place.
    return total.detach()
