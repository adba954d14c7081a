"""The priors and the tuned thresholds of the mixed-membership models."""

from dataclasses import dataclass


@dataclass
class MixedSettings:
    """They were set with `python -m bench.mixed` and `bench.mixed_sparse`; see docs/mixed-membership.md."""

    concentration: float = 0.2
    """Kα of the Dirichlet prior. One in six of a node's links is then expected outside its main community."""
    strength_scale: float = 10.0
    """The scale of MMDCB's half-normal prior on q, wide enough for a clique in a graph of millions."""
    background_share: float = 0.03
    """The share of links that owe nothing to a community: fixed in a-MMSB, and MMDCB's starting value."""
    max_dense_groups: int = 128
    """With more communities than this, memberships are sparse, which is faster from about there on."""
    n_slots: int = 32
    """The most communities that a node with sparse memberships is in at one time."""
    max_overlapped: int = 128
    """The most groups that a starting group is compared with, to see whether it is only their overlap."""
    max_piece: int = 30
    """A component of at most so many nodes is one community, if `n_groups` is not given."""
    piece_share: float = 0.1
    """And if it has at most this share of the largest component's nodes."""
    max_exact_nodes: int = 2000
    """The largest graph for the methods that visit all N² pairs, which they do thousands of times."""
    max_small_nodes: int = 1000
    """Up to this size, several chains get the exact moves by default, and run until they converge."""
    max_block_work: int = 5 * 10**10
    """The full MMSB's sweeps take N × K² steps. Its chain is longer than the base length only within this."""
    max_windows: int = 10
    """Separate running means that a chain keeps on a small graph, where labels can switch."""
    window_cells: int = 1 << 18
    """The memberships, N × K, that those means may hold together. A larger graph has a single mean."""

    # Confidences and sampled partitions, set with `python -m bench.mixed confidence`.
    n_replicas: int = 3
    """Independent short chains behind the confidences."""
    max_replicas: int = 10
    """And behind `sample_partitions`, which takes further draws from each."""
    replica_thinning: float = 0.1
    """The share of the links without which a replica's starting partition is found."""
    replica_burn_in: int = 20
    """Sweeps before a replica's first draw."""
    sweeps_per_state: int = 2
    """Sweeps between the states that a replica's draws are made of."""
    states_per_draw: int = 2
    """One state understates groups that do not overlap, and a long mean overstates those that do."""
    draws_per_replica: int = 5
    """The draws that each replica gives to the confidences."""


SETTINGS = MixedSettings()
