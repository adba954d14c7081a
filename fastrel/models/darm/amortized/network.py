"""DaRM's network with the amortized encoder, and its place in a model file."""

import math
import re

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fastrel.graph import Graph
from fastrel.models.darm.amortized.encoder import CodeEncoder
from fastrel.models.darm.amortized.inputs import WIDTH, GraphInputs
from fastrel.models.darm.network import Network
from fastrel.storage.stored import Weights


class AmortizedNetwork(Network):
    encoder: CodeEncoder  # type: ignore[assignment]

    def __init__(self, n_layers: int, generator: torch.Generator) -> None:
        super().__init__(WIDTH, 0, 0, generator)
        self.encoder = CodeEncoder(n_layers, generator)
        del self.prototype_shift

    def prototypes(self, anchors: Tensor) -> Tensor:
        """The anchors themselves: codes have no fixed axes along which a shift could be learned."""
        return normalize(anchors, dim=-1)

    def encode(self, graph: Graph, rng: np.random.Generator) -> tuple[Tensor, float]:
        """The embeddings, and the log odds that their groups are chance."""
        inputs, generator = inputs_for(graph, self.query_key_value.bias.device, rng)
        last_codes, clues = self.encoder(inputs, generator)
        # Features are kept only if they have passed a test against chance themselves.
        noise_logit = float(self.encoder.verdict(clues)) if inputs.features is None else -math.inf
        return embeddings_of(last_codes[-1]), noise_logit

    def start_from(self, other: "AmortizedNetwork") -> None:
        """Take its weights. With more layers than it has, they repeat."""
        theirs, n_layers = other.state_dict(), len(other.encoder.along_links)

        def source(name: str) -> str:
            return re.sub(r"(?<=along_links\.)\d+", lambda number: str(int(number[0]) % n_layers), name)

        self.load_state_dict({name: theirs[source(name)] for name in self.state_dict()})


def inputs_for(
    graph: Graph, device: torch.device, rng: np.random.Generator
) -> tuple[GraphInputs, torch.Generator]:
    return GraphInputs(graph, device), torch.Generator(device).manual_seed(int(rng.integers(2**63)))


def embeddings_of(codes: Tensor) -> Tensor:
    """Rows of length one become columns of variance about one, as the peeling parts expect."""
    return codes * math.sqrt(WIDTH)


def _blank(shapes: dict[str, tuple[int, ...]]) -> AmortizedNetwork:
    return AmortizedNetwork(sum(name.endswith(".gate.bias") for name in shapes), torch.Generator())


NETWORK = Weights(_blank, {})
