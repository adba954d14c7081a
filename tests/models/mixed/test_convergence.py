"""Chains that run until their diagnostics pass."""

import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone

from bench.graphs import load_graph
from fastrel import MMDCB, MMSB, Graph, Notice
from fastrel.ops.pairs import State
from fastrel.sampling.chain import Chain
from fastrel.sampling.rounds import joined, next_round
from fastrel.sampling.settings import SETTINGS
from tests.interruptions import fit_in_pieces

KARATE = Graph(nx.karate_club_graph().edges)


def assert_converged(model):
    table = model.diagnostics()
    assert table["r_hat"].max() <= 1.05
    assert table["ess"].min() >= 100
    assert "; converged (R-hat 1.0" in repr(model)


@pytest.mark.parametrize("build", [MMDCB, MMSB])
def test_four_chains_converge_on_karate(build):
    assert_converged(build(2, n_chains=4).fit(KARATE))


def test_four_chains_converge_on_football(data_dir):
    """Without the exact moves, the spread of r has an ESS of about 10 after 8,000 sweeps."""
    assert_converged(MMDCB(n_chains=4).fit(load_graph("football")[0]))


def test_one_chain_is_short_and_says_so_until_it_is_asked_to_run_on():
    quick = MMDCB(2).fit(KARATE)
    assert len(quick.trace_) < 500
    assert not quick.converged_
    assert "; not converged (R-hat" in repr(quick)
    assert repr(MMDCB(2, n_sweeps=1).fit(KARATE)).endswith("; not converged")
    assert_converged(MMDCB(2, n_sweeps="converge").fit(KARATE))


def test_chains_that_do_not_converge_say_so_and_resume_exactly(monkeypatch, tmp_path):
    for name, value in {"first_round": 100, "default_rounds": 3, "min_ess": 1e9, "stuck_errors": 0.5}.items():
        monkeypatch.setattr(SETTINGS, name, value)
    with pytest.warns(Notice, match="after 400 sweeps, the chains have not converged.*n_sweeps='converge'"):
        model = MMDCB(2, n_chains=2).fit(KARATE)
    with pytest.warns(Notice):
        resumed, n_stops = fit_in_pieces(
            lambda: clone(model).set_params(checkpoint=tmp_path / "fit").fit(KARATE), 5
        )
    assert n_stops > 10
    assert resumed.trace_.equals(model.trace_)
    assert np.array_equal(resumed.memberships_, model.memberships_)


def test_only_a_chain_of_clearly_lower_likelihood_restarts_from_the_best():
    rng = np.random.default_rng(0)
    chains = [
        Chain([], level + rng.normal(size=(600, 1)), 300, last=State(*[np.array(level)] * 4))
        for level in (-0.1, 0.3, 0.29, -5.0)
    ]
    chains, has_converged = joined(None, chains)
    assert not has_converged
    assert [start.strengths for start in next_round(None, chains[1:]).starts] == [0.3, 0.29, 0.3]


@pytest.mark.parametrize("options", [{"n_sweeps": "forever"}, {"n_sweeps": "converge", "sampler": "sgld"}])
def test_bad_lengths_are_named(options):
    with pytest.raises(ValueError, match=r"n_sweeps.*'converge'"):
        MMDCB(**options).fit(KARATE)
