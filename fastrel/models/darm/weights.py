"""DaRM's network in a model file."""

import torch

from fastrel.models.darm.network import Network
from fastrel.storage.stored import Weights

_POSITIONS, _FEATURES = "encoder.positions.weight", "encoder.features.weight"


def _blank_network(shapes: dict[str, tuple[int, ...]]) -> Network:
    dim, n_features = shapes[_POSITIONS][0], shapes[_FEATURES][1]
    n_layers = sum(name.endswith(".node_weight") and shape[1:] == (dim,) for name, shape in shapes.items())
    return Network(dim, n_features, n_layers, torch.Generator(), "encoder.edge_slope" in shapes)


NETWORK = Weights(_blank_network, {_POSITIONS: "D D", _FEATURES: "D *"})
