// Where a row is sampled. Plain C++.
#pragma once

#include "common/sampling.h"
#include "cuda/geometry.h"

namespace pytopk::cuda {

// The row is cut into equal strata, and a run of neighbouring items is drawn from each. Runs are dealt to the
// groups in turn. The `rank`-th best of the groups' best items is a likely lower bound of the k-th item.
//
// Where neighbours are alike, as in sorted or smooth data, that bound is far too low. The runs' first items
// alone give a second one, which suits such data. Both hold for any data, so the higher one is used.
struct Sampling {
  int groups;  // a power of two, at least a warp; or 0 if the row is too short to sample
  int runs_per_group;
  int run_vectors;   // 1, 2 or 4; or 0 for a run of one item
  float deviations;  // the margin against too few candidates
  int rank;
  int rank_of_firsts;
  u32 stratum;           // in runs; at least 1, so that draws are distinct
  u32 stratum_fraction;  // of a run, in 2^32nds

  PYTOPK_HOST_DEVICE int run_items(int vector_items) const {
    return run_vectors ? run_vectors * vector_items : 1;
  }

  // Of those that whole vectors cover, wherever a row of n items starts.
  template <class Size>
  PYTOPK_HOST_DEVICE Size runs_in(Size n, int vector_items) const {
    return run_vectors
               ? (std::max<Size>(n, vector_items - 1) - (vector_items - 1)) / vector_items >> run_vectors / 2
               : n;
  }

  // Sets the ranks and the strata. The row must have a run for each draw.
  template <class Size>
  PYTOPK_HOST_DEVICE void spread_over(Size n, Size k, int vector_items) {
    rank = safe_rank(n, k, groups, runs_per_group * run_items(vector_items), deviations);
    rank_of_firsts = safe_rank(n, k, groups, runs_per_group, deviations);
    const Size runs = runs_in(n, vector_items);
    const u32 draws = groups * runs_per_group;
    stratum = std::min<Size>(runs / draws, ~u32{0});
    stratum_fraction = u32(runs % draws) * (~u32{0} / draws);
  }

  // The same for a row that may be shorter than planned, which gets shorter runs and fewer groups, or none.
  template <class Size>
  PYTOPK_HOST_DEVICE void shrink_to(Size n, Size k, int vector_items) {
    auto group_items = [&] { return float(runs_per_group * run_items(vector_items)); };
    auto overdraws = [&] { return runs_in(n, vector_items) < u32(groups * runs_per_group); };
    while (runs_per_group == 1 && groups > 2 * kWarpSize && u32(groups) > k &&
           16 * groups * group_items() > n)
      groups /= 2;
    while (run_vectors > 0 && (overdraws() || k * group_items() > float(kMostWinnersPerGroup) * n))
      run_vectors /= 2;
    if (n <= k || overdraws()) groups = 0;
    if (groups > 0) spread_over(n, k, vector_items);
  }

  // The search for a rank may end this much further down.
  static PYTOPK_HOST_DEVICE int slack(int rank) { return rank < 256 ? rank / 16 : 16; }

  // The golden ratio scatters the draws, so that periodic data does not line up with them.
  template <class Position>
  PYTOPK_HOST_DEVICE Position draw(u32 number) const {
    const u32 jitter = (number + 1) * 0x9e3779b9u;
    return Position(number) * stratum + u32(u64(number) * stratum_fraction >> 32) +
           u32(u64(jitter) * stratum >> 32);
  }
};

}  // namespace pytopk::cuda
