// Every shuffle and vote. All lanes of the warp must take part.
#pragma once

#include "cuda/hardware.cuh"

namespace pytopk::cuda {

using u128 = unsigned __int128;

inline constexpr u32 kAllLanes = ~0u;

PYTOPK_DEVICE int lane_index() { return threadIdx.x % kWarpSize; }
PYTOPK_DEVICE int warp_index() { return threadIdx.x / kWarpSize; }
// The same, in a way that tells the compiler that all lanes agree.
PYTOPK_DEVICE int uniform_warp_index() { return __shfl_sync(kAllLanes, warp_index(), 0); }
PYTOPK_DEVICE int block_warps() { return blockDim.x / kWarpSize; }

// The logarithm of a power of two.
PYTOPK_DEVICE u32 highest_bit(u32 value) { return 31 - __clz(value); }
PYTOPK_DEVICE int bit_width(u32 value) { return 32 - __clz(value); }
PYTOPK_DEVICE int bit_width(u64 value) { return 64 - __clzll(value); }

template <class T>
PYTOPK_DEVICE T greater_of(T a, T b) {
  return a > b ? a : b;
}

template <class T>
PYTOPK_DEVICE T lesser_of(T a, T b) {
  return a > b ? b : a;
}

PYTOPK_DEVICE bool warp_any(bool flag) { return __any_sync(kAllLanes, flag); }
PYTOPK_DEVICE u32 warp_ballot(bool flag) { return __ballot_sync(kAllLanes, flag); }
PYTOPK_DEVICE int warp_count(bool flag) { return __popc(warp_ballot(flag)); }

template <class T>
PYTOPK_DEVICE T from_lane(T value, int lane) {
  if constexpr (sizeof(T) == sizeof(u128)) {
    return u128(from_lane(u64(value >> 64), lane)) << 64 | from_lane(u64(value), lane);
  } else {
    return __shfl_sync(kAllLanes, value, lane);
  }
}

// The value of the lane whose index is this one's ^ distance.
template <class T>
PYTOPK_DEVICE T from_partner(T value, int distance) {
  if constexpr (sizeof(T) == sizeof(u128)) {
    return u128(from_partner(u64(value >> 64), distance)) << 64 | from_partner(u64(value), distance);
  } else {
    return __shfl_xor_sync(kAllLanes, value, distance);
  }
}

// The greatest value in each aligned team of `width` lanes.
template <class T>
PYTOPK_DEVICE T team_max(T value, int width) {
#pragma unroll 1
  for (int distance = 1; distance < width; distance *= 2) {
    value = greater_of(value, from_partner(value, distance));
  }
  return value;
}

PYTOPK_DEVICE u32 warp_max(u32 value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kAllLanes, value);
#else
  return team_max(value, kWarpSize);
#endif
}

PYTOPK_DEVICE u64 warp_max(u64 value) {
  const u32 high = warp_max(u32(value >> 32));
  return u64(high) << 32 | warp_max(u32(value >> 32) == high ? u32(value) : 0u);
}

// CUB's scan would do, but its headers add a tenth to the time of the whole build.
template <class T>
PYTOPK_DEVICE T warp_inclusive_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if constexpr (sizeof(T) == sizeof(u32)) {
      value = plus_lane_below(value, distance);
    } else {
      const T below = __shfl_up_sync(kAllLanes, value, distance);
      if (lane_index() >= distance) value += below;
    }
  }
  return value;
}

PYTOPK_DEVICE u32 warp_sum(u32 value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kAllLanes, value);
#else
  return from_lane(warp_inclusive_sum(value), kWarpSize - 1);
#endif
}

// For values below 2^48.
PYTOPK_DEVICE i64 warp_total(i64 value) {
  return (i64(warp_sum(value >> 24)) << 24) + warp_sum(value & 0xffffff);
}

}  // namespace pytopk::cuda
