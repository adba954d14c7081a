// Walking the edges in parts, and summing over each node and each column on the way.
#pragma once

#include "math/gated_norm.h"

namespace fastrel {

struct alignas(16) Edge {
  // Where the running sums go after this edge: nowhere yet, to its row, or to its part if the row began in
  // an earlier part. So each sum has one writer, and a hub is shared among many tasks.
  enum Flush : int32_t { kHold = 0, kToRow = 1, kToPart = 2 };

  int32_t row, other, id;
  Flush flush;
};

enum Direction { kByTarget, kBySource };

// The edges in the order of one of their ends, and the two sums over each such row.
template <Direction kDirection>
struct Walk {
  const GatedArguments& a;
  RowView<float> first_sums, second_sums;

  // At each step: the row, the other end, and the edge.
  FASTREL_INLINE const int32_t* indices(int which) const {
    return a.walks + (3 * kDirection + which) * a.n_edges;
  }

  FASTREL_INLINE Edge edge(int64_t step, Span part) const {
    const int32_t* rows = indices(0);
    const int32_t row = rows[step];
    const bool closes = (step + 1 == part.end) | (rows[lesser(step + 1, part.end - 1)] != row);
    const bool began_earlier = part.begin > 0 && rows[part.begin - 1] == row;
    return {row, indices(1)[step], indices(2)[step], Edge::Flush(int(closes) << int(began_earlier))};
  }

  FASTREL_INLINE Span steps(int32_t row) const {
    const int32_t* offsets = a.offsets + kDirection * (a.n_nodes + 1) + row;
    return {offsets[0], offsets[1]};
  }

  // One of a row's two sums, once the walk is over.
  template <class Columns>
  FASTREL_INLINE auto total(Columns at, int32_t row, int which) const {
    const Span span = steps(row);
    auto sum = at.load(which ? second_sums : first_sums, row);
    for (int64_t part = (span.begin >> a.edge_part_bits) + 1; part << a.edge_part_bits < span.end; ++part) {
      sum += at.load(a.part_sum(which), part);
    }
    return span.size() > 0 ? sum : decltype(sum){};
  }
};

// A row's two sums lie side by side.
FASTREL_INLINE Walk<kByTarget> message_walk(const GatedArguments& a) {
  return {a, a.pair(a.means, 0), a.pair(a.means, 1)};
}
FASTREL_INLINE Walk<kByTarget> target_walk(const GatedArguments& a) {
  return {a, a.pair(a.row_sums, 0), a.pair(a.row_sums, 1)};
}
FASTREL_INLINE Walk<kBySource> source_walk(const GatedArguments& a) {
  return {a, a.pair(a.row_sums, 0), a.pair(a.row_sums, 1)};
}

// What a fused traversal multiplies: C e for `apply`, or afterwards, z's gradient by C and by e.
enum class Product { kNone, kBefore, kAfter };

template <class F>
struct EdgeTerms {
  F first, second;  // summed over the row
  F x, y;           // summed over the column; for Summed::kTwoProducts, so are `second` and y
  F grad_edge;      // for Product::kAfter, all of the edge's gradient that does not pass through C
};

// The state of one column (or register of columns) along a part's edges.
template <class Pass, class F>
struct EdgeSums {
  F first, second;
  ColumnSums<F> column, second_column;

  FASTREL_INLINE void add_to_columns(const EdgeTerms<F>& terms, bool is_first) {
    column.template add<Pass::kSummed>(terms.x, terms.y, is_first);
    if constexpr (Pass::kSummed == Summed::kTwoProducts)
      second_column.template add<Pass::kSummed>(terms.second, terms.y, is_first);
  }

  template <class Columns>
  FASTREL_INLINE void store_columns(const GatedArguments& a, Columns at, int64_t part) const {
    if constexpr (Pass::kSummed != Summed::kNothing) column.store(a, at, part);
    if constexpr (Pass::kSummed == Summed::kTwoProducts) second_column.store(a, at, part, 1);
  }

  FASTREL_INLINE void add_to_row(const EdgeTerms<F>& terms) {
    first += terms.first;
    second += terms.second;
  }

  // After an edge that is not held.
  template <class Columns>
  FASTREL_INLINE void flush_row(const Pass& pass, Columns at, const Edge& edge, int64_t part) {
    if (edge.flush == Edge::kToRow) {
      at.store(pass.walk().first_sums, edge.row, first);
      if constexpr (Pass::kSumsSecond) at.store(pass.walk().second_sums, edge.row, second);
    } else {
      at.store(pass.a.part_sum(0), part, first);
      at.store(pass.a.part_sum(1), part, second);
    }
    first = second = F{};
  }
};

}  // namespace fastrel
