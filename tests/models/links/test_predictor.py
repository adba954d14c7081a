import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import fastrel
from bench.graphs import load_graph
from fastrel import SBM, DaRM, Graph, LinkPredictor, split_links
from fastrel.models.links.baselines import AdamicAdar
from fastrel.models.links.evaluation import score_links
from tests.models.links.cases import blocks, geometric, held_out_auc


def test_probabilities_count_the_missing_links():
    split = split_links(geometric(1000), test=0.2)
    model = LinkPredictor(missing=0.2).fit(split.train)
    total = model.predict_links(np.column_stack(np.triu_indices(1000, 1))).sum() - split.train.n_edges
    assert total == pytest.approx(split.test_labels.sum(), rel=0.2)
    scores = score_links(model, split)
    assert scores["promised"] == pytest.approx(scores["precision"], rel=0.4)
    assert scores["precision"] > score_links(AdamicAdar().fit(split.train), split)["precision"]


def test_missing_scales_the_probabilities_without_a_refit():
    model = LinkPredictor().fit(blocks(300, 1500))
    before, after = model.top_links(50), model.set_params(missing=0.01).top_links(50)
    assert before[["source", "target"]].equals(after[["source", "target"]])
    assert (before.probability / after.probability).to_numpy() == pytest.approx(11)


def test_known_impossible_and_turned_pairs():
    graph = blocks(100, 600, bipartite=True)
    model = LinkPredictor().fit(graph)
    left, other, right = graph.nodes[0], graph.nodes[1], graph.nodes[-1]
    assert model.predict_links([graph.edges[0], (left, left), (left, other)]).tolist() == [1, 0, 0]
    assert model.predict_links([(left, right)]) == model.predict_links([(right, left), (other, right)])[0]
    assert model.predict_links([]).shape == (0,)


def sparse_words(graph):
    """Each node's words are the grid squares around it."""
    squares = (graph.features[:, None] * 12 + [[0, 0], [0.5, 0], [0, 0.5], [0.5, 0.5]]).astype(int) @ [30, 1]
    return sp.csr_array((np.ones(squares.size), (np.arange(squares.size) // 4, squares.ravel())))


@pytest.mark.parametrize("make", [LinkPredictor, DaRM])
@pytest.mark.parametrize("features", [lambda graph: graph.features * [1, 1e9], sparse_words])
def test_features_tell_what_few_links_cannot(make, features):
    graph = geometric(1000, with_features=True)
    few = {"edges": graph.edges[::3], "nodes": graph.nodes}
    assert held_out_auc(make(), Graph(**few, features=features(graph))) > 0.92
    assert held_out_auc(make(), Graph(**few)) < 0.85


def test_features_on_which_linked_nodes_differ():
    rng = np.random.default_rng(0)
    links, kinds = rng.integers(1000, size=(3000, 2)), np.arange(1000) % 2
    features = np.column_stack([kinds + rng.normal(0, 0.1, 1000), rng.normal(size=(1000, 20))])
    graph = Graph(links[links.sum(axis=1) % 2 == 1], nodes=range(1000), features=features)
    assert held_out_auc(LinkPredictor(), graph) > 0.68  # the best possible is 0.75


def test_a_model_is_refitted_without_the_hidden_links_and_helps():
    seen = []

    class Watched(SBM):
        def _fit(self, graph):
            seen.append(graph.n_edges)
            super()._fit(graph)

    graph, given = blocks(1000, 4000, shift=5), Watched()
    predictor = LinkPredictor(given)
    assert held_out_auc(predictor, graph) > held_out_auc(LinkPredictor(), graph)
    n_links = predictor.graph_.n_edges
    assert seen == [n_links] + [n_links - n_links // 10] * 10
    assert not hasattr(given, "labels_")
    assert predictor.model_.graph_ is predictor.graph_


def test_embeddings_help_and_are_saved(tmp_path):
    graph = geometric(1000, with_features=True)
    split = split_links(Graph(graph.edges[::3], nodes=graph.nodes))
    model = LinkPredictor().fit(split.train, embed=lambda _: 1e30 * graph.features)
    assert (
        score_links(model, split)["AUC"]
        > 0.92
        > 0.85
        > score_links(LinkPredictor().fit(split.train), split)["AUC"]
    )
    model.save(tmp_path / "model")
    assert fastrel.load(tmp_path / "model").top_links(20).equals(model.top_links(20))


def test_embeddings_that_hold_the_links_do_not_leak():
    graph, seen = blocks(300, 1500), []
    split = split_links(Graph(graph.edges, nodes=range(300), weights=1 + np.arange(graph.n_edges) % 2))

    def adjacency_rows(fold):
        seen.append(len(fold.weights))
        return fold.adjacency().toarray() + np.eye(fold.n_nodes)

    model, n_links = LinkPredictor().fit(split.train, embed=adjacency_rows), split.train.n_edges
    assert seen == [n_links] + [n_links - n_links // 10] * 10
    # Had it seen the hidden links, it would take every unlinked pair for a sure non-link.
    total = model.predict_links(np.column_stack(np.triu_indices(300, 1))).sum() - n_links
    assert total == pytest.approx(split.test_labels.sum(), rel=0.25)


@pytest.mark.parametrize(
    ("embed", "message"),
    [
        (np.eye(3), "must be a function"),
        (lambda _: np.eye(2), "each of the 3 nodes"),
        (lambda _: np.full((3, 2), np.nan), "NaN"),
    ],
)
def test_bad_embeddings(embed, message):
    with pytest.raises((TypeError, ValueError), match=message):
        LinkPredictor().fit([(0, 1), (1, 2)], embed=embed)


def test_the_seed_decides_and_the_order_of_rows_and_threads_does_not():
    graph = geometric(400, with_features=True)
    turned = Graph(graph.edges[::-1, ::-1], nodes=graph.nodes, features=graph.features)
    table = LinkPredictor(n_threads=3).fit(graph).top_links(30)
    assert table.equals(LinkPredictor(n_threads=1).fit(turned).top_links(30))
    assert not table.equals(LinkPredictor(random_state=1).fit(graph).top_links(30))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"missing": 0}, ValueError),
        ({"missing": 1}, ValueError),
        ({"model": "sbm"}, TypeError),
        ({"model": SBM}, TypeError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))):
        LinkPredictor(**options).fit([(0, 1)])


def test_torch_is_not_loaded():
    script = (
        "import sys, fastrel; graph = fastrel.datasets.planted_partition(100, 2, n_features=4)[0];"
        "fastrel.LinkPredictor().fit(graph).top_links(1); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_darm_trains_its_decoder_only_when_asked():
    model = DaRM(n_steps=8).fit(blocks(300, 2000))
    labels, embeddings = model.labels_.copy(), model.embeddings_.copy()
    assert "_link_predictor" not in vars(model)
    table = model.top_links(50)
    assert np.mean(table.source % 10 == table.target % 10) > 0.9
    assert (model.labels_ == labels).all()
    assert (model.embeddings_ == embeddings).all()


@pytest.mark.parametrize(("make", "least"), [(LinkPredictor, 0.97), (DaRM, 0.96)])
def test_cora(data_dir, make, least):
    split = fastrel.split_links(load_graph("cora")[0], validation=0.05)
    assert score_links(make().fit(split.train), split)["AUC"] > least
