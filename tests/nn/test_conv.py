import copy
import gc

import pytest
import torch

from fastrel.nn import GatedConv, conv
from tests import oracles
from tests.compare import assert_close, assert_identical, in_float64, results_and_gradients


def make_case(edge_dim=None, device="cpu", n_edges=90):
    torch.manual_seed(0)
    x, edge_attr = torch.randn(30, 8), torch.randn(n_edges, edge_dim or 8)
    states = [tensor.to(device).requires_grad_() for tensor in (x, edge_attr)]
    return (
        GatedConv(8, edge_dim).to(device),
        states[0],
        torch.randint(30, (2, n_edges), device=device),
        states[1],
    )


def assert_matches_oracle(layer, x, edge_index, edge_attr):
    def oracle(x, edges, *weights):
        edges = torch.nn.functional.linear(edges, *weights[4:]) if weights[4:] else edges
        return oracles.gated_layer(x, edges, edge_index.cpu(), *weights[:4])

    inputs = [x, edge_attr, *layer.parameters()]
    results = results_and_gradients(lambda *_: layer(x, edge_index, edge_attr), inputs)
    assert_close(results, results_and_gradients(oracle, in_float64(inputs)))


@pytest.mark.parametrize(("edge_dim", "n_edges"), [(None, 90), (3, 90), (3, 0)])
def test_edges_stay_in_the_callers_order(backend, edge_dim, n_edges):
    assert_matches_oracle(*make_case(edge_dim, backend.device_type, n_edges))


@pytest.mark.parametrize("n_edges", [0, 1, 90])
def test_no_attributes_are_states_of_zero(backend, n_edges):
    layer, x, edge_index, edge_attr = make_case(None, backend.device_type, n_edges)
    inputs, zeros = [x, *layer.parameters()], torch.zeros_like(edge_attr)
    expected = results_and_gradients(lambda *_: layer(x, edge_index, zeros), inputs)
    assert_close(results_and_gradients(lambda *_: layer(x, edge_index), inputs), expected)


def test_a_weight_for_each_edge_may_be_a_vector():
    layer, x, edge_index, weights = make_case(edge_dim=1)
    assert_identical(layer(x, edge_index, weights[:, 0]), layer(x, edge_index, weights))


def test_layers_share_one_sort_until_the_edges_change():
    layer, x, edge_index, edge_attr = make_case()
    with torch.inference_mode():
        layer(x, edge_index, edge_attr)
    _, adjacency = conv._SORTED[edge_index]
    assert_matches_oracle(layer, x, edge_index, edge_attr)
    assert conv._SORTED[edge_index][1] is adjacency
    edge_index.numpy()[1, :40] = 3  # a change that torch's version counter does not see
    assert_matches_oracle(layer, x, edge_index, edge_attr)
    assert_matches_oracle(layer, torch.cat([x, x]), edge_index, edge_attr)


def test_the_sort_is_freed_with_its_edges():
    layer, x, edge_index, _ = make_case()
    gc.collect()
    n_before = len(conv._SORTED)
    layer(x, edge_index)
    del edge_index
    assert len(conv._SORTED) == n_before


def test_it_compiles():
    layer, x, edge_index, edge_attr = make_case(edge_dim=3)
    assert_matches_oracle(torch.compile(copy.deepcopy(layer), backend="aot_eager"), x, edge_index, edge_attr)


def test_bad_input_is_named():
    layer, x, edge_index, edge_attr = make_case(edge_dim=3)
    with pytest.raises(ValueError, match="x must have 8 columns"):
        layer(x[:, :5], edge_index, edge_attr)
    with pytest.raises(ValueError, match=r"edge_attr must have the shape \(90, 8\).*edge_dim"):
        GatedConv(8)(x, edge_index, edge_attr)
    with pytest.raises(ValueError, match="edge_attr must be given"):
        layer(x, edge_index)
    with pytest.raises(ValueError, match="names the node 29"):
        layer(x[:20], edge_index, edge_attr)
    with pytest.raises(TypeError, match="edge_index"):
        layer(x, edge_index.to_sparse(), edge_attr)
