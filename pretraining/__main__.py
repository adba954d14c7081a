"""Makes the shipped weights, in about 100 minutes of one core: `python -m pretraining [FOLDER]`.

Progress is kept in the folder, so the same command goes on after a stop.
"""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

from fastrel._backends import limit_threads
from fastrel.models.darm.network import PRETRAINED, Network
from pretraining.decoder import train_decoder
from pretraining.encoder import train_encoder
from pretraining.rounds import ROUNDS

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/pretraining")
folder.mkdir(parents=True, exist_ok=True)
torch.set_flush_denormal(True)
with limit_threads(1):
    network = Network(n_layers=2)
    for number, plan in enumerate(ROUNDS, 1):
        train_encoder(network.encoder, plan, folder / f"encoder-{number}.npz")
        train_decoder(network.decoder, network.encoder, plan, folder / f"decoder-{number}.npz")
save_file(network.state_dict(), PRETRAINED)
