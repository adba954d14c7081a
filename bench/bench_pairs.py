"""A whole MMDCB sweep beside PyTorch's membership gradient alone, and whole fits."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

import fastrel
from bench.graphs import load_graph
from bench.machine import floor_seconds
from fastrel._backends import limit_threads
from fastrel._backends.dispatch import find_backend
from fastrel.models.mixed.start import default_model, start_state
from fastrel.models.sbm.communities import find_communities
from fastrel.ops.pairs import Estimator, PairKernel

N_SWEEPS, N_PARTNERS = 10, 32
PEERS = ["eager", "compile"]
large = pytest.mark.large


def membership_gradient(memberships, corrections, strengths, partners, linked, weights):
    """Σ_b weight × (z_abk - π_ak), for partners that are already drawn."""
    flat = partners.reshape(-1)
    others = memberships.index_select(0, flat).view(*partners.shape, -1)
    odds = (corrections[:, None] + corrections.index_select(0, flat).view(partners.shape)).exp()[..., None]
    base, inside = odds / (1 + odds), odds * strengths.exp()
    link = base + others * (inside / (1 + inside) - base)
    joint = memberships[:, None] * torch.where(linked[..., None], link, 1 - link)
    return (weights[..., None] * (joint / joint.sum(-1, keepdim=True) - memberships[:, None])).sum(1)


def torch_sweeps(contender, n_nodes, n_groups, device):
    torch.compiler.reset()
    generator = torch.Generator(device).manual_seed(0)
    options = {"generator": generator, "device": device}
    inputs = (
        torch.randn(n_nodes, n_groups, **options).softmax(1),
        torch.randn(n_nodes, **options) - 5,
        torch.rand(n_groups, **options) + 6,
        torch.randint(n_nodes, (n_nodes, N_PARTNERS), **options),
        torch.rand(n_nodes, N_PARTNERS, **options) < 1 / 3,
        torch.rand(n_nodes, N_PARTNERS, **options),
    )
    gradient = (
        torch.compile(membership_gradient, dynamic=False) if contender == "compile" else membership_gradient
    )

    def run():
        for _ in range(N_SWEEPS):
            result = gradient(*inputs)
        return result[0, 0].item()

    return run


def planted(n_nodes, n_groups, degrees):
    """Sixteen links, and so sixteen other nodes, make the peers' 32 partners. The order is random."""
    graph, labels = fastrel.datasets.planted_partition(n_nodes, n_groups, mean_degree=16.3, mixing=0.2)
    if degrees == "uniform":
        return graph.adjacency(), labels
    # As many links, as often inside a group, with degrees that follow a power law of exponent 2.5.
    rng = np.random.default_rng(0)
    first, second = (rng.random((2, 2 * graph.n_edges)) ** 3 * (n_nodes - n_groups)).astype(int)
    second += (first % n_groups - second % n_groups) * (rng.random(len(first)) > 0.2)
    links = fastrel.Graph(np.column_stack([first, second]), nodes=np.arange(n_nodes)).links
    order = rng.permutation(n_nodes)
    graph = fastrel.Graph(rng.permutation(links)[: graph.n_edges], nodes=order)
    return graph.adjacency(), order % n_groups


def our_sweeps(adjacency, labels, device, *, sparse=False, batch_size=None):
    """The run, and the bytes of scratch memory that the kernel already holds for it."""
    model = default_model("degree-corrected", int(labels.max()) + 1, adjacency, "cir" if sparse else None)
    start = start_state(model, adjacency, labels)
    kernel = PairKernel(adjacency, model, Estimator(batch_size=batch_size), start, 0, device)
    sizes = np.tile([2.0, 0.5], (N_SWEEPS * kernel.n_batches, 1))
    scratch = sum(x.nbytes for name, x in kernel._arrays.items() if name.startswith(("next", "part", "fold")))
    return lambda: kernel.steps("cir", sizes, add_to_sums=True), scratch


def compare(measure, contender, n_nodes, n_groups, device, degrees="uniform", n_threads=1, batch_size=None):
    is_peer = contender in PEERS
    if not is_peer and not find_backend(contender):
        pytest.skip(f"the {contender} back end is not usable here")
    case = f"{N_SWEEPS} sweeps, N={n_nodes:,}, K={n_groups}, {degrees}, {n_threads} thread(s)"
    case += f", batches of {batch_size}" * bool(batch_size)
    with limit_threads(n_threads), nullcontext() if is_peer else fastrel.use_backend(contender):
        if is_peer:
            run, scratch = torch_sweeps(contender, n_nodes, n_groups, device), 0
        else:
            adjacency, labels = planted(n_nodes, n_groups, degrees)
            assert 1.5 * adjacency.nnz / n_nodes + 8 >= N_PARTNERS
            run, scratch = our_sweeps(adjacency, labels, device, batch_size=batch_size)
        # A row is read and written, and so is its running sum. A partner takes 16 operations a community.
        cells = N_SWEEPS * n_nodes * n_groups
        floor = floor_seconds(device, 16 * cells, 16 * N_PARTNERS * cells)
        rounds = {"eager": 1, "numba": 2, "compile": 3}.get(contender, 8)
        measure(
            case, contender, run, peer=is_peer, floor=floor, memory=-scratch, rounds=rounds, device=device
        )


@pytest.mark.parametrize(
    "contender",
    ["cpp", "compile", *(pytest.param(name, marks=large) for name in ("cpp-avx2", "numba", "eager"))],
)
@pytest.mark.parametrize("n_groups", [64, *(pytest.param(count, marks=large) for count in (32, 100, 256))])
def test_sweep_cpu(measure, contender, n_groups):
    compare(measure, contender, 12_000, n_groups, "cpu")


@pytest.mark.parametrize(
    ("contender", "options"),
    [
        ("cpp", {"n_threads": 2}),
        ("cpp", {"degrees": "heavy-tailed"}),
        ("cpp", {"batch_size": 64}),
        pytest.param("numba", {"batch_size": 64}, marks=large),
        *(pytest.param(contender, {"n_nodes": 100_000}, marks=large) for contender in ("cpp", "compile")),
    ],
    ids=str,
)
def test_sweep_variants(measure, contender, options):
    compare(measure, contender, **{"n_nodes": 12_000, "n_groups": 64, "device": "cpu"} | options)


@pytest.mark.gpu
@pytest.mark.parametrize("contender", ["cuda", "compile"])
@pytest.mark.parametrize("n_nodes", [12_000, pytest.param(1_000_000, marks=large)])
def test_sweep_gpu(measure, contender, n_nodes):
    compare(measure, contender, n_nodes, 64, "cuda")


@large
@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu, id="gpu")])
@pytest.mark.parametrize("n_groups", [64, 10_000])
def test_sparse_rows(measure, data_dir, n_groups, where):
    """Each from a fit's start, and with its order of the nodes."""
    graph, _ = load_graph("com-dblp")
    labels = find_communities(graph.adjacency(), n_groups)
    order = np.argsort(labels, kind="stable")
    with limit_threads(1):
        run, _ = our_sweeps(graph.adjacency(order=order), labels[order], where, sparse=n_groups > 64)
        measure(f"{N_SWEEPS} sweeps, com-dblp, {where}", f"K={n_groups:,}", run, rounds=2, device=where)


@pytest.mark.parametrize(
    ("where", "n_threads"), [("cpu", 1), ("cpu", 2), pytest.param("cuda", 1, marks=pytest.mark.gpu, id="gpu")]
)
@pytest.mark.parametrize(
    "name", ["football", *(pytest.param(name, marks=large) for name in ("netscience", "ca-hepph"))]
)
def test_fit(measure, data_dir, name, where, n_threads):
    graph, _ = load_graph(name)
    model = fastrel.MMDCB(None if name == "football" else 50, device=where, n_threads=n_threads)
    measure(f"MMDCB fit, {name}", f"{where}, {n_threads} thread(s)", lambda: model.fit(graph), rounds=2)
