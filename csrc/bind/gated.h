#pragma once

#include "bind/fields.h"
#include "math/gated.h"

namespace fastrel {

inline void read_gated(const Fields& fields, GatedArguments& arguments) {
  FASTREL_FIELD(n_nodes);
  FASTREL_FIELD(n_edges);
  FASTREL_FIELD(width);
  FASTREL_FIELD(node_part_bits);
  FASTREL_FIELD(edge_part_bits);
  FASTREL_FIELD(training);
  FASTREL_FIELD(mode);
  FASTREL_FIELD(tf32);
  FASTREL_FIELD(offsets);
  FASTREL_FIELD(walks);
  FASTREL_FIELD(nodes);
  FASTREL_FIELD(edges);
  FASTREL_FIELD(edge_values);
  FASTREL_FIELD(edge_weight);
  FASTREL_FIELD(norm_weight);
  FASTREL_FIELD(norm_bias);
  FASTREL_FIELD(projected);
  FASTREL_FIELD(means);
  FASTREL_FIELD(statistics);
  FASTREL_FIELD(products);
  FASTREL_FIELD(part_sums);
}

inline void read_gated_forward(const Fields& fields, GatedArguments& arguments) {
  read_gated(fields, arguments);
  FASTREL_FIELD(running);
  FASTREL_FIELD(new_nodes);
  FASTREL_FIELD(new_edges);
}

inline void read_gated_backward(const Fields& fields, GatedArguments& arguments) {
  read_gated(fields, arguments);
  FASTREL_FIELD(kept_sums);
  FASTREL_FIELD(grad_new_nodes);
  FASTREL_FIELD(grad_new_edges);
  FASTREL_FIELD(grad_messages);
  FASTREL_FIELD(row_sums);
  FASTREL_FIELD(outer_sums);
  FASTREL_FIELD(grad_projected);
  FASTREL_FIELD(grad_edges);
  FASTREL_FIELD(grad_edge_weight);
  FASTREL_FIELD(grad_norm_weight);
  FASTREL_FIELD(grad_norm_bias);
}

inline void bind_gated(py::module_& module) {
  define_kernel(module, "gated_forward", gated_forward, read_gated_forward);
  define_kernel(module, "gated_backward", gated_backward, read_gated_backward);
}

}  // namespace fastrel
