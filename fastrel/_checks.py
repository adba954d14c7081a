"""Checks on options, with messages that name them."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


def check_integer(name: str, value: Any, minimum: int, *, optional: bool = False) -> None:
    """Refuse an option that is not a whole number of at least `minimum` (or None, if `optional`)."""
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer{' or None' if optional else ''}, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")


def check_number(name: str, value: Any, low: float, high: float = math.inf, *, above: bool = False) -> None:
    """Refuse an option that is not a finite number from `low` (or `above` it) up to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (math.isfinite(value) and low <= float(value) <= high) or (above and value == low):
        limit = "finite" if high == math.inf else f"at most {high}"
        raise ValueError(f"{name} must be {'above' if above else 'at least'} {low} and {limit}, not {value}")


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse an option that is not one of `choices`."""
    choices = list(choices)
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_group_count(n_groups: int | None, n_nodes: int) -> None:
    if n_groups is not None and n_groups > n_nodes:
        raise ValueError(f"n_groups is {n_groups}, but the graph has only {n_nodes} nodes")
