#pragma once

#include "bind/fields.h"
#include "cpu/adjacency.h"

namespace fastrel {

inline void read_adjacency(const Fields& fields, AdjacencyArguments& arguments) {
  FASTREL_FIELD(n_nodes);
  FASTREL_FIELD(n_edges);
  FASTREL_FIELD(reorder);
  FASTREL_FIELD(edge_index);
  FASTREL_FIELD(offsets);
  FASTREL_FIELD(walks);
  FASTREL_FIELD(order);
}

inline void bind_adjacency(py::module_& module) {
  define_kernel(module, "adjacency_sort", adjacency_sort, read_adjacency);
}

}  // namespace fastrel
