import multiprocessing
import signal
from contextlib import contextmanager

import pytest
import torch

from fastrel._backends import limit_threads, n_threads
from fastrel._backends.threads import map_threads
from fastrel.ops import attention, set_attention


def test_a_limit_reaches_torch_and_is_undone():
    before = n_threads(), torch.get_num_threads()
    with limit_threads(3):
        assert (n_threads(), torch.get_num_threads()) == (3, 3)
        with limit_threads(None):
            assert n_threads() == 3
    assert (n_threads(), torch.get_num_threads()) == before


def test_a_task_may_map_threads_itself_and_its_error_reaches_the_caller():
    def row(first):
        return map_threads(lambda second: first // second, [1, 2, n_threads()])

    with limit_threads(3):
        assert map_threads(row, range(30)) == [[n, n // 2, n // 3] for n in range(30)]
        with pytest.raises(ZeroDivisionError):
            map_threads(lambda number: 1 / number, range(-20, 20))


def attend():
    with limit_threads(2):
        x = torch.ones(2, 400, 4)
        return set_attention(x, x, x).mean().item()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["cpp", "numba"], indirect=True)
def test_a_forked_worker_does_not_wait_for_its_parents_threads(backend):
    assert attend() == 1600
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(attend).get(timeout=60) == 1600


@contextmanager
def interrupted():
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
            yield
    finally:
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("backend", ["cpp"], indirect=True)
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_lands_inside_a_native_call(backend, threads):
    x = torch.ones(1, 400_000, 16)
    out, arguments = (
        torch.zeros_like(x),
        attention._arguments(backend, attention._Runs(None, None), q=x, k=x, v=x),
    )
    with limit_threads(threads), interrupted():
        backend.run("attention_forward", **arguments, key_splits=1, out=out)
    assert out[0, 0].all()
    assert not out[0, -1].any()


@pytest.mark.parametrize("backend", ["cpp"], indirect=True)
def test_ctrl_c_does_not_wait_for_a_whole_part_of_the_keys(backend):
    x = torch.ones(1, 200_000, 16)
    gradients = {name: torch.zeros_like(x) for name in ("grad_q", "grad_k", "grad_v")}
    arguments = attention._arguments(backend, attention._Runs(None, None), q=x, k=x, v=x, grad_out=x)
    with limit_threads(1), interrupted():
        backend.run("attention_backward", **arguments, key_splits=1, query_splits=1, **gradients)
    assert gradients["grad_v"][0, 0].all()
    assert not gradients["grad_v"][0, 16_000].any()
