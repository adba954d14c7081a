"""What the pictures share: inks, quiet axes and the check on their model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastrel.models.base import GroupModel

INK, MUTED, FAINT = "#1f2937", "#667085", "#d0d5dd"
# Keeps matplotlib from reading the $ in a user's text as mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def check_model(model: Any) -> None:
    if not isinstance(model, GroupModel):
        raise TypeError(
            f"expected a fitted model of groups, such as SBM().fit(graph), not {type(model).__name__}"
        )
    model._require_groups()


def quiet_axes(ax: Axes | None, size: tuple[float, float], spines: tuple[str, ...] = ()) -> Axes:
    """`ax`, or the axes of a new figure of this size, with only these spines."""
    if ax is None:
        from matplotlib import pyplot  # which picks a window system: the report does without

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    for side, spine in ax.spines.items():
        spine.set(visible=side in spines, color=FAINT)
    ax.tick_params(length=0, labelsize=8, labelcolor=MUTED)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=MUTED, fontsize=9)
    return ax


def mark_runs(axis: Any, sizes: np.ndarray) -> None:
    """Number each run of nodes that has room for it."""
    roomy = np.flatnonzero(sizes >= max(sizes.sum() / 36, 1))
    axis.set_ticks((sizes.cumsum() - sizes / 2)[roomy], map(str, roomy))


def largest_note(n_shown: int, n_groups: int) -> str:
    return f" (the {n_shown} largest of {n_groups:,})" if n_shown < n_groups else ""


def largest_groups(sizes: np.ndarray, most: int) -> np.ndarray:
    """The groups that are not empty, by falling size. With `init=`, numbers do not follow size."""
    return np.argsort(-sizes, kind="stable")[: min(int(np.count_nonzero(sizes)), most)]
