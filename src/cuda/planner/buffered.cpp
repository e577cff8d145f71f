// Launch shapes of the strategies that rank a row's candidates in one block's buffer.
#include "cuda/planner/sampling.h"

namespace pytopk::cuda {
namespace {

// Large clusters of full blocks find no room on some multiprocessors, and would make a second wave.
bool full_blocks_fit(const Task& task, i64 split) {
  return split < 4 || 11 * task.rows * split <= 10 * task.device.multiprocessors;
}

// The least block whose buffer seldom overflows.
int holding_threads(const Task& task) {
  const int least = task.threads_for(std::max(1.25 * task.k + 18 * std::sqrt(task.k) + 60, 1.34 * task.k));
  // Narrow items tie, which blurs the threshold. On an idle GPU, spare room is free.
  const int for_ties = task.item_size <= 2 && task.k > 8 ? 2 * kWarpSize : 0;
  const int roomy = std::min<i64>({task.threads_for(2.5 * task.k), task.filling_threads(), 512});
  return std::max({least, for_ties, roomy});
}

}  // namespace

// A multiprocessor for each block, as long as each has enough to read to pay for the cluster's barrier.
int cluster_blocks(const Task& task, int least_threads) {
  const i64 work =
      task.addressing.access == Access::Dense ? task.vectors : std::max(task.vectors, task.n / 3);
  if (work <= 2048) return 1;
  const i64 useful = std::min(task.device.multiprocessors / task.rows, work / 512);
  const i64 split = std::min<i64>(power_below(useful), task.max_cluster_blocks);
  return least_threads < kMaxThreads || full_blocks_fit(task, split) ? split : split / 2;
}

int scanning_threads(const Task& task, int split) {
  const i64 part = task.vectors / split;
  // Where blocks come in many waves, small ones hide each other's barriers.
  const i64 busy = std::min<i64>(power_below(part / 12), part < 16384 ? 256 : 512);
  const i64 useful = part >= 32768 && full_blocks_fit(task, split) ? 1024 : part >= 4096 ? 512 : 256;
  const i64 filling = std::min({task.filling_threads(), useful, power_above(task.vectors) / 2});
  return task.filling_threads() < 128 ? busy : std::max(busy, filling);
}

Plan plan_block(const Task& task) {
  Plan plan = task.start(Strategy::Block);
  const int holding = holding_threads(task);
  plan.split = chosen(task.overrides.split, cluster_blocks(task, holding));
  plan.part_vectors = task.part_vectors(plan.split, 256);
  plan.threads = chosen(task.overrides.threads,
                        task.clamp_threads(std::max(scanning_threads(task, plan.split), holding)));
  if (task.huge || !task.buffer_holds_winners(plan.threads) || plan.split > task.max_cluster_blocks ||
      divide_up(task.vectors, plan.split) > kMaxPartVectors) {
    return {};
  }
  plan.sampling = block_sampling(task, plan.threads);
  // Blocks that start early take whichever multiprocessors are idle, and may crowd one part of the chip.
  const bool leaves_idle = 8 * task.rows * plan.split < 7 * task.device.multiprocessors;
  plan.chained &= !(leaves_idle && plan.part_vectors >= 1 << 17);
  task.set_batches(plan, kMaxBlocks / plan.split);
  return plan;
}

Plan plan_columns(const Task& task) {
  if (task.addressing.access == Access::General || task.is_ragged || task.huge || task.n < kColumnGroups ||
      task.n > 1 << 30 || task.vectors > kMaxPartVectors) {
    return {};
  }
  Plan plan = task.start(Strategy::Columns);
  plan.sampling = columns_sampling(task);
  const double most = shuffled_candidates(task, plan.sampling, kColumnsDeviations);
  plan.threads = chosen(task.overrides.threads, task.threads_for(std::max(most, 1.5 * task.k)));
  if (!task.buffer_holds_winners(plan.threads)) return {};
  plan.part_vectors = task.vectors;
  const i64 batches = divide_up(task.n, kColumnInterleave * column_batch_items(task.item_size));
  const i64 batches_per_thread =
      std::clamp<i64>(batches * kColumnInterleave / task.filling_threads() / 4, 1, 4);
  plan.slices = kColumnInterleave * divide_up(batches, chosen(task.overrides.split, batches_per_thread));
  plan.launches = 3;

  const double room = task.scratch_budget();
  plan.list_capacity = std::clamp<i64>(std::min(most, room / task.candidate_bytes - 2), task.k, task.n);
  const i64 row_bytes = (2 + plan.list_capacity) * task.candidate_bytes;
  task.set_batches(plan, std::clamp<double>(room / row_bytes, 1, kMaxBlocks / 2 / plan.slices));
  plan.sampled_rows = std::min<i64>(power_below(plan.batch_rows / 64), kWarpSize);
  plan.neighbours = std::min(task.problem.rank > 0 ? task.problem.dims[0].extent : 1, plan.batch_rows);
  plan.scratch.lists[0] = plan.batch_rows * task.candidate_bytes;
  plan.scratch_bytes = plan.batch_rows * row_bytes;
  return plan;
}

}  // namespace pytopk::cuda
