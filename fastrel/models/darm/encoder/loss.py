"""What the encoder learns from: a smooth variation of information, and cross-entropy on pairs of nodes."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fastrel.models.darm.encoder.encoder import Encoder, Encoding
from fastrel.models.darm.inputs import Inputs

_N_ANCHORS = 128
_EARLY_WEIGHT, _START_WEIGHT = 0.2, 0.3


def encoder_losses(
    encoder: Encoder,
    examples: Sequence[tuple[Inputs, np.ndarray]],
    rng: np.random.Generator,
    log: list[float],
    on_codes: Callable[[Inputs, np.ndarray, np.ndarray], None] | None = None,
) -> Iterator[tuple[Tensor, int]]:
    """Each batch's loss and size. Each graph's variation of information is added to `log`.

    `on_codes` is given each graph, its groups and its codes. A graph of one group has no loss.
    """
    graphs, partitions = zip(*examples, strict=True)
    for batch in encoder.encode(graphs, [rng] * len(graphs)):
        found = [
            _loss(encoding, partitions[n], rng) for n, encoding in batch.items() if partitions[n].max() > 0
        ]
        log.extend(float(variation) for _, variation in found)
        if on_codes is not None:
            for place, encoding in batch.items():
                on_codes(*examples[place], encoding.codes.detach().cpu().numpy())
        if found:
            yield torch.stack([loss for loss, _ in found]).sum(), len(found)


def _loss(encoding: Encoding, labels: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """For one graph: the loss, and the last codes' variation of information. A label of -1 is unknown."""
    nodes = np.flatnonzero(labels >= 0)
    device, anchors = encoding.codes.device, rng.permutation(len(nodes))[:_N_ANCHORS]
    truth = torch.as_tensor(labels[nodes], device=device)
    is_same = (truth[anchors, None] == truth).float()
    # Where groups are many, pairs within one are rare, so they count for more.
    odds = (is_same.mean() / (1 - is_same.mean() + 1e-3)).clamp(max=1) ** 0.75
    weights = torch.lerp(odds, torch.ones_like(odds), is_same)
    weights = weights / weights.sum()

    def cosines_of(codes: Tensor) -> Tensor:
        codes = codes.index_select(0, torch.as_tensor(nodes, device=device))
        return codes[anchors] @ codes.T

    def pair_loss(cosines: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(7 * cosines - 3.5, is_same, weights, reduction="sum")

    start, early, last = map(cosines_of, encoding)
    variation = _variation(last, is_same)
    on_the_way = _EARLY_WEIGHT * (_variation(early, is_same) + pair_loss(early)) + _START_WEIGHT * pair_loss(
        start
    )
    return variation + pair_loss(last) + on_the_way, variation.detach()


def _variation(cosines: Tensor, is_same: Tensor) -> Tensor:
    """Between the codes' soft groups and the true ones, over the true ones' entropy: about 2 × (1 − NMI)."""
    together = cosines.relu().square().square()
    shared, found, true = (together * is_same).sum(1) + 1e-3, together.sum(1) + 1e-3, is_same.sum(1)
    return (found * true / shared.square()).log().mean() / ((is_same.shape[1] / true).log().mean() + 0.3)
