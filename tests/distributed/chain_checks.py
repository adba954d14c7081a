"""Fits in which every rank has the whole graph."""

from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
import torch.distributed as dist
from sklearn.base import clone

from fastrel import MMDCB, MMSB, SBM, Graph
from fastrel.distributed import fit, fit_sharded
from fastrel.distributed.group import GroupRanks
from fastrel.models.mixed import fitting
from fastrel.sampling.fused import FusedSampler
from fastrel.sampling.settings import SETTINGS
from tests.distributed.on_ranks import GRAPH, assert_same_model
from tests.interruptions import fit_in_pieces


def check_pooled_chains_equal_those_of_one_process(group, folder):
    for model in MMDCB(n_chains=4, n_sweeps=4), MMSB(4, sampler="svi", n_chains=2), MMDCB(4, n_sweeps=2):
        with patch.object(fitting, "run_chain", side_effect=fitting.run_chain) as run:
            pooled = fit(clone(model), GRAPH, group=group)
        if isinstance(model, MMDCB):
            assert run.call_count == len(
                range(dist.get_rank(group), model.n_chains, dist.get_world_size(group))
            )
        assert_same_model(pooled, model.fit(GRAPH))
        assert vars(pooled).keys() == vars(model).keys()


def check_pooled_chains_take_the_same_rounds(group, folder):
    with patch.multiple(SETTINGS, first_round=100, default_rounds=3, stuck_errors=0.5):
        model = MMDCB(4, n_chains=2)
        assert_same_model(fit(clone(model), GRAPH, group=group), model.fit(GRAPH))
    assert len(model.trace_) == 2 * (100 + 100 + 200)


def check_chains_resume_with_the_first_ranks_seed(group, folder):
    seeds = iter(range(7 + 100 * dist.get_rank(group), 999))
    model = MMDCB(n_chains=4, n_sweeps=2, random_state=None, checkpoint=folder / "fit")
    with patch.object(MMDCB, "_seed", lambda _: next(seeds)):
        resumed, n_stops = fit_in_pieces(lambda: fit(clone(model), GRAPH, group=group), 2)
    assert n_stops >= 2
    assert_same_model(resumed, MMDCB(n_chains=4, n_sweeps=2, random_state=7).fit(GRAPH))


def check_ranks_that_differ_are_refused(group, folder):
    odd = dist.get_rank(group) == 1
    for call in fit, fit_sharded:
        for model, graph, cause in [
            (MMDCB(4 + odd), GRAPH, "n_groups: rank 0 has 4, and rank 1 has 5"),
            (MMSB() if odd else MMDCB(), GRAPH, "the model"),
            (MMDCB(checkpoint=folder / "fit" if odd else None), GRAPH, "checkpoint"),
            (MMDCB(), Graph(399 - GRAPH.edges, nodes=range(400)) if odd else GRAPH, "the graph"),
        ]:
            with pytest.raises(ValueError, match=f"the ranks differ in {cause}"):
                call(model, graph, group=group)
    with pytest.raises(ValueError, match="the ranks differ in the call"):
        (fit if odd else fit_sharded)(MMDCB(), GRAPH, group=group)


def check_one_ranks_error_is_raised_on_all(group, folder):
    odd = dist.get_rank(group) == 1
    with pytest.raises(OSError, match=r"missing\.csv" if odd else r"on rank 1: .*missing\.csv"):
        fit(MMDCB(), folder / "missing.csv" if odd else GRAPH, group=group)
    with pytest.raises(TypeError, match="only MMDCB, MMSB and DaRM"):
        fit(SBM() if odd else MMDCB(), GRAPH, group=group)


def check_an_error_in_a_chain_keeps_its_class_on_all_ranks(group, folder):
    class UnknownError(KeyError):
        pass

    odd = dist.get_rank(group) == 1
    for error, kind, message in [
        (torch.OutOfMemoryError("CUDA out of memory"), torch.OutOfMemoryError, "CUDA out of memory"),
        (RuntimeError("an illegal address"), RuntimeError, "an illegal address"),
        (KeyboardInterrupt(), KeyboardInterrupt, ""),
        (UnknownError("x"), KeyError, ".*UnknownError"),
        (UnicodeDecodeError("utf-8", b"", 0, 1, "bad"), UnicodeError, "UnicodeDecodeError: .*bad"),
    ]:
        for call, n_chains in (fit, 3), (fit_sharded, 1):
            with (
                patch.object(FusedSampler, "advance", side_effect=error) if odd else nullcontext(),
                pytest.raises(kind, match=None if odd else f"on rank 1: {message}"),
            ):
                call(MMDCB(4, n_sweeps=10**8, n_chains=n_chains), GRAPH, group=group)


def check_the_ranks_of_a_host_share_its_memory(group, folder):
    with patch("psutil.virtual_memory", lambda: SimpleNamespace(available=1000)):
        GroupRanks(group).require_memory(300, "a job", "wait")
        with pytest.raises(ValueError, match="needs about 400 bytes of memory, but only 200 bytes"):
            GroupRanks(group).require_memory(400, "a job", "wait")
        for call, job in (fit, "this MMDCB fit"), (fit_sharded, "sharding this graph"):
            with pytest.raises(ValueError, match=rf"{job}, on one of the 3 rank\(s\) of .* needs about"):
                call(MMDCB(4), GRAPH, group=group)


ON_TWO = [check_pooled_chains_equal_those_of_one_process]
