// The vector forms of core/random.h's functions, and sums and tests across a register.
#pragma once

#include "core/vec.h"

namespace fastrel {

using WordVec = uint32_t __attribute__((vector_size(4 * kLanes)));
using LongVec = uint64_t __attribute__((vector_size(4 * kLanes)));

// Unlike memcpy, these tell the compiler that only numbers of one type change, so sizes and pointers stay in
// registers.
template <class Vector, class Number>
FASTREL_INLINE Vector load_as(const Number* source) {
  typedef Number Unaligned __attribute__((vector_size(sizeof(Vector)), aligned(4)));
  return *reinterpret_cast<const Unaligned*>(source);
}

template <class Number, class Vector>
FASTREL_INLINE void store_as(Number* target, Vector x) {
  typedef Number Unaligned __attribute__((vector_size(sizeof(Vector)), aligned(4)));
  *reinterpret_cast<Unaligned*>(target) = x;
}

// The bits of four-byte values.
template <class Number>
FASTREL_INLINE IntVec gather(const Number* values, IntVec at) {
#if defined(__AVX512F__)
  return IntVec(_mm512_mask_i32gather_epi32(_mm512_setzero_si512(), 0xffff, __m512i(at), values, 4));
#elif defined(__AVX2__)
  return IntVec(_mm256_i32gather_epi32(reinterpret_cast<const int*>(values), __m256i(at), 4));
#else
  return IntVec{bit_cast<int32_t>(values[at[0]]), bit_cast<int32_t>(values[at[1]]),
                bit_cast<int32_t>(values[at[2]]), bit_cast<int32_t>(values[at[3]])};
#endif
}

// The 64-bit products of the even lanes.
FASTREL_INLINE LongVec multiply_even(LongVec x, uint32_t factor) {
#if defined(__AVX512F__)
  return LongVec(_mm512_maskz_mul_epu32(0xff, __m512i(x), _mm512_set1_epi64(factor)));
#elif defined(__AVX2__)
  return LongVec(_mm256_mul_epu32(__m256i(x), _mm256_set1_epi64x(factor)));
#else
  return (x & 0xffffffffu) * factor;
#endif
}

FASTREL_INLINE void multiply_wide(WordVec x, uint32_t factor, WordVec& high, WordVec& low) {
  high = WordVec((multiply_even(LongVec(x), factor) >> 32) |
                 (multiply_even(LongVec(x) >> 32, factor) & 0xffffffff00000000u));
  low = x * factor;
}

// For words below 2^31.
FASTREL_INLINE Vec to_real(WordVec x) { return __builtin_convertvector(IntVec(x), Vec); }

FASTREL_INLINE Vec square_root(Vec x) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(x);
#else
  return Vec{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])};
#endif
}

// For a positive normal number x = 2^n m, with m within a factor √2 of 1: log m = 2 artanh((m - 1) / (m +
// 1)).
FASTREL_INLINE Vec logarithm(Vec x) {
  const IntVec n = (IntVec(x) - 0x3f3504f3) >> 23;
  const Vec m = Vec(WordVec(x) - (WordVec(n) << 23)), s = (m - 1.f) / (m + 1.f), square = s * s;
  return __builtin_convertvector(n, Vec) * 0.693147181f +
         s * (2.f + square * (2.f / 3 + square * (2.f / 5 + square * (2.f / 7))));
}

// For an angle within ±π, from the Taylor series of its half.
FASTREL_INLINE void sine_cosine(Vec angle, Vec& sine, Vec& cosine) {
  const Vec half = 0.5f * angle, x = -half * half;
  const Vec s =
      half *
      (1.f + x * (1.f / 6 + x * (1.f / 120 + x * (1.f / 5040 + x * (1.f / 362880 + x * (1.f / 39916800))))));
  const Vec c =
      1.f + x * (1.f / 2 + x * (1.f / 24 + x * (1.f / 720 + x * (1.f / 40320 + x * (1.f / 3628800)))));
  sine = 2.f * s * c;
  cosine = 1.f - 2.f * s * s;
}

// A bit for each lane of a comparison that holds.
FASTREL_INLINE uint32_t lane_bits(IntVec holds) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(__m512i(holds));
#elif defined(__AVX2__)
  return uint32_t(_mm256_movemask_ps(__m256(holds)));
#else
  return uint32_t((holds[0] & 1) | (holds[1] & 2) | (holds[2] & 4) | (holds[3] & 8));
#endif
}

FASTREL_INLINE bool any(IntVec holds) { return lane_bits(holds) != 0; }

using Quad = float __attribute__((vector_size(16)));

// The sum of a register's runs of four lanes.
FASTREL_INLINE Quad add_quads(Vec x) {
#if defined(__AVX512F__)
  const __m256 half = _mm512_maskz_extractf32x8_ps(0xff, x, 0) + _mm512_maskz_extractf32x8_ps(0xff, x, 1);
  return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
#elif defined(__AVX2__)
  return _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
#else
  return x;
#endif
}

// Neighbouring lanes' sums within each run of four: those of `x`, and then those of `y`.
FASTREL_INLINE Vec add_pairs(Vec x, Vec y) {
#if defined(__AVX512F__)
  return _mm512_maskz_shuffle_ps(0xffff, x, y, 0x88) + _mm512_maskz_shuffle_ps(0xffff, x, y, 0xdd);
#elif defined(__AVX2__)
  return _mm256_shuffle_ps(x, y, 0x88) + _mm256_shuffle_ps(x, y, 0xdd);
#else
  return Vec{x[0], x[2], y[0], y[2]} + Vec{x[1], x[3], y[1], y[3]};
#endif
}

// The sums of four registers.
FASTREL_INLINE Quad sum_each(const Vec* x) {
  return add_quads(add_pairs(add_pairs(x[0], x[1]), add_pairs(x[2], x[3])));
}

}  // namespace fastrel
