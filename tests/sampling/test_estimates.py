"""What holds of the kernel's gradients and steps on average."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy import stats

from fastrel.ops.pairs import LIKELIHOODS, Blockmodel, Estimator, State
from fastrel.sampling.methods import EVERY_PAIR
from tests.pair_oracles import estimate, exact_gradient, kernel_for, random_problem


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("batch_size", [None, 16])
def test_minibatch_gradient_has_the_exact_mean(device, likelihood, batch_size):
    model, adjacency, state = random_problem(likelihood, 64, 3)
    kernel = kernel_for(model, adjacency, state, Estimator(8, 6, batch_size), device=device)
    assert kernel.n_batches == (4 if batch_size else 1)
    draws = np.array([estimate(kernel, state) for _ in range(2000)])
    errors = draws.mean(0) - np.concatenate(exact_gradient(model, adjacency, state), axis=None)
    standard_errors = draws.std(0) / len(draws) ** 0.5
    assert standard_errors[0] > 0.01  # the estimate is a sample
    assert (np.abs(errors) < 4.5 * standard_errors + 2e-4).all()


def test_control_variate_makes_a_sparse_graphs_rates_nearly_exact(device):
    # Alone, four samples would miss most of forty communities, and overstate the rest tenfold.
    n_nodes, n_groups = 2000, 40
    memberships = np.eye(n_groups)[np.arange(n_nodes) % n_groups]
    corrections = np.random.default_rng(0).normal(-5, 0.5, n_nodes)
    state = State(memberships, corrections, np.full((1, n_groups), 6.0), np.zeros(2))
    problem = Blockmodel("degree-corrected", n_groups, 0.1, 10.0), sp.csr_array((n_nodes, n_nodes)), state
    exact, sampled = (
        kernel_for(*problem, pairs, device=device).gradient().rates for pairs in (EVERY_PAIR, Estimator())
    )
    assert np.abs(sampled - exact).mean() < 0.05


def test_cirs_running_mean_is_that_of_its_samples(device):
    # Pairs of nodes, in two of the communities. The ratio of their expected φ would be a tenth too flat.
    n_nodes, n_groups = 4000, 8
    nodes = np.arange(n_nodes)
    adjacency = sp.csr_array((np.ones(n_nodes), nodes ^ 1, np.arange(n_nodes + 1)))
    memberships = np.eye(n_groups)[nodes // 2 % 2]
    state = State(memberships, np.zeros(n_nodes), np.full((1, n_groups), -6.0), np.zeros(2))
    model = Blockmodel("assortative", n_groups, 0.025, 1.0, background=1e-7)
    kernel = kernel_for(model, adjacency, state, device=device)
    kernel.steps("cir", [3.0, 0.0], add_to_sums=True)
    samples, means = (x[memberships > 0] for x in (kernel.read("memberships"), kernel.take_sums()[0]))
    assert means.mean() == pytest.approx(samples.mean(), abs=0.015)
    assert means.std() < 0.6 * samples.std()


@pytest.mark.parametrize("alpha", [0.1, 2.0])
def test_without_evidence_cir_keeps_the_prior(device, alpha):
    # With B flat the graph says nothing of π, which must stay Dirichlet(α).
    n_nodes = 4000
    memberships = np.random.default_rng(0).dirichlet(np.full(4, alpha), n_nodes)
    state = State(memberships, np.zeros(n_nodes), np.full((4, 4), -25.0), np.zeros(2))
    kernel = kernel_for(
        Blockmodel("full", 4, alpha, 1.0), sp.csr_array((n_nodes, n_nodes)), state, device=device
    )
    kernel.steps("cir", np.tile([0.02, 0.0], (200, 1)))
    moved = kernel.read("memberships")[:, 0]
    assert abs(np.corrcoef(moved, memberships[:, 0])[0, 1]) < 0.4
    points = np.array([1e-4, 0.01, 0.1, 0.3, 0.6, 0.9])
    np.testing.assert_allclose(
        (moved[:, None] < points).mean(0), stats.beta.cdf(points, alpha, 3 * alpha), atol=0.025
    )
