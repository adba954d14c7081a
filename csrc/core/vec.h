// A register of floats, as wide as the instruction set that this file is compiled for.
// Include it before anything in math/, whose templates must see these overloads.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "core/real.h"

namespace fastrel {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = int32_t __attribute__((vector_size(4 * kLanes)));

FASTREL_INLINE Vec broadcast(float x) { return x - Vec{}; }

FASTREL_INLINE Vec load(const float* source) {
  Vec x;
  memcpy(&x, source, sizeof x);
  return x;
}

FASTREL_INLINE void store(float* target, Vec x) { memcpy(target, &x, sizeof x); }

// One register's worth of a row's columns, from `first` on. Columns past the width read as zero.
class VecColumns {
 public:
  using Value = Vec;

  FASTREL_INLINE VecColumns(int64_t first, int64_t width)
      : first_(first), count_(int(lesser<int64_t>(kLanes, width - first))) {}

#if defined(__AVX512F__)
  FASTREL_INLINE Vec load(const float* row) const { return _mm512_maskz_loadu_ps(mask(), row + first_); }
  FASTREL_INLINE void store(float* row, Vec x) const { _mm512_mask_storeu_ps(row + first_, mask(), x); }
#else
  FASTREL_INLINE Vec load(const float* row) const {
    return count_ == kLanes ? fastrel::load(row + first_) : load_tail(row + first_);
  }
  FASTREL_INLINE void store(float* row, Vec x) const {
    count_ == kLanes ? fastrel::store(row + first_, x) : store_tail(row + first_, x);
  }
#endif

  template <class T>
  FASTREL_INLINE Vec load(RowView<T> rows, int64_t row) const {
    return load(rows.at(row, 0));
  }
  FASTREL_INLINE void store(RowView<float> rows, int64_t row, Vec x) const { store(rows.at(row, 0), x); }

 private:
#if defined(__AVX512F__)
  FASTREL_INLINE __mmask16 mask() const { return __mmask16((1u << count_) - 1); }
#elif defined(__AVX2__)
  FASTREL_INLINE __m256i mask() const { return __m256i(IntVec{0, 1, 2, 3, 4, 5, 6, 7} < count_); }
  FASTREL_INLINE Vec load_tail(const float* source) const { return _mm256_maskload_ps(source, mask()); }
  FASTREL_INLINE void store_tail(float* target, Vec x) const { _mm256_maskstore_ps(target, mask(), x); }
#else
  FASTREL_INLINE Vec load_tail(const float* source) const {
    return Vec{source[0], count_ > 1 ? source[1] : 0.f, count_ > 2 ? source[2] : 0.f, 0.f};
  }
  FASTREL_INLINE void store_tail(float* target, Vec x) const {
    target[0] = x[0];
    if (count_ > 1) target[1] = x[1];
    if (count_ > 2) target[2] = x[2];
  }
#endif

  int64_t first_;
  int count_;
};

// A register of columns that all exist.
struct WholeColumns {
  using Value = Vec;
  int64_t first;

  FASTREL_INLINE WholeColumns(int64_t first_column, int64_t /* width */) : first(first_column) {}
  template <class T>
  FASTREL_INLINE Vec load(RowView<T> rows, int64_t row) const {
    return fastrel::load(rows.at(row, 0) + first);
  }
  FASTREL_INLINE void store(RowView<float> rows, int64_t row, Vec x) const {
    fastrel::store(rows.at(row, 0) + first, x);
  }
};

// x held within ±limit. NaN stays NaN.
FASTREL_INLINE Vec clamp_size(Vec x, float limit) {
#if defined(__AVX512F__)
  return _mm512_maskz_min_ps(0xffff, broadcast(limit), _mm512_maskz_max_ps(0xffff, broadcast(-limit), x));
#elif defined(__AVX2__)
  return _mm256_min_ps(broadcast(limit), _mm256_max_ps(broadcast(-limit), x));
#else
  return x < -limit ? broadcast(-limit) : x > limit ? broadcast(limit) : x;
#endif
}

// e^x to about one part in 10^7, with x held within ±87 so that the result is a normal number.
FASTREL_INLINE Vec exponential(Vec x) {
  x = x < -87.f ? broadcast(-87.f) : x;
  x = x > 87.f ? broadcast(87.f) : x;
  // Adding 1.5 · 2^23 rounds x / ln 2 to an integer n, which then sits in the lowest bits.
  constexpr float kRounder = 12582912.f;
  const Vec shifted = x * 1.44269504f + kRounder;
  const Vec n = shifted - kRounder;
  const Vec r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 in two parts
  Vec series = r * (1.f / 720) + 1.f / 120;
  series = series * r + 1.f / 24;
  series = series * r + 1.f / 6;
  series = series * r + 0.5f;
  series = series * r + 1.f;
  series = series * r + 1.f;
  using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));
  return series * Vec((Bits(shifted) + 127) << 23);
}

FASTREL_INLINE Vec reciprocal(Vec x) { return 1.f / x; }

// With e^-x as 2^n · 2^r, for a whole n and |r| ≤ 1/2. The polynomial is within 2 parts in 10^7 of 2^r.
FASTREL_INLINE Vec sigmoid(Vec x) {
  constexpr float kRounder = 12582912.f + 127;  // as in `exponential`, with the exponent's bias
  const Vec power = clamp_size(x * -1.44269504f, 100.f);
  const Vec shifted = power + kRounder, r = power - (shifted - kRounder);
  Vec series = r * 0.00132647271f + 0.00967151286f;
  series = series * r + 0.0555073375f;
  series = series * r + 0.240222421f;
  series = series * r + 0.693146978f;
  series = series * r + 1.f;
  using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));
  return 1.f / (series * Vec(Bits(shifted) << 23) + 1.f);
}

}  // namespace fastrel
