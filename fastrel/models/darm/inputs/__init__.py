"""What the network reads of a graph. These are standard transforms, and none of them takes a decision."""

from fastrel.models.darm.inputs.batch import Batch, batches_of
from fastrel.models.darm.inputs.reading import Inputs, read_inputs

__all__ = ["Batch", "Inputs", "batches_of", "read_inputs"]
