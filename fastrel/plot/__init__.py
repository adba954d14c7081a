"""Pictures of a fitted model. Each function draws on `ax`, or on a new pyplot figure, and returns the axes.

>>> graph, _ = fastrel.datasets.planted_partition(300, 3)
>>> fastrel.plot.groups(fastrel.SBM().fit(graph)).figure.savefig("groups.png")
"""

from fastrel.plot.matrices import adjacency, blocks
from fastrel.plot.network import groups
from fastrel.plot.shares import memberships
from fastrel.plot.traces import trace
from fastrel.plot.tree import hierarchy

__all__ = ["adjacency", "blocks", "groups", "hierarchy", "memberships", "trace"]
