"""The checkpoint of several ranks."""

import os
from contextlib import nullcontext
from unittest.mock import patch

import pytest
import torch.distributed as dist

from fastrel import MMDCB
from fastrel.distributed import fit, fit_sharded
from fastrel.distributed.group import GroupRanks
from fastrel.storage import checkpoint
from fastrel.storage.checkpoint import Checkpoint
from tests.distributed.on_ranks import GRAPH, assert_same_rows
from tests.interruptions import fit_in_pieces


def contents(folder, group):
    dist.barrier(group)
    found = {path.name: path.read_bytes() for path in folder.iterdir()}
    dist.barrier(group)
    return found


def check_a_sharded_chain_resumes_from_other_parts_of_its_graph(group, folder):
    rank, shifts = dist.get_rank(group), iter(range(99))
    model = MMDCB(4, n_sweeps=8, checkpoint=folder / "fit")
    shard, n_stops = fit_in_pieces(
        lambda: fit_sharded(model, part=GRAPH.edges[(rank + next(shifts)) % 3 :: 3], group=group), 3
    )
    assert n_stops >= 3
    before = contents(folder, group)
    assert sorted(before) == ["fit", "fit.rank1", "fit.rank2"]
    for attempt, cause in [
        (lambda: fit_sharded(model, part=GRAPH.edges[:-1], group=group), "the graph"),
        (lambda: fit(model, GRAPH, group=group), "the kind of fit"),
        (lambda: model.fit(GRAPH), "the number of ranks was 3, and is now 1"),
    ]:
        with pytest.raises(ValueError, match=f"from another fit: {cause}"):
            attempt()
    assert contents(folder, group) == before
    assert_same_rows(shard, MMDCB(4, n_sweeps=8).fit(GRAPH.edges))


def check_the_ranks_resume_from_one_moment_wherever_one_stopped(group, folder):
    for step, expected in ("write_model_file", "old"), ("_promote", "new"):
        for stopped in range(3):
            ranks, path = GroupRanks(group), folder / f"{step}-{stopped}"
            kept = Checkpoint(path, {}, 0, ranks)
            kept.save(lambda: ["old", dist.get_rank(group)])
            failing = patch.object(checkpoint, step, side_effect=OSError("stopped"))
            with (
                pytest.raises(OSError, match="stopped"),
                ranks.together(),
                failing if ranks.rank == stopped else nullcontext(),
            ):
                kept.save(lambda: ["new", dist.get_rank(group)])
            assert Checkpoint(path, {}, 0, GroupRanks(group)).resume() == [expected, ranks.rank]
    assert len(contents(folder, group)) == 2 * 3 * 3


def check_a_lost_stale_or_damaged_file_stops_all_and_changes_nothing(group, folder):
    model, own = MMDCB(4, n_sweeps=1, checkpoint=folder / "fit"), folder / "fit.rank1"
    fit(model, GRAPH, group=group)
    stale = contents(folder, group)[own.name]
    fit(model, GRAPH, group=group)
    for content, cause in (stale, "not from the same moment"), (stale[:-9], "damaged"), (None, "missing"):
        if dist.get_rank(group) == 1:
            os.remove(own) if content is None else own.write_bytes(content)
        before = contents(folder, group)
        with pytest.raises(ValueError, match=rf"fit\.rank1 is .*{cause}"):
            fit(model, GRAPH, group=group)
        assert contents(folder, group) == before


ON_TWO = []
