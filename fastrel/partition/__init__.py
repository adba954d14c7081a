"""Partitions of a graph's nodes: reading, numbering, counting and matching their groups."""

from fastrel.partition.blocks import count_blocks, links_to_groups
from fastrel.partition.labels import (
    compact,
    normalized_memberships,
    one_hot,
    per_group,
    renumber_by_size,
    row_argmax,
)
from fastrel.partition.matching import best_matching, contingency, continued_numbers, match_groups
from fastrel.partition.reading import Labelling, read_known, read_partition, read_partitions

__all__ = [
    "Labelling",
    "best_matching",
    "compact",
    "contingency",
    "continued_numbers",
    "count_blocks",
    "links_to_groups",
    "match_groups",
    "normalized_memberships",
    "one_hot",
    "per_group",
    "read_known",
    "read_partition",
    "read_partitions",
    "renumber_by_size",
    "row_argmax",
]
