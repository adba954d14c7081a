"""Three gloo ranks on loopback run the checks of this folder, are killed, and resume."""

import json
import os
import signal

import pytest

import fastrel
from tests.distributed.launch import launch
from tests.distributed.on_ranks import GRAPH, checks


@pytest.fixture(scope="module")
def first_launch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    fastrel.MMDCB(4, n_sweeps=1).fit(GRAPH)  # so that the ranks do not each compile the same loops
    return folder, launch("tests.distributed.on_ranks:check_all_then_die", 3, folder)


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
@pytest.mark.parametrize("name", checks())
def test_on_ranks(first_launch, name):
    folder, ends = first_launch
    for rank, (_, output) in enumerate(ends):
        results = folder / f"{rank}.json"
        failure = (json.loads(results.read_text()) if results.exists() else {}).get(name, output)
        assert failure is None, f"rank {rank}: {failure}"


def assert_all_stopped(ends, killed):
    for rank, (status, output) in enumerate(ends):
        assert status == (-signal.SIGKILL if rank == killed else 1), output
        assert rank == killed or f"rank {rank} lost touch with another rank" in output


def test_a_killed_rank_stops_the_others_and_the_job_resumes(first_launch):
    folder, ends = first_launch
    assert_all_stopped(ends, killed=2)
    assert sorted(os.listdir(folder / "killed")) == ["fit", "fit.rank1", "fit.rank2", "fit.rank2.next"]
    ends = launch("tests.distributed.on_ranks:resume_then_die", 3, folder)
    assert all("resumed\n" in output for _, output in ends), ends
    assert sorted(os.listdir(folder / "killed")) == ["fit", "fit.rank1", "fit.rank2"]
    assert_all_stopped(ends, killed=0)


def test_a_missing_process_group_is_named():
    with pytest.raises(ValueError, match="start the script with torchrun"):
        fastrel.distributed.fit(fastrel.MMDCB(), GRAPH)
