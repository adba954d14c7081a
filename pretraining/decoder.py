"""The decoder learns from its own decodings of the finished encoder's codes."""

from pathlib import Path

import numpy as np
import torch

from fastrel.models.darm.decoder import Decoder, EncodedGraph
from fastrel.models.darm.decoder.lessons import Record, decoder_loss, record_decoding
from fastrel.models.darm.encoder import Encoder
from fastrel.models.darm.inputs import read_inputs
from fastrel.models.darm.training import Trainer, learning_rate
from pretraining.examples import Mixture, draw_example
from pretraining.progress import steps
from pretraining.requests import draw_requests
from pretraining.rounds import Round

# Learning from a record costs a fiftieth of making it, so each step repeats earlier ones: a few of the latest
# half whole, and many more for the two tests, whose tables are tiny.
_N_WHOLE, _N_TESTS = 10, 64


def train_decoder(decoder: Decoder, encoder: Encoder, plan: Round, path: Path) -> None:
    """The earlier records are not kept in `path`, so a resumed run starts with none."""
    trainer, log, records = Trainer(decoder), list[float](), list[Record]()
    for step in steps(trainer, plan.n_steps[1], path, log):
        rng = np.random.default_rng([plan.seed + 2, step])
        for kinds in (plan.with_groups[max(plan.with_groups)], plan.near_noise):
            graph, truth = _encoded_example(encoder, kinds, rng)
            for request, labels in draw_requests(truth, plan.told, rng):
                records.append(record_decoding(decoder, graph, labels, request, rng))
        whole = [records[n] for n in rng.integers(len(records) // 2, len(records), _N_WHOLE)]
        tests = [records[n] for n in rng.integers(len(records) // 8, len(records), _N_TESTS)]
        batch = whole + [record._replace(turns=None, choices=None) for record in tests]
        loss = decoder_loss(decoder, batch, torch.Generator().manual_seed(step))
        trainer.step([(loss, 1)], learning_rate(step, plan.n_steps[1], plan.rates[1]))
        log.append(loss.item())


@torch.no_grad()
def _encoded_example(
    encoder: Encoder, kinds: Mixture, rng: np.random.Generator
) -> tuple[EncodedGraph, np.ndarray]:
    graph, truth = draw_example(kinds, rng)
    inputs = read_inputs(graph, rng)
    (batch,) = encoder.encode([inputs], [rng])
    return EncodedGraph(inputs, batch[0].codes.numpy(), rng), truth
