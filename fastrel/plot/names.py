"""Names for nodes and groups that a reader knows them by."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.io.names import display_names, printable

SIDES = ("first column", "second column")


def node_names(graph: Graph) -> list[str]:
    """Each node's id as text. In a two-mode graph, an id that both sides have says which side it is on."""
    if graph.sides is None:
        return display_names(graph.nodes)
    names = pd.Series(display_names(id_array(node for _, node in graph.nodes)))
    return names.mask(
        names.duplicated(keep=False), names + " (" + np.array(SIDES)[graph.sides] + ")"
    ).tolist()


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
