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

    # The rest were set with `python -m bench.mixed convergence`.
    max_r_hat: float = 1.05
    """Chains have converged if no quantity has a larger R-hat."""
    min_ess: float = 100.0
    """Nor a smaller effective sample size, at which a mean's error is a tenth of the posterior's spread."""
    first_round: int = 600
    """Sweeps before the first test of convergence. The first half of them are burn-in."""
    round_growth: float = 1.4
    """Each round is so much longer than the last."""
    default_rounds: int = 7
    """The most rounds for several chains on a small graph: about 14,000 sweeps."""
    max_rounds: int = 12
    """The most rounds with `n_sweeps="converge"`: about 80,000 sweeps."""
    stuck_errors: float = 4.0
    """A chain whose log likelihood is so many standard errors below the best chain's is restarted from it."""
    sweeps_per_move: int = 10
    """Sweeps between rounds of exact moves, which then take about half of the time."""
    acceptance: float = 0.4
    """The rate to which the exact moves' step sizes adapt, about the best for a one-dimensional walk."""


SETTINGS = ChainSettings()
