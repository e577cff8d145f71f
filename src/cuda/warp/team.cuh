// The lanes that share a row in the Lanes and Warp strategies: an aligned power of two of them.
#pragma once

#include "cuda/row/format.cuh"

namespace pytopk::cuda {

struct Team {
  int width, lane;

  PYTOPK_DEVICE explicit Team(const Call& call) : width(call.plan.split), lane(threadIdx.x & (width - 1)) {}

  PYTOPK_DEVICE int index_in_block() const { return threadIdx.x >> highest_bit(width); }

  PYTOPK_DEVICE u32 first_row_of_block() const {
    return blockIdx.x * (kTeamBlockThreads >> highest_bit(width));
  }

  // May be past the batch's end. Such a team repeats the last row, since the whole warp must shuffle.
  PYTOPK_DEVICE u32 row() const { return first_row_of_block() + index_in_block(); }

  PYTOPK_DEVICE int first_lane() const { return lane_index() - lane; }
  PYTOPK_DEVICE u32 lane_mask() const { return kAllLanes >> (kWarpSize - width) << first_lane(); }

  // The sum must be below 2^width, as all teams add up in fields of one word.
  PYTOPK_DEVICE int small_sum(u32 value) const {
    return (warp_sum(value << first_lane()) & lane_mask()) >> first_lane();
  }

  // Adds the lanes' `wanted` to `count`, and returns where this lane's share starts.
  PYTOPK_DEVICE int claim(int wanted, int& count) const {
    const int end = warp_inclusive_sum(wanted);
    const int base = count - from_lane(end - wanted, first_lane());
    count = base + from_lane(end, first_lane() + width - 1);
    return base + end - wanted;
  }
};

}  // namespace pytopk::cuda
