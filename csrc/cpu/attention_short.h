// Attention within each graph of a batch of small ones. A graph's scores are one tile, and the products that
// follow them have their vector lanes along the width, so that no result is padded or transposed.
#pragma once

#include "core/threads.h"
#include "cpu/multiply.h"

#include "math/attention.h"

namespace fastrel {

struct StoreRectified : TileView {
  using TileView::TileView;
  FASTREL_INLINE void operator()(int64_t row, int64_t column, Vec sums) const {
    store(at(row, column), rectify(sums));
  }
};

struct StoreWherePositive {
  TileView target, scores;
  FASTREL_INLINE void operator()(int64_t row, int64_t column, Vec sums) const {
    store(target.at(row, column), where_positive(load(scores.at(row, column)), sums));
  }
};

class ShortRuns {
 public:
  static bool suit(const AttentionArguments& a) {
    constexpr int64_t kLongest = 192, kNarrowest = 8;
    return a.is_batched() && lesser(a.key_width, a.value_width) >= kNarrowest &&
           longest(a, {0, a.n_runs}) <= kLongest;
  }

  // Calls `visit` for each head of each run. The runs of a task share their tiles.
  static void for_each(const AttentionArguments& a, void (ShortRuns::*visit)(int64_t, int64_t)) {
    const Parts parts{a.n_runs, 4};
    parallel_for(a.launch, a.n_heads * parts.count(), [&](int64_t task) {
      const Span runs = parts[task % parts.count()];
      ShortRuns tiles(a, longest(a, runs));
      for (int64_t run = runs.begin; run < runs.end; ++run) (tiles.*visit)(task / parts.count(), run);
    });
  }

  void attend(int64_t head, int64_t run) {
    score(head, run);
    weigh(as_rows(scores_), n_queries_, at(a_.v, key_, e_), n_keys_, e_, a_.out + query_ * e_);
  }

  void differentiate(int64_t head, int64_t run) {
    score(head, run);
    const float* grad_out = at(a_.grad_out, query_, e_);
    weigh(transposed(as_rows(scores_)), n_keys_, grad_out, n_queries_, e_, a_.grad_v + key_ * e_);
    columns_.transpose_from(at(a_.v, key_, e_), n_keys_, e_);
    multiply(as_rows(grad_out, e_), columns_, n_queries_, e_, n_keys_,
             StoreWherePositive{TileView(scores_), TileView(scores_)});
    weigh(as_rows(scores_), n_queries_, at(a_.k, key_, d_), n_keys_, d_, a_.grad_q + query_ * d_);
    weigh(transposed(as_rows(scores_)), n_keys_, at(a_.q, query_, d_), n_queries_, d_, a_.grad_k + key_ * d_);
  }

 private:
  ShortRuns(const AttentionArguments& a, int64_t size)
      : a_(a),
        d_(a.key_width),
        e_(a.value_width),
        scores_(size, size),
        columns_(greater(d_, e_), size),
        rows_(size, greater(d_, e_)) {}

  static int64_t longest(const AttentionArguments& a, Span runs) {
    int64_t size = 0;
    for (int64_t run = runs.begin; run < runs.end; ++run)
      size = greater(size, greater(a.queries_of(run).size(), a.keys_of(run, {0, a.n_keys}).size()));
    return size;
  }

  static const float* at(const void* array, int64_t row, int64_t width) {
    return static_cast<const float*>(array) + row * width;
  }

  void score(int64_t head, int64_t run) {
    const Span queries = a_.queries_of(run), keys = a_.keys_of(run, {0, a_.n_keys});
    query_ = head * a_.n_queries + queries.begin, n_queries_ = queries.size();
    key_ = head * a_.n_keys + keys.begin, n_keys_ = keys.size();
    columns_.transpose_from(at(a_.k, key_, d_), n_keys_, d_);
    multiply(as_rows(at(a_.q, query_, d_), d_), columns_, n_queries_, d_, n_keys_, StoreRectified(scores_));
  }

  // out[n_out, width] = weights[n_out, n_rows] · rows[n_rows, width]
  void weigh(Strided weights, int64_t n_out, const float* rows, int64_t n_rows, int64_t width, float* out) {
    rows_.copy_from(rows, n_rows, width);
    multiply(weights, rows_, n_out, n_rows, width, WriteRows{out, nullptr, width});
  }

  const AttentionArguments& a_;
  const int64_t d_, e_;
  Tile scores_, columns_, rows_;
  int64_t query_ = 0, key_ = 0, n_queries_ = 0, n_keys_ = 0;  // the present run's first rows, and its sizes
};

}  // namespace fastrel
