"""The `measure` fixture, and the tables that end a run of the benchmarks."""

from collections import defaultdict
from dataclasses import dataclass

import pytest


@dataclass
class Result:
    seconds: float
    is_peer: bool
    floor: float | None
    n_bytes: int | None


# A table for each test function, a row for each case, and a column for each contender.
TABLES = defaultdict(lambda: defaultdict(dict))


@pytest.fixture
def measure(benchmark, request):
    """Times `run()` as one cell of the closing summary.

    `peer` marks a contender that is not fastrel; a row compares its first contender of ours with its
    fastest peer. `floor` is in seconds. With `memory`, one more call finds the peak, and that many bytes
    (the results) are left out of it. `repeats` calls share each wait for a GPU.
    """
    from bench.machine import finished, peak_bytes

    def time(
        case,
        contender,
        run,
        *,
        peer=False,
        floor=None,
        memory=None,
        rounds=3,
        warmup=1,
        device="cpu",
        repeats=1,
    ):
        benchmark.group, benchmark.name = case, contender
        benchmark.extra_info["tabulated"] = True
        benchmark.pedantic(finished(run, device, repeats), rounds=rounds, warmup_rounds=warmup)
        n_bytes = None if memory is None else max(peak_bytes(run, device) - memory, 0)
        title = f"{request.path.name}::{request.node.originalname}"
        TABLES[title][case][contender] = Result(benchmark.stats.stats.median / repeats, peer, floor, n_bytes)

    return time


@pytest.hookimpl(wrapper=True)
def pytest_benchmark_group_stats():
    """pytest-benchmark prints its own tables only for what ours lack."""
    groups = yield
    return [
        (name, group) for name, group in groups if not all(x["extra_info"].get("tabulated") for x in group)
    ]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    yield  # Warnings and skipped benchmarks come first, so that a run ends with its tables.
    for title, rows in TABLES.items():
        terminalreporter.write_sep("-", f"{title}, median milliseconds")
        terminalreporter.write_line(markdown(rows))


def markdown(rows):
    cells = [{"case": case} | summary(results) for case, results in rows.items()]
    contenders = dict.fromkeys(name for results in rows.values() for name in results)
    extras = [
        name for name in ("speed-up", "× floor", "MiB", "peer's MiB") if any(name in row for row in cells)
    ]
    columns = ["case", *contenders, *extras]
    lines = [columns, ["---"] * len(columns), *([row.get(name, "") for name in columns] for row in cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(results):
    cells = {name: figure(1000 * result.seconds) for name, result in results.items()}
    ours = next((result for result in results.values() if not result.is_peer), None)
    peer = min(
        (result for result in results.values() if result.is_peer), key=lambda x: x.seconds, default=None
    )
    if ours and peer:
        cells["speed-up"] = f"{peer.seconds / ours.seconds:.2f}"
    if ours and ours.floor:
        cells["× floor"] = f"{ours.seconds / ours.floor:.2f}"
    for name, result in (("MiB", ours), ("peer's MiB", peer)):
        if result and result.n_bytes is not None:
            cells[name] = f"{result.n_bytes / 2**20:,.0f}"
    return cells


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
