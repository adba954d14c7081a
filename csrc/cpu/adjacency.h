// The index arrays that the gated layer walks, by counting sorts. math/gated.h gives their layout.
#pragma once

#include "core/platform.h"

namespace fastrel {

struct AdjacencyArguments {
  Launch launch;
  int64_t n_nodes, n_edges;
  bool reorder;               // Edges are numbered by their place in the walk by target, or else as given.
  const int64_t* edge_index;  // [2, E]  source, target
  int32_t* offsets;           // [2, N + 1]
  int32_t* walks;             // [6, E]
  int64_t* order;             // [E]     for each edge's number, its column in `edge_index`
};

void adjacency_sort(const AdjacencyArguments& arguments);

}  // namespace fastrel
