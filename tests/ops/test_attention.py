from functools import partial

import pytest
import torch

from fastrel._backends import limit_threads
from fastrel.ops import set_attention
from tests import oracles
from tests.compare import assert_close, assert_identical, in_float64, results_and_gradients


def make_inputs(n_heads, n_queries, n_keys, width, value_width=None, device="cpu", dtype=torch.float32):
    torch.manual_seed(n_queries)
    shapes = (n_queries, width), (n_keys, width), (n_keys, value_width or width)
    return [torch.randn(n_heads, *shape).to(device, dtype).requires_grad_() for shape in shapes]


def assert_matches_oracle(inputs, key_offsets=None, tolerance=2e-5, query_offsets=None):
    offsets = {"key_offsets": key_offsets, "query_offsets": query_offsets}
    results = results_and_gradients(partial(set_attention, **offsets), inputs)
    expected = results_and_gradients(partial(oracles.set_attention, **offsets), in_float64(inputs))
    assert {result.dtype for result in results} == {inputs[0].dtype}
    assert_close(results, expected, tolerance)


def test_oracle_passes_gradcheck():
    oracle = partial(oracles.set_attention, key_offsets=[0, 2, 2, 5])
    assert torch.autograd.gradcheck(oracle, in_float64(make_inputs(2, 3, 5, 3, 2)))


@pytest.mark.parametrize(
    ("width", "value_width"), [(1, 1), (7, 7), (32, 32), (64, 64), (200, 200), (5, 40), (70, 3)]
)
def test_any_width(backend, width, value_width):
    assert_matches_oracle(make_inputs(2, 37, 71, width, value_width, backend.device_type))


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 131, 1), (1, 5, 700), (1, 700, 5), (2, 257, 193)])
def test_odd_shapes(backend, sizes):
    assert_matches_oracle(make_inputs(*sizes, 8, device=backend.device_type))


@pytest.mark.parametrize("sizes", [(0, 3, 3, 4), (2, 0, 3, 4), (2, 3, 0, 4), (2, 3, 3, 0)])
def test_empty_inputs(backend, sizes):
    assert_matches_oracle(make_inputs(*sizes, 2, backend.device_type))


@pytest.mark.parametrize(
    "offsets",
    [[0, 300], [0, 0, 1, 64, 64, 129, 299, 300, 300], [17, 40, 200], [0, 0], list(range(0, 301, 15))],
    ids=["one", "uneven", "partial", "none", "many"],
)
def test_runs_of_keys(backend, offsets):
    inputs = make_inputs(2, 45, 300, 12, device=backend.device_type)
    assert_matches_oracle(inputs, offsets)
    assert_matches_oracle(inputs, torch.tensor(offsets, dtype=torch.int32, device=backend.device_type))


def test_runs_of_wide_keys(backend):
    assert_matches_oracle(make_inputs(1, 20, 50, 130, device=backend.device_type), [0, 9, 9, 50])


@pytest.mark.parametrize(
    ("query_offsets", "key_offsets"),
    [
        ([0, 300], [0, 800]),
        (list(range(0, 301, 20)), list(range(0, 800, 53))),
        ([0, 0, 1, 64, 64, 128, 299, 300, 300], [0, 5, 5, 70, 256, 257, 790, 800, 800]),
        ([140, 150, 290], [300, 512, 600]),
        ([0, 7, 7, 300], [0, 200, 600, 800]),
        ([9, 9], [4, 4]),
        ([5, 5, 6, 10, 13, 40, 57, 200], [3, 9, 9, 10, 45, 50, 81, 150]),
    ],
    ids=["one", "many", "uneven", "partial", "no queries where tasks meet", "none", "short"],
)
def test_a_batch_of_graphs(backend, query_offsets, key_offsets):
    inputs = make_inputs(2, 300, 800, 12, 20, backend.device_type)
    assert_matches_oracle(inputs, key_offsets, query_offsets=query_offsets)


@pytest.mark.parametrize(
    ("width", "dtype", "tolerance"), [(48, torch.float32, 2e-5), (70, torch.bfloat16, 1e-2)]
)
def test_a_batch_of_wide_rows(backend, width, dtype, tolerance):
    inputs = make_inputs(1, 60, 60, width, device=backend.device_type, dtype=dtype)
    offsets = torch.tensor([0, 9, 26, 60], device=backend.device_type)
    assert_matches_oracle(inputs, offsets, tolerance, offsets)


def test_nan_stays_in_its_graph(backend):
    inputs = make_inputs(1, 9, 9, 4, device=backend.device_type)
    for tensor in inputs:
        tensor.data[0, 4] = torch.nan
    attend = partial(set_attention, query_offsets=[0, 3, 6, 9], key_offsets=[0, 3, 6, 9])
    for result in results_and_gradients(attend, inputs):
        assert result[0, [0, 1, 2, 6, 7, 8]].isfinite().all()
    assert attend(*inputs)[0, 3:6].isnan().all()


def test_a_batch_of_no_graphs(backend):
    inputs = make_inputs(2, 3, 4, 5, device=backend.device_type)
    results = results_and_gradients(partial(set_attention, query_offsets=[0], key_offsets=[0]), inputs)
    assert results[0].shape == (2, 3, 5)
    assert not any(result.any() for result in results)


def test_no_runs(backend):
    out, *gradients = results_and_gradients(
        partial(set_attention, key_offsets=[0]), make_inputs(2, 3, 4, 5, device=backend.device_type)
    )
    assert out.shape == (0, 2, 3, 5)
    assert not any(gradient.any() for gradient in gradients)


def test_100_000_keys(backend):
    if backend.name == "cuda-host":
        pytest.skip("too slow on host threads; test_odd_shapes cuts long sums the same way")
    q, k, v = make_inputs(1, 3, 100_000, 4, device=backend.device_type)
    assert_matches_oracle([q, k, v.abs()], tolerance=5e-5)


def test_keys_taken_in_slices_give_the_same_gradients():
    # With this many queries the C++ code cuts each task's 256 keys in two. Small integers add exactly.
    torch.manual_seed(0)
    q, k, v = (torch.randint(-1, 2, (1, n, 64)).float().requires_grad_() for n in (33_000, 300, 300))
    gradients = [
        torch.autograd.grad(attend(q, k, v, [5, 150, 290]).sum(), [q, k, v])
        for attend in (set_attention, oracles.set_attention)
    ]
    assert_identical(*gradients)


def test_strided_broadcast_and_misaligned_inputs(backend):
    q, k, v = make_inputs(2, 33, 40, 32, device=backend.device_type)
    shifted = torch.cat([v.new_zeros(1), v.flatten()])[1:].view_as(v)
    assert_matches_oracle([q.transpose(0, 1).contiguous().transpose(0, 1), k[:1].expand_as(k), shifted])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 1e-2), (torch.float16, 2e-3)])
@pytest.mark.parametrize("width", [20, 64, 100])
def test_half_precision(backend, dtype, tolerance, width):
    inputs = make_inputs(1, 70, 90, width, device=backend.device_type, dtype=dtype)
    assert_matches_oracle(inputs, [0, 33, 90], tolerance)


@pytest.mark.parametrize("width", [32, 100])
def test_tf32_is_close(backend, tf32, width):
    # Operands that TF32 holds exactly, so that rounding cannot move a score across zero.
    inputs = [x.bfloat16().float() for x in make_inputs(1, 70, 90, width, device=backend.device_type)]
    assert_matches_oracle(inputs, tolerance=1e-3)


def test_nan_stays_in_its_run(backend):
    q, k, v = make_inputs(1, 5, 9, 4, device=backend.device_type)
    k.data[0, 7, 1] = torch.nan
    out = set_attention(q, k, v, [0, 6, 9])
    assert out[0].isfinite().all()
    assert out[1].isnan().all()


@pytest.mark.parametrize(
    "offsets",
    [
        {},
        {"query_offsets": [0, 9, 260], "key_offsets": [0, 200, 530]},
        dict.fromkeys(("query_offsets", "key_offsets"), range(0, 260, 7)),
    ],
)
def test_threads_do_not_change_a_bit(backend, offsets):
    inputs = make_inputs(1, 260, 530, 9, device=backend.device_type)
    with limit_threads(1):
        expected = results_and_gradients(partial(set_attention, **offsets), inputs)
    with limit_threads(3):
        assert_identical(results_and_gradients(partial(set_attention, **offsets), inputs), expected)


def test_autocast_lowers_the_precision_as_a_product_does(device):
    inputs = make_inputs(2, 9, 9, 8, device=device)
    with torch.autocast(device, torch.bfloat16):
        out = set_attention(*inputs)
    assert_identical([out], [set_attention(*(x.bfloat16() for x in inputs))])


def test_torch_func_differentiates_it(backend):
    inputs = make_inputs(2, 9, 11, 8, device=backend.device_type)

    def loss(q, k, v):
        return set_attention(q, k, v, [0, 4, 11]).square().sum()

    expected = torch.autograd.grad(loss(*inputs), inputs)
    assert_identical(torch.func.grad(loss, argnums=(0, 1, 2))(*inputs), expected)
    value, pull_back = torch.func.vjp(loss, *inputs)
    assert_identical(pull_back(torch.ones_like(value)), expected)
    with torch.no_grad():
        assert_identical(pull_back(torch.ones_like(value)), expected)


def test_a_second_derivative_is_refused():
    q, k, v = make_inputs(1, 3, 4, 2)
    (slope,) = torch.autograd.grad(set_attention(q, k, v).sum(), k, create_graph=True)
    with pytest.raises(RuntimeError, match="first derivatives only"):
        (slope.square().sum() + k.sum()).backward()


def test_result_can_be_changed_in_place(device):
    inputs = make_inputs(2, 9, 9, 32, device=device)
    results = results_and_gradients(lambda *x: set_attention(*x).mul_(2), inputs)
    assert_close(results, [2 * x for x in results_and_gradients(set_attention, inputs)])


@pytest.mark.parametrize(
    ("keys", "queries"),
    [(None, None), ([0, 4, 11], None), (torch.tensor([0, 4, 11]), torch.tensor([0, 5, 9]))],
)
def test_compiles_to_one_graph(device, keys, queries):
    inputs = make_inputs(2, 9, 11, 7, device=device)

    def attend(q, k, v):
        return set_attention(q, k, v, keys, query_offsets=queries)

    compiled = torch.compile(attend, fullgraph=True, dynamic=True)
    assert_identical(results_and_gradients(compiled, inputs), results_and_gradients(attend, inputs))


@pytest.mark.parametrize("offsets", [[0, 5], [-1, 4], [0, 3, 2, 4], [], [[0, 4]]])
def test_bad_offsets_are_refused(offsets):
    with pytest.raises(ValueError, match="key_offsets"):
        set_attention(*make_inputs(1, 3, 4, 2), offsets)


@pytest.mark.parametrize(("queries", "keys"), [([0, 3], None), ([0, 3], [0, 2, 4]), ([0, 4], [0, 4])])
def test_bad_query_offsets_are_refused(queries, keys):
    with pytest.raises(ValueError, match="query_offsets"):
        set_attention(*make_inputs(1, 3, 4, 2), keys, query_offsets=queries)


def test_offsets_that_both_share_must_suit_both():
    offsets = torch.tensor([0, 4])
    with pytest.raises(ValueError, match="query_offsets"):
        set_attention(*make_inputs(1, 3, 4, 5), offsets, query_offsets=offsets)


def test_bad_tensors_are_refused():
    q, k, v = make_inputs(2, 3, 4, 5)
    for inputs in [(q[:1], k, v), (q, k[..., :4], v), (q, k, v[:, :3]), (q[0], k, v)]:
        with pytest.raises(ValueError, match="must"):
            set_attention(*inputs)
    for inputs in [
        (q.double(), k, v),
        (q.bfloat16(), k, v),
        (q.detach().numpy(), k, v),
        (q, k, v, [0.0, 4.0]),
    ]:
        with pytest.raises(TypeError, match="must"):
            set_attention(*inputs)
