// The layer's passes over independent rows, in the form of those in math/gated_edges.h.
#pragma once

#include "math/gated_edges.h"

namespace fastrel {

template <class F>
struct Two {
  F x, y;
};

struct NodePass {
  static constexpr Summed kSummed = Summed::kNothing;
  GatedArguments a;

  FASTREL_INLINE Parts parts() const { return a.node_parts(); }

  template <class Columns>
  FASTREL_INLINE int constants(Columns) const {
    return 0;
  }

  // h, and the gradient of the node's new state.
  template <class Columns>
  FASTREL_INLINE Two<typename Columns::Value> load_sum_and_gradient(Columns at, int32_t node) const {
    return {at.load(a.projection(a.projected, kW), node) + at.load(a.pair(a.means, 0), node),
            at.load(a.rows(a.grad_new_nodes), node)};
  }
};

// Forward: the gated mean; h and its moments.
struct AverageMessages : NodePass {
  static constexpr Summed kSummed = Summed::kMoments;

  template <class F>
  struct Inputs {
    F own, messages, gates;
  };

  template <class Columns>
  FASTREL_INLINE Inputs<typename Columns::Value> load(Columns at, int32_t node) const {
    const Walk<kByTarget> walk = message_walk(a);
    return {at.load(a.projection(a.projected, kW), node), walk.total(at, node, 0), walk.total(at, node, 1)};
  }

  template <class Columns, class F>
  FASTREL_INLINE Two<F> apply(Columns at, int, int32_t node, const Inputs<F>& in) const {
    const F inverse = reciprocal(in.gates + 1e-6f), mean = in.messages * inverse, sum = in.own + mean;
    at.store(a.pair(a.means, 0), node, mean);
    at.store(a.pair(a.means, 1), node, inverse);
    at.store(a.rows(a.new_nodes), node, sum);
    return {sum, sum};
  }
};

// Forward: state + relu(BN(sum)).
template <NormIndex kIndex>
struct Activate {
  static constexpr Summed kSummed = Summed::kNothing;
  GatedArguments a;

  FASTREL_INLINE Parts parts() const { return kIndex == kNodeNorm ? a.node_parts() : a.edge_parts(); }

  template <class Columns>
  FASTREL_INLINE auto constants(Columns at) const {
    return load_norm(a, at, kIndex);
  }

  template <class Columns>
  FASTREL_INLINE Two<typename Columns::Value> load(Columns at, int32_t row) const {
    return {at.load(a.rows(kIndex == kNodeNorm ? a.nodes : a.edges), row),
            at.load(a.rows(kIndex == kNodeNorm ? a.new_nodes : a.products), row)};
  }

  template <class Columns, class F>
  FASTREL_INLINE Two<F> apply(Columns at, const Norm<F>& norm, int32_t row, const Two<F>& in) const {
    at.store(a.rows(kIndex == kNodeNorm ? a.new_nodes : a.new_edges), row, in.x + norm.activate(in.y));
    return Two<F>{};
  }
};

struct ActivateAffine : Activate<kEdgeNorm> {
  template <class F>
  struct Inputs {
    F sum;
    float edge_value;
  };

  template <class Columns>
  FASTREL_INLINE auto constants(Columns at) const {
    return EdgeConstants<typename Columns::Value>{load_norm(a, at, kEdgeNorm), load_line(a, at, a.edges), {}};
  }

  template <class Columns>
  FASTREL_INLINE Inputs<typename Columns::Value> load(Columns at, int32_t row) const {
    return {at.load(a.rows(a.new_edges), row), edge_value(a, row)};
  }

  template <class Columns, class F>
  FASTREL_INLINE Two<F> apply(Columns at, const EdgeConstants<F>& constants, int32_t row,
                              const Inputs<F>& in) const {
    return Activate::apply(at, constants.norm, row, Two<F>{constants.state.at(in.edge_value), in.sum});
  }
};

// Backward: the sums that the nodes' batch norm needs.
struct SumNodeGradients : NodePass {
  static constexpr Summed kSummed = Summed::kProducts;

  template <class Columns>
  FASTREL_INLINE auto constants(Columns at) const {
    return load_norm(a, at, kNodeNorm);
  }

  template <class Columns>
  FASTREL_INLINE auto load(Columns at, int32_t node) const {
    return load_sum_and_gradient(at, node);
  }

  template <class Columns, class F>
  FASTREL_INLINE Two<F> apply(Columns, const Norm<F>& norm, int32_t, const Two<F>& in) const {
    const F standard = norm.standardize(in.x);
    return {norm.pass_back(standard, in.y), standard};
  }
};

// Backward: the gradients of W u, of the messages and of A u.
template <bool kUpdateEdges>
struct TargetGradients : NodePass {
  template <class F>
  struct Inputs {
    Two<F> node;
    F inverse_gates, edges_passed, edges_standard;
    float degree;
  };

  template <class Columns>
  FASTREL_INLINE auto constants(Columns at) const {
    Two<Norm<typename Columns::Value>> norms{load_norm_with_gradients(a, at, kNodeNorm), {}};
    if constexpr (kUpdateEdges) norms.y = load_norm_with_gradients(a, at, kEdgeNorm);
    return norms;
  }

  template <class Columns>
  FASTREL_INLINE auto load(Columns at, int32_t node) const {
    Inputs<typename Columns::Value> in{
        load_sum_and_gradient(at, node), at.load(a.pair(a.means, 1), node), {}, {}, 0};
    if constexpr (kUpdateEdges) {
      const Walk<kByTarget> walk = target_walk(a);
      in.edges_passed = walk.total(at, node, 0);
      in.edges_standard = walk.total(at, node, 1);
      in.degree = float(walk.steps(node).size());
    }
    return in;
  }

  template <class Columns, class F>
  FASTREL_INLINE Two<F> apply(Columns at, const Two<Norm<F>>& norms, int32_t node,
                              const Inputs<F>& in) const {
    const F standard = norms.x.standardize(in.node.x);
    const F grad_sum = norms.x.gradient(standard, norms.x.pass_back(standard, in.node.y));
    at.store(a.projection(a.grad_projected, kW), node, grad_sum);
    at.store(a.rows(a.grad_messages), node, grad_sum * in.inverse_gates);
    if constexpr (kUpdateEdges) {
      at.store(a.projection(a.grad_projected, kA), node,
               norms.y.gradient(in.edges_standard, in.edges_passed, in.degree));
    }
    return Two<F>{};
  }
};

// Backward: the gradients of V u and of B u.
struct SourceGradients : NodePass {
  template <class Columns>
  FASTREL_INLINE Two<typename Columns::Value> load(Columns at, int32_t node) const {
    const Walk<kBySource> walk = source_walk(a);
    return {walk.total(at, node, 0), a.update_edges() ? walk.total(at, node, 1) : typename Columns::Value{}};
  }

  template <class Columns, class F>
  FASTREL_INLINE Two<F> apply(Columns at, int, int32_t node, const Two<F>& in) const {
    at.store(a.projection(a.grad_projected, kV), node, in.x);
    if (a.update_edges()) at.store(a.projection(a.grad_projected, kB), node, in.y);
    return Two<F>{};
  }
};

}  // namespace fastrel
