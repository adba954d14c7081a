"""DaRM's fixed numbers. Most only bound its cost: the decisions are learned.

The shipped weights were trained with these values, so a change to one needs new weights.
"""

from dataclasses import dataclass

from fastrel._backends.numba import blocks


@dataclass(frozen=True)
class Settings:
    # The network.
    code_width: int = 48  # hundreds of random unit vectors are still nearly orthogonal at this width
    state_width: int = 16  # of the gated layers' node and edge states
    hidden_width: int = 64
    context_width: int = 48
    n_keys: int = 128  # nodes that the encoder attends to; a uniform sample gives an unbiased mean
    most_keys: int = 1024  # in dense graphs, where one node can be a group, there are four for each neighbour
    temperature: float = 0.1  # τ of the paper's eq. 7

    # The inputs.
    n_components: int = 128  # principal components of the features
    hops: tuple[int, ...] = (1, 2, 4, 8, 14)  # steps of a lazy random walk after which a channel is kept
    largest_example: int = 5000  # nodes; statistics of larger graphs are scaled as if they had this many

    # With under one link for two nodes, the rows of a table that clumps are linked to their nearest.
    clumping: float = -0.3  # tables with classes had -0.35 or less, and noise -0.2 or more
    spike: float = 1.5  # times the largest variance that independent columns would give a component
    many_columns: int = 12  # among fewer, the network finds clusters without help
    n_neighbours: int = 12

    # Peeling. It runs on a sample of the nodes, which grows with the graph between these bounds.
    fewest_peeled: int = 4096
    most_peeled: int = 32_768
    reaches: tuple[float, ...] = (0.85, 0.55)  # the cosines at which each head of attention falls to zero
    asked_cosine: float = 0.1  # nodes further from a prototype are not asked to join
    n_draws: int = 8  # of a group's vector z
    patience: int = 6  # groups rejected in a row, after which the nodes left are stragglers
    most_groups: int = 4096  # unless `n_groups` asks for more

    # Groups are reported if their log odds against noise pass the first number. Small graphs give more false
    # positives, so the second over the number of nodes is added, up to the third. Set on random graphs of 12
    # to 1,000 nodes. Training does not use it.
    null_margin: tuple[float, float, float] = (2.0, 200.0, 5.5)

    # Assignment.
    n_choices: int = 10  # groups among which a node's membership is spread
    n_passes: int = 3
    most_classes: int = 64  # with more, known nodes count only as sure members, which takes no N×K table

    # Peak learning rates, for the encoder and the decoder: from a random start, and from pretrained weights.
    cold_rates: tuple[float, float] = (0.005, 0.006)
    warm_rates: tuple[float, float] = (0.001, 0.001)
    own_graph_rate: float = 0.001

    # Memory and cache.
    rows_at_once: int = 8192
    links_at_once: int = 100_000  # whose gated states exist at one time, unless they are trained
    links_at_once_on_gpu: int = 4_000_000
    full_precision_nodes: int = 200_000  # a larger graph keeps its channels in half precision
    batched_nodes: int = 512  # graphs up to this size share a batch


SETTINGS = Settings()


def row_runs(n_rows: int) -> list[slice]:
    """Runs of rows that stay in the cache."""
    return blocks(n_rows, SETTINGS.rows_at_once)
