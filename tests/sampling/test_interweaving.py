"""The exact moves, on a graph of 16 nodes."""

from dataclasses import replace

import numpy as np
import pytest

from fastrel.models.mixed.links import link_probabilities
from fastrel.models.mixed.start import default_model, start_state
from fastrel.sampling.interweaving import JOINT_MOVES, InterweavingSampler, Parameters
from fastrel.sampling.likelihood import Observed, log_likelihood
from fastrel.sampling.methods import METHODS
from tests.exact_sampler import exact_probabilities, sampled_probabilities, two_groups
from tests.pair_oracles import random_problem

ADJACENCY, LABELS = two_groups()
MODEL = replace(default_model("degree-corrected", 2, ADJACENCY), strength_prior=3.0)


def sampler_of(model, adjacency, state):
    rng = np.random.default_rng(0)
    return InterweavingSampler(METHODS["cir"].start(adjacency, model, state, rng), adjacency, rng)


def test_the_likelihood_is_that_of_all_pairs():
    model, adjacency, state = random_problem("degree-corrected", 70, 4)
    pairs, linked = np.column_stack(np.triu_indices(70, 1)), adjacency.toarray().astype(np.uint8)
    chances = link_probabilities(model, state, pairs)
    observed = Observed(linked, np.ascontiguousarray(state.memberships.T, np.float32))
    found = log_likelihood(observed, state.corrections.astype(float), state.strengths[0].astype(float))
    assert found == pytest.approx(np.log(np.where(linked[*pairs.T], chances, 1 - chances)).sum(), rel=1e-4)


@pytest.mark.parametrize("move", JOINT_MOVES)
def test_a_joint_move_is_reversible_and_knows_its_jacobian(move):
    def moved(values, step):
        found, log_jacobian = move(Parameters(*np.split(values, [5, 8])), step)
        return np.concatenate(found), log_jacobian

    values = np.random.default_rng(0).normal(size=10)
    there, log_jacobian = moved(values, 0.3)
    np.testing.assert_allclose(moved(there, -0.3)[0], values)
    jacobian = np.array([moved(values + nudge, 0.3)[0] - there for nudge in 1e-6 * np.eye(10)]) / 1e-6
    assert np.linalg.slogdet(jacobian)[1] == pytest.approx(log_jacobian, abs=1e-4)


def test_without_a_likelihood_the_moves_draw_the_prior():
    """A single node has no pair."""
    adjacency, model = ADJACENCY[:1, :1], replace(MODEL, mean_prior=1.0)
    sampler = sampler_of(model, adjacency, start_state(model, adjacency, LABELS[:1]))
    observed = Observed(np.zeros((1, 1), np.uint8), np.full((2, 1), 0.5, np.float32))
    at, draws = Parameters(np.zeros(1), np.ones(2), np.zeros(2)), []
    for _ in range(6000):
        at = sampler.move(observed, at)
        draws.append(np.concatenate(at))
    spreads = np.sqrt(np.mean(np.square(draws), axis=0))
    np.testing.assert_allclose(spreads, [np.sqrt(1 + np.exp(0.5)), 3, 3, 1, 0.5], rtol=0.1)


def test_the_sampler_agrees_with_gibbs():
    sampler = sampler_of(MODEL, ADJACENCY, start_state(MODEL, ADJACENCY, LABELS))
    errors = sampled_probabilities(sampler, 1000, 10) - exact_probabilities(MODEL, ADJACENCY, 15_000)
    assert np.abs(errors).mean() < 0.025
