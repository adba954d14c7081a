"""What the torch operations share: input checks, precision, and their place in compiled graphs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_FLOATS = (torch.float32, torch.bfloat16, torch.float16)


def check_floats(n_dims: int, **tensors: Tensor) -> None:
    """Raise unless all are dense float tensors of `n_dims` dimensions."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor) or tensor.layout != torch.strided:
            raise TypeError(f"{name} must be a dense torch tensor")
        if tensor.dtype not in _FLOATS:
            raise TypeError(f"{name} must be float32, bfloat16 or float16, not {tensor.dtype}")
        if tensor.dim() != n_dims:
            raise ValueError(f"{name} must have {n_dims} dimensions, not the shape {tuple(tensor.shape)}")


def check_one_device(**tensors: Tensor) -> None:
    if len({tensor.device for tensor in tensors.values()}) > 1:
        places = ", ".join(f"{name} on {tensor.device}" for name, tensor in tensors.items())
        raise ValueError(f"expected one device, but got {places}")


def check_integers(name: str, tensor: Tensor) -> None:
    if tensor.numel() and (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool):
        raise TypeError(f"{name} must hold integers, not {tensor.dtype}")


def allows_tf32() -> bool:
    """Whether torch's own float32 products may round their operands to TF32; ours follow suit."""
    return torch.backends.cuda.matmul.fp32_precision == "tf32"


def opaque(name: str, shapes: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function one node of a torch.compile graph; `shapes` returns its outputs, empty.

    Eager calls go straight to the function, which saves the dispatcher's time and the compiler's import.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        operator = torch.library.custom_op(f"fastrel::{name}", function, mutates_args=())
        operator.register_fake(shapes)

        def call(*arguments: Any) -> Any:
            return (operator if torch.compiler.is_compiling() else function)(*arguments)

        return call

    return decorate


def first_derivative(backward: Callable[..., Any], *arguments: Any) -> Any:
    """`backward(*arguments)`. Differentiating the result raises, rather than treating it as a constant."""
    return _Derivative.apply(backward, *arguments) if torch.is_grad_enabled() else backward(*arguments)


class _Derivative(torch.autograd.Function):
    @staticmethod
    def forward(backward: Callable[..., Any], *arguments: Any) -> Any:
        return backward(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Any:
        raise RuntimeError("fastrel's kernels have first derivatives only")
