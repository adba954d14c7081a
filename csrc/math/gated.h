// The edge-gated layer's arrays. For the edge from j to i, with N nodes, E edges and D channels:
//   h_i  = W u_i + Σ_j σ(e_ij) V u_j / (Σ_j σ(e_ij) + ε)      u'_i  = u_i  + relu(BN(h_i))
//   z_ij = A u_i + B u_j + C e_ij                             e'_ij = e_ij + relu(BN(z_ij))
// The caller applies W, V, A and B to the nodes. z either waits for its batch statistics in the array that
// will hold e', and the backward pass computes it again; or it is kept, in the one that will hold e's
// gradient.
#pragma once

#include "core/platform.h"

namespace fastrel {

// How the edge states are given, and who applies C to them.
enum class Mode {
  kNodesOnly,  // Nobody: there is no A, B, C or z, and R below is 1 instead of 2.
  kFused,      // The traversal.
  kUnfused,    // The caller. `products` arrives holding C e, and the backward pass leaves its gradient there.
  kAffine,     // The same, but `edges`, `products` and `grad_edges` have two rows: a state is the first plus
               // the edge's value times the second. Without `edge_values` they have the first alone.
};

constexpr int kPartSums = 8;

struct GatedArguments {
  Launch launch;
  int64_t n_nodes, n_edges, width;
  int node_part_bits, edge_part_bits;
  int mode;
  bool training, tf32;

  const int32_t* offsets;    // [2, N + 1]  each node's edges, by target and by source
  const int32_t* walks;      // [6, E]      by target: target, source, edge; by source: source, target, edge
  const float* nodes;        // [N, D]
  const float* edges;        // [E, D]
  const float* edge_values;  // [E], or null
  const float* edge_weight;  // [D, D]      C
  const float* norm_weight;  // [R, D]      the nodes' batch norm, then the edges'
  const float* norm_bias;    // [R, D]
  const float* projected;    // [N, 2R, D]  W u, V u, A u, B u
  float* means;              // [N, 2, D]   the gated mean, and 1 / (Σ σ + ε)
  float* statistics;         // [R, 3, D]   mean, unbiased variance, 1 / standard deviation
  float* products;   // [E, D]      C e, then z, unless affine. It may be `new_edges`; backward, if fused, it
                     // is `grad_edges`.
  float* part_sums;  // [parts, 8, D]  scratch: two sums of a split row, and two `ColumnSums`

  // Forward only.
  const float* running;  // [R, 2, D]  mean and variance, for evaluation
  float* new_nodes;      // [N, D]
  float* new_edges;      // [E, D]

  // Backward only.
  bool kept_sums;  // `products` arrives holding z.
  const float* grad_new_nodes;
  const float* grad_new_edges;
  float* grad_messages;   // [N, D]         scratch: the gradient of Σ σ V u
  float* row_sums;        // [N, 2, D]      scratch
  float* outer_sums;      // [parts, D, D]  scratch, if fused: each part's share of C's gradient
  float* grad_projected;  // may be `projected`, unless the mode is affine
  float* grad_edges;
  float* grad_edge_weight;
  float* grad_norm_weight;
  float* grad_norm_bias;

  FASTREL_INLINE bool update_edges() const { return Mode(mode) != Mode::kNodesOnly; }
  FASTREL_INLINE Parts node_parts() const { return {n_nodes, node_part_bits}; }
  FASTREL_INLINE Parts edge_parts() const { return {n_edges, edge_part_bits}; }

  // Views of arrays laid out as [rows, D], as `means` and as `projected`.
  template <class T>
  FASTREL_INLINE RowView<T> rows(T* array) const {
    return {array, width};
  }
  template <class T>
  FASTREL_INLINE RowView<T> pair(T* array, int which) const {
    return {array + which * width, 2 * width};
  }
  template <class T>
  FASTREL_INLINE RowView<T> projection(T* array, int which) const {
    return {array + which * width, n_projections() * width};
  }
  FASTREL_INLINE RowView<float> part_sum(int which) const {
    return {part_sums + which * width, kPartSums * width};
  }
  FASTREL_INLINE int n_projections() const { return update_edges() ? 4 : 2; }
};

enum Projection { kW, kV, kA, kB };
enum NormIndex { kNodeNorm, kEdgeNorm };

void gated_forward(const GatedArguments& arguments);
void gated_backward(const GatedArguments& arguments);

}  // namespace fastrel
