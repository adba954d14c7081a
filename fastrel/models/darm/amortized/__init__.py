"""A DaRM that learns from graphs with known groups, and then labels other graphs in one pass."""

from fastrel.models.darm.amortized.model import AmortizedDaRM

__all__ = ["AmortizedDaRM"]
