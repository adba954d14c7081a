from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp

from fastrel import datasets, metrics

GENERATORS = [datasets.planted_partition, datasets.chinese_restaurant, datasets.mixed_membership]


@pytest.mark.parametrize("generate", GENERATORS)
def test_the_seed_fixes_the_graph(generate):
    (graph, truth), (again, same_truth), (other, _) = (generate(random_state=seed) for seed in (1, 1, 2))
    assert np.array_equal(graph.links, again.links)
    assert np.array_equal(truth, same_truth)
    assert not np.array_equal(graph.links, other.links)
    assert (len(truth), graph.n_merged, graph.n_self_loops) == (graph.n_nodes, 0, 0)


@pytest.mark.parametrize("generate", GENERATORS)
@pytest.mark.parametrize(("n_nodes", "mean_degree"), [(400, 40), (100_000, 4)])
def test_mean_degree(generate, n_nodes, mean_degree):
    graph, _ = generate(n_nodes, mean_degree=mean_degree)
    assert 2 * graph.n_edges / n_nodes == pytest.approx(mean_degree, rel=0.04)


@pytest.mark.parametrize("mixing", [0, 0.3, 1])
def test_planted_mixing(mixing):
    graph, truth = datasets.planted_partition(1001, 4, mixing=mixing)
    assert np.mean(np.diff(truth[graph.links]) != 0) == pytest.approx(mixing, abs=0.015)
    assert np.bincount(truth).tolist() == [250, 250, 250, 251]
    assert metrics.nmi(truth, np.arange(1001) // 251) < 0.02


def test_planted_extremes():
    assert datasets.planted_partition(12, 3, mean_degree=3, mixing=0)[0].n_edges == 18  # three cliques
    assert datasets.planted_partition(1, 1, mean_degree=0)[0].n_nodes == 1


def test_planted_features_lie_around_their_centres():
    graph, truth = datasets.planted_partition(4000, 2, n_features=400, feature_signal=6)
    first, second = (graph.features[truth == group] for group in (0, 1))
    assert np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)) == pytest.approx(6, rel=0.1)
    assert first.std(axis=0).mean() == pytest.approx(1, rel=0.01)


def test_the_restaurant_has_the_expected_tables_and_densities():
    draws = [datasets.chinese_restaurant(30, concentration=2, random_state=seed) for seed in range(400)]
    assert np.mean([truth.max() + 1 for _, truth in draws]) == pytest.approx(
        sum(2 / (2 + np.arange(30))), rel=0.05
    )
    links, pairs = np.zeros(2), np.zeros(2)
    for graph, truth in draws:
        links += np.bincount(truth[graph.links[:, 0]] == truth[graph.links[:, 1]], minlength=2)
        pairs += np.bincount((truth[:, None] == truth)[np.triu_indices(30, 1)], minlength=2)
    assert links / pairs == pytest.approx([1 / 6, 2 / 3], abs=0.02)


def test_the_restaurant_given_its_number_of_tables():
    draws = [datasets.chinese_restaurant(6, 3, random_state=seed)[1] for seed in range(900)]
    shapes = Counter(tuple(np.bincount(labels).tolist()) for labels in draws)
    # Of the 225 permutations of six with three cycles, 90, 120 and 15 have these lengths.
    expected = {(4, 1, 1): 90 / 225, (3, 2, 1): 120 / 225, (2, 2, 2): 15 / 225}
    assert {shape: count / 900 for shape, count in shapes.items()} == pytest.approx(expected, abs=0.04)


def test_mixed_membership_links_follow_the_model():
    graph, memberships = datasets.mixed_membership(
        1200, 3, mean_degree=200, mixing=0.2, overlap=1, degree_spread=0
    )
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    assert (memberships**2).sum(axis=1).mean() == pytest.approx((1 / 3 + 1) / 2, abs=0.02)  # a Dirichlet's
    upper = np.triu_indices(1200, 1)
    same, linked = (memberships @ memberships.T)[upper], graph.adjacency().toarray()[upper]
    # With equal degrees, a link's probability is linear in the chance of drawing the same community.
    curvature, _, _ = np.polyfit(same, linked, 2)
    apart, together = np.polyval(np.polyfit(same, linked, 1), [0, 1])
    assert abs(curvature) < 0.02
    assert together / (1 - together) / (apart / (1 - apart)) == pytest.approx(1 + 4 * 3, rel=0.06)


def test_many_memberships_are_sparse():
    assert sp.issparse(datasets.mixed_membership(50_000, 1000, mean_degree=2)[1])


@pytest.mark.parametrize(
    ("generate", "options", "message"),
    [
        (datasets.planted_partition, {"n_nodes": 3}, "n_nodes must be at least 5"),
        (datasets.planted_partition, {"mixing": 2}, "mixing"),
        (datasets.planted_partition, {"n_nodes": 20}, "more pairs"),
        (datasets.planted_partition, {"n_nodes": 10**13}, "memory"),
        (datasets.chinese_restaurant, {"n_nodes": 10**6}, "memory.*mean_degree"),
        (datasets.chinese_restaurant, {"concentration": 0}, "above 0"),
        (datasets.mixed_membership, {"n_nodes": 10}, "too dense"),
        (datasets.mixed_membership, {"mean_degree": np.nan}, "mean_degree"),
    ],
)
def test_bad_options_name_their_cause(generate, options, message):
    with pytest.raises(ValueError, match=message):
        generate(**options)


def test_the_company_lists_each_link_once_and_its_departments_mostly_follow_the_links():
    links, people = datasets.company()
    assert len({frozenset(pair) for pair in links.to_numpy()}) == len(links)
    departments = links.apply(lambda ends: ends.map(people.set_index("name")["department"])).dropna()
    assert 0.6 < np.mean(departments["source"] == departments["target"]) < 0.9
    assert people["department"].isna().any() and links.equals(datasets.company()[0])
