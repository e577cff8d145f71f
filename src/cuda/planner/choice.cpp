// Which strategy a problem gets. The borders lie where two strategies took equal time on an H100.
#include "cuda/planner/task.h"

namespace pytopk::cuda {
namespace {

// Whether 32 bits hold a short row's whole candidate, which makes sorting networks cheap.
bool has_narrow_items(const Task& task) { return task.item_size <= 2; }

// Along an inner axis, teams share the sectors that they load. With few rows they are too few to be quick.
bool teams_suit_inner_axis(const Task& task, i64 longest) {
  const bool is_worth_wide_candidates =
      task.item_size < 8 || task.k == 1 || task.n <= 96 || task.items >= 1 << 20;
  return task.n <= longest && is_worth_wide_candidates;
}

bool suits_lanes(const Task& task) {
  if (task.rows_interleave()) {
    return teams_suit_inner_axis(task, std::max(std::clamp<i64>(48 * task.rows, 2048, 4096), 2 * task.rows));
  }
  const i64 loads = task.team_loads();
  if (task.k == 1) return loads <= (task.has_few_rows() ? 1024 : 3072);
  if (has_narrow_items(task)) return loads <= (task.k > 8 ? 384 : task.has_few_rows() ? 768 : 1024);
  return loads <= (task.has_few_rows() ? (task.k <= 4 ? 96 : 64) : task.k <= 4 ? 48 : 16);
}

bool suits_warp(const Task& task) {
  // Rows that fit its shortlist are only sorted.
  if (task.k > 32 && task.n <= 128) return true;
  if (task.rows_interleave())
    return task.rows >= 48 && teams_suit_inner_axis(task, (task.k <= 64 ? 14 : 2) * task.rows);
  const i64 loads = task.team_loads();
  if (!task.has_few_rows()) return loads <= (has_narrow_items(task) ? 768 : task.k <= 32 ? 512 : 1024);
  // On an idle GPU it is quicker than a block only with whole vectors and digests that seldom clash.
  if (!task.addressing.whole_vectors || task.item_size == 8) return loads <= 24;
  return loads <= (has_narrow_items(task) ? 384 : task.k <= 32 ? 512 : 32);
}

// There is enough to read to pay for three kernels, and few hits to append one by one.
bool suits_columns(const Task& task) {
  return task.rows_interleave() && task.items >= 1 << 18 && task.n > (task.rows < 1024 ? 6144 : 3072) &&
         32 * task.k <= task.n;
}

// A threshold would leave out too little to pay for its sample.
bool suits_sort(const Task& task) {
  if (task.n <= task.capacity(task.max_threads)) {
    const i64 longest_when_idle = task.rows_interleave() ? 4096
                                  : task.k <= 16         ? 1024
                                                         : (task.has_few_rows() ? 3072 : 1024) + 3 * task.k;
    const bool is_idle = 4 * task.filling_threads() * task.capacity(1) >= task.n;
    // Bytes tie so often that ranking a whole row of them takes several rounds.
    return task.n <= (task.rows_interleave() ? 1024
                      : task.k < 64          ? 256
                                             : 512) ||
           (is_idle && task.n <= longest_when_idle) ||
           (task.item_size == 1 ? 2 : 4) * task.k >= power_above(task.n);
  }
  if (task.buffer_holds_winners(task.max_threads) || task.prefers_trimming()) return false;
  // In rows that one pass merges, Grid's fixed costs rule.
  const bool is_quick_anyway = task.n <= kMaxMergeWays * task.capacity(256) && task.items <= 3 << 20;
  const double least_share = is_quick_anyway                                ? 0.125
                             : task.n <= kMaxMergeWays * task.capacity(512) ? 0.3
                                                                            : 0.75;
  return task.k >= least_share * task.n && 2.0 * task.n * task.candidate_bytes <= task.scratch_budget();
}

Plan choose(const Task& task) {
  if (task.problem.operation == Operation::Kth) return choose_for_kth(task);
  return task.is_ragged ? choose_for_ragged(task) : choose_for_topk(task);
}

// A strategy that was forced may not know the operation.
bool serves(const Plan& plan, const Problem& problem) {
  if (plan.strategy == Strategy::Transfer) return false;
  if (problem.operation == Operation::TopK) return plan.strategy != Strategy::Bracket;
  return plan.strategy == Strategy::Bracket ||
         !(problem.lengths.address || problem.ks.address || plan.merge_passes > 0 || plan.trims);
}

struct StrategyEntry {
  const char* name;
  Plan (*make)(const Task&);
};

// In the order of Strategy.
constexpr StrategyEntry kStrategies[] = {
    {"auto", choose},          {"lanes", plan_lanes},       {"warp", plan_warp},    {"block", plan_block},
    {"columns", plan_columns}, {"grid", plan_grid},         {"radix", plan_radix},  {"sort", plan_sort},
    {"bracket", plan_bracket}, {"transfer", plan_transfer}, {"ragged", plan_ragged}};

}  // namespace

Plan choose_for_topk(const Task& task) {
  Plan plan{};
  auto takes = [&](Plan (*make)(const Task&)) { return (plan = make(task)).strategy != Strategy::Auto; };
  if (suits_lanes(task) && takes(plan_lanes)) return plan;
  if (suits_warp(task) && takes(plan_warp)) return plan;
  if (suits_columns(task) && takes(plan_columns)) return plan;
  if (suits_sort(task)) return plan_sort(task);
  if (takes(plan_block) && !starves(task, plan)) return plan;
  return plan_grid(task);
}

Plan make_plan(const Problem& problem, const DeviceFacts& device, const Overrides& overrides) {
  const Task task{problem, device, overrides};
  if (problem.operation > Operation::Kth) return plan_transfer(task);
  if (overrides.threads > task.max_threads) return {};
  const Plan plan = kStrategies[int(overrides.strategy)].make(task);
  return serves(plan, problem) ? plan : Plan{};
}

const char* strategy_name(Strategy strategy) { return kStrategies[int(strategy)].name; }

}  // namespace pytopk::cuda
