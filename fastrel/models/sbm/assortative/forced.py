"""A given number of groups in a graph without clear ones, by simulated annealing."""

import numpy as np

from fastrel.models.sbm.assortative.division import divide
from fastrel.models.sbm.assortative.gibbs import Chain
from fastrel.models.sbm.assortative.parts import Parts
from fastrel.models.sbm.settings import SETTINGS


def unclear_giant(components: Parts, n_groups: int, seed: int) -> Parts | None:
    """The largest component, if it has no clear groups and the others are too small to be groups."""
    sizes, largest = components.sizes, int(components.sizes.argmax())
    rival = np.sort(sizes)[-2] if len(sizes) > 1 else 0
    if rival >= SETTINGS.token_share * sizes[largest] / n_groups or not 1 < n_groups <= sizes[largest] / 2:
        return None
    giant = components.only(largest)
    return giant if divide(giant, seed)[1][0] < SETTINGS.clear_per_node * sizes[largest] else None


def annealed(part: Parts, labels: np.ndarray, seed: int) -> np.ndarray:
    """Groups are expected to be of one size, since one that began to shrink would dwindle to a node."""
    chain = Chain(part, labels, seed)
    chain.expect_sizes(np.ones(labels.max() + 1))
    for temperature in np.linspace(*SETTINGS.forced_cooling):
        chain.sweep(temperature)
    return chain.labels
