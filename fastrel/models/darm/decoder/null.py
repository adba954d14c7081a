"""What the null test reads: could these groups have been found in noise?

The encoder finds groups in any graph, so a classifier that has seen both kinds decides.
"""

import numpy as np
from scipy.special import xlogy

from fastrel.linalg import group_means
from fastrel.models.darm.decoder.encoded import EncodedGraph
from fastrel.models.darm.inputs.channels import N_SUMMARY
from fastrel.models.darm.inputs.reading import N_GRAPH_FACTS
from fastrel.partition import count_blocks

N_READ = N_GRAPH_FACTS + N_SUMMARY + 7


def null_statistics(graph: EncodedGraph, labels: np.ndarray) -> np.ndarray:
    """The graph's facts and spectra, and how much of its links, weights and features the groups explain."""
    sizes = np.bincount(labels)
    shares, n_links = sizes / len(labels), max(graph.adjacency.nnz, 1)
    entropy, root_degree = -xlogy(shares, shares).sum(), np.sqrt(n_links / len(labels))
    ends = np.column_stack(graph.adjacency.tocoo(copy=False).coords)
    blocks = count_blocks(ends, labels, len(sizes)).tocoo()
    found, volumes = blocks.data / n_links, blocks.sum(axis=1) / n_links
    # What the degree-corrected blockmodel saves for each node, which is set against the cost of its label.
    saving = found @ np.log(found / (volumes[blocks.row] * volumes[blocks.col])) * root_degree**2 / 2
    modularity = blocks.diagonal().sum() / n_links - volumes @ volumes
    heavier = graph.weight_ranks @ (labels[ends[:, 0]] == labels[ends[:, 1]]) / n_links
    features = graph.spaces[0]
    means = group_means(features.points, labels) if features.points.size else np.zeros((len(sizes), 0))
    explained = shares @ ((means @ features.metric) * means).sum(axis=1) / max(len(sizes) - 1, 1)
    of_groups = [
        np.arcsinh(3 * np.log((max(saving, 0) + 0.02) / (entropy + 0.02))),
        np.arcsinh(2 * modularity * root_degree) - 1,
        np.arcsinh(4 * heavier * root_degree),
        4 * explained - 1,
        entropy - 1.5,
        np.log(len(sizes)) - entropy,
        10 * (shares @ np.linalg.norm(group_means(graph.codes, labels), axis=1) - 0.85),
    ]
    return np.r_[graph.facts, graph.spectra, of_groups].astype(np.float32)
