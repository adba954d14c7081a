"""The paper's group-wise process: pioneers found a group, nodes join it, and the rest go on to the next turn.

Nodes between groups are left over, and would found groups of their own. So a learned test keeps or rejects
each group, and that decides their number.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor, nn

from fastrel.models.darm.decoder.encoded import EncodedGraph, densities
from fastrel.models.darm.decoder.vectors import N_CONTEXT, GroupVectors
from fastrel.models.darm.inputs.features import normalized_rows
from fastrel.models.darm.layers import perceptron
from fastrel.models.darm.settings import SETTINGS

N_KEYS = 192  # of the nodes that a turn asks, to which its pioneers attend
_N_PROFILES = 4
_N_READ = N_CONTEXT + 3 * _N_PROFILES + 23
_MOST_KNOWN = 64  # of a class's known nodes, that act as its pioneers


class Turn(NamedTuple):
    """One group as it was peeled. Places are in the graph's `sample`."""

    pioneers: np.ndarray  # their codes
    anchor: int  # -1 for a known class
    asked: np.ndarray  # up to N_KEYS places
    context: np.ndarray  # theirs
    vector: np.ndarray  # the mean of z
    read: np.ndarray  # what the founding test reads
    logit: float  # the log odds that it is a group


class Peeler(nn.Module):
    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.vectors = GroupVectors(generator)
        self.founding = perceptron([_N_READ, 64, 64, 1], generator)


class Peeling:
    """One run of the process. `known` has a class from 0 for some nodes, and -1 for the others."""

    def __init__(
        self,
        peeler: Peeler,
        graph: EncodedGraph,
        known: np.ndarray,
        n_pioneers: int,
        rng: np.random.Generator,
    ) -> None:
        self.peeler, self.graph, self.known, self.n_pioneers, self.rng = peeler, graph, known, n_pioneers, rng
        self.codes = graph.codes[graph.sample]
        self.is_left, self.to_left = np.ones(len(self.codes), bool), graph.densities.copy()
        self.turns: list[Turn] = []
        self.kept: list[int] = []
        self._n_classes = int(known.max()) + 1
        self._known_codes = graph.codes[rng.permutation(np.flatnonzero(known >= 0))[: SETTINGS.fewest_peeled]]
        # Counts in a sample larger than any example are scaled down, into the range that was learned.
        self._scale = min(SETTINGS.fewest_peeled / len(self.codes), 1)
        self._spaces = [
            self.codes,
            graph.around[graph.sample],
            *(x.points[graph.sample] for x in graph.spaces[:3:2]),
        ]
        self._room = SETTINGS.most_groups + self._n_classes
        self._profiles = [
            np.empty((min(self._room, len(known) + 1), x.shape[1]), np.float32) for x in self._spaces
        ]
        self._n_kept_nodes, self._vectors = 0, np.empty_like(self._profiles[0])
        self._nearest = np.full(len(self.codes), -0.5, np.float32)  # each node's cosine to its nearest kept z

    @torch.no_grad()
    def run(self, most_turns: int, at_random: bool) -> None:
        """The known classes first, and then up to `most_turns` others."""
        for members in members_of(self.known + 1)[1:]:
            pioneers = self.graph.codes[self.rng.permutation(members)[:_MOST_KNOWN]]
            self._turn(normalized_rows(pioneers.mean(axis=0, keepdims=True), 0)[0], pioneers, -1, at_random)
        for _ in range(most_turns):
            is_done = self.kept and len(self.turns) - self.kept[-1] > SETTINGS.patience
            if is_done or not self.is_left.any() or len(self.kept) == self._room:
                break
            weights = self.to_left[:, 0] * (self.rng.random(len(self.codes)) if at_random else 1)
            anchor = int(np.where(self.is_left, weights, -np.inf).argmax())
            self._turn(self.codes[anchor], None, anchor, at_random)

    def _turn(self, prototype: np.ndarray, pioneers: np.ndarray | None, anchor: int, at_random: bool) -> None:
        cosines = np.where(self.is_left, self.codes @ prototype, -2)
        asked = self.rng.permutation(np.flatnonzero(cosines >= min(SETTINGS.asked_cosine, cosines.max())))
        if pioneers is None:  # eq. 7
            chances = softmax(cosines[asked].astype(np.float64) / SETTINGS.temperature)
            pioneers = self.codes[self.rng.choice(asked, self.n_pioneers, p=chances)]
        context = self._context(asked, cosines[asked], anchor < 0)
        codes, vectors = _tensor(self.codes[asked]), self.peeler.vectors
        keys = codes[:, :N_KEYS]
        mean, log_deviation = vectors.prior(_tensor(pioneers), keys, torch.ones_like(keys[..., 0]))
        noise = self.rng.standard_normal((SETTINGS.n_draws, codes.shape[2]), np.float32)
        logits = vectors.join_logits(mean + log_deviation.exp() * _tensor(noise), codes, _tensor(context))
        chances = logits[0].sigmoid().mean(1).numpy()
        # The group's own truth is uncertain too, so the odds count against those of its surest member.
        joins = chances >= chances.max() / 2
        members, vector = asked[joins], mean[0, 0].numpy()

        profiles = [space[members].mean(axis=0) for space in self._spaces]
        cosines = self.codes @ vector
        read = np.r_[
            context[joins].mean(axis=0),
            self._read(members, vector, profiles),
            self._separation(vector, cosines),
            2 * chances.max() - 1,
        ]
        read = read.astype(np.float32)
        logit = np.inf if anchor < 0 or not self.kept else float(self.peeler.founding(_tensor(read)))
        if expit(logit) > (self.rng.random() if at_random else 0.5):
            for table, profile in zip(self._profiles, profiles, strict=True):
                table[len(self.kept)] = profile / (np.linalg.norm(profile) + 1e-9)
            self._vectors[len(self.kept)], self._nearest = vector, np.maximum(self._nearest, cosines)
            self.kept.append(len(self.turns))
            self._n_kept_nodes += len(members)
        self.turns.append(
            Turn(pioneers, anchor, asked[:N_KEYS], context[:N_KEYS].copy(), vector, read, logit)
        )

        members = members[self.is_left[members]]
        self.is_left[members] = False
        if members.size and self.is_left.any():
            self.to_left[self.is_left] -= densities(self.codes[self.is_left], self.codes[members])

    def _context(self, asked: np.ndarray, cosines: np.ndarray, is_known: bool) -> np.ndarray:
        """w of eq. 10: a node's attention to the nodes left and to those finished, and the group's size."""
        to_left = self.to_left[asked].clip(0)
        finished = (self.graph.densities[asked] - to_left).clip(0)
        size = to_left[cosines.argmax(), 1] + 1
        shared = [np.log(size * self._scale + 1) / 2 - 2, np.log(size / len(self.codes)) / 2 + 1, is_known]
        columns = [
            np.log((np.hstack([to_left, finished]) + 0.5) / size + 0.01) / 2 + 1,
            self.graph.log_degrees[self.graph.sample[asked]],
            np.broadcast_to([*shared, bool(self.graph.spaces[0].points.size)], (len(asked), 4)),
        ]
        return np.column_stack(columns).astype(np.float32)

    def _read(self, members: np.ndarray, vector: np.ndarray, profiles: list[np.ndarray]) -> list[float]:
        """The group's size and spread, its likeness to the groups kept so far, and the known nodes in it."""
        count, n_kept, n_nodes = len(members), len(self.kept), len(self.codes)
        read = [
            np.log(count * self._scale + 0.5) / 2 - 1.5,
            np.log(count * (n_kept + 1) / (self._n_kept_nodes + count)) / 2 + 0.5,
            np.log((self.is_left.sum() - count).clip(0) / count + 0.1) / 2,
            np.log1p(n_kept) - 2,
            2 * float(profiles[1] @ vector) - 1,
        ]
        for table, profile in zip(self._profiles, profiles, strict=True):
            length = np.linalg.norm(profile) + 1e-9
            second, first = np.sort(np.r_[-0.5, -0.5, table[:n_kept] @ profile / length])[-2:]
            read += [2 * first, 2 * second, 3 * length - 1.5]
        n_known, cosines = len(self._known_codes), self._known_codes @ vector
        of_known = [
            np.log1p(np.count_nonzero(cosines > 0.7)),
            np.log1p(n_known * count / n_nodes),
            2 * cosines.max(initial=0),
            np.log1p(n_known / max(self._n_classes, 1)) / 2,
            1 / self._n_classes if self._n_classes else 0,
            np.log((n_kept + 1) / self._n_classes) if self._n_classes else 0,
        ]
        return [*read, 2 * self._nearest[members].mean(), *of_known, *self.graph.facts[:4]]

    def _separation(self, vector: np.ndarray, cosines: np.ndarray) -> list[float]:
        """How far z is from the kept ones, the nodes that it would win, and the dip in density between."""
        if not self.kept:
            return [0.0] * 6
        to_kept, gains = self._vectors[: len(self.kept)] @ vector, (cosines - self._nearest).clip(0)
        rival = self._vectors[to_kept.argmax()]
        others = self.codes @ normalized_rows(np.stack([rival, rival + vector]), 1e-9).T
        own, theirs, between = ((x - 0.9).clip(0).sum() * 10 + 1 for x in (cosines, *others.T))
        share = len(self.kept) / len(self.codes)
        return [
            *np.log(1.02 - np.sort(np.r_[-0.5, to_kept])[-2:]) + 0.7,
            np.log(np.count_nonzero(gains) * share + 0.01) / 2 + 0.5,
            np.log(gains.sum() * share + 0.001) / 2 + 1,
            np.log(between / own),
            np.log(theirs / own) / 2,
        ]


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """The positions that have each label."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array)[None]
