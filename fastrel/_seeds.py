"""`random_state` as scikit-learn has it: an integer, a NumPy generator, or None."""

from typing import Any

import numpy as np

from fastrel._checks import check_integer

Generator = np.random.RandomState | np.random.Generator
Seed = int | Generator | None


def check_seed(random_state: Any) -> None:
    if not isinstance(random_state, Generator):
        check_integer("random_state", random_state, 0, optional=True)


def draw_seed(random_state: Seed) -> int:
    """An integer stands for itself. A generator gives its next number, and None a fresh one."""
    check_seed(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator | None):
        return int(np.random.default_rng(random_state).integers(2**31))
    return int(random_state)


def plain_option(value: Any) -> Any:
    """An option's value as a file can hold it. A generator becomes None, since its draws do not repeat."""
    if isinstance(value, Generator):
        return None
    return value.item() if isinstance(value, np.generic) else value
