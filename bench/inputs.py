"""Generated graphs and files of any size, in the shapes that stress different parts of a job."""

from functools import lru_cache

import networkx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import scipy.io
import scipy.sparse as sp

from fastrel import Graph
from fastrel.datasets import mixed_membership, planted_partition

SHAPES = "plain", "sparse", "small groups", "hubs", "directed", "counts", "real weights", "features"
TABLES = "integers", "weighted", "scattered", "names", "dated", "features", "people"
WRITERS = {
    "net": networkx.write_pajek,
    "gml": networkx.write_gml,
    "graphml": networkx.write_graphml,
    "gexf": networkx.write_gexf,
}
FILES = *TABLES, "parquet", "npy", "npz", "mtx", "metis", *WRITERS


@lru_cache(2)
def graph(shape, n_links):
    """Mean degree 20 and 50 groups, unless the shape says otherwise."""
    n_nodes, rng = n_links // 10, np.random.default_rng(1)
    if shape == "sparse":
        return planted_partition(n_links // 2, 20, mean_degree=4, mixing=0.1, random_state=1)[0]
    if shape == "small groups":
        return planted_partition(n_nodes, n_nodes // 40, random_state=1)[0]
    if shape == "hubs":
        return mixed_membership(n_nodes, 30, degree_spread=1.2, random_state=1)[0]
    plain = planted_partition(n_nodes, 50, n_features=32 * (shape == "features"), random_state=1)[0]
    if shape == "directed":
        return Graph(rng.permuted(plain.links, axis=1), directed=True)
    if shape == "counts":
        return Graph(plain.links, weights=1 + rng.poisson(0.02, plain.n_edges))
    return Graph(plain.links, weights=rng.random(plain.n_edges)) if shape == "real weights" else plain


def random_rows(n_rows):
    """2×n_rows ends among a tenth as many nodes."""
    return np.random.default_rng(0).integers(n_rows // 10, size=(2, n_rows))


def people(n_rows):
    """Arrow columns of an id and ten mixed features, each with a twentieth of its cells empty."""
    rng = np.random.default_rng(2)

    def words(stem, n_words):
        return pa.array([f"{stem}{word}" for word in range(n_words)]).take(rng.zipf(1.3, n_rows) % n_words)

    columns = {
        "age": rng.integers(18, 70, n_rows),
        "year": rng.integers(1990, 2020, n_rows),
        "pay": rng.lognormal(10, size=n_rows).round(2),
        "score": rng.normal(size=n_rows).round(3),
        "manager": rng.random(n_rows) < 0.1,
        "joined": np.datetime64("2000-01-01") + rng.integers(9000, size=n_rows),
        "gender": words("gender ", 3),
        "department": words("department ", 20),
        "city": words("city ", 2000),
        "bio": pc.binary_join_element_wise(*(words("word", 5000) for _ in range(6)), " "),
    }
    gapped = {name: pc.if_else(rng.random(n_rows) < 0.05, None, cells) for name, cells in columns.items()}
    return {"id": np.arange(n_rows)} | gapped


def files(kind, n_rows, folder):
    """The arguments of `read_graph` for random rows, which are written unless `folder` has them.

    The formats that are parsed in Python are meant for small graphs, and get a twentieth of the rows.
    """
    path = folder / f"{kind}-{n_rows}.{'csv' if kind in TABLES else kind}"
    if not path.exists():
        write(kind, random_rows(n_rows // 20 if kind in WRITERS else n_rows), path)
    return (
        files("integers", n_rows, folder) | {"features": path}
        if kind in ("features", "people")
        else {"path": path}
    )


def write(kind, ends, path):
    n_nodes, rng = ends.max() + 1, np.random.default_rng(1)
    if kind in WRITERS:
        return WRITERS[kind](networkx.Graph(ends.T.tolist()), path)
    if kind == "metis":
        matrix = Graph(ends.T).adjacency()
        lines = (" ".join(map(str, row)) for row in np.split(matrix.indices + 1, matrix.indptr[1:-1]))
        return path.write_text("\n".join([f"{matrix.shape[0]} {matrix.nnz // 2}", *lines]))
    if kind == "npy":
        return np.save(path, ends.T.copy())
    if kind == "npz":
        return np.savez(path, n_nodes=n_nodes, edges=ends.T)
    if kind == "mtx":
        return scipy.io.mmwrite(path, sp.coo_array((np.ones(ends.shape[1]), ends)), field="pattern")
    columns = {"source": ends[0], "target": ends[1]}
    if kind == "parquet":
        return pyarrow.parquet.write_table(pa.table(columns), path)
    if kind == "weighted":
        columns["weight"] = rng.random(ends.shape[1]).round(3)
    if kind in ("names", "scattered"):
        ids = (
            [f"user{node}" for node in range(n_nodes)]
            if kind == "names"
            else rng.integers(10**12, size=n_nodes)
        )
        columns = {name: pa.array(ids).take(column) for name, column in columns.items()}
    if kind == "dated":
        columns["date"] = np.datetime64("2020-01-01", "s") + rng.integers(10**8, size=ends.shape[1])
    if kind == "people":
        columns = people(n_nodes)
    if kind == "features":
        columns = {"id": np.arange(n_nodes)} | {f"x{at}": rng.random(n_nodes).round(3) for at in range(32)}
    return pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))
