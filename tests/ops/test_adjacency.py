import pytest
import torch

from fastrel import Graph
from fastrel.ops import Adjacency
from fastrel.ops.adjacency import _sort, _sort_with_torch
from tests.compare import assert_identical


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64])
def test_edge_states_follow_the_order(dtype):
    edge_index = torch.randint(300, (2, 900), generator=torch.Generator().manual_seed(0), dtype=dtype)
    adjacency = Adjacency(edge_index, 305)
    assert torch.equal(adjacency.edge_index, edge_index[:, adjacency.order].long())
    assert sorted(adjacency.order.tolist()) == list(range(900))
    assert torch.equal(Adjacency(edge_index.flip(1), 305).edge_index, adjacency.edge_index)


def test_edge_states_can_keep_the_given_order():
    edge_index = torch.randint(30, (2, 90), generator=torch.Generator().manual_seed(0))
    adjacency = Adjacency(edge_index, 30, reorder=False)
    assert_identical([adjacency.edge_index, adjacency.order], [edge_index, torch.arange(90)])


@pytest.mark.parametrize("reorder", [True, False])
@pytest.mark.parametrize("n_edges", [0, 900])
def test_counting_sorts_agree_with_torch(reorder, n_edges):
    edge_index = torch.randint(1, 25, (2, n_edges), generator=torch.Generator().manual_seed(0))
    assert_identical(_sort(edge_index, 30, reorder), _sort_with_torch(edge_index, 30, reorder))


@pytest.mark.parametrize(
    ("edge_index", "n_nodes", "error", "message"),
    [
        ([[0], [3]], 3, ValueError, "node 3"),
        ([[-1], [0]], 3, ValueError, "node -1"),
        ([[0, 1], [1, 2], [2, 0]], 3, ValueError, r"\(2, E\)"),
        ([[0.0], [1.0]], 3, TypeError, "integers"),
        ([[0], [1]], 2**31, ValueError, "numbers of nodes"),
        ([[0], [1]], 2.5, TypeError, "integer"),
    ],
)
def test_bad_input_is_named(edge_index, n_nodes, error, message):
    with pytest.raises(error, match=message):
        Adjacency(torch.tensor(edge_index), n_nodes)


@pytest.mark.filterwarnings("error")
def test_a_graphs_own_links_are_taken_either_way_round():
    links = Graph([(0, 1), (1, 2)]).links.T
    assert Adjacency(links, 3).edge_index.tolist() == [[0, 1], [1, 2]]
    assert Adjacency(links[::-1], 3).edge_index.tolist() == [[1, 2], [0, 1]]
