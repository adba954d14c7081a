// Host memory for vector code.
#pragma once

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <vector>

#include "core/vec.h"

namespace fastrel {

// target[column, row] = source[row, column], four rows and columns at a time.
inline void transpose(RowView<const float> source, int64_t n_rows, int64_t n_columns, RowView<float> target) {
  using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
  const auto low = [](Four x, Four y) { return Four{x[0], y[0], x[1], y[1]}; };
  const auto high = [](Four x, Four y) { return Four{x[2], y[2], x[3], y[3]}; };
  const int64_t whole_rows = n_rows / 4 * 4, whole_columns = n_columns / 4 * 4;
  for (int64_t row = 0; row < whole_rows; row += 4) {
    for (int64_t column = 0; column < whole_columns; column += 4) {
      const auto in = [&](int at) { return *reinterpret_cast<const Four*>(source.at(row + at, column)); };
      const auto out = [&](int at, Four x) { *reinterpret_cast<Four*>(target.at(column + at, row)) = x; };
      const Four a = low(in(0), in(2)), b = low(in(1), in(3)), c = high(in(0), in(2)), d = high(in(1), in(3));
      out(0, low(a, b)), out(1, high(a, b)), out(2, low(c, d)), out(3, high(c, d));
    }
  }
  for (int64_t row = 0; row < n_rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < n_columns; ++column)
      *target.at(column, row) = *source.at(row, column);
  }
}

// A zeroed matrix whose rows are aligned and padded to whole registers.
class Tile {
 public:
  Tile(int64_t n_rows, int64_t n_columns) : stride_(round_up(n_columns, kLanes)) {
    if (stride_ % 128 == 0) stride_ += 16;  // Such rows would all fall into the same few cache sets.
    data_.resize(size_t(n_rows * stride_ / kLanes));
  }

  int64_t stride() const { return stride_; }
  float* operator[](int64_t row) { return reinterpret_cast<float*>(data_.data()) + row * stride_; }
  const float* operator[](int64_t row) const {
    return reinterpret_cast<const float*>(data_.data()) + row * stride_;
  }

  void clear() { data_.assign(data_.size(), Vec{}); }

  void copy_from(const float* source, int64_t n_rows, int64_t width) {
    for (int64_t row = 0; row < n_rows; ++row) {
      for (int64_t column = 0; column < width; column += kLanes) {
        store((*this)[row] + column, VecColumns(column, width).load(source + row * width));
      }
    }
  }

  void copy_to(float* target, int64_t n_rows, int64_t width) const {
    for (int64_t row = 0; row < n_rows; ++row) memcpy(target + row * width, (*this)[row], size_t(width) * 4);
  }

  // In both of these the rows of the other matrix are this one's columns.
  void transpose_from(const float* source, int64_t n_rows, int64_t width) {
    transpose({source, width}, n_rows, width, {(*this)[0], stride_});
  }

  void transpose_to(float* target, int64_t n_rows, int64_t width) const {
    transpose({(*this)[0], stride_}, width, n_rows, {target, width});
  }

 private:
  int64_t stride_;
  std::vector<Vec> data_;
};

// Faulting a large, fresh output in 4 KiB at a time can cost more than computing it.
inline void prefer_huge_pages([[maybe_unused]] float* data, [[maybe_unused]] int64_t count) {
#ifdef MADV_HUGEPAGE
  constexpr int64_t kHugePage = 2 << 20;
  const int64_t address = int64_t(reinterpret_cast<uintptr_t>(data));
  const int64_t begin = round_up(address, kHugePage), end = (address + 4 * count) / kHugePage * kHugePage;
  if (end > begin) madvise(reinterpret_cast<void*>(begin), size_t(end - begin), MADV_HUGEPAGE);
#endif
}

}  // namespace fastrel
