"""Force-directed layout (Fruchterman and Reingold, 1991), with the repulsion summed on a grid by FFT.

Positions are complex numbers. The unit of area is about one node's share of the picture.
"""

import numpy as np
import scipy.sparse as sp
from scipy import fft
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fastrel.graph import Graph

_N_STEPS = 200
_STIFFNESS = 9.0  # of all of a node's links together, while they are short
_REACH = 0.07  # the length, as a share of the picture's radius, beyond which a link pulls no harder
_GRAVITY = 0.3  # keeps separate pieces in the picture


def ties(graph: Graph) -> np.ndarray:
    """The rows of `graph.links` that draw their ends together: all but the negative ones."""
    return graph.links if graph.weights is None else graph.links[graph.weights > 0]


def place_nodes(links: np.ndarray, n_nodes: int) -> np.ndarray:
    """Positions from the links alone. Groups play no part, so only those that the links bear out stand apart.

    A link's pull levels off with its length, as in Noack's LinLog model (2007), which lets clusters part.
    """
    springs, radius = spring_matrix(links, n_nodes), np.sqrt(n_nodes / np.pi)
    rest, (rows, columns) = _STIFFNESS * springs.data, springs.tocoo().coords
    places = (radius * _spectral_start(springs)).astype(np.complex64)
    repulsion, velocity = _Repulsion(n_nodes), np.zeros_like(places)
    # Small components are held less, so that they settle around the large ones and not in their gaps.
    sizes = np.bincount(pieces := connected_components(springs, directed=False)[1])[pieces]
    gravity = (_GRAVITY * (0.75 + 0.25 * sizes / sizes.max())).astype(np.float32)
    for step, time in enumerate(np.linspace(0, 1, _N_STEPS).tolist()):
        if step % 5 == 0:
            # At first long links pull harder, which untangles the whole.
            reach = float(max(_REACH * radius, 0.7) * 8 ** max(1 - 2 * time, 0))
            springs.data = rest / np.hypot(1, np.abs(places[rows] - places[columns]) / reach)
            stiffness = springs.sum(axis=1)
        force = repulsion.at(places) + times(springs, places) - stiffness * places
        force -= gravity * (places - places.mean())
        velocity = 0.8 * velocity + min(0.9, 3 * (1.02 - time)) * force / (2 + stiffness)
        places = places + velocity
    return widthways(_parted(places.astype(complex)))


def spring_matrix(links: np.ndarray, n_nodes: int) -> sp.csr_array:
    """The symmetric adjacency matrix, normalised by degree so that dense parts do not shrink to dots."""
    springs = sp.csr_array((np.ones(len(links), np.float32), links.T), (n_nodes, n_nodes))
    springs = springs + springs.T
    scale = sp.diags_array(1 / np.sqrt(springs.sum(axis=1) + 1))
    return sp.csr_array(scale @ springs @ scale)


def times(matrix: sp.csr_array, places: np.ndarray) -> np.ndarray:
    """`matrix @ places`, without the complex copy of the matrix that SciPy would make."""
    return matrix @ places.real + 1j * (matrix @ places.imag)


def widthways(places: np.ndarray) -> np.ndarray:
    """Centred, and turned so that the longest axis lies flat."""
    places = places - places.mean()
    return places * np.exp(-0.5j * np.angle((places**2).sum()))


def points(places: np.ndarray) -> np.ndarray:
    """Complex positions as x and y along a new last axis."""
    return np.stack([places.real, places.imag], axis=-1)


def _spectral_start(springs: sp.csr_array) -> np.ndarray:
    """Positions within the unit disc, from noise that is smoothed along the links (power iteration)."""
    n_nodes, totals = springs.shape[0], springs.sum(axis=1)[:, None]
    noise = np.random.default_rng(0).normal(size=(n_nodes, 8)).astype(np.float32)
    vectors = noise
    for _ in range(40):
        # The constant damps small separate pieces, which would otherwise take every axis.
        vectors = (springs @ vectors + 0.3 * totals * vectors) / (1.3 * totals + 0.05)
        vectors -= vectors.mean(axis=0)
        vectors /= np.abs(vectors).max() or 1
    axes = np.linalg.eigh(vectors.T @ vectors)[1][:, -2:]
    ranks = (vectors @ axes).argsort(axis=0, kind="stable").argsort(axis=0) / n_nodes
    return (ranks - 0.5 + 0.02 * noise[:, :2]) @ np.array([1, 1j])


def _parted(places: np.ndarray) -> np.ndarray:
    """With nodes that cover each other pushed apart; the grid is too coarse to do that."""
    spacing = np.interp(len(places), (100, 2000), (1, 0.62))  # small graphs need room for names
    places = places + 0.01 * np.random.default_rng(0).normal(size=2 * len(places)).view(complex)
    for _ in range(int(np.clip(60_000 // len(places), 6, 60))):
        distances, nearest = KDTree(points(places)).query(points(places), 5, distance_upper_bound=spacing)
        apart = places[:, None] - places[nearest.clip(max=len(places) - 1)]
        overlaps = (spacing - distances).clip(0)
        places = places + 0.45 * (apart * overlaps / distances.clip(1e-9)).sum(axis=1)
    return places


class _Repulsion:
    """The sum of 1/distance forces between all nodes, as a convolution on a grid."""

    def __init__(self, n_nodes: int) -> None:
        self.size = fft.next_fast_len(int(np.clip(2 * n_nodes**0.5, 40, 128)))
        steps = fft.fftfreq(2 * self.size, 1 / (2 * self.size))
        offsets = steps[:, None] + 1j * steps
        self.kernel = fft.fft2((offsets / (np.abs(offsets) ** 2).clip(1)).astype(np.complex64))

    def at(self, places: np.ndarray) -> np.ndarray:
        cells = np.stack([places.real - places.real.min(), places.imag - places.imag.min()])
        width = max(float(cells.max()), 1) / (self.size - 2)
        cells /= width
        corners, side = np.floor(cells), 2 * self.size
        (down, right), (rows, columns) = cells - corners, corners.astype(np.intp)
        # A node is spread over the four points around it, and reads the field from them in the same shares.
        around = rows * side + columns + np.array([[0], [1], [side], [side + 1]])
        shares = (np.stack([1 - down, down])[:, None] * np.stack([1 - right, right])).reshape(4, -1)
        density = np.bincount(around.ravel(), shares.ravel(), side**2).astype(np.float32)
        field = fft.ifft2(fft.fft2(density.reshape(side, side)) * self.kernel, overwrite_x=True)
        return (field.take(around) * shares).sum(axis=0) / (np.pi * width)
