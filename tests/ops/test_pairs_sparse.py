"""The node-pair kernel on sparse rows, against autograd and against dense rows."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import fastrel
from fastrel._backends import limit_threads
from fastrel.ops.pairs import Blockmodel, Estimator, State
from fastrel.ops.pairs_rows import leading_groups, to_slots
from fastrel.sampling.methods import EVERY_PAIR
from tests.pair_oracles import as_dense, exact_gradient, kernel_for, sparse_problem

each_likelihood = pytest.mark.parametrize("likelihood", ["degree-corrected", "assortative"])


@each_likelihood
def test_gradient_over_every_pair_is_autograds(backend, likelihood):
    model, adjacency, state = problem = sparse_problem(likelihood, 70, 150)
    found, rows = kernel_for(*problem, EVERY_PAIR).gradient(), state.memberships
    held = np.arange(32) < np.diff(rows.indptr)[:, None]
    counts, rates = (np.zeros(rows.shape) for _ in range(2))
    counts[rows.nonzero()], rates[rows.nonzero()] = found.counts[:, :32][held], found.rates[:, :32][held]
    by_log_phi = counts - rows.toarray() * (counts.sum(1, keepdims=True) + rates)
    parts = found.trace[0], by_log_phi, found.corrections, found.strengths, found.degree_prior
    for ours, exact in zip(parts, exact_gradient(*as_dense(model, adjacency, state)), strict=True):
        np.testing.assert_allclose(ours, exact, rtol=2e-4, atol=2e-4)


@each_likelihood
def test_a_step_moves_all_but_the_memberships_as_on_dense_rows(backend, likelihood):
    problem = sparse_problem(likelihood, 70, 150)
    sparse, dense = kernel_for(*problem), kernel_for(*as_dense(*problem))
    np.testing.assert_allclose(*(kernel.steps("cir", [1.0, 0.5]) for kernel in (sparse, dense)), rtol=1e-4)
    for ours, theirs in zip(sparse.state()[1:], dense.state()[1:], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


@each_likelihood
@pytest.mark.parametrize("batch_size", [None, 64])
def test_back_ends_take_the_same_steps(backend, likelihood, batch_size):
    def run():
        kernel = kernel_for(*sparse_problem(likelihood, 128, 256), Estimator(8, 6, batch_size), key=2**62 + 3)
        trace = kernel.steps("cir", np.tile([1.0, 0.2], (3, 1)), add_to_sums=True)
        return kernel.read("memberships").toarray(), kernel.take_sums()[0].toarray(), trace

    found = run()
    np.testing.assert_allclose(found[0].sum(1), 1, rtol=1e-5)
    if batch_size and backend.family == "cuda":  # its parts are smaller, and so its batches differ
        return np.testing.assert_allclose(found[1].sum(), 3 * 64, rtol=1e-5)
    with fastrel.use_backend("numba" if backend.family != "numba" else "cpp"):
        expected = run()
    for ours, theirs in zip(found, expected, strict=True):
        # Rounding can turn a rare accept-or-reject, and with it one row.
        assert np.isclose(ours, theirs, rtol=5e-3, atol=1e-3).all(axis=1).mean() > 0.9


def test_threads_change_no_bit(backend):
    def run(count):
        with limit_threads(count):
            kernel = kernel_for(*sparse_problem("degree-corrected", 200, 100))
            return kernel.steps("cir", np.tile([1.0, 0.5], (2, 1)), add_to_sums=True), kernel.snapshot()[
                "arrays"
            ]

    np.testing.assert_equal(run(1), run(3))


def test_communities_are_joined_and_left_as_on_dense_rows(device):
    # Each node starts in the first community, and has no link to hold it there.
    n_nodes, n_groups = 20_000, 100
    model = Blockmodel("assortative", n_groups, 0.2 / n_groups, 1.0, n_slots=32)
    memberships = sp.csr_array(np.eye(n_groups)[np.zeros(n_nodes, int)])
    state = State(memberships, np.zeros(n_nodes), np.full((1, n_groups), -25.0), np.zeros(2))
    problem, found = (model, sp.csr_array((n_nodes, n_nodes)), state), []
    for rows in (problem, as_dense(*problem)):
        kernel = kernel_for(*rows, device=device)
        kernel.steps("cir", np.tile([0.3, 0.0], (3, 1)))
        found.append(sp.csr_array(kernel.read("memberships")).toarray())
    for measure in (lambda x: x[:, 0], lambda x: (x > 0.01).sum(1), lambda x: x[:, 50:].sum(1)):
        assert measure(found[0]).mean() == pytest.approx(measure(found[1]).mean(), rel=0.05)
    assert found[0][:, 0].mean() < 0.9


def test_a_full_row_of_sums_keeps_the_largest_and_loses_no_share(backend):
    model, adjacency, state = sparse_problem("degree-corrected", 70, 150)
    kernel = kernel_for(model, adjacency, state._replace(strengths=state.strengths + 4), EVERY_PAIR)
    kernel.steps("cir", [0.001, 0.0], add_to_sums=True)
    sums, hub = kernel.take_sums()[0], state.memberships[[0]].toarray()[0]
    np.testing.assert_allclose(sums.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(sums[[0]].toarray()[0, :-1], hub, atol=0.005)
    assert sums[[69]].toarray()[0, -1] == pytest.approx(1)  # without links, all is the rest


def test_the_leading_community_is_found_in_arrays_and_in_tensors():
    memberships = sparse_problem("assortative", 50, 100)[2].memberships
    rows = to_slots(memberships, 32)
    for xp in (np, torch):
        assert leading_groups(xp.asarray(rows), xp).tolist() == memberships.argmax(axis=1).tolist()


def test_what_sparse_rows_cannot_do_is_refused():
    model, adjacency, state = sparse_problem("assortative", 40, 100)
    with pytest.raises(ValueError, match="only the stepper 'cir'"):
        kernel_for(model, adjacency, state).steps("sgld", [0.1, 0.1])
    with pytest.raises(ValueError, match="in 100 communities, but a row has only 32 slots"):
        kernel_for(model, adjacency, state._replace(memberships=np.full((40, 100), 0.01)))
    for change in ({"n_slots": 20}, {"n_slots": 64}, {"likelihood": "full"}, {"alpha": 0.1}):
        with pytest.raises(ValueError, match=r"n_slots must be|sparse rows need"):
            replace(model, **change)
