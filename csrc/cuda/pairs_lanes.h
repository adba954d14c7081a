// A warp as the node-pair kernel's group of lanes, with a community or a partner to each.
#pragma once

#include "cuda/lanes.h"

#include "math/pairs_schedule.h"

namespace fastrel {

struct OwnColumn {
  int column;
  FASTREL_DEVICE uint32_t rows() const { return 0; }
  FASTREL_DEVICE uint32_t columns() const { return uint32_t(column); }
  FASTREL_DEVICE float load(const float* row) const { return row[column]; }
  FASTREL_DEVICE void store(float* row, float x) const { row[column] = x; }
};

struct WarpLanes {
  using Real = float;
  using Word = uint32_t;
  using Index = int32_t;
  static constexpr int kCount = kWarp, kNodes = 1, kPartners = kWarp, kScanned = 2, kTile = 8, kColumns = 2;

  FASTREL_DEVICE static int lane() { return lane_index(); }
  FASTREL_DEVICE static void sync() { sync_warp(); }
  template <class Number>
  FASTREL_DEVICE static Number load(const Number* row, int column) {
    return row[column + lane()];
  }
  template <class Number>
  FASTREL_DEVICE static void store(Number* row, int column, Number x) {
    row[column + lane()] = x;
  }
  template <class Number>
  FASTREL_DEVICE static Number gather(const Number* values, int32_t at) {
    return values[at];
  }
  FASTREL_DEVICE static int32_t truncate(float x) { return int32_t(x); }
  FASTREL_DEVICE static float rough_reciprocal(float x) { return reciprocal(x); }
  FASTREL_DEVICE static uint32_t indices(int first) { return uint32_t(first + lane()); }

  FASTREL_DEVICE static void add_at(int32_t at, float* row, float x, float* other_row, float other) {
    if (x == 0.f && other == 0.f) return;
    row[at] += x;
    other_row[at] += other;
  }

  FASTREL_DEVICE static void prefetch(const float* row, int width) {
    for (int column = 0; column < width; column += kWarp) fastrel::prefetch(row + column);
  }

  FASTREL_DEVICE static void claim(const float*, int) {}

  // Among the lanes that differ in the bit `distance` or above.
  FASTREL_DEVICE static float sum(float x, int distance = 1) {
    FASTREL_UNROLL
    for (; distance < kWarp; distance *= 2) x += shuffle_xor(x, distance);
    return x;
  }

  // At each stage a lane hands over half of its values, so eight sums take nine shuffles.
  FASTREL_DEVICE static void store_sums(float* sums, float (&x)[kTile]) {
    FASTREL_UNROLL
    for (int half = kTile / 2; half > 0; half /= 2) {
      const bool is_upper = lane() & half;
      FASTREL_UNROLL
      for (int at = 0; at < kTile / 2; ++at) {
        if (at < half)
          x[at] = (is_upper ? x[at + half] : x[at]) + shuffle_xor(is_upper ? x[at] : x[at + half], half);
      }
    }
    const float total = sum(x[0], kTile);
    if (lane() < kTile) sums[lane()] = total;
  }

  // An index always falls to the same lane.
  template <class Visit>
  FASTREL_DEVICE static void for_each(int begin, int end, const Visit& visit) {
    for (int index = lane(); index < end; index += kWarp) {
      if (index >= begin) visit(index);
    }
  }

  template <class Choose, class Visit>
  FASTREL_DEVICE static void for_chosen(int, int width, const Choose& choose, const Visit& visit) {
    for (int column = 0; column < width; column += kWarp) {
      if (choose(column)) visit(OwnColumn{column + lane()});
    }
  }
};

}  // namespace fastrel
