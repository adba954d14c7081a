"""The decoder reads groups off the codes: it peels them, tests them against noise, and assigns the nodes.

It runs on the CPU, and like the encoder reads no coordinate of a code.
"""

from fastrel.models.darm.decoder.decoder import Decoder, Groups, Request
from fastrel.models.darm.decoder.encoded import EncodedGraph

__all__ = ["Decoder", "EncodedGraph", "Groups", "Request"]
