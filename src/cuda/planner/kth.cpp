// Which strategy gives the k-th item, and the launch shapes of Bracket.
//
// Overrides also pick Bracket's scope: `samples` the grid, and else `threads` a block.
#include "cuda/planner/task.h"

namespace pytopk::cuda {
namespace {

// Margins against a miss, in standard deviations. The costlier fallback gets the wider one.
constexpr double kBlockPivotDeviations = 3.8, kGridPivotDeviations = 4.4;

constexpr int kLeastSample = 256;        // fills the first warp's share of the buffer
constexpr int kLeastRadixThreads = 256;  // their buffer holds the radix select's histogram
constexpr i64 kMostBlockItems = i64{1} << 30;

// Where the host cannot see k, the median is the hardest.
double hardest_k(const Task& task) { return task.problem.ks.address ? (task.n + 1) / 2 : task.k; }

double most_between(const Task& task, const BracketPlan& bracket) {
  const PivotRanks ranks = bracket.ranks_in(bracket.most_sample, task.n, hardest_k(task), INFINITY);
  if (bracket.samples <= 1) return std::min<double>(ranks.most_between(), task.n);
  // The two medians seldom come from one sample, so their distance also varies with a sample's own error.
  const double share = hardest_k(task) / task.n, apart = ranks.floor - ranks.ceiling;
  const double error = std::max(ranks.size * share * (1 - share), apart);
  const double variance = 2 * std::sqrt(apart * error) / bracket.samples;
  return std::min<double>((apart + kGridPivotDeviations * std::sqrt(variance)) * ranks.spacing, task.n);
}

Plan plan_teams(const Task& task) {
  Plan plan = task.start(Strategy::Bracket);
  const i64 size = power_above(task.n);
  // Many slots in few lanes would spread each load over many lines. On an idle GPU a row takes more lanes.
  const i64 slots = size >= 64 || task.rows_interleave() ? kMostTeamSlots : kMostTeamSlots / 2;
  const i64 lanes = std::max(size / slots, std::min(size / kLeastTeamSlots, task.filling_threads() / 2));
  plan.split = chosen(task.overrides.split, std::clamp<i64>(lanes, 1, kWarpSize));
  if (plan.split > kWarpSize || size > plan.split * kMostTeamSlots) return {};
  plan.bracket.scope = BracketScope::Team;
  plan.threads = kTeamBlockThreads;
  plan.network_size = std::max<i64>(size / plan.split, kLeastTeamSlots);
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
  bracket.deviations = kBlockPivotDeviations;
  return bracket;
}

bool block_has_room(const Task& task, int threads) {
  // A k for each row is mostly small, as in sampling tokens. The few others may take a thin margin.
  const double allowance = task.problem.ks.address && threads == task.max_threads ? 1.8 : 1;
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

// Sets all that follows from the samples. With none, only the radix select runs.
void take_samples(const Task& task, Plan& plan, int samples, int sample_threads, int run_items) {
  BracketPlan& bracket = plan.bracket;
  bracket.samples = samples;
  bracket.sample_threads = sample_threads;
  bracket.most_sample = task.capacity(sample_threads);
  bracket.run_items = run_items;
  bracket.deviations = kGridPivotDeviations * (samples > 1 ? 1.25 / std::sqrt(samples) : 1);
  const i64 between = samples == 0 ? 0 : most_between(task, bracket);
  // Blocks that share a row wait for each other, which pays only if they would be idle. Small ones are
  // quicker.
  const bool shares = 4 * task.rows < task.device.multiprocessors;
  const int holding = samples == 0 ? task.max_threads
                      : shares     ? task.clamp_threads(between > 1 << 19 ? kMaxThreads : 256)
                                   : task.threads_for(between);
  plan.run_threads = std::max<int>(chosen(task.overrides.threads, holding), kLeastRadixThreads);
  const i64 shortlist = task.capacity(plan.run_threads);
  plan.list_capacity = divide_up(std::max(between, shortlist), 2) * 2;  // keeps the rows aligned
  plan.whole_length = samples == 0 ? task.n : bracket.most_sample;
  bracket.lone_count = (shares ? 4 : 16) * shortlist;

  bracket.list_offset = bracket.shortlist_offset =
      sizeof(BracketState) + 2 * (samples + 1) * task.candidate_bytes;
  bracket.row_bytes = bracket.list_offset + plan.list_capacity * task.candidate_bytes;
  if (plan.list_capacity <= bracket.lone_count) return;
  bracket.shortlist_offset = bracket.row_bytes;
  bracket.row_bytes += shortlist * task.candidate_bytes;
}

// Roughly the microseconds that an H100 spends beyond the one read.
double grid_overhead(const Task& task, const Plan& plan, double budget) {
  const BracketPlan& bracket = plan.bracket;
  if (bracket.row_bytes > budget) return INFINITY;
  const double batches = std::ceil(task.rows / std::floor(budget / bracket.row_bytes));
  const double finishing = std::min(0.3 * plan.list_capacity / plan.run_threads, 16.0);
  const double latency = 10 + bracket.most_sample * 1.5e-3 + bracket.samples * 0.02 + finishing;
  const double sampled = double(bracket.samples) * bracket.most_sample * (6e-6 + 32e-6 / bracket.run_items);
  // Where neighbours are alike, runs tell less than they count for, and the pivots miss more often.
  const double risk = bracket.run_items > 1 ? 2 + task.items * task.item_size * 1e-8 : 0;
  return batches * latency + task.rows * (sampled + plan.list_capacity * 2e-5) + risk;
}

void choose_samples(const Task& task, Plan& plan) {
  struct Choice {
    int samples, threads, run_items;
  } best{0, kLeastRadixThreads, 1};
  const double budget = task.scratch_budget();
  double least = INFINITY;
  for (int threads = task.clamp_threads(256); threads <= task.max_threads && task.capacity(threads) < task.n;
       threads *= 2) {
    for (int run_items = 1; run_items <= (task.addressing.access == Access::Dense ? 4 : 1); run_items *= 4) {
      for (int samples = 1; samples < std::min(plan.threads, 256); samples = 2 * samples + 1) {
        take_samples(task, plan, samples, threads, run_items);
        const double overhead = grid_overhead(task, plan, budget);
        if (overhead < least) least = overhead, best = {samples, threads, run_items};
      }
    }
  }
  take_samples(task, plan, best.samples, best.threads, best.run_items);
}

void share_out_rows(const Task& task, Plan& plan) {
  const i64 resident = task.device.multiprocessors * (kMaxThreads / plan.threads), tile = 4 * plan.threads;
  // Any ragged row may hold most of the items, and small shares even out the last wave.
  const bool is_uneven = task.is_ragged || 2 * plan.batch_rows > resident;
  const i64 wanted =
      std::max(resident / plan.batch_rows, is_uneven ? std::min(task.vectors / 16384, resident) : 0);
  const i64 blocks = plan.bracket.filter_blocks =
      std::max(std::min(wanted, task.vectors / tile), divide_up(task.vectors, kMaxPartVectors));
  // A part in which all is listed takes three times as long.
  const i64 turns = blocks < 16 ? 1 : std::clamp<i64>(divide_up(task.vectors, blocks * tile), 1, 32);
  plan.split =
      std::max(chosen(task.overrides.split, blocks * turns), divide_up(task.vectors, kMaxPartVectors));
  plan.part_vectors = divide_up(task.part_vectors(plan.split, tile), 8) * 8;  // whole cache lines
  plan.run_blocks =
      std::max(task.device.multiprocessors / plan.batch_rows, divide_up(task.n, kMostBlockItems));
}

Plan plan_grid_brackets(const Task& task) {
  Plan plan = task.start(Strategy::Bracket);
  plan.bracket.scope = BracketScope::Grid;
  plan.threads = chosen(task.overrides.threads, task.clamp_threads(512));
  if (task.overrides.samples > 0 && task.capacity(plan.threads) < task.n) {
    take_samples(task, plan, std::min(task.overrides.samples | 1, plan.threads - 1), plan.threads, 1);
  } else {
    choose_samples(task, plan);
  }
  plan.launches = plan.bracket.samples > 0 ? 3 : 2;
  task.set_batches(plan, std::max<i64>(task.scratch_budget() / plan.bracket.row_bytes, 1));
  plan.scratch_bytes = plan.batch_rows * plan.bracket.row_bytes;
  share_out_rows(task, plan);
  return plan;
}

// Blocks leave multiprocessors idle for longer than a grid's extra launches take. A block reads more slowly
// if its items are narrow or loaded one by one.
bool starves(const Task& task, const Plan& block) {
  const double pace = task.addressing.access != Access::Dense ? 0.125 * task.item_size
                      : task.item_size == 1                   ? 0.6
                                                              : 1;
  const double idle_share = task.idle_share(block, std::max(pace, 0.5));
  return task.vectors / block.split * kVectorBytes / pace * idle_share > 80e3;
}

// Whether a top-k plan, which ranks k items to give one, is the quicker.
bool suits_topk(const Task& task, const Plan& plan) {
  if (plan.merge_passes > 0 || plan.trims) return false;
  const bool fits_team = task.n <= kWarpSize * kMostTeamSlots;
  switch (plan.strategy) {
    case Strategy::Lanes:
    case Strategy::Columns:
      return true;
    case Strategy::Warp:
      return 5 * task.k <= task.n || task.has_few_rows();
    case Strategy::Sort:
      return task.n > 256 && task.threads_for(task.n) <= task.filling_threads();
    default:
      return task.has_few_rows() ? 8 * task.k <= task.n : 12 * task.k <= task.n && !fits_team;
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
