"""The tuned numbers of `LinkPredictor`."""

from dataclasses import dataclass


@dataclass
class LinkSettings:
    """They were set with `python -m bench.links predictor`, on the graphs that docs/links.md names."""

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


SETTINGS = LinkSettings()
