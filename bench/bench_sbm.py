"""Communities beside igraph's Leiden and NetworKit's PLM, on one thread; and the other blockmodels' fits."""

from functools import cache

import pytest

from bench.communities import TIMED, plm
from bench.graphs import load_graph
from bench.sbm import leiden
from fastrel import SBM
from fastrel.datasets import planted_partition

PEERS = {"Leiden": ("igraph", leiden), "PLM": ("networkit", plm)}
MODELS = {"communities": {"assortative": True}, "general": {}, "nested": {"nested": True}}
pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")


@cache
def plain(name):
    return load_graph(name)[0].plain()


@pytest.mark.parametrize("contender", ["with confidences", "fit alone", *PEERS])
@pytest.mark.parametrize("name", [*TIMED[:-1], pytest.param(TIMED[-1], marks=pytest.mark.large)])
def test_communities(measure, data_dir, name, contender):
    graph, model = plain(name), SBM(assortative=True, n_threads=1)
    if contender in PEERS:
        pytest.importorskip(PEERS[contender][0])
        measure(name, contender, PEERS[contender][1](graph), peer=True)
    elif contender == "fit alone":
        measure(name, contender, lambda: model.fit(graph))
    else:
        measure(name, contender, lambda: model.fit(graph).to_frame())


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    "n_links", [10**5, *(pytest.param(count, marks=pytest.mark.large) for count in (10**6, 10**7))]
)
def test_planted(measure, kind, n_links):
    graph, model = planted_partition(n_links // 10, 50)[0], SBM(**MODELS[kind])
    model.fit(planted_partition()[0])  # compile, or load from the cache
    measure(f"50 groups, {n_links:,} links", kind, lambda: model.fit(graph), rounds=2, warmup=0)
    assert model.n_groups_ == 50
