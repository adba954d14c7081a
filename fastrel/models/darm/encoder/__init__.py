"""The encoder gives each node a code of length one, so that the nodes of a group have nearly the same.

Its weights read only statistics of the inputs, and lengths of codes and angles between them, never a
coordinate. So no weight belongs to a column or to a group, and one network serves every graph.
"""

from fastrel.models.darm.encoder.encoder import Encoder, Encoding

__all__ = ["Encoder", "Encoding"]
