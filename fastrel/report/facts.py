"""The numbers on the page."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri

from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.io.names import display_names, printable
from fastrel.models.base import GroupModel
from fastrel.models.summary import confidences, group_sizes, group_table, links_between, runners_up
from fastrel.partition import one_hot

_MOST_GROUPS, _N_FEATURES, _N_LINKS, _MOST_SEARCHED = 100, 4, 20, 1_000_000
_R_HAT_LIMIT = 1.1


def about_input(graph: Graph) -> dict[str, str]:
    degrees = np.bincount(graph.links.ravel(), minlength=graph.n_nodes)
    kinds = ["directed" if graph.directed else "undirected"]
    kinds += ["weighted"] * (graph.weights is not None) + ["bipartite"] * graph.bipartite
    return {
        "Nodes": f"{graph.n_nodes:,}",
        "Links": f"{graph.n_edges:,}, {', '.join(kinds)}",
        "Features": "none" if graph.features is None else f"{graph.features.shape[1]:,}",
        "Links at a node": f"mean {degrees.mean():,.1f}, most {degrees.max():,}",
        "Nodes without links": f"{np.count_nonzero(degrees == 0):,}",
        "Repeated rows merged": f"{graph.n_merged:,}",
        "Self loops dropped": f"{graph.n_self_loops:,}",
    }


def about_groups(model: GroupModel) -> dict[str, str]:
    sizes, counts, n_links = group_sizes(model), links_between(model), model.graph_.n_edges
    facts = {
        "Groups": f"{model.n_groups_:,}, {'inferred' if model.n_groups is None else 'as asked'}",
        "Nodes in a group": f"{sizes.min():,} to {sizes.max():,}; median {np.median(sizes):,.0f}",
    }
    if n_links:
        facts["Links inside groups"] = f"{counts.trace() / n_links:.0%}"
    if hasattr(model, "description_length_"):
        facts["Description length"] = f"{model.description_length_:,.0f} nats"
    if hasattr(model, "levels_"):
        facts["Groups at each level"] = ", ".join(f"{labels.max() + 1:,}" for labels in model.levels_)
    if getattr(model, "weight_model_", None):
        facts["Weights taken as"] = model.weight_model_
    if getattr(model, "source_", None):
        facts["Groups found in"] = model.source_.replace("both", "links and features")
    return facts


def about_certainty(model: GroupModel) -> dict[str, Any]:
    confidence = confidences(model)
    bands = np.bincount(np.digitize(confidence, (0.5, 0.9)), minlength=3)[::-1]
    facts: dict[str, Any] = {
        "bands": dict(zip(("90% or more", "50% to 90%", "under 50%"), bands.tolist(), strict=True)),
        "mean": confidence.mean(),
        "is_mixed": hasattr(model, "diagnostics"),
    }
    if facts["is_mixed"]:
        table = model.diagnostics()
        facts["diagnostics"] = list(table.dropna().itertuples())
        facts["unsettled"] = bool((table["r_hat"] > _R_HAT_LIMIT).any())
    return facts


def group_rows(model: GroupModel) -> list[dict[str, Any]]:
    table = group_table(model, _MOST_GROUPS)
    table["confidence"] = np.bincount(model.labels_, confidences(model))[: len(table)] / table["size"]
    table["features"] = telling_features(model, len(table))
    return table.astype(object).where(table.notna(), None).to_dict("records")


def telling_features(model: GroupModel, n_groups: int) -> list[list[tuple[str, float, float]]]:
    """For the largest groups, (name, mean in the group, mean elsewhere) of the features that differ most.

    A difference counts in standard deviations, and only if it is beyond what random groups would show
    anywhere in the table.
    """
    graph = model.graph_
    if graph.features is None:
        return [[] for _ in range(n_groups)]
    features, n_nodes = graph.features.astype(np.float64), graph.n_nodes
    sizes = group_sizes(model)[:n_groups, None]
    mean = features.mean(axis=0)
    variance = (features**2).mean(axis=0) - mean**2 if sp.issparse(features) else features.var(axis=0)
    sums = sp.csr_array(one_hot(model.labels_, model.n_groups_).T[:n_groups] @ features).toarray()
    inside, outside = sums / sizes, (mean * n_nodes - sums) / (n_nodes - sizes).clip(1)
    varies = variance > 1e-14 * mean**2
    scores = np.abs(inside - outside) / np.sqrt(np.where(varies, variance, np.inf))
    scores *= np.sqrt(sizes * (n_nodes - sizes) / n_nodes)
    bar = -ndtri(0.025 / scores.size)
    names = graph.feature_names or [f"feature {number}" for number in range(len(mean))]
    return [
        [
            (printable(names[column]), inside[group, column], outside[group, column])
            for column in np.argsort(-row, kind="stable")[:_N_FEATURES]
            if row[column] > bar
        ]
        for group, row in enumerate(scores)
    ]


def missing_links(model: GroupModel) -> list[dict[str, Any]]:
    table = model.top_links(_N_LINKS)
    ends = [table[column].tolist() for column in ("source", "target")]
    if "side" in table:
        ends = [
            list(zip(side, ids, strict=True))
            for side, ids in zip((table["side"], 1 - table["side"]), ends, strict=True)
        ]
    ids = id_array(ends[0] + ends[1])
    names, groups = display_names(ids), model.labels_[model.graph_.positions(ids)].tolist()
    return [
        {"names": names[row :: len(table)], "groups": groups[row :: len(table)], "probability": probability}
        for row, probability in enumerate(table["probability"])
    ]


def search_index(model: GroupModel) -> dict[str, list]:
    """A column for each fact about a node, the best linked first. Shares are in whole percent."""
    graph = model.graph_
    degrees = np.bincount(graph.links.ravel(), minlength=graph.n_nodes)
    order = np.argsort(-degrees, kind="stable")[:_MOST_SEARCHED]
    other, share = runners_up(model)
    columns = {
        "group": model.labels_,
        "confidence": (100 * confidences(model)).round(),
        "other": other,
        "share": (100 * share).round(),
        "links": degrees,
    }
    index = {name: column[order].astype(int).tolist() for name, column in columns.items()}
    return index | {"name": display_names(graph.nodes[order])}
