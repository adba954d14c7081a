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

    # The rest calibrate a blockmodel's probabilities, and were set with `python -m bench.mixed promises`.
    missing: float = 0.1
    """The share of all links that the graph is taken to lack, and so the share that each fold hides."""
    max_folds: int = 5
    """The most refits, for a small graph."""
    enough_links: int = 1000
    """No more folds are made once so many links have been hidden."""
    max_searched: int = 10_000
    """The most top pairs that are sought in a fold."""
    n_random_pairs: int = 200_000
    """The pairs that stand for all the others in a fold."""
    min_bin: int = 30
    """The fewest hidden links, and unlinked pairs, in a bin of scores."""
    max_chance: float = 0.99
    """The highest chance, for a bin with as many hidden links as unlinked pairs."""
    least_slope: float = 0.01
    """Chances are multiplied by this power of the score, so that they keep its order within a flat bin."""


SETTINGS = SearchSettings()
