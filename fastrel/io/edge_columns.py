"""Which columns of an edge table hold the ends, weights, times and layers: one rule for files and frames."""

import logging
import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fastrel._notices import notify
from fastrel.graph.ids import NodeIndex
from fastrel.graph.times import is_date
from fastrel.io import columns
from fastrel.io.cells import is_number
from fastrel.io.layout import SAMPLE_ROWS
from fastrel.io.records import Options, Records
from fastrel.io.signs import are_signs
from fastrel.io.tables import Head

LOG = logging.getLogger("fastrel.columns")  # the command line prints what this is told

# KONECT's rows are the widest that are common without a header: two ids, a weight and a time.
_MOST_UNNAMED = 4
_MANY = 20  # a pattern that holds in this many rows is no accident
_WHOLE, _UNIX_TIME, _YEAR = r"-?\d+(\.0+)?", r"\d{9,13}(\.\d*)?", r"(19|20)\d\d(\d{4})?"
_NO_END = "|".join(
    (columns.WEIGHT, columns.VAGUE_WEIGHT, columns.SIGN, columns.TIME, columns.VAGUE_TIME, columns.LAYER)
)
_SETTLE = "Pass source= and target="


def _all_match(pattern: str, cells: Sequence[str]) -> bool:
    return bool(cells) and all(re.fullmatch(pattern, cell) for cell in cells)


def _are_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > len(cells)


def _are_dates(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_date, cells)) > len(cells)


def find_ends(table: Head, options: Options) -> tuple[int, int]:
    """The chosen columns; or those named as ends; or the first two that have no other role, if safe."""
    names = table.labels
    if options.source is not None and options.target is not None:
        source = columns.find_column(options.source, names, "source")
        target = columns.find_column(options.target, names, "target")
        if source == target:
            raise ValueError("source and target must be different columns")
        return source, target
    if table.width < 2:
        raise ValueError(f"a link needs two ids, but the rows have one cell, as in {table.column(0)[:1]}")
    if ends := columns.named_ends(names):
        _check_source(table, *ends)
        return ends
    free = _free_columns(table)
    if _is_matrix(table, free):
        raise ValueError(
            "it looks like an adjacency matrix, which fastrel reads from Matrix Market files, and in Python "
            "from a table whose index and columns are the ids (with bipartite=True if they are two modes). "
            f"Does it list links? {_SETTLE}"
        )
    if table.names is None and len(free) > _MOST_UNNAMED:
        raise ValueError(f"it has {table.width:,} columns and no header: pass source= and target=")
    pairs = [pair for pair in combinations(free[:3], 2) if columns.are_twins(*(names[at] for at in pair))]
    pairs = pairs or ([] if len(free) < 2 or _has_rival(table, free) else [(free[0], free[1])])
    if not pairs or (len(free) > 2 and any(_are_fractions(table.column(at)) for at in pairs[0])):
        shown = columns.list_names(table.names or table.sample[0])
        raise ValueError(f"which of {shown} hold a link's ends? {_SETTLE}")
    source, target = pairs[0]
    if table.names and len(free) > 3:
        notify(f"took {names[source]!r} and {names[target]!r} as the ends; source= and target= choose others")
    return source, target


def _free_columns(table: Head) -> list[int]:
    """The columns that may hold ids: not empty, and neither row numbers nor weights, times or layers."""
    names = table.labels
    if table.width == 2:
        return [0] if columns.named(columns.WEIGHT, names) else [0, 1]
    taken = columns.named(f"{_NO_END}|{columns.ROW_NUMBER}", names)
    if (twins := columns.twin_names(names[:3])) is not None:  # the t of "s, t" is no time
        taken = [column for column in taken if column not in (twins, twins + 1)]
    if names[0] == "" and _all_match(_WHOLE, table.column(0)):
        taken.append(0)
    others = (column for column in range(table.width) if column not in taken)
    return [column for column in others if (cells := table.column(column)) and not _are_dates(cells[:_MANY])]


def _is_matrix(table: Head, free: list[int]) -> bool:
    """Whether the cells are numbers, beside a column of the rows' names, mostly 0, or as many as the rows."""
    rows = table.sample
    if len(free) < 3 or not all(_are_numbers(table.column(column)[:_MANY]) for column in free[1:_MANY]):
        return False
    first = table.column(free[0])
    if table.names and len(set(first)) == len(first) and (first[0] in table.names or _is_text(first[2:])):
        return free[0] == 0
    second = table.column(free[1])
    if sum(pair == ("0", "0") for pair in zip(first, second, strict=False)) > max(len(rows) / 8, 1):
        return True
    square = len(rows) == table.width or _MOST_UNNAMED < len(rows) < table.width  # a sample may be cut short
    diagonal = {cells[row] for row, cells in enumerate(rows) if row < len(cells)}
    return (
        square
        and len(diagonal) == 1
        and (first == rows[0][: len(rows)] or _all_match(r"0[.,]?0*(e.*)?", list(diagonal)))
    )


def _has_rival(table: Head, free: list[int]) -> bool:
    """Whether the third free column may be an end in place of one of the first two."""
    if len(free) == 2:
        return False
    cells = [table.column(column) for column in free[:3]]
    first, second, third = map(set, cells)
    n_rows, apart = len(cells[0]), first.isdisjoint(second)
    is_text, is_whole = ([test(part) for part in cells] for test in (_is_text, _is_whole))
    # As in "1 -> 2". An "id" may number the rows, and a lone "source" has lost its target.
    if _all_match(r"[-<=>→]+", cells[1]) or columns.named("id|source|target", table.labels[:3]):
        return True
    never_repeats = _MANY <= n_rows == len(first) and len(first & second) < 0.9 * n_rows
    alike = is_text[1] == is_text[2] and (is_whole[2] or (apart and is_text[2]))
    if never_repeats and alike and 2 * len(third) > len(second) > _MANY:  # the first may number the links
        return True
    if is_text[2]:  # as in "ann knows bo", or where the third column shares more ids than the first two do
        constant = len(second) == 1 < len(third) or (len(first) == 1 < n_rows and len(free) > 3)
        return (apart and constant) or max(len(third & first), len(third & second)) > len(first & second)
    if not all(is_whole) or len(second) == n_rows or len(third) <= _MANY / 2:
        return False
    # Whole weights may look like ids too, but the ends of a list of weights seldom name a pair twice.
    repeats = len(set(zip(*cells[:2], strict=False))) < 0.95 * n_rows
    rivalry = max(_jaccard(first, third), _jaccard(second, third))
    return (repeats and rivalry > max(2 * _jaccard(first, second), 0.5)) or _is_foreign(*cells)


def _jaccard(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second)


def _is_foreign(*cells: list[str]) -> bool:
    """Whether the first of three columns of integers is years, or out of a range that the others share."""
    first, second, third = (sorted(map(float, part)) for part in cells)
    alike = all(
        one[0] <= other[len(other) // 2] <= one[-1] for one, other in ((second, third), (third, second))
    )
    return alike and (first[0] > second[-1] or first[-1] < second[0] or _all_match(_YEAR, cells[0]))


def _is_text(cells: Sequence[str]) -> bool:
    return not all(map(is_number, cells))


def _is_whole(cells: Sequence[str]) -> bool:
    return _all_match(rf"{_WHOLE}|\d(\.\d+)?e\+\d+|[1-9]\d*([,\s]\d{{3}})+", cells)


def _are_fractions(cells: Sequence[str]) -> bool:
    return not _is_text(cells) and not _is_whole(cells)


def _check_source(table: Head, source: int, target: int) -> None:
    """Refuse a "source" that may only say where a row came from, as in "drug, target, source"."""
    names = table.labels
    if source < target or columns.words(names[source]) != "source":
        return
    rivals = [
        column for column in _free_columns(table) if column < target and column != find_direction(table)
    ]
    rivals = [column for column in rivals if len(set(table.column(column))) > 1]
    if rivals and set(table.column(source)).isdisjoint(table.column(target)):
        raise ValueError(
            f"do the links run to {names[target]!r} from {names[rivals[0]]!r}, or from {names[source]!r}, "
            f"which may only say where a row came from? {_SETTLE}"
        )


def find_direction(table: Head) -> int | None:
    """Gephi's column that declares each link Directed or Undirected."""
    typed = columns.named("type", table.labels)
    return next((at for at in typed if _all_match("(?i)(un)?directed|mutual", table.column(at))), None)


def find_roles(table: Head, ends: Sequence[int], options: Options) -> dict[str, int]:
    """The table's columns for "weight", "sign", "time" and "layer", and for "direction" and "side"."""
    names, roles = table.labels, dict[str, int]()
    choices = {"weight": options.weight, "time": options.time, "layer": options.layer}
    for role, choice in choices.items():
        if choice is not None and choice is not False:
            roles[role] = columns.find_column(choice, names, role)
            if roles[role] in ends:
                raise ValueError(f"{role}={choice!r} is a column of ids")
    free = [column for column in range(table.width) if column not in (*ends, *roles.values())]
    unnamed = table.names is None or table.names[:3] == ["", "0", "1"]  # pandas' header for no names
    found = _roles_by_place(table, ends, free, options) if unnamed else _roles_by_name(table)
    for role, candidates in found.items():
        if choices.get(role) is None and (usable := [column for column in candidates if column in free]):
            free.remove(roles.setdefault(role, usable[0]))
    if "weight" in roles and are_signs(table.column(roles["weight"])):
        roles["sign"] = roles.pop("weight")
    if options.weight is False:
        roles.pop("sign", None)

    numeric = [at for at in free if _are_numbers(cells := table.column(at)[:_MANY]) or are_signs(cells)]
    numeric = [at for at in numeric if not columns.named(f"|(.* )?id|{columns.ROW_NUMBER}", [names[at]])]
    # A long table that is sorted by its kind of link shows only one kind in its first rows.
    least = 1 if len(table.sample) > SAMPLE_ROWS / 2 else 2
    kinds = [at for at in columns.named(columns.VAGUE_LAYER, names) if len(set(table.column(at))) >= least]
    for role, passed_over in (("weight", numeric), ("layer", [at for at in kinds if at in free])):
        if passed_over and role not in roles and choices[role] is None:
            name = names[passed_over[0]]
            notify(f"the column {name!r} is not read as {role}s; pass {role}={name!r} if it is")
    if "time" in roles and options.time is None and _may_be_durations(table, roles["time"]):
        notify(f"read {names[roles['time']]!r} as when each link occurred; time=False ignores it")
    if signs := [
        names[at] for at in columns.named(columns.SIGN, names) if at in free and options.weight is None
    ]:
        notify(f"the column {signs[0]!r} is not read: signs are + and -, positive and negative, or numbers")
    taken = [f"the columns {names[ends[0]]!r} and {names[ends[1]]!r} as ends"] if ends else []
    taken += [f"{names[roles[role]]!r} as {role}s" if role in roles else f"no {role}s" for role in choices]
    taken += [f"{names[roles['sign']]!r} as signs"] if "sign" in roles else []
    LOG.info("took %s", ", ".join(taken))
    return roles


def _may_be_durations(table: Head, column: int) -> bool:
    """Whether a column called "time" holds numbers that are neither Unix times nor in order."""
    cells = table.column(column)
    if not columns.named("times?|t", [table.labels[column]]) or not _all_match(r"-?\d{1,8}(\.\d*)?", cells):
        return False
    return cells != sorted(cells, key=float)


def _roles_by_name(table: Head) -> dict[str, list[int]]:
    names, direction = table.labels, find_direction(table)
    vague = [at for at in columns.named(columns.VAGUE_WEIGHT, names) if _are_numbers(table.column(at))]
    signs = [(at, table.column(at)) for at in columns.named(columns.SIGN, names)]
    times = columns.named(columns.TIME, names) + columns.named(columns.VAGUE_TIME, names)
    sides = columns.named("side", names) if {"source", "target"} <= set(names) else []  # as top_links has it
    return {
        "weight": columns.named(columns.WEIGHT, names) + vague,
        "sign": [at for at, cells in signs if are_signs(cells) or _are_numbers(cells)],
        "time": [at for at in times if _are_numbers(table.column(at)) or _are_dates(table.column(at))],
        "layer": columns.named(columns.LAYER, names),
        "direction": [] if direction is None else [direction],
        "side": [at for at in sides if _all_match("[01]", table.column(at))],
    }


def _roles_by_place(
    table: Head, ends: Sequence[int], free: list[int], options: Options
) -> dict[str, list[int]]:
    """Without a header, dates or Unix times are times, numbers after the ends weights, + and - signs."""
    times = [at for at in free if _are_dates(table.column(at)) or _all_match(_UNIX_TIME, table.column(at))]
    weights = [
        at for at in free if at == max(ends) + 1 and at not in times and _are_numbers(table.column(at))
    ]
    cells = table.column(weights[0]) if weights and options.weight is None and options.time is None else []
    if len(cells) >= _MANY and _all_match(r"\d+", cells) and not times:
        rises = len(set(cells)) > _MANY / 2 and cells == sorted(cells, key=int)
        if rises or _all_match(_YEAR, cells):
            raise ValueError(
                f"the column {weights[0]}, from {cells[0]} to {cells[-1]}, may hold weights or times: "
                f"pass weight={weights[0]} or time={weights[0]}"
            )
    signs = [at for at in free if are_signs(table.column(at))]
    return {"weight": weights, "sign": signs, "time": times}


def split_modes(records: Records, table: Head, ends: Sequence[int], options: Options) -> None:
    """Keep the ends apart if they are named as two kinds of node. Where names leave it open, say so."""
    first, second = records.end_names = tuple(table.labels[end] for end in ends)
    is_open = options.bipartite is None and not records.bipartite and table.names is not None
    if named := is_open and columns.name_two_modes(first, second):
        used = (np.bincount(end, minlength=len(records.nodes)) for end in (records.sources, records.targets))
        check_two_modes(first, second, *(records.nodes[counts > 0] for counts in used))
    shared = set(table.column(ends[0])) & set(table.column(ends[1]))
    if named or options.bipartite:
        records.split_sides()
    elif is_open and not columns.name_one_mode(first, second) and any(map(str.isdecimal, shared)):
        notify(f"an id in {first!r} and in {second!r} is taken for one node; bipartite=True keeps them apart")


def check_two_modes(first: str, second: str, left: np.ndarray, right: np.ndarray) -> None:
    """User 1 is not film 1. But two modes that share many names may well be one."""
    if not (shared := left[NodeIndex(right).find(left) >= 0].tolist()):
        return
    names = [id for id in shared if isinstance(id, str) and not id.isdecimal()]
    if 10 * len(names) > min(len(left), len(right)):
        raise ValueError(
            f"is {names[0]!r} in {first!r} the same node as in {second!r}? "
            "Pass bipartite=False if so, or bipartite=True for two modes"
        )
    notify(f"{shared[0]!r} in {first!r} and in {second!r} is taken for two nodes; bipartite=False makes one")
