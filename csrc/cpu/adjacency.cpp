#include "cpu/adjacency.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace fastrel {
namespace {

// Edges in the order of one of their ends.
struct Sorted {
  int32_t *offsets, *rows, *others, *ids;

  void count(const int64_t* nodes, int64_t n_edges, int64_t n_nodes) const {
    std::fill_n(offsets, n_nodes + 1, 0);
    for (int64_t edge = 0; edge < n_edges; ++edge) ++offsets[nodes[edge] + 1];
    std::partial_sum(offsets, offsets + n_nodes + 1, offsets);
  }

  // Takes the edges in turn, and puts each in the next free place of its row.
  template <class Node, class Id>
  void fill(const AdjacencyArguments& a, const Node* edge_rows, const Node* edge_others, Id id_of) const {
    a.launch.poll();
    std::vector<int32_t> next(offsets, offsets + a.n_nodes);
    for (int64_t edge = 0; edge < a.n_edges; ++edge) {
      const int32_t place = next[size_t(edge_rows[edge])]++;
      rows[place] = int32_t(edge_rows[edge]), others[place] = int32_t(edge_others[edge]);
      ids[place] = id_of(edge);
    }
  }
};

}  // namespace

void adjacency_sort(const AdjacencyArguments& a) {
  const int64_t n = a.n_edges, *sources = a.edge_index, *targets = a.edge_index + n;
  const Sorted by_target{a.offsets, a.walks, a.walks + n, a.walks + 2 * n},
      by_source{a.offsets + a.n_nodes + 1, a.walks + 3 * n, a.walks + 4 * n, a.walks + 5 * n};
  by_target.count(targets, n, a.n_nodes);
  by_source.count(sources, n, a.n_nodes);
  // Each sort is stable, so the one before it orders the edges within a row.
  by_source.fill(a, sources, targets, [](int64_t edge) { return int32_t(edge); });
  by_target.fill(a, by_source.others, by_source.rows, [&](int64_t edge) { return by_source.ids[edge]; });
  for (int64_t step = 0; step < n; ++step) a.order[step] = a.reorder ? by_target.ids[step] : step;
  if (a.reorder) std::iota(by_target.ids, by_target.ids + n, 0);
  by_source.fill(a, by_target.others, by_target.rows, [&](int64_t edge) { return by_target.ids[edge]; });
}

}  // namespace fastrel
