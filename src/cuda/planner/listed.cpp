// Launch shapes and scratch of the strategies that end by sorting a list: of candidates, or the whole row.
#include "cuda/planner/sampling.h"

namespace pytopk::cuda {
namespace {

// The radix select keeps its histogram in the buffer.
constexpr int kLeastThreads = kRadixBins * sizeof(u32) / kCandidateBytesPerThread;

// A list's margin against too many candidates, in standard deviations.
constexpr double kSortedDeviations = 4.5;

int passes_to_merge(i64 runs) { return divide_up(bit_width(runs - 1), bit_width(kMaxMergeWays - 1)); }

// For a list that needs merging. Small blocks hide each other's latencies, but large ones may spare a pass.
int threads_for_runs(const Task& task, i64 candidates) {
  auto passes = [&](int threads) { return passes_to_merge(divide_up(candidates, task.capacity(threads))); };
  const int threads = task.clamp_threads(passes(256) > 1 ? 512 : 256);
  return passes(task.max_threads) < passes(threads) ? task.max_threads : threads;
}

// Plans the merges, the scratch and the batches.
void plan_merges(const Task& task, Plan& plan) {
  const i64 runs = divide_up(plan.list_capacity, plan.run_span);
  // Multiprocessors that have nothing else to do share the writes of a large k, by rank. That is quicker than
  // one block's writes in any order.
  if (runs == 1 && task.problem.operation == Operation::TopK && !plan.trims && task.k >= 512) {
    plan.emitting_blocks = std::clamp<i64>(task.device.multiprocessors / task.rows, 1, task.k / 128);
  }
  plan.run_blocks = std::max<i64>({runs, plan.split, plan.emitting_blocks});
  plan.merge_passes = passes_to_merge(runs);
  if (runs > 1) {
    plan.merge_ways = std::min<int>(std::ceil(std::pow(runs, 1.0 / plan.merge_passes) - 1e-9), kMaxMergeWays);
    plan.merge_threads = task.clamp_threads(plan.run_threads > 256 ? 512 : 256);
  }
  plan.launches += plan.merge_passes;

  plan.bins_by_value = task.problem.type.kind == Kind::BFloat ||
                       (task.problem.type.kind == Kind::Float && task.item_size >= 4);

  const bool has_state = plan.strategy != Strategy::Sort;
  const i64 state_bytes = has_state ? sizeof(RowState) : 0;
  const i64 sample_bytes = 2 * plan.sample_teams * task.candidate_bytes;
  const i64 list_bytes = plan.list_capacity * task.candidate_bytes;
  const int lists = plan.merge_passes > 1 ? 2 : has_state || plan.merge_passes > 0;
  const i64 row_bytes = state_bytes + sample_bytes + lists * list_bytes;
  const i64 most_blocks = 4 * plan.run_blocks * divide_up(plan.run_span, 256) + kMaxThreads;
  const double fitting = row_bytes > 0 ? task.scratch_budget() / row_bytes : task.rows;
  task.set_batches(plan, std::clamp<double>(fitting, 1, std::max<i64>(kMaxBlocks / most_blocks, 1)));
  plan.scratch.samples = plan.batch_rows * state_bytes;
  plan.scratch.lists[0] = plan.scratch.samples + plan.batch_rows * sample_bytes;
  plan.scratch.lists[1] = plan.scratch.lists[0] + plan.batch_rows * list_bytes;
  plan.scratch_bytes = plan.batch_rows * row_bytes;
}

// A larger block has more groups and so a finer threshold, but takes longer to find it.
int filtering_threads(const Task& task) {
  if (!task.buffer_holds_winners(task.max_threads)) return 1024;
  return task.k <= 256 && task.rows * task.vectors <= 1 << 19 ? 256 : 512;
}

Plan start_collecting(const Task& task, Strategy strategy) {
  Plan plan = task.start(strategy);
  const int threads = task.clamp_threads(filtering_threads(task));
  plan.threads = std::max<int>(chosen(task.overrides.threads, threads), kLeastThreads);
  const i64 resident = task.device.multiprocessors * (kMaxThreads / plan.threads);
  // Any segment may hold most of the items. This balances its time against that of blocks that find no work.
  const i64 affordable = std::sqrt(0.1 * task.items / task.rows);
  const i64 filling =
      std::max(resident / task.rows, task.problem.segmented ? std::min(affordable, resident) : 0);
  // A block needs a tile to read, or hits enough to keep it busy.
  const i64 busy = std::max(task.vectors / (4 * plan.threads), task.k / plan.threads);
  const i64 split = chosen(task.overrides.split, std::min(filling, busy));
  plan.split = std::max(split, divide_up(task.vectors, kMaxPartVectors));
  plan.part_vectors = divide_up(task.part_vectors(plan.split, 8 * plan.threads), 8) * 8;  // whole cache lines
  return plan;
}

// The candidates that a list may have if that many rows share the scratch.
double list_room(const Task& task, const Plan& plan, i64 rows) {
  const int lists = task.buffer_holds_winners(task.max_threads) ? 1 : 2;
  const double candidates = (task.scratch_budget() / rows - sizeof(RowState)) / task.candidate_bytes;
  return (candidates - 2 * plan.sample_teams) / lists - task.vector_items;
}

// For a list that seldom has more than `usual` candidates, and should have room for `most`.
void plan_list(const Task& task, Plan& plan, double usual, double most) {
  // All rows in one batch, unless that leaves too little room even for ordinary data.
  const double shared_room = list_room(task, plan, task.rows);
  const double room = shared_room >= usual ? shared_room : list_room(task, plan, 1);
  plan.list_capacity =
      std::clamp<i64>(std::min(std::max(most, usual), room), task.k, task.n) + task.vector_items;
  const bool may_be_one_run = task.buffer_holds_winners(task.max_threads) && plan.list_capacity < (1 << 20);
  const int threads = may_be_one_run || task.prefers_trimming()
                          ? task.threads_for(std::max(usual, 1.5 * task.k))
                          : threads_for_runs(task, plan.list_capacity);
  plan.run_threads = std::max<int>(threads, 2 * kLeastThreads);
  const bool is_one_run = task.buffer_holds_winners(plan.run_threads) && plan.list_capacity < (1 << 20);
  // Radix has the radix select at work anyway.
  const bool may_trim = !task.problem.sorted && !task.is_ragged && !is_one_run;
  plan.trims = task.prefers_trimming() || (may_trim && plan.strategy == Strategy::Radix);
  plan.run_span = is_one_run || plan.trims ? plan.list_capacity : task.capacity(plan.run_threads);
  if (task.is_ragged) {
    plan.whole_length =
        is_one_run ? std::min(plan.list_capacity, task.capacity(plan.run_threads)) : plan.list_capacity;
  }
  plan_merges(task, plan);
}

}  // namespace

Plan plan_grid(const Task& task) {
  if (task.n < kSampleThreads) return {};
  Plan plan = start_collecting(task, Strategy::Grid);
  plan.launches = 3;
  const Sampling& sampling = plan.sampling =
      grid_sampling(task, plan.threads, list_room(task, plan, task.rows));
  if (sampling.runs_per_group > 1) {
    plan.sample_teams = sampling.groups * divide_up(sampling.runs_per_group, kWarpSize);
  }
  plan_list(task, plan, shuffled_candidates(task, sampling, 3),
            sorted_candidates(task, sampling, kSortedDeviations));
  return plan;
}

Plan plan_radix(const Task& task) {
  Plan plan = start_collecting(task, Strategy::Radix);
  plan.launches = 2;
  plan_list(task, plan, task.k, 2.0 * task.k + 1024);
  return plan;
}

Plan plan_sort(const Task& task) {
  Plan plan = task.start(Strategy::Sort);
  // With multiprocessors to spare, a few items a thread are quicker than a full buffer.
  const i64 spread =
      std::min({task.filling_threads() / 2, power_above(task.n) / (task.n > 512 ? 4 : 2), i64{512}});
  const int threads = task.clamp_threads(std::max<i64>(task.threads_for(task.n), spread));
  const bool is_one_run = task.n <= task.capacity(task.max_threads);
  plan.threads = plan.run_threads =
      chosen(task.overrides.threads, is_one_run ? threads : threads_for_runs(task, task.n));
  plan.run_span = task.capacity(plan.threads);
  plan.list_capacity = plan.whole_length = task.n;
  if (is_one_run && plan.threads >= 256 && !task.is_ragged)
    plan.rows_ahead = task.device.multiprocessors * (kMaxThreads / plan.threads);
  plan_merges(task, plan);
  return plan;
}

}  // namespace pytopk::cuda
