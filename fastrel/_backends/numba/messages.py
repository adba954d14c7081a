"""Attention over each node's own few messages, on blocks of rows that stay in the cache."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array

from fastrel._backends.numba import blocks
from fastrel._backends.threads import map_threads

_BLOCK = 512


def messages_describe(messages: Sequence[Any], out: Array, **_: object) -> None:
    count, out = len(messages), out.reshape(-1, out.shape[-1])

    def describe(rows: slice, stacked: Array) -> None:
        products = stacked @ stacked.mT
        scales = (products.diagonal(axis1=1, axis2=2) + 1e-3) ** -0.5
        out[rows, :-count] = (products * scales[:, None] * scales[..., None]).reshape(-1, count**2)
        out[rows, -count:] = 1 - np.log(scales)

    _for_blocks(messages, describe)


def messages_describe_backward(
    messages: Sequence[Any], out: Array, grad_out: Array, grad_messages: Array, **_: object
) -> None:
    count = len(messages)
    out, grad_out = (array.reshape(-1, count + 1, count) for array in (out, grad_out))

    def differentiate(rows: slice, stacked: Array) -> None:
        scales, by_cosines = np.exp(1 - out[rows, -1]), grad_out[rows, :-1] + grad_out[rows, :-1].mT
        by_lengths = grad_out[rows, -1] - (by_cosines * out[rows, :-1]).sum(axis=2)
        weights = by_cosines + np.eye(count, dtype=np.float32) * by_lengths[:, None]
        _by_node(grad_messages)[rows] = weights * scales[:, None] * scales[..., None] @ stacked

    _for_blocks(messages, differentiate)


def messages_mix(messages: Sequence[Any], weights: Array, out: Array, **_: object) -> None:
    weights, out = weights.reshape(-1, 1, len(messages)), out.reshape(-1, 1, out.shape[-1])
    _for_blocks(messages, lambda rows, stacked: np.matmul(weights[rows], stacked, out=out[rows]))


def messages_mix_backward(
    messages: Sequence[Any],
    weights: Array,
    grad_out: Array,
    grad_messages: Array,
    grad_weights: Array,
    **_: object,
) -> None:
    weights, grad_weights = (array.reshape(-1, len(messages), 1) for array in (weights, grad_weights))
    grad_out = grad_out.reshape(-1, 1, grad_out.shape[-1])

    def differentiate(rows: slice, stacked: Array) -> None:
        grad_weights[rows] = stacked @ grad_out[rows].mT
        _by_node(grad_messages)[rows] = weights[rows] * grad_out[rows]

    _for_blocks(messages, differentiate)


def _by_node(messages: Array) -> Array:
    return messages.reshape(len(messages), -1, messages.shape[-1]).swapaxes(0, 1)


def _for_blocks(messages: Sequence[Any], work: Callable[[slice, Array], Any]) -> None:
    arrays = [message.numpy(force=True).reshape(-1, message.shape[-1]) for message in messages]
    map_threads(
        lambda rows: work(rows, np.stack([x[rows] for x in arrays], 1)), blocks(len(arrays[0]), _BLOCK)
    )
