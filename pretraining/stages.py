"""The two stages of training, both on generated graphs alone."""

from collections.abc import Callable
from itertools import cycle

import numpy as np

from fastrel.models.darm.amortized.examples import Example
from fastrel.models.darm.amortized.model import PRETRAINED, AmortizedDaRM
from pretraining.graphs import draw_close_groups, draw_example


def first_stage() -> None:
    _train(AmortizedDaRM(n_steps=3200, warm_start=False, n_threads=1), [draw_example], seed=0)


def second_stage() -> None:
    """Goes on from the first, with more of the rare graphs whose groups it merges."""
    _train(AmortizedDaRM(n_steps=600, n_threads=1), [draw_example, draw_close_groups], seed=1)


def _train(model: AmortizedDaRM, kinds: list[Callable[[np.random.Generator], Example]], seed: int) -> None:
    rngs = np.random.default_rng(seed).spawn(model.n_steps * model.batch_size)
    graphs, partitions = zip(*(draw(rng) for draw, rng in zip(cycle(kinds), rngs)), strict=True)
    model.fit(graphs, partitions).save(PRETRAINED)
