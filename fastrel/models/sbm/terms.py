"""The options of a fit as its solvers read them."""

from dataclasses import dataclass

# How links fall on the pairs of nodes of a block. The last is for the upper levels of a hierarchy.
POISSON, BERNOULLI, MULTIGRAPH = range(3)


@dataclass(frozen=True)
class Terms:
    """A model keeps them, so that later cuts and samples do not depend on `set_params`."""

    weight_model: str | None
    law: int
    priors: bool  # the objective is a description length, and not a likelihood
    degree_corrected: bool
    assortative: bool
    two_sided: bool  # no group mixes the sides of a bipartite graph
    seed: int
