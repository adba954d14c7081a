"""Where each node starts in the encoder: a blend of fixed codes, one for each group that it resembles.

A network trained for a few dozen steps cannot pull a hundred groups apart by itself, nor groups on a line.
"""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from fastrel.models.darm.partitions.blockmodel import Blockmodel
from fastrel.models.darm.partitions.clues import Clues
from fastrel.models.darm.partitions.clustering import row_chunks
from fastrel.models.darm.partitions.votes import votes
from fastrel.partition import one_hot

MIN_DIM = 32
_NEAR, _N_PUSHES = 0.3, 4  # a cosine past which two codes push each other away, and how often
_TYPICAL_LEAD = 2.0  # nats by which a group's average member prefers it to all the others together


def dim_for(n_groups: int) -> int:
    return MIN_DIM if n_groups <= MIN_DIM else 2 * MIN_DIM


def codes_for(n_groups: int) -> np.ndarray:
    """Unit rows as far apart as the width allows: at right angles, where that fits."""
    dim = dim_for(n_groups)
    noise = np.random.default_rng(0).standard_normal((max(n_groups, dim), dim), np.float32)
    codes = normalize(np.linalg.qr(noise)[0][:n_groups])
    # Among thousands of random codes, some pairs are so near that the decoder would take them for one group.
    for _ in range(_N_PUSHES * (n_groups > dim)):
        for rows in row_chunks(n_groups, n_groups):
            excess = np.maximum(codes[rows] @ codes.T - _NEAR, 0)
            np.fill_diagonal(excess[:, rows], 0)
            codes[rows] = normalize(codes[rows] - excess @ codes / 2)
    return codes


def starting_positions(clues: Clues, source: str, labels: np.ndarray) -> tuple[np.ndarray, float | None]:
    """Unit rows, from what each node's features and links say of the groups in `labels`.

    Also the share of the nodes that the blockmodel expects to be right, or None where it does not apply.
    """
    codes = codes_for(int(labels.max()) + 1)
    if len(codes) == 1:
        return codes[labels], 1.0
    if clues.spreads(source, labels):
        return _unit_rows(clues.smoother.spread(votes(clues, labels, codes), clues.adjacency), codes), None
    model = Blockmodel(clues.adjacency, clues.signal(source, len(codes)), labels)
    mixed = _from_scores(model.scores(), codes) if model.signal.size else _from_links(model, labels, codes)
    return _unit_rows(mixed, codes), model.certainty()


def _unit_rows(mixed: np.ndarray, codes: np.ndarray) -> np.ndarray:
    mixed[~mixed.any(axis=1)] = codes[0]
    return normalize(mixed, copy=False)


def _from_links(model: Blockmodel, labels: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The groups that a node links to beyond chance, and its own with the weight of their sampling error."""
    cells = model.neighbours.tocoo()
    excess = np.maximum(cells.data - model.degrees[cells.row] * model.volumes[cells.col], 0)
    own = sp.diags_array(np.sqrt(model.degrees)) @ one_hot(labels, len(codes))
    shares = (sp.csr_array((excess, cells.coords), cells.shape) + own).astype(np.float32).power(2)
    # A node with no links is like any other node.
    return shares @ codes + (np.square(np.bincount(labels) / len(labels)) @ codes).astype(np.float32)


def _from_scores(chunks: Iterable[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """A softmax of each node's scores for the groups, tempered so that borderline nodes lie between them."""
    parts, lead = [], _TYPICAL_LEAD + np.log(len(codes))
    for scores in chunks:
        best, behind = scores.argmax(axis=1), scores.max(axis=1, keepdims=True) - scores
        leads = np.bincount(best, np.partition(behind, 1, axis=1)[:, 1])
        typical = leads[best] / np.bincount(best)[best] + 1e-9
        parts.append(np.exp(-np.minimum(lead * behind / typical[:, None], 30), dtype=np.float32) @ codes)
    return np.concatenate(parts)
