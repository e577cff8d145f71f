// Selects and sorts distinct integers in shared memory, greatest first.
//
// A linear histogram over their range cuts them into segments that are in order among themselves. While a
// segment that matters is crowded, every segment is cut again, into about as many bins as it has items. That
// takes five or more bits off a crowded segment's range, so no data needs many rounds, and most needs one.
// Comparisons within each small segment finish the job.
#pragma once

#include <type_traits>

#include "cuda/warp/collectives.cuh"

namespace pytopk::cuda {

struct RankerPartials {
  u64 highest[kWarpSize];
  u64 lowest[kWarpSize];
  u32 sums[kWarpSize];
};

// All threads of the block, a power of two, call each method together.
template <class Candidate, int kPlaces = kCandidateBytesPerThread / sizeof(Candidate)>
struct Ranker {
  static constexpr int kPerThread = kPlaces;
  static constexpr int kSmallSegment = kWarpSize;
  static constexpr int kAtOnce = 4;  // comparisons in a segment

  Candidate* items;  // kPerThread for each thread, and kAtOnce more
  u32* segments;     // as many and one more; after `arrange`, the segment that each place belongs to
  RankerPartials* partials;
  int warp;
  bool holds_floats = false;  // the items' top halves are KeyRule's keys of floats that wide

  // Moves the best k of `count` items to the front, with small segments over the ranks from `first` to k.
  // A thread holds kHeld of them. Needs a barrier after the items were written, and ends with one.
  //
  // The loops over held items have no branches, so that their loads and atomics overlap.
  template <int kHeld = kPerThread>
  PYTOPK_DEVICE void arrange(int count, int first, int k) const {
    // Comparisons run on past a segment's end, so what follows must be less: sorted items, then zeros.
    if (threadIdx.x < kAtOnce) items[count + threadIdx.x] = 0;
    const int kept = k + kSmallSegment + kAtOnce;
    if (count <= kSmallSegment) {
      if (int(threadIdx.x) < count) segments[threadIdx.x] = count;
      __syncthreads();
      return;
    }
    // Twice as many bins as items, where there is room: tails are dense at their low end.
    const int bins =
        greater_of(lesser_of<int>(4 << (highest_bit(count - 1)), kPerThread * blockDim.x), kWarpBins);
    const u32 no_bin = bins;
    clear(bins);
    if (threadIdx.x == 0) segments[no_bin] = ~0u;

    const int own_start = warp * kWarpSize * kHeld + lane_index();
    const bool warp_holds_items = warp * kWarpSize * kHeld < count;
    // Zeroed, or the register allocator would keep what a branch defines alive from the kernel's start.
    Candidate held[kHeld] = {};
    Half highest = 0, lowest = ~Half(0);
    u32 bin[kHeld] = {}, arrival[kHeld] = {};
    auto for_each_held = [&](auto visit) {
      if (!warp_holds_items) return;
#pragma unroll
      for (int i = 0; i < kHeld; ++i) visit(i);
    };
    for_each_held([&](int i) {
      held[i] = items[lesser_of(own_start + i * kWarpSize, count - 1)];
      highest = greater_of(highest, Half(held[i] >> kHalfBits));
      lowest = lesser_of(lowest, Half(held[i] >> kHalfBits));
    });
    widen_over_block(highest, lowest);

    // An item's distance from the top of the range, and the reverse.
    auto mirror = [&](Candidate item) {
      return Candidate(highest - Half(item >> kHalfBits)) << kHalfBits | ~Half(item);
    };
    auto digits = [&](Candidate distance, u32 skipped) {
      return u32(distance << skipped % (2 * kHalfBits) >> (2 * kHalfBits - 32));
    };
    const u32 common_bits = leading_zeros(highest - lowest), bin_bits = highest_bit(bins);
    for_each_held([&](int i) { held[i] = mirror(held[i]); });
    auto is_crowded_by = [&](auto bin_of) {
      for_each_held([&](int i) {
        const bool exists = i * kWarpSize < count - own_start;
        bin[i] = exists ? bin_of(held[i]) : no_bin;
        if (exists) arrival[i] = atomicAdd(segments + bin[i], 1);
      });
      return bins_to_segments(bins, first, k);
    };
    // Most keys between two floats of opposite sign stand for tiny values, so bins of equal value come first.
    bool is_arranged = false;
    if (holds_floats && lie_around_zero(highest, lowest)) {
      const auto top = value_of(highest), scale = (bins - 1) / (top - value_of(lowest));
      is_arranged = !is_crowded_by([&](Candidate distance) {
        return lesser_of<u32>((top - value_of(highest - Half(distance >> kHalfBits))) * scale, bins - 1);
      });
      if (!is_arranged) clear(bins), __syncthreads();
    }
    if (!is_arranged &&
        is_crowded_by([&](Candidate distance) { return digits(distance, common_bits) >> (32 - bin_bits); })) {
      // Meanwhile the top half of `bin` counts the bits used so far.
      for_each_held([&](int i) { bin[i] |= (common_bits + bin_bits) << 16; });
      do {
        u32(&segment)[kHeld] = arrival;
        for_each_held([&](int i) { segment[i] = segments[u16(bin[i])]; });
        __syncthreads();
        clear(bins);
        __syncthreads();
        for_each_held([&](int i) {
          const bool matters = start_of(segment[i]) < kept;
          const u32 used = bin[i] >> 16, bits = highest_bit(size_of(segment[i]));
          const u32 next = start_of(segment[i]) + __funnelshift_l(digits(held[i], used), 0, bits);
          bin[i] = matters ? (used + bits) << 16 | next : no_bin;
          if (matters) arrival[i] = atomicAdd(segments + next, 1);
        });
      } while (bins_to_segments(bins, first, k));
      for_each_held([&](int i) { bin[i] = u16(bin[i]); });
    }
    u32(&segment)[kHeld] = bin;
    for_each_held([&](int i) { segment[i] = segments[bin[i]]; });
    __syncthreads();
    for_each_held([&](int i) {
      const int place = start_of(segment[i]) + arrival[i];
      if (start_of(segment[i]) < kept) items[place] = mirror(held[i]), segments[place] = segment[i];
    });
    __syncthreads();
  }

  // The same, holding no more items than `count` needs.
  PYTOPK_DEVICE void arrange_snugly(int count, int first, int k) const {
    constexpr int kStep = kPerThread / 4;
    const int steps = (count - 1) >> (highest_bit(kStep * blockDim.x));
    if (steps < 2) return steps == 0 ? arrange<kStep>(count, first, k) : arrange<2 * kStep>(count, first, k);
    steps == 2 ? arrange<3 * kStep>(count, first, k) : arrange<4 * kStep>(count, first, k);
  }

  // After arrange(count, first, k): calls visit(rank, item) for the ranks from `from`, which is 0 or `first`,
  // up to k. Those below `first` may be in any order.
  template <class Visit>
  PYTOPK_DEVICE void emit(int first, int k, Visit visit, int from = 0) const {
    const int begin = start_of(segments[first]), end = end_of(segments[k - 1]);
#pragma unroll 1
    for (int place = (from ? begin : 0) + threadIdx.x; place < end; place += blockDim.x) {
      const Candidate item = items[place];
      const int rank = place < begin ? place : rank_in(segments[place], item);
      if (u32(rank - from) < u32(k - from)) visit(rank, item);
    }
  }

  // After arrange(count, k - 1, k): makes the first k items the best k, with the k-th last. Ends in a
  // barrier.
  PYTOPK_DEVICE void settle(int k) const {
    if (warp == 0) {
      const u32 segment = segments[k - 1];
      const Candidate item = items[start_of(segment) + lane_index()];
      const int rank = rank_in(segment, item);
      __syncwarp();
      if (lane_index() < size_of(segment)) items[rank] = item;
    }
    __syncthreads();
  }

 private:
  using Half = std::conditional_t<sizeof(Candidate) == 8, u32, u64>;
  static constexpr int kHalfBits = 8 * sizeof(Half);

  using Real = std::conditional_t<sizeof(Half) == 4, float, double>;
  static constexpr Half kZeroKey = Half(1) << (kHalfBits - 1);

  static PYTOPK_DEVICE Real value_of(Half key) {
    return bit_cast<Real>((key < kZeroKey ? 0 - key : key ^ kZeroKey));
  }

  // And their distance is finite.
  static PYTOPK_DEVICE bool lie_around_zero(Half highest, Half lowest) {
    constexpr Half kLarge = kZeroKey / 8 * 7;
    return highest - kZeroKey < kLarge && kZeroKey - 1 - lowest < kLarge;
  }

  // A segment is its start << 16 | its size.
  static PYTOPK_DEVICE int start_of(u32 segment) { return segment >> 16; }
  static PYTOPK_DEVICE int size_of(u32 segment) { return u16(segment); }
  static PYTOPK_DEVICE int end_of(u32 segment) { return start_of(segment) + size_of(segment); }
  static PYTOPK_DEVICE int leading_zeros(u32 value) { return __clz(value); }
  static PYTOPK_DEVICE int leading_zeros(u64 value) { return __clzll(value); }

  PYTOPK_DEVICE int rank_in(u32 segment, Candidate item) const {
    int rank = start_of(segment);
    const Candidate* other = items + rank;
    const Candidate* end = other + size_of(segment);
#pragma unroll 1
    do {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) rank += other[i] > item;
    } while ((other += kAtOnce) < end);
    return rank;
  }

  PYTOPK_DEVICE void widen_over_block(Half& highest, Half& lowest) const {
    highest = warp_max(highest);
    lowest = ~warp_max(~lowest);
    if (lane_index() == 0) partials->highest[warp] = highest, partials->lowest[warp] = lowest;
    __syncthreads();
    const int other = lane_index() & (block_warps() - 1);
    highest = warp_max(Half(partials->highest[other]));
    lowest = ~warp_max(~Half(partials->lowest[other]));
  }

  // A thread owns kPerThread neighbouring bins. A warp owns all of its share or none.
  static constexpr int kQuads = kPerThread / 4;
  static constexpr int kWarpBins = kWarpSize * kPerThread;
  PYTOPK_DEVICE bool owns_bins(int bins) const { return warp * kWarpBins < bins; }
  PYTOPK_DEVICE uint4* own_bins() const { return reinterpret_cast<uint4*>(segments) + threadIdx.x * kQuads; }

  PYTOPK_DEVICE void clear(int bins) const {
    if (!owns_bins(bins)) return;
#pragma unroll
    for (int q = 0; q < kQuads; ++q) own_bins()[q] = {0, 0, 0, 0};
  }

  // Turns each bin's count into its segment, and says whether one near the ranks that matter is crowded.
  // Starts and ends with a barrier.
  PYTOPK_DEVICE bool bins_to_segments(int bins, int first, int k) const {
    __syncthreads();
    uint4 sizes[kQuads] = {};
    u32 total = 0, largest = 0, before = 0;
    if (owns_bins(bins)) {
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const uint4 quad = sizes[q] = own_bins()[q];
        total += quad.x + quad.y + quad.z + quad.w;
        largest = greater_of(greater_of(greater_of(greater_of(largest, quad.x), quad.y), quad.z), quad.w);
      }
      before = warp_inclusive_sum(total) - total;
      if (lane_index() == kWarpSize - 1) partials->sums[warp] = before + total;
    }
    __syncthreads();
    if (owns_bins(bins)) {
      before += warp_sum(lane_index() < warp ? partials->sums[lane_index()] : 0);
      u32 start = before << 16;
      auto next = [&](u32 size) {
        const u32 segment = start + size;
        start += size << 16;
        return segment;
      };
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        own_bins()[q] = {next(sizes[q].x), next(sizes[q].y), next(sizes[q].z), next(sizes[q].w)};
      }
    }
    return __syncthreads_or(largest > kSmallSegment && int(before) < k && int(before + total) > first);
  }
};

}  // namespace pytopk::cuda
