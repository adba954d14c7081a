"""Peel groups off the embeddings until no node is left."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import brentq
from torch import Tensor
from torch.nn.functional import normalize

from fastrel.models.darm.network import TEMPERATURE, Network
from fastrel.models.darm.partitions.clustering import compact, nearest_mean, row_chunks
from fastrel.models.darm.partitions.positions import MIN_DIM

_N_KEYS = 256  # a uniform sample of a set gives an unbiased mean attention to it
_N_RIVALS = 24  # for an anchor's place, among nodes that are mostly of one group
_N_DRAWS = 16  # of z, for each group
_N_CHOICES = 8  # groups among which a node's membership is spread
# Nodes further from the prototype are not asked to join. The first bound lets in a fifth of the other groups'
# nodes, which costs too much where groups are many, as they are in a wide embedding.
_MIN_COSINE, _MIN_WIDE_COSINE = 0.1, 0.35
# Where a turn peels several groups: the cosine at which a node is asked, and below which it never joins.
_ASKED_COSINE, _JOINING_COSINE = 0.6, 0.8
_N_TURNS = 32  # Each is a pass over the nodes, so from twice as many groups on, a turn peels several.
_N_QUERIES = 16_384  # nodes that attend at a time
_N_JUDGED = 5000  # nodes that fix a mean confidence well enough


class GroupLimits(NamedTuple):
    """What tells a group from stragglers: nodes that their own group passed over."""

    most: int
    min_size: int
    exact: bool

    @classmethod
    def of(cls, partitions: np.ndarray, n_groups: int | None) -> Self:
        smallest = min(int(np.bincount(labels).min()) for labels in partitions)
        return cls(n_groups or int(partitions.max()) + 1, smallest // 3, n_groups is not None)


class Groups(NamedTuple):
    labels: np.ndarray
    memberships: sp.csr_array
    pioneers: list[np.ndarray]


class Decoder:
    """Decodes partitions of one graph.

    Peeling leaves a few stragglers, and its first groups take the nodes on their borders. So once it ends
    the stragglers' groups go, and the decoder offers each node to the others on equal terms.
    """

    @torch.no_grad()
    def __init__(
        self, network: Network, embeddings: Tensor, n_pioneers: int, rng: np.random.Generator
    ) -> None:
        self.network, self.embeddings, self.n_pioneers, self.rng = network, embeddings, n_pioneers, rng
        self.directions = normalize(embeddings, dim=1)
        self.min_cosine = _MIN_WIDE_COSINE if embeddings.shape[1] > MIN_DIM else _MIN_COSINE
        self.everyone = np.arange(len(embeddings))
        self.at_first_turn = self._in_context(self.everyone, self.everyone[:0], self.everyone)

    @torch.no_grad()
    def likeliest(self, limits: GroupLimits, certainty: float | None = None) -> Groups:
        """The groups by Monte Carlo decoding. `certainty`, if given, is the memberships' mean confidence."""
        groups = self._groups(limits, at_random=False)
        choices, shares = self.offer(groups, certainty)
        labels = self._keep_groups(choices[:, 0], groups)
        # A node that was moved to keep a group alive is wholly in it.
        choices = np.where((labels == choices[:, 0])[:, None], choices, labels[:, None])
        starts = np.arange(0, choices.size + 1, choices.shape[1])
        memberships = sp.csr_array((shares.ravel(), choices.ravel(), starts), (len(labels), len(groups)))
        memberships.sum_duplicates()
        return Groups(labels, memberships, self._central(members_of(labels)))

    @torch.no_grad()
    def sample(self, limits: GroupLimits, certainty: float | None = None) -> np.ndarray:
        """One partition, with every choice drawn."""
        groups = self._groups(limits, at_random=True)
        choices, shares = self._offer(self._draw_vectors(self._pooled(groups), 1)[:, 0], certainty)
        drawn = (shares / self.rng.exponential(size=shares.shape)).argmax(axis=1)
        return self._keep_groups(choices[self.everyone, drawn], groups)

    @torch.no_grad()
    def offer(
        self, groups: list[np.ndarray], certainty: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each node's likeliest among these groups of nodes, best first, and their chances."""
        return self._offer(self.network.prior(self._pooled(groups))[0], certainty)

    def _groups(self, limits: GroupLimits, at_random: bool) -> list[np.ndarray]:
        is_left, at_once = np.ones(len(self.everyone), bool), max(limits.most // _N_TURNS, 1)
        peeled: list[np.ndarray] = []
        for turns_left in reversed(range(2 * limits.most // at_once + 17)):
            if not (left := np.flatnonzero(is_left)).size:
                break
            # The last turn takes all that is left, or each straggler would cost a pass over the nodes.
            is_last = len(left) < limits.min_size or not turns_left
            found = (
                [left] if is_last else self._next_groups(np.flatnonzero(~is_left), left, at_once, at_random)
            )
            is_left[np.concatenate(found)] = False
            peeled += found
        peeled.sort(key=len, reverse=True)
        groups = peeled[:1] + [group for group in peeled[1 : limits.most] if len(group) >= limits.min_size]
        if limits.exact and len(groups) < limits.most:
            return _split(self.directions.cpu().numpy(), groups, limits.most)
        return groups

    def _next_groups(
        self, finished: np.ndarray, left: np.ndarray, count: int, at_random: bool
    ) -> list[np.ndarray]:
        """Up to `count` groups. A node is asked by the one whose prototype is nearest, if near enough."""
        if count > 1:
            anchors = self._far_apart(left, count)
        else:
            anchors = self.rng.choice(left, 1) if at_random else self._densest(left, np.array([len(left)]))
        prototypes = self._prototypes(anchors)
        runs = self._on_device(left).split(_N_QUERIES)
        best = [(self.directions.index_select(0, run) @ prototypes.T).max(1) for run in runs]
        cosines, nearest = (torch.cat(parts).cpu().numpy() for parts in zip(*best, strict=True))
        near = np.flatnonzero(cosines >= min(self.min_cosine if count == 1 else _ASKED_COSINE, cosines.max()))
        in_context = self._in_context(left[near], finished, left)
        owners = compact(nearest[near])
        order = np.argsort(owners, kind="stable")
        nodes, sizes, in_context = left[near[order]], np.bincount(owners), in_context[self._on_device(order)]
        runs = self.directions[self._on_device(nodes)].split(sizes.tolist())
        if count > 1:  # an anchor that was drawn evenly may lie between two groups, and would join them
            cosines = (
                _each_with(runs, self._prototypes(self._densest(nodes, sizes))[:, None])[:, 0].cpu().numpy()
            )
        else:
            cosines = cosines[near]

        pioneers = self._on_device(self._draw_pioneers(cosines, sizes))
        vectors = normalize(self._draw_vectors(in_context[pioneers], 1 if at_random else _N_DRAWS), dim=-1)
        chances = self.network.join_logits(_each_with(runs, vectors).T, in_context).sigmoid().mean(0)
        joins = chances.cpu().numpy() > (self.rng.random(len(nodes)) if at_random else 0.5)
        if count > 1:  # training has seen few of so many pairs of groups, and some lie near each other
            joins &= cosines > _JOINING_COSINE
        starts = sizes.cumsum() - sizes
        joins |= cosines == np.repeat(np.maximum.reduceat(cosines, starts), sizes)
        return np.split(nodes[joins], np.add.reduceat(joins, starts, dtype=np.intp).cumsum()[:-1])

    def _draw_pioneers(self, cosines: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Eq. 7: for each run of `sizes` nodes, the places of its pioneers."""
        stops = sizes.cumsum()
        totals = np.r_[0, np.exp((cosines - 1) / TEMPERATURE, dtype=np.float64).cumsum()]
        marks = self.rng.uniform(totals[stops - sizes], totals[stops], (self.n_pioneers, len(sizes)))
        return (np.searchsorted(totals, marks) - 1).clip(stops - sizes, stops - 1).T

    def _prototypes(self, anchors: np.ndarray) -> Tensor:
        return self.network.prototypes(self.embeddings[self._on_device(anchors)])

    def _far_apart(self, nodes: np.ndarray, count: int) -> np.ndarray:
        """Up to `count` of them, drawn evenly, of which no two would ask the same nodes."""
        sample = self.rng.choice(nodes, min(2 * count, len(nodes)), replace=False)
        directions = self.directions[self._on_device(sample)]
        is_crowded = (directions @ directions.T).tril(-1).amax(1) > _ASKED_COSINE
        return sample[~is_crowded.cpu().numpy()][:count]

    def _densest(self, nodes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """For each run of `sizes` nodes, the one in a sample that has most others near it."""
        n_sampled = min(_N_KEYS if len(sizes) == 1 else _N_RIVALS, int(sizes.max()))
        places = (np.arange(n_sampled) + self.rng.random((len(sizes), 1))) * sizes[:, None] / n_sampled
        samples = nodes[(sizes.cumsum() - sizes)[:, None] + places.astype(np.intp)]
        directions = self.directions[self._on_device(samples)]
        best = ((directions @ directions.mT - 1) / TEMPERATURE).exp().sum(2).argmax(1)
        return samples[np.arange(len(sizes)), best.cpu().numpy()]

    def _central(self, groups: list[np.ndarray]) -> list[np.ndarray]:
        directions = self.directions.cpu().numpy()
        closeness = (rows @ rows.sum(axis=0) for rows in map(directions.__getitem__, groups))
        return [
            group[np.argsort(-close, kind="stable")[: self.n_pioneers]]
            for group, close in zip(groups, closeness, strict=True)
        ]

    def _pooled(self, groups: list[np.ndarray]) -> Tensor:
        """Each group's mean in context, as its one pioneer; groups × 1 × D."""
        runs = self.at_first_turn[self._on_device(np.concatenate(groups))].split(list(map(len, groups)))
        return torch.stack([run.mean(0, keepdim=True) for run in runs])

    def _in_context(self, nodes: np.ndarray, finished: np.ndarray, left: np.ndarray) -> Tensor:
        finished, left = self._sample(finished), self._sample(left)
        keys, parts = self.embeddings[self._on_device(np.r_[finished, left])], []
        for run in self._on_device(nodes).split(_N_QUERIES):
            queries = self.embeddings.index_select(0, run)
            sums = self.network.attend(queries, keys, [0, len(finished), len(keys)])
            parts.append(
                self.network.in_context(queries, sums[0] / max(len(finished), 1), sums[1] / len(left))
            )
        return torch.cat(parts)

    def _draw_vectors(self, pioneers_in_context: Tensor, n_draws: int) -> Tensor:
        mean, log_deviation = self.network.prior(pioneers_in_context)
        noise = self.rng.standard_normal((len(mean), n_draws, mean.shape[1]), np.float32)
        return mean[:, None] + log_deviation.exp()[:, None] * self._on_device(noise)

    def _offer(self, vectors: Tensor, certainty: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Each node's likeliest groups, best first, and their chances given that it joins just one."""
        vectors, choices, parts = normalize(vectors, dim=1), [], []
        for rows in row_chunks(len(self.everyone), len(vectors)):
            cosines, nearest = (self.directions[rows] @ vectors.T).topk(min(_N_CHOICES, len(vectors)))
            choices.append(nearest)
            parts.append(self.network.join_logits(cosines.T, self.at_first_turn[rows]).contiguous())
        logits = torch.cat(parts, 1).cpu()  # a row for each choice: a softmax along short rows is slow
        sharpness = 1.0 if certainty is None else _sharpness_for(logits, certainty)
        return torch.cat(choices).cpu().numpy(), (sharpness * logits).softmax(0).T.numpy()

    def _keep_groups(self, labels: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
        """Groups of twin nodes share one vector, and all but one lose their nodes. They get them back."""
        labels = labels.copy()
        while (empty := np.flatnonzero(np.bincount(labels, minlength=len(groups)) == 0)).size:
            for group in empty:
                labels[groups[group]] = group
        return labels

    def _sample(self, nodes: np.ndarray) -> np.ndarray:
        return self.rng.choice(nodes, _N_KEYS, replace=False) if len(nodes) > _N_KEYS else nodes

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.embeddings.device)


def by_falling_size(labels: np.ndarray) -> np.ndarray:
    """The same groups, with the largest numbered 0. Equal ones keep their order."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """The positions that have each label."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def _each_with(runs: Sequence[Tensor], vectors: Tensor) -> Tensor:
    """The products of each run's rows with its own few vectors, end to end."""
    return torch.cat([run @ own for run, own in zip(runs, vectors.mT, strict=True)])


def _sharpness_for(logits: Tensor, certainty: float) -> float:
    """The factor on the logits at which the mean confidence is `certainty`, or as near as it can be."""
    sample = logits[:, :: 1 + logits.shape[1] // _N_JUDGED]

    def excess(sharpness: float) -> float:
        return float((sharpness * sample).softmax(0).amax(0).mean()) - certainty

    least, most = 0.02, 2.0
    if excess(least) >= 0 or excess(most) <= 0:
        return least if excess(least) >= 0 else most
    return float(brentq(excess, least, most, xtol=1e-3))


def _split(directions: np.ndarray, groups: list[np.ndarray], n_groups: int) -> list[np.ndarray]:
    """Halve the most scattered group across its longest axis, until there are `n_groups`."""
    spare = np.setdiff1d(np.arange(len(directions)), np.concatenate(groups))
    if len(spare):
        homes = nearest_mean(
            directions[spare], np.stack([directions[group].mean(axis=0) for group in groups])
        )
        groups = [np.r_[group, spare[homes == place]] for place, group in enumerate(groups)]

    def entry(group: np.ndarray) -> tuple[float, int, np.ndarray]:
        scatter = (len(group) - 1) * (float(directions[group].var(axis=0).sum()) + 1e-9)
        return -scatter, int(group[0]), group

    heap = sorted(map(entry, groups))
    while len(heap) < n_groups:
        group = heapq.heappop(heap)[-1]
        points = directions[group] - directions[group].mean(axis=0)
        along = points @ np.linalg.svd(points, full_matrices=False)[2][0]
        cut = int((along < 0).sum()) % len(group) or len(group) // 2
        for half in np.split(group[np.argsort(along, kind="stable")], [cut]):
            heapq.heappush(heap, entry(half))
    return [group for *_, group in heap]
