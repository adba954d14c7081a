"""From codes to groups: peel, test against noise, obey `n_groups`, and assign."""

from collections import deque
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import expit
from torch import nn

from fastrel.linalg import nearest_centre
from fastrel.models.darm.decoder import null
from fastrel.models.darm.decoder.assignment import Assigner, assign
from fastrel.models.darm.decoder.counting import with_count
from fastrel.models.darm.decoder.encoded import EncodedGraph
from fastrel.models.darm.decoder.evidence import Beliefs
from fastrel.models.darm.decoder.peeling import Peeler, Peeling
from fastrel.models.darm.layers import perceptron
from fastrel.models.darm.settings import SETTINGS
from fastrel.partition import compact, one_hot

_LEAST_KEPT = (
    0.25  # with `n_groups`, a group that the assignment shrinks below this share gets its nodes back
)


class Request(NamedTuple):
    known: np.ndarray  # a class from 0 for some nodes, and -1 for the others
    n_groups: int | None
    n_pioneers: int
    at_random: bool = False  # whether each choice is drawn, or the likeliest is taken
    with_margin: bool = True  # a null test that has learned from few graphs is never sure enough for one


class Outline(NamedTuple):
    """The groups before the assignment."""

    peeling: Peeling
    null_statistics: np.ndarray
    doubt: float  # the log odds that the graph has no groups
    labels: np.ndarray


class Groups(NamedTuple):
    """The known classes come first."""

    labels: np.ndarray
    memberships: sp.csr_array


class Decoder(nn.Module):
    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.peeler = Peeler(generator)
        self.null_test = perceptron([null.N_READ, 48, 1], generator)
        self.assigner = Assigner(generator)

    def decode(self, graph: EncodedGraph, request: Request, rng: np.random.Generator) -> Groups:
        _, _, doubt, first = self.tested_outline(graph, request, rng)
        if not first.any():
            return Groups(first, one_hot(first))
        passes = assign(self.assigner, graph, first, request.known, doubt, rng)
        ((_, beliefs),) = deque(passes, maxlen=1)
        if request.at_random:
            beliefs = beliefs._replace(chances=beliefs.chances / rng.exponential(size=beliefs.chances.shape))
        if request.n_groups is not None:
            _restore_groups(beliefs, first)
        labels = beliefs.labels()
        return Groups(compact(labels), beliefs.matrix()[:, np.unique(labels)])

    def tested_outline(self, graph: EncodedGraph, request: Request, rng: np.random.Generator) -> Outline:
        least, for_size, most = SETTINGS.null_margin
        margin = min(least + for_size / graph.n_nodes, most) * request.with_margin
        return self.outline(graph, request, graph.n_nodes, rng, margin)

    @torch.no_grad()
    def outline(
        self,
        graph: EncodedGraph,
        request: Request,
        most_turns: int,
        rng: np.random.Generator,
        margin: float = 0,
    ) -> Outline:
        known, n_classes = request.known, int(request.known.max()) + 1
        peeling = Peeling(self.peeler, graph, known, request.n_pioneers, rng)
        peeling.run(0 if request.n_groups == n_classes else most_turns, request.at_random)
        vectors = np.stack([peeling.turns[turn].vector for turn in peeling.kept])

        def nearest(count: int) -> np.ndarray:
            return compact(np.where(known < 0, nearest_centre(graph.codes, vectors[:count]), known))

        labels = nearest(len(vectors))
        statistics = null.null_statistics(graph, labels)
        doubt = float(self.null_test(torch.from_numpy(statistics)))
        if request.n_groups is not None:
            labels = with_count(graph, labels, known, request.n_groups)
        elif expit(doubt + margin) > (rng.random() if request.at_random else 0.5):
            labels = nearest(max(n_classes, 1))
        return Outline(peeling, statistics, doubt, labels)


def _restore_groups(beliefs: Beliefs, first: np.ndarray) -> None:
    """Where evidence is faint the largest group draws in the others, and leaves them a node or none.

    A node that goes back has the odds of its two groups exchanged.
    """
    least, chances = _LEAST_KEPT * np.bincount(first), beliefs.chances
    while True:
        labels = beliefs.labels()
        nodes = np.flatnonzero((np.bincount(labels, minlength=len(least)) < least)[first] & (labels != first))
        if not nodes.size:
            return
        best, home = (
            chances[nodes].argmax(axis=1),
            (beliefs.choices[nodes] == first[nodes, None]).argmax(axis=1),
        )
        chances[nodes, home], chances[nodes, best] = 1.001 * chances[nodes, best], chances[nodes, home]
