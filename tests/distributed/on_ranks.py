"""What the ranks of a launch run. Starting one takes seconds, so each goes through many checks."""

import json
import os
import signal
import traceback
import warnings
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch.distributed as dist

import fastrel
from fastrel.distributed import fit, fit_sharded
from fastrel.models.mixed import fitting
from fastrel.storage import checkpoint
from tests.interruptions import stopping_after

MODULES = ("chain_checks", "shard_checks", "file_checks")
GRAPH = fastrel.datasets.planted_partition(400, 4, mean_degree=8, mixing=0.1)[0]


def checks():
    """By name, the functions `check_*(group, folder)`. Those in a module's ON_TWO also run on two ranks."""
    found = {}
    for module in (import_module(f"tests.distributed.{name}") for name in MODULES):
        functions = {name[6:]: check for name, check in vars(module).items() if name.startswith("check_")}
        found |= {f"{name}-3": (check, 3) for name, check in functions.items()}
        found |= {f"{check.__name__[6:]}-2": (check, 2) for check in module.ON_TWO}
    return found


def assert_same_model(model, expected):
    assert np.array_equal(model.memberships_, expected.memberships_)
    assert np.array_equal(model.nodes_, expected.nodes_)
    pairs = expected.nodes_[np.random.default_rng(0).integers(len(expected.nodes_), size=(50, 2))]
    assert np.array_equal(model.predict_links(pairs), expected.predict_links(pairs))
    pd.testing.assert_frame_equal(model.trace_, expected.trace_, check_exact=True)


def assert_same_rows(shard, expected):
    rows = expected.graph_.positions(shard.nodes_)
    assert np.array_equal(shard.memberships_, expected.memberships_[rows])
    assert np.array_equal(shard.labels_, expected.labels_[rows])
    pd.testing.assert_frame_equal(shard.trace_, expected.trace_, check_exact=True)


def _die(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)


def _model(folder, **options):
    return fastrel.MMDCB(4, n_sweeps=8, checkpoint=folder / "killed" / "fit", **options)


def check_all_then_die(folder):
    """The last rank is killed when it has written its fourth state, and not yet put it in place."""
    warnings.simplefilter("ignore", fastrel.Notice)
    rank, groups, failures = dist.get_rank(), {3: None, 2: dist.new_group([0, 2])}, {}
    for name, (check, size) in checks().items():
        (folder / name).mkdir(exist_ok=True)
        try:
            failures[name] = check(groups[size], folder / name) if size == 3 or rank != 1 else None
        except BaseException:
            failures[name] = traceback.format_exc()
        (folder / f"{rank}.json").write_text(json.dumps(failures))
        dist.barrier()
    (folder / "killed").mkdir(exist_ok=True)
    promotions = iter([checkpoint._promote] * 3 + [_die if rank == 2 else checkpoint._promote] * 99)
    with stopping_after(99), patch.object(checkpoint, "_promote", lambda path: next(promotions)(path)):
        fit_sharded(_model(folder), GRAPH)


def resume_then_die(folder):
    """The first rank is killed in its chain, while the last has none to run."""
    expected = fastrel.MMDCB(4, n_sweeps=8).fit(GRAPH)
    with patch("fastrel.distributed.sharded.partition", None):
        assert_same_rows(fit_sharded(_model(folder), GRAPH), expected)
    print("resumed", flush=True)
    if dist.get_rank() == 0:
        fitting.run_chain = _die
    fit(fastrel.MMDCB(4, n_sweeps=10**8, n_chains=2), GRAPH)
