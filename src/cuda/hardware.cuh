// Inline PTX and the features of sm_90, behind names. Older GPUs get the same results without them.
#pragma once

#include <cstring>

#include "cuda/geometry.h"

#define PYTOPK_DEVICE __device__ __forceinline__

namespace pytopk::cuda {

PYTOPK_DEVICE char* shared_memory() {
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<char*>(dynamic_shared);
}

template <class To, class From>
PYTOPK_DEVICE To bit_cast(const From& from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// Hides how a value came about, so that the compiler keeps it and does not redo the work in every loop.
template <class T>
PYTOPK_DEVICE T pinned(T value) {
  if constexpr (sizeof(T) == 8) {
    asm("" : "+l"(value));
  } else {
    asm("" : "+r"(value));
  }
  return value;
}

// Even the assembler cannot fold this, as it does not know that grids have one dimension.
PYTOPK_DEVICE u32 opaque_minus_one() { return pinned(gridDim.y - 2); }

template <class T>
PYTOPK_DEVICE T load_global(const void* address) {
  __builtin_assume(__isGlobal(address));
  return *static_cast<const T*>(address);
}

// For data that is read once: the caches drop it first, and so keep the sample until the scan comes by.
PYTOPK_DEVICE uint4 load_streaming(const void* address) { return __ldcs(static_cast<const uint4*>(address)); }

template <class T>
PYTOPK_DEVICE void store_global(void* address, T value) {
  __builtin_assume(__isGlobal(address));
  *static_cast<T*>(address) = value;
}

PYTOPK_DEVICE void prefetch_sector(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

// A chained kernel starts early, and must call this before it touches global memory. Only the input may be
// read sooner, and only after a kernel of the same call that admits later ones once it has waited itself.
PYTOPK_DEVICE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next chained kernel start, once every block has called this or ended.
PYTOPK_DEVICE void admit_later_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The cluster's barrier, in two halves. It publishes the block's own shared memory and nothing else, which
// spares a fence on global memory. The planner forms clusters only on sm_90 and later.
PYTOPK_DEVICE void cluster_arrive() {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12080
  asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" ::
                   : "memory");
#elif __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
}

PYTOPK_DEVICE void cluster_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
}

// The same shared variable in another block of the cluster.
template <class T>
PYTOPK_DEVICE const T* in_cluster_block(const T* local, int block) {
#if __CUDA_ARCH__ >= 900
  return static_cast<const T*>(__cluster_map_shared_rank(local, block));
#else
  return local;
#endif
}

// Adds the value of the lane that far below, if there is one, which the shuffle itself tells.
PYTOPK_DEVICE u32 plus_lane_below(u32 value, int distance) {
  asm volatile(
      "{.reg .u32 below; .reg .pred exists; shfl.sync.up.b32 below|exists, %0, %1, 0, -1; @exists add.u32 "
      "%0, %0, below;}"
      : "+r"(value)
      : "r"(distance));
  return value;
}

// Fills each 16-bit half with its top bit.
PYTOPK_DEVICE u32 spread_signs(u32 halves) {
  asm("prmt.b32 %0, %0, 0, 0xbb99;" : "+r"(halves));
  return halves;
}

PYTOPK_DEVICE float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
#else
  return a > b || a != a ? a : b;
#endif
}

}  // namespace pytopk::cuda
