// The gated layer's traversals: a part of the rows to a thread, and channels along the vector lanes.
#include "cpu/apart.h"
#include "cpu/gated_messages.h"
#include "cpu/narrow.h"

#include "math/gated_schedule.h"

namespace fastrel {
namespace {

constexpr int kTileEdges = 4 * kBlockRows;
constexpr int kRowsAhead = 8;

// Turns a pass's loads into prefetches.
template <bool kIsEarly = true>
struct PrefetchColumns {
  using Value = float;
  int64_t first;
  template <class T>
  FASTREL_INLINE float load(RowView<T> rows, int64_t row) const {
    kIsEarly ? prefetch_early(rows.at(row, 0) + first) : __builtin_prefetch(rows.at(row, 0) + first);
    return 0;
  }
};

// Adds a product's rows to their edges' gradients.
struct AddToEdges {
  RowView<float> rows;
  const Edge* edges;
  int64_t width;
  FASTREL_INLINE void operator()(int64_t row, int64_t column, Vec sums) const {
    const VecColumns at(column, width);
    at.store(rows, edges[row].id, at.load(rows, edges[row].id) + sums);
  }
};

template <class Pass>
constexpr bool kSumsBySource = std::is_same_v<decltype(std::declval<Pass>().walk()), Walk<kBySource>>;

// One part's edges, a tile at a time, so that C is applied to rows that are still in the first cache.
template <class Pass>
class EdgeWalker {
 public:
  // With `messages`, a pass by source takes its edges by target, and leaves each edge's terms there.
  EdgeWalker(const Pass& pass, const Tile& weight, int64_t part, RowView<float> messages = {nullptr, 0})
      : pass_(pass),
        weight_(weight),
        messages_(messages),
        part_(part),
        span_(pass.a.edge_parts()[part]),
        width_(pass.a.width),
        sums_(size_t(divide_up(width_, kLanes))),
        products_(kMultiplies ? kTileEdges : 0, width_),
        states_(kMultiplies ? kTileEdges : 0, width_),
        outer_sum_(kAfter ? width_ : 0, width_) {}

  void run() {
    const GatedArguments& a = pass_.a;
    list_edges(edges_ + kTileEdges, span_.begin);
    for (int64_t step = span_.begin; step < span_.end; step += kTileEdges) {
      [[maybe_unused]] const int count = span_.count_from(step, kTileEdges);
      memcpy(edges_, edges_ + kTileEdges, sizeof edges_ / 2);
      list_edges(edges_ + kTileEdges, step + kTileEdges);
      n_listed_ += kTileEdges;
      if constexpr (kBefore) multiply_states(count);
      if (kScattered && !kMultiplies && !messages_.data) fetch_first_lines(edges_ + kTileEdges);
      int64_t column = 0;
      if (width_ == kNarrow) sweep<WholeColumns, kNarrowVecs, true>(0, step), column = kNarrow;
      for (; column + 4 * kLanes <= width_; column += 4 * kLanes) sweep<WholeColumns, 4>(column, step);
      for (; column + 2 * kLanes <= width_; column += 2 * kLanes) sweep<WholeColumns, 2>(column, step);
      for (; column < width_; column += kLanes) sweep<VecColumns, 1>(column, step);
      if constexpr (kAfter) multiply_gradients(count);
    }
    for (int64_t column = 0; column < width_; column += kLanes) {
      sums_[column / kLanes].store_columns(a, VecColumns(column, width_), part_);
    }
    if constexpr (kAfter) outer_sum_.copy_to(a.outer_sums + part_ * width_ * width_, width_, width_);
  }

 private:
  static constexpr bool kBefore = Pass::kProduct == Product::kBefore,
                        kAfter = Pass::kProduct == Product::kAfter, kMultiplies = kBefore || kAfter;
  static constexpr bool kScattered = kSumsBySource<Pass>;
  static constexpr int kBurst = kScattered ? kTileEdges : 8;
  static_assert(kTileEdges % kBurst == 0 && kNarrow <= SourceMessages::kWidest);

  void list_edges(Edge* __restrict edges, int64_t step) const {
    const Pass pass = pass_;
    const Span span = span_;
    if (kScattered && messages_.data) {
      const Walk<kByTarget> walk = message_walk(pass.a);
      for (int t = 0; t < kTileEdges; ++t) {
        const int64_t at = lesser(step + t, span.end - 1);
        edges[t] = {walk.indices(1)[at], walk.indices(0)[at], walk.indices(2)[at], Edge::kHold};
      }
      return;
    }
    for (int t = 0; t < kTileEdges; t += kLineFloats)
      prefetch_indices(pass.walk(), step + 2 * kTileEdges + t);
    for (int t = 0; t < kTileEdges; ++t) edges[t] = pass.walk().edge(lesser(step + t, span.end - 1), span);
  }

  template <Direction kDirection>
  static void prefetch_indices(Walk<kDirection> walk, int64_t step) {
    for (int which = 0; which < 3; ++which) __builtin_prefetch(walk.indices(which) + step);
  }

  // On narrow rows the product and the sweep each ask for half of the next tile, so that memory is never
  // idle.
  FASTREL_INLINE void fetch_half(const Pass& pass, bool is_second, int t) const {
    if (t % 2 == 0) pass.load(PrefetchColumns<>{0}, edges_[kTileEdges + (is_second * kTileEdges + t) / 2]);
  }

  auto fetch_in_product() const {
    return [this](int t) __attribute__((always_inline)) { fetch_half(pass_, kAfter, t); };
  }

  void multiply_states(int count) {
    if (width_ == kNarrow) {
      const auto state = [rows = pass_.a.edges, this](int t) {
        return rows + int64_t{edges_[t].id} * kNarrow;
      };
      return multiply_narrow(state, weight_, count, StoreTo(products_), fetch_in_product());
    }
    const TileView states(states_);
    const RowView<const float> rows = pass_.a.rows(pass_.a.edges);
    for (int64_t column = 0; column < width_; column += kLanes) {
      const VecColumns at(column, width_);
      for (int t = 0; t < count; ++t) store(states.at(t, column), at.load(rows, edges_[t].id));
    }
    multiply(as_rows(states_), weight_, count, width_, width_, StoreTo(products_),
             fetch_next_tile(n_pauses_in(count, width_, width_)));
  }

  FASTREL_INLINE void prefetch(int64_t column, const Edge& edge) const {
    const PrefetchColumns<> at{column};
    pass_.load(at, edge);
    if constexpr (kBefore) at.load(pass_.a.rows(pass_.a.products), edge.id);
  }

  // The rows' first lines are asked for together, so that their walks of the page tables overlap.
  FASTREL_INLINE void fetch_first_lines(const Edge* edges) const {
    const float* values = Pass::kAffine ? pass_.a.edge_values : nullptr;
    for (int t = 0; t < kBurst; ++t) {
      prefetch(0, edges[t]);
      if (values) __builtin_prefetch(values + edges[t].id);
    }
  }

  auto fetch_next_tile(int64_t n_pauses) const {
    const Edge* edges = edges_ + kTileEdges;
    const auto fetch = [this, edges](int64_t t) __attribute__((always_inline)) {
      if (t % kBurst == 0) fetch_first_lines(edges + t);
      int64_t column = kLineFloats;
      for (; column + 2 * kLineFloats < width_; column += 3 * kLineFloats) {
        FASTREL_UNROLL
        for (int line = 0; line < 3; ++line) prefetch(column + line * kLineFloats, edges[t]);
      }
      for (; column < width_; column += kLineFloats) prefetch(column, edges[t]);
      if (!kScattered || !messages_.data) return;
      for (column = 0; column < 2 * width_; column += kLineFloats)
        prefetch_early(messages_.at(n_listed_ + t, column));
    };
    return Spread(fetch, kTileEdges, n_pauses);
  }

  // A few registers of channels along the tile's edges.
  template <class Columns, int kVecs, bool kIsNarrow = false>
  __attribute__((noinline)) void sweep(int64_t column, int64_t step) {
    Pass pass = pass_;  // A local copy is known not to change with each store.
    TileView products(products_), states(states_);
    // With a known width, a row's address is a shift.
    if constexpr (kIsNarrow) pass.a.width = products.stride = states.stride = kNarrow, column = 0;
    const RowView<float> messages(messages_.data, 2 * round_up(pass.a.width, kLanes));
    const int64_t n_before = step - span_.begin, padded_width = round_up(pass.a.width, kLanes);
    const int count = span_.count_from(step, kTileEdges);
    const auto at = [&](int v) { return Columns(column + v * kLanes, pass.a.width); };
    EdgeConstants<Vec> constants[kVecs];
    EdgeSums<Pass, Vec> sums[kVecs];
    FASTREL_UNROLL
    for (int v = 0; v < kVecs; ++v)
      constants[v] = pass.constants(at(v)), sums[v] = sums_[column / kLanes + v];
    for (int t = 0; t < count; ++t) {
      const Edge edge = edges_[t];
      if constexpr (kIsNarrow && kMultiplies) fetch_half(pass, kBefore, t);
      FASTREL_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        const int64_t first = column + v * kLanes;
        if (v * kLanes % kLineFloats == 0) {
          if constexpr (!kMultiplies) pass.load(PrefetchColumns<>{first}, edges_[kTileEdges + t]);
          if constexpr (kMultiplies && !kIsNarrow) pass.load(PrefetchColumns<false>{first}, edges_[t + 3]);
        }
        auto in = pass.load(at(v), edge);
        if constexpr (kBefore) in.product = load(products.at(t, first));
        const EdgeTerms<Vec> terms = pass.apply(at(v), constants[v], edge, in);
        if (kScattered && (kIsNarrow || messages.data)) {
          store(messages.at(n_before + t, first), terms.first);
          store(messages.at(n_before + t, padded_width + first), terms.second);
        } else {
          sums[v].add_to_row(terms);
        }
        sums[v].add_to_columns(terms, n_before + t == 0);
        if constexpr (kAfter) {
          store(products.at(t, first), terms.second);
          store(states.at(t, first), in.edge);
          at(v).store(pass.a.rows(pass.a.grad_edges), edge.id, terms.grad_edge);
        }
      }
      if ((kScattered && kIsNarrow) || edge.flush == Edge::kHold) continue;
      FASTREL_UNROLL
      for (int v = 0; v < kVecs; ++v) sums[v].flush_row(pass, at(v), edge, part_);
    }
    FASTREL_UNROLL
    for (int v = 0; v < kVecs; ++v) sums_[column / kLanes + v] = sums[v];
  }

  void multiply_gradients(int count) {
    const AddToEdges add_to_edges{pass_.a.rows(pass_.a.grad_edges), edges_, width_};
    if (width_ == kNarrow) {
      const auto gradient = [rows = products_[0]](int t) { return rows + t * kNarrow; };
      multiply_narrow(gradient, weight_, count, add_to_edges, fetch_in_product());
      return add_outer_narrow(products_, states_, count, outer_sum_);
    }
    auto ahead = fetch_next_tile(n_pauses_in(count, width_, width_) + n_pauses_in(width_, count, width_));
    multiply(as_rows(products_), weight_, count, width_, width_, add_to_edges, ahead);
    multiply(transposed(as_rows(products_)), states_, width_, count, width_, AddTo(outer_sum_), ahead);
  }

  const Pass& pass_;
  const Tile& weight_;
  const RowView<float> messages_;
  const int64_t part_;
  const Span span_;
  const int64_t width_;
  int64_t n_listed_ = 0;        // before the next tile
  Edge edges_[2 * kTileEdges];  // this tile's, then the next one's
  std::vector<EdgeSums<Pass, Vec>> sums_;
  Tile products_, states_, outer_sum_;
};

template <class Pass>
void walk_rows(const Pass pass, int64_t part) {
  const int64_t width = pass.a.width;
  const Span span = pass.parts()[part];
  std::vector<decltype(pass.constants(VecColumns(0, width)))> constants;
  for (int64_t column = 0; column < width; column += kLanes)
    constants.push_back(pass.constants(VecColumns(column, width)));
  std::vector<ColumnSums<Vec>> sums(constants.size());
  for (int32_t row = int32_t(span.begin); row < span.end; ++row) {
    const int32_t ahead = int32_t(lesser<int64_t>(row + kRowsAhead, span.end - 1));
    for (int64_t index = 0; index * kLanes < width; ++index) {
      const VecColumns at(index * kLanes, width);
      if (index * kLanes % kLineFloats == 0) pass.load(PrefetchColumns<false>{index * kLanes}, ahead);
      const Two<Vec> terms = pass.apply(at, constants[index], row, pass.load(at, row));
      sums[index].template add<Pass::kSummed>(terms.x, terms.y, row == span.begin);
    }
  }
  if constexpr (Pass::kSummed != Summed::kNothing) {
    for (int64_t index = 0; index * kLanes < width; ++index)
      sums[index].store(pass.a, VecColumns(index * kLanes, width), part);
  }
}

struct Traversals {
  template <class Pass>
  static void edges(const Pass& pass) {
    const GatedArguments& a = pass.a;
    Tile weight(Pass::kProduct == Product::kNone ? 0 : a.width, a.width);
    if (Pass::kProduct == Product::kBefore) weight.transpose_from(a.edge_weight, a.width, a.width);
    if (Pass::kProduct == Product::kAfter) weight.copy_from(a.edge_weight, a.width, a.width);
    if constexpr (kSumsBySource<Pass>) {
      if (a.width <= SourceMessages::kWidest) return edges_by_target(pass, weight);
    }
    parallel_for_apart(a.launch, a.edge_parts().count(),
                       [&](int64_t part) { EdgeWalker<Pass>(pass, weight, part).run(); });
  }

  template <class Pass>
  static void edges_by_target(const Pass& pass, const Tile& weight) {
    const Launch& launch = pass.a.launch;
    const Parts parts = pass.a.edge_parts();
    const SourceMessages messages(pass.a);
    messages.clear_sums();
    for (int64_t first = 0; first < parts.count(); first += messages.n_parts()) {
      const int64_t count = lesser(messages.n_parts(), parts.count() - first);
      parallel_for(launch, count, [&](int64_t slot) {
        EdgeWalker<Pass>(pass, weight, first + slot, messages.of_part(slot)).run();
      });
      messages.add_to_sums({parts[first].begin, parts[first + count - 1].end});
    }
  }

  template <class Pass>
  static void rows(const Pass& pass) {
    parallel_for_apart(pass.a.launch, pass.parts().count(), [&](int64_t part) { walk_rows(pass, part); });
  }

  template <class Reduction>
  static void reduce(const Reduction& reduction) {
    const Parts blocks{reduction.n_columns(), 8};
    parallel_for(reduction.a.launch, blocks.count(), [&](int64_t block) {
      const Span columns = blocks[block];
      std::vector<Total> totals(size_t(columns.size()));
      for (int64_t part = 0; part < reduction.parts().count(); ++part) {
        for (int64_t c = 0; c < columns.size(); ++c) reduction.add(totals[c], part, columns.begin + c);
      }
      for (int64_t c = 0; c < columns.size(); ++c) reduction.finish(totals[c], columns.begin + c);
    });
  }
};

}  // namespace

void gated_forward(const GatedArguments& a) {
  if (a.update_edges()) prefer_huge_pages(a.new_edges, a.n_edges * a.width);
  if (Mode(a.mode) == Mode::kFused) prefer_huge_pages(a.products, a.n_edges * a.width);
  prefer_huge_pages(a.means, 2 * a.n_nodes * a.width);
  prefer_huge_pages(a.new_nodes, a.n_nodes * a.width);
  run_gated_forward<Traversals>(a);
}

void gated_backward(const GatedArguments& a) {
  if (Mode(a.mode) != Mode::kAffine) prefer_huge_pages(a.grad_edges, a.n_edges * a.width);
  prefer_huge_pages(a.grad_projected, a.n_projections() * a.n_nodes * a.width);
  prefer_huge_pages(a.row_sums, 2 * a.n_nodes * a.width);
  prefer_huge_pages(a.grad_messages, a.n_nodes * a.width);
  run_gated_backward<Traversals>(a);
}

}  // namespace fastrel
