import pytest
import torch

from fastrel._backends import limit_threads
from fastrel.ops import messages as kernels
from tests import oracles
from tests.compare import assert_close, assert_identical, in_float64, results_and_gradients


def both(module):
    return lambda weights, *messages: (
        module.describe_messages(messages),
        module.mix_messages(weights, messages),
    )


def make_inputs(count, shape, device="cpu"):
    torch.manual_seed(count)
    tensors = [torch.randn(*shape[:-1], count), *(torch.randn(shape) * scale for scale in range(count))]
    return [tensor.to(device).requires_grad_() for tensor in tensors]


@pytest.mark.parametrize(("count", "shape"), [(1, (1, 3, 1)), (6, (2, 9, 48)), (12, (1, 5, 37))])
def test_matches_the_oracle_even_with_a_message_of_zeros(backend, count, shape):
    inputs = make_inputs(count, shape, backend.device_type)
    expected = results_and_gradients(both(oracles), in_float64(inputs))
    assert_close(results_and_gradients(both(kernels), inputs), expected)


def test_threads_change_no_bit():
    inputs, results = make_inputs(3, (1, 5000, 48)), []
    for n_threads in (1, 2):
        with limit_threads(n_threads):
            results.append(results_and_gradients(both(kernels), inputs))
    assert_identical(*results)


def test_refuses_what_the_kernels_would_misread():
    rows = torch.ones(4, 8)
    for messages in ([], [rows] * 13, [rows, rows[:2]], [rows.double()]):
        with pytest.raises(ValueError, match="messages"):
            kernels.describe_messages(messages)
    with pytest.raises(ValueError, match="weights"):
        kernels.mix_messages(torch.ones(4, 3), [rows, rows])
