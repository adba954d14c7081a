"""The kernels in plain Numba, for installs with no compiled extension."""

from functools import cache
from importlib import import_module
from typing import Any


def run(kernel: str, arguments: dict[str, Any]) -> None:
    """Call `kernel`, which lives in the module that its first word names."""
    arrays = {name: x.numpy(force=True) if hasattr(x, "numpy") else x for name, x in arguments.items()}
    _function(kernel)(**arrays)


def blocks(count: int, size: int) -> list[slice]:
    """range(count) in runs of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@cache
def _function(kernel: str) -> Any:
    return getattr(import_module(f"{__name__}.{kernel.partition('_')[0]}"), kernel)
