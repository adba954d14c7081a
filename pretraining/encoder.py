"""The encoder learns to give the nodes of a group one code."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from fastrel.models.darm.encoder import Encoder
from fastrel.models.darm.encoder.loss import encoder_losses
from fastrel.models.darm.inputs import Inputs, read_inputs
from fastrel.models.darm.training import Trainer, learning_rate
from pretraining.examples import draw_example
from pretraining.progress import steps
from pretraining.rounds import Round

_N_RECENT = 300  # Drawing a graph costs a third of learning from it, so each step repeats two recent ones.


def train_encoder(encoder: Encoder, plan: Round, path: Path) -> None:
    @lru_cache(2 * _N_RECENT)
    def example(number: int) -> tuple[Inputs, np.ndarray]:
        rng = np.random.default_rng([plan.seed, number])
        graph, labels = draw_example(plan.with_groups[max(n for n in plan.with_groups if n <= number)], rng)
        return read_inputs(graph, rng), labels

    trainer, log, n_steps = Trainer(encoder), list[float](), plan.n_steps[0]
    for step in steps(trainer, n_steps, path, log):
        rng = np.random.default_rng([plan.seed + 1, step])
        numbers = [step, *rng.integers(max(step - _N_RECENT, 0), step + 1, size=2).tolist()]
        losses = encoder_losses(encoder, [example(number) for number in numbers], rng, log)
        trainer.step(losses, learning_rate(step, n_steps, plan.rates[0]))
