"""One self-contained HTML page in which a reader explores a fitted model's graph and groups."""

from fastrel.report.page import Report, explore, write_report

__all__ = ["Report", "explore", "write_report"]
