import numpy as np
import pytest
import torch

from fastrel.models.mixed.links import link_probabilities
from fastrel.models.mixed.simulation import draw_links
from fastrel.models.mixed.totals import expected_links, matched
from fastrel.ops.pairs import LIKELIHOODS
from tests.pair_oracles import as_dense, pair_probabilities, random_problem, sparse_problem


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_probabilities_and_their_sum_are_the_oracles(likelihood):
    model, _, state = random_problem(likelihood, 300, 6)
    first, second = np.triu_indices(300, 1)
    parts = (
        state.memberships[first],
        state.memberships[second],
        state.corrections[first] + state.corrections[second],
        state.strengths,
    )
    exact = pair_probabilities(model, *map(torch.tensor, parts)).numpy()
    np.testing.assert_allclose(
        link_probabilities(model, state, np.column_stack([second, first])), exact, rtol=1e-5
    )
    assert expected_links(model, state) == pytest.approx(exact.sum(), rel=0.002)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_the_sum_across_sides_leaves_out_the_pairs_within(likelihood):
    model, _, state = random_problem(likelihood, 300, 6)
    sides, pairs = np.arange(300) % 3 // 2, np.column_stack(np.triu_indices(300, 1))
    exact = link_probabilities(model, state, pairs[np.not_equal(*sides[pairs].T)]).sum()
    assert expected_links(model, state, sides) == pytest.approx(exact, rel=0.002)


@pytest.mark.parametrize("likelihood", LIKELIHOODS[:2])
def test_a_sparse_row_stands_for_the_dense_one_with_its_rest_spread_evenly(likelihood):
    model, adjacency, state = sparse_problem(likelihood, 200, 100)
    listed = np.linspace(0, 1, 200)[:, None]
    state = state._replace(memberships=(state.memberships * listed).tocsr(), strengths=3 * state.strengths)
    dense_model, _, dense = as_dense(model, adjacency, state)
    dense = dense._replace(memberships=dense.memberships + (1 - listed) / 100)
    pairs = np.column_stack(np.triu_indices(200, 1))
    exact = link_probabilities(dense_model, dense, pairs)
    np.testing.assert_allclose(link_probabilities(model, state, pairs), exact, rtol=0.002)
    assert expected_links(model, state) == pytest.approx(exact.sum(), rel=0.002)


def test_matched_states_expect_the_given_links():
    model, _, state = random_problem("degree-corrected", 300, 6)
    target = expected_links(model, state) / 1.2
    assert expected_links(model, *matched(model, [state], target)) == pytest.approx(target, rel=0.002)


@pytest.mark.parametrize(
    ("problem", "likelihood"),
    [*((random_problem, name) for name in LIKELIHOODS), (sparse_problem, "degree-corrected")],
)
@pytest.mark.parametrize("strength", [0, 8])
def test_simulated_pairs_link_at_their_probabilities(problem, likelihood, strength):
    model, _, state = problem(likelihood, 120, 100 if problem is sparse_problem else 4)
    state, rng = state._replace(strengths=state.strengths + strength), np.random.default_rng(0)
    if problem is sparse_problem:
        state = state._replace(memberships=0.7 * state.memberships)
    pairs, counts = np.triu_indices(120, 1), np.zeros((120, 120))
    for _ in range(20):
        counts[*draw_links(model, state, rng).T] += 1 / 20
    chances = link_probabilities(model, state, np.column_stack(pairs))
    for quarter in np.array_split(np.argsort(chances), 4):
        assert counts[pairs][quarter].sum() == pytest.approx(chances[quarter].sum(), rel=0.04, abs=4)
