import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from fastrel import Graph, linalg
from fastrel.linalg import propagation

RNG = np.random.default_rng(0)
ADJACENCY = Graph(RNG.integers(50, size=(120, 2)), nodes=range(52)).adjacency()
POINTS = (RNG.normal(size=(52, 6)) * np.arange(1, 7)).astype(np.float32)


@pytest.mark.parametrize("matrix", [ADJACENCY * 0.5, sp.csr_array((3, 52))])
def test_the_sparse_product_in_several_calls(matrix, monkeypatch):
    monkeypatch.setattr(propagation, "_PRODUCTS_PER_CALL", 100)
    assert linalg.sparse_product(matrix, POINTS) == pytest.approx(matrix @ POINTS, abs=1e-4)


def test_propagation_matches_matrix_powers():
    looped = ADJACENCY.toarray() + np.eye(52)
    step = looped / np.sqrt(np.outer(looped.sum(axis=0), looped.sum(axis=0)))
    expected = step @ step @ POINTS
    levels = linalg.propagate(POINTS, linalg.normalized_adjacency(ADJACENCY, self_loops=True), (0, 2))
    assert levels[:, 1] == pytest.approx(expected / np.linalg.norm(expected, axis=1)[:, None], abs=1e-5)


@pytest.mark.parametrize("modularity", [False, True])
def test_the_axes_diagonalise_the_covariance_across_links(modularity):
    degrees = ADJACENCY.sum(axis=1)
    matrix = ADJACENCY.toarray() - modularity * np.outer(degrees, degrees) / degrees.sum()
    values, axes = linalg.link_covariance_axes(POINTS, ADJACENCY, modularity=modularity)
    scaled = POINTS @ axes / np.sqrt(np.maximum(degrees, 1))[:, None]
    assert scaled.T @ matrix @ scaled == pytest.approx(np.diag(np.sort(values)[::-1]), abs=1e-2)


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_principal_components_match_scikit_learns(rng):
    found = linalg.principal_components(sp.csr_array(POINTS - POINTS.mean(axis=0)), 3, rng)
    assert np.abs(found) == pytest.approx(np.abs(PCA(3).fit_transform(POINTS)), abs=1e-2)


def test_k_means_matches_scikit_learns():
    peer = KMeans(4, init=POINTS[:4], tol=0).fit(POINTS)
    assert linalg.k_means(POINTS, POINTS[:4], 30) == pytest.approx(peer.cluster_centers_, abs=1e-4)


def test_most_nearest_neighbours_are_found():
    points = np.random.default_rng(0).normal(size=(3000, 4)).astype(np.float32)
    exact = NearestNeighbors(n_neighbors=5).fit(points).kneighbors(return_distance=False)
    found = linalg.NeighbourIndex(points).search(np.arange(3000), 5)
    assert (found[:, :, None] == exact[:, None]).any(axis=1).mean() > 0.97
