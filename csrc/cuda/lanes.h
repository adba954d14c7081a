// The little of CUDA that the kernels use. Without nvcc, cuda/host_lanes.h runs the same bodies on the host.
//
// A kernel body is a struct with `kThreads`, `kBlocksPerSm` (how many must fit) and a const call operator.
// All 32 lanes of a warp must reach each warp operation together.
#pragma once

#include "core/real.h"

#ifdef __CUDACC__
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#define FASTREL_DEVICE __device__ __forceinline__

namespace fastrel {

FASTREL_DEVICE int thread_index() { return int(threadIdx.x); }
FASTREL_DEVICE int block_index() { return int(blockIdx.x); }
FASTREL_DEVICE void sync_block() { __syncthreads(); }
FASTREL_DEVICE void sync_warp() { __syncwarp(); }
FASTREL_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// As one predicated instruction: the compiler would branch around the address's arithmetic.
FASTREL_INLINE void store_if([[maybe_unused]] bool condition, [[maybe_unused]] float* global,
                             [[maybe_unused]] float x) {
#ifdef __CUDA_ARCH__
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p st.global.f32 [%1], %2; }" ::"r"(int(condition)),
               "l"(__cvta_generic_to_global(global)), "f"(x)
               : "memory");
#endif
}

template <class T>
FASTREL_DEVICE T shuffle(T value, int lane) {
  return __shfl_sync(0xffffffffu, value, lane);
}

// The value of the lane whose index differs in `bits`.
template <class T>
FASTREL_DEVICE T shuffle_xor(T value, int bits) {
  return __shfl_xor_sync(0xffffffffu, value, bits);
}

template <class T>
FASTREL_DEVICE T* shared_memory() {
  extern __shared__ __align__(16) char block_memory[];
  return reinterpret_cast<T*>(block_memory);
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

template <class Body>
__global__ __launch_bounds__(Body::kThreads,
                             Body::kBlocksPerSm) void run_body(const __grid_constant__ Body body) {
  body();
}

template <class Body>
void launch_blocks(const Launch& launch, int64_t n_blocks, size_t shared_bytes, const Body& body) {
  if (n_blocks == 0) return;
  if (n_blocks > INT32_MAX) throw std::invalid_argument("the input needs more blocks than CUDA allows");
  check(cudaSetDevice(launch.device));
  if (shared_bytes > 48 << 10) {
    check(
        cudaFuncSetAttribute(run_body<Body>, cudaFuncAttributeMaxDynamicSharedMemorySize, int(shared_bytes)));
  }
  run_body<<<unsigned(n_blocks), Body::kThreads, shared_bytes,
             reinterpret_cast<cudaStream_t>(launch.stream)>>>(body);
  check(cudaGetLastError());
}

}  // namespace fastrel
#else
#include "cuda/host_lanes.h"
#endif

namespace fastrel {

constexpr int kWarp = 32;

FASTREL_DEVICE int lane_index() { return thread_index() & (kWarp - 1); }
FASTREL_DEVICE int warp_index() { return thread_index() >> 5; }

}  // namespace fastrel
