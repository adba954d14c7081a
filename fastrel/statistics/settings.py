"""The numbers behind the tests of significance."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    shapes: tuple[float, ...] = (0.25, 2.0, 16.0, 128.0)
    """Of the gamma priors on a block's rate: from blocks that differ twofold to ones that differ by 9%."""
    max_blocks: int = 128
    """The links between groups are counted for this many, the smaller ones as one, to bound the work."""
    max_layers: int = 16
    """A graph with more is read as their union, since each layer costs a pass over the nodes."""
    max_ranges: int = 8
    """A numeric column is cut into ∛N ranges of equal size, the usual rate for histograms, up to this."""
    shuffles_to_stop: int = 50
    """Shuffling ends when so many have done as well, which gives p to within 14% of itself."""
    rewirings_to_stop: int = 10
    """The same for fits to rewired graphs, which cost far more."""
    swaps_per_link: int = 6
    """A rewiring aims to move each link so often. One that stopped too soon would only raise p."""
    max_sweeps: int = 16
    """Its passes over the links' ends, where few swaps succeed."""


SETTINGS = Settings()
