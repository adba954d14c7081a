"""The network in a model file, and the migration of an AmortizedDaRM's weights from format version 1."""

from typing import Any

import numpy as np
import torch

from fastrel.models.darm.inputs.families import FROM_FEATURES, WIDTHS
from fastrel.models.darm.network import Network, count_layers, own_torch_modes
from fastrel.storage.stored import Floats, Store, Weights, load_fields

_OLD_MESSAGES, _OLD_DEPTH = 6, 1.7
_OLD_CENTRING = 0.9  # its groups lay at cosines of 0.3 or more, where the decoder would merge them
_SHUT = -30.0  # a logit or a log gain that lets nothing through


class StoredNetwork(Weights):
    """In place of the weights, a migration may ask for the pretrained ones or give those of version 1."""

    def load(self, entry: Any, where: str, store: Store) -> Any:
        with own_torch_modes():
            if "pretrained" in entry:
                return Network.pretrained()
            if (old := entry.get("version_1")) is not None:
                return _from_version_1(load_fields(dict.fromkeys(old, Floats("...")), old, where, store))
            return super().load(entry, where, store)


NETWORK = StoredNetwork(lambda shapes: Network(count_layers(shapes)), {})


def _from_version_1(old: dict[str, np.ndarray]) -> Network:
    """Version 1 had the same rounds with fewer inputs, so its weights are padded with zeros.

    It started from random codes and read only the features' channels. The filters and the decoder, which read
    nothing that depends on the rounds' weights, are the pretrained ones.
    """
    network = Network.pretrained(count_layers(old))
    weights = network.state_dict()
    for name, tensor in weights.items():
        if name.startswith(("encoder.along_links", "encoder.among_alike", "encoder.trust")):
            tensor.zero_()
            if ".context." not in name and ".trust." not in name:
                tensor[_places(name, old[name].shape, tensor.shape)] = torch.from_numpy(old[name])
    weights["encoder.trust.bias"][:] = _SHUT
    weights["encoder.filters.family_gains"][[name not in FROM_FEATURES for name in WIDTHS]] = _SHUT
    weights["encoder.depth"][:] = _OLD_DEPTH
    weights["encoder.centring"][:] = _OLD_CENTRING
    return network


def _places(name: str, old_shape: tuple[int, ...], shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Where the old entries go. New ones follow them, but for those of the last step's further messages."""
    places, old = [np.arange(size) for size in old_shape], np.arange(_OLD_MESSAGES)
    if name.startswith("encoder.among_alike.blend.last"):
        places[0][_OLD_MESSAGES:] += shape[0] - old_shape[0]
    if name == "encoder.among_alike.blend.first.weight":  # pairs of messages, their lengths, and the rest
        n_old = _OLD_MESSAGES * (_OLD_MESSAGES + 1)
        count = int(np.sqrt(shape[1] - old_shape[1] + n_old))
        places[1][n_old:] += shape[1] - old_shape[1]
        places[1][:n_old] = np.r_[(count * old[:, None] + old).ravel(), count**2 + old]
    return np.ix_(*places)
