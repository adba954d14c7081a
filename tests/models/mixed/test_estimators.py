import pickle
import subprocess
import sys
from functools import partial
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import kneighbors_graph

import fastrel
from bench.graphs import load_graph
from bench.mixed import circle_scores, held_out_scores
from fastrel import MMDCB, MMSB, Graph, datasets, load, metrics
from fastrel._backends.dispatch import Backend
from fastrel.models.mixed.base import plan_of
from fastrel.models.mixed.start import default_model
from fastrel.sampling.methods import Size

MODELS = {"mmdcb": MMDCB, "a-mmsb": MMSB, "mmsb": partial(MMSB, assortative=False)}
each_model = pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)


def all_pairs(graph):
    return graph.nodes[np.column_stack(np.triu_indices(graph.n_nodes, 1))]


def misplaced_share(truth, memberships):
    rows, columns = linear_sum_assignment(truth.T @ memberships, maximize=True)
    return 1 - np.minimum(truth[:, rows], memberships[:, columns]).sum(axis=1).mean()


@pytest.fixture(scope="module")
def small():
    return datasets.mixed_membership(200, 3, mean_degree=14)[0]


@pytest.mark.parametrize(("n_groups", "seed"), [(3, 0), (5, 1), (8, 2)])
def test_recovers_the_model_that_drew_the_graph(device, n_groups, seed):
    rng, n_nodes, strength = np.random.default_rng(seed), 150 * n_groups, 5.0
    truth, corrections = (
        rng.dirichlet(np.full(n_groups, 0.3 / n_groups), n_nodes),
        rng.normal(-3.2, 0.6, n_nodes),
    )
    same, logits = truth @ truth.T, corrections[:, None] + corrections
    linked = np.triu(rng.random(same.shape) < same * expit(strength + logits) + (1 - same) * expit(logits), 1)
    model = MMDCB(device=device).fit(Graph(np.argwhere(linked), nodes=range(n_nodes)))
    assert model.n_groups_ == n_groups
    assert misplaced_share(truth, model.memberships_) < 0.7 * misplaced_share(
        truth, np.eye(n_groups)[truth.argmax(1)]
    )
    assert np.corrcoef(model.degree_corrections_, corrections)[0, 1] > 0.85
    inside = model.strengths_.mean() + 2 * model.degree_corrections_.mean()
    assert inside == pytest.approx(strength + 2 * corrections.mean(), abs=0.25)
    assert model.strengths_.mean() == pytest.approx(strength, abs=0.8)


def test_noise_has_one_community():
    assert MMDCB().fit(np.random.default_rng(0).integers(500, size=(3000, 2))).n_groups_ == 1


def test_a_node_between_two_cliques_is_in_both():
    links = [*combinations("abcdefghX", 2), *combinations("ijklmnopX", 2)]
    model = MMDCB(2).fit(Graph(links, nodes=[*"abcdefghijklmnopX", "alone"]))
    assert sorted("".join(sorted(group - {"alone"})) for group in model.communities()) == [
        "Xabcdefgh",
        "Xijklmnop",
    ]
    assert sum("alone" in group for group in model.communities()) == 1


def test_the_full_model_finds_groups_that_avoid_each_other(device):
    graph, labels = datasets.planted_partition(300, 3, mixing=0.97)
    model = MMSB(assortative=False, device=device).fit(graph)
    assert metrics.nmi(labels, model.labels_) > 0.95
    blocks = model.block_matrix_
    np.testing.assert_array_equal(blocks, blocks.T)
    np.testing.assert_allclose(blocks[np.triu_indices(3, 1)], 0.097, atol=0.025)
    assert blocks.diagonal().max() < 0.015


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"sampler": sampler}) for name in MODELS for sampler in ("cir", "sgrld", "sgld")),
        ("mmdcb", {"sampler": "rld", "n_sweeps": 1000}),
        ("mmdcb", {"batch_size": 32}),
        ("a-mmsb", {"sampler": "mala", "n_sweeps": 1000}),
        ("a-mmsb", {"sampler": "svi"}),
    ],
)
def test_every_method_predicts_and_is_calibrated(small, device, name, options):
    split = fastrel.split_links(small)
    model = MODELS[name](3, device=device, **{"n_sweeps": 200} | options).fit(split.train)
    assert metrics.auc(split.test_labels, model.predict_links(split.test_pairs)) > 0.68
    total = model.predict_links(all_pairs(small)).sum()
    assert total == pytest.approx(split.train.n_edges, rel=0.08)
    assert model.expected_links_ == pytest.approx(total, rel=0.005)


@each_model
@pytest.mark.parametrize("sizes", [(150, 150), (400, 12)])
def test_a_bipartite_graph_spends_all_its_links_across_the_sides(build, sizes):
    together = np.arange(sizes[0])[:, None] % 3 == np.arange(sizes[1]) % 3
    linked = np.random.default_rng(0).random(sizes) < np.where(together, 0.4, 0.01)
    graph = Graph(np.argwhere(linked), bipartite=True)
    model = build().fit(graph)
    probabilities = model.predict_links(all_pairs(graph))
    crosses = np.not_equal(*graph.sides[np.array(np.triu_indices(graph.n_nodes, 1))])
    assert not probabilities[~crosses].any()
    assert probabilities.sum() == pytest.approx(graph.n_edges, rel=0.1)
    assert model.expected_links_ == pytest.approx(probabilities.sum(), rel=0.02)
    simulated = model.sample_graph()
    assert simulated.bipartite
    assert np.array_equal(simulated.nodes, graph.nodes)
    assert simulated.n_edges == pytest.approx(graph.n_edges, rel=0.12)


@pytest.mark.parametrize("kind", [MMSB, MMDCB])
def test_dozens_of_groups_in_a_bipartite_graph_expect_all_its_links(kind, tmp_path):
    graph = Graph(np.random.default_rng(0).integers((300, 10), size=(600, 2)), bipartite=True)
    kind(40).fit(graph).save(tmp_path / "model")
    assert load(tmp_path / "model").predict_links(all_pairs(graph)).sum() == pytest.approx(
        graph.n_edges, rel=0.02
    )


@pytest.mark.parametrize(
    ("assortative", "n_groups", "n_sweeps"), [(False, 200, 100), (False, 20, 450), (True, 200, 450)]
)
def test_only_a_large_full_model_gets_a_shorter_chain(assortative, n_groups, n_sweeps):
    plan, extent = plan_of(MMSB(assortative=assortative)), Size.of(20_000, 200_000)
    assert plan.length(extent, default_model(plan.likelihood, n_groups, extent)).n_sweeps == n_sweeps


def test_clouds_of_points_are_not_cut_into_tiles():
    points, truth = make_blobs(600, 10, centers=3, random_state=0)
    model = MMDCB(n_sweeps=20).fit(np.column_stack(kneighbors_graph(points, 15).nonzero()))
    assert (model.n_groups_, metrics.nmi(truth, model.labels_)) == (3, pytest.approx(1))


def test_chains_are_aligned_before_they_are_averaged():
    pytest.importorskip("arviz_stats")
    graph, truth = datasets.mixed_membership(600, 6, mean_degree=30)
    model = MMDCB(6, n_chains=3, n_sweeps=100).fit(graph)
    assert misplaced_share(truth, model.memberships_) < 0.12
    assert model.trace_.groupby("chain").size().tolist() == [100] * 3
    assert model.trace_.groupby("chain")["purity"].last().nunique() == 3
    assert model.diagnostics().loc["log_likelihood", "r_hat"] < 1.2


@each_model
def test_results_depend_on_the_seed_alone(small, build):
    def fit(edges, **options):
        model = build(3, n_sweeps=20, n_chains=2, **options).fit(edges)
        return np.concatenate([model.memberships_, model.predict_links(small.edges)], axis=None)

    np.testing.assert_array_equal(fit(small.edges, n_threads=1), fit(small.edges[::-1, ::-1], n_threads=2))
    assert not np.array_equal(fit(small.edges), fit(small.edges, random_state=1))


def test_a_longer_chain_keeps_no_more_than_its_trace(small):
    short, long = (MMDCB(3, n_sweeps=count).fit(small) for count in (40, 400))
    del short.trace_, long.trace_
    assert len(pickle.dumps(long)) < 1.01 * len(pickle.dumps(short))


@each_model
def test_it_is_a_scikit_learn_estimator(small, build):
    with pytest.raises(NotFittedError):
        build().predict_links([(0, 1)])
    model = build(3, n_sweeps=8).fit(small)
    np.testing.assert_array_equal(clone(model).fit_predict(small), model.labels_)
    pairs = [(0, 1), (1, 0), (2, 2)]
    found = pickle.loads(pickle.dumps(model)).predict_links(pairs)
    np.testing.assert_array_equal(found, model.predict_links(pairs))
    assert found[0] == found[1] > found[2] == 0
    assert model.predict_links(np.empty((0, 2), int)).shape == (0,)
    with pytest.raises(ValueError, match="unknown node id 999"):
        model.predict_links([(0, 999)])


@each_model
def test_isolated_nodes_do_not_upset_the_calibration(build):
    linked, _ = fastrel.datasets.planted_partition(200, 4, mean_degree=8)
    model = build().fit(Graph(linked.edges, nodes=np.arange(800)))
    assert model.expected_links_ == pytest.approx(linked.n_edges, rel=0.1)


def test_leaves_are_kept_out_of_a_hubs_block():
    # Joining the hub's block would cost a leaf thousands of links, so the CIR step's rate b is huge.
    graph = Graph([(0, leaf) for leaf in range(1, 20_000)])
    model = MMSB(2, assortative=False, n_sweeps=60).fit(graph)
    assert model.expected_links_ == pytest.approx(graph.n_edges, rel=0.2)


ODD = {
    "one node": Graph([], nodes=["a"]),
    "no links": Graph([], nodes=range(5)),
    "one link": Graph([(0, 1)]),
    "star": Graph([(0, leaf) for leaf in range(1, 200)]),
    "clique": Graph(list(combinations(range(12), 2))),
    "components": Graph(np.arange(60).reshape(-1, 2), nodes=range(65)),
    "bipartite": Graph([(a, b) for a in range(4) for b in range(3)], bipartite=True),
}


@pytest.mark.parametrize("shape", ODD)
@pytest.mark.parametrize(
    ("name", "sampler"), [*((name, "cir") for name in MODELS), ("mmdcb", "rld"), ("a-mmsb", "svi")]
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_graphs(shape, name, sampler):
    graph = ODD[shape]
    for n_groups in (None, min(graph.n_nodes, 12)):
        model = MODELS[name](n_groups, sampler=sampler, n_sweeps=60).fit(graph)
        assert model.n_groups_ == (n_groups or model.n_groups_) == len(model.communities())
        np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
        assert set().union(*model.communities()) == set(graph.nodes.tolist())
        probabilities = model.predict_links(all_pairs(graph))
        assert np.count_nonzero(probabilities > 0) == (12 if graph.bipartite else len(probabilities))
        assert (probabilities < 1).all()
        assert model.sample_graph().n_nodes == graph.n_nodes
        if n_groups is None and sampler == "cir":
            assert probabilities.sum() == pytest.approx(graph.n_edges, rel=0.25, abs=2)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (MMDCB(sampler="gibbs"), ValueError, "sampler must be one of"),
        (MMDCB(sampler="svi"), ValueError, "fits only MMSB"),
        (MMSB(assortative=False, sampler="svi"), ValueError, "fits only MMSB"),
        (MMSB(assortative="yes"), ValueError, "assortative"),
        (MMDCB(n_sweeps=0), ValueError, "n_sweeps must be at least 1"),
        (MMDCB(n_chains=1.5), TypeError, "n_chains must be an integer"),
        (MMDCB(sampler="mala", batch_size=10), ValueError, "batch_size must be None"),
        (MMDCB(sampler="mala"), ValueError, "at most 2,000 nodes"),
        (MMSB(1_000_000, assortative=False), ValueError, "of memory.*lower n_groups.*have sparse rows"),
        (MMDCB(np.int32(1_000_000), sampler="sgld"), ValueError, r"about 19\.1 TB of memory"),
    ],
)
def test_bad_options_are_named(model, error, message):
    with pytest.raises(error, match=message):
        model.fit(Graph([(0, 1)], nodes=np.arange(1_000_000)))


def test_a_full_gpu_is_refused_before_it_is_used(small, monkeypatch):
    monkeypatch.setattr("fastrel.ops.pairs.backend_for", lambda _: Backend("cuda"))
    for name, answer in {
        "mem_get_info": (1000, 10**9),
        "memory_reserved": 700,
        "memory_allocated": 200,
    }.items():
        monkeypatch.setattr(f"torch.cuda.{name}", lambda _, answer=answer: answer)
    with pytest.raises(ValueError, match=r"only 1\.5 kB is available; use device='cpu'"):
        MMDCB(3).fit(small)


@pytest.mark.parametrize(("n_nodes", "expected"), [(1000, "cpu"), (1_000_000, "auto")])
def test_only_a_long_chain_goes_to_a_gpu(n_nodes, expected, monkeypatch):
    monkeypatch.setattr(
        "fastrel._backends.dispatch.backend_for", lambda device: Backend("cpp" if device == "cpu" else "cuda")
    )
    extent = SimpleNamespace(shape=(n_nodes, n_nodes), nnz=10 * n_nodes)
    assert plan_of(MMDCB()).device_for(extent, default_model("degree-corrected", 50, extent)) == expected


def test_a_fit_on_the_cpu_does_not_load_torch():
    script = (
        "import sys, fastrel; fastrel.MMDCB(device='cpu').fit([(0, 1)]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_held_out_links_of_coauthors(data_dir):
    scores = held_out_scores(MMDCB(50), load_graph("netscience")[0], n_splits=5)
    assert scores["perplexity"] < 4.4
    assert scores["auc"] > 0.925
    assert 0.85 < scores["ratio"] < 1.15


@pytest.mark.parametrize("name", ["facebook-ego-348", "facebook-ego-1684"])
def test_circles_are_matched_better_than_by_leiden(data_dir, name):
    pytest.importorskip("igraph")
    scores = circle_scores(name, n_seeds=3)
    assert scores["MMDCB"] > scores["Leiden"]
