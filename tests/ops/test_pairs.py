import numpy as np
import pytest
from scipy import stats

import fastrel
from fastrel._backends import limit_threads
from fastrel._backends.numba.pairs_random import noncentral_gamma, philox
from fastrel.ops import pairs
from fastrel.ops.pairs import LIKELIHOODS, STEPPERS, Estimator
from fastrel.sampling.methods import EVERY_PAIR
from tests.pair_oracles import estimate, exact_gradient, kernel_for, random_problem


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize(("n_nodes", "n_groups"), [(2, 1), (150, 3), (37, 64), (70, 70), (21, 200), (9, 260)])
def test_gradient_over_every_pair_is_autograds(backend, likelihood, n_nodes, n_groups):
    model, adjacency, state = random_problem(likelihood, n_nodes, n_groups)
    exact = np.concatenate(exact_gradient(model, adjacency, state), axis=None)
    found = estimate(kernel_for(model, adjacency, state, EVERY_PAIR), state)
    np.testing.assert_allclose(found, exact, rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize(
    ("likelihood", "n_groups", "stepper", "n_nodes", "batch_size"),
    [
        *(
            (*model, stepper, 70, None)
            for model in zip(LIKELIHOODS, (70, 33, 5), strict=True)
            for stepper in STEPPERS
        ),
        ("degree-corrected", 64, "cir", 71, None),
        ("degree-corrected", 130, "cir", 30, None),
        ("assortative", 260, "cir", 20, None),
        ("degree-corrected", 4, "cir", 600, 2),  # parts enough for several folds
    ],
)
def test_back_ends_take_the_same_steps(backend, likelihood, n_groups, stepper, n_nodes, batch_size):
    def run():
        kernel = kernel_for(
            *random_problem(likelihood, n_nodes, n_groups), Estimator(8, 6, batch_size), key=2**62 + 3
        )
        trace = kernel.steps(stepper, np.tile([0.3, 0.2], (3, 1)), add_to_sums=True)
        return trace, *kernel.state(), *kernel.take_sums()

    found = run()
    with fastrel.use_backend("numba" if backend.family != "numba" else fastrel.backends()[0]):
        expected = run()
    np.testing.assert_allclose(found[1].sum(1), 1, rtol=1e-5)
    for ours, theirs in zip(found, expected, strict=True):
        # Rounding can turn a rare accept-or-reject, and with it one row.
        assert np.isclose(ours, theirs, rtol=5e-3, atol=1e-3).mean() > 0.97


@pytest.mark.parametrize(
    ("likelihood", "n_groups"), [("degree-corrected", 20), ("assortative", 40), ("degree-corrected", 100)]
)
def test_a_gpus_separate_passes_equal_its_single_one(backend, monkeypatch, likelihood, n_groups):
    if backend.family != "cuda":
        pytest.skip("only the CUDA code has both")
    # Parts as long as a large graph's, and a last one that leaves some of a warp's lanes without a node.
    layout = pairs.layout
    monkeypatch.setattr(pairs, "layout", lambda *arguments: (layout(*arguments)[0], 6))

    def run():
        kernel = kernel_for(*random_problem(likelihood, 135, n_groups), Estimator())
        return "listed" in kernel._arrays, *kernel.gradient(), kernel.steps("cir", [[0.3, 0.2]] * 2)

    is_separate, *found = run()
    monkeypatch.setattr(pairs, "_MAX_LISTED_WIDTH", 0)
    is_also_separate, *expected = run()
    assert is_separate and not is_also_separate
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("batch_size", [None, 64])
def test_threads_change_no_bit(backend, batch_size):
    def run(count):
        with limit_threads(count):
            kernel = kernel_for(*random_problem("degree-corrected", 200, 5), Estimator(8, 6, batch_size))
            return kernel.steps("cir", np.tile([1.0, 0.5], (3, 1))), *kernel.state()

    for one, three in zip(run(1), run(3), strict=True):
        np.testing.assert_array_equal(one, three)


def test_a_batch_moves_only_its_own_nodes(backend):
    model, adjacency, state = random_problem("degree-corrected", 128, 4)
    kernel = kernel_for(model, adjacency, state, Estimator(batch_size=32))
    before = kernel.state()
    kernel.steps("cir", [1.0, 0.5], add_to_sums=True)
    after = kernel.state()
    moved = after.corrections != before.corrections
    assert moved.sum() == 32
    np.testing.assert_array_equal((after.memberships != before.memberships).any(1), moved)
    np.testing.assert_allclose(kernel.take_sums()[0].sum(1), moved, rtol=1e-5)


@pytest.mark.parametrize(("shape", "rate"), [(0.05, 0.0), (0.05, 0.7), (0.3, 40.0), (25.0, 3.0)])
def test_cir_draw_is_a_noncentral_chi_square(shape, rate):
    waits = np.random.default_rng(0).exponential(size=5000) - rate
    draws = [noncentral_gamma(shape, wait, 1, 0, node, 0) for node, wait in enumerate(waits)]
    assert stats.kstest(2 * np.array(draws), stats.ncx2(2 * shape, 2 * rate).cdf).pvalue > 0.01


def test_philox_gives_the_published_answers():
    assert philox(0, 0, 0, 0, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    found = philox(0x299F31D0_A4093822, 0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344)
    assert found == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


def test_a_state_of_the_wrong_shape_is_refused():
    model, adjacency, state = random_problem("assortative", 10, 3)
    with pytest.raises(ValueError, match=r"memberships must have the shape \(10, 3\)"):
        kernel_for(model, adjacency, state._replace(memberships=state.memberships[:9]))
