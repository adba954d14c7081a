// Set attention in tiles that stay in cache. Vector lanes run along queries going forward and along keys
// going back, so any head width fills them.
#include <algorithm>

#include "cpu/attention_short.h"

namespace fastrel {
namespace {

constexpr int kAcross = 64;  // rows that lie along the vector lanes
constexpr int kDown = 8 * kBlockRows;

// One head's rows of an array.
struct Rows {
  const float* data;
  int64_t width;
  Rows(const void* array, int64_t head, int64_t n_rows, int64_t row_width)
      : data(static_cast<const float*>(array) + head * n_rows * row_width), width(row_width) {}
  const float* operator[](int64_t row) const { return data + row * width; }
  Strided from(int64_t row) const { return as_rows((*this)[row], width); }

  // Fetches a tile of rows, which the next product reads, during a product of these sizes.
  auto fetch(Span rows, int64_t n_rows, int64_t depth, int64_t n_columns) const {
    const auto fetch_row = [first = (*this)[rows.begin], width = width](int64_t row)
                               __attribute__((always_inline)) { prefetch_row(first, row, width); };
    return Spread(fetch_row, greater<int64_t>(rows.size(), 0), n_pauses_in(n_rows, depth, n_columns));
  }
};

Span tile_from(int64_t row, int64_t end) { return {lesser(row, end), lesser(row + kDown, end)}; }

// Writes one head's results for some of the blocks of queries.
void attend(const AttentionArguments& a, int64_t head, Span blocks) {
  const Rows q(a.q, head, a.n_queries, a.key_width), k(a.k, head, a.n_keys, a.key_width),
      v(a.v, head, a.n_keys, a.value_width);
  Tile queries(a.key_width, kAcross), scores(kDown, kAcross), sums(a.value_width, kAcross);
  for (int64_t index = blocks.begin; index < blocks.end; ++index) {
    const RowBlock block = a.query_blocks(kAcross)[index];
    const int64_t n_queries = block.rows.size();
    if (n_queries == 0) continue;
    queries.transpose_from(q[block.rows.begin], n_queries, a.key_width);
    for (int64_t run = block.runs.begin; run < block.runs.end; ++run) {
      const Span keys = a.keys_of(run, {0, a.n_keys});
      sums.clear();
      for (int64_t key = keys.begin; key < keys.end; key += kDown) {
        const int n_keys = keys.count_from(key, kDown);
        multiply(k.from(key), queries, n_keys, a.key_width, n_queries, StoreRectified(scores),
                 v.fetch(tile_from(key, keys.end), n_keys, a.key_width, n_queries));
        multiply(transposed(v.from(key)), scores, a.value_width, n_keys, n_queries, AddTo(sums),
                 k.fetch(tile_from(key + kDown, keys.end), a.value_width, n_keys, n_queries));
      }
      const int64_t out_row = a.matrix_of(run, head) * a.n_queries + block.rows.begin;
      sums.transpose_to(a.out + out_row * a.value_width, n_queries, a.value_width);
    }
  }
}

// The first run that ends after `key`.
int64_t run_from(const AttentionArguments& a, int64_t key) {
  const int64_t* ends = a.key_offsets ? a.key_offsets + 1 : nullptr;
  return ends ? std::upper_bound(ends, ends + a.n_runs, key) - ends : 0;
}

// A part's share of the gradients of those queries that an earlier part of the keys also meets.
struct SharedQueries {
  Span rows{};
  std::vector<float> gradients;

  void allocate(const AttentionArguments& a, int64_t first_key) {
    const int64_t run = run_from(a, first_key);
    if (!a.is_batched()) {
      rows = {0, a.n_queries};
    } else if (run < a.n_runs && a.key_offsets[run] < first_key) {
      rows = a.queries_of(run);
    }
    gradients.resize(size_t(rows.size() * a.key_width));
  }
};

// Writes the gradients of the keys and values in `owned`, and adds those keys' share to the queries'.
void differentiate(const AttentionArguments& a, int64_t head, Span owned, SharedQueries& shared) {
  const int64_t d = a.key_width, e = a.value_width;
  const Rows q(a.q, head, a.n_queries, d), k(a.k, head, a.n_keys, d), v(a.v, head, a.n_keys, e);
  Tile key_rows(kAcross, d), keys(d, kAcross), values(e, kAcross), grad_keys(d, kAcross),
      grad_values(e, kAcross);
  Tile scores(kDown, kAcross), grad_scores(kDown, kAcross);
  for (int64_t run = run_from(a, owned.begin); run < a.n_runs; ++run) {
    const Rows grad_out(a.grad_out, a.matrix_of(run, head), a.n_queries, e);
    const Span span = a.keys_of(run, owned), queries = a.queries_of(run);
    if (span.begin == owned.end) break;
    float* const grad_queries = queries.begin < shared.rows.end
                                    ? shared.gradients.data()
                                    : a.grad_q + (head * a.n_queries + queries.begin) * d;
    for (int64_t key = span.begin; key < span.end; key += kAcross) {
      const int n_keys = span.count_from(key, kAcross);
      key_rows.copy_from(k[key], n_keys, d);
      keys.transpose_from(k[key], n_keys, d);
      values.transpose_from(v[key], n_keys, e);
      grad_keys.clear();
      grad_values.clear();
      for (int64_t query = queries.begin; query < queries.end; query += kDown) {
        const Span tile = tile_from(query, queries.end);
        const int64_t n_queries = tile.size();
        float* const grad_q = grad_queries + (query - queries.begin) * d;
        multiply(q.from(query), keys, n_queries, d, n_keys, StoreRectified(scores),
                 grad_out.fetch(tile, n_queries, d, n_keys));
        multiply(transposed(grad_out.from(query)), scores, e, n_queries, n_keys, AddTo(grad_values));
        multiply(grad_out.from(query), values, n_queries, e, n_keys,
                 StoreWherePositive{TileView(grad_scores), TileView(scores)});
        multiply(transposed(q.from(query)), grad_scores, d, n_queries, n_keys, AddTo(grad_keys),
                 Rows(grad_q, 0, 0, d).fetch({0, n_queries}, d, n_queries, n_keys));
        multiply(as_rows(grad_scores), key_rows, n_queries, n_keys, d, WriteRows{grad_q, grad_q, d},
                 q.fetch(tile_from(tile.end, queries.end), n_queries, n_keys, d));
      }
      grad_keys.transpose_to(a.grad_k + (head * a.n_keys + key) * d, n_keys, d);
      grad_values.transpose_to(a.grad_v + (head * a.n_keys + key) * e, n_keys, e);
    }
  }
}

void fill_zeros(float* data, int64_t count) {
  if (count > 0) memset(data, 0, size_t(count) * sizeof(float));
}

// In a batch, the kernels write only the rows of its runs.
void clear_outside(const AttentionArguments& a, const int64_t* offsets, float* rows, int64_t n_rows,
                   int64_t width) {
  for (int64_t head = 0; head < a.n_heads; ++head, rows += n_rows * width) {
    fill_zeros(rows, offsets[0] * width);
    fill_zeros(rows + offsets[a.n_runs] * width, (n_rows - offsets[a.n_runs]) * width);
  }
}

}  // namespace

void attention_forward(const AttentionArguments& a) {
  prefer_huge_pages(a.out, a.n_results() * a.n_heads * a.n_queries * a.value_width);
  if (a.is_batched()) clear_outside(a, a.query_offsets, a.out, a.n_queries, a.value_width);
  if (ShortRuns::suit(a)) return ShortRuns::for_each(a, &ShortRuns::attend);
  // Small graphs go eight to a task, so that they share its tiles.
  const bool are_small = a.is_batched() && a.n_keys < 2 * kAcross * a.n_runs;
  const Parts parts{a.query_blocks(kAcross).count(), are_small ? 3 : 0};
  parallel_for(a.launch, a.n_heads * parts.count(),
               [&](int64_t task) { attend(a, task / parts.count(), parts[task % parts.count()]); });
}

void attention_backward(const AttentionArguments& a) {
  constexpr int64_t kTasksWanted = 16, kWorkPerTask = int64_t{1} << 29;
  if (a.is_batched()) {
    clear_outside(a, a.query_offsets, a.grad_q, a.n_queries, a.key_width);
    clear_outside(a, a.key_offsets, a.grad_k, a.n_keys, a.key_width);
    clear_outside(a, a.key_offsets, a.grad_v, a.n_keys, a.value_width);
    if (ShortRuns::suit(a)) return ShortRuns::for_each(a, &ShortRuns::differentiate);
  } else {
    fill_zeros(a.grad_k, a.n_heads * a.n_keys * a.key_width);  // Some keys may be in no run.
    fill_zeros(a.grad_v, a.n_heads * a.n_keys * a.value_width);
  }
  fill_zeros(a.grad_q, a.n_heads * a.n_queries * a.key_width);

  Parts parts{a.n_keys, 8};
  while (parts.count() > 1 && parts.count() * a.n_heads > kTasksWanted) ++parts.bits;
  std::vector<SharedQueries> shares(size_t(parts.count() * a.n_heads));
  // A part is taken a slice at a time, so that no task keeps Ctrl-C waiting.
  int64_t most_queries = 0;
  for (int64_t run = 0; run < a.n_runs; ++run) most_queries = greater(most_queries, a.queries_of(run).size());
  const int64_t work_per_key = greater<int64_t>(most_queries * (a.key_width + a.value_width), 1);
  const int64_t slice = round_up(divide_up(kWorkPerTask, work_per_key), kAcross);
  for (int64_t start = 0; start < parts[0].size(); start += slice) {
    parallel_for(a.launch, parts.count() * a.n_heads, [&](int64_t task) {
      const int64_t part = task / a.n_heads, head = task % a.n_heads, first = parts[part].begin + start;
      if (first >= parts[part].end) return;
      if (part > 0 && start == 0) shares[task].allocate(a, first);
      differentiate(a, head, {first, lesser(first + slice, parts[part].end)}, shares[task]);
    });
  }
  parallel_for(a.launch, a.n_heads, [&](int64_t head) {
    for (int64_t part = 1; part < parts.count(); ++part) {
      const SharedQueries& share = shares[part * a.n_heads + head];
      float* const grad_q = a.grad_q + (head * a.n_queries + share.rows.begin) * a.key_width;
      for (size_t index = 0; index < share.gradients.size(); ++index) grad_q[index] += share.gradients[index];
    }
  });
}

}  // namespace fastrel
