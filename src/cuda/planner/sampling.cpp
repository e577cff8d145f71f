#include "cuda/planner/sampling.h"

namespace pytopk::cuda {
namespace {

constexpr i64 kMostDraws = 1 << 26;

double likely_candidates(const Task& task, int groups, i64 group_items, int rank, double deviations) {
  // As exponential variables, the groups' bests lie apart by independent steps. Their sum is about gamma
  // distributed, and the cube is Wilson and Hilferty's quantile of that.
  const double all = groups + 0.5, rest = all - std::min(rank + Sampling::slack(rank) + 1, groups);
  const double mean = std::log(all / rest), spread = (1 / rest - 1 / all) / (9 * mean * mean);
  const double root = 1 - spread + deviations * std::sqrt(spread);
  return -std::expm1(-mean * root * root * root / group_items) * task.n;
}

// Balances a sampled item's `cost` against that of the candidates which a rougher threshold lets through.
double items_per_sample(const Task& task, double cost) {
  const double for_small_k = std::sqrt(cost * task.n / 5);
  const double for_large_k = std::pow(cost * task.n / (2 * std::sqrt(task.k)), 2.0 / 3);
  return std::max(1.0, std::min(for_small_k, for_large_k));
}

// Items that whole vectors cover, wherever the row starts.
i64 covered_items(const Task& task) { return task.n - (task.vector_items - 1); }

i64 most_group_items(const Task& task, int groups, double winners_per_group = kMostWinnersPerGroup) {
  return std::max<i64>(std::min<i64>(winners_per_group * task.n / task.k, covered_items(task) / groups), 1);
}

int longest_run_within(const Task& task, i64 items) {
  return items < task.vector_items ? 0 : std::min<i64>(power_below(items / task.vector_items), 4);
}

Sampling make_sampling(const Task& task, int groups, int runs_per_group, int run_vectors, float deviations) {
  Sampling sampling{groups, runs_per_group, run_vectors, deviations};
  sampling.spread_over(task.n, task.k, task.vector_items);
  return sampling;
}

}  // namespace

Sampling block_sampling(const Task& task, int threads) {
  // A ragged row shrinks the sample for itself, and may be longer than the task's n, which is a typical one.
  if (task.is_ragged) return {threads, 1, 4, kBlockDeviations};
  if (task.n < threads) return {};
  const double items = task.n / std::min(items_per_sample(task, 0.25), task.capacity(threads) / 16.0);
  const i64 longest_run = std::min<i64>(4 * task.vector_items, most_group_items(task, 1));
  // In sorted data a run counts as one item, and a few strata pass: those should fit the buffer.
  const i64 for_sorted_data = 6 * task.n / task.capacity(threads);
  // With all rows resident, the sample costs latency alone, however many threads take part.
  const i64 least = task.filling_threads() >= threads ? std::max<i64>(task.k / 2, threads / 2) : 0;
  const i64 wanted_groups =
      power_above(std::max<i64>({i64(items / longest_run), for_sorted_data, least, 2 * kWarpSize}));
  const int groups = std::min<i64>(wanted_groups, threads);
  const i64 wanted_items =
      chosen(task.overrides.samples, std::clamp<i64>(task.vectors / 16 / groups, 1, 4)) * task.vector_items;
  const int run_vectors = longest_run_within(task, std::min(wanted_items, most_group_items(task, groups)));
  return make_sampling(task, groups, 1, run_vectors, kBlockDeviations);
}

Sampling columns_sampling(const Task& task) {
  const i64 wanted = chosen(task.overrides.samples, task.n / items_per_sample(task, 0.25) / kColumnGroups);
  const i64 runs_per_group = std::clamp<i64>(wanted, 1, most_group_items(task, kColumnGroups));
  return make_sampling(task, kColumnGroups, runs_per_group, 0, kColumnsDeviations);
}

Sampling grid_sampling(const Task& task, int threads, double room) {
  // With a large k every spare candidate must be sorted, so single items, which are independent, pay off.
  const bool takes_runs = task.buffer_holds_winners(task.max_threads);
  // The candidates spread by about sqrt(k * spacing), and should fit one block's buffer.
  const double buffer = task.capacity(task.max_threads);
  const double fitting_spacing = std::max(std::pow((buffer - task.k) / 7.5, 2) / task.k, task.n / 262144.0);
  const double widest_spacing = takes_runs ? std::clamp(fitting_spacing, 1.0, buffer / 32) : task.n;
  // One block must rank all the candidates, whereas all blocks share the sample.
  const double spacing =
      takes_runs ? std::max(items_per_sample(task, 0.0015), std::min(items_per_sample(task, 0.02), 32.0))
                 : items_per_sample(task, 0.02);
  const double items = chosen(task.overrides.samples, task.n / std::min(spacing, widest_spacing));
  const int groups = std::min<i64>(threads, power_below(task.n));
  const i64 most_items = most_group_items(task, groups, kMostWinnersPerGroup / (takes_runs ? 1 : 2));
  const i64 group_items = std::clamp<i64>(items / groups, 1, most_items);
  // Up to 28 strata of sorted data pass the threshold besides the winners.
  const double for_room = 28 * task.n / std::max<double>(room - task.k, task.k);
  // One block must rank them, so the strata are as short as a hundredth of the reading can make them.
  const double affordable = std::min(task.vectors / 512, i64{1} << 15);
  const i64 least_runs =
      std::max(power_above(std::ceil(for_room / groups)), power_below(affordable / groups));
  const int run_vectors =
      takes_runs ? longest_run_within(task, std::min(group_items, most_items / least_runs)) : 0;
  const i64 run = std::max(run_vectors * task.vector_items, 1);
  const i64 runs_per_group =
      power_below(std::min({std::max(group_items / run, least_runs), most_items / run, kMostDraws / groups}));
  return make_sampling(task, groups, runs_per_group, run_vectors, grid_deviations(task));
}

double shuffled_candidates(const Task& task, const Sampling& sampling, double deviations) {
  const i64 group_items = sampling.runs_per_group * sampling.run_items(task.vector_items);
  return likely_candidates(task, sampling.groups, group_items, sampling.rank, deviations);
}

std::vector<i64> sampled_positions(const Problem& problem, const Plan& plan) {
  const Sampling& sampling = plan.sampling;
  const int run = sampling.run_items(kVectorBytes / problem.type.size);
  std::vector<i64> positions(std::size_t(sampling.groups) * sampling.runs_per_group * run);
  for (std::size_t i = 0; i < positions.size(); ++i)
    positions[i] = sampling.draw<i64>(i / run) * run + i % run;
  return positions;
}

double sorted_candidates(const Task& task, const Sampling& sampling, double deviations) {
  return likely_candidates(task, sampling.groups, sampling.runs_per_group, sampling.rank_of_firsts,
                           deviations);
}

}  // namespace pytopk::cuda
