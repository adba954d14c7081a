"""A graph from a file."""

import os

from fastrel._checks import check_choice, check_integer
from fastrel.graph import Graph
from fastrel.io import markup, numbered
from fastrel.io.arrays import read_npy
from fastrel.io.edge_table import read_edge_table
from fastrel.io.feature_table import add_features
from fastrel.io.formats import FORMATS, identify
from fastrel.io.records import Options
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
_BYTES_PER_BYTE = {"mtx": 10, "metis": 24, "pajek": 40, "gml": 28, "graphml": 12, "gexf": 12}


def read_graph(
    path: str | os.PathLike,
    *,
    features: str | os.PathLike | None = None,
    directed: bool | None = None,
    bipartite: bool = False,
    format: str | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    id_column: str | int | None = None,
    fill_missing: bool = False,
    name_by: str | None = None,
    max_bytes: int | None = None,
) -> Graph:
    """Read edges (text, xlsx, Parquet, .npy), GraphML, GEXF, GML, Pajek, METIS, Matrix Market or .npz.

    Ids are integers if every one is a plainly written integer, and strings otherwise. An option left at None
    is worked out from the file; where the file is ambiguous, the error names the option that settles it.

    Parameters
    ----------
    path : the file, plain or compressed with gzip, bzip2 or xz.
    features : a table (text, xlsx, Parquet) with a column of node ids. Its numeric columns are the features.
    directed : by default, only where the file declares so.
    bipartite : keep the two columns' ids apart, as `(0, id)` and `(1, id)`.
    format : "table", "xlsx", "parquet", "npy", "npz", "mtx", "gml", "graphml", "gexf", "pajek" or "metis".
    source, target : the columns of a link's ends, by name or by number from 0.
    weight : the column or attribute of weights, or False for none.
    header : whether the edge table's first row names its columns.
    delimiter : the character between the edge table's cells; " " stands for any spaces and tabs.
    decimal : "." or ",", for both tables.
    encoding : that of text files without a byte-order mark.
    id_column : the feature table's column of ids.
    fill_missing : read empty feature cells, and the features of nodes without a row, as zeros.
    name_by : the node attribute that serves as the id, such as "label" or "id".
    max_bytes : what a file may unpack to or declare; by default the larger of 256 MB and 200 times its size.

    Examples
    --------
    >>> graph = read_graph("links.csv", features="people.csv")
    """
    if not all(
        isinstance(file, str | os.PathLike) for file in (path, path if features is None else features)
    ):
        raise TypeError("read_graph takes the paths of files; for data in memory, use Graph or as_graph")
    check_choice("format", format, (None, *FORMATS))
    check_choice("decimal", decimal, (None, ".", ","))
    for name, flag in (("directed", directed), ("header", header), ("bipartite", bipartite)):
        check_choice(name, flag, (None, True, False))
    check_integer("max_bytes", max_bytes, 1, optional=True)
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'):
        raise ValueError(f"delimiter must be one ASCII character, not {delimiter!r}")
    if (source is None) != (target is None):
        raise ValueError("pass both source= and target=, or neither")
    options = Options(
        delimiter, decimal, header, source, target, weight, id_column, name_by, fill_missing, bipartite
    )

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
        if weight is False:
            records.weights = None
        if bipartite and not records.bipartite:
            records.split_sides()
    if features is not None:
        with blame(features):
            records = add_features(records, Source(features, encoding, max_bytes), options)
    with blame(path):
        return records.to_graph(directed)
