// A matrix product of cache-sized operands, blocked in registers.
#pragma once

#include "core/memory.h"

namespace fastrel {

// The left operand is read one value at a time, so any layout will do.
struct Strided {
  const float* data;
  int64_t row_stride, depth_stride;
};

inline Strided as_rows(const float* data, int64_t width) { return {data, width, 1}; }
inline Strided as_rows(const Tile& tile) { return as_rows(tile[0], tile.stride()); }
inline Strided transposed(Strided matrix) { return {matrix.data, matrix.depth_stride, matrix.row_stride}; }

// Spreads the calls fetch(0) to fetch(count - 1) evenly over the pauses in some products. Asking for a little
// memory at a time hides its latency behind the arithmetic; asking for all at once would stall.
template <class Fetch>
class Spread {
 public:
  Spread(const Fetch& fetch, int64_t count, int64_t n_pauses)
      : fetch_(fetch), count_(count), n_pauses_(greater<int64_t>(n_pauses, 1)) {}

  FASTREL_INLINE void pause() {
    for (credit_ += count_; credit_ >= n_pauses_; credit_ -= n_pauses_) fetch_(next_++);
  }

 private:
  Fetch fetch_;
  int64_t count_, n_pauses_, credit_ = 0, next_ = 0;
};

struct NoPauses {
  FASTREL_INLINE void pause() {}
};

constexpr int kLineFloats = 16;
constexpr int kStepsPerPause = 8;

// Into the second cache, which can wait for several times as many lines at once as the first.
FASTREL_INLINE void prefetch_early(const void* address) { __builtin_prefetch(address, 0, 2); }

FASTREL_INLINE void prefetch_row(const float* rows, int64_t row, int64_t width) {
  for (int64_t column = 0; column < width; column += kLineFloats)
    __builtin_prefetch(rows + row * width + column);
}

// A block's sums, one row of the right operand and one value of the left just fill the registers.
constexpr int kBlockRows = 6;
constexpr int kBlockVecs = kLanes == 16 ? 4 : 2;

template <int kRows, int kVecs, class Finish, class Ahead>
FASTREL_INLINE void multiply_block(Strided left, const Tile& right, int64_t depth, int64_t row,
                                   int64_t column, const Finish& finish, Ahead& ahead) {
  Vec sums[kRows][kVecs] = {};
  const float* left_column = left.data + row * left.row_stride;
  const float* right_row = right[0] + column;
  const int64_t right_stride = right.stride();
  const auto step = [&]() __attribute__((always_inline)) {
    Vec values[kVecs];
    FASTREL_UNROLL
    for (int v = 0; v < kVecs; ++v) values[v] = load(right_row + v * kLanes);
    FASTREL_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec factor = broadcast(left_column[r * left.row_stride]);
      FASTREL_UNROLL
      for (int v = 0; v < kVecs; ++v) sums[r][v] += factor * values[v];
    }
    left_column += left.depth_stride, right_row += right_stride;
  };
  int64_t k = 0;
  if constexpr (!std::is_same_v<Ahead, NoPauses>) {
    for (; k + kStepsPerPause <= depth; k += kStepsPerPause) {
      ahead.pause();
      FASTREL_UNROLL_BY(1)
      for (int i = 0; i < kStepsPerPause; ++i) step();
    }
  }
  for (; k < depth; ++k) step();
  FASTREL_UNROLL
  for (int r = 0; r < kRows; ++r) {
    FASTREL_UNROLL
    for (int v = 0; v < kVecs; ++v) finish(row + r, column + v * kLanes, sums[r][v]);
  }
}

template <int kVecs, class Finish, class Ahead>
__attribute__((noinline)) void multiply_panel(Strided left, const Tile& right, int64_t n_rows, int64_t depth,
                                              int64_t column, const Finish finish, Ahead& ahead) {
  NoPauses none;
  int64_t row = 0;
  for (; row + kBlockRows <= n_rows; row += kBlockRows)
    multiply_block<kBlockRows, kVecs>(left, right, depth, row, column, finish, ahead);
  if constexpr (kVecs <= 2) {  // Two such rows have too few sums to hide their latency.
    if (row + 4 <= n_rows) multiply_block<4, kVecs>(left, right, depth, row, column, finish, none), row += 4;
    if (row + 3 == n_rows) multiply_block<3, kVecs>(left, right, depth, row, column, finish, none), row += 3;
  }
  for (; row + 2 <= n_rows; row += 2) multiply_block<2, kVecs>(left, right, depth, row, column, finish, none);
  if (row < n_rows) multiply_block<1, kVecs>(left, right, depth, row, column, finish, none);
}

// Hands each register of left[n_rows, depth] · right[depth, n_columns] to finish(row, column, sums).
template <class Finish, class Ahead = NoPauses>
void multiply(Strided left, const Tile& right, int64_t n_rows, int64_t depth, int64_t n_columns,
              const Finish& finish, Ahead&& ahead = {}) {
  int64_t column = 0;
  const auto remaining = [&] { return divide_up(n_columns - column, kLanes); };
  for (; remaining() >= kBlockVecs; column += kBlockVecs * kLanes)
    multiply_panel<kBlockVecs>(left, right, n_rows, depth, column, finish, ahead);
  if constexpr (kBlockVecs > 2) {
    if (remaining() == 3) multiply_panel<3>(left, right, n_rows, depth, column, finish, ahead);
    if (remaining() == 2) multiply_panel<2>(left, right, n_rows, depth, column, finish, ahead);
  }
  if (remaining() == 1) multiply_panel<1>(left, right, n_rows, depth, column, finish, ahead);
}

// How often that product calls `ahead.pause()`.
inline int64_t n_pauses_in(int64_t n_rows, int64_t depth, int64_t n_columns) {
  return n_rows / kBlockRows * (depth / kStepsPerPause) * divide_up(n_columns, kBlockVecs * kLanes);
}

// The start and stride by value: read through the Tile, they would be fetched again after every store.
struct TileView {
  float* data;
  int64_t stride;
  explicit TileView(Tile& tile) : data(tile[0]), stride(tile.stride()) {}
  FASTREL_INLINE float* at(int64_t row, int64_t column) const { return data + row * stride + column; }
};

struct StoreTo : TileView {
  using TileView::TileView;
  FASTREL_INLINE void operator()(int64_t row, int64_t column, Vec sums) const {
    store(at(row, column), sums);
  }
};

struct AddTo : TileView {
  using TileView::TileView;
  FASTREL_INLINE void operator()(int64_t row, int64_t column, Vec sums) const {
    store(at(row, column), load(at(row, column)) + sums);
  }
};

// out = add + sums, for unpadded rows. `add` may be null, or `out` itself.
struct WriteRows {
  float* out;
  const float* add;
  int64_t width;
  FASTREL_INLINE void operator()(int64_t row, int64_t column, Vec sums) const {
    const VecColumns at(column, width);
    at.store(out + row * width, add ? sums + at.load(add + row * width) : sums);
  }
};

}  // namespace fastrel
