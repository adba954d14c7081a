"""The whole network, and the weights that ship with the package."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fastrel.models.darm.decoder import Decoder
from fastrel.models.darm.encoder import Encoder
from fastrel.models.darm.inputs import Inputs

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
_LAYER_NUMBER = re.compile(r"(?<=along_links\.)\d+")


class Network(nn.Module):
    """It rests on the CPU, so that a pickle loads where there is no GPU."""

    def __init__(self, n_layers: int, seed: int = 0) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed % 2**63)
        self.encoder, self.decoder = Encoder(n_layers, generator), Decoder(generator)

    @classmethod
    def pretrained(cls, n_layers: int = 2) -> Self:
        """With more layers than the shipped weights have, those repeat. With fewer, there are more rounds."""
        network, weights = cls(n_layers), load_file(PRETRAINED)
        n_shipped = count_layers(weights)

        def source(name: str) -> str:
            return _LAYER_NUMBER.sub(lambda number: str(int(number[0]) % n_shipped), name)

        network.load_state_dict({name: weights[source(name)] for name in network.state_dict()})
        network.encoder.depth *= max(n_shipped / n_layers, 1) ** 2
        return network

    @torch.no_grad()
    def codes(
        self, graphs: Sequence[Inputs], rngs: Sequence[np.random.Generator], device: torch.device
    ) -> list[np.ndarray]:
        """Each graph's N × code_width codes."""
        found: dict[int, np.ndarray] = {}
        with self.encoding_on(device):
            for batch in self.encoder.encode(graphs, rngs):
                found |= {place: encoding.codes.cpu().numpy() for place, encoding in batch.items()}
        return [found[place] for place in range(len(graphs))]

    @contextmanager
    def encoding_on(self, device: torch.device) -> Iterator[None]:
        try:
            self.encoder.to(device)
            yield
        finally:
            self.encoder.cpu()


def count_layers(weights: Mapping[str, Tensor | np.ndarray | tuple[int, ...]]) -> int:
    return sum(name.endswith(".gate.bias") for name in weights)


@contextmanager
def own_torch_modes() -> Iterator[None]:
    """Gradients and full precision, whatever modes the caller is in."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield
