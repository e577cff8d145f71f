// What every rule of the planner starts from.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "cuda/plan.h"

namespace pytopk::cuda {

inline constexpr i64 kMaxBlocks = (i64{1} << 31) - 1;  // in one launch

inline int bit_width(i64 value) { return value > 0 ? std::ilogb(double(value)) + 1 : 0; }
inline i64 power_below(i64 value) { return i64{1} << std::max(bit_width(value) - 1, 0); }
inline i64 power_above(i64 value) { return i64{1} << bit_width(value - 1); }
inline i64 chosen(int override, i64 planned) { return override > 0 ? override : planned; }

struct Task {
  const Problem& problem;
  const DeviceFacts& device;
  const Overrides& overrides;

  const Addressing addressing = addressing_of(problem);
  const i64 rows = std::max<i64>(problem.rows, 1);
  const i64 n = std::max<i64>(problem.axis.extent, 1);
  const i64 k = std::clamp<i64>(problem.k, 1, n);
  const bool is_ragged = problem.lengths.address != nullptr;  // then n is only a bound
  const double items = double(problem.segmented ? rows / problem.dims[0].extent : rows) * n;
  const int item_size = problem.type.size;
  const int vector_items = kVectorBytes / item_size;
  const i64 vectors = divide_up(n, vector_items);
  const bool huge = bit_width(n) > 32;
  const int candidate_bytes = huge || item_size == 8 ? 16 : 8;
  const int max_cluster_blocks = device.architecture >= 90 ? kMaxClusterBlocks : 1;
  const int max_threads =
      std::min<i64>(kMaxThreads, power_below((device.shared_bytes_per_block - buffer_shared_bytes(0)) /
                                             (kCandidateBytesPerThread + kWorkBytesPerThread)));

  // The threads that a row can have with all rows resident at once, at 64 registers a thread.
  i64 filling_threads() const { return power_below(device.multiprocessors * i64{1024} / rows); }

  // What a team's loads cost, in vectors. Unless rows are whole vectors, it loads item by item.
  i64 team_loads() const {
    return addressing.whole_vectors ? vectors : std::max(vectors, n / (item_size < 4 ? 2 : 3));
  }

  bool has_few_rows() const { return filling_threads() >= 256; }

  // How much of the GPU's bandwidth a plan's blocks leave unused, if each reads at this part of its full
  // pace.
  double idle_share(const Plan& plan, double pace = 1) const {
    constexpr double kLoneBlockShares = 2.6;  // of a multiprocessor's, that a block takes with no rivals
    return std::max(1 - kLoneBlockShares * pace * rows * plan.split / device.multiprocessors, 0.0);
  }

  // Neighbours in memory belong to different rows, as along an inner axis. Segments have a stride of 0.
  bool rows_interleave() const {
    const i64 apart = problem.rank > 0 ? std::abs(problem.dims[0].input_stride) : 0;
    return apart > 0 && apart <= kVectorBytes && apart < std::abs(problem.axis.input_stride);
  }

  i64 capacity(int threads) const { return buffer_capacity(threads, candidate_bytes); }
  int clamp_threads(i64 threads) const { return std::clamp<i64>(threads, kWarpSize, max_threads); }
  int threads_for(i64 candidates) const {
    return clamp_threads(power_above(divide_up(candidates, capacity(1))));
  }

  // Cutting a full buffer to its best k must free enough of it to be worth the while.
  bool buffer_holds_winners(int threads) const { return 4 * k <= 3 * capacity(threads); }

  // Unsorted results are quicker selected than sorted once that spares two passes of merging. Near
  // k = n the sample fails too, which takes more of them to make up for.
  bool prefers_trimming() const {
    return !problem.sorted && !is_ragged && k >= (k < 0.9 * n ? 1 << 18 : 1 << 20);
  }

  double scratch_budget() const {
    const double input = items * item_size;
    const i64 slots = problem.operation == Operation::Kth ? 1 : problem.k;
    const double outputs = double(rows) * slots * (item_size + problem.index_size);
    return 0.99 * std::max({1e6, 0.05 * input, 4 * outputs});
  }

  Plan start(Strategy strategy) const {
    Plan plan{};
    plan.strategy = strategy;
    plan.split = plan.launches = plan.emitting_blocks = 1;
    plan.addressing = addressing;
    plan.row_source = is_ragged ? RowSource::Lengths : RowSource::Strides;
    plan.huge = huge;
    plan.candidate_bytes = candidate_bytes;
    plan.chained = device.architecture >= 90;
    set_longest_row(plan, n);
    plan.packed_outputs = problem.operation == Operation::TopK && !problem.segmented &&
                          !problem.ordering.by_magnitude && addressing.access == Access::Dense &&
                          problem.axis.value_stride == item_size &&
                          problem.axis.index_stride == sizeof(i64) && problem.index_size == sizeof(i64);
    plan.orders_all = problem.sorted && problem.operation == Operation::TopK;
    if (problem.operation == Operation::Kth && strategy < Strategy::Bracket) plan.first_written_rank = k - 1;
    plan.fault = overrides.fault;
    plan.counts = overrides.counts;
    return plan;
  }

  void set_longest_row(Plan& plan, i64 length) const {
    plan.longest_row = length;
    plan.spare_position_bits = (plan.huge ? 64 : 32) - bit_width(length);
    plan.sign_mask =
        problem.ordering.by_magnitude && (item_size != 4 || plan.spare_position_bits >= 2) ? 3 : 0;
  }

  // The plan's share of a row for each of `split` blocks. A ragged row works out its own, and no less than
  // this.
  i64 part_vectors(i64 split, i64 least) const { return is_ragged ? least : divide_up(vectors, split); }

  void set_batches(Plan& plan, i64 most_rows) const {
    const i64 batches = divide_up(rows, most_rows);
    plan.batch_rows = divide_up(rows, batches);
    plan.launches *= batches;
  }
};

// Each gives a plan whose strategy is Auto if it cannot run the task.
Plan plan_lanes(const Task& task);
Plan plan_warp(const Task& task);
Plan plan_block(const Task& task);
Plan plan_columns(const Task& task);
Plan plan_grid(const Task& task);
Plan plan_radix(const Task& task);
Plan plan_sort(const Task& task);
Plan plan_bracket(const Task& task);
Plan plan_transfer(const Task& task);
Plan plan_ragged(const Task& task);

// Rules for any kernel that scans a row in a block or a cluster.
int cluster_blocks(const Task& task, int least_threads);
int scanning_threads(const Task& task, int split);

// In µs, for the strategies up to Sort.
double estimated_time(const Task& task, const Plan& plan);

// The best plan for rows of one length and one k. It serves Kth too, unless it has merge passes or trims.
Plan choose_for_topk(const Task& task);
Plan choose_for_kth(const Task& task);
Plan choose_for_ragged(const Task& task);

}  // namespace pytopk::cuda
