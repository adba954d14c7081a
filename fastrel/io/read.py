"""A graph from a file."""

import os
from typing import Any

from fastrel._checks import check_choice, check_integer
from fastrel.graph import Graph
from fastrel.io import markup, numbered
from fastrel.io.arrays import read_npy
from fastrel.io.edge_table import read_edge_table
from fastrel.io.formats import FORMATS, identify
from fastrel.io.node_data import add_node_data
from fastrel.io.records import Column, Options
from fastrel.io.source import Source, blame

_READERS = {
    "npy": read_npy,
    "npz": numbered.read_npz,
    "mtx": numbered.read_matrix_market,
    "metis": numbered.read_metis,
    "pajek": numbered.read_pajek,
    "gml": markup.read_gml,
    "graphml": markup.read_graphml,
    "gexf": markup.read_gexf,
}
# The memory that these take for each byte of their text. The other readers count their rows.
_BYTES_PER_BYTE = {"mtx": 14, "metis": 24, "pajek": 40, "gml": 28, "graphml": 12, "gexf": 12}


def read_graph(
    path: str | os.PathLike,
    *,
    features: Any = None,
    attributes: Any = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
    format: str | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: Column = None,
    time: Column = None,
    layer: Column = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    comments: bool | None = None,
    day_first: bool | None = None,
    encoding: str = "utf-8",
    id_column: str | int | None = None,
    fill_missing: bool = False,
    name_by: str | None = None,
    max_bytes: int | None = None,
) -> Graph:
    """Read edges (text, xlsx, Parquet, .npy), GraphML, GEXF, GML, Pajek, METIS, Matrix Market or .npz.

    Ids are integers if every one is a whole number, and strings otherwise. An option left at None is worked
    out from the file; where the file is ambiguous, the error names the option that settles it.

    Parameters
    ----------
    path : the file, plain or compressed with gzip, bzip2 or xz.
    features : what models fit: a table (text, xlsx, Parquet, or in memory) with a column of node ids. It may
        hold numbers, flags, dates, categories, free text and empty cells.
    attributes : a table of the same kind that only describes the nodes.
    directed : by default, only where the file declares so.
    bipartite : keep the two columns' ids apart, as `(0, id)` and `(1, id)`. By default, where the file marks
        two modes, or its columns are named like `user` and `item`.
    format : "table", "xlsx", "parquet", "npy", "npz", "mtx", "gml", "graphml", "gexf", "pajek" or "metis".
    source, target : the columns of a link's ends, by name or by number from 0.
    weight, time, layer : the column or attribute of weights, of times and of layers, or False for none.
    header : whether the edge table's first row names its columns.
    delimiter : the character between the edge table's cells; " " stands for any spaces and tabs.
    decimal : "." or ",", for all tables.
    comments : whether a line that starts with "# " or "% " is a comment even if it has a row's cells.
    day_first : whether 01/02/2024 is the first of February.
    encoding : that of text files without a byte-order mark.
    id_column : the column of ids in the tables of nodes.
    fill_missing : read the gaps among numeric features as zeros.
    name_by : the node attribute that serves as the id, such as "label" or "id".
    max_bytes : what a file may unpack to or declare; by default the larger of 256 MB and 200 times its size.

    Examples
    --------
    >>> graph = read_graph("links.csv", features="people.csv")
    """
    options = Options(**{name: value for name, value in locals().items() if name in Options.__annotations__})
    if not isinstance(path, str | os.PathLike):
        raise TypeError("read_graph takes the path of a file; for data in memory, use Graph or as_graph")
    check_choice("format", format, (None, *FORMATS))
    check_integer("max_bytes", max_bytes, 1, optional=True)
    with blame(path):
        file = Source(path, encoding, max_bytes)
        hint = "; if it does hold a link in each row, pass format='table'"
        # Identifying a ZIP also measures what it unpacks to.
        found = identify(file, hint) if format in (None, "xlsx", "npz") else format
        if format not in (None, found):
            raise ValueError(f"it is not in {format} format")
        if found in _BYTES_PER_BYTE:
            file.require_memory(_BYTES_PER_BYTE[found] * file.size)
        records = (
            _READERS[found](file, options) if found in _READERS else read_edge_table(file, found, options)
        )
        records.apply(options)
    add_node_data(records, features, attributes, options)
    with blame(f"{path} with {features}" if isinstance(features, str | os.PathLike) else path):
        return records.to_graph(directed)
