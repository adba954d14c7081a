"""Formats that number their nodes: Matrix Market, METIS, Pajek and our .npz layout."""

import io
import re

import numpy as np
import scipy
import scipy.sparse as sp

from fastrel.graph.ids import with_side
from fastrel.graph.values import checked_csr
from fastrel.io.cells import typed_ids
from fastrel.io.records import Options, Records, check_positions, matrix_records
from fastrel.io.source import Source


def read_npz(source: Source, options: Options) -> Records:
    """`n_nodes`, `edges` and optionally the CSR parts `x_data`, `x_indices`, `x_indptr` and `x_shape`.

    `directed`, and `weights`, `times` and `layers` with one value for each row of `edges`, may be there too.
    """
    with source.open() as stream, np.load(stream, allow_pickle=False) as arrays:
        source.require_memory(3.4 * sum(member.file_size for member in arrays.zip.infolist()))
        try:
            n_nodes, edges = int(arrays["n_nodes"]), arrays["edges"]
            values = {name: arrays[name] for name in ("weights", "times", "layers") if name in arrays}
            features, directed = None, bool(arrays.get("directed", False))
            if "x_data" in arrays:
                parts = arrays["x_data"], arrays["x_indices"], arrays["x_indptr"]
                features = checked_csr(sp.csr_array(parts, shape=tuple(arrays["x_shape"])), "x")
        except KeyError as error:
            raise ValueError(
                f"{error.args[0]}; a graph needs n_nodes and edges, not {arrays.files}"
            ) from None
        except MemoryError:
            raise ValueError("it declares an array that is larger than the memory") from None
    source.allow_nodes(n_nodes)
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise ValueError(f"edges must be M×2 integers, not {edges.dtype} of shape {edges.shape}")
    sources, targets = check_positions(
        edges if edges.dtype == np.int32 else edges.astype(np.int64, copy=False), n_nodes, 0
    ).T
    return Records(np.arange(n_nodes), sources, targets, directed=directed, features=features, **values)


def read_matrix_market(source: Source, options: Options) -> Records:
    """Ids count from 1, as in the file. A matrix that is not square is a bipartite graph."""
    banner, _, body = source.text().lstrip().partition("\n")
    words = banner.lstrip("% ").lower().split()
    if len(words) < 5 or words[:2] != ["matrixmarket", "matrix"]:
        raise ValueError("it lacks the Matrix Market banner; for a plain edge list, pass format='table'")
    storage, field, symmetry = words[2:5]
    if field == "complex" or symmetry not in ("general", "symmetric"):
        raise ValueError(f"a {field} {symmetry} matrix is not a graph: a link has one real weight")
    # Read as general, the entries come as listed. Read as real, SciPy does not cut 1.5 down to 1.
    listed = storage == "coordinate"
    symmetry_read = "general" if listed and not options.bipartite else symmetry
    banner = f"{storage} {'pattern' if field == 'pattern' else 'real'} {symmetry_read}"
    data = f"%%MatrixMarket matrix {banner}\n{body}".encode()
    n_rows, n_columns, n_entries = scipy.io.mminfo(io.BytesIO(data))[:3]
    bipartite = options.bipartite or n_rows != n_columns
    source.allow_nodes(8 * (n_rows + n_columns) if bipartite else n_rows)  # ids with sides are larger
    if max(n_entries, 0 if listed else n_rows * n_columns) > len(data):
        raise ValueError(f"it declares {n_entries:,} entries, but is too short to hold them")
    entries = sp.coo_array(scipy.io.mmread(io.BytesIO(data)))
    entries.eliminate_zeros()

    nodes = np.arange(1, n_rows + 1)
    weights = None if field == "pattern" else entries.data
    if bipartite:
        matrix = entries.tocsr()
        return matrix_records(
            matrix.sign() if weights is None else matrix, nodes, np.arange(1, n_columns + 1)
        )
    if symmetry == "symmetric" and listed:
        return Records(nodes, entries.row, entries.col, weights, half_matrix=True)
    matrix = entries.tocsr()
    return matrix_records(matrix.sign() if weights is None else matrix, nodes)


def read_metis(source: Source, options: Options) -> Records:
    """Line i lists the neighbours of node i, from 1; an empty line is a node without links."""
    lines = [line for line in source.text().lstrip().splitlines() if not line.lstrip().startswith("%")]
    hint = "for a plain edge list, pass format='table'"
    header = re.fullmatch(r"\s*(\d+)\s+(\d+)(?:\s+0*([01]{1,3})(?:\s+(\d+))?)?\s*", lines[0] if lines else "")
    if not header:
        raise ValueError(f"it does not start as METIS does, with the counts of nodes and links; {hint}")
    n_nodes, n_links = int(header[1]), int(header[2])
    source.allow_nodes(n_nodes)
    has_size, has_node_weights, has_weights = (flag == "1" for flag in (header[3] or "").zfill(3))
    skipped = has_size + has_node_weights * int(header[4] or 1)
    rows = [line.split()[skipped:] for line in lines[1:]]
    step = 1 + has_weights
    counts = np.array([len(row) for row in rows[:n_nodes]], dtype=int)
    if any(rows[n_nodes:]) or (counts % step).any() or counts.sum() != 2 * step * n_links:
        raise ValueError(
            f"its METIS header declares {n_nodes:,} nodes and {n_links:,} links, unlike its lines; {hint}"
        )
    cells = [cell for row in rows for cell in row]
    targets = check_positions(np.array(cells[::step], dtype=np.int64), n_nodes, 1)
    weights = np.array(cells[1::2], dtype=np.float64) if has_weights else None
    return Records(
        np.arange(1, n_nodes + 1), np.repeat(np.arange(len(counts)), counts // step), targets, weights
    )


def read_pajek(source: Source, options: Options) -> Records:
    """Every section of links that Pajek defines. NetworkX would take an *Edgeslist for arcs with weights."""
    network = _PajekNetwork(source)
    for number, line in enumerate(source.text().split("\n"), 1):
        words = re.findall(r'"[^"]*"|\S+', line)
        try:
            if words and not words[0].startswith(("%", "#")):
                network.read(words)
        except (ValueError, IndexError) as error:
            cause = error if isinstance(error, ValueError) else "it is too short"
            raise ValueError(f"line {number}, {line.strip()[:60]!r}: {cause}") from None
    return network.records(options.name_by)


class _PajekNetwork:
    _LINK_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
    _DATA_SECTIONS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")

    def __init__(self, source: Source) -> None:
        self.source = source
        self.section = ""
        self.n_nodes = self.n_first_mode = self.n_cells = 0
        self.labels: dict[int, str] = {}
        self.links: list[tuple[int, int, float, bool]] = []
        self.kinds: set[str] = set()
        self.layer, self.layers = "1", list[str]()

    def read(self, words: list[str]) -> None:
        if words[0].startswith("*"):
            self._open_section(words[0].lower(), words[1:])
        elif self.section == "*vertices":
            self.labels[int(words[0])] = words[1].strip('"') if len(words) > 1 else ""
        elif self.section in self._LINK_SECTIONS:
            self.kinds.add(self.section)
            layer = words.pop(0)[:-1] if words[0].endswith(":") else self.layer  # the number of a relation
            self._read_links(words)
            self.layers += [layer] * (len(self.links) - len(self.layers))

    def _open_section(self, name: str, arguments: list[str]) -> None:
        if name == "*vertices" and self.section in self._DATA_SECTIONS:
            return  # the length of that section, not more nodes
        if name in ("*network", "*vertices") and self.n_nodes:
            raise ValueError("a second network begins; keep one in each file")
        if name == "*vertices":
            self.n_nodes, self.n_first_mode = int(arguments[0]), int(arguments[1]) if arguments[1:] else 0
            self.source.allow_nodes(self.n_nodes * (8 if self.n_first_mode else 1))
        elif name not in ("*network", *self._LINK_SECTIONS, *self._DATA_SECTIONS):
            raise ValueError("this is not a Pajek section that fastrel reads")
        self.section, self.n_cells = name, 0
        self.layer = arguments[-1].strip(':"') if "".join(arguments).startswith(":") else "1"

    def _read_links(self, words: list[str]) -> None:
        arcs = self.section.startswith("*arcs")
        if self.section == "*matrix":  # its rows may wrap, and in two modes its columns are the second mode
            for value in map(float, words):
                row, column = divmod(self.n_cells, max(self.n_nodes - self.n_first_mode, 1))
                self.n_cells += 1
                if value:
                    self.links.append((row + 1, self.n_first_mode + column + 1, value, not self.n_first_mode))
        elif self.section.endswith("list"):
            self.links += [(abs(int(words[0])), abs(int(word)), 1, arcs) for word in words[1:]]
        else:
            weighted = len(words) > 2 and words[2][0] in "+-.0123456789"  # or else a drawing parameter
            self.links.append((int(words[0]), int(words[1]), float(words[2]) if weighted else 1, arcs))

    def records(self, name_by: str | None) -> Records:
        check_positions(np.array(list(self.labels)), self.n_nodes, 1)
        nodes = np.arange(1, self.n_nodes + 1)
        if name_by != "id" and len(set(self.labels.values()) - {""}) == self.n_nodes:
            nodes = typed_ids([self.labels[node] for node in nodes.tolist()])
        elif name_by not in (None, "id"):
            raise ValueError(f"name_by={name_by!r} needs a different label on every node")
        if self.n_first_mode:
            first, second = np.split(nodes, [self.n_first_mode])
            nodes = np.concatenate([with_side(0, first), with_side(1, second)])
        links = np.array(self.links, dtype=np.float64).reshape(-1, 4)
        sources, targets = check_positions(links[:, :2].astype(np.int64), self.n_nodes, 1).T
        layers = self.layers if len(set(self.layers)) > 1 else None
        if self.kinds == {"*matrix"} and not self.n_first_mode and not layers:
            return matrix_records(sp.csr_array((links[:, 2], (sources, targets)), (self.n_nodes,) * 2), nodes)
        weights = None if (links[:, 2] == 1).all() else links[:, 2]
        return Records(
            nodes, sources, targets, weights, links[:, 3] == 1, self.n_first_mode > 0, layers=layers
        )
