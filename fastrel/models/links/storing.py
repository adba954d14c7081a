"""The parts of a link model in a model file."""

from fastrel.models.links.attributes import Attributes
from fastrel.models.links.network import Network
from fastrel.storage.stored import Floats, Indices, Matrix, OrNone, Record

NETWORK = OrNone(
    Record(
        Network,
        scaling=Floats("4 T"),
        linear=Floats("T+1"),
        first=Floats("T+1 A"),
        second=Floats("A+1 B"),
        last=Floats("B+1 1"),
        curve=Floats("2 5"),
    )
)
ATTRIBUTES = OrNone(
    Record(
        Attributes,
        points=Floats("N *"),
        cells=Indices("N", "N"),
        counts=OrNone(Matrix("N *", sparse_only=True)),
    )
)
