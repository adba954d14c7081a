"""Where a table starts in a text file, and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice
from typing import Any

from fastrel.io.cells import is_number, is_unit
from fastrel.io.columns import named_ends
from fastrel.io.records import Options

BLANKS = " "  # as a delimiter: any run of spaces and tabs
_DELIMITERS = ("\t", ";", ",", "|")
SAMPLE_ROWS, TITLE_ROWS = 200, 12
# Among numeric ids, # and % always open a comment. Among names a space must follow, for "#tag" is a name.
_COMMENT = r"^[ \t]*[#%](?!N/[ABD]\b|NV\b|[A-Z/0]+!|NAME\?).*"  # not a spreadsheet's errors
_SPACED_COMMENT = r"^[ \t]*[#%]+(?: .*|[-=*]*)$"
_QUOTED = r'(?<!\w)"[^"]*(?:""[^"]*)*"'
_NUMERIC_ROW = re.compile(r'\s*"?-?\d[\d.e+]*"?[\s,;|]+"?-?\d')
_NETWORKX_DATA = re.compile(r" \{(?:.*'weight': (?:np\.\w+\()?([^,})]+))?.*\}$", re.MULTILINE)

IsHeader = Callable[[list[str]], bool]


@dataclass
class Row:
    first_line: int  # lines count from 0 here
    end_line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass
class Syntax:
    """`comment` matches a comment line. One that fills `row_width` cells, if that is set, is a row."""

    delimiter: str
    comment: str | None
    networkx_weight: str | None
    row_width: int | None = None

    def clean(self, text: str) -> str:
        """The same lines, with comments emptied and blanks made regular."""
        if self.comment and ("#" in text or "%" in text) and re.search(self.comment, text, re.MULTILINE):
            text = re.sub(f"({self.comment})|{_QUOTED}", self._without_comment, text, flags=re.MULTILINE)
        if self.networkx_weight is not None:
            text = _NETWORKX_DATA.sub(lambda data: f" {data[1] or 1}" if self.networkx_weight else "", text)
        if self.delimiter == BLANKS:
            text = text.replace("\t", " ").replace("\xa0", " ")
            if '"' not in text:
                if "#" in text:
                    text = re.sub(r" # .*", "", text)
                while "  " in text:
                    text = text.replace("  ", " ")
            text = text.replace(" \n", "\n").replace("\n ", "\n").lstrip(" ")
        return text

    def _without_comment(self, match: re.Match) -> str:
        cells = next(split_cells([match[1]], self.delimiter)) if match[1] and self.row_width else []
        return match[0] if match[1] is None or (len(cells) == self.row_width and any(cells[1:])) else ""

    def rows(self, lines: list[str]) -> list[Row]:
        """The rows that are not blank."""
        cleaned = self.clean("\n".join(lines) + "\n").split("\n")
        reader, rows, line = split_cells((line + "\n" for line in cleaned), self.delimiter), [], 0
        with suppress(
            csv.Error
        ):  # a cell beyond the csv module's limit: not this delimiter, or reported later
            for cells in reader:
                rows.append(Row(line, reader.line_num, [cell.strip() for cell in cells]))
                line = reader.line_num
        return [row for row in rows if row.n_filled]


@dataclass
class Layout:
    """`rows` samples the table from its first row, which may be a header. The rest stands above it."""

    syntax: Syntax
    comments: list[str]
    titles: list[Row]
    rows: list[Row]


def split_cells(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def usual(values: Iterable[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def find_layout(text: str, options: Options, is_header: IsHeader) -> Layout:
    """The layout of a file that begins with `text`."""
    lines, delimiter = _first_lines(text), options.delimiter
    if hint := re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0]):  # Excel's
        delimiter, lines[0] = delimiter or hint[1], ""
    plain = [line for line in lines if line.strip(' \t,;"') and not re.match(_COMMENT, line)]
    numeric = bool(plain) and all(map(_NUMERIC_ROW.match, plain[len(plain) // 2 :]))
    comment = None if options.comments is False else _COMMENT if numeric else _SPACED_COMMENT
    networkx_weight = None
    if plain and all(re.fullmatch(r"\S+ \S+ \{.*\}", line) for line in plain):  # write_edgelist's default
        delimiter, networkx_weight = BLANKS, "1" if "'weight':" in text else ""
    syntax, used = Syntax(BLANKS, comment, networkx_weight), BLANKS.join(lines) + BLANKS
    syntax.delimiter = delimiter or _choose_delimiter(
        {
            mark: replace(syntax, delimiter=mark).rows(lines) if mark in used else []
            for mark in (*_DELIMITERS, BLANKS)
        },
        is_header,
    )
    if not (rows := syntax.rows(lines)):
        raise ValueError("found no rows of a table, and so no nodes")
    if options.comments is None and not numeric and syntax.delimiter != BLANKS:
        # "% body fat" may be a name. Above the table, a marked line is a row only if an id in it recurs.
        top, syntax.row_width = rows[0].first_line, usual(len(row.cells) for row in rows)
        ids = {cell for row in rows for cell in row.cells[:2]}
        rows = list(
            dropwhile(lambda row: row.first_line < top and ids.isdisjoint(row.cells[:2]), syntax.rows(lines))
        )
    start = _first_table_row(rows, numeric, is_header)
    comments = [line for line in lines[: rows[0].first_line] if re.match(_COMMENT, line)]
    return Layout(syntax, comments, rows[:start], rows[start:])


def _first_lines(text: str) -> list[str]:
    lines, n_rows = [], 0
    for match in islice(re.finditer(r".*\n", text), 100_000):
        lines.append(match[0][:-1])
        n_rows += bool(lines[-1].strip()) and not re.match(_SPACED_COMMENT, lines[-1])
        if n_rows >= SAMPLE_ROWS or (n_rows > TITLE_ROWS and match.end() > 1 << 18):
            break
    return lines or [""]


def _choose_delimiter(readings: dict[str, list[Row]], is_header: IsHeader) -> str:
    def regularity(delimiter: str) -> float:
        widths = [len(row.cells) for row in readings[delimiter]]
        split = [width for width in widths if width > 1]
        return split.count(usual(split)) / len(widths) if 2 * len(split) > len(widths) else 0

    for delimiter in _DELIMITERS:
        if any(len(row.cells) > 1 and is_header(row.cells) for row in readings[delimiter][:TITLE_ROWS]):
            return delimiter
    best = max(_DELIMITERS, key=regularity)
    words = [row.cells for row in readings[BLANKS]]
    if regularity(best) == 0:
        return BLANKS
    if regularity(BLANKS) >= regularity(best) and usual(map(len, words)) > 2:
        if best == "\t":  # tabs and spaces mixed between numbers
            mixed = usual(map(len, words)) > usual(len(row.cells) for row in readings[best])
            return BLANKS if mixed and all(map(is_number, chain(*words[1:]))) else best
        if best == "," and all(map(_has_only_decimal_commas, words[1:])):
            if not any("," in cell for cell in words[0]) or all(map(is_number, words[-1])):
                return BLANKS  # the commas are decimal
            raise ValueError("spaces or commas may separate its cells: pass delimiter=' ' or delimiter=','")
    return best


def _has_only_decimal_commas(cells: list[str]) -> bool:
    marked = [cells[-1], *(cell for cell in cells if "," in cell)]
    return "," not in "".join(cells[:2]) and all(map(is_number, marked))


def _first_table_row(rows: list[Row], numeric: bool, is_header: IsHeader) -> int:
    """How many rows are titles and notes above the table."""
    n_filled = usual(row.n_filled for row in rows[len(rows) // 2 :])
    top = rows[: TITLE_ROWS + 1]

    def set_apart(number: int) -> bool:
        return rows[number].first_line > rows[number - 1].end_line

    for number, row in enumerate(top):
        if is_header(row.cells) and len(row.cells) >= n_filled - 1:
            unlike_data = all(above.n_filled != n_filled for above in rows[:number])
            named_above = {cell for above in rows[:number] for cell in above.cells[:2] if cell}
            is_title = named_above.isdisjoint(cell for below in rows[number + 1 :] for cell in below.cells)
            if unlike_data or set_apart(number) or (is_title and named_ends(row.cells)):
                return number
    start = 0
    for number, row in enumerate(top[:-1]):
        below = rows[number + 1]
        if all(is_number(cell) for cell in row.cells if cell) or n_filled < 2:
            break
        if row.n_filled == n_filled == below.n_filled and all(map(is_unit, below.cells)):
            break
        words_above_words = numeric and not is_number(row.cells[0]) and not any(map(is_number, below.cells))
        remark = row.cells[0].startswith(("#", "%")) and row.n_filled > n_filled
        if (row.n_filled < 2 and row.cells[0]) or words_above_words or remark:
            start = number + 1
        elif row.n_filled == n_filled or not row.cells[0]:
            break
        elif set_apart(number + 1) or (numeric and len(row.cells) > n_filled and not is_number(row.cells[0])):
            start = number + 1
    return start
