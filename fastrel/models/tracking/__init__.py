"""Groups over time: any model's fits to spans of periods, joined at change points."""

from fastrel.models.tracking.table import track

__all__ = ["track"]
