"""Weights make groups only where they hold some, in any unit."""

import numpy as np
import pytest

from fastrel import SBM, Graph
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from tests.models.sbm.graphs import blockmodel, weighted

each_model = pytest.mark.parametrize("options", [{}, {"assortative": True}, {"nested": True}], ids=str)

# Each takes a generator and, for every link, the product of its ends' sizes.
NOISE = {
    "ratings": lambda rng, sizes: rng.integers(1, 6, len(sizes)),
    "dozens": lambda rng, sizes: rng.poisson(30, len(sizes)),
    "bursts of busy nodes": lambda rng, sizes: rng.geometric(1 / (1 + 3 * sizes)),
    "amounts of large nodes": lambda rng, sizes: np.ceil(sizes * rng.lognormal(5, 1, len(sizes))),
}


def with_noise(graph, kind, **options):
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.8, graph.n_nodes)[graph.links].prod(axis=1)
    return Graph(graph.links, weights=NOISE[kind](rng, sizes), **options)


@pytest.mark.parametrize("kind", NOISE)
@pytest.mark.parametrize(("n_nodes", "mean_degree"), [(400, 12), (80, 70)], ids=["sparse", "dense"])
@each_model
def test_noise_gives_one_group(kind, n_nodes, mean_degree, options):
    graph = with_noise(planted_partition(n_nodes, 1, mean_degree=mean_degree)[0], kind)
    assert SBM(**options).fit(graph).n_groups_ == 1


@pytest.mark.parametrize(("kind", "n_groups"), [("directed", 1), ("bipartite", 2)])
def test_noise_with_direction_or_sides(kind, n_groups):
    links = Graph(np.random.default_rng(1).integers(150, size=(1200, 2)), directed=True)
    assert SBM().fit(with_noise(links, "ratings", **{kind: True})).n_groups_ == n_groups


@pytest.mark.parametrize("kind", NOISE)
@each_model
def test_noise_hides_no_groups_and_its_unit_changes_nothing(kind, options):
    graph, truth = planted_partition(400, 4, mean_degree=14, mixing=0.15)
    noisy = with_noise(graph, kind)
    labels = SBM(**options).fit_predict(noisy)
    assert labels.max() == 3 and nmi(truth, labels) > 0.97
    assert np.array_equal(labels, SBM(**options).fit_predict(weighted(noisy, noisy.weights / 100)))


@each_model
@pytest.mark.parametrize(("density", "lift"), [(1.0, 0.7), (0.2, 1.5), (0.05, 3.0)])
def test_groups_in_the_weights_alone(options, density, lift):
    graph, truth = blockmodel([300], [[density]])[0], np.arange(300) % 3
    same = np.equal(*truth[graph.links].T)
    model = SBM(**options).fit(weighted(graph, np.random.default_rng(0).lognormal(lift * same)))
    assert model.n_groups_ == 3 and nmi(truth, model.labels_) > 0.8


@pytest.mark.parametrize("weight_model", ["auto", "counts"])
@pytest.mark.parametrize("assortative", [False, True])
@pytest.mark.parametrize(("inside", "between"), [(0.4, 0.02), (2, 0.1), (8, 4)])
def test_repeated_links_give_their_groups(inside, between, assortative, weight_model):
    truth = np.arange(120) // 30
    counts = np.triu(np.random.default_rng(0).poisson(np.where(truth[:, None] == truth, inside, between)), 1)
    graph = Graph(np.argwhere(counts), weights=counts[counts > 0])
    labels = SBM(assortative=assortative, weight_model=weight_model).fit_predict(graph)
    assert nmi(truth, labels) == pytest.approx(1)
