"""The tuned numbers of `LinkPredictor`."""

from dataclasses import dataclass


@dataclass
class LinkSettings:
    """They were set with `python -m bench.links predictor`, on the graphs that docs/links.md names."""

    default_missing: float = 0.1
    """The share of all links that a graph is taken to lack, unless the user says."""

    default_spurious: float = 0.01
    """The share of a graph's links that are taken to be random errors, unless the user says."""

    # Training pairs.
    n_folds: int = 20
    """Each fold hides 1 / n_folds of the links. The fewer it hides, the more it is like the whole graph."""
    n_costly_folds: int = 10
    """The same where each fold needs a model's fit or a call of `embed`."""
    enough_links: int = 30_000
    """No more folds are made once this many links were hidden; more did not improve the classifier."""
    negatives_per_link: int = 6
    """Non-links drawn for each hidden link."""
    min_negatives: int = 200
    """The fewest non-links drawn in a fold."""
    degree_classes: int = 5
    """Degrees below this are corrected for the links that a fold hides."""

    # Training pairs of a graph with times; `python -m bench.links time`.
    earliest_cut: float = 0.5
    """The folds cut the history where between this share and all of the links had begun."""
    horizon: float = 0.15
    """Each fold predicts this many new links for each link of its past."""
    min_time_folds: int = 4
    """A large graph's training links are spread over at least this many cuts."""
    min_time_share: float = 0.05
    """With a smaller share of the links before or after the cuts, links are hidden at random instead."""
    activity_half_life: float = 0.05
    """Of the activity by which non-links are drawn, and of the recent-activity baseline."""

    # Training pairs for nodes with features and no links; `python -m bench.links new-nodes`.
    emptied_share: float = 0.1
    """Each fold hides all the links of this share of the nodes."""
    n_node_folds: int = 5
    enough_new_links: int = 8000
    """No more of these folds are made once this many links were hidden."""

    # The classifier.
    hidden_widths: tuple[int, int] = (64, 16)
    """The units of its two hidden layers."""
    batch_size: int = 256
    n_epochs: int = 6
    max_steps: int = 4000
    learning_rate: float = 0.01
    """AdamW's rate after a warm-up of 20 steps. It then falls linearly to zero."""
    weight_decay: float = 0.1
    calibration_knots: tuple[float, float, float] = (0.5, 0.8, 0.95)
    """The quantiles of the links' outputs at which the calibration curve may bend."""
    calibration_slopes: tuple[float, float] = (0.1, 2.0)
    """The least and greatest slope of that curve. It rises, so calibration never changes the ranking."""
    saturation: float = 0.9
    """Expected numbers of links up to this are given as probabilities; larger ones are squashed below 1."""

    # The description of a pair. A saved classifier was trained on these, so a change needs a migration.
    steps_per_end: int = 256
    """The budget of two-step walks for each end of a link. Nodes that would exceed it count as hubs."""
    diffusion_hops: tuple[int, ...] = (3, 8, 24)
    """The lengths of the random walks whose overlap is estimated."""
    max_components: int = 256
    """Principal components of the features."""
    n_alike_axes: int = 128
    """Axes of the features along which linked nodes are most alike."""
    n_opposed_axes: int = 16
    """Axes along which linked nodes differ most."""
    feature_hops: tuple[int, ...] = (0, 1, 4, 12)
    """How far the features are propagated."""
    embedding_hops: tuple[int, ...] = (0, 2)
    """How far the vectors of `embed` are propagated."""
    n_neighbours: int = 6
    """Neighbours of one node whose sparse features are compared with the other node's."""
    max_layers: int = 8
    """Layers that get columns of their own. The last of these holds all the smaller layers too."""
    node_half_lives: tuple[float, ...] = (0.004, 0.02, 0.1, 0.5)
    """Of the nodes' decayed activity, as shares of all events."""
    link_half_lives: tuple[float, ...] = (0.03, 0.25)
    """Of the links' decayed weights."""

    # The description of a pair in a two-mode graph; `python -m bench.links two-mode`.
    degree_power: float = 0.25
    """Each link is divided by this power of its two ends' degrees."""
    ridge_penalties: tuple[float, float] = (0.8, 2.5)
    """EASE's two penalties, as multiples of the largest eigenvalue that noise would give."""
    n_squarings: int = 3
    """The cosines are squared so often to leave only a node's nearest neighbours."""
    similarity_cells: int = 1 << 23
    """The most pairs of nodes whose similarities are kept."""
    inversion_work: int = 250_000
    """The cube of the number of regressors is at most this for each link, so that time stays linear."""
    recommended_cells: int = 1 << 25
    """The most pairs that EASE scores to propose partners for the smaller side."""


SETTINGS = LinkSettings()
