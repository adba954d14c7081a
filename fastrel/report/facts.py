"""What the page says about the graph and the fit as a whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrel.graph import Graph
from fastrel.graph.times import as_dates
from fastrel.models.base import GroupModel
from fastrel.models.summary import confidences, group_sizes, has_structure
from fastrel.plot.colours import value_text

_DOUBTFUL = 0.6  # a mean confidence below this gets a warning


@dataclass(frozen=True)
class Answer:
    """What was found, for the head of the page.

    Attributes
    ----------
    has_groups : False where the groups are just the graph itself, or its two sides, and some stray pieces.
    inside : the share of the positive links that stay inside a group, or None without any.
    bands : the nodes with a confidence of 90% or more, of 50% to 90%, and of less.
    """

    has_groups: bool
    n_groups: int
    inside: float | None
    confidence: float
    bands: list[int]
    overlaps: bool
    warnings: list[str]


def answer(model: GroupModel) -> Answer:
    links = model.graph_.positive().links
    is_inside = np.equal(*model.labels_[links.T])
    confidence, has_groups, overlaps = confidences(model), has_structure(model), hasattr(model, "diagnostics")
    warnings = []
    if not getattr(model, "converged_", True):
        warnings.append("The sampler has not converged, so a longer run may give other groups and shares.")
    if has_groups and confidence.mean() < _DOUBTFUL:
        warnings.append(
            f"These groups are doubtful: on average, a node's group is only {confidence.mean():.0%} likely."
        )
    return Answer(
        has_groups=has_groups,
        n_groups=int(np.count_nonzero(group_sizes(model))),
        inside=is_inside.mean() if len(links) else None,
        confidence=confidence.mean(),
        bands=np.bincount(np.digitize(confidence, (0.5, 0.9)), minlength=3)[::-1].tolist(),
        overlaps=overlaps,
        warnings=warnings,
    )


def about_input(graph: Graph) -> dict[str, str]:
    degrees = np.bincount(graph.links.ravel(), minlength=graph.n_nodes)
    kinds = ["directed" if graph.directed else "undirected"] + ["weighted"] * (graph.weights is not None)
    kinds += ["signed"] * graph.signed + ["two-mode"] * graph.bipartite
    facts = {
        "Nodes": f"{graph.n_nodes:,}",
        "Links": f"{graph.n_edges:,}, {', '.join(kinds)}",
        "Features": "none" if graph.features is None else f"{graph.features.shape[1]:,}",
        "Links at a node": f"mean {degrees.mean():,.1f}, most {degrees.max():,}",
    }
    if graph.times is not None and len(graph.times):
        span = as_dates(graph.times[[0, -1]]) if graph.dated else graph.times[[0, -1]]
        facts["Times"] = f"{len(graph.times):,} events, from {value_text(span[0])} to {value_text(span[1])}"
    if graph.layer_names is not None:
        facts["Layers"] = f"{len(graph.layer_names):,}"
    counts = {
        "Nodes without links": np.count_nonzero(degrees == 0),
        "Repeated rows merged": graph.n_merged,
        "Self loops dropped": graph.n_self_loops,
        "Rows of weight 0 dropped": graph.n_zero_weights,
    }
    return facts | {name: f"{count:,}" for name, count in counts.items() if count}


def about_fit(model: GroupModel) -> dict[str, str]:
    sizes = group_sizes(model)[group_sizes(model) > 0]
    facts = {
        "Model": model._options_repr(),
        "Groups": f"{len(sizes):,}, {'inferred' if model.n_groups is None else 'as asked'}",
        "Nodes in a group": f"{sizes.min():,} to {sizes.max():,}; median {np.median(sizes):,.0f}",
    }
    if hasattr(model, "group_classes_"):
        facts["Classes given"] = f"{sum(name is not None for name in model.group_classes_):,}"
    if hasattr(model, "description_length_"):
        facts["Description length"] = f"{model.description_length_:,.0f} nats"
    if hasattr(model, "converged_"):
        facts["Converged"] = "yes" if model.converged_ else 'no; n_sweeps="converge" runs on until it has'
    if getattr(model, "weight_model_", None):
        facts["Weights taken as"] = model.weight_model_
    return facts


def diagnostics(model: GroupModel) -> list[Any]:
    """A sampler's rows of quantity (`Index`), `mean`, `sd`, `r_hat` and `ess`."""
    return list(model.diagnostics().dropna().itertuples()) if hasattr(model, "diagnostics") else []
