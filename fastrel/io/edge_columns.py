"""Which columns of an edge table hold the ends, the weights and the direction."""

import re

from fastrel._notices import notify
from fastrel.io import columns
from fastrel.io.cells import is_number
from fastrel.io.records import Options
from fastrel.io.tables import Head, column_names, sampled

# KONECT's rows are the widest that are common without a header: two ids, a weight and a time.
_MOST_UNNAMED = 4


def end_columns(table: Head, options: Options) -> tuple[int, int]:
    names = column_names(table)
    if options.source is not None and options.target is not None:
        source = columns.find_column(options.source, names, "source")
        target = columns.find_column(options.target, names, "target")
        if source == target:
            raise ValueError("source and target must be different columns")
        return source, target
    if table.width < 2:
        raise ValueError(
            f"a link needs two ids, but the rows have one cell, as in {table.sample[0][0][:60]!r}"
        )
    if ends := columns.named_ends(names):
        check_source(table, ends, "Pass source= and target=")
        return ends
    if is_matrix(table):
        raise ValueError(
            "it looks like an adjacency matrix, which fastrel reads only from Matrix Market files; "
            "if it lists links, pass source= and target="
        )
    if table.names:
        ends = columns.guess_ends(names)
    else:
        filled = [column for column in range(table.width) if any(sampled(table, column))]
        if len(filled) > _MOST_UNNAMED:
            raise ValueError(f"it has {table.width:,} columns and no header: pass source= and target=")
        ends = (filled[0], filled[1]) if len(filled) > 1 else (0, 1)
    if ends is None or has_rival(table, ends):
        shown = columns.list_names(table.names or table.sample[0])
        raise ValueError(f"which of {shown} hold a link's ends? Pass source= and target=")
    if table.names and table.width > 3:
        notify(
            f"took {names[ends[0]]!r} and {names[ends[1]]!r} as the ends; source= and target= choose others"
        )
    return ends


def check_source(table: Head, ends: tuple[int, int], advice: str) -> None:
    """Refuse a "source" that may only say where a row came from, as in "drug, target, source"."""
    names, (source, target) = column_names(table), ends
    sources, targets = (set(sampled(table, end)) for end in ends)
    if source < target or columns.simplify(names[source]) != "source" or not sources.isdisjoint(targets):
        return
    for column, name in enumerate(names[:target]):
        is_taken = columns.is_row_number(name, first=True) or columns.named_weight([name], [0]) is not None
        if not is_taken and column != type_column(table) and len(set(sampled(table, column))) > 1:
            raise ValueError(
                f"do the links run to {names[target]!r} from {name!r}, or from {names[source]!r}, which may "
                f"only say where a row came from? {advice}"
            )


def has_rival(table: Head, ends: tuple[int, int]) -> bool:
    """Whether the next column is a likelier end, as in "a knows b" or "1 -> 2"."""
    first, second, third = (set(sampled(table, column)) for column in (*ends, ends[1] + 1))
    if third and second <= {"-", "--", "->", "<->", "=>", "→"}:
        return True
    names = {cell for cell in third if not is_number(cell)}
    if len(second) == 1 < sum(name[:1].isalpha() for name in names) and first.isdisjoint(second):
        return True
    return max(len(names & first), len(names & second)) > len(first & second)


def is_matrix(table: Head) -> bool:
    rows = table.sample
    if table.width < 3 or not all(is_number(cell) for cell in rows[0][1:] if cell):
        return False
    if table.names and sampled(table, 0) == table.names[1 : len(rows) + 1]:
        return True
    square = len(rows) == table.width or _MOST_UNNAMED < len(rows) < table.width  # a sample may be cut short
    diagonal = {cells[row] for row, cells in enumerate(rows) if row < len(cells)}
    digit = "[01]" if sampled(table, 0) == rows[0][: len(rows)] else "0"  # ones only if it seems symmetric
    return square and len(diagonal) == 1 and bool(re.fullmatch(rf"{digit}[.,]?0*(e.*)?", diagonal.pop()))


def weight_column(table: Head, ends: tuple[int, int], choice: str | int | bool | None) -> int | None:
    if choice is False:
        return None
    if choice is None:
        return likely_weight(table, ends, "pass weight={!r}")
    column = columns.find_column(choice, column_names(table), "weight")
    if column in ends:
        raise ValueError(f"weight={choice!r} is a column of ids")
    return column


def likely_weight(table: Head, ends: tuple[int, int], advice: str) -> int | None:
    """`advice`, given the name, says how to choose a numeric column that is passed over."""
    names = column_names(table)
    others = [column for column in range(table.width) if column not in ends]
    samples = {column: list(filter(None, sampled(table, column))) for column in others}
    numeric = [column for column in others if 2 * sum(map(is_number, samples[column])) > len(samples[column])]
    named = columns.named_weight(names, numeric)
    if named is not None and samples.get(named):
        return named
    numeric = [column for column in numeric if not columns.is_row_number(names[column], first=column == 0)]
    if not numeric:
        return None
    times = all(re.fullmatch(r"\d{9,13}(\.\d*)?", cell) for cell in samples[numeric[0]])
    unnamed = table.names is None or names[numeric[0]] == "2"  # pandas' name for a third column without one
    if unnamed and numeric[0] == max(ends) + 1 and not times:
        return numeric[0]
    name = names[numeric[0]]
    notify(f"the column {name!r} is not read as weights; {advice.format(name)} if it is")
    return None


def type_column(table: Head) -> int | None:
    """Gephi's column that declares each link Directed or Undirected."""
    for column, name in enumerate(table.names or []):
        values = set(map(str.lower, sampled(table, column)))
        if columns.simplify(name) == "type" and values & {"directed", "undirected"}:
            return column
    return None
