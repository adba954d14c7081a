"""The table of `fastrel evaluate`."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.base import clone

from fastrel import metrics
from fastrel._notices import notify
from fastrel.graph import Graph
from fastrel.graph.splits import LinkSplit
from fastrel.models.base import GroupModel, Model
from fastrel.models.links.baselines import AdamicAdar, Degrees, RecentActivity
from fastrel.models.links.evaluation import HITS_AT, score_links
from fastrel.models.links.predictor import LinkPredictor
from fastrel.splits import split_links

_FORMATS = {
    "AUC": ".3f",
    "AP": ".3f",
    f"Hits@{HITS_AT}": ".3f",
    "precision": ".3f",
    "promised": ".3f",
    "seconds": ".1f",
    "groups": "d",
}
_WITH_LABELS = {"ACC": ".3f", "NMI": ".3f"}


def held_out_links(graph: Graph, by: str | None, seed: int) -> LinkSplit:
    """The latest tenth of the links, or a random tenth of the graph without its times."""
    if by == "time" or (by is None and graph.times is not None):
        try:
            return split_links(graph, by="time", random_state=seed)
        except ValueError as error:
            if by is not None:
                raise
            notify(f"the links are held out at random, since {error}")
    return split_links(graph if graph.times is None else graph.static(), random_state=seed)


def table_lines(models: dict[str, Model], split: LinkSplit, labels: np.ndarray | None) -> Iterator[str]:
    """A header, then a line for each model as soon as it is fitted, then the baselines."""
    models = models | {"adamic-adar": AdamicAdar(), "degrees": Degrees()}
    if split.train.times is not None:
        models["recent-activity"] = RecentActivity()
    formats = _FORMATS if labels is None else _FORMATS | _WITH_LABELS

    def line(name: str, cells: list[str]) -> str:
        padded = (cell.rjust(max(len(column), 5)) for cell, column in zip(cells, formats, strict=True))
        return "  ".join([name.ljust(max(map(len, models))), *padded])

    yield line("model", list(formats))
    for name, model in models.items():
        row = _measure(model, split, labels)
        yield line(name, [format(row[key], style) if key in row else "-" for key, style in formats.items()])


def _measure(model: Model, split: LinkSplit, labels: np.ndarray | None) -> dict[str, float]:
    start = time.perf_counter()
    model = clone(model).fit(split.train)  # a clone, so that one fitted model is in memory at a time
    if isinstance(model, LinkPredictor) and split.train.times is not None:
        n_later = split.test_labels.sum()  # more than a tenth, if many links began at one time
        model.set_params(missing=min(n_later / (n_later + split.train.n_edges), 0.99))
    row = score_links(model, split) | {"seconds": time.perf_counter() - start}
    if isinstance(model, Degrees):
        del row["promised"]  # its scores are no probabilities
    if isinstance(model, GroupModel):
        row["groups"] = model.n_groups_
        if labels is not None:
            known = pd.notna(labels)
            truth, found = labels[known], model.labels_[known]
            row |= {"ACC": metrics.accuracy(truth, found), "NMI": metrics.nmi(truth, found)}
    return row
