"""Seeded graphs with known groups, in time and memory linear in the links.

Nodes are 0..N-1, and a node's number says nothing of its group. No generator visits every pair. Each draws a
Poisson number of pairs with replacement, at the rate that gives each its probability of being drawn at all.
This is known as ball dropping.
"""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.optimize import brentq

from fastrel._checks import check_integer, check_number
from fastrel._memory import require_memory
from fastrel._seeds import Seed, draw_seed
from fastrel.graph import Graph
from fastrel.graph.values import dense_if_small

__all__ = ["chinese_restaurant", "company", "mixed_membership", "planted_partition"]

_BYTES_PER_DRAW = 64
_NAMES = "Ann Bo Cy Dee Eli Fay Gus Hal Ida Jo Kit Lou Max Nia Oz Pia Quin Rae Sam Tia Uma Vic Wes Zoë"
_DEPARTMENTS = np.array(["sales", "legal", "design", "support", "research", "finance"])


def planted_partition(
    n_nodes: int = 1000,
    n_groups: int = 5,
    *,
    mean_degree: float = 20.0,
    mixing: float = 0.3,
    n_features: int = 0,
    feature_signal: float = 3.0,
    random_state: Seed = 0,
) -> tuple[Graph, np.ndarray]:
    """Equal groups, with a share `mixing` of the links between them. Returns the graph and its labels.

    Features are unit Gaussian noise around a centre for each group; centres lie about `feature_signal` apart.

    >>> graph, truth = planted_partition(600, 3, n_features=16)
    """
    rng = _checked_rng(n_nodes, n_groups, random_state)
    check_number("mean_degree", mean_degree, 0)
    check_number("mixing", mixing, 0, 1)
    check_integer("n_features", n_features, 0)
    check_number("feature_signal", feature_signal, 0)
    require_memory(12 * n_nodes * n_features, "this graph", "ask for fewer n_nodes or n_features")

    sizes = np.diff(np.arange(n_groups + 1) * n_nodes // n_groups)
    blocks = _Blocks(sizes, rng)
    pairs_inside = float(sizes @ (sizes - 1)) / 2
    pairs_between = n_nodes * (n_nodes - 1) / 2 - pairs_inside
    n_links = n_nodes * mean_degree / 2
    n_between = n_links * mixing if n_groups > 1 else 0
    if n_between > pairs_between or n_links - n_between > pairs_inside:
        raise ValueError(
            f"mean_degree={mean_degree} with mixing={mixing} needs more pairs than these groups have"
        )

    groups = np.arange(n_groups)
    inside = blocks.draws(groups, groups, (n_links - n_between) / max(pairs_inside, 1))
    n_draws = _count_draws(_rate(n_between / max(pairs_between, 1)) * n_nodes**2 / 2, rng)
    anywhere = rng.integers(n_nodes, size=(2, n_draws), dtype=np.int32)
    between = anywhere[:, blocks.labels[anywhere[0]] != blocks.labels[anywhere[1]]]

    features = None
    if n_features:
        centres = rng.normal(0, feature_signal / np.sqrt(2 * n_features), (n_groups, n_features))
        features = rng.standard_normal((n_nodes, n_features), dtype=np.float32)
        features += centres.astype(np.float32)[blocks.labels]
    return _graph_of(n_nodes, np.hstack([inside, between]), features), blocks.labels


def chinese_restaurant(
    n_nodes: int = 200,
    n_groups: int | None = None,
    *,
    concentration: float = 0.7,
    mean_degree: float | None = None,
    random_state: Seed = 0,
) -> tuple[Graph, np.ndarray]:
    """Groups from a Chinese restaurant process, so their number and sizes vary. Returns graph and labels.

    With `n_groups`, it is the process given that number of groups, in which `concentration` plays no part.
    Each group links inside with a probability from Beta(6, 3), and to each other group with one from
    Beta(1, 5). That is a dense graph; `mean_degree` scales all the probabilities down to reach it.
    """
    rng = _checked_rng(n_nodes, 1 if n_groups is None else n_groups, random_state)
    check_number("concentration", concentration, 0, above=True)
    tables = _tables(n_nodes, concentration, rng) if n_groups is None else _n_tables(n_nodes, n_groups, rng)
    require_memory(40 * len(tables) ** 2, "this graph", "lower concentration or n_groups")
    sizes = np.sort(tables)[::-1]

    first, second = np.triu_indices(len(sizes))
    inside = first == second
    probabilities = rng.beta(np.where(inside, 6, 1), np.where(inside, 3, 5))
    if mean_degree is not None:
        n_pairs = np.where(inside, sizes[first] * (sizes[first] - 1) / 2, sizes[first] * sizes[second])
        dense_degree = 2 * (probabilities @ n_pairs) / n_nodes
        check_number("mean_degree", mean_degree, 0)
        if mean_degree < dense_degree:
            probabilities *= mean_degree / dense_degree
    blocks = _Blocks(sizes, rng)
    return _graph_of(n_nodes, blocks.draws(first, second, probabilities)), blocks.labels


def mixed_membership(
    n_nodes: int = 1000,
    n_groups: int = 5,
    *,
    mean_degree: float = 20.0,
    mixing: float = 0.1,
    overlap: float = 0.25,
    degree_spread: float = 0.5,
    random_state: Seed = 0,
) -> tuple[Graph, np.ndarray | sp.csr_array]:
    """A draw from the mixed-membership degree-corrected blockmodel. Returns graph and N×K memberships.

    Memberships are Dirichlet(overlap / K), dense unless that would be large. For each pair, both nodes draw a
    community. They link with sigmoid(q + r_a + r_b) if it is the same, and else with sigmoid(r_a + r_b).
    The r are normal with deviation `degree_spread`; about a share `mixing` of the links owe nothing to q.
    """
    rng = _checked_rng(n_nodes, n_groups, random_state)
    check_number("mean_degree", mean_degree, 0, above=True)
    check_number("mixing", mixing, 0, 1, above=True)
    check_number("overlap", overlap, 0, 100, above=True)
    check_number("degree_spread", degree_spread, 0, 5)
    memberships = _dirichlet(n_nodes, n_groups, overlap, rng)
    activity = rng.lognormal(0, degree_spread, n_nodes)  # exp(r), but for a common factor

    # A pair's mean odds are a sum of products, one for each community and one for the background, so pairs
    # can be drawn at that rate. That is at least a pair's link probability, and rejection removes the excess.
    masses = memberships.T @ activity
    boost = (1 - mixing) / mixing * activity.sum() ** 2 / (masses @ masses)  # exp(q) − 1
    factors = sp.hstack([memberships * np.sqrt(boost), np.ones((n_nodes, 1))]) * activity[:, None]
    factors = sp.csc_array(factors)
    rates = factors.sum(axis=0) ** 2 / 2

    def odds_and_chances(ends: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
        same = memberships[ends[0]].multiply(memberships[ends[1]]).sum(axis=1)
        apart = scale * activity[ends[0]] * activity[ends[1]]
        together = apart * (1 + boost)
        chances = same * together / (1 + together) + (1 - same) * apart / (1 + apart)
        return same * together + (1 - same) * apart, chances * (ends[0] != ends[1])

    n_links = n_nodes * mean_degree / 2
    trial = _weighted_draws(factors, rng.multinomial(50_000, rates / rates.sum()), rng)

    def surplus(draws_per_link: float) -> float:
        odds, chances = odds_and_chances(trial, draws_per_link * n_links / rates.sum())
        return draws_per_link * np.mean(chances / odds) - 1

    if surplus(50) < 0:
        raise ValueError(
            f"mean_degree={mean_degree} is too dense for these groups: lower it, or raise mixing"
        )
    scale = brentq(surplus, 0.5, 50, rtol=1e-4) * n_links / rates.sum()
    drawn = _graph_of(n_nodes, _weighted_draws(factors, _count_draws(scale * rates, rng), rng))
    kept = np.empty(drawn.n_edges, dtype=bool)
    for start in range(0, drawn.n_edges, 1 << 18):
        rows = slice(start, start + (1 << 18))
        odds, chances = odds_and_chances(drawn.links[rows].T, scale)
        kept[rows] = rng.random(len(odds)) * -np.expm1(-odds) < chances
    return drawn.with_links(kept), dense_if_small(memberships)


class _Blocks:
    """Groups of given sizes, dealt out to the nodes at random."""

    def __init__(self, sizes: np.ndarray, rng: np.random.Generator) -> None:
        self.sizes, self.rng = sizes, rng
        self.members = rng.permutation(sizes.sum()).astype(np.int32)
        self.labels = np.empty(len(self.members), dtype=np.int64)
        self.labels[self.members] = np.repeat(np.arange(len(sizes)), sizes)

    def draws(self, first: np.ndarray, second: np.ndarray, probabilities: np.ndarray | float) -> np.ndarray:
        """2×n ends that link each pair of nodes from groups first[i] and second[i] with probabilities[i]."""
        n_pairs = self.sizes[first] * self.sizes[second] / np.where(first == second, 2, 1)
        counts = _count_draws(_rate(probabilities) * n_pairs, self.rng)
        starts, sizes = (self.sizes.cumsum() - self.sizes).astype(np.int32), self.sizes.astype(np.int32)
        ends = np.empty((2, counts.sum()), dtype=np.int32)
        for side, groups in enumerate((first, second)):
            slots = self.rng.integers(np.repeat(sizes[groups], counts), dtype=np.int32)
            slots += np.repeat(starts[groups], counts)
            ends[side] = self.members[slots]
        return ends


def company(random_state: Seed = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The manual's example: who works with whom among 240 made-up people, in six teams.

    Returns a table of links, in the order in which they formed, and a table of people. The later links close
    triangles. A person's `department` mostly names the team and has gaps; `office` and `joined` are random.

    >>> links, people = company()
    >>> graph = fastrel.as_graph(links, attributes=people)
    """
    rng = np.random.default_rng(draw_seed(random_state))
    planted, teams = planted_partition(240, len(_DEPARTMENTS), mean_degree=7, mixing=0.12, random_state=rng)
    n_people, adjacency = planted.n_nodes, planted.adjacency().toarray()
    shared_contacts = np.triu(adjacency @ adjacency * (adjacency == 0), 1)
    introduced = np.argwhere(rng.random(adjacency.shape) < 0.03 * shared_contacts**2)
    links = np.vstack([rng.permutation(planted.links), rng.permutation(introduced)])

    names = rng.permutation([f"{name} {initial}." for name in _NAMES.split() for initial in "BCDGHKLMRS"])
    has_moved = rng.random(n_people) < 0.1
    departments = np.where(has_moved, rng.choice(_DEPARTMENTS, n_people), _DEPARTMENTS[teams])
    people = {
        "name": names,
        "department": pd.Series(departments).mask(rng.random(n_people) < 0.05),
        "office": rng.choice(["Lisbon", "Oslo", "Turin"], n_people),
        "joined": rng.integers(2008, 2025, n_people),
    }
    return pd.DataFrame(names[links], columns=["source", "target"]), pd.DataFrame(people)


def _checked_rng(n_nodes: int, n_groups: int, random_state: Seed) -> np.random.Generator:
    check_integer("n_groups", n_groups, 1)
    check_integer("n_nodes", n_nodes, n_groups)
    require_memory(64 * n_nodes, "this graph", "ask for fewer n_nodes")
    return np.random.default_rng(draw_seed(random_state))


def _tables(n_customers: int, concentration: float, rng: np.random.Generator) -> list[int]:
    tables = []
    while n_customers:  # the size of the first waiting customer's table is beta-binomial
        tables.append(1 + rng.binomial(n_customers - 1, rng.beta(1, concentration)))
        n_customers -= tables[-1]
    return tables


def _n_tables(n_customers: int, n_tables: int, rng: np.random.Generator) -> list[int]:
    require_memory(8 * n_customers * n_tables, "this graph", "ask for fewer n_groups")
    # Row k: the log of the share of the permutations of m customers that have k cycles, for each m.
    shares = [np.r_[0, np.full(n_customers, -np.inf)]]
    for _ in range(n_tables - 1):
        sums = np.logaddexp.accumulate(shares[-1][:-1])
        shares.append(np.r_[-np.inf, sums - np.log(np.arange(1, n_customers + 1))])
    waiting = [n_customers]
    for row in reversed(shares):
        waiting.append(int(np.argmax(row[: waiting[-1]] + rng.gumbel(size=waiting[-1]))))
    return (-np.diff(waiting)).tolist()


def _rate(probabilities: np.ndarray | float) -> np.ndarray:
    """The Poisson rate that gives at least one draw with this probability."""
    return -np.log1p(-np.minimum(probabilities, 1 - 1e-15))


def _count_draws(means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    require_memory(
        _BYTES_PER_DRAW * np.sum(means), "this graph", "ask for a lower mean_degree or fewer n_nodes"
    )
    return rng.poisson(means)


def _graph_of(n_nodes: int, ends: np.ndarray, features: np.ndarray | None = None) -> Graph:
    graph = Graph.from_positions(np.arange(n_nodes), ends[0], ends[1], features=features)
    return graph.with_links(slice(None))  # forgets how many draws repeated: they were not the user's rows


def _weighted_draws(factors: sp.csc_array, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """2×n ends: counts[k] pairs whose nodes are each drawn in proportion to column k."""
    ends = np.empty((2, counts.sum()), dtype=np.int32)
    stops = counts.cumsum()
    for column in np.flatnonzero(counts):
        cells = slice(*factors.indptr[column : column + 2])
        shares = factors.data[cells] / factors.data[cells].sum()
        draws = ends[:, stops[column] - counts[column] : stops[column]]
        for side in draws:
            side[:] = np.repeat(factors.indices[cells], rng.multinomial(len(side), shares))
        rng.shuffle(draws[1])
    return ends


def _dirichlet(n_nodes: int, n_groups: int, total: float, rng: np.random.Generator) -> sp.csr_array:
    """Sparse rows from Dirichlet(total / K), by breaking a stick until under a thousandth of it is left."""
    nodes, left = np.arange(n_nodes), np.ones(n_nodes)
    memberships = sp.csr_array((n_nodes, n_groups))
    while len(nodes):
        rest = left * rng.beta(total, 1, len(nodes))
        rest[rest < 1e-3] = 0
        memberships += sp.csr_array(
            (left - rest, (nodes, rng.integers(n_groups, size=len(nodes)))), memberships.shape
        )
        nodes, left = nodes[rest > 0], rest[rest > 0]
    return memberships
