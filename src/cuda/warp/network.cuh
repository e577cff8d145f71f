// Sorting networks in registers, greatest first. All counts are powers of two.
#pragma once

#include "cuda/warp/collectives.cuh"

namespace pytopk::cuda {

template <class T>
PYTOPK_DEVICE void order(T& front, T& back) {
  const T a = front, b = back;
  front = greater_of(b, a);
  back = lesser_of(b, a);
}

// The same, with the lesser found by a multiplier, which would be idle while comparisons are the bottleneck.
template <class T>
PYTOPK_DEVICE void order_by_sum(T& front, T& back) {
  if constexpr (sizeof(T) > sizeof(u32)) return order(front, back);
  const T sum = front + back;
  front = greater_of(front, back);
  back = sum + front * opaque_minus_one();
}

template <int kCount, int kStride, class T>
PYTOPK_DEVICE void join_sorted_halves(T* items) {
  if constexpr (kCount == 2) {
    order_by_sum(items[0], items[kStride]);
  } else {
    join_sorted_halves<kCount / 2, 2 * kStride>(items);
    join_sorted_halves<kCount / 2, 2 * kStride>(items + kStride);
#pragma unroll
    for (int i = 1; i + 1 < kCount; i += 2) order_by_sum(items[i * kStride], items[(i + 1) * kStride]);
  }
}

// Batcher's odd-even merge sort.
template <int kCount, class T>
PYTOPK_DEVICE void sort_in_lane(T* items) {
  if constexpr (kCount > 1) {
    sort_in_lane<kCount / 2>(items);
    sort_in_lane<kCount / 2>(items + kCount / 2);
    join_sorted_halves<kCount, 1>(items);
  }
}

template <class T, int kCount>
PYTOPK_DEVICE void sort_bitonic(T (&items)[kCount]) {
#pragma unroll
  for (int distance = kCount / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if ((i & distance) == 0) order(items[i], items[i | distance]);
    }
  }
}

// Sorts over an aligned team of `width` lanes. The first lane ends with the greatest kCount.
template <int kCount>
PYTOPK_DEVICE void sort_across_lanes(u32 (&items)[kCount], int lane, int width) {
  sort_in_lane<kCount>(items);
#pragma unroll
  for (int half = 1; half < kWarpSize; half *= 2) {
    if (half >= kMinWarpTeam && half >= width) break;
#pragma unroll
    for (int distance = half; distance > 0; distance /= 2) {
      // The first step meets the other half in reverse, which leaves both halves bitonic.
      const bool reverses = distance == half;
      u32 others[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        others[i] = from_partner(items[reverses ? kCount - 1 - i : i], reverses ? 2 * half - 1 : distance);
      }
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        items[i] = lane & distance ? min(items[i], others[i]) : max(items[i], others[i]);
      }
    }
    sort_bitonic(items);
  }
}

// The best kSize of a stream of candidates. Zero stands for no candidate.
template <class Candidate, int kSize>
struct BestList {
  Candidate best[kSize] = {};

  // Takes in kSize candidates. `is_first` spares the merge with an empty list.
  PYTOPK_DEVICE void add(Candidate* batch, bool is_first) {
    sort_in_lane<kSize>(batch);
    if (!is_first) return merge(batch);
#pragma unroll
    for (int i = 0; i < kSize; ++i) best[i] = batch[i];
  }

  // Leaves each lane of an aligned team of `width` lanes with the best of the team.
  PYTOPK_DEVICE void share(int width) {
    if constexpr (sizeof(Candidate) <= sizeof(u64)) {
      if (width == kWarpSize) return share_in_warp();
    }
#pragma unroll 1
    for (int distance = 1; distance < width; distance *= 2) {
      Candidate other[kSize];
#pragma unroll
      for (int i = 0; i < kSize; ++i) other[i] = from_partner(best[i], distance);
      merge(other);
    }
  }

 private:
  // A whole warp has a maximum in one step, so its lanes just hand in their best in turn.
  PYTOPK_DEVICE void share_in_warp() {
    Candidate shared[kSize];
#pragma unroll
    for (int rank = 0; rank < kSize; ++rank) {
      shared[rank] = warp_max(best[0]);
      const bool wins = best[0] == shared[rank];
#pragma unroll
      for (int i = 0; i + 1 < kSize - rank; ++i) best[i] = wins ? best[i + 1] : best[i];
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i) best[i] = shared[i];
  }

  // The better half of two sorted lists is their pairwise maximum, one reversed, and that is bitonic.
  PYTOPK_DEVICE void merge(const Candidate* sorted) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) best[i] = greater_of(best[i], sorted[kSize - 1 - i]);
    sort_bitonic(best);
  }
};

}  // namespace pytopk::cuda
