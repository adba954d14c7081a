"""The blockmodels' tuned thresholds. One set serves every graph."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Values were chosen on generated graphs and on those that docs/sbm.md marks as used in the design."""

    # Dividing a graph into communities.
    louvain_sweeps: int = 3  # at each level; the Gibbs sweeps do what later ones would
    split_cost: float = 3.0  # nats that a split must gain beyond naming its parts: e^-3 is a 5% test
    least_dispersion: float = 0.2  # times a sparse graph's; nearly complete graphs would have none
    least_divided: int = 8  # a group with fewer nodes is not divided again
    cycle: tuple[float, ...] = (1.0, 1.0, 0.0)  # the temperatures of the sweeps between two prunings
    least_cycled: int = 200  # nodes; in smaller parts the last sweeps are enough
    sure_per_node: float = 3.0  # nats; a division with more evidence needs no cycle
    most_cycles: int = 8
    least_progress: float = 0.03  # the share by which a cycle must raise the evidence to earn another
    last_sweeps: tuple[float, ...] = (1.0, 0.0, 0.0)  # over all finest groups, to mend early splits
    sure_margin: float = 6.0  # nats; a node with this margin would move once in 400 visits, and is skipped
    weight_powers: tuple[float, ...] = (1.0, 3.0)  # of the weights' quantiles, tried in turn while they help

    # Signs and layers.
    signed_sweeps: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0, 0.0)  # temperatures, before the first pruning
    foes_share: float = 0.02  # of chance's density: what is left between groups that negative links part
    constant_share: float = 0.25  # eigenvectors that hold less of the constant vector do not include it
    tried_layers: int = 8  # so many of the largest are each tried against the rest
    signed_powers: tuple[float, ...] = (1.0, 2.0)  # of the weights' sizes, tried after the signs alone
    capped_links: float = 2.0  # the largest signed weights, so many for each node, count alike

    # Faint groups, by the Bethe Hessian.
    least_faint: int = 100  # nodes; in smaller graphs the edge of the spectrum is too blurred
    clear_per_node: float = 0.1  # a division that saves fewer nats a node may have missed groups
    clear_per_link: float = 0.04  # or fewer a link: in dense graphs, Louvain can end with part of a pattern
    closed_share: float = 0.9  # only groups that keep this share of their links inside are searched
    least_growth: float = 1.5  # of non-backtracking walks; below it a graph is nearly a tree
    edge_margin: float = 0.75  # times N^-2/3; by the Tracy–Widom law, about 2% of noise passes it
    eigen_tolerance: float = 3e-3
    most_faint_groups: int = 64
    faint_sweeps: int = 40  # the Gibbs sweeps whose majority labels each node

    # A number of groups that the links do not support.
    token_share: float = 0.1  # of the mean size; a smaller group would only make up the number
    forced_cooling: tuple[float, float, int] = (
        0.9,
        0.3,
        80,
    )  # first and last temperature; sweeps

    # The cut that stands out.
    resolution: float = 1.25  # modularity's own, 1, fuses the groups of dense graphs
    naming_cost: float = 1.0  # the modularity that a nat of the groups' entropy costs, times the mean degree
    instability_cost: float = 0.08  # and that a nat of splitting costs, for each e-fold change of resolution
    resolution_width: float = 0.4  # splitting is smoothed by a normal of this width in log resolution
    leaf_entropy: float = 1.5  # nats by which a finest group splits once the resolution passes its density
    change_cost: float = 0.1  # the modularity that a nat of difference from `init` costs
    earlier_pull: float = 2.0  # the factor on links between leaves that `init` has in one group
    flat_ratio: float = 3.0  # a branch is flat if its leaves stand out this many times more than its joins
    isolated_share: float = 0.95  # a branch that keeps this share of its links is like a component
    rival_share: float = 0.1  # a second component with this share of the largest's links is a rival to it
    sharp_ratio: float = 0.99  # of two steps' escape rate to the Markov chain's: 1 or more at sharp borders
    continuum_splitting: float = 0.4  # nats an e-fold; neighbour graphs of one cloud never split more slowly

    # Starts for other models.
    many_groups: int = 128  # beyond so many, a chain seldom finds a small community that its start lacks
    start_sweeps: int = 10

    # The posterior.
    n_samples: int = 50
    n_chains: int = 4  # fixed, so that threads change nothing
    chain_burn_in: int = 2  # of the assortative model
    burn_in: int = 5  # with the next three, of the general model
    thinning: int = 2
    settled_margin: float = 8.0  # nats; a node with this margin is elsewhere once in 3,000 draws
    settled_interval: int = 20  # such nodes are visited in one sweep of so many

    # The replicas behind the confidences, set with `python -m bench.confidence`.
    most_replicas: int = 8
    replica_links: int = 100_000  # the links of all replicas together, if that allows more than one
    beyond_doubt: float = 0.995  # where draws agree so well, further replicas would add nothing
    replica_burn_in: int = 30  # sweeps, in which the rates forget the noise that the search fitted
    replica_draws: int = 10

    # The bootstrap that takes their place where communities are unions of many leaves.
    few_links: int = 10_000  # up to so many, replicas take no time that a user would notice
    leaf_share: float = 0.5  # it is used if a node's leaf is on average a smaller share of its group
    n_bootstraps: int = 3
    shared_doubt: float = 0.3  # the weight of its group's and its component's draws beside a leaf's own
    quick_draws: int = 8  # of the nodes, given the groups

    # The general model's search.
    start_resolution: float = 4.0  # finer than modularity's own, since merges are easier to find than splits
    warm: float = 1.2  # just above the posterior's temperature, where groups that are noise dissolve
    few_groups: int = 16  # with more groups, their links to each other reveal any faint ones
    tolerance: float = 1e-3  # the share of the description length that a round must save to earn more
    merged_at_once: float = 0.3  # the share of the groups that one pass may merge
    settled: float = 0.98  # merges that leave this share of the groups are the last
    stalled: float = 0.9  # clustering that keeps this share of the nodes has found nothing
    tight: float = 0.15  # clusters that hold less of their members' links are not worth moving as one


SETTINGS = Settings()
