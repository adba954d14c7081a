// Products of rows that fill one cache line, on which `multiply` spends most of its time in loops.
#pragma once

#include "cpu/multiply.h"

namespace fastrel {

constexpr int kNarrow = kLineFloats, kNarrowVecs = kNarrow / kLanes;

// As `multiply`, for the left rows row_at(0), …, and a square `right`. It calls before(row) ahead of each.
// `row_at` and `before` are also called for up to three rows past `n_rows`.
template <class RowAt, class Finish, class Before>
__attribute__((noinline)) void multiply_narrow(const RowAt row_at, const Tile& right, int n_rows,
                                               const Finish finish, const Before before) {
  constexpr int kRows = kLanes == 4 ? 2 : 4;
  Vec weights[kNarrow][kNarrowVecs];
  FASTREL_UNROLL
  for (int k = 0; k < kNarrow; ++k) {
    FASTREL_UNROLL
    for (int v = 0; v < kNarrowVecs; ++v) weights[k][v] = load(right[0] + k * kNarrow + v * kLanes);
  }
  for (int row = 0; row < n_rows; row += kRows) {
    Vec sums[kRows][kNarrowVecs] = {};
    const float* left[kRows];
    FASTREL_UNROLL
    for (int r = 0; r < kRows; ++r) before(row + r), left[r] = row_at(row + r);
    FASTREL_UNROLL
    for (int k = 0; k < kNarrow; ++k) {
      FASTREL_UNROLL
      for (int r = 0; r < kRows; ++r) {
        FASTREL_UNROLL
        for (int v = 0; v < kNarrowVecs; ++v) sums[r][v] += broadcast(left[r][k]) * weights[k][v];
      }
    }
    FASTREL_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (row + r == n_rows) break;
      FASTREL_UNROLL
      for (int v = 0; v < kNarrowVecs; ++v) finish(row + r, v * kLanes, sums[r][v]);
    }
  }
}

// total += leftᵀ · right, over their first `n_rows`.
inline void add_outer_narrow(const Tile& left, const Tile& right, int n_rows, Tile& total) {
  constexpr int kBand = kLanes == 16 ? kNarrow : 8 / kNarrowVecs;
  for (int first = 0; first < kNarrow; first += kBand) {
    Vec sums[kBand][kNarrowVecs] = {};
    for (int row = 0; row < n_rows; ++row) {
      const float *factors = left[0] + row * kNarrow + first, *values = right[0] + row * kNarrow;
      FASTREL_UNROLL
      for (int r = 0; r < kBand; ++r) {
        FASTREL_UNROLL
        for (int v = 0; v < kNarrowVecs; ++v) sums[r][v] += broadcast(factors[r]) * load(values + v * kLanes);
      }
    }
    const AddTo add(total);
    FASTREL_UNROLL
    for (int r = 0; r < kBand; ++r) {
      FASTREL_UNROLL
      for (int v = 0; v < kNarrowVecs; ++v) add(first + r, v * kLanes, sums[r][v]);
    }
  }
}

}  // namespace fastrel
