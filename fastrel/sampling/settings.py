"""The tuned numbers of a chain's length. Each sampler's step sizes are in `methods.METHODS`."""

from dataclasses import dataclass


@dataclass
class ChainSettings:
    """They were set on held-out perplexity, with `python -m bench.mixed quality against_time`."""

    sweeps_per_call: int = 20
    """Sweeps in one call of the kernel. Between calls, the strata and the checkpoint are renewed."""
    least_rise: float = 0.005
    """Burn-in goes on while each quarter of it raises the log likelihood by this share."""
    degree_per_length: float = 5.0
    """The mean degree that adds a method's base length once more, since links slow the memberships."""
    max_lengths: float = 4.5
    """The longest default chain, in base lengths."""


SETTINGS = ChainSettings()
