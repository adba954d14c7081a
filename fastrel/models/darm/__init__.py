"""DaRM, the deep amortized relational model (Liu, Zhou and Wang 2022). Equations are cited from it."""

from fastrel.models.darm.amortized import AmortizedDaRM
from fastrel.models.darm.model import DaRM, train_darm

__all__ = ["AmortizedDaRM", "DaRM", "train_darm"]
