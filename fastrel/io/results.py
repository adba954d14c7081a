"""Results as tables and graphs for other programs. Names stay text."""

import csv
import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.io.atomic import check_writable, write_atomically
from fastrel.io.names import display_names
from fastrel.io.objects import is_from

TABLES, GRAPHS = (".csv", ".tsv", ".xlsx"), (".graphml", ".gexf")

# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)(\s*[-+=@]|[\t\r])")
_OTHER_FORMATS = (".xls", ".ods", ".parquet", ".json", ".html", ".gml", ".net", ".gz", ".zip", ".fastrel")
_SHEET_ROWS, _SHEET_DIGITS = 2**20, 15


def check_output(path: Path, formats: tuple[str, ...], n_rows: int = 0) -> None:
    """Refuse a file that cannot be written, or whose name promises another format. Other names get CSV."""
    suffix = path.suffix.lower()
    if suffix in (*_OTHER_FORMATS, *GRAPHS) and suffix not in formats:
        raise ValueError(f"cannot write this as {suffix}: end the name in {', '.join(formats)}")
    if suffix == ".xlsx" and n_rows >= _SHEET_ROWS:
        raise ValueError(f"a sheet holds {_SHEET_ROWS - 1:,} rows, not {n_rows:,}: write a .csv file")
    check_writable(path)


def write_table(table: pd.DataFrame, path: str | os.PathLike) -> None:
    """Write a table of results as CSV, .tsv or .xlsx, such that no spreadsheet runs a name as a formula.

    >>> fastrel.write_table(fastrel.SBM().fit([("=a", "b"), ("b", "c")]).top_links(1), "links.xlsx")
    """
    path = Path(path).expanduser()
    check_output(path, TABLES, len(table))
    suffix = path.suffix.lower()
    content = _as_xlsx(table) if suffix == ".xlsx" else as_csv(table, "\t" if suffix == ".tsv" else ",")
    write_atomically(path, content)


def as_csv(table: pd.DataFrame, delimiter: str = ",") -> bytes:
    table = table.copy()
    quoting: Any = csv.QUOTE_MINIMAL
    for name, texts in _text_columns(table).items():
        table[name] = [f"'{text}" if _FORMULA.match(text) else text for text in texts]
        if any("\r" in text for text in texts):  # which the csv module would leave bare
            quoting = csv.QUOTE_NONNUMERIC
    return table.to_csv(index=False, sep=delimiter, lineterminator="\n", quoting=quoting).encode()


def _text_columns(table: pd.DataFrame) -> dict[Any, list[str]]:
    """The columns that are not numbers. They are named together, so that an id reads the same in each."""
    names = [name for name in table if table[name].dtype.kind not in "biuf"]
    values = id_array(value for name in names for value in table[name].tolist())
    filled = ~pd.isna(values)
    cells = np.full(len(values), "", object)
    cells[filled] = display_names(values[filled])
    texts = cells.tolist()
    return {name: texts[number * len(table) :][: len(table)] for number, name in enumerate(names)}


def _as_xlsx(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("fastrel")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**_SHEET_DIGITS):
            return value
        text = WriteOnlyCell(sheet, str(value))
        text.data_type, text.number_format = "s", "@"  # not a formula, even once it is edited
        return text

    columns = {name: table[name].tolist() for name in table} | _text_columns(table)
    for row in [columns, *zip(*columns.values(), strict=True)]:
        sheet.append([cell(value) for value in row])
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def annotate(target: Any, graph: Graph, columns: dict[str, np.ndarray]) -> None:
    """Set attributes, each with a value for every node of `graph`, on a NetworkX or igraph graph's nodes."""
    if is_from(target, "networkx"):
        rows = graph.positions(list(target))
        for name, values in columns.items():
            for attributes, value in zip(target.nodes.values(), values[rows].tolist(), strict=True):
                attributes[name] = value
    elif is_from(target, "igraph"):
        rows = graph.positions(
            target.vs["name"] if "name" in target.vs.attributes() else range(target.vcount())
        )
        for name, values in columns.items():
            target.vs[name] = values[rows].tolist()
    else:
        raise TypeError(f"expected a NetworkX or igraph graph, not {type(target).__name__}")


def as_networkx(graph: Graph, columns: dict[str, np.ndarray]) -> Any:
    import networkx

    target = networkx.DiGraph() if graph.directed else networkx.Graph()
    target.add_nodes_from(graph.nodes.tolist())
    ends = [graph.nodes[column].tolist() for column in graph.links.T]
    if graph.weights is None:
        target.add_edges_from(zip(*ends, strict=True))
    else:
        target.add_weighted_edges_from(zip(*ends, graph.weights.tolist(), strict=True))
    annotate(target, graph, columns if graph.sides is None else columns | {"side": graph.sides})
    return target


def write_graph(path: Path, graph: Graph, columns: dict[str, np.ndarray]) -> None:
    """As GraphML or GEXF, where ids are text. Gephi shows the `label`, which leaves out a node's side."""
    import networkx

    names = id_array(display_names(graph.nodes))
    labels = id_array(display_names(id_array(node for _, node in graph.nodes))) if graph.bipartite else names
    named = as_networkx(graph._replace(nodes=names), {"label": labels} | columns)
    for name, values in columns.items():  # neither format can hold None
        for node in names[pd.isna(values)]:
            del named.nodes[node][name]
    stream = io.BytesIO()
    (networkx.write_gexf if path.suffix.lower() == ".gexf" else networkx.write_graphml_xml)(named, stream)
    write_atomically(path, stream.getvalue())
