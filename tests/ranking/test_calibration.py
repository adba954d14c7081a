import numpy as np
import pytest

import fastrel
from fastrel.models.links.evaluation import score_links
from fastrel.ranking.calibration import Calibration, FoldScores


def test_the_curve_is_the_rate_of_hidden_links():
    rng = np.random.default_rng(0)
    scores = np.exp(rng.uniform(-9, 0, 2_000_000))
    is_hidden = rng.random(len(scores)) < 0.05 * np.sqrt(scores)
    unlinked = np.log(scores[~is_hidden][::10])
    curve = Calibration.fit([FoldScores(np.log(scores[is_hidden]), unlinked, np.full(len(unlinked), 10.0))])
    asked = np.array([0.001, 0.01, 0.1, 0.5])
    np.testing.assert_allclose(curve(asked), 0.05 * np.sqrt(asked), rtol=0.2)
    assert (np.diff(curve(np.geomspace(1e-12, 1, 500))) > 0).all()


def test_without_folds_a_tenth_of_the_models_links_are_missing():
    assert Calibration.fit([])(np.array([0.5])) == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize("model", [fastrel.MMDCB(), fastrel.MMSB()], ids=repr)
def test_top_links_promise_what_they_find(model):
    """`predict_links` of the same pairs adds up to several times as much."""
    split = fastrel.split_links(fastrel.datasets.planted_partition(1200, 30, mean_degree=16, mixing=0.2)[0])
    scores = score_links(model.fit(split.train), split)
    assert scores["promised"] == pytest.approx(scores["precision"], rel=0.4)
    assert model.predict_links(model.top_links(960)).mean() > 3 * scores["precision"]
