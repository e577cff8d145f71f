// The lanes that share a row in the Lanes and Warp strategies: an aligned power of two of them.
#pragma once

#include "cuda/row/writer.cuh"

namespace pytopk::cuda {

struct Team {
  int width, lane, index;  // the last counts the block's teams

  PYTOPK_DEVICE explicit Team(const Call& call)
      : width(call.plan.split), lane(threadIdx.x & (width - 1)), index(threadIdx.x >> highest_bit(width)) {}

  // The block's threads dealt to the teams in turn. Such a team can load and store, but not shuffle.
  PYTOPK_DEVICE Team crosswise() const {
    Team team = *this;
    team.lane = threadIdx.x >> highest_bit(teams());
    team.index = threadIdx.x & (teams() - 1);
    return team;
  }

  PYTOPK_DEVICE u32 teams() const { return blockDim.x >> highest_bit(width); }
  PYTOPK_DEVICE u32 first_row_of_block() const { return blockIdx.x * teams(); }

  // May be past the batch's end. Such a team repeats the last row, since the whole warp must shuffle.
  PYTOPK_DEVICE u32 row() const { return first_row_of_block() + index; }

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

// To teams, ragged rows are never dense, which keeps them out of the quickest kernels.
template <class F>
PYTOPK_DEVICE bool teams_are_ragged(const Call& call) {
  return !F::kDense && is_ragged(call);
}

template <class F>
PYTOPK_DEVICE PlacedRow locate_for_team(const Call& call, u32 row) {
  row = lesser_of(row, call.batch_rows - 1);
  return teams_are_ragged<F>(call) ? locate_by_length(call, row) : locate_by_strides(call, row);
}

// The teams of a warp go in step, each for as long as the longest row needs.
template <class F>
PYTOPK_DEVICE int longest_in_warp(const RowReader<F>& reader) {
  return teams_are_ragged<F>(reader.call) ? warp_max(reader.length()) : reader.length();
}

// What the lengths say of a row, small enough to pass between lanes.
struct Extent {
  i64 first_position;
  int length;  // -1 for a row that is left to other kernels

  static PYTOPK_DEVICE Extent of(const PlacedRow& row) {
    return {row.first_position, row.values ? int(row.length) : -1};
  }

  PYTOPK_DEVICE Extent in_lane(int lane) const {
    return {from_lane(first_position, lane), from_lane(length, lane)};
  }
};

// Writes a row's results, as the `lane`-th of `lanes`. Only a ragged row needs its `extent`.
template <class F, class PositionOf>
PYTOPK_DEVICE void write_for_team(const Call& call, u32 row, Extent extent, int lane, int lanes,
                                  PositionOf position_of) {
  PlacedRow placed = locate_by_strides(call, row);
  int winners = call.problem.k;
  if (teams_are_ragged<F>(call)) {
    if (extent.length < 0) return;
    placed.items += extent.first_position * call.problem.axis.input_stride;
    placed.length = extent.length;
    placed.first_position = extent.first_position;
    winners = lesser_of(call.problem.k, placed.length);
  }
  with_writer<F>(
      call,
      [&](const auto& writer) {
        if (teams_are_ragged<F>(call)) writer.pad(placed.length + lane, lanes);
        writer.write_each(lane, lanes, winners, position_of);
      },
      placed);
}

}  // namespace pytopk::cuda
