"""Attention over each node's own few messages: their Gram matrix, and their weighted sum.

torch would first copy the messages into one tensor, and then multiply a tiny matrix for each node.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fastrel._backends import backend_for
from fastrel.ops.tensors import check_one_device

_MOST_MESSAGES = 12
_ARRAYS = dict.fromkeys(("out", "weights", "grad_out", "grad_messages", "grad_weights"))


def describe_messages(messages: Sequence[Tensor]) -> Tensor:
    """For m messages of shape [..., width], [..., m² + m]: each pair's cosine, then 1 + each log length.

    A length is √(x·x + 0.001), so that a message of zeros has cosines of zero.
    """
    return _Describe.apply(*_checked(messages))


def mix_messages(weights: Tensor, messages: Sequence[Tensor]) -> Tensor:
    """Σ weights[..., j, None] × messages[j]."""
    messages = _checked(messages)
    if weights.shape != (*messages[0].shape[:-1], len(messages)) or weights.dtype != torch.float32:
        raise ValueError("weights must be float32, with one for each row of each message")
    check_one_device(weights=weights, messages=messages[0])
    return _Mix.apply(weights.contiguous(), *messages)


def _checked(messages: Sequence[Tensor]) -> list[Tensor]:
    if not 0 < len(messages) <= _MOST_MESSAGES:
        raise ValueError(f"there must be 1 to {_MOST_MESSAGES} messages, not {len(messages)}")
    if {(x.shape, x.device, x.dtype) for x in messages} != {
        (messages[0].shape, messages[0].device, torch.float32)
    }:
        raise ValueError("the messages must be float32, of one shape and on one device")
    return [message.contiguous() for message in messages]


def _run(kernel: str, messages: Sequence[Tensor], **arrays: Tensor) -> None:
    sizes = {"n_rows": messages[0].shape[:-1].numel(), "width": messages[0].shape[-1]}
    backend_for(messages[0].device).run(f"messages_{kernel}", messages=messages, **sizes, **_ARRAYS | arrays)


class _Describe(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *messages: Tensor) -> Tensor:
        out = messages[0].new_empty(*messages[0].shape[:-1], len(messages) * (len(messages) + 1))
        _run("describe", messages, out=out)
        ctx.save_for_backward(out, *messages)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor, ...]:
        out, *messages = ctx.saved_tensors
        grad_messages = out.new_empty(len(messages), *messages[0].shape)
        _run(
            "describe_backward",
            messages,
            out=out,
            grad_out=grad_out.contiguous(),
            grad_messages=grad_messages,
        )
        return grad_messages.unbind()


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, *messages: Tensor) -> Tensor:
        out = torch.empty_like(messages[0])
        _run("mix", messages, weights=weights, out=out)
        ctx.save_for_backward(weights, *messages)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor, ...]:
        weights, *messages = ctx.saved_tensors
        found = {
            "grad_weights": torch.empty_like(weights),
            "grad_messages": weights.new_empty(len(messages), *messages[0].shape),
        }
        _run("mix_backward", messages, weights=weights, grad_out=grad_out.contiguous(), **found)
        return found["grad_weights"], *found["grad_messages"].unbind()
