// Which strategy gives the k-th item, and the launch shapes of Bracket.
//
// Overrides also pick Bracket's scope: `samples` the grid, and else `threads` a block.
#include "cuda/planner/task.h"

namespace pytopk::cuda {
namespace {

// Margins against a miss, in standard deviations. The costlier fallback gets the wider one.
constexpr double kBlockDeviations = 3.5, kGridDeviations = 4.4;

constexpr int kLeastSample = 256;  // fills the first warp's share of the buffer
constexpr i64 kMostBlockItems = i64{1} << 30;

// Where the host cannot see k, the median is the hardest.
double hardest_k(const Task& task) { return task.problem.ks.address ? (task.n + 1) / 2 : task.k; }

double most_between(const Task& task, const BracketPlan& bracket) {
  return bracket.ranks(task.n, hardest_k(task), task.n * 8.0).most_between(task.n);
}

Plan plan_teams(const Task& task) {
  Plan plan = task.start(Strategy::Bracket);
  const i64 size = power_above(task.n);
  // On an idle GPU a row takes more lanes.
  const i64 lanes =
      std::max(size / kManyTeamSlots, std::min(size / kFewTeamSlots, task.filling_threads() / 2));
  plan.split = chosen(task.overrides.split, std::clamp<i64>(lanes, 1, kWarpSize));
  if (plan.split > kWarpSize || size > plan.split * kManyTeamSlots) return {};
  plan.bracket.scope = BracketScope::Team;
  plan.threads = kTeamBlockThreads;
  plan.network_size = size <= plan.split * kFewTeamSlots ? kFewTeamSlots : kManyTeamSlots;
  task.set_batches(plan, kMaxBlocks);
  return plan;
}

BracketPlan block_bracket(const Task& task, int threads) {
  BracketPlan bracket{BracketScope::Block};
  bracket.most_sample = task.capacity(threads);
  bracket.least_sample = std::min(kLeastSample, bracket.most_sample);
  // Single items would bring in much of a long row, too long before the scan for the cache to keep it.
  const bool takes_runs = task.addressing.access == Access::Dense && task.vectors >= 2 * bracket.most_sample;
  bracket.run_items = takes_runs ? 4 : 1;
  bracket.deviations = kBlockDeviations;
  return bracket;
}

bool block_has_room(const Task& task, int threads) {
  // A k for each row is mostly small, as in sampling tokens. The few others may take a thin margin.
  const double allowance = task.problem.ks.address && threads == task.max_threads ? 1.7 : 1;
  return task.n <= task.capacity(threads) ||
         most_between(task, block_bracket(task, threads)) <= allowance * task.capacity(threads);
}

Plan plan_blocks(const Task& task) {
  int holding = kWarpSize;
  while (holding < task.max_threads && !block_has_room(task, holding)) holding *= 2;
  Plan plan = task.start(Strategy::Bracket);
  plan.split = chosen(task.overrides.split, cluster_blocks(task, holding));
  // On an idle GPU, a row that fits is quickest ranked whole.
  const int whole = task.n <= task.capacity(task.max_threads) ? task.threads_for(task.n) : 0;
  const int busy = whole > 0 && whole <= task.filling_threads() ? whole : scanning_threads(task, plan.split);
  plan.threads = chosen(task.overrides.threads, task.clamp_threads(std::max(busy, holding)));
  if (task.n > kMostBlockItems || plan.split > task.max_cluster_blocks ||
      task.vectors / plan.split > kMaxPartVectors) {
    return {};
  }
  if (task.n <= task.capacity(plan.threads)) plan.split = 1;
  plan.part_vectors = task.part_vectors(plan.split, 256);
  plan.bracket = block_bracket(task, plan.threads);
  task.set_batches(plan, kMaxBlocks / plan.split);
  return plan;
}

// Sets all that follows from the number of samples. With none, only the radix select runs.
void take_samples(const Task& task, Plan& plan, int samples) {
  BracketPlan& bracket = plan.bracket;
  bracket.samples = samples;
  bracket.deviations = kGridDeviations * (samples > 1 ? 1.25 / std::sqrt(samples) : 1);
  const i64 shortlist = task.capacity(plan.run_threads);
  // A median's error is smaller than a sample's, so the margin that most_between adds is ample.
  const i64 between = samples == 0 ? 0 : std::min<double>(most_between(task, bracket), task.n);
  plan.list_capacity = divide_up(std::max(between, shortlist), 2) * 2;  // keeps the rows aligned
  plan.whole_length = samples == 0 ? task.n : bracket.most_sample;
  bracket.list_offset = bracket.shortlist_offset =
      sizeof(BracketState) + 2 * (samples + 1) * task.candidate_bytes;
  bracket.row_bytes = bracket.list_offset + plan.list_capacity * task.candidate_bytes;
  if (plan.list_capacity <= bracket.lone_count) return;
  bracket.shortlist_offset = bracket.row_bytes;
  bracket.row_bytes += shortlist * task.candidate_bytes;
}

void choose_samples(const Task& task, Plan& plan) {
  const BracketPlan& bracket = plan.bracket;
  const double budget = task.scratch_budget();
  // A sampled item costs about as much as three that are listed.
  const double balanced = std::cbrt(2.0 * task.n * std::min(hardest_k(task), task.n - hardest_k(task) + 1));
  const i64 idle =
      std::min<i64>(task.device.multiprocessors / task.rows, task.n / (16 * bracket.most_sample));
  const int most = std::min(plan.threads, 256) - 1;
  int samples =
      std::min<i64>(std::max<i64>(balanced / bracket.most_sample, std::min<i64>(idle, 31)) | 1, most);
  for (;; samples = std::min(2 * samples + 1, most)) {
    take_samples(task, plan, samples);
    const bool is_cheap = 16.0 * samples * bracket.most_sample <= task.n;
    if (samples == most || bracket.row_bytes * (is_cheap ? task.rows : 1) <= budget) break;
  }
  if (bracket.row_bytes > budget) take_samples(task, plan, 0);
}

Plan plan_grid_brackets(const Task& task) {
  Plan plan = task.start(Strategy::Bracket);
  BracketPlan& bracket = plan.bracket;
  bracket.scope = BracketScope::Grid;
  // The radix select keeps its histogram in the buffer.
  constexpr int kLeastThreads = kRadixBins * sizeof(u32) / kCandidateBytesPerThread;
  const int forced = task.overrides.threads > 0 ? std::max(task.overrides.threads, kLeastThreads) : 0;
  plan.threads = chosen(forced, task.clamp_threads(512));
  plan.run_threads = chosen(forced, task.max_threads);
  bracket.sample_threads = chosen(forced, task.clamp_threads(task.n >= 1 << 24 ? 1024 : 512));
  bracket.least_sample = bracket.most_sample = task.capacity(bracket.sample_threads);
  bracket.run_items = 1;
  bracket.lone_count = 8 * task.capacity(plan.run_threads);
  if (task.n <= bracket.most_sample) {
    take_samples(task, plan, 0);
  } else if (task.overrides.samples > 0) {
    take_samples(task, plan, std::min(task.overrides.samples | 1, plan.threads - 1));
  } else {
    choose_samples(task, plan);
  }
  plan.launches = bracket.samples > 0 ? 3 : 2;
  task.set_batches(plan, std::max<i64>(task.scratch_budget() / bracket.row_bytes, 1));
  plan.scratch_bytes = plan.batch_rows * bracket.row_bytes;

  const i64 resident = task.device.multiprocessors * (kMaxThreads / plan.threads);
  // Any ragged row may hold most of the items, and small parts even out the last wave.
  const i64 wanted = std::max(resident / plan.batch_rows, task.is_ragged || 2 * plan.batch_rows > resident
                                                              ? std::min(task.vectors / 16384, resident)
                                                              : 0);
  const i64 split = chosen(task.overrides.split, std::min(wanted, task.vectors / (4 * plan.threads)));
  plan.split = std::max(split, divide_up(task.vectors, kMaxPartVectors));
  plan.part_vectors = divide_up(task.part_vectors(plan.split, 8 * plan.threads), 8) * 8;  // whole cache lines
  plan.run_blocks =
      std::max(task.device.multiprocessors / plan.batch_rows, divide_up(task.n, kMostBlockItems));
  return plan;
}

// Whether a top-k plan, which ranks k items to give one, is the quicker.
bool suits_topk(const Task& task, const Plan& plan) {
  if (plan.merge_passes > 0 || plan.trims) return false;
  switch (plan.strategy) {
    case Strategy::Lanes:
    case Strategy::Warp:
    case Strategy::Columns:
      return true;
    case Strategy::Sort:
      return task.n > kWarpSize * kManyTeamSlots && task.threads_for(task.n) <= task.filling_threads();
    default:
      return task.k <= 2048 && task.k * task.k <= 16 * task.n;
  }
}

}  // namespace

Plan plan_bracket(const Task& task) {
  if (task.overrides.samples > 0) return plan_grid_brackets(task);
  if (task.overrides.threads > 0) return plan_blocks(task);
  Plan plan = plan_teams(task);
  if (plan.strategy != Strategy::Auto) return plan;
  plan = plan_blocks(task);
  if (plan.strategy != Strategy::Auto && block_has_room(task, plan.threads) && !starves(task, plan))
    return plan;
  return plan_grid_brackets(task);
}

Plan choose_for_kth(const Task& task) {
  const Problem& problem = task.problem;
  if (!task.is_ragged && !problem.ks.address && problem.k == task.k && problem.axis.extent > 0) {
    const Plan plan = choose_for_topk(task);
    if (suits_topk(task, plan)) return plan;
  }
  return plan_bracket(task);
}

}  // namespace pytopk::cuda
