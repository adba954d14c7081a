"""Reading and building graphs, beside the least work that a peer does for the same rows."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import scipy.sparse as sp

import fastrel
from bench.inputs import files, people, random_rows
from fastrel import datasets

SIZES = [1_000_000, pytest.param(10_000_000, marks=pytest.mark.large)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("edges")


def parse_and_encode(path):
    table = pyarrow.csv.read_csv(path) if path.suffix == ".csv" else pyarrow.parquet.read_table(path)
    return pa.chunked_array(table["source"].chunks + table["target"].chunks).dictionary_encode()


@pytest.mark.parametrize("reader", ["fastrel", "pyarrow"])
@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("kind", ["integers", "weighted", "scattered", "names", "parquet"])
def test_read(measure, folder, reader, kind, n_rows):
    """The peer only parses the file and encodes its ids. fastrel also sorts the ids and merges the links."""
    read = partial(
        fastrel.read_graph if reader == "fastrel" else parse_and_encode, **files(kind, n_rows, folder)
    )
    measure(f"{kind}, {n_rows:,} rows", reader, read, peer=reader != "fastrel", memory=0, warmup=0)


@pytest.mark.parametrize("n_rows", [100_000, pytest.param(1_000_000, marks=pytest.mark.large)])
@pytest.mark.parametrize(
    "kind", ["dated", "features", "people", "npy", "npz", "mtx", "metis", "net", "gml", "graphml", "gexf"]
)
def test_read_other_formats(measure, folder, kind, n_rows):
    """The last four get a twentieth of the rows."""
    measure(kind, f"{n_rows:,} rows", partial(fastrel.read_graph, **files(kind, n_rows, folder)), warmup=0)


@pytest.mark.parametrize("holder", ["Arrow", "CSV"])
@pytest.mark.parametrize("n_rows", [100_000, pytest.param(1_000_000, marks=pytest.mark.large)])
@pytest.mark.filterwarnings("ignore::fastrel.Notice")
def test_encode_people(measure, folder, holder, n_rows):
    """Ten columns of numbers, flags, dates, categories and free text, with gaps."""
    table = pa.table(people(n_rows))
    if holder == "CSV":
        pyarrow.csv.write_csv(table, table := folder / "people.csv")
    measure(
        f"{n_rows:,} rows", holder, partial(fastrel.as_graph, [(0, 1)], features=table), rounds=1, warmup=0
    )


def merge_with_scipy(edges):
    return sp.csr_array((np.ones(len(edges)), (np.minimum(*edges.T), np.maximum(*edges.T))))


@pytest.mark.parametrize("build", [fastrel.Graph, merge_with_scipy], ids=["fastrel", "scipy"])
@pytest.mark.parametrize("n_rows", SIZES)
def test_build(benchmark, build, n_rows):
    benchmark.group = f"build from {n_rows:,} rows"
    benchmark.pedantic(build, (random_rows(n_rows).T.copy(),), rounds=3)


@pytest.mark.parametrize("name", ["planted_partition", "chinese_restaurant", "mixed_membership"])
@pytest.mark.parametrize("n_links", SIZES)
def test_generate(benchmark, name, n_links):
    benchmark.group = f"generate {n_links:,} links"
    benchmark.pedantic(getattr(datasets, name), (n_links // 10,), {"mean_degree": 20}, rounds=3)
