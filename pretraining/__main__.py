"""Trains the weights of `DaRM.pretrained()` on generated graphs alone, in about half an hour of one core."""

import argparse

import numpy as np

from fastrel.models.darm.amortized.model import PRETRAINED, AmortizedDaRM
from pretraining.graphs import draw_example

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=3200)
parser.add_argument("--out", default=PRETRAINED)
parser.add_argument("--checkpoint")
options = parser.parse_args()

model = AmortizedDaRM(n_steps=options.steps, warm_start=False, checkpoint=options.checkpoint, n_threads=1)
rngs = np.random.default_rng(0).spawn(options.steps * model.batch_size)
graphs, partitions = zip(*map(draw_example, rngs), strict=True)
model.fit(graphs, partitions).save(options.out)
