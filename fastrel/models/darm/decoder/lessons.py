"""The decoder learns from its own decodings of graphs with known groups, as in DAgger (Ross et al. 2011).

Training on the true groups' states would never show it the leftovers and errors that it meets in use.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax, xlogy
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from fastrel.models.darm.decoder.assignment import assign
from fastrel.models.darm.decoder.decoder import Decoder, Request
from fastrel.models.darm.decoder.encoded import EncodedGraph
from fastrel.models.darm.decoder.peeling import N_KEYS, Peeling, Turn
from fastrel.models.darm.decoder.vectors import Turns
from fastrel.models.darm.settings import SETTINGS
from fastrel.partition import match_groups

_N_TURNS, _N_NODES = 4, 96  # that a record keeps
_NOISE_WEIGHT = 3.0  # groups reported in noise are the worse mistake
_PRICE = 0.15  # of a group, so that one that only might help is rejected; less where groups are many
_LEAST_NMI = 0.08  # a graph whose groups were missed teaches the null test nothing


class Labelled(NamedTuple):
    """Inputs of a binary test, the right answers, and what each mistake costs."""

    read: Tensor
    answers: Tensor
    costs: Tensor


class Choices(NamedTuple):
    """The assigner's inputs for some nodes in each pass, and the right probabilities."""

    scores: Tensor
    own: Tensor
    facts: Tensor
    answers: Tensor


class Record(NamedTuple):
    """One decoding, with the right answer to each decision in it."""

    turns: Turns | None
    founding: Labelled | None
    null: Labelled | None
    choices: Choices | None


def record_decoding(
    decoder: Decoder, graph: EncodedGraph, truth: np.ndarray, request: Request, rng: np.random.Generator
) -> Record:
    """`truth` is -1 where unknown, and numbers the classes as `request.known` does. One group means noise."""
    n_true, known = int(truth.max()) + 1, request.known
    peeling, statistics, doubt, labels = decoder.outline(graph, request, 2 * n_true + 20, rng)
    is_noise = n_true == 1
    null = _labelled([statistics], [is_noise], [_NOISE_WEIGHT if is_noise else 1])
    if is_noise:  # Groups that are forced on noise are as wrong as random ones.
        truth = np.where(known < 0, rng.integers(labels.max() + 1, size=len(truth)), known)
        return Record(None, None, null, _choices(decoder, graph, (labels, known, truth), doubt, rng))
    found = np.stack([peeling.turns[turn].vector for turn in peeling.kept])
    nmi = _scores(_overlaps(truth[graph.sample], (peeling.codes @ found.T).argmax(axis=1)), 0)[0]
    by_chance = min(n_true * len(found) / len(peeling.codes), 0.5)
    return Record(
        draw_turns(peeling, truth, _N_TURNS, rng),
        _founding(peeling, truth[graph.sample]),
        null if nmi > _LEAST_NMI + by_chance else None,
        _choices(decoder, graph, (labels, known, truth), doubt, rng),
    )


def decoder_loss(decoder: Decoder, records: Sequence[Record], generator: torch.Generator) -> Tensor:
    """The negative bound, and the cross-entropies of the two tests and the assignment."""
    losses = []
    if turns := [record.turns for record in records if record.turns is not None]:
        joined = Turns(*map(torch.cat, zip(*turns, strict=True)))
        losses.append(len(turns) * decoder.peeler.vectors.negative_bound(joined, generator))
    for test, part in ((decoder.peeler.founding, 1), (decoder.null_test, 2)):
        if tables := [record[part] for record in records if record[part] is not None]:
            read, answers, costs = map(torch.cat, zip(*tables, strict=True))
            losses.append(binary_cross_entropy_with_logits(test(read)[:, 0], answers, costs, reduction="sum"))
    for record in records:
        if record.choices is not None:
            losses.append(cross_entropy(decoder.assigner(*record.choices[:3]), record.choices.answers))
    return torch.stack(losses).sum()


def draw_turns(peeling: Peeling, truth: np.ndarray, count: int, rng: np.random.Generator) -> Turns:
    """`count` turns, each with the true group of its anchor or of its known nodes."""
    labels = truth[peeling.graph.sample]
    groups = [number if turn.anchor < 0 else labels[turn.anchor] for number, turn in enumerate(peeling.turns)]
    pairs = zip(peeling.turns, groups, strict=True)
    usable = np.array([group >= 0 and (labels[turn.asked] == group).any() for turn, group in pairs])
    weights = usable * np.where(np.isin(np.arange(len(usable)), peeling.kept), 1, 0.25) + 1e-9
    numbers = rng.choice(len(usable), count, p=weights / weights.sum())
    parts = [_with_members(peeling, peeling.turns[n], labels, groups[n], rng) for n in numbers]
    return Turns(*(torch.from_numpy(np.array(part, np.float32)) for part in zip(*parts, strict=True)))


def _with_members(
    peeling: Peeling, turn: Turn, labels: np.ndarray, group: int, rng: np.random.Generator
) -> list:
    codes, is_member = peeling.codes[turn.asked], labels[turn.asked] == group
    if turn.anchor < 0 or not is_member.any():
        pioneers, divergence = rng.choice(turn.pioneers, peeling.n_pioneers), 0.0
    else:  # The posterior over pioneers is the prior within the group, so a draw's KL is −log prior(group).
        chances = is_member * softmax(
            (codes @ peeling.codes[turn.anchor]).astype(float) / SETTINGS.temperature
        )
        pioneers = rng.choice(codes, peeling.n_pioneers, p=chances / chances.sum())
        divergence = -peeling.n_pioneers * np.log(chances.sum())
    of_nodes = codes, turn.context, labels[turn.asked] >= 0, is_member
    padded = [np.pad(part, [(0, N_KEYS - len(part))] + [(0, 0)] * (part.ndim - 1)) for part in of_nodes]
    return [pioneers, divergence, *padded]


def _founding(peeling: Peeling, truth: np.ndarray) -> Labelled | None:
    """From the last group to the first: is the partition better with it or without it, and by how much?"""
    turns, n_classes = peeling.turns, int(peeling.known.max()) + 1
    cosines = peeling.codes[truth >= 0] @ np.stack([turn.vector for turn in turns]).T
    truth, is_kept = truth[truth >= 0], np.isin(np.arange(len(turns)), peeling.kept)

    def nearest(nodes: np.ndarray) -> np.ndarray:
        return np.where(is_kept, cosines[nodes], -2).argmax(axis=1)

    def quality(labels: np.ndarray) -> float:
        nmi, accuracy = _scores(_overlaps(truth, labels, len(turns)), n_classes)
        return 2 * accuracy if n_classes else nmi + accuracy

    labels, tested, gains = nearest(np.arange(len(truth))), range(max(n_classes, 1), len(turns))[::-1], []
    best, n_true = quality(labels), int(truth.max()) + 1
    price = _PRICE / n_true**1.5
    for turn in tested:
        is_kept[turn] ^= True
        moved = np.flatnonzero(cosines[:, turn] >= cosines[np.arange(len(truth)), labels])
        other = labels.copy()
        other[moved] = nearest(moved)
        change = quality(other) - best
        gains.append((change if is_kept[turn] else -change) - price)
        if is_kept[turn] == (gains[-1] > 0):
            labels, best = other, best + change
        else:
            is_kept[turn] ^= True
    if not gains:
        return None
    costs = 5 * np.abs(gains) * np.sqrt(n_true) + 0.01
    return _labelled([turns[turn].read for turn in tested], np.array(gains) > 0, costs)


def _choices(
    decoder: Decoder,
    graph: EncodedGraph,
    partitions: tuple[np.ndarray, ...],
    doubt: float,
    rng: np.random.Generator,
) -> Choices | None:
    """The right group is the one that is matched to the node's class. Where there is none, all are alike."""
    labels, known, truth = partitions
    asked, n_classes = np.flatnonzero((truth >= 0) & (known < 0)), int(known.max()) + 1
    if not labels.any() or not asked.size:
        return None
    parts = []
    for read, beliefs in assign(decoder.assigner, graph, labels, known, doubt, rng):
        nodes, choices = rng.choice(asked, _N_NODES), beliefs.choices
        parts.append((read.scores[nodes], read.own[nodes], np.tile(read.facts, (_N_NODES, 1)), nodes))
    scores, own, facts, nodes = map(np.concatenate, zip(*parts, strict=True))
    homes = match_groups(np.where(truth < n_classes, -1, truth), np.where(labels < n_classes, -1, labels))
    is_right = choices[nodes] == np.r_[np.arange(n_classes), homes[n_classes:]][truth[nodes], None]
    answers = (is_right | ~is_right.any(axis=1, keepdims=True)).astype(np.float32)
    return Choices(*map(torch.from_numpy, (scores, own, facts, answers / answers.sum(axis=1, keepdims=True))))


def _overlaps(truth: np.ndarray, labels: np.ndarray, n_groups: int | None = None) -> np.ndarray:
    """The contingency table as shares. It is dense, since it is small and made very often."""
    shape = int(truth.max()) + 1, n_groups or int(labels.max()) + 1
    cells = (truth * shape[1] + labels)[truth >= 0]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape) / len(cells)


def _scores(overlaps: np.ndarray, n_classes: int) -> tuple[float, float]:
    """NMI, and accuracy with the first `n_classes` groups matched as they are and the others greedily."""
    joint, true, found = (-xlogy(x, x).sum() for x in (overlaps, overlaps.sum(axis=1), overlaps.sum(axis=0)))
    free = overlaps[n_classes:, n_classes:]
    matched = (free * (free == free.max(axis=0, initial=0))).max(axis=1, initial=0).sum()
    return 2 * (true + found - joint) / (true + found + 1e-9), matched + overlaps.diagonal()[:n_classes].sum()


def _labelled(*columns: Sequence | np.ndarray) -> Labelled:
    return Labelled(*(torch.from_numpy(np.array(column, np.float32)) for column in columns))
