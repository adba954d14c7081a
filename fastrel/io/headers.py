"""Whether the first rows of an edge table are links, or only describe its columns."""

from itertools import groupby

import numpy as np

from fastrel._notices import notify
from fastrel.graph.times import is_date
from fastrel.io import columns
from fastrel.io.cells import is_number, is_unit
from fastrel.io.layout import BLANKS
from fastrel.io.records import Records
from fastrel.io.tables import TextTable

_SETTLE_HEADER = "pass header=True to skip it, or header=False to read it as a link"
_MANY = 100  # of as many rows or ids, a given one comes first by chance too seldom to pass in silence


def starts_with_header(table: TextTable) -> bool | None:
    """Whether a first row without familiar names is a header. None where only the whole table can tell."""
    first, *rest = table.sample
    if not rest or len(first) < 2:
        return False
    if not first[0] and any(cells[0] for cells in rest):  # pandas leaves its index unnamed
        return len(first) > 2
    rest = [cells for cells in rest if not all(map(is_unit, cells))] or rest
    ids = {cell for cells in rest for cell in cells[:2]}
    if first == [str(column) for column in range(len(first))] and not any(map(is_number, ids)):
        return True
    if any(map(is_number, first)) or not ids.isdisjoint(first[:2]):
        return None
    above_numbers = (
        all(map(is_number, below)) or (not is_date(top) and all(map(is_date, below)))
        for top, *below in zip(first, *rest, strict=False)
        if top
    )
    twins = columns.twin_names(first[:3])
    stem = "" if twins is None else first[twins][:-1].lower()  # which ids such as team3 would share
    unlike_ids = not any(name.lower().startswith(stem) for name in ids) if stem else min(map(len, ids)) > 2
    nouns = columns.are_nouns(first[:2]) and not columns.are_nouns(rest[0][:2])
    return any(above_numbers) or (twins is not None and unlike_ids) or nouns or None


def check_first_link(records: Records) -> None:
    """Refuse a first row that is as likely a header as a link."""
    nodes, sources, targets = records.nodes, records.sources, records.targets
    first, second = nodes[[sources[0], targets[0]]].tolist()
    if not isinstance(first, str):
        counts_links = second == len(sources) - 1 > 5
        if counts_links and first - nodes.item(max(sources[1:].max(), targets[1:].max())) in (0, 1):
            raise ValueError(
                f"the first row, {first} {second}, may count the nodes and links: {_SETTLE_HEADER}"
            )
        return
    degrees = np.bincount(sources, minlength=len(nodes)) + np.bincount(targets, minlength=len(nodes))
    recurs = max(degrees[sources[0]], degrees[targets[0]]) > 1 + (first == second)
    if recurs or len(sources) == 1:
        return
    shapes = {_shape(first), _shape(second)}
    alike = shapes & set(map(_shape, nodes[np.r_[sources[1:200], targets[1:200]]]))
    coded = alike == shapes and set("".join(alike)) & set("0@./")  # a header has no codes or addresses
    if coded or (alike and records.weights is not None):
        return
    n_lone_pairs = np.count_nonzero((degrees[sources] == 1) & (degrees[targets] == 1))
    if not alike or 20 * n_lone_pairs < len(sources):
        raise ValueError(
            f"the first row may be a header, as {first!r} and {second!r} never recur: {_SETTLE_HEADER}"
        )
    notify(f"read the first row, {first!r} and {second!r}, as a link; header=True skips it")


def _shape(name: str) -> str:
    """How a name is spelled: "Ann Lee" is "Aa Aa", "P53" is "A0", and a single letter has no shape."""
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in name)
    return "".join(kind for kind, _ in groupby(kinds)) if len(name) > 1 or name.isdigit() else ""


def skip_units(table: TextTable, ends: tuple[int, int], header: bool | None) -> None:
    """Leave out a row of units, types or rules under the header, whose ends are like no id below it."""
    own, *rest = ([cells[end] if end < len(cells) else "" for end in ends] for cells in table.sample)
    ids = {cell for cells in rest for cell in cells}
    if not ids or any(map(is_number, own)) or not ids.isdisjoint(own):
        return
    above_numbers, shown = all(map(is_number, ids)), columns.list_names(table.sample[0])
    blank = all(map(is_unit, own)) and not any(map(is_unit, ids))
    if blank or (above_numbers and own[0] == own[1]):
        table.skip_row()
        notify(f"left out the row under the header, which holds no ids: {shown}")
    elif above_numbers and len(ids) > _MANY // 10 and header is None:
        raise ValueError(
            f"the row under the header, {shown}, has words where the others have numbers: "
            "delete it if it describes the columns, or pass header=True to read it as a link"
        )


def counts_columns(table: TextTable, records: Records) -> bool:
    """Whether a first row of 0, 1 is surely pandas' header. Many lists do start with that link."""
    first, nodes = table.sample[0], records.nodes
    if first != [str(column) for column in range(len(first))] or table.comments or nodes.dtype == object:
        return False
    sources, targets = (nodes[ends[1:]] for ends in (records.sources, records.targets))
    if len(sources) == 0 or (records.weights is None and ((sources == 0) & (targets == 1)).any()):
        return False
    lower, row = np.minimum(sources, targets), f"the first row, {', '.join(first)},"
    if lower.min() > _MANY:
        notify(f"skipped {row} as the columns' numbers; header=False reads it as a link")
        return True
    in_order = any((np.diff(ends) >= 0).all() for ends in (sources, targets, lower))
    if len(sources) > _MANY and (lower.min() > 2 if in_order else lower[0] > 2):
        raise ValueError(f"{row} may number the columns: {_SETTLE_HEADER}")
    if table.delimiter != BLANKS:
        notify(f"read {row} as a link; if it numbers the columns, pass header=True")
    return False
