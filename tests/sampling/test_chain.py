import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fastrel.models.mixed.links import link_probabilities
from fastrel.ops.pairs import LIKELIHOODS
from fastrel.sampling.alignment import aligned, reordered
from fastrel.sampling.chain import ChainLength, is_rising, run_chain
from fastrel.sampling.diagnostics import diagnose
from fastrel.sampling.methods import METHODS
from tests.pair_oracles import random_problem, sparse_problem


def test_burn_in_ends_on_a_plateau_and_not_before():
    noise = np.random.default_rng(0).normal(size=200)
    trace = -1000 - 500 * np.exp(-np.arange(200) / 20) + noise
    assert is_rising(trace[:40])
    assert not is_rising(trace)


@pytest.mark.parametrize("name", ["sgrld", "rld"])
def test_windows_hold_the_mean_of_their_sweeps(name):
    model, adjacency, state = random_problem("degree-corrected", 30, 3)
    averaged, watched = (
        METHODS[name].start(adjacency, model, state, np.random.default_rng(0)) for _ in range(2)
    )
    chain = run_chain(averaged, ChainLength(3, 2, 2))
    watched.advance(3, averaging=False)
    states = []
    for _ in range(6):
        watched.advance(1, averaging=True)
        states.append(watched.state())
    assert chain.trace.shape == (5, 5)
    for window, sample in zip(chain.windows, states[:2], strict=True):
        np.testing.assert_allclose(window.memberships, sample.memberships, atol=1e-6)
    mean = watched.take_average()
    np.testing.assert_allclose(mean.memberships, np.mean([x.memberships for x in states], 0), atol=1e-6)
    np.testing.assert_allclose(
        np.exp(mean.corrections), np.exp([x.corrections for x in states]).mean(0), rtol=1e-5
    )


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_alignment_undoes_a_renumbering_that_changes_no_probability(likelihood):
    model, _, state = random_problem(likelihood, 40, 5)
    switched, pairs = reordered(state, np.array([3, 0, 4, 2, 1])), np.arange(40).reshape(-1, 2)
    np.testing.assert_allclose(*(link_probabilities(model, x, pairs) for x in (state, switched)))
    for ours, theirs in zip(aligned([state, switched])[1], state, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_sparse_rows_are_aligned_though_most_communities_are_empty():
    _, _, state = sparse_problem("degree-corrected", 200, 100)
    found = aligned([state, reordered(state, np.random.default_rng(0).permutation(100))])[1]
    assert (found.memberships != state.memberships).nnz == 0
    np.testing.assert_array_equal(np.sort(found.strengths), np.sort(state.strengths))


@pytest.mark.parametrize("n_chains", [1, 4])
def test_diagnostics_see_memory_and_disagreement(n_chains):
    pytest.importorskip("arviz_stats")
    size = 8000
    noise = np.random.default_rng(0).normal(size=size)
    chains, sweeps = np.divmod(np.arange(size), size // n_chains)
    quantities = {
        "white": noise + 50 * (sweeps < 11),
        "sticky": lfilter([1], [1, -0.9], noise),
        "apart": noise + 3 * (np.arange(size) < size / 2),
    }
    table = diagnose(pd.DataFrame({"chain": chains, "sweep": sweeps, "burn_in": sweeps < 11} | quantities))
    assert table.loc["white", "mean"] == pytest.approx(0, abs=0.04)
    assert table.loc["white", "r_hat"] < 1.01 < 1.3 < table.loc["apart", "r_hat"]
    assert table.loc["white", "ess"] == pytest.approx(size, rel=0.2)
    assert table.loc["sticky", "ess"] == pytest.approx(size * 0.1 / 1.9, rel=0.3)
