// Which strategy a problem gets.
#include "cuda/planner/task.h"

namespace pytopk::cuda {
namespace {

// No plan that samples is quicker, in µs. Not making them saves a small call time on the host.
constexpr double kLeastSampledTime = 3;

bool may_suit_columns(const Task& task) {
  return task.rows_interleave() && task.n >= 512 && 4 * task.k <= task.n;
}

bool may_suit_sort(const Task& task) {
  if (task.n <= task.capacity(task.max_threads)) return true;
  // Merging gives no k-th alone, and spends its launches on the longest that a ragged row might be.
  const bool is_plain = task.problem.operation == Operation::TopK && !task.is_ragged;
  return (is_plain || !task.buffer_holds_winners(task.max_threads)) && !task.prefers_trimming() &&
         32 * task.k >= task.n && 2.0 * task.n * task.candidate_bytes <= task.scratch_budget();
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
  Plan best{};
  double least_time = INFINITY;
  auto consider = [&](const Plan& plan) {
    const double time = plan.strategy == Strategy::Auto ? INFINITY : estimated_time(task, plan);
    if (time < least_time) best = plan, least_time = time;
  };
  consider(plan_lanes(task));
  consider(plan_warp(task));
  // The estimates are for full rows. Blocks pay more than teams to learn a length, and gain less if it is
  // short.
  if (task.is_ragged && task.team_loads() <= 512 && best.strategy != Strategy::Auto) return best;
  if (may_suit_sort(task)) consider(plan_sort(task));
  if (least_time <= kLeastSampledTime) return best;
  if (may_suit_columns(task)) consider(plan_columns(task));
  const Plan block = plan_block(task);
  consider(block);
  if (task.n > task.capacity(task.max_threads)) {
    // Unless it gives a row more blocks, Grid only adds launches.
    const Plan grid = plan_grid(task);
    if (block.strategy == Strategy::Auto || grid.split > block.split) consider(grid);
  }
  return best;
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
