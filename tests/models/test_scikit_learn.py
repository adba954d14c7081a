"""The estimators keep scikit-learn's contract."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_clusterer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils import estimator_checks

import fastrel
from fastrel import MMDCB, MMSB, SBM, DaRM, Graph, LinkPredictor, datasets
from fastrel.models import base
from tests.given import Given

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")
GRAPH = datasets.planted_partition(240, 3, mean_degree=16)[0]
MODELS = [SBM(), MMDCB(n_sweeps=8), MMSB(n_sweeps=8), LinkPredictor(), DaRM()]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
# The other checks are about tables of features, or about `predict` on new rows.
CHECKS = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
]
CHECKS_THAT_FIT = [
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_dont_overwrite_parameters",
    "check_fit_check_is_fitted",
    "check_n_features_in",
    "check_estimators_pickle",
    "check_pipeline_consistency",
]


@each_model
@pytest.mark.parametrize("check", CHECKS)
def test_checks_of_the_interface(model, check):
    getattr(estimator_checks, check)(type(model).__name__, model)


@pytest.mark.parametrize("model", MODELS[:4], ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("check", CHECKS_THAT_FIT)
def test_checks_that_fit(model, check, monkeypatch):
    """The checks pass a dense kernel matrix. Its larger entries stand for links."""

    def as_graph(x):
        return x if isinstance(x, Graph) else fastrel.as_graph(sp.csr_array(x > np.median(x)))

    monkeypatch.setattr(base, "as_graph", as_graph)
    getattr(estimator_checks, check)(type(model).__name__, model)


def test_models_of_groups_are_clusterers():
    assert [is_clusterer(model) for model in MODELS] == [True, True, True, False, True]


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_seeds_a_fit(generator, tmp_path):
    model = MMDCB(3, n_sweeps=8, random_state=generator(1))
    first, again = (clone(model).fit(GRAPH).memberships_ for _ in range(2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, model.fit(GRAPH).fit(GRAPH).memberships_)
    model.save(tmp_path / "model")
    assert np.array_equal(fastrel.load(tmp_path / "model").memberships_, model.memberships_)
    tests = [fastrel.split_links(GRAPH, random_state=generator(1)).test_pairs for _ in range(2)]
    assert np.array_equal(*tests)


def test_a_grid_search_finds_the_number_of_groups():
    search = GridSearchCV(
        MMDCB(n_sweeps=40), {"n_groups": [1, 2, 3, 12]}, cv=KFold(3, shuffle=True, random_state=0)
    )
    search.fit(GRAPH.adjacency())
    assert search.best_params_ == {"n_groups": 3}
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(0, abs=1e-12)
    assert len(search.best_estimator_.labels_) == 240


def test_the_score_of_a_new_node():
    """Two linked pairs: a group's next link stays inside with probability (2 + ½) / 3."""
    model = Given([0, 0, 1, 1]).fit([(0, 1), (2, 3)])
    assert model.score(np.array([[1, 1, 0, 0]])) == pytest.approx(np.log((25 / 36 + 1 / 36) / 2 * 4) / 2)
    with pytest.raises(ValueError, match="a column for each of the 4 fitted nodes"):
        model.score(np.ones((2, 2)))


@pytest.mark.parametrize("bipartite", [False, True])
def test_predict_links_takes_the_table_of_top_links(bipartite):
    model = LinkPredictor().fit(Graph(GRAPH.edges.astype(str), bipartite=bipartite))
    for table in (model.top_links(20), model.top_links(2, nodes=model.nodes_[[0, -1]]), model.top_links(0)):
        assert model.predict_links(table) == pytest.approx(table.probability.to_numpy(), rel=1e-5)
