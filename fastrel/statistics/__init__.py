"""Tests of significance for partitions, and the null models behind them."""

from fastrel.statistics.permutation import evidence
from fastrel.statistics.refits import significance
from fastrel.statistics.result import Evidence
from fastrel.statistics.rewiring import Rewiring

__all__ = ["Evidence", "Rewiring", "evidence", "significance"]
