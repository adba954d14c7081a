"""Whole numbers are counts of links, unless they cannot be."""

import networkx as nx
import numpy as np
import pytest

from fastrel import SBM, Graph, Notice, read_graph
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

NOISE = {
    "ratings": lambda rng, size: rng.integers(1, 6, size),
    "ratings from 0": lambda rng, size: rng.integers(6, size=size),
    "dozens": lambda rng, size: rng.poisson(30, size),
    "bursts": lambda rng, size: rng.geometric(0.2, size),
    "amounts": lambda rng, size: rng.lognormal(8, 1, size).round(),
}


def with_noise(graph, kind, **options):
    return Graph(graph.links, weights=NOISE[kind](np.random.default_rng(0), graph.n_edges), **options)


@pytest.mark.parametrize("kind", NOISE)
@pytest.mark.parametrize(("n_nodes", "mean_degree"), [(180, 8), (50, 42)], ids=["sparse", "dense"])
@pytest.mark.parametrize("options", [{}, {"assortative": True}, {"nested": True}], ids=str)
def test_noise_gives_one_group(kind, n_nodes, mean_degree, options):
    graph = with_noise(planted_partition(n_nodes, 1, mean_degree=mean_degree)[0], kind)
    assert SBM(**options).fit(graph).n_groups_ == 1


@pytest.mark.parametrize(("kind", "n_groups"), [("directed", 1), ("bipartite", 2)])
def test_noise_with_direction_or_sides(kind, n_groups):
    links = Graph(np.random.default_rng(1).integers(150, size=(1200, 2)), directed=True)
    assert SBM().fit(with_noise(links, "ratings", **{kind: True})).n_groups_ == n_groups


def test_ratings_on_planted_groups_are_real_values():
    graph, truth = planted_partition(300, 4, mean_degree=14, mixing=0.1)
    rated = with_noise(graph, "ratings")
    with pytest.warns(Notice, match="real values .* unlike counts"):
        model = SBM().fit(rated)
    assert model.weight_model_ == "real" and nmi(truth, model.labels_) == pytest.approx(1)
    assert model.description_length_ == SBM(weight_model="real").fit(rated).description_length_
    assert SBM(weight_model="counts").fit(rated).n_groups_ > 10


@pytest.mark.parametrize(("inside", "between"), [(0.3, 0.02), (2, 0.1), (8, 4)])
def test_repeated_links_stay_counts(inside, between):
    truth = np.arange(120) // 30
    counts = np.triu(np.random.default_rng(0).poisson(np.where(truth[:, None] == truth, inside, between)), 1)
    model = SBM().fit(Graph(np.argwhere(counts), weights=counts[counts > 0]))
    assert model.weight_model_ == "counts" and nmi(truth, model.labels_) == pytest.approx(1)


def test_published_counts_stay_counts(request):
    assert SBM().fit(nx.les_miserables_graph()).weight_model_ == "counts"
    for name in ("got-edges.csv", "asoiaf-book1-edges.csv"):
        graph = read_graph(request.getfixturevalue("data_dir") / "raw" / name)
        assert SBM().fit(graph).weight_model_ == "counts"
