"""One chain, with its nodes spread over the ranks."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
import torch.distributed as dist

import fastrel
from fastrel import MMDCB, MMSB, SBM, Graph, metrics
from fastrel._backends.dispatch import find_backend
from fastrel.distributed import fit_sharded, kernel, rows, start
from fastrel.distributed.group import GroupRanks
from tests.distributed.on_ranks import GRAPH, assert_same_model, assert_same_rows
from tests.odd_graphs import ODD_GRAPHS


def own_part(links, group):
    return links[dist.get_rank(group) :: dist.get_world_size(group)]


def assert_equals_one_process(model, graph, group, part=None):
    shard = fit_sharded(model, graph if part is None else None, part=part, group=group)
    gathered, nodes = shard.gather(), np.concatenate(GroupRanks(group).gather(shard.nodes_))
    alone = None if dist.get_rank(group) else (model.fit(graph), model.to_frame())  # once, for all ranks
    expected, frame = GroupRanks(group).gather(alone)[0]
    assert sorted(graph.positions(nodes)) == list(range(graph.n_nodes))
    assert_same_rows(shard, expected)
    assert (gathered is None) == (dist.get_rank(group) > 0)
    if gathered is not None:
        assert_same_model(gathered, expected)
        assert np.array_equal(gathered.graph_.links, graph.links)
    held = graph.positions(shard.nodes_)
    frame = frame.iloc[held].reset_index(drop=True)
    pd.testing.assert_frame_equal(shard.to_frame(), frame, check_dtype=False)
    np.testing.assert_allclose(shard.strengths_, expected._mean("strengths")[0], atol=1e-3)
    np.testing.assert_allclose(shard.degree_corrections_, expected._mean("corrections")[held], atol=1e-3)
    return shard


def check_a_sharded_chain_equals_that_of_one_process(group, folder):
    """Over three folds that the ranks' shares cut, with hubs, and in many chunks."""
    graph = fastrel.datasets.planted_partition(9000, 20, mean_degree=6, mixing=0.1)[0]
    graph = Graph(np.vstack([graph.edges, [(17, other) for other in range(0, 9000, 9)]]))
    with patch.object(kernel, "_CHUNK_FLOATS", 1 << 18), patch.object(rows, "ENTRIES_AT_A_TIME", 5000):
        for model in MMDCB(20, n_sweeps=6), MMSB(20, n_sweeps=4):
            shard = assert_equals_one_process(model, graph, group)
            assert len(shard.nodes_) == pytest.approx(9000 / dist.get_world_size(group), rel=0.1)


def check_every_sampler_and_the_automatic_choices(group, folder):
    for model in MMDCB(), MMSB(4, sampler="sgrld", n_sweeps=3), MMDCB(300, sampler="sgld", n_sweeps=2):
        assert_equals_one_process(model, GRAPH, group)


def check_tiny_components_stay_out_of_the_chain(group, folder):
    tiny = 400 + np.array([(0, 1), (2, 3), (3, 4), (2, 4), (5, 6), (6, 7), (7, 8)])
    edges = np.random.default_rng(0).permutation(409)[np.r_[GRAPH.edges, tiny]]
    shard = assert_equals_one_process(MMDCB(n_sweeps=2), Graph(edges), group, own_part(edges, group))
    assert shard.n_groups_ == shard._model.n_groups + 3


def check_sparse_rows(group, folder):
    graph = fastrel.datasets.planted_partition(3000, 150, mean_degree=8, mixing=0.1)[0]
    for model in MMDCB(150, n_sweeps=8), MMSB(200, n_sweeps=4):
        assert_equals_one_process(model, graph, group)
    assert_equals_one_process(MMDCB(130, n_sweeps=8), GRAPH, group)  # with several windows, and empty ranks


def check_every_back_end(group, folder):
    for name in filter(find_backend, ("numba", "cpp-avx2", "cpp-baseline", "cuda-host")):
        with fastrel.use_backend(name):
            assert_same_rows(fit_sharded(model := MMDCB(4, n_sweeps=2), GRAPH, group=group), model.fit(GRAPH))


@contextmanager
def tensors_as_on_a_gpu():
    """The CUDA code on host threads, on torch tensors that must be copied to be read."""
    card = SimpleNamespace(family="cuda", device_type="cuda", run=find_backend("cuda-host").run)
    with (
        patch("fastrel.ops.pairs.backend_for", lambda _: card),
        patch("fastrel.ops.pairs.free_gpu_bytes", lambda _: 1e9),
        patch.object(torch.Tensor, "cpu", torch.Tensor.clone),
        patch.object(kernel, "_GPU_CHUNK_FLOATS", 1 << 15),
    ):
        yield


def check_the_path_through_a_gpus_memory(group, folder):
    if find_backend("cuda-host"):
        with tensors_as_on_a_gpu():
            model = MMDCB(4, n_sweeps=2, device="cpu")
            assert_same_rows(fit_sharded(model, GRAPH, group=group), model.fit(GRAPH))


def check_odd_graphs(group, folder):
    for graph in ODD_GRAPHS.values():
        assert_equals_one_process(MMDCB(n_sweeps=1), graph, group)
    pairs = np.random.default_rng(0).integers(2000, size=(8000, 2))
    assert_equals_one_process(MMDCB(40, n_sweeps=2), Graph(pairs, bipartite=True), group)


def check_parts_may_be_cut_in_any_way(group, folder):
    rank, model, edges = dist.get_rank(group), MMDCB(4, n_sweeps=1), 1000 * GRAPH.edges - 5
    overlapping = [edges[:1000], edges[700:, ::-1], edges[:0]][rank]
    assert_equals_one_process(model, Graph(edges), group, overlapping)
    names = pd.DataFrame(edges, columns=["source", "target"]).map("node {}".format)
    own_part(names, group).to_csv(path := folder / f"{rank}.csv", index=False)
    assert_equals_one_process(model, Graph(names), group, path)
    assert_equals_one_process(
        model, Graph(edges, bipartite=True), group, Graph(own_part(edges, group), bipartite=True)
    )


def check_a_large_graph_starts_without_being_gathered(group, folder):
    graph, truth = fastrel.datasets.planted_partition(1500, 6, mixing=0.2)
    model, (alone, _) = MMDCB(n_sweeps=2), dist.new_subgroups(1)
    with (
        patch.object(start, "MOST_GATHERED", 5000),
        patch.object(start, "whole_matrix", side_effect=start.whole_matrix) as gathering,
    ):
        shard = fit_sharded(model, part=own_part(graph.edges, group), group=group)
        expected = fit_sharded(model, part=graph, group=alone).gather()
    assert max(call.args[0].nnz for call in gathering.call_args_list) < graph.n_edges
    assert_same_rows(shard, expected)
    assert np.array_equal(shard.to_frame()["membership"], shard.memberships_.max(axis=1))
    assert metrics.nmi(truth, expected.labels_) > 0.98


def check_bad_input_is_refused(group, folder):
    rank = dist.get_rank(group)
    for model, given, error, cause in [
        (SBM(), {"graph": GRAPH}, TypeError, "can be sharded"),
        (MMSB(assortative=False), {"graph": GRAPH}, TypeError, "can be sharded"),
        (MMDCB(sampler="rld"), {"graph": GRAPH}, ValueError, "takes the samplers"),
        (MMDCB(n_chains=2), {"graph": GRAPH}, ValueError, "n_chains must be 1"),
        (MMDCB(), {}, TypeError, "either the whole graph"),
        (MMDCB(), {"part" if rank else "graph": GRAPH}, ValueError, "the ranks differ in the call"),
        (MMDCB(), {"part": []}, ValueError, "no nodes"),
        (MMDCB(5), {"part": [(rank, rank + 1)]}, ValueError, "only 4 nodes"),
        (MMDCB(), {"part": [(1, 2) if rank else ("1", "a")]}, ValueError, "only integer ids"),
    ]:
        with pytest.raises(error, match=cause):
            fit_sharded(model, **given, group=group)


ON_TWO = [check_a_sharded_chain_equals_that_of_one_process]
