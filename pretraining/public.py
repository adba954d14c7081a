"""Parts of public graphs with known classes: some of the classes, some of the nodes, some of the links."""

from functools import cache

import numpy as np
import scipy.sparse as sp
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from bench.graphs import DATA_DIR
from pretraining.parts import Draft, log_uniform

# How often each is drawn. The paper's three citation graphs and football are kept out, to be scored.
GRAPHS = {
    "acm": 3,
    "amazon-photo": 4,
    "dblp-attr": 3,
    "eat": 1,
    "email-eu-core": 1.5,
    "fb100-amherst": 2.5,
    "flickr-attr": 3,
    "high-school": 0.3,
    "pbmc": 1.2,
    "polblogs": 0.7,
    "wiki": 3.5,
    "wisconsin": 1.8,
}
_MAX_LINKS = 45_000


def part_of_public(rng: np.random.Generator) -> Draft:
    name = rng.choice(list(GRAPHS), p=np.array(list(GRAPHS.values())) / sum(GRAPHS.values()))
    adjacency, features, labels, attributes = _load(name)
    nodes = _draw_nodes(adjacency, labels, rng)
    links, labels = sp.triu(adjacency[nodes][:, nodes]).tocoo(), labels[nodes]
    share = min(rng.uniform(0.6, 1.5), _MAX_LINKS / (links.nnz + 1))
    if rng.random() < 0.35:  # as sparse as a citation graph
        share = min(share, log_uniform(1.4, 4, rng) * len(nodes) / (links.nnz + 1))
    ends = np.stack([links.row, links.col])[:, rng.random(links.nnz) < share]
    if features is None:
        return Draft(ends, labels)

    features = features[nodes][:, rng.random(features.shape[1]) < rng.uniform(0.5, 1.5)]
    kind = rng.random()
    if attributes is not None and kind < 0.4:
        columns = attributes[nodes][:, rng.choice(5, rng.integers(1, 4), replace=False)]
        features = np.hstack([column[:, None] == np.unique(column) for column in columns.T]).astype(
            np.float32
        )
    elif kind > 0.9 and features.shape[1] > 300:
        ends = _links_by_words(features, labels, rng)
    elif kind > 0.8 and ends.shape[1] > 4 * len(nodes) and np.mean(labels[ends[0]] == labels[ends[1]]) > 0.55:
        features = None
    return Draft(ends, labels, features)


@cache
def _load(name: str) -> tuple[sp.csr_array, sp.csr_array | None, np.ndarray, np.ndarray | None]:
    with np.load(DATA_DIR / f"{name}.npz") as arrays:
        ends, shape = arrays["edges"].T, (int(arrays["n_nodes"]),) * 2
        one_way, features = sp.csr_array((np.ones(ends.shape[1]), ends), shape), None
        if "x_data" in arrays:
            parts = arrays["x_data"], arrays["x_indices"], arrays["x_indptr"]
            features = sp.csr_array(parts, tuple(arrays["x_shape"]))
        return (one_way + one_way.T).sign(), features, arrays["labels"], arrays.get("attributes")


def _draw_nodes(adjacency: sp.csr_array, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Nodes that are linked are taken together, so that a sample of a sparse graph keeps its links."""
    n_classes = labels.max() + 1
    shares = rng.uniform(0.4, 1.6, n_classes)
    if rng.random() < 0.55:
        shares[rng.permutation(n_classes)[rng.integers(2, n_classes + 1) :]] = 0
    lots = rng.random(len(labels))
    walk = normalize(adjacency + sp.eye_array(len(labels)), "l1")
    lots += rng.uniform(0, 3) * (walk @ lots)
    nodes = np.flatnonzero(rng.random(len(labels)) < np.r_[shares, 0.7][labels])
    if len(nodes) < 50:
        return _draw_nodes(adjacency, labels, rng)
    return np.sort(nodes[np.argsort(lots[nodes])[: int(log_uniform(700, 4500, rng))]])


def _links_by_words(features: sp.csr_array, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """New, sparse links for real texts: to a few of each one's likest, above all in its own class."""
    counts = features.sign()
    rarity = np.log(len(labels) / (1 + counts.sum(axis=0)))
    nearest = kneighbors_graph(counts.multiply(rarity).tocsr(), 15, metric="cosine").tocoo()
    chances = np.where(labels[nearest.row] == labels[nearest.col], 1, rng.uniform(0.2, 0.8))
    chances *= rng.lognormal(0, 0.8, len(labels))[nearest.col]
    chances *= log_uniform(1.4, 4, rng) * len(labels) / chances.sum()
    return np.stack([nearest.row, nearest.col])[:, rng.random(len(chances)) < chances]
