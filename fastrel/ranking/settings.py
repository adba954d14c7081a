"""The tuned numbers of the search for missing links."""

from dataclasses import dataclass


@dataclass
class SearchSettings:
    """They trade time for recall, and were set with `python -m bench.links recall`; see docs/links.md."""

    first_pairs: int = 100_000
    """Pairs that the first round scores for any k. A graph with fewer is searched whole."""
    first_pairs_per_result: int = 4
    """More pairs in the first round, for each link asked for."""
    later_pairs_per_result: int = 20
    """More pairs that each later round may score, for each link asked for."""
    margin: int = 3
    """A node stays in the search while its last round gave one of the best `margin * k` pairs."""
    partners_per_result: int = 3
    """With `nodes=`, the partners that each proposer names for each link asked for."""
    min_partners: int = 30
    """With `nodes=`, the fewest partners that each proposer names."""
    entries_per_row: int = 6
    """A node's largest memberships, the only ones through which partners are sought."""
    spare_depth: int = 128
    """Entries of a column that are read beyond those wanted, since a sum over columns may favour them."""
    min_midpoints: int = 4
    """The fewest ends of two-step walks from which a third step is taken."""
    n_probes: int = 4
    """Nodes of least degree on whose scores the generally attractive partners are chosen."""
    n_tried: int = 1000
    """Nodes of greatest and of least degree that are tried as such partners."""


SETTINGS = SearchSettings()
