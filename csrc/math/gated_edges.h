// The layer's passes over edges. Each has `constants` (once for a column), `load` (reads only, so that a
// traversal can run it ahead) and `apply`, and sums two values over each node's edges.
#pragma once

#include "math/gated_walk.h"

namespace fastrel {

// An affine state, or its product with C.
template <class F>
struct Line {
  F base, slope;
  FASTREL_INLINE F at(float value) const { return base + value * slope; }
};

template <class Columns>
FASTREL_INLINE Line<typename Columns::Value> load_line(const GatedArguments& a, Columns at,
                                                       const float* rows) {
  return {at.load(a.rows(rows), 0), at.load(a.rows(rows), a.edge_values ? 1 : 0)};
}

FASTREL_INLINE float edge_value(const GatedArguments& a, int32_t id) {
  return a.edge_values ? a.edge_values[id] : 0.f;
}

template <class F>
struct EdgeConstants {
  Norm<F> norm;
  Line<F> state, product;
};

// Each pass loads the members that it needs.
template <class F>
struct EdgeInputs {
  F edge, product, at_target, at_source;  // e, C e, A u_i and B u_j
  F value, sum;                           // V u_j and z
  F mean, grad_message, grad_new_edge;
  float edge_value;
};

template <Mode kMode>
struct EdgePass {
  static constexpr bool kAffine = kMode == Mode::kAffine, kUpdates = kMode != Mode::kNodesOnly;
  GatedArguments a;

  template <class Columns, class F = typename Columns::Value>
  FASTREL_INLINE EdgeConstants<F> with_lines(Columns at, const Norm<F>& norm) const {
    if constexpr (kAffine)
      return EdgeConstants<F>{norm, load_line(a, at, a.edges), load_line(a, at, a.products)};
    return EdgeConstants<F>{norm, {}, {}};
  }

  template <class Columns, class F = typename Columns::Value>
  FASTREL_INLINE EdgeInputs<F> load_state(Columns at, int32_t id) const {
    EdgeInputs<F> in{};
    if constexpr (kAffine) {
      in.edge_value = edge_value(a, id);
    } else {
      in.edge = at.load(a.rows(a.edges), id);
    }
    return in;
  }

  template <class Columns, class F>
  FASTREL_INLINE void load_sum(Columns at, int32_t target, int32_t source, int32_t id,
                               EdgeInputs<F>& in) const {
    in.at_target = at.load(a.projection(a.projected, kA), target);
    in.at_source = at.load(a.projection(a.projected, kB), source);
    if constexpr (kMode == Mode::kUnfused) in.product = at.load(a.rows(a.products), id);
  }

  template <class F>
  FASTREL_INLINE static F state_of(const EdgeConstants<F>& constants, const EdgeInputs<F>& in) {
    return kAffine ? constants.state.at(in.edge_value) : in.edge;
  }

  template <class F>
  FASTREL_INLINE static F sum_of(const EdgeConstants<F>& constants, const EdgeInputs<F>& in) {
    return (kAffine ? constants.product.at(in.edge_value) : in.product) + (in.at_target + in.at_source);
  }
};

// Forward: Σ σ V u and Σ σ for each target; z and its moments.
template <Mode kMode>
struct GatherMessages : EdgePass<kMode> {
  using Base = EdgePass<kMode>;
  using Base::a, Base::kUpdates;
  static constexpr Product kProduct = kMode == Mode::kFused ? Product::kBefore : Product::kNone;
  static constexpr Summed kSummed = kUpdates ? Summed::kMoments : Summed::kNothing;
  static constexpr bool kSumsSecond = true;

  FASTREL_INLINE Walk<kByTarget> walk() const { return message_walk(a); }

  template <class Columns>
  FASTREL_INLINE auto constants(Columns at) const {
    return Base::with_lines(at, Norm<typename Columns::Value>{});
  }

  template <class Columns>
  FASTREL_INLINE auto load(Columns at, const Edge& e) const {
    auto in = Base::load_state(at, e.id);
    in.value = at.load(a.projection(a.projected, kV), e.other);
    if constexpr (kUpdates) Base::load_sum(at, e.row, e.other, e.id, in);
    return in;
  }

  template <class Columns, class F>
  FASTREL_INLINE EdgeTerms<F> apply(Columns at, const EdgeConstants<F>& constants, const Edge& e,
                                    const EdgeInputs<F>& in) const {
    const F gate = sigmoid(Base::state_of(constants, in)), sum = Base::sum_of(constants, in);
    if constexpr (kUpdates) at.store(a.rows(Base::kAffine ? a.new_edges : a.products), e.id, sum);
    return {gate * in.value, gate, sum, sum, F{}};
  }
};

// Forward on running statistics, which are known beforehand: the same sums, and the new edges at once.
template <Mode kMode>
struct GatherAndActivate : GatherMessages<kMode> {
  using Base = EdgePass<kMode>;
  using Base::a, Base::kAffine;
  static constexpr Summed kSummed = Summed::kNothing;

  template <class Columns>
  FASTREL_INLINE auto constants(Columns at) const {
    return Base::with_lines(at, load_norm(a, at, kEdgeNorm));
  }

  template <class Columns, class F>
  FASTREL_INLINE EdgeTerms<F> apply(Columns at, const EdgeConstants<F>& constants, const Edge& e,
                                    const EdgeInputs<F>& in) const {
    const F state = Base::state_of(constants, in), gate = sigmoid(state), sum = Base::sum_of(constants, in);
    if (!kAffine && a.products != a.new_edges) at.store(a.rows(a.products), e.id, sum);
    at.store(a.rows(a.new_edges), e.id, state + constants.norm.activate(sum));
    return {gate * in.value, gate, F{}, F{}, F{}};
  }
};

// Backward, first: z again, and the sums that the edges' batch norm and A u need.
template <Mode kMode>
struct RecomputeSums : EdgePass<kMode> {
  using Base = EdgePass<kMode>;
  using Base::a, Base::kAffine;
  static constexpr Product kProduct = kMode == Mode::kFused ? Product::kBefore : Product::kNone;
  static constexpr Summed kSummed = Summed::kProducts;
  static constexpr bool kSumsSecond = true;

  FASTREL_INLINE Walk<kByTarget> walk() const { return target_walk(a); }

  template <class Columns>
  FASTREL_INLINE auto constants(Columns at) const {
    return Base::with_lines(at, load_norm(a, at, kEdgeNorm));
  }

  template <class Columns>
  FASTREL_INLINE auto load(Columns at, const Edge& e) const {
    EdgeInputs<typename Columns::Value> in{};
    if constexpr (kMode != Mode::kUnfused) in = Base::load_state(at, e.id);
    in.grad_new_edge = at.load(a.rows(a.grad_new_edges), e.id);
    Base::load_sum(at, e.row, e.other, e.id, in);
    return in;
  }

  template <class Columns, class F>
  FASTREL_INLINE EdgeTerms<F> apply(Columns at, const EdgeConstants<F>& constants, const Edge& e,
                                    const EdgeInputs<F>& in) const {
    const F sum = Base::sum_of(constants, in);
    if constexpr (!kAffine) at.store(a.rows(a.products), e.id, sum);
    return terms(constants.norm, sum, in.grad_new_edge);
  }

  template <class F>
  FASTREL_INLINE static EdgeTerms<F> terms(const Norm<F>& norm, F sum, F grad_new_edge) {
    const F standard = norm.standardize(sum), passed = norm.pass_back(standard, grad_new_edge);
    return {passed, standard, passed, standard, F{}};
  }
};

// The same sums, from a z that was kept.
struct SumEdgeGradients : RecomputeSums<Mode::kUnfused> {
  template <class Columns>
  FASTREL_INLINE auto load(Columns at, const Edge& e) const {
    EdgeInputs<typename Columns::Value> in{};
    in.sum = at.load(a.rows(a.products), e.id);
    in.grad_new_edge = at.load(a.rows(a.grad_new_edges), e.id);
    return in;
  }

  template <class Columns, class F>
  FASTREL_INLINE EdgeTerms<F> apply(Columns, const EdgeConstants<F>& constants, const Edge&,
                                    const EdgeInputs<F>& in) const {
    return terms(constants.norm, in.sum, in.grad_new_edge);
  }
};

// Backward, second, by source: the gradients of the edges, of V u and of B u.
template <Mode kMode>
struct ScatterGradients : EdgePass<kMode> {
  using Base = EdgePass<kMode>;
  using Base::a, Base::kAffine, Base::kUpdates;
  static constexpr Product kProduct = kMode == Mode::kFused ? Product::kAfter : Product::kNone;
  static constexpr Summed kSummed = kAffine ? Summed::kTwoProducts : Summed::kNothing;
  static constexpr bool kSumsSecond = kUpdates;

  FASTREL_INLINE Walk<kBySource> walk() const { return source_walk(a); }

  template <class Columns>
  FASTREL_INLINE auto constants(Columns at) const {
    if constexpr (kUpdates) return Base::with_lines(at, load_norm_with_gradients(a, at, kEdgeNorm));
    return EdgeConstants<typename Columns::Value>{};
  }

  template <class Columns>
  FASTREL_INLINE auto load(Columns at, const Edge& e) const {
    auto in = Base::load_state(at, e.id);
    in.value = at.load(a.projection(a.projected, kV), e.row);
    in.mean = at.load(a.pair(a.means, 0), e.other);
    in.grad_message = at.load(a.rows(a.grad_messages), e.other);
    if constexpr (kAffine) {
      Base::load_sum(at, e.other, e.row, e.id, in);
    } else if constexpr (kUpdates) {
      in.sum = at.load(a.rows(a.products), e.id);
    }
    if constexpr (kUpdates) in.grad_new_edge = at.load(a.rows(a.grad_new_edges), e.id);
    return in;
  }

  template <class Columns, class F>
  FASTREL_INLINE EdgeTerms<F> apply(Columns at, const EdgeConstants<F>& constants, const Edge& e,
                                    const EdgeInputs<F>& in) const {
    const Norm<F>& norm = constants.norm;
    const F gate = sigmoid(Base::state_of(constants, in)), grad_value = gate * in.grad_message;
    const F grad_edge = in.grad_new_edge + grad_value * (1.f - gate) * (in.value - in.mean);
    const F standard = norm.standardize(kAffine ? Base::sum_of(constants, in) : in.sum);
    const F grad_sum = kUpdates ? norm.gradient(standard, norm.pass_back(standard, in.grad_new_edge)) : F{};
    if constexpr (kMode == Mode::kUnfused) at.store(a.rows(a.products), e.id, grad_sum);
    if constexpr (kMode == Mode::kUnfused || !kUpdates) at.store(a.rows(a.grad_edges), e.id, grad_edge);
    return {grad_value, grad_sum, grad_edge, in.edge_value - F{}, grad_edge};
  }
};

// The gradients of the rows of an affine state, and then of their products with C.
struct LineGradients {
  GatedArguments a;

  FASTREL_INLINE Parts parts() const { return a.edge_parts(); }
  FASTREL_INLINE int64_t n_columns() const { return 2 * a.width; }
  FASTREL_INLINE void add(Total& total, int64_t part, int64_t column) const {
    const bool second = column >= a.width;
    total.merge(load_share(a, part, column - second * a.width, second), 0);
  }
  FASTREL_INLINE void finish(const Total& total, int64_t column) const {
    float* base = column < a.width ? a.grad_edges + column : a.products + (column - a.width);
    base[0] = float(total.sum);
    if (a.edge_values) base[a.width] = float(total.products);
  }
};

struct EdgeWeightGradient {
  GatedArguments a;

  FASTREL_INLINE Parts parts() const { return a.edge_parts(); }
  FASTREL_INLINE int64_t n_columns() const { return a.width * a.width; }
  FASTREL_INLINE void add(Total& total, int64_t part, int64_t column) const {
    total.sum += a.outer_sums[part * n_columns() + column];
  }
  FASTREL_INLINE void finish(const Total& total, int64_t column) const {
    a.grad_edge_weight[column] = float(total.sum);
  }
};

}  // namespace fastrel
