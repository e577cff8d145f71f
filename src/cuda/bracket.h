// What the Bracket strategy adds to a plan, and the statistics of its pivots. Plain C++.
#pragma once

#include <algorithm>
#include <cmath>

#include "cuda/geometry.h"

namespace pytopk::cuda {

// Who serves a row.
enum class BracketScope : u8 {
  Team,   // a warp or part of one, with the whole row in registers
  Block,  // a block or a cluster, with the candidates between the pivots in shared memory
  Grid,   // any number of blocks, with those candidates in scratch
};

inline constexpr int kLeastTeamSlots = 8, kMostTeamSlots = 32;  // items that a lane holds

// The ranks in a sample, counted from 1, of the pivots. A rank outside the sample stands for no pivot.
struct PivotRanks {
  int size, ceiling, floor;
  float spacing;  // items of the row for each of the sample

  // The items that lie between the pivots, at 4 sigma over their mean.
  PYTOPK_HOST_DEVICE float most_between() const {
    const float ranks = floor - ceiling;
    return (ranks + 4 * std::sqrt(ranks)) * spacing;
  }
};

// What the blocks of a row share in scratch. It starts as zeros.
struct alignas(16) BracketState {
  u64 above;  // candidates from the ceiling up
  u64 found;  // between the pivots, also those that the list had no room for
  RadixProgress progress;
  u64 histogram[kRadixBins];
};

struct BracketPlan {
  BracketScope scope;
  int least_sample, most_sample;  // items; powers of two. Grid takes the most
  int run_items;                  // neighbours that are drawn together; a power of two
  float deviations;               // of the margin on either side of the k-th
  int samples;                    // Grid: each gives pivots, of which the medians count; odd, or 0
  int sample_threads;             // Grid
  int filter_blocks;              // Grid: a row; they share the plan's `split` parts
  int lone_count;                 // Grid: candidates that one block finishes by itself
  // Grid: a row's scratch holds its state, each sample's pivots and the medians, the list and the shortlist.
  i64 row_bytes, list_offset, shortlist_offset;

  // `room` is for the candidates between the pivots.
  PYTOPK_HOST_DEVICE PivotRanks ranks_in(int size, float length, float k, float room) const {
    const float per_item = 1 / length, share = k * per_item, mean = share * size, sampled = size * per_item;
    // The sampled winners are hypergeometric. The other terms cover skew, and sorted data.
    const float variance = std::max(mean * (1 - share) * (1 - sampled), 0.0f);
    const float wanted =
        deviations * std::sqrt(variance) + deviations * deviations * (1.0f / 6) + 1 + run_items / 2;
    // Better a likelier miss than a sure overflow.
    const float margin = std::min(wanted, 0.43f * room * sampled);
    return {size, std::max(int(mean - margin), 0), std::min(int(mean + margin), size) + 1, length / size};
  }
};

}  // namespace pytopk::cuda
