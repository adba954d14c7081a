import sys

import networkx
import numpy as np
import psutil
import pytest

import fastrel
from fastrel import _memory


@pytest.mark.parametrize(
    ("own", "folder", "files"),
    [
        (
            "0::/pod/job\n",
            "pod",
            {"memory.max": "5000", "memory.current": "3000", "memory.stat": "anon 9\ninactive_file 500\n"},
        ),
        (
            "3:memory:/hidden/by/the/container\n",
            "memory",
            {"memory.limit_in_bytes": "5000", "memory.usage_in_bytes": "2500"},
        ),
    ],
)
def test_a_container_limit_is_respected(tmp_path, monkeypatch, own, folder, files):
    (tmp_path / folder / "job").mkdir(parents=True)
    (tmp_path / folder / "job/memory.max").write_text("max\n")
    (tmp_path / "own").write_text(own)
    for name, content in files.items():
        (tmp_path / folder / name).write_text(content)
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_memory, "_OWN_CGROUPS", tmp_path / "own")
    _memory.require_memory(2500, "the job", "try less")
    with pytest.raises(ValueError, match=r"only 1\.5 kB"):
        _memory.require_memory(2500, "the job", "try less", beside=1000)
    with pytest.raises(ValueError, match=r"the job needs about 4\.0 kB .* only 2\.5 kB .*; try less"):
        _memory.require_memory(4000, "the job", "try less")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("kind", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_ulimit_is_respected(monkeypatch, kind, field):
    import resource

    used = getattr(psutil.Process().memory_info(), field)
    limits = {getattr(resource, kind): used + 10**8}
    monkeypatch.setattr(resource, "getrlimit", lambda which: (limits.get(which, resource.RLIM_INFINITY),))
    _memory.require_memory(10**7, "the job", "try less", beside=2 * 10**8)
    with pytest.raises(ValueError, match=r"200\.0 MB .* available under ulimit; try less"):
        _memory.require_memory(2 * 10**8, "the job", "try less")


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (lambda graph, _: fastrel.SBM().fit(graph), "this SBM fit"),
        (lambda graph, _: fastrel.LinkPredictor().fit(graph), "this LinkPredictor fit"),
        (lambda _, model: model.to_frame(), "sampling this SBM's posterior"),
        (lambda _, model: model.top_links(5), "ranking this graph's pairs"),
        (lambda *_: fastrel.Graph(np.zeros((10**6, 2), int)), "a graph of 1,000,000 rows"),
        (lambda *_: fastrel.read_graph("links.csv"), "links.csv: reading it"),
        (lambda *_: fastrel.read_graph("links.npy"), "links.npy: reading it"),
        (lambda *_: fastrel.read_graph("links.graphml"), "links.graphml: reading it"),
    ],
)
def test_a_job_that_cannot_fit_is_refused(tmp_path, monkeypatch, job, name):
    graph, _ = fastrel.datasets.planted_partition(300, 3)
    model = fastrel.SBM().fit(graph)
    monkeypatch.chdir(tmp_path)
    np.savetxt("links.csv", graph.links, "%d", ",", header="source,target", comments="")
    np.save("links.npy", graph.links)
    networkx.write_graphml(networkx.Graph(graph.links.tolist()), "links.graphml")
    monkeypatch.setattr(_memory, "_container_room", lambda: [20_000])
    with pytest.raises(ValueError, match=rf"{name} needs about .* 20\.0 kB .* container's limit; \w"):
        job(graph, model)
