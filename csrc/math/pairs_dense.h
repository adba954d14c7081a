// One node as the likelihoods and steppers see it: a few rows, with a community in each column. With dense
// rows those are all the communities, in order. math/pairs_sparse.h gives the same view of sparse rows.
#pragma once

#include "math/pairs_scratch.h"

namespace fastrel {

template <class L>
struct NodeView {
  using Lanes = L;
  using Real = typename L::Real;
  static constexpr bool kIsGathered = false;  // whether an earlier pass has found its gradient
  const PairsArguments& a;
  const Scratch<L> scratch;
  int32_t index;
  float activity;  // t_a
  float* sums;     // the part's
  int width;
  const float *own, *factors, *totals, *typical;  // π_a, and the columns' entries of the shared rows

  FASTREL_LANES Real get(ScratchRow row, int column) const { return L::load(scratch[row], column); }
  FASTREL_LANES void set(ScratchRow row, int column, Real x) const { L::store(scratch[row], column, x); }
  FASTREL_LANES void add_to(ScratchRow row, int column, Real x) const { add(scratch[row], column, x); }
  FASTREL_LANES static void add(float* row, int column, Real x) {
    L::store(row, column, L::load(row, column) + x);
  }

  FASTREL_LANES float row_sum(ScratchRow row) const {
    Real sum{};
    for (int column = 0; column < width; column += L::kCount) sum += get(row, column);
    return L::sum(sum);
  }
};

template <class L>
struct DenseNode : NodeView<L> {
  using Real = typename L::Real;
  using View = NodeView<L>;
  using View::a, View::index, View::activity, View::sums, View::width;
  static constexpr bool kIsSparse = false;

  FASTREL_INLINE static int scratch_width(const PairsArguments& a) { return a.width; }
  FASTREL_INLINE static int64_t n_scratch_floats(const PairsArguments& a) {
    return Scratch<L>::n_floats(a.width);
  }
  FASTREL_LANES static int count_held(const PairsArguments& a, int32_t) { return a.n_groups; }
  FASTREL_LANES static void prefetch(const PairsArguments& a, int32_t node) {
    L::prefetch(a.memberships + a.node_row(node), a.node_width);
  }

  FASTREL_LANES DenseNode(const PairsArguments& a, float* memory, int at, int32_t node, int, float activity,
                          float* sums)
      : View{a,       Scratch<L>(memory, a.width, at),  node,      activity, sums,
             a.width, a.memberships + a.node_row(node), a.factors, a.totals, a.totals + a.width} {}

  FASTREL_LANES void prefetch_columns(int32_t node, int first, int count) const {
    L::prefetch(a.memberships + a.node_row(node) + first, count);
  }
  FASTREL_LANES auto is_group(int column) const { return to_real(L::indices(column)) < float(a.n_groups); }
  FASTREL_LANES float multiple(int) const { return 1.f; }
  FASTREL_LANES Real first_arrival(int, Real uniform) const { return -logarithm(uniform); }
  FASTREL_LANES const float* partner(int slot) const {
    return a.memberships + a.node_row(this->scratch.partners().nodes[slot]);
  }

  // Adds to two rows of the part's sums.
  FASTREL_LANES void add_to_part(int row, int other_row, int column, Real x, Real other) const {
    View::add(sums + a.row(row), column, x);
    View::add(sums + a.row(other_row), column, other);
  }

  FASTREL_LANES void add_own_totals() const {
    for (int column = 0; column < width; column += L::kCount) {
      const Real weighted = L::load(this->own, column) * activity;
      add_to_part(kActivityRow, kSquaresRow, column, weighted, weighted * activity);
    }
  }

  FASTREL_LANES void write_next() const {
    for (int column = 0; column < width; column += L::kCount)
      L::store(a.next_memberships + a.node_row(index), column, this->get(kDraws, column));
  }

  FASTREL_LANES void add_means(float scale, float) const {
    for (int column = 0; column < width; column += L::kCount)
      View::add(a.membership_sums + a.node_row(index), column, this->get(kMeans, column) * scale);
  }
};

}  // namespace fastrel
