"""What a fitted model's groups are like, for its `repr`, its pictures and its report."""

from html import escape
from typing import Any, Protocol

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.io.names import display_names
from fastrel.partition import count_blocks

_N_SHOWN = 10
_MAIN_SHARE = 0.8  # of the links: beside an undivided group with so many, small components are no structure


class FittedGroups(Protocol):
    """The attributes of a fitted `GroupModel` that a summary reads."""

    graph_: Graph
    labels_: np.ndarray
    n_groups: int | None
    n_groups_: int
    memberships_: Any

    @property
    def _confidences(self) -> np.ndarray: ...


def group_sizes(model: FittedGroups) -> np.ndarray:
    return np.bincount(model.labels_, minlength=model.n_groups_)


def confidences(model: FittedGroups) -> np.ndarray:
    """The chance that each node's label is right."""
    return model._confidences


def own_shares(model: Any) -> np.ndarray:
    """Each node's membership of its own group."""
    labels = model.labels_.copy()  # SciPy's indexing fails on an array that a pickle's bytes still back
    return model.memberships_[np.arange(len(labels)), labels]


def runners_up(model: FittedGroups) -> tuple[np.ndarray, np.ndarray]:
    """Each node's strongest other group and its membership there; −1 and 0 where that is under a tenth."""
    memberships, labels = model.memberships_, model.labels_
    nodes, groups = (memberships >= 0.1).nonzero()
    nodes, groups = (part[groups != labels[nodes]] for part in (nodes, groups))
    best, shares = np.full(len(labels), -1), np.zeros(len(labels))
    if len(nodes):
        found = memberships[nodes, groups]
        np.maximum.at(shares, nodes, found)
        best[nodes[found == shares[nodes]]] = groups[found == shares[nodes]]
    return best, shares


def links_between(model: FittedGroups) -> sp.csr_array:
    """K×K: how many links have their first end in one group and their second in another."""
    return count_blocks(model.graph_.links, model.labels_, model.n_groups_).astype(int)


def inside_and_touching(counts: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """From the K×K links between groups: each group's links with both ends in it, and with either."""
    return counts.diagonal(), counts.sum(axis=0) + counts.sum(axis=1) - counts.diagonal()


def typical_nodes(links: np.ndarray, labels: np.ndarray, n_nodes: int) -> list[np.ndarray]:
    """For each group, the positions of the members with most links inside it."""
    inside = links[labels[links[:, 0]] == labels[links[:, 1]]]
    degrees, at_home = (np.bincount(rows.ravel(), minlength=len(labels)) for rows in (links, inside))
    members = np.split(np.lexsort((-degrees, -at_home, labels)), np.bincount(labels).cumsum()[:-1])
    return [nodes[:n_nodes] for nodes in members]


def group_table(model: FittedGroups, n_groups: int, n_nodes: int = 5) -> pd.DataFrame:
    """For the largest groups: `size`, the share of their positive links `inside`, and `typical` names."""
    graph = model.graph_.positive()
    counts = count_blocks(graph.links, model.labels_, model.n_groups_)
    typical = typical_nodes(graph.links, model.labels_, n_nodes)[:n_groups]
    inside, touching = (part[: len(typical)] for part in inside_and_touching(counts))
    return pd.DataFrame(
        {
            "size": group_sizes(model)[: len(typical)],
            "inside": inside / np.where(touching, touching, np.nan),
            "typical": [display_names(graph.nodes[nodes]) for nodes in typical],
        }
    )


def headline(model: FittedGroups) -> str:
    sizes = group_sizes(model)
    listed = ", ".join(f"{size}" for size in sizes[:_N_SHOWN]) + ", …" * (len(sizes) > _N_SHOWN)
    line = f"{len(sizes):,} group{'s' * (len(sizes) > 1)} ({listed}) in {model.graph_}"
    return "; ".join([line, *remarks(model)])


def has_structure(model: FittedGroups) -> bool:
    """False where the inferred groups are just the graph, or its two sides, and small components."""
    if model.n_groups is not None or not model.graph_.n_edges:
        return bool(np.ptp(model.labels_))
    counts = links_between(model)
    blocks = sp.csr_array(sp.triu(counts) + sp.tril(counts, -1).T)
    if model.graph_.bipartite:  # each group links to one other at most
        is_apart = ((blocks + blocks.T) != 0).sum(axis=1).max() <= 1
    else:
        is_apart = blocks.trace() == blocks.sum()
    return not (is_apart and blocks.max() >= _MAIN_SHARE * blocks.sum())


def remarks(model: FittedGroups) -> list[str]:
    """Whether the links showed no groups, and which group holds only the nodes without links."""
    touching, found = inside_and_touching(links_between(model))[1], []
    if model.n_groups is None and not has_structure(model):
        found.append("no group structure found (n_groups=, or --groups, forces a division)")
    sizes = group_sizes(model) * (touching == 0)
    if np.count_nonzero(sizes) == 1 and model.n_groups_ > 1:  # features may spread them over several
        found.append(
            f"group {sizes.argmax()} holds {sizes.max():,} unlinked node{'s' * int(sizes.max() > 1)}"
        )
    return found


def as_html(model: FittedGroups, title: str, subtitle: str) -> str:
    """For a notebook. It leaves out the confidences, which an SBM would have to sample first."""
    table = group_table(model, _N_SHOWN)
    table["typical"] = table["typical"].map(", ".join)
    inside = "positive links inside" if model.graph_.signed else "links inside"
    table.columns = pd.Index(["nodes", inside, "typical nodes"], name="group")
    rows = table.to_html(na_rep="", float_format="{:.0%}".format, border=0)
    # The class keeps a notebook from reading the $ in a name as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><code>{escape(title)}</code><br>{escape(subtitle)}</p>{rows}"
        "<p><code>fastrel.explore(model)</code> shows the interactive report.</p></div>"
    )
