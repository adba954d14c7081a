import copy

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import fastrel
from fastrel._backends import limit_threads
from fastrel.nn import GatedLayer
from fastrel.ops import Adjacency, gated
from tests import oracles
from tests.compare import assert_close, assert_identical, in_float64, results_and_gradients


def random_edges(n_nodes, n_edges):
    return torch.randint(n_nodes, (2, n_edges), generator=torch.Generator().manual_seed(n_edges))


def make_case(edge_index, n_nodes, width, device="cpu", reorder=True, **options):
    torch.manual_seed(width)
    layer = GatedLayer(width, **options)
    with torch.no_grad():
        layer.norm_weight.uniform_(-1.5, 1.5)
        layer.norm_bias.normal_(std=0.5)
        layer.running.uniform_(0.5, 1.5)
    states = [torch.randn(n, width).to(device).requires_grad_() for n in (n_nodes, edge_index.shape[1])]
    return layer.to(device), *states, Adjacency(edge_index.to(device), n_nodes, reorder=reorder)


def run(layer, nodes, edges, adjacency):
    return results_and_gradients(
        lambda *_: layer(nodes, edges, adjacency), [nodes, edges, *layer.parameters()]
    )


def assert_matches_oracle(layer, nodes, edges, adjacency, tolerance=2e-5):
    running = layer.running.cpu().double()

    def oracle(nodes, edges, *weights):
        if len(weights) == 3:
            weights = weights[0], None, *weights[1:]
        return oracles.gated_layer(
            nodes, edges, adjacency.edge_index.cpu(), *weights, running, layer.training
        )

    expected = results_and_gradients(oracle, in_float64([nodes, edges, *layer.parameters()]))
    assert_close([*run(layer, nodes, edges, adjacency), layer.running], [*expected, running], tolerance)


def test_oracle_passes_gradcheck():
    layer, nodes, edges, adjacency = make_case(random_edges(6, 14), 7, 3)
    assert torch.autograd.gradcheck(
        lambda nodes, edges, *weights: oracles.gated_layer(nodes, edges, adjacency.edge_index, *weights),
        in_float64([nodes, edges, *layer.parameters()]),
    )


@pytest.mark.parametrize("width", [1, 7, 16, 32, 45, 64, 200, 261])
@pytest.mark.parametrize("update_edges", [True, False])
def test_any_width(backend, width, update_edges):
    # Eleven nodes have no edge at all.
    case = make_case(random_edges(130, 613), 141, width, backend.device_type, update_edges=update_edges)
    assert_matches_oracle(*case)


@pytest.mark.parametrize(("width", "training"), [(7, True), (16, False), (70, True), (261, False)])
def test_edge_states_in_the_given_order(backend, width, training):
    layer, *inputs = make_case(random_edges(130, 613), 141, width, backend.device_type, reorder=False)
    assert_matches_oracle(layer.train(training), *inputs)


@pytest.mark.parametrize("width", [7, 70])
def test_inference_gives_what_evaluation_with_gradients_does(backend, width):
    layer, *inputs = make_case(random_edges(50, 201), 50, width, backend.device_type)
    expected = layer.eval()(*inputs)
    with torch.no_grad():
        assert_identical(layer(*inputs), expected)


@pytest.mark.parametrize("width", [7, 70])
def test_evaluation_uses_the_running_statistics(backend, width):
    layer, *inputs = make_case(random_edges(50, 201), 50, width, backend.device_type)
    assert_matches_oracle(layer.eval(), *inputs)


@pytest.mark.parametrize("direction", ["in", "out"])
def test_hub_with_100_000_neighbours(backend, direction):
    leaves = torch.arange(100_001)
    star = torch.stack([leaves, torch.full_like(leaves, 77)])
    edge_index = torch.cat([star if direction == "in" else star.flip(0), random_edges(900, 700)], dim=1)
    assert_matches_oracle(*make_case(edge_index, 100_001, 3, backend.device_type), tolerance=1e-4)


@pytest.mark.parametrize("row_length", [1, 16, 64, 512, 1024])
def test_rows_that_end_where_tasks_do(backend, row_length):
    steps = torch.arange(2048)
    edge_index = torch.stack([steps % 5, 2 * (steps // row_length)])
    assert_matches_oracle(*make_case(edge_index, 4100, 5, backend.device_type))


@pytest.mark.parametrize("width", [7, 16, 64, 261])
def test_sums_computed_again_equal_those_kept(backend, width, monkeypatch):
    case = make_case(random_edges(130, 613), 141, width, backend.device_type)
    expected = run(*case)
    monkeypatch.setattr(gated, "_memory_of", lambda device: 0)
    assert_close(run(*case), expected, tolerance=1e-6)


@pytest.mark.parametrize(("memory", "n_saved"), [(2**30, 2), (2**16, 1)])
def test_large_edge_states_are_the_only_array_of_their_size_that_is_saved(monkeypatch, memory, n_saved):
    layer, nodes, edges, adjacency = make_case(random_edges(30, 400), 30, 8)
    monkeypatch.setattr(gated, "_memory_of", lambda device: memory)
    saved = layer(nodes, edges, adjacency)[1].grad_fn.saved_tensors
    assert sum(x is not None and x.numel() >= edges.numel() for x in saved) == n_saved


@pytest.mark.parametrize("update_edges", [True, False])
def test_a_second_backward_pass_gives_the_same(backend, update_edges):
    layer, *states, adjacency = make_case(
        random_edges(30, 90), 30, 8, backend.device_type, update_edges=update_edges
    )
    loss = sum(x.square().sum() for x in layer(*states, adjacency))
    first = torch.autograd.grad(loss, [*states, *layer.parameters()], retain_graph=True)
    doubled = [x.mul_(2) for x in first]
    assert_close([2 * x for x in torch.autograd.grad(loss, [*states, *layer.parameters()])], doubled, 1e-6)


@pytest.mark.parametrize("used", [0, 1])
def test_an_unused_result_has_no_gradient(backend, used):
    layer, *states, adjacency = make_case(random_edges(30, 90), 30, 8, backend.device_type)
    results = layer(*states, adjacency)
    cotangents = [torch.full_like(x, n == used) for n, x in enumerate(results)]
    expected = torch.autograd.grad(results, states, cotangents)
    assert_identical(torch.autograd.grad(layer(*states, adjacency)[used].sum(), states), expected)


def test_checkpointing_changes_nothing(device):
    layer, nodes, edges, adjacency = make_case(random_edges(30, 90), 30, 8, device)
    checkpointed = results_and_gradients(
        lambda *states: checkpoint(layer, *states, adjacency, use_reentrant=False), [nodes, edges]
    )
    assert_identical(checkpointed, run(layer, nodes, edges, adjacency)[:4])


def test_a_second_derivative_is_refused():
    layer, nodes, edges, adjacency = make_case(random_edges(5, 9), 5, 4)
    (slope,) = torch.autograd.grad(layer(nodes, edges, adjacency)[0].sum(), nodes, create_graph=True)
    with pytest.raises(RuntimeError, match="first derivatives only"):
        (slope.square().sum() + nodes.sum()).backward()


@pytest.mark.parametrize("form", ["shared", "affine", "learnt values"])
@pytest.mark.parametrize(
    ("n_edges", "width", "training", "update_edges"),
    [(1300, 7, True, True), (613, 100, False, True), (200, 16, True, True), (90, 7, True, False)]
    + [(n_edges, 3, False, True) for n_edges in (0, 1, 2)],
)
def test_short_forms_equal_the_states_spelt_out(backend, form, n_edges, width, training, update_edges):
    layer, nodes, edges, adjacency = make_case(
        random_edges(30, n_edges), 33, width, backend.device_type, update_edges=update_edges
    )
    rows = torch.randn(1 if form == "shared" else 2, width).to(edges).requires_grad_()
    values = None if form == "shared" else torch.randn(n_edges).to(edges)
    inputs = [nodes, rows, *layer.train(training).parameters()]
    if form == "learnt values":
        inputs.append(values.requires_grad_())
    states = rows.expand(n_edges, -1) if values is None else rows[0] + values[:, None] * rows[1]
    expected = results_and_gradients(lambda *_: layer(nodes, states, adjacency), inputs)
    assert_close(
        results_and_gradients(lambda *_: layer(nodes, rows, adjacency, values), inputs), expected, 1e-4
    )


def test_gates_are_accurate_over_their_whole_range(backend):
    # Each node hears a one through the gate under test, and a zero through a gate that is fully open.
    states = torch.linspace(-90, 90, 1001)
    targets = torch.arange(len(states)).repeat_interleave(2)
    edge_index = torch.stack([torch.arange(len(targets)) % 2, targets])
    layer, nodes, _, adjacency = make_case(
        edge_index, len(states), 1, backend.device_type, update_edges=False
    )
    layer.reset_parameters()
    layer.node_weight.data[:, 0] = torch.tensor([0, 1])
    nodes = (torch.arange(len(states)) == 0)[:, None].to(nodes)
    edges = torch.stack([states, torch.full_like(states, torch.inf)], 1).view(-1, 1).to(nodes)
    heard = layer.eval()(nodes, edges, adjacency)[0].cpu()[1:, 0] * (1 + 1e-5) ** 0.5
    gates = states[1:].double().sigmoid()
    torch.testing.assert_close(heard.double(), gates / (gates + 1 + 1e-6), rtol=2e-6, atol=1e-9)


def test_no_edges(backend):
    assert_matches_oracle(*make_case(random_edges(9, 0), 9, 7, backend.device_type))


def test_no_nodes(backend):
    results = run(*make_case(random_edges(1, 0), 0, 7, backend.device_type))
    assert [result.abs().sum() for result in results] == [0] * 8


def test_a_batch_of_one_is_normalised_to_its_bias(backend):
    layer, nodes, edges, adjacency = make_case(random_edges(1, 1), 1, 7, backend.device_type)
    expected = nodes + layer.norm_bias[0].relu(), edges + layer.norm_bias[1].relu()
    torch.testing.assert_close(layer(nodes, edges, adjacency), expected)
    assert layer.running.isfinite().all()


def test_strided_broadcast_and_misaligned_inputs(backend):
    layer, nodes, edges, adjacency = make_case(random_edges(40, 150), 40, 8, backend.device_type)
    assert_matches_oracle(layer, nodes.T.contiguous().T, edges[:, :1].expand(150, 8), adjacency)
    shifted = torch.cat([edges.new_zeros(1), edges.flatten()])[1:].view_as(edges)
    assert_matches_oracle(layer, nodes.repeat(1, 2)[:, ::2], shifted, adjacency)


def test_variance_survives_a_large_mean(backend):
    layer, nodes, edges, adjacency = make_case(random_edges(300, 900), 300, 4, backend.device_type)
    assert_matches_oracle(layer, nodes + 300, edges, adjacency, tolerance=2e-3)


def test_saturated_gates(backend):
    layer, nodes, edges, adjacency = make_case(random_edges(30, 400), 30, 16, backend.device_type)
    assert_matches_oracle(layer, nodes, edges * 200, adjacency, tolerance=1e-4)


def test_nan_is_not_hidden(backend):
    layer, nodes, edges, adjacency = make_case(random_edges(30, 90), 30, 4, backend.device_type)
    edges.data[5, 2] = torch.nan
    new_nodes, new_edges = layer.eval()(nodes, edges, adjacency)
    assert new_nodes.isnan().nonzero().tolist() == [[adjacency.edge_index[1, 5], 2]]
    assert new_edges.isnan().any(1).nonzero().tolist() == [[5]]


def test_tf32_is_close(backend, tf32):
    layer, *inputs = make_case(random_edges(90, 300), 90, 64, backend.device_type)
    layer.norm_bias.data += 9  # Rounding must not move a sum across the rectifier's kink.
    assert_matches_oracle(layer, *inputs, tolerance=2e-3)


@pytest.mark.parametrize("width", [16, 19])
def test_threads_do_not_change_a_bit(backend, width):
    if backend.name == "cuda-host":
        pytest.skip("the host's BLAS stands in for cuBLAS, and it does depend on the threads")
    layer, *inputs = make_case(random_edges(4200, 5000), 4200, width, backend.device_type)
    with limit_threads(1):
        expected = run(layer, *inputs)
    with limit_threads(3):
        assert_identical(run(layer, *inputs), expected)


def test_autocast_keeps_float32_arithmetic(backend):
    layer, nodes, edges, adjacency = make_case(random_edges(30, 90), 30, 8, backend.device_type)
    expected = run(layer, nodes, edges, adjacency)
    with torch.autocast(backend.device_type, torch.bfloat16):
        assert_identical(run(layer, nodes, edges, adjacency), expected)
        assert layer(nodes.bfloat16(), edges, adjacency)[0].dtype == torch.bfloat16


@pytest.mark.parametrize("update_edges", [True, False])
def test_compiles_to_one_graph(device, update_edges):
    layer, *inputs = make_case(random_edges(30, 90), 30, 7, device, update_edges=update_edges)
    twin = copy.deepcopy(layer)
    compiled = torch.compile(twin, fullgraph=True, dynamic=True)
    assert_close([*run(compiled, *inputs), twin.running], [*run(layer, *inputs), layer.running])


def test_an_affine_state_compiles_to_one_graph(device):
    layer, nodes, edges, adjacency = make_case(random_edges(30, 90), 30, 7, device)
    inputs, rest = [nodes, edges[:2]], (adjacency, edges.detach()[:, 0])
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    assert_close(*(results_and_gradients(lambda *x, f=f: f(*x, *rest), inputs) for f in (compiled, layer)))


def test_training_follows_the_oracle(backend):
    layer, nodes, edges, adjacency = make_case(random_edges(40, 160), 40, 8, backend.device_type)

    def losses(forward, weights):
        optimizer = torch.optim.SGD(weights, lr=0.1)
        for _ in range(15):
            optimizer.zero_grad()
            loss = sum((states - 1).square().mean() for states in forward())
            loss.backward()
            optimizer.step()
            yield loss.item()

    twins = in_float64([nodes, edges, *layer.parameters()])
    edge_index = adjacency.edge_index.cpu()
    expected = list(losses(lambda: oracles.gated_layer(*twins[:2], edge_index, *twins[2:]), twins[2:]))
    assert list(losses(lambda: layer(nodes, edges, adjacency), layer.parameters())) == pytest.approx(
        expected, rel=1e-4
    )
    assert expected[-1] < expected[0]


def test_bad_input_is_named():
    layer, nodes, edges, adjacency = make_case(random_edges(5, 9), 5, 4)
    with pytest.raises(ValueError, match=r"nodes must have the shape \(5, 4\)"):
        layer(nodes[:4], edges, adjacency)
    with pytest.raises(ValueError, match=r"edges must have the shape \(9, 4\)"):
        layer(nodes, edges[:, :3], adjacency)
    with pytest.raises(ValueError, match=r"edges must have the shape \(2, 4\)"):
        layer(nodes, edges, adjacency, edges[:, 0])
    with pytest.raises(ValueError, match=r"edge_values must have the shape \(9,\)"):
        layer(nodes, edges[:2], adjacency, edges[0])
    with pytest.raises(TypeError, match="float64"):
        layer(nodes.double(), edges, adjacency)
    with pytest.raises(TypeError, match="Adjacency"):
        layer(nodes, edges, adjacency.edge_index)
    with pytest.raises(ValueError, match="adjacency on meta"):
        layer(nodes, edges, adjacency.to("meta"))
    with pytest.raises(ValueError, match="dim"):
        fastrel.nn.GatedLayer(0)
