"""Results as tables and graphs for other programs. Names stay text."""

import csv
import gc
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastrel._notices import notify
from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.graph.node_table import join_columns
from fastrel.io.atomic import check_writable, write_atomically
from fastrel.io.graph_files import as_gexf, as_graphml
from fastrel.io.names import display_names, escaped
from fastrel.io.objects import igraph_names, is_from, link_columns

TABLES, GRAPHS = (".csv", ".tsv", ".xlsx"), (".graphml", ".gexf")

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
    changed: list[str] = []
    for name, texts in _text_columns(table).items():
        table[name] = cells = list(map(escaped, texts))
        changed += [cell for cell, text in zip(cells, texts, strict=True) if cell is not text][:1]
        if any("\r" in text for text in texts):  # which the csv module would leave bare
            quoting = csv.QUOTE_NONNUMERIC
    if changed:
        notify(
            f"wrote names such as {changed[0]} with an apostrophe, so that no spreadsheet runs them; "
            "fastrel reads them back without it, and .xlsx needs none"
        )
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
    """Set attributes, each with a value for every node of `graph`, on another library's graph."""
    if is_from(target, "networkx"):
        rows = graph.positions(list(target))
        for name, values in columns.items():
            for attributes, value in zip(target.nodes.values(), values[rows].tolist(), strict=True):
                attributes[name] = value
    elif is_from(target, "igraph"):
        rows = graph.positions(igraph_names(target)[1])
        for name, values in columns.items():
            target.vs[name] = values[rows].tolist()
    elif is_from(target, "anndata", "AnnData"):
        rows = graph.positions(target.obs_names)
        for name, values in columns.items():  # scanpy takes groups as categories
            target.obs[name] = values[rows] if values.dtype.kind == "f" else pd.Categorical(values[rows])
    else:
        raise TypeError(f"expected a NetworkX or igraph graph or an AnnData, not {type(target).__name__}")


def _node_table(graph: Graph, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """What the input said of the nodes, and the results. An input's own `group` becomes `input_group`."""
    results = pd.DataFrame(columns if graph.sides is None else columns | {"side": graph.sides})
    given = join_columns(graph._node_data.feature_table, graph._node_data.attributes)
    if given is None:
        return results
    renamed = {name: f"input_{name}" for name in results if name in given}
    given = given.drop(columns=list(renamed.values()), errors="ignore").rename(columns=renamed)
    return pd.concat([given, results], axis=1)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Python's collector would walk the growing graph again and again, though nothing in it is garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def as_networkx(graph: Graph, columns: dict[str, np.ndarray]) -> Any:
    """With times or layers it is a multigraph, with a link for each event."""
    import networkx

    target = getattr(networkx, f"{'Multi' * (graph.events is not None)}{'Di' * graph.directed}Graph")()
    target.add_nodes_from(graph.nodes.tolist())
    for name, column in _node_table(graph, columns).items():
        known = column.notna().to_numpy()
        for attributes, value in zip(
            compress(target.nodes.values(), known), column[known].tolist(), strict=True
        ):
            attributes[name] = value
    links, values = link_columns(graph)
    data = np.fromiter(({} for _ in range(len(links))), object, len(links))
    for name, column in values.items():
        for attributes, value in zip(data, column.tolist(), strict=True):
            attributes[name] = value
    nodes = np.fromiter(target, object, graph.n_nodes)
    if target.is_multigraph():
        target.add_edges_from(zip(*nodes[links.T], data, strict=True))
    else:  # filling one node's dict at a time stays in the cache, which add_edges_from does not
        backward = target.reverse(copy=False) if graph.directed else target
        for view, (rows, partners) in ((backward, links.T[::-1]), (target, links.T)):
            order = np.argsort(rows, kind="stable")
            pairs = zip(nodes[partners[order]].tolist(), data[order].tolist(), strict=True)
            for (_, row), degree in zip(view.adjacency(), np.bincount(rows).tolist(), strict=False):
                row.update(islice(pairs, degree))
    return target


def write_graph(path: Path, graph: Graph, columns: dict[str, np.ndarray]) -> None:
    """As GraphML or GEXF, where ids are text. Gephi shows the `label`: the input's, or else the id."""
    as_parts = as_gexf if path.suffix.lower() == ".gexf" else as_graphml
    write_atomically(path, *as_parts(graph, _node_table(graph, columns)))
