// Functions of one float. core/vec.h has the same for a vector, so that math/ serves both.
#pragma once

#include <cmath>

#include "core/platform.h"

namespace fastrel {

FASTREL_INLINE float exponential(float x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  return std::exp(x);
#endif
}

FASTREL_INLINE float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  // `__fdividef(1, x)` would add instructions to scale a denormal x, which no caller passes.
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1.f / x;
#endif
}

FASTREL_INLINE float sigmoid(float x) { return reciprocal(1.f + exponential(-x)); }

// max(x, 0), but NaN stays NaN.
template <class F>
FASTREL_INLINE F rectify(F x) {
  return x < 0.f ? F{} : x;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
FASTREL_INLINE float rectify(float x) {
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x));
  return x;
}
#endif

// The gradient that a rectifier lets back through.
template <class F>
FASTREL_INLINE F where_positive(F x, F gradient) {
  return x > 0.f ? gradient : F{};
}

}  // namespace fastrel
