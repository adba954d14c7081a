// Sparse rows. A row lists (community, share) for the shares that are not zero, and ends in zeros. Both are
// floats, so that a row is copied, stored and sent as a dense one is.
//
// A community that a node is not in has no part in any of its pairs. So the node's columns are the
// communities that it holds, and its partners' rows are laid out along those. In a dense step, each other
// community waits an exponential time, and gets a share only if that is below 16 α: a few in all, whatever K
// is. Those newcomers are drawn first, and get the next columns.
#pragma once

#include "math/pairs_dense.h"

namespace fastrel {

template <class L>
struct SparseNode : NodeView<L> {
  using Real = typename L::Real;
  using Index = typename L::Index;
  using View = NodeView<L>;
  using View::a, View::index, View::activity, View::sums, View::width;
  static constexpr bool kIsSparse = true;
  // Their waits cover (0, 4 / K), which takes in 16 α for a Kα of up to 1/4.
  static constexpr int kNewcomers = 4;
  static constexpr int kLineSlots = 8;
  // The running sums list a community only where it accounts for this much of a link.
  static constexpr float kLeastLinks = 0.01f;
  // A column stands for `kMultiples` communities: one if held, K / 4 if a newcomer, and none if unused.
  enum Row { kGroups, kMultiples, kOwn, kFactors, kTotals, kTypical, kPartnerRows };

  float* const rows;
  const int n_held;

  FASTREL_INLINE static int scratch_width(const PairsArguments& a) { return a.n_slots; }
  FASTREL_INLINE static int64_t n_scratch_floats(const PairsArguments& a) { return rows_start(a, L::kNodes); }
  FASTREL_LANES static void prefetch(const PairsArguments& a, int32_t node) {
    L::prefetch(a.memberships + a.node_row(node), 4 * kLineSlots);
  }

  FASTREL_LANES static int count_held(const PairsArguments& a, int32_t node) {
    Real count{};
    for (int at = 0; at < a.node_width; at += L::kCount) {
      const Real is_share = to_real(L::indices(at) & 1u);
      count += L::load(a.memberships + a.node_row(node), at) > 0.f ? is_share : Real{};
    }
    return int(L::sum(count));
  }

  FASTREL_LANES SparseNode(const PairsArguments& a, float* memory, int at, int32_t node, int n_held,
                           float activity, float* sums)
      : View{a,
             Scratch<L>(memory, a.n_slots, at),
             node,
             activity,
             sums,
             lesser((n_held + kNewcomers + L::kCount - 1) & -L::kCount, a.n_slots),
             memory + rows_start(a, at) + kOwn * a.n_slots,
             memory + rows_start(a, at) + kFactors * a.n_slots,
             memory + rows_start(a, at) + kTotals * a.n_slots,
             memory + rows_start(a, at) + kTypical * a.n_slots},
        rows(memory + rows_start(a, at)),
        n_held(n_held) {}

  // The newcomers are evenly spaced from a random start. One that is held already has its own wait.
  FASTREL_LANES void choose_columns(uint32_t step) const {
    const float* listed = a.memberships + a.node_row(index);
    const uint32_t random =
        Philox<uint32_t>(a.key, 1, uint32_t(a.first_node + index), kForNode, step).words[0];
    const int start = int(uint64_t(random) * uint32_t(a.n_groups) >> 32);
    for (int column = 0; column < width; column += L::kCount) {
      const Index slot = Index(L::indices(column)), turn = slot - n_held;
      const Index spaced = start + (turn & (kNewcomers - 1)) * (a.n_groups / kNewcomers);
      const Index groups = turn < 0              ? L::truncate(L::gather(listed, 2 * slot))
                           : spaced < a.n_groups ? spaced
                                                 : spaced - a.n_groups;
      const Real numbers = to_real(typename L::Word(groups)), shares = shares_in(listed, numbers);
      const Real multiple = Real{} + float(a.n_groups) / kNewcomers;
      L::store(row(kGroups), column, numbers);
      L::store(row(kMultiples), column,
               turn < 0                               ? Real{} + 1.f
               : (turn < kNewcomers && shares == 0.f) ? multiple
                                                      : Real{});
      L::store(row(kOwn), column, turn < 0 ? shares : Real{});
      L::store(row(kFactors), column, L::gather(a.factors, groups));
      L::store(row(kTotals), column, L::gather(a.totals, groups));
      L::store(row(kTypical), column, L::gather(a.totals + a.width, groups));
    }
  }

  FASTREL_LANES void lay_out_partners(int count) const {
    for (int column = 0; column < width; column += L::kCount) {
      const Real groups = L::load(row(kGroups), column);
      for (int slot = 0; slot < count; ++slot) {
        const float* listed = a.memberships + a.node_row(this->scratch.partners().nodes[slot]);
        L::store(row(kPartnerRows + slot), column, shares_in(listed, groups));
      }
    }
  }

  FASTREL_LANES void prefetch_columns(int32_t node, int first, int) const {
    if (first == 0) prefetch(a, node);
  }
  FASTREL_LANES Real multiple(int column) const { return L::load(row(kMultiples), column); }
  FASTREL_LANES auto is_group(int column) const { return multiple(column) > 0.f; }
  FASTREL_LANES Real first_arrival(int column, Real uniform) const {
    return to_real(L::indices(column)) < float(n_held) ? -logarithm(uniform)
                                                       : uniform * (float(kNewcomers) / a.n_groups);
  }
  FASTREL_LANES const float* partner(int slot) const { return row(kPartnerRows + slot); }

  FASTREL_LANES void add_to_part(int row_number, int other_row, int column, Real x, Real other) const {
    L::add_at(L::truncate(L::load(row(kGroups), column)), sums + a.row(row_number), x,
              sums + a.row(other_row), other);
  }

  FASTREL_LANES void add_own_totals() const {
    const float* listed = a.memberships + a.node_row(index);
    L::for_each(0, n_held, [&](int slot) {
      const float weighted = listed[2 * slot + 1] * activity;
      sums[a.row(kActivityRow) + int(listed[2 * slot])] += weighted;
      sums[a.row(kSquaresRow) + int(listed[2 * slot])] += weighted * activity;
    });
    L::sync();
  }

  FASTREL_LANES void write_next() const {
    float* next = a.next_memberships + a.node_row(index);
    for (int at = 0; at < a.node_width; at += L::kCount) L::store(next, at, Real{});
    L::sync();
    for (int column = 0; L::lane() == 0 && column < width; ++column) {
      const float share = this->scratch[kDraws][column];
      next[0] = share > 0.f ? row(kGroups)[column] : 0.f;
      next[1] = share;
      next += share > 0.f ? 2 : 0;
    }
  }

  // What no link accounts for falls on another community in every step. It is summed as one, the rest, in the
  // first slot and under the number K. `link_bases` × π_k of a count is from links across communities.
  FASTREL_LANES void add_means(float scale, float link_bases) const {
    L::sync();
    if (L::lane() != 0) return;
    float *const listed = a.membership_sums + a.node_row(index), rest = 1.f;
    for (int column = 0; column < n_held; ++column) {
      if (this->scratch[kCounts][column] - a.alpha - this->own[column] * link_bases > kLeastLinks)
        rest -= add_entry(listed, row(kGroups)[column], this->scratch[kMeans][column] * scale);
    }
    listed[0] = float(a.n_groups);
    listed[1] += rectify(rest);
  }

 private:
  // An odd number of cache lines keeps the nodes' rows from falling into the same sets.
  FASTREL_INLINE static int64_t rows_start(const PairsArguments& a, int at) {
    return Scratch<L>::n_floats(a.n_slots) + at * ((kPartnerRows + L::kPartners) * a.n_slots + 16);
  }
  FASTREL_LANES float* row(int number) const { return rows + number * a.n_slots; }

  FASTREL_LANES Real shares_in(const float* listed, Real groups) const {
    Real shares{};
    const float* const end = listed + a.node_width;
    do {
      FASTREL_UNROLL
      for (int slot = 0; slot < kLineSlots; ++slot)
        shares = groups == listed[2 * slot] ? shares + listed[2 * slot + 1] : shares;
      listed += 2 * kLineSlots;
    } while (listed[-1] > 0.f && listed < end);
    return shares;
  }

  // Returns by how much the listed sums grew. In a full row, the least gives way to a larger one.
  FASTREL_LANES float add_entry(float* listed, float group, float share) const {
    float* least = listed + 2;
    for (float* entry = listed + 2; entry < listed + a.node_width; entry += 2) {
      if (entry[0] == group || entry[1] == 0.f) {
        entry[0] = group;
        entry[1] += share;
        return share;
      }
      least = entry[1] < least[1] ? entry : least;
    }
    const float growth = rectify(share - least[1]);
    if (growth > 0.f) {
      least[0] = group;
      least[1] = share;
    }
    return growth;
  }
};

}  // namespace fastrel
