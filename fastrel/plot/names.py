"""Names for nodes and groups that a reader knows them by."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.io.names import display_names, printable
from fastrel.models.base import GroupModel
from fastrel.models.summary import typical_nodes

SIDES = ("first column", "second column")
# A value names a group if this share of the group has it, and it is so many times rarer outside.
_TYPICAL, _TELLING = 0.6, 3


def id_names(graph: Graph) -> list[str]:
    """Each node's id as text, without its side in a two-mode graph."""
    return display_names(graph.nodes if graph.sides is None else id_array(node for _, node in graph.nodes))


def node_names(graph: Graph) -> list[str]:
    """Each node's `label` or `name` attribute, or else its id. Namesakes also get their id or side."""
    ids = pd.Series(id_names(graph), dtype=object)
    names = ids
    if (column := _name_column(graph)) is not None:
        names = column.map(lambda name: printable(str(name)), na_action="ignore").astype(object).fillna(ids)
        names = names.mask(names.duplicated(keep=False) & (names != ids), names + " (" + ids + ")")
    if graph.sides is not None:
        names = names.mask(names.duplicated(keep=False), names + " (" + np.array(SIDES)[graph.sides] + ")")
    return names.tolist()


def has_names(graph: Graph) -> bool:
    return graph.nodes.dtype == object or _name_column(graph) is not None


def _name_column(graph: Graph) -> pd.Series | None:
    """A column called `label` often holds classes, so its values must be text and mostly distinct."""
    attributes = graph.attributes
    for name in () if attributes is None else attributes:
        if str(name).lower() in ("name", "label"):
            column = graph.column(name).reset_index(drop=True)
            if pd.api.types.is_string_dtype(column.dropna()) and column.nunique() > 0.8 * len(column):
                return column
    return None


def typical_values(marks: pd.DataFrame) -> dict[int, str]:
    """From the table of `describe`: for each group with one, a value that most of it has and few others."""
    marks = marks[marks["statistic"] != "mean"]
    marks = marks[(marks["inside"] >= _TYPICAL) & (marks["outside"] <= marks["inside"] / _TELLING)]
    # A column without a name tells a reader nothing.
    marks = marks[~marks["attribute"].astype(str).str.fullmatch(r"feature \d+")].drop_duplicates("group")
    subjects = (sentence.rsplit(": ", 1)[0] for sentence in marks["description"])
    return dict(
        zip(marks["group"].tolist(), (shortened(printable(text), 40) for text in subjects), strict=True)
    )


def name_groups(graph: Graph, labels: np.ndarray, values: dict[int, str], nodes: list[str]) -> dict[int, str]:
    """A name for each group: its typical value, its best-known members, or both where groups share a value.

    `nodes` are the nodes' names.
    """
    names = {
        group: names_from_members([nodes[node] for node in members.tolist()])
        for group, members in enumerate(typical_nodes(graph.positive().links, labels, 2))
        if len(members)
    }
    uses = Counter(values.values())
    for group, value in values.items():
        names[group] = (
            value if uses[value] == 1 else f"{value}, {names[group].replace('Around', 'around', 1)}"
        )
    unlinked = set(names) - set(pd.unique(labels[graph.links.ravel()]).tolist())
    return names | dict.fromkeys(unlinked, "Without links") if len(unlinked) == 1 else names


def chosen_names(model: GroupModel, names: Any) -> dict[int, str]:
    """The names that the user gave: in the option `group_names`, or as the classes of `known=`."""
    classes = enumerate(getattr(model, "group_classes_", ()))
    known = {group: printable(str(name)) for group, name in classes if name is not None}
    return known | given_names(names, model.n_groups_)


def names_from_members(members: list[str]) -> str:
    """A group's name from the names of its best-known members, the best first."""
    if len(members) < 2:
        return shortened("".join(members), 40)
    if len(members[0] + members[1]) > 28:
        return f"Around {shortened(members[0], 33)}"
    is_number = members[0].lstrip("-").replace(".", "").isdigit()
    return f"Around {'nodes ' * is_number}{members[0]} and {members[1]}"


def given_names(names: Any, n_groups: int) -> dict[int, str]:
    """The option `group_names`, which is a list with a name for each group, or a dict or Series by number."""
    if names is None:
        return {}
    if not isinstance(names, Mapping | pd.Series):
        if isinstance(names, str) or len(names) != n_groups:
            raise ValueError(
                f"group_names must list {n_groups} names, or be a dict from group number to name"
            )
        names = dict(enumerate(names))
    for group, _ in names.items():
        if group not in range(n_groups):
            raise ValueError(f"group_names has the key {group!r}, but the groups are 0 to {n_groups - 1}")
    return {int(group): printable(str(name)) for group, name in names.items()}


def shortened(text: str, length: int) -> str:
    """On one line, and cut to this length."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"
