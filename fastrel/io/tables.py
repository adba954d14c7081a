"""A table in a text, xlsx or Parquet file, read in batches of rows."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fastrel._notices import notify
from fastrel.io.cells import Numbers, cell_text, is_number
from fastrel.io.layout import BLANKS, SAMPLE_ROWS, TITLE_ROWS, IsHeader, find_layout, split_cells, usual
from fastrel.io.records import Options
from fastrel.io.source import Source

# The line (or row) number of each row, and the columns that were asked for.
Batch = tuple[np.ndarray, list[pa.ChunkedArray]]

_SHEET_ROWS, _CELLS_AT_A_TIME, _COPIES_OF_A_BLOCK = 1 << 20, 1 << 20, 8


@dataclass
class Head:
    """What tells the roles of a table's columns: their names, if any, and its first rows as text."""

    names: list[str] | None
    sample: list[list[str]]
    width: int

    @property
    def labels(self) -> list[Any]:
        """The columns' names, or their numbers where there is no header."""
        return [*(self.names or range(self.width))]

    def column(self, place: int) -> list[str]:
        """A column's filled cells in the first rows."""
        return [cells[place] for cells in self.sample if place < len(cells) and cells[place]]


class TextTable(Head):
    """`names` is None until a header is known. `n_rows` is a guess from the first block and the `size`."""

    def __init__(
        self,
        blocks: Iterator[str],
        size: int,
        is_header: IsHeader,
        options: Options,
        unit: str = "line",
    ) -> None:
        first = next(blocks, "")
        self._blocks = chain([first], blocks)
        self.n_rows = first.count("\n") * max(size / max(len(first), 1), 1)
        self.working_bytes = _COPIES_OF_A_BLOCK * len(first)
        self._layout = layout = find_layout(first, options, is_header)
        self._first_line = layout.rows[0].first_line
        self._quoted = first.startswith('"')
        self.names = None
        self.sample = [row.cells for row in layout.rows]
        self.comments, self.unit, self.delimiter = layout.comments, unit, layout.syntax.delimiter
        self.keeps_marked_rows = layout.syntax.row_width is not None
        self.width = usual(map(len, self.sample[1:] or self.sample))
        self.numbers = Numbers(options.decimal, self.delimiter)
        if layout.titles:
            title = " ".join(layout.titles[0].cells).strip()
            notify(
                f"the table starts at {unit} {self._first_line + 1}; left out what is above: {title[:60]!r}"
            )

    def commented_header(self) -> list[str]:
        """The words of the last comment above the table, if there is one for each column."""
        line = self._layout.syntax.clean("".join(self.comments[-1:]).lstrip("#% \t") + "\n")
        names = [name.strip() for name in next(split_cells([line], self.delimiter), [])]
        return names if len(names) == self.width and not any(map(is_number, names)) else []

    def skip_row(self) -> list[str]:
        """Start the table under its first row, and return that row."""
        self._first_line = self._layout.rows[-len(self.sample)].end_line
        return self.sample.pop(0)

    def take_header(self, *, named: bool = True, row_names: bool = False) -> None:
        """Start the table under its first row, and take that row's cells as the names if `named`."""
        names = self.skip_row()
        if not named:
            return
        # R gives the row names no cell in the header. Among links, they must be told from unnamed weights.
        if self.sample and all(len(cells) == len(names) + 1 and cells[-1] for cells in self.sample):
            numbered = self.column(0) == [str(row + 1) for row in range(len(self.sample))]
            names = ["", *names] if row_names or numbered or self._quoted else names
        self.names, self.width = [re.sub("^# ", "", names[0]), *names[1:]], len(names)

    def batches(self, columns: list[int]) -> Iterator[Batch]:
        """The rows that are not blank."""
        line = 0
        for text in self._blocks:
            if line == 0 and self._first_line:
                text, line = text.split("\n", self._first_line)[-1], self._first_line
            text = self._layout.syntax.clean(text)
            n_lines = text.count("\n")
            lines, cells = self._parse_regular(text, n_lines, columns) or self._parse_ragged(
                text, line, columns
            )
            if self.delimiter != BLANKS and (" " in text or "\t" in text or not text.isascii()):
                cells = [pc.utf8_trim_whitespace(column) for column in cells]
            lines += line + 1
            line += n_lines
            if len(lines) and pc.min(pc.binary_length(cells[0])).as_py() == 0:
                filled = reduce(pc.or_, (pc.not_equal(column, "") for column in cells))
                lines, cells = lines[filled.to_numpy()], [column.filter(filled) for column in cells]
            names = [self.names[column] for column in columns] if self.names else None
            # Files that were joined end to end repeat their header. One letter is the quickest to look for.
            if names and not is_number(names[0]) and names[0][:1] in text and names[0] in text:
                kept = reduce(pc.or_, map(pc.not_equal, cells, names))
                lines, cells = lines[kept.to_numpy()], [column.filter(kept) for column in cells]
            if len(lines):
                yield lines, cells

    def _parse_regular(self, text: str, n_lines: int, columns: list[int]) -> Batch | None:
        """Arrow's fast parser, for a block with one full row on each line."""
        delimiter = self.delimiter
        if '"' in text and (f'{delimiter} "' in text or '\n "' in text or text.count('"') % 2):
            return None
        names = [str(column) for column in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, 4096 * self.width)),
                pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[names[column] for column in columns],
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return (np.arange(n_lines, dtype=np.uint32), table.columns) if table.num_rows == n_lines else None

    def _parse_ragged(self, text: str, first_line: int, columns: list[int]) -> Batch:
        """Python's parser, which takes short rows, cells of several lines and spaces before quotes."""
        reader = split_cells(io.StringIO(text), self.delimiter, strict=True)
        lines: list[int] = []
        kept: list[list[str]] = [[] for _ in columns]
        line = 0
        try:
            for cells in reader:
                if any(map(str.strip, cells[self.width :])):
                    raise ValueError(
                        f"{self.unit} {first_line + line + 1} has {len(cells)} cells, but the table has "
                        f"{self.width} columns: {cells[:6]}; quote any cell that holds the delimiter, "
                        f"{self.delimiter!r}"
                    )
                cells += [""] * (self.width - len(cells))
                for column, values in zip(columns, kept, strict=True):
                    values.append(cells[column])
                lines.append(line)
                line = reader.line_num
        except csv.Error as error:
            raise ValueError(
                f"a quote in line {first_line + line + 1} is not closed properly ({error})"
            ) from None
        return np.array(lines, dtype=np.uint32), [pa.chunked_array([values], pa.string()) for values in kept]


class ParquetTable(Head):
    unit = "row"

    def __init__(self, source: Source) -> None:
        source.require_memory(source.size)
        with source.open() as stream:
            self._file = pyarrow.parquet.ParquetFile(pa.py_buffer(stream.read()))
        metadata = self._file.metadata
        unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        source.allow(max(unpacked, metadata.num_rows * metadata.num_columns), "it unpacks to at least")
        # pandas stores an index after the columns, and an evenly spaced one as its bounds alone.
        stored, indexes = (
            self._file.schema_arrow.names,
            (self._file.schema_arrow.pandas_metadata or {}).get("index_columns", []),
        )
        self._range = next((index for index in indexes if isinstance(index, dict)), None)
        if self._range and (self._range["name"], self._range["start"], self._range["step"]) == (None, 0, 1):
            self._range = None
        self._order = sorted(range(len(stored)), key=lambda place: stored[place] not in indexes)
        self.names = [self._range["name"] or "Unnamed: 0"] if self._range else []
        self.names += [re.sub("^__index_level_0__$", "Unnamed: 0", stored[place]) for place in self._order]
        self.width = len(self.names)
        self.n_rows = metadata.num_rows
        self.working_bytes = 40 * min(self.n_rows * self.width, _CELLS_AT_A_TIME)
        self.comments: list[str] = []
        self.numbers = Numbers(None, None)
        _, first = next(self.batches(list(range(self.width)), SAMPLE_ROWS), (None, []))
        self.sample = [
            list(map(cell_text, row)) for row in zip(*(part.to_pylist() for part in first), strict=True)
        ]

    def batches(self, columns: list[int], n_rows: int | None = None) -> Iterator[Batch]:
        row = 0
        for batch in self._file.iter_batches(n_rows or max(1, _CELLS_AT_A_TIME // self.width)):
            rows, cells = np.arange(row, row + len(batch)), [batch.column(place) for place in self._order]
            if self._range:
                cells.insert(0, pa.array(self._range["start"] + self._range["step"] * rows))
            yield rows + 1, [pa.chunked_array([_plain_type(cells[column])]) for column in columns]
            row += len(batch)


Table = TextTable | ParquetTable


def open_table(
    source: Source,
    format: str,
    is_header: IsHeader,
    sheets: tuple[str, ...],
    options: Options,
) -> Table:
    """`is_header` tells a row that is surely the header; `sheets` are a workbook's preferred sheets."""
    if format == "parquet":
        return ParquetTable(source)
    if format == "xlsx":
        text = _sheet_as_text(source, sheets, is_header)
        return TextTable(
            iter([text]), len(text), is_header, replace(options, delimiter=",", comments=False), "row"
        )
    return TextTable(source.text_blocks(), source.size, is_header, options)


def _plain_type(cells: pa.Array) -> pa.Array:
    """Numbers, flags and dates as they are, and anything else as text."""
    kind = cells.type
    if pa.types.is_primitive(kind) and not pa.types.is_null(kind):
        return cells
    if pa.types.is_nested(kind):
        return pa.array(map(cell_text, cells.to_pylist()), pa.string())
    return cells.cast(pa.string()).fill_null("")


def _sheet_as_text(source: Source, preferred: tuple[str, ...], is_header: IsHeader) -> str:
    """The sheet with a preferred name, else the first with a familiar header, else the first."""
    import openpyxl

    def rank(sheet: Any) -> tuple[bool, bool]:
        sheet.reset_dimensions()  # some writers declare a wrong size
        top = (list(map(cell_text, row)) for row in islice(sheet.values, TITLE_ROWS))
        return sheet.title.strip().lower() in preferred, any(map(is_header, filter(None, top)))

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    with source.open() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and the like, which we do not read
        try:
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            sheet = max(sheets, key=rank)
            for number, row in enumerate(sheet.values):
                if number >= _SHEET_ROWS:
                    raise ValueError(f"it declares more than the {_SHEET_ROWS:,} rows that a sheet can have")
                writer.writerow(map(cell_text, row))
                source.allow(text.tell(), "its cells take at least")
        except (KeyError, IndexError, SyntaxError) as error:
            raise ValueError(f"it is not a valid xlsx workbook ({error})") from None
    if len(sheets) > 1 and sheet.title.strip().lower() not in preferred:
        notify(f"read the sheet {sheet.title!r}; to read another, name it {preferred[0]!r}")
    return text.getvalue()
