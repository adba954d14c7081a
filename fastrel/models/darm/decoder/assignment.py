"""Memberships by stacked generalisation (Wolpert 1992): a network weighs the scores of standard classifiers.

Peeling gives border nodes to the group that asks first. Here each node chooses among the groups on equal
terms, in a few passes as of mean-field inference. It is trained by cross-entropy, so its odds are calibrated.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from fastrel.models.darm.decoder.encoded import EncodedGraph
from fastrel.models.darm.decoder.evidence import (
    N_FROM_KNOWN,
    N_FROM_MEMBERS,
    Beliefs,
    centres_of,
    from_known,
    from_members,
)
from fastrel.models.darm.layers import Dense, perceptron
from fastrel.models.darm.settings import SETTINGS, row_runs
from fastrel.partition import one_hot

_N_SCORES = N_FROM_MEMBERS + N_FROM_KNOWN + 1
_N_FACTS = 2 * N_FROM_MEMBERS + 2 * N_FROM_KNOWN + 13
_N_OWN, _HIDDEN = 4, 32
_N_JUDGED = 2000  # nodes by which each score's reliability is judged


class Pass(NamedTuple):
    """What the network reads in one pass."""

    scores: np.ndarray  # N × C × scores
    own: np.ndarray  # N × _N_OWN facts about each node
    facts: np.ndarray  # about the graph, and how far each score can be trusted on it


class Assigner(nn.Module):
    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.of_graph = perceptron([_N_FACTS, 48, _HIDDEN], generator, 0.7)
        self.of_node = Dense(_N_OWN, _HIDDEN, generator, 0.7)
        self.settings = Dense(_HIDDEN, _HIDDEN + _N_SCORES + 1, generator, 0.2)
        self.of_pair = Dense(_N_SCORES, _HIDDEN, generator)
        self.last = perceptron([_HIDDEN, 16, 1], generator, 0.3)

    def forward(self, scores: Tensor, own: Tensor, facts: Tensor) -> Tensor:
        """N×C logits: a weighted sum of the scores and a correction, at a learned temperature."""
        settings = self.settings(silu(self.of_node(own) + self.of_graph(facts)))
        shift, weights, sharpness = settings[:, None].split([_HIDDEN, _N_SCORES, 1], dim=2)
        logits = self.last(silu(self.of_pair(scores) + shift))[..., 0] + (scores * weights).sum(2)
        return (logits + scores[..., 0]) * 2 * sharpness[..., 0].sigmoid()


def assign(
    assigner: Assigner,
    graph: EncodedGraph,
    labels: np.ndarray,
    known: np.ndarray,
    doubt: float,
    rng: np.random.Generator,
) -> Iterator[tuple[Pass, Beliefs]]:
    """Each pass from these `labels`, and the beliefs after it. `doubt` is the null test's log odds."""
    n_groups, n_classes, seeds = int(labels.max()) + 1, int(known.max()) + 1, np.flatnonzero(known >= 0)
    witnesses = rng.permutation(seeds[np.bincount(known[seeds])[known[seeds]] > 1])[:_N_JUDGED]
    if n_classes > SETTINGS.most_classes:
        n_classes, witnesses = 0, seeds[:0]
    by_known = (
        from_known(graph, known, rng) if n_classes else np.zeros((len(labels), 1, N_FROM_KNOWN), np.float32)
    )
    choices = _candidates(graph, labels, by_known, n_classes)
    is_class = (choices < n_classes)[..., None]
    by_known = by_known[np.arange(len(labels))[:, None], choices * is_class[..., 0]] * is_class
    beliefs = Beliefs(choices, (choices == labels[:, None]).astype(np.float32), n_groups)
    fixed, judged = beliefs.chances[seeds], rng.permutation(len(labels))[:_N_JUDGED]

    n_seeds = min(len(seeds) / n_classes, 1000) if n_classes else 0
    sizes = [np.log(min(n_groups, 100)) - 1.5, n_classes / n_groups, np.log1p(n_seeds) / 2]
    shared = [
        *sizes,
        len(seeds) / len(labels) if n_classes else 0,
        np.log1p(len(witnesses)) / 3,
        np.tanh(doubt / 6),
        *graph.facts[:4],
    ]
    for number in range(SETTINGS.n_passes):
        scores = _side_by_side(
            [*from_members(graph, beliefs), *by_known.transpose(2, 0, 1), is_class[..., 0]]
        )
        best = scores[judged, :, 0].max(axis=1)
        of_pass = [number == 0, number == SETTINGS.n_passes - 1, 2 * best.mean() - 2]
        trust = [_agreement(scores[nodes], beliefs.chances[nodes]) for nodes in (judged, witnesses)]
        own = [
            graph.log_degrees,
            2 / (graph.degrees + 1),
            scores[..., 0].max(axis=1),
            beliefs.chances.max(axis=1),
        ]
        read = Pass(scores, np.column_stack(own), np.r_[shared, of_pass, *trust].astype(np.float32))
        with torch.no_grad():
            logits = [
                assigner(*map(torch.from_numpy, (scores[run], read.own[run], read.facts)))
                for run in row_runs(len(labels))
            ]
        beliefs = beliefs._replace(chances=torch.cat(logits).softmax(1).numpy())
        beliefs.chances[seeds] = fixed
        yield read, beliefs


def _side_by_side(scores: list[np.ndarray]) -> np.ndarray:
    """N × C × scores. It is filled by runs, since each score touches every cache line."""
    table, columns = np.empty((scores[0].size, len(scores)), np.float32), [x.reshape(-1) for x in scores]
    for run in row_runs(len(table)):
        np.stack([column[run] for column in columns], axis=1, out=table[run])
    return table.reshape(*scores[0].shape, -1)


def _candidates(graph: EncodedGraph, labels: np.ndarray, by_known: np.ndarray, n_classes: int) -> np.ndarray:
    """Each node's own group, and those that its code, its neighbours and the known nodes favour."""
    centres = centres_of(graph.codes, one_hot(labels, dtype=np.float32))
    if len(centres) <= SETTINGS.n_choices:
        return np.tile(np.arange(len(centres), dtype=np.int32), (len(labels), 1))
    parts = []
    for run in row_runs(len(labels)):
        nearness = (graph.codes[run] + graph.around[run]) @ centres.T
        nearness[:, :n_classes] += by_known[run].mean(axis=2)[:, :n_classes]
        nearness[np.arange(len(nearness)), labels[run]] = np.inf
        parts.append(torch.from_numpy(nearness).topk(SETTINGS.n_choices).indices.sort().values.int().numpy())
    return np.vstack(parts)


def _agreement(scores: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """For each score, how much more often than by chance its favourite is the node's group; shrunk to 0."""
    scores = scores[..., :-1]
    is_best = scores == scores.max(axis=1, keepdims=True)
    hits = np.einsum("ncs,nc->ns", is_best, chances) / is_best.sum(axis=1) - 1 / scores.shape[1]
    return 3 * hits.sum(axis=0) / (len(scores) + 5)
