"""The page's fixed pictures, drawn by `fastrel.plot`."""

import base64
import io
import warnings
from functools import partial

import matplotlib.style
from matplotlib.figure import Figure

from fastrel import plot
from fastrel.models.base import GroupModel
from fastrel.plot.tree import tree_inches


def pictures(model: GroupModel, group_names: list[str], has_groups: bool) -> dict[str, str]:
    """PNG files in base 64, by the name of the function that drew each."""
    sizes = {"adjacency": (4.6, 4.6), "blocks": (5.8, 4.6), "memberships": (10, 2.3)} if has_groups else {}
    if hasattr(model, "trace_"):  # DaRM's bound is a new sample at each step, and need not end level
        sizes["trace"] = (10, 2.3)
    if has_groups and len(getattr(model, "levels_", ())) > 2:
        sizes["hierarchy"] = tree_inches(model.n_groups_)
    drawn = {}
    with matplotlib.style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the lists show such names rightly
        for name, size in sizes.items():
            figure, stream = Figure(size, layout="constrained"), io.BytesIO()
            draw = (
                partial(plot.hierarchy, group_names=group_names)
                if name == "hierarchy"
                else getattr(plot, name)
            )
            draw(model, ax=figure.subplots())
            figure.savefig(stream, format="png", dpi=140, metadata={"Software": None})
            drawn[name] = base64.b64encode(stream.getvalue()).decode()
    return drawn
