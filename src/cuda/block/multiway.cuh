// Cuts up to 32 sorted runs at one value, so that a block can take a tile of their merged order.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/block/buffer.cuh"

namespace pytopk::cuda {

// Each lane of a warp has one run, which may be empty. All lanes call each method together.
template <class Candidate>
struct LaneRuns {
  const Candidate* items;
  i64 length;
  int ways;  // lanes from here on have none

  // How many of the lane's items reach some value that `target` items reach in all, give or take `slack`.
  //
  // Each round halves either the items missing at `low` or those to spare at `high`. In shuffled data the
  // first or second lands within the slack.
  PYTOPK_DEVICE i64 cut(i64 target, int slack) const {
    i64 low = 0, high = length;
    for (;;) {
      const i64 missing = target - warp_total(low), spare = warp_total(high) - target;
      if (missing <= slack) return low;
      if (spare <= slack) return high;
      // A lane that stops at one of these two bounds is too far off for the result to be accepted.
      const i64 floor = greater_of(low, high - spare - slack - 1);
      high = lesser_of(high, low + missing + slack + 1);
      low = floor;

      const i64 width = high - low, widths = warp_total(width);
      const float share = __fdividef(target - warp_total(low), widths);
      const Candidate probe = width > 0 ? items[low + lesser_of<i64>(share * width, width - 1)] : 0;
      const Candidate pivot = weighted_median(probe, width, widths);
      const i64 reaching = count_reaching(pivot, low, high);
      if (warp_total(reaching) <= target) {
        low = reaching;
      } else {
        high = reaching - (probe == pivot);
      }
    }
  }

 private:
  PYTOPK_DEVICE Candidate weighted_median(Candidate own, i64 weight, i64 weights) const {
    i64 ahead = 0;
#pragma unroll 4
    for (int lane = 0; lane < ways; ++lane) {
      const i64 other_weight = from_lane(weight, lane);
      ahead += from_lane(own, lane) > own ? other_weight : 0;
    }
    return from_lane(own, highest_bit(warp_ballot(2 * ahead < weights && 2 * (ahead + weight) >= weights)));
  }

  // Three probes at a time, as latency rules.
  PYTOPK_DEVICE i64 count_reaching(Candidate pivot, i64 low, i64 high) const {
    while (low < high) {
      const i64 stride = (high - low + 3) >> 2;
      int reached = 0;
#pragma unroll
      for (int i = 1; i <= 3; ++i) {
        const i64 probe = low + i * stride - 1;
        reached += (items[lesser_of(probe, high - 1)] >= pivot) & (probe < high);
      }
      low += reached * stride;
      if (reached < 3) high = lesser_of(high, low + stride - 1);
    }
    return low;
  }
};

struct Tile {
  i64 first_rank;
  int count;
};

// Copies the `number`-th tile of the runs' merged order into the buffer. Every warp passes the same runs.
// Ends with a barrier.
template <class Candidate>
PYTOPK_DEVICE Tile load_tile(LaneRuns<Candidate> runs, i64 number) {
  using Candidates = Buffer<Candidate>;
  const int warp = uniform_warp_index(), capacity = Candidates::capacity();
  i64* cuts = reinterpret_cast<i64*>(Candidates::work_space());
  if (warp < 2)
    cuts[threadIdx.x] = runs.cut((number + warp) * merge_tile_span(capacity), merge_slack(capacity));
  __syncthreads();
  const i64 first = cuts[lane_index()];
  const u32 size = cuts[kWarpSize + lane_index()] - first, end = warp_inclusive_sum(size);
  // With few runs, several warps share each.
  const int sharers = greater_of(block_warps() >> bit_width(u32(runs.ways - 1)), 1);
  for (int way = warp >> highest_bit(sharers); way < runs.ways;
       way += block_warps() >> highest_bit(sharers)) {
    const auto* source = reinterpret_cast<const Candidate*>(from_lane(u64(runs.items + first), way));
    Candidate* target = Candidates::items() + from_lane(end - size, way);
    const int count = from_lane(size, way);
#pragma unroll 2
    for (int i = threadIdx.x & (sharers * kWarpSize - 1); i < count; i += sharers * kWarpSize) {
      __pipeline_memcpy_async(target + i, source + i, sizeof(Candidate));
    }
  }
  __pipeline_commit();
  const Tile tile{warp_total(first), int(from_lane(end, kWarpSize - 1))};
  __pipeline_wait_prior(0);
  __syncthreads();
  return tile;
}

}  // namespace pytopk::cuda
