"""Formats that give nodes and links attributes: GML, GraphML and GEXF."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np

from fastrel.graph.ids import NodeIndex, id_array
from fastrel.io.attributed import add_link_values, add_node_values, as_columns
from fastrel.io.cells import typed_ids
from fastrel.io.records import Options, Records
from fastrel.io.source import Source

Attributes = dict[str, Any]
# Source, target, whether it is directed, and its other attributes.
Link = tuple[Any, Any, bool, Attributes]

_PARSERS: dict[str, Callable[[str], Any]] = {"boolean": lambda text: text.strip().lower() in ("true", "1")}
_PARSERS |= dict.fromkeys(("int", "integer", "long"), int) | dict.fromkeys(("float", "double"), float)


def read_gml(source: Source, options: Options) -> Records:
    """Nodes go by their labels or names where those all differ, and else by their numbers."""
    import networkx

    text = source.text()
    if re.search(r'Creator "?Gephi', text[:1000]):  # which writes a value on each line, and quotes only some
        text = re.sub(r'(?m)^(\s*\w+ )(?![-+]?[\d.]+(?:E-?\d+)?$)([^"\[\]\n]+)$', r'\1"\2"', text)
    # NetworkX takes 1e-5 for the integer 1 and a key e, and refuses a repeated link unless it is declared.
    text = re.sub(r'("[^"]*")|(?<![\w.])(\d+)(?=[eE][-+]?\d)', lambda m: m[1] or f"{m[2]}.0", text)
    text = re.sub(r'("[^"]*")|\bgraph\s*\[', lambda m: m[1] or "graph [ multigraph 1 ", text)
    try:
        graph = networkx.parse_gml(text, label=None)
    except (networkx.NetworkXError, RecursionError, AttributeError, IndexError) as error:
        raise ValueError(f"it is not valid GML: {str(error)[:200]}") from None
    nodes = [attributes | {"id": node} for node, attributes in graph.nodes(data=True)]
    links = [
        (first, second, bool(data.pop("directed", graph.is_directed())), data)
        for first, second, data in graph.edges(data=True)
    ]
    return _records(nodes, links, ("label", "name"), options)


def read_graphml(source: Source, options: Options) -> Records:
    """Nested graphs are flattened, and a link's own `directed` overrides its graph's default."""
    keys, defaults = dict[Any, tuple[str, str]](), {"node": Attributes(), "edge": Attributes()}
    nodes, links, directed, n_graphs = [], [], [False], 0
    for event, tag, element in _xml_events(source, "graphml"):
        if event == "start":
            if tag == "graph":
                n_graphs += len(directed) == 1
                directed.append(element.get("edgedefault") == "directed")
            if tag == "hyperedge" or n_graphs > 1:
                raise ValueError("it has hyperedges or several graphs, but fastrel reads one graph of pairs")
        elif tag == "graph":
            directed.pop()
        elif tag == "key":
            key = element.get("id")
            keys[key] = element.get("attr.name") or key or "", element.get("attr.type", "")
            for kind, values in defaults.items():
                if element.get("for", "all") in (kind, "all"):
                    values |= _typed([(key, element.findtext("{*}default"))], keys)
        elif tag in defaults:
            cells = [(item.get("key"), item.text) for item in element]
            data = defaults[tag] | _typed(cells, keys) if cells else defaults[tag]
            if tag == "node":
                nodes.append(data | {"id": element.get("id")})
            else:
                is_arc = element.get("directed", str(directed[-1])).lower() in ("true", "1")
                links.append((element.get("source"), element.get("target"), is_arc, data))
            element.clear()
    counted = all(node["id"] == f"n{number}" for number, node in enumerate(nodes))  # as igraph writes them
    return _records(nodes, links, ("name",) if counted else (), options)


def read_gexf(source: Source, options: Options) -> Records:
    """A dynamic link is an event at the start of each of its weights, or of its spells."""
    keys: dict[str, dict[Any, tuple[str, str]]] = {"node": {}, "edge": {}}
    defaults = {"node": Attributes(), "edge": Attributes()}
    nodes, links, direction, owner = [], [], "undirected", "node"
    for event, tag, element in _xml_events(source, "gexf"):
        if event == "start":
            direction = element.get("defaultedgetype", direction) if tag == "graph" else direction
            owner = element.get("class", "") if tag == "attributes" else owner
        elif tag == "attribute" and owner in keys:
            key = element.get("id")
            keys[owner][key] = element.get("title") or key or "", element.get("type", "")
            defaults[owner] |= _typed([(key, element.findtext("{*}default"))], keys[owner])
        elif tag in keys:
            items = element.findall("*/{*}attvalue") if len(element) else []
            cells = [(item.get("for", item.get("id")), item.get("value")) for item in items]
            own = {name: element.get(name) for name in ("label", "weight", "kind") if name in element.attrib}
            data = defaults[tag] | own | _typed(cells, keys[tag])
            if tag == "node":
                nodes.append(data | {"id": element.get("id")})
            else:
                ends = (
                    element.get("source"),
                    element.get("target"),
                    element.get("type", direction) == "directed",
                )
                links += [(*ends, part) for part in _gexf_events(element, data, keys[tag])]
            element.clear()
    return _records(nodes, links, (), options)


def _gexf_events(edge: Element, data: Attributes, keys: dict[Any, tuple[str, str]]) -> list[Attributes]:
    if len(edge) == 0 and "start" not in edge.attrib and "timestamp" not in edge.attrib:
        return [data]

    def start(element: Element) -> Attributes:
        text = element.get("start") or element.get("timestamp")
        return {} if text is None else {"time": _parsed(text, "double")}

    timed = [item for item in edge.iterfind("*/{*}attvalue") if start(item) or item.get("end")]
    weights = [
        item for item in timed if keys.get(item.get("for"), (item.get("for", ""),))[0].lower() == "weight"
    ]
    if weights:
        others = {name: value for name, value in data.items() if name.lower() != "weight"}
        return [others | start(item) | {"weight": item.get("value")} for item in weights]
    spells = edge.findall("*/{*}spell") or [edge]
    shares = {name: float(data[name]) / len(spells) for name in data if name.lower() == "weight"}
    return [data | shares | start(spell) for spell in spells]


def _typed(cells: list[tuple[Any, str | None]], keys: dict[Any, tuple[str, str]]) -> Attributes:
    """Pairs of a key and its text, under the name and of the type that the key declares."""
    declared = ((*keys.get(key, (key, "")), text) for key, text in cells if key and text and text.strip())
    return {name: _parsed(text, kind) for name, kind, text in declared}


def _parsed(text: str, kind: str) -> Any:
    try:
        return _PARSERS.get(kind, str)(text)
    except ValueError:
        return text


def _xml_events(source: Source, root: str) -> Iterator[tuple[str, str, Element]]:
    """The starts and ends of the elements in the root's own namespace."""
    from defusedxml import DefusedXmlException, ElementTree

    namespace = None
    with source.open() as stream:
        try:
            for event, element in ElementTree.iterparse(stream, ("start", "end")):
                space, _, tag = element.tag.rpartition("}")
                if namespace is None and tag != root:
                    raise ValueError(f"its root element is <{tag}>, not <{root}>")
                namespace = space if namespace is None else namespace
                if space == namespace:
                    yield event, tag, element
        except DefusedXmlException:
            raise ValueError(
                "it declares XML entities, which are never expanded; remove its DOCTYPE"
            ) from None
        except (ParseError, LookupError) as error:
            raise ValueError(f"it is not valid XML: {error}") from None


def _records(
    nodes: list[Attributes], links: list[Link], namers: tuple[str, ...], options: Options
) -> Records:
    """The ids are `name_by`; or else the first of `namers` in which all nodes differ; or else the file's."""
    distinct = (key for key in namers if len({str(node.get(key, "")) for node in nodes} - {""}) == len(nodes))
    name_by = options.name_by or next(distinct, "id")
    for key in dict.fromkeys(("id", name_by)):
        if any(node.get(key) is None for node in nodes):
            raise ValueError(f"a node has no {key!r}")
        if repeated := NodeIndex(id_array(str(node[key]) for node in nodes)).repeated():
            raise ValueError(f"two nodes have the {key} {repeated[0]!r}")
    position = {node["id"]: number for number, node in enumerate(nodes)}
    try:
        ends = np.array([(position[link[0]], position[link[1]]) for link in links], dtype=int).reshape(-1, 2)
    except KeyError as error:
        raise ValueError(f"a link names the node {error.args[0]!r}, which is not declared") from None

    names = [str(node.pop(name_by)) for node in nodes]
    sided = all(name.startswith(f"{node.get('side')}:") for name, node in zip(names, nodes, strict=True))
    plain = [name[2:] for name in names] if sided and options.bipartite is not False else names  # as we write
    values = {key: column for key, column in as_columns(nodes).items() if key != "id" and column != plain}
    records = Records(
        typed_ids(plain), ends[:, 0], ends[:, 1], None, np.array([link[2] for link in links], bool)
    )
    add_link_values(records, as_columns([link[3] for link in links]), options)
    add_node_values(records, values, options)
    if not records.bipartite and NodeIndex(records.nodes).repeated():  # as 1 and 1.0 would be
        records.nodes = id_array(names)
    return records
