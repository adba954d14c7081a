"""Whether a fit had settled."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from fastrel._checks import check_choice
from fastrel.models.base import GroupModel
from fastrel.plot.colours import palette
from fastrel.plot.style import FAINT, MUTED, check_model, quiet_axes


def trace(model: GroupModel, quantity: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A column of a sampler's `trace_` for each chain, by default the log likelihood; or DaRM's bound.

    Burn-in is drawn faint. Chains that have converged are level after it, and lie on top of each other.
    """
    check_model(model)
    if not (hasattr(model, "trace_") or hasattr(model, "bound_")):
        raise ValueError(f"this {type(model).__name__} has no trace: MMDCB, MMSB and a trained DaRM do")
    table = getattr(model, "trace_", None)
    choices = ["bound"] if table is None else list(table.columns.drop(["chain", "sweep", "burn_in"]))
    quantity = quantity or choices[0]
    check_choice("quantity", quantity, choices)
    ax = quiet_axes(ax, (7, 3), ("bottom",))
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    if table is None:
        bound = model.bound_
        ax.plot(np.arange(1, len(bound) + 1), bound, ".-", color=palette()[0], linewidth=1.2)
        ax.set(xlabel="training step", ylabel="bound, in nats for each node")
        return ax
    n_chains = table["chain"].nunique()
    for (number, chain), colour in zip(table.groupby("chain"), cycle(palette())):
        kept = chain[~chain["burn_in"]]
        ax.plot(chain["sweep"], chain[quantity], color=colour, linewidth=0.8, alpha=0.3)
        marker = "." if len(kept) < 20 else ""
        ax.plot(
            kept["sweep"], kept[quantity], color=colour, linewidth=0.8, marker=marker, label=f"chain {number}"
        )
    if 1 < n_chains <= 10:
        ax.legend(frameon=False, fontsize=8, labelcolor=MUTED, ncols=min(n_chains, 5))
    ax.set(xlabel="sweep (burn-in is faint)", ylabel=quantity.replace("_", " "))
    return ax
