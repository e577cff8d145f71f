// Launch shapes of the strategies that give a row a warp or less.
#include "cuda/planner/task.h"

namespace pytopk::cuda {
namespace {

bool teams_can_read(const Task& task) {
  return task.n <= kMaxTeamLength && task.addressing.access != Access::General &&
         task.overrides.split <= kWarpSize;
}

Plan start_teams(const Task& task, Strategy strategy, i64 least_lanes, i64 lanes) {
  Plan plan = task.start(strategy);
  plan.threads = kTeamBlockThreads;
  plan.split = chosen(task.overrides.split, std::clamp<i64>(lanes, least_lanes, kWarpSize));
  task.set_batches(plan, kMaxBlocks);
  return plan;
}

i64 network_lanes(const Task& task, int network_size) {
  // A lane wants eight vectors, or more where merging its list with the others' costs much.
  const i64 loads = task.team_loads(),
            batches = power_above(loads) / (task.addressing.whole_vectors || task.rows_interleave() ? 8 : 16);
  const i64 busy = network_size == 1 ? batches : std::max(std::min<i64>(batches, 4), power_below(loads / 32));
  // On an idle GPU a row takes more, down to a vector each.
  const i64 most = power_above(task.vectors);
  if (task.rows_interleave() && !task.has_few_rows()) {
    // A warp must span enough rows to use the sectors that it loads.
    return std::max(std::min<i64>({busy, power_below(task.vectors / 8), 4}),
                    std::min<i64>({task.filling_threads() / 2, most, task.vectors < 256 ? 8 : 16}));
  }
  const i64 whole_sectors = task.vectors >= 8 || (network_size >= 4 && task.addressing.whole_vectors) ? 2 : 1;
  // In a short call, one batch of loads a lane keeps their latencies from adding up.
  const i64 one_batch = network_size >= 8 && loads >= 16 && task.filling_threads() >= 2 ? 4 : 1;
  return std::max({busy, whole_sectors, one_batch, std::min(task.filling_threads() / 4, most)});
}

}  // namespace

Plan plan_lanes(const Task& task) {
  if (!teams_can_read(task) || task.k > max_network_size(task.item_size)) return {};
  const int network_size = task.k == 1 ? 1 : std::max<int>(power_above(task.k), 4);
  Plan plan = start_teams(task, Strategy::Lanes, 1, network_lanes(task, network_size));
  plan.network_size = network_size;
  plan.direct_vectors = std::max<int>(2.2 * task.k, 3 * plan.split);
  plan.writing_lanes = std::max(plan.split, task.rows_interleave() ? 1 : network_size / 2);
  return plan;
}

Plan plan_warp(const Task& task) {
  // Items that share a word share a group. The shortlist holds twice k; or the row, if groups are too few or
  // a threshold would leave out too little.
  const i64 words = divide_up(task.n, std::max(4 / task.item_size, 1));
  const i64 longest_sorted = task.has_few_rows() ? 64 : std::min<i64>(4 * power_above(task.k), 64);
  const i64 slots = power_above(words < 2 * task.k || task.n <= longest_sorted ? task.n : 2 * task.k);
  // On an idle GPU a row takes more lanes, for quicker loads and, if it is very idle, a quicker sort.
  const i64 filling = std::max(std::min(2 * task.filling_threads(), power_above(task.team_loads()) / 4),
                               std::min(task.filling_threads() / 2, slots / 2));
  // Narrow items tie more often, and need the groups of more lanes.
  const i64 slots_per_lane = task.item_size == 1 && task.n > 256 ? kMaxWarpSlots / 2 : kMaxWarpSlots;
  Plan plan = start_teams(task, Strategy::Warp, kMinWarpTeam,
                          std::max({slots / slots_per_lane, power_above(task.vectors) / 8, filling}));
  plan.network_size = std::max<i64>(slots / plan.split, 2);
  if (!teams_can_read(task) || plan.split < kMinWarpTeam || plan.network_size > kMaxWarpSlots) return {};
  plan.crosswise = task.rows_interleave() && !task.is_ragged;
  if (plan.crosswise) {
    const i64 fitting = power_below(task.device.shared_bytes_per_block /
                                    shortlist_bytes(plan.split * plan.network_size, task.candidate_bytes));
    const i64 teams = std::min(
        {i64{64} / task.item_size, power_below(task.rows / (task.device.multiprocessors / 2)), fitting});
    plan.threads =
        chosen(task.overrides.threads, std::clamp<i64>(teams * plan.split, kTeamBlockThreads, 512));
  }
  // As many groups as may pass, with the items that pass in them still all but sure to fit.
  const double capacity = plan.split * plan.network_size;
  const double groups = std::min<i64>(plan.split * warp_groups(plan.network_size), words);
  const double filled_share = 1 - std::pow(std::max(1 - capacity / task.n, 0.0), task.n / groups);
  plan.passing_groups =
      std::clamp<i64>(filled_share * groups - 1.2 * std::sqrt(capacity), task.k, 2 * task.k);
  return plan;
}

}  // namespace pytopk::cuda
