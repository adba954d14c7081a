"""What the pictures share: one colour for each group, and quiet axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba_array

from fastrel.models.base import GroupModel

INK, MUTED, FAINT = "#1f2937", "#667085", "#d0d5dd"
_FIRST_COLOURS = "#3b75d1 #f28e2b #2fa874 #e0475b #8e63ce #25b4c9 #e3b505 #e377b8 #9c6b4e #8fb532"
_GOLDEN = (5**0.5 - 1) / 2


def group_colours(n_groups: int) -> np.ndarray:
    """K×3 RGB. A group has the same colour in every picture, whatever K is."""
    first = to_rgba_array(_FIRST_COLOURS.split())[:, :3]
    rest = np.arange(max(n_groups - len(first), 0))
    shades = np.array([(0.42, 0.9), (0.7, 0.6), (0.58, 0.78)])[rest % 3]
    return np.vstack([first, hsv_to_rgb(np.column_stack([(0.58 + rest * _GOLDEN) % 1, shades]))])[:n_groups]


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
