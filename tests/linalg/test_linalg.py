import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from fastrel import Graph, linalg
from fastrel._backends import limit_threads
from fastrel.linalg import sparse

RNG = np.random.default_rng(0)
ADJACENCY = Graph(RNG.integers(50, size=(120, 2)), nodes=range(52)).adjacency()
POINTS = (RNG.normal(size=(52, 6)) * np.arange(1, 7)).astype(np.float32)


@pytest.mark.parametrize("width", [0, 1, 7, 8, 13, 16, 24, 48, 50, 64, 70, 100])
@pytest.mark.parametrize("matrix", [ADJACENCY * 0.5, sp.csr_array((3, 52))])
def test_sparse_products_at_any_width_and_in_any_tasks(matrix, width, monkeypatch):
    rng = np.random.default_rng(0)
    left, right = (rng.standard_normal((n, width), np.float32) for n in matrix.shape)

    def products():
        at_entries = linalg.entry_products(matrix.indptr, matrix.indices, left, right)
        return linalg.sparse_product(matrix, right), at_entries

    whole = products()
    np.testing.assert_allclose(whole[0], matrix @ right, atol=1e-4)
    np.testing.assert_allclose(whole[1], (left @ right.T)[matrix.nonzero()], atol=1e-4)
    monkeypatch.setattr(sparse, "_PRODUCTS_PER_TASK", 500)
    with limit_threads(2):
        np.testing.assert_equal(products(), whole)


@pytest.mark.parametrize("n_rows", [2, 5, 2500])
def test_measurements_are_scaled_by_their_median_and_its_deviation(n_rows):
    table = np.random.default_rng(0).lognormal(size=(n_rows, 19))
    centred = table - np.median(table, axis=0)
    spreads = [np.median(np.abs(column[column != 0])) for column in centred.T]
    expected = np.arcsinh(centred / spreads / 4).clip(-2.5, 2.5)
    np.testing.assert_allclose(linalg.scaled_features(table), expected - expected.mean(axis=0), atol=1e-5)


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
