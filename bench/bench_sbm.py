"""The blockmodel's fits beside igraph's Leiden."""

import pytest

from bench.graphs import load_graph
from bench.sbm import leiden
from fastrel import SBM
from fastrel.datasets import planted_partition

METHODS = {"general": {}, "assortative": {"assortative": True}, "nested": {"nested": True}, "leiden": None}


def run(benchmark, method, graph):
    if method == "leiden":
        pytest.importorskip("igraph")
        return benchmark.pedantic(leiden(graph), rounds=2)
    SBM().fit(planted_partition()[0])  # compile, or load from the cache
    return benchmark.pedantic(SBM(**METHODS[method]).fit_predict, (graph,), rounds=2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "n_links", [10**5, *(pytest.param(count, marks=pytest.mark.large) for count in (10**6, 10**7))]
)
def test_planted(benchmark, method, n_links):
    benchmark.group = f"groups of a planted graph with {n_links:,} links"
    labels = run(benchmark, method, planted_partition(n_links // 10, 50)[0])
    assert method == "leiden" or labels.max() + 1 == 50


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["ca-hepth", "pubmed"])
def test_real(benchmark, data_dir, method, name):
    benchmark.group = f"groups of {name}"
    run(benchmark, method, load_graph(name)[0])
