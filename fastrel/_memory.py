"""Refuse work that cannot fit in memory, before it allocates."""

import logging
from pathlib import Path
from typing import Any

import psutil

SMALL = 1 << 22  # steps that run often need not ask for less: the question takes longer than they do
_NO_LIMIT = 1 << 60  # cgroups v1 writes a larger number where there is none
_LOG = logging.getLogger("fastrel.memory")
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# For cgroups v2 and v1: the controller, its files of limit and use, and the cache that can be reclaimed.
_LAYOUTS = (
    ("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def _container_room() -> list[int]:
    """The bytes left under each limit on this process's control group and on those above it."""
    if not _OWN_CGROUPS.exists():
        return []
    groups = dict(line.split(":", 2)[1:] for line in _OWN_CGROUPS.read_text().splitlines())
    room = []
    for controller, limit_file, use_file, cache_keys in _LAYOUTS:
        group = Path(groups.get(controller, "").lstrip("/"))
        for folder in (_CGROUPS / controller / level for level in (group, *group.parents)):
            try:
                if (limit := int((folder / limit_file).read_text())) > _NO_LIMIT:
                    continue
                left = limit - int((folder / use_file).read_text())
            except (OSError, ValueError):  # no such group, or the limit is "max"
                continue
            statistics = folder / "memory.stat"
            lines = statistics.read_text().splitlines() if statistics.exists() else []
            room.append(left + sum(int(size) for key, size in map(str.split, lines) if key in cache_keys))
    return room


def _ulimit_room() -> list[int]:
    """The bytes left under `ulimit -v` and `ulimit -d`, which only Linux enforces."""
    if not psutil.LINUX:
        return []
    import resource

    limits = {"vms": resource.RLIMIT_AS, "data": resource.RLIMIT_DATA}
    return [
        limit - getattr(psutil.Process().memory_info(), use)
        for use, kind in limits.items()
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY
    ]


def _rooms(beside: float = 0) -> dict[str, float]:
    """The bytes left under the machine's memory and under each kind of limit, by the words for it."""
    rooms = {
        "": [psutil.virtual_memory().available - beside],
        " under the container's limit": [room - beside for room in _container_room()],
        " under ulimit": _ulimit_room(),
    }
    return {where: max(min(room), 0) for where, room in rooms.items() if room}


def available_memory() -> int:
    """The bytes that this process may still take, inside a container or under a ulimit too."""
    return int(min(_rooms().values()))


def format_bytes(n_bytes: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return f"{n_bytes:.0f} bytes"


def require_memory(
    n_bytes: float, job: str, advice: str, available: int | None = None, beside: float = 0
) -> None:
    """Raise a ValueError if `job` needs `n_bytes` more than is held now, and they are not to be had.

    `available` is for a GPU; by default it is what is left of main memory, once other processes have
    taken the bytes `beside`.
    """
    _LOG.debug(
        "%s needs about %d bytes of %s", job, n_bytes, "main memory" if available is None else "a device"
    )
    rooms: dict[str, float] = _rooms(beside) if available is None else {"": available}
    where = min(rooms, key=rooms.__getitem__)
    if n_bytes > rooms[where]:
        raise ValueError(
            f"{job} needs about {format_bytes(n_bytes)} of memory, "
            f"but only {format_bytes(rooms[where])} is available{where}; {advice}"
        )


def free_gpu_bytes(device: Any) -> int:
    """With what torch holds and does not use, such as an earlier fit's arrays."""
    from torch import cuda

    return cuda.mem_get_info(device)[0] + cuda.memory_reserved(device) - cuda.memory_allocated(device)
