"""The dense and sparse linear algebra that the models share. Vectors are float32 rows, one for each node."""

from fastrel.linalg.features import scaled_features
from fastrel.linalg.kmeans import group_means, k_means, nearest_centre
from fastrel.linalg.neighbours import NeighbourIndex
from fastrel.linalg.pca import leading_axes, link_covariance_axes, principal_components
from fastrel.linalg.propagation import cosines, normalized_adjacency, propagate
from fastrel.linalg.sparse import entry_products, runs_of_entries, sparse_product, weighted_sums

__all__ = [
    "NeighbourIndex",
    "cosines",
    "entry_products",
    "group_means",
    "k_means",
    "leading_axes",
    "link_covariance_axes",
    "nearest_centre",
    "normalized_adjacency",
    "principal_components",
    "propagate",
    "runs_of_entries",
    "scaled_features",
    "sparse_product",
    "weighted_sums",
]
