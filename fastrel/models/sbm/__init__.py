"""The stochastic blockmodel, and the partitioner that the other models start from."""

from fastrel.models.sbm.communities import find_communities, group_clusters
from fastrel.models.sbm.memory import fit_bytes
from fastrel.models.sbm.model import SBM

__all__ = ["SBM", "find_communities", "fit_bytes", "group_clusters"]
