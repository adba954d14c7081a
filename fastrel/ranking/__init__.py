"""The search for the likeliest missing links, which every model's `top_links` runs."""

from fastrel.ranking.proposers import Nearest, Products, by_weight, from_blocks, from_links, largest_entries
from fastrel.ranking.search import Ranked, Search, search_bytes
from fastrel.ranking.structure import OpenPairs, Proposer, Structure, link_matrix

__all__ = [
    "Nearest",
    "OpenPairs",
    "Products",
    "Proposer",
    "Ranked",
    "Search",
    "Structure",
    "by_weight",
    "from_blocks",
    "from_links",
    "largest_entries",
    "link_matrix",
    "search_bytes",
]
