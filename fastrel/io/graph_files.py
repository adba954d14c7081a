"""A graph and its nodes' attributes as GraphML or GEXF. Arrow joins the text a column at a time."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.graph.node_table import plain_ids, typed_table
from fastrel.io.names import display_names, printable
from fastrel.io.objects import link_columns

_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_ENTITIES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "\n": "&#10;",
    "\r": "&#13;",
    "\t": "&#9;",
}
_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'


def as_graphml(graph: Graph, node_table: pd.DataFrame) -> list[Any]:
    """The file's content, in parts."""
    ids, ends, nodes, links = _tables(graph, node_table)
    keys, cells = [], {}
    for owner, table in (("node", nodes), ("edge", links)):
        names = zip(_escaped(table.columns).to_pylist(), table.dtypes, strict=True)
        keys += [
            f'<key id="{owner}{at}" for="{owner}" attr.name="{name}" attr.type="{_type(dtype)}"/>\n'
            for at, (name, dtype) in enumerate(names)
        ]
        cells[owner] = _cells(table, '<data key="' + owner + '{}">', "</data>")
    head = f'{_XML}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n{"".join(keys)}'
    return [
        f'{head}<graph edgedefault="{"" if graph.directed else "un"}directed">\n'.encode(),
        _lines('<node id="', ids, '">', *cells["node"], "</node>\n"),
        _lines('<edge source="', ends[0], '" target="', ends[1], '">', *cells["edge"], "</edge>\n"),
        b"</graph>\n</graphml>\n",
    ]


def as_gexf(graph: Graph, node_table: pd.DataFrame) -> list[Any]:
    """The file's content, in parts. GEXF gives a node's label and a link's weight places of their own."""
    ids, ends, nodes, links = _tables(graph, node_table)
    label = _text(nodes.pop("label")).fill_null("")
    weight = ['" weight="', _text(links.pop("weight"))] if "weight" in links else []
    declared, cells = [], {}
    for owner, table in (("node", nodes), ("edge", links)):
        names = zip(_escaped(table.columns).to_pylist(), table.dtypes, strict=True)
        lines = [
            f'<attribute id="{at}" title="{name}" type="{_type(dtype)}"/>\n'
            for at, (name, dtype) in enumerate(names)
        ]
        values = _cells(table, '<attvalue for="{}" value="', '"/>')
        declared += [f'<attributes class="{owner}">\n', *lines, "</attributes>\n"] if lines else []
        cells[owner] = ["<attvalues>", *values, "</attvalues>"] if values else []
    numbers = pa.array(np.arange(len(ends[0]))).cast(pa.large_string())
    link = '<edge id="', numbers, '" source="', ends[0], '" target="', ends[1], *weight, '">'
    head = f'{_XML}<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
    head += f'<graph defaultedgetype="{"" if graph.directed else "un"}directed" mode="static">\n'
    return [
        f"{head}{''.join(declared)}<nodes>\n".encode(),
        _lines('<node id="', ids, '" label="', label, '">', *cells["node"], "</node>\n"),
        b"</nodes>\n<edges>\n",
        _lines(*link, *cells["edge"], "</edge>\n"),
        b"</edges>\n</graph>\n</gexf>\n",
    ]


def _tables(graph: Graph, nodes: pd.DataFrame) -> tuple[pa.Array, list[pa.Array], pd.DataFrame, pd.DataFrame]:
    """The ids and the links' ends as text, and the attributes of the nodes and of the links."""
    names = display_names(plain_ids(graph.nodes, graph.bipartite))
    nodes = typed_table(nodes) if "label" in nodes else typed_table(nodes).assign(label=names)
    if graph.sides is not None:  # the two modes may share ids
        names = [f"{side}:{name}" for side, name in zip(graph.sides.tolist(), names, strict=True)]
    ids, (links, values) = _escaped(names), link_columns(graph)
    return ids, [ids.take(column) for column in links.T], nodes, pd.DataFrame(values, range(len(links)))


def _type(dtype: Any) -> str:
    return _TYPES.get(dtype.kind, "string")


def _escaped(texts: Any) -> pa.Array:
    cells = pa.array([printable(str(text)) for text in texts], pa.large_string())
    for character, entity in _ENTITIES.items():
        cells = pc.replace_substring(cells, character, entity)
    return cells


def _text(column: pd.Series) -> pa.Array:
    """Null for each gap."""
    if column.dtype.kind in "biufM":
        cells = pa.array(column, from_pandas=True).cast(pa.large_string())
        return pc.replace_substring(cells, ".000000", "") if column.dtype.kind == "M" else cells
    codes, values = pd.factorize(column)
    return _escaped(id_array(values).tolist()).take(pa.array(codes, mask=codes < 0))


def _cells(table: pd.DataFrame, opening: str, closing: str) -> list[pa.Array]:
    """Each column between its tags, and empty for a gap."""
    joined = (_joined(opening.format(at), _text(table[name]), closing) for at, name in enumerate(table))
    return [cells.fill_null("") for cells in joined]


def _joined(*parts: str | pa.Array) -> pa.Array:
    texts = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def _lines(*parts: str | pa.Array) -> Any:
    """The bytes of all rows, each joined from its parts."""
    lines = _joined(*parts)
    return memoryview(lines.buffers()[2] or b"")[: pc.sum(pc.binary_length(lines)).as_py() or 0]
