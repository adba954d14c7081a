"""One thread count for our kernels, torch and the numerical libraries."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_forked = False


def n_threads() -> int:
    """The threads that a kernel may use now: the enclosing limit, else torch's count, else every core."""
    if _forked:
        return 1
    if (limit := _limit.get()) is not None:
        return limit
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    return _available_cores()


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Run the block on `count` threads. None keeps each library's own setting."""
    if _forked:
        count = 1
    with ExitStack() as stack:
        if count is not None:
            stack.callback(_limit.reset, _limit.set(count))
            if torch := sys.modules.get("torch"):
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(count)
            stack.enter_context(_libraries(len(sys.modules)).limit(limits=count))
        yield


def one_blas_thread() -> AbstractContextManager:
    """For a block of small products, which BLAS's own threads would slow down and round differently."""
    return _libraries(len(sys.modules)).limit(limits=1, user_api="blas")


def map_threads(function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """`function` of each task, in order. It must release the GIL to gain anything.

    The caller works too, and waits only for tasks that have begun. So a task may itself call `map_threads`.
    """
    tasks = list(tasks)
    if len(tasks) < 2 or (count := n_threads()) == 1:
        return [function(task) for task in tasks]
    results: list = [None] * len(tasks)
    numbers = iter(range(len(tasks)))

    def work() -> None:
        try:
            for number in numbers:
                results[number] = function(tasks[number])
        finally:
            deque(numbers, maxlen=0)  # after an error, no thread begins another task

    helpers = [_pool(count).submit(copy_context().run, work) for _ in range(min(count, len(tasks)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


@cache
def _available_cores() -> int:
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(requested), 1) if requested.isdecimal() else cpu_count()


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="fastrel")


def _after_fork() -> None:
    # The parent's pools come without their threads, and a child that waits for them hangs.
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
