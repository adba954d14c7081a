"""Label-free partitions of a graph, for the network to train on."""

from fastrel.models.darm.partitions.consensus import consensus
from fastrel.models.darm.partitions.sources import TrainingSet, training_set
from fastrel.models.darm.partitions.strengths import Links

__all__ = ["Links", "TrainingSet", "consensus", "training_set"]
