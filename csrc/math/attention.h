// Set attention's arrays: relu(q kᵀ) v over the keys of each of S runs, for H heads, n queries and m keys.
// Either every query meets every run, and there are R = S results; or the queries come in S runs too, as in
// a batch of graphs, and R = 1.
#pragma once

#include "core/platform.h"

namespace fastrel {

// The rows of a run that lie within `limits`; it may be empty. Offsets on a GPU arrive unchecked.
FASTREL_INLINE Span rows_of_run(const int64_t* offsets, int64_t run, Span limits) {
  if (!offsets) return limits;
  const int64_t begin = lesser(greater(offsets[run], limits.begin), limits.end);
  return {begin, greater(begin, lesser(offsets[run + 1], limits.end))};
}

// Some rows, and the runs that they take part in.
struct RowBlock {
  Span rows, runs;
};

// Rows cut into blocks of up to `size`. With `offsets`, no block holds rows of two runs: run s starts at
// block s + offsets[s] / size, which leaves some blocks empty, but needs no table.
struct RowBlocks {
  const int64_t* offsets;
  int64_t n_runs, n_rows, size;

  FASTREL_INLINE int64_t count() const {
    return !offsets ? divide_up(n_rows, size) : n_runs > 0 ? n_rows / size + n_runs : 0;
  }

  FASTREL_INLINE RowBlock operator[](int64_t block) const {
    if (!offsets) return {{block * size, lesser(n_rows, (block + 1) * size)}, {0, n_runs}};
    int64_t run = 0;
    for (int64_t left = n_runs; left > 1; left -= left / 2) {
      if (first_block(run + left / 2) <= block) run += left / 2;
    }
    const Span rows = rows_of_run(offsets, run, {0, n_rows});
    const int64_t begin = rows.begin + (block - first_block(run)) * size;
    const bool exists = begin >= rows.begin && begin < rows.end;
    return {exists ? Span{begin, lesser(begin + size, rows.end)} : Span{}, {run, run + 1}};
  }

  FASTREL_INLINE int64_t first_block(int64_t run) const {
    return run + rows_of_run(offsets, run, {0, n_rows}).begin / size;
  }
};

struct AttentionArguments {
  Launch launch;
  int64_t n_runs, n_heads, n_queries, n_keys, key_width, value_width;
  // The GPU alone reads bfloat16, and cuts long sums into shares, which the caller adds up.
  bool bfloat16, tf32;
  int key_splits, query_splits;

  const int64_t* key_offsets;    // [S + 1], or null for one run of all keys
  const int64_t* query_offsets;  // [S + 1], or null. With them, a GPU's results arrive as zeros.
  const void* q;                 // [H, n, key_width]
  const void* k;                 // [H, m, key_width]
  const void* v;                 // [H, m, value_width]
  float* out;                    // [key_splits, R, H, n, value_width]

  const void* grad_out;  // [R, H, n, value_width]
  float* grad_q;         // [key_splits, H, n, key_width]
  float* grad_k;         // [query_splits, H, m, key_width]
  float* grad_v;         // [query_splits, H, m, value_width]

  FASTREL_INLINE bool is_batched() const { return query_offsets; }
  FASTREL_INLINE int64_t n_results() const { return is_batched() ? 1 : n_runs; }
  // Which of the R × H matrices of `out` or `grad_out` a run and head have.
  FASTREL_INLINE int64_t matrix_of(int64_t run, int64_t head) const {
    return is_batched() ? head : run * n_heads + head;
  }
  FASTREL_INLINE Span keys_of(int64_t run, Span limits) const {
    return rows_of_run(key_offsets, run, limits);
  }
  FASTREL_INLINE Span queries_of(int64_t run) const {
    return rows_of_run(query_offsets, run, {0, n_queries});
  }
  FASTREL_INLINE RowBlocks query_blocks(int64_t size) const {
    return {query_offsets, n_runs, n_queries, size};
  }
  FASTREL_INLINE RowBlocks key_blocks(int64_t size) const {
    return {is_batched() ? key_offsets : nullptr, n_runs, n_keys, size};
  }
};

void attention_forward(const AttentionArguments& arguments);
void attention_backward(const AttentionArguments& arguments);

}  // namespace fastrel
