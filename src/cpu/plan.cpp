#include "cpu/plan.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "common/row.h"
#include "common/sampling.h"

namespace pytopk::cpu {
namespace {

using std::int64_t;

// A failed sample costs only a second scan of its row, so the margin is narrow.
constexpr double kDeviations = 2.8;
constexpr int64_t kShortRowBytes = 1 << 15;      // their keys stay in the L1 cache
constexpr int64_t kMostSurveyedBytes = 1 << 20;  // their blocks are still in some cache
constexpr int kMaxSlices = 8;  // each searches the whole list, which soon costs more than it shares out
constexpr int kMaxGroups = 16384;
constexpr int kMaxColumnGroups = 128;
constexpr int64_t kPanelListBytes = 1 << 19;  // stays in the L2 cache
// The least work that pays for starting and joining a thread.
constexpr double kNanosecondsPerThread = 120e3;
// A failed bracket costs several slow passes, so its margin is wider.
constexpr double kBracketDeviations = 3.6;
constexpr int kMaxBracketSamples = 1 << 20;
constexpr int64_t kMaxBracketList = 1 << 25;
constexpr int64_t kMostPackedBytes = 1 << 22;
constexpr int kSampledLengths = 128;

int threads_for(const Plan& plan, double nanoseconds) {
  if (plan.uses_all_threads) return plan.most_threads;
  return std::clamp<double>(nanoseconds / kNanosecondsPerThread, 1, plan.most_threads);
}

int position_bytes(const Problem& problem) { return needs_long_positions(problem) ? 8 : 4; }

// The items to sample, if each costs `cost` times as much as a candidate that a finer threshold would spare.
double sample_items(int64_t n, int64_t k, double cost) {
  return std::max(std::sqrt(5.0 * n / cost), std::cbrt(2.0 * k * n / (cost * cost)));
}

Sampling make_sampling(int64_t n, int64_t k, int groups, int runs_per_group, int run_items) {
  return {groups, runs_per_group, run_items, safe_rank(n, k, groups, runs_per_group * run_items, kDeviations),
          safe_rank(n, k, groups, runs_per_group, kDeviations)};
}

Sampling row_sampling(int64_t n, int64_t k, int item_size) {
  if (k > 0.9 * n) return {};
  const int line_items = kLineBytes / item_size;
  const int run_items = kMostWinnersPerGroup * n / k >= line_items ? line_items : 1;
  const double items = sample_items(n, k, run_items > 1 ? 4.0 / run_items : 1);
  return make_sampling(n, k, std::clamp<double>(items / run_items, 16, kMaxGroups), 1, run_items);
}

Sampling column_sampling(int64_t n, int64_t k) {
  if (n < 64 || 2 * k > n) return {};
  const double items = std::min(sample_items(n, k, 0.05), n / 2.0);
  const double most_runs = std::max(kMostWinnersPerGroup * n / k, 1.0);
  const int groups = std::clamp<double>(items / most_runs, 32, kMaxColumnGroups);
  return make_sampling(n, k, groups, std::clamp(items / groups, 1.0, most_runs), 1);
}

int64_t ahead_bytes(const Problem& problem, const RowPlan& row) {
  // Where the L2 cache holds two rows, fetching the next one also serves its sample, and skips padding.
  const bool gains = row.survey == Survey::Sample || problem.lengths.address;
  const bool has_next = problem.rank > 0 && std::abs(problem.dims[0].input_stride) >= kAheadBytes;
  return gains && has_next && row.n * problem.type.size <= 1 << 17 ? problem.dims[0].input_stride
                                                                   : kAheadBytes;
}

void plan_scan(const Problem& problem, RowPlan& row) {
  const int64_t n = row.n, k = row.k;
  const int size = problem.type.size, size_bits = __builtin_ctz(size);  // divisions would show in short rows
  const int64_t blocks = n >> __builtin_ctz(block_items(size));
  int64_t keys = n;
  row.tie_limit = k + k / 2 + 8;
  row.list_limit = 2 * k + 1024;
  const int64_t part_items = row.parts > 1 ? divide_up(n, row.parts) : n;
  row.list_capacity = std::min(row.list_limit + (kTileBytes >> size_bits), part_items) + kPaddingItems;
  if (row.strategy != Strategy::Parts && 4 * k <= blocks && n * size <= kMostSurveyedBytes) {
    row.survey = Survey::Blocks;
    keys = (blocks + 1) * kLineBytes >> size_bits;
  } else if (n * size <= kShortRowBytes) {
    row.survey = Survey::Keys;
  } else {
    row.survey = Survey::Sample;
    row.sampling = row_sampling(n, k, size);
    keys = row.sampling.groups;
  }
  row.survey_keys = 2 * (keys + kPaddingItems);
}

void plan_bracket(const Problem& problem, RowPlan& row) {
  const int64_t n = row.n, k = row.k;
  // Wide keys are narrowed down quickly enough to need no sample while they fit the L2 cache.
  if (n * problem.type.size <= (problem.type.size >= 4 ? 4 : 1) * kShortRowBytes) {
    row.survey = Survey::Keys;
    row.survey_keys = 2 * (n + kPaddingItems);
    return;
  }
  // This balances the cost of the sample against that of the items between its pivots.
  const double variance = double(k) / n * (n - k + 1) / n;
  const int samples = std::clamp<double>(std::cbrt(variance * n * n), 64, kMaxBracketSamples);
  const int floor_rank = safe_rank(n, k, samples, 1, kBracketDeviations);
  const int from_last = safe_rank(n, n - k + 1, samples, 1, kBracketDeviations);
  row.survey = Survey::Sample;
  row.survey_keys = 2 * (samples + kPaddingItems);
  row.sampling = {samples, 1, 1, floor_rank};
  row.rank_of_ceiling = from_last < samples ? samples + 1 - from_last : 0;
  const double gaps = floor_rank - row.rank_of_ceiling;
  row.list_limit = std::min<double>((gaps + 5 * std::sqrt(gaps) + 24) * n / samples, kMaxBracketList);
  row.list_capacity = row.list_limit + kPaddingItems;
}

bool has_argmax(const Problem& problem, int64_t n, int64_t k) {
  return k == 1 && n * problem.type.size >= kLineBytes;
}

// Listing the best k would cost more than counting them.
bool suits_bracket(const Problem& problem, int64_t n, int64_t k) {
  if (problem.operation != Operation::Kth || has_argmax(problem, n, k)) return false;
  return k > std::min(8 + n / 64, 1024 + n / 512);
}

double nanoseconds_per_item(const Problem& problem) {
  const bool is_packed = problem.axis.input_stride == problem.type.size && !problem.dims_number_items;
  return is_packed ? problem.type.size / 25.0 : 0.3;
}

double nanoseconds_per_row(const Problem& problem, int64_t n, int64_t k) {
  const double ranking = suits_bracket(problem, n, k) ? 60 + 0.2 * n : 6.0 * k;
  return (has_argmax(problem, n, k) ? 10 : 90) + n * nanoseconds_per_item(problem) + ranking;
}

// They are started for each row.
int sharing_threads(const Problem& problem, const Plan& plan, int64_t n, int64_t k) {
  if (n * problem.type.size <= kShortRowBytes) return 1;
  return threads_for(plan, nanoseconds_per_row(problem, n, k) / 2);
}

bool rows_interleave(const Problem& problem) {
  if (problem.rank == 0 || problem.dims_number_items || problem.segmented) return false;
  return std::abs(problem.dims[0].input_stride) < std::abs(problem.axis.input_stride);
}

// Neighbours in memory belong to different rows, and enough of them to fill a vector or two.
bool suits_columns(const Problem& problem) {
  if (problem.rank == 0 || problem.dims_number_items) return false;
  const int64_t gap = std::abs(problem.dims[0].input_stride);
  return gap <= 2 * problem.type.size && problem.axis.input_stride != problem.type.size &&
         problem.dims[0].extent >= 16 && problem.k <= 16384 &&
         (problem.operation == Operation::TopK || 16 * problem.k <= problem.axis.extent);
}

// Loading and storing each item, and steps in vectors of about 32 bytes.
double nanoseconds_per_lane_row(const Problem& problem, int n, int k) {
  const bool loads_lines = problem.dims[0].input_stride == problem.type.size;
  const bool is_kth = problem.operation == Operation::Kth;
  const int steps = is_kth ? std::min(insertion_steps(n, k), network_steps(n)) : insertion_steps(n, k);
  return 2 + (loads_lines ? 0.1 : 0.35) * n + (is_kth ? 1 : k) + steps * problem.type.size / 32.0;
}

bool suits_lanes(const Problem& problem, int64_t n, int64_t k) {
  if (problem.rows < 8 || n > kMaxLaneRowItems) return false;
  const double filled_share = std::min(1.0, problem.rows * problem.type.size / 32.0);
  return nanoseconds_per_lane_row(problem, n, k) <= filled_share * nanoseconds_per_row(problem, n, k);
}

void plan_lanes(const Problem& problem, Plan& plan) {
  const double row_time = nanoseconds_per_lane_row(problem, problem.axis.extent, problem.k);
  const int64_t most_rows = divide_up(problem.rows, plan.most_threads);
  plan.strategy = Strategy::Lanes;
  plan.task_rows =
      divide_up(std::min<int64_t>(kNanosecondsPerThread / 2 / row_time, most_rows), kLineBytes) * kLineBytes;
  plan.threads =
      std::min<int64_t>(threads_for(plan, problem.rows * row_time), divide_up(problem.rows, plan.task_rows));
}

void share_rows(const Problem& problem, double row_time, Plan& plan) {
  plan.threads = std::min<int64_t>(threads_for(plan, problem.rows * row_time), problem.rows);
  plan.task_rows =
      std::clamp<double>(kNanosecondsPerThread / 2 / row_time, 1, divide_up(problem.rows, 4 * plan.threads));
}

// What each thread needs for rows of this plan.
int64_t scratch_bytes(const Problem& problem, const RowPlan& row) {
  const int size = problem.type.size, positions = position_bytes(problem);
  // Beside the list: a copy of its keys, or two arrays of padded pairs to sort it in.
  const int spare = problem.operation == Operation::Kth ? size : 4 * std::max(size, positions);
  return row.list_capacity * (size + positions + spare) + row.survey_keys * size;
}

void plan_columns(const Problem& problem, Plan& plan) {
  const int64_t n = problem.axis.extent, neighbours = problem.dims[0].extent;
  const int64_t line_items = kLineBytes / problem.type.size;
  plan.strategy = Strategy::Columns;
  plan.n = n, plan.k = problem.k, plan.ahead_bytes = kAheadBytes;
  plan_scan(problem, plan);  // for the rows whose sample fails
  plan.threads = threads_for(plan, problem.rows * nanoseconds_per_row(problem, n, problem.k));
  plan.column_sampling = column_sampling(n, problem.k);
  plan.column_limit = std::min(2 * problem.k + 64, n + 1);
  const int64_t list_bytes =
      (plan.column_limit + kPaddingItems) * (problem.type.size + position_bytes(problem));
  const int64_t widest = std::min<int64_t>(kPanelListBytes / list_bytes, kTileBytes / problem.type.size);
  const int64_t least_panels = divide_up(plan.threads, problem.rows / neighbours);
  const int64_t panels =
      divide_up(divide_up(neighbours, std::max(widest, line_items)), least_panels) * least_panels;
  const int64_t lines =
      std::min(divide_up(divide_up(neighbours, panels), line_items), int64_t{kTileBytes / kLineBytes});
  plan.task_rows = std::min(lines * line_items, neighbours);
  plan.threads =
      std::min<int64_t>(plan.threads, problem.rows / neighbours * divide_up(neighbours, plan.task_rows));
  const int64_t panel_bytes =
      plan.task_rows * list_bytes + (plan.column_sampling.groups + 2) * (kTileBytes + kLineBytes);
  plan.scratch_bytes = plan.threads * (panel_bytes + scratch_bytes(problem, plan));
}

void plan_rows(const Problem& problem, Plan& plan) {
  const int64_t n = problem.axis.extent, k = problem.k;
  share_rows(problem, nanoseconds_per_row(problem, n, k), plan);
  const double whole_row_gain = double(problem.rows) / divide_up(problem.rows, plan.threads);
  const bool is_shared = 0.8 * sharing_threads(problem, plan, n, k) > whole_row_gain;
  static_cast<RowPlan&>(plan) = plan_row(problem, plan, n, k, is_shared);
  if (is_shared) plan.threads = plan.parts;
  if (plan.strategy != Strategy::Argmax) plan.scratch_bytes = plan.threads * scratch_bytes(problem, plan);
}

double nanoseconds_per_ragged_row(const Problem& problem, const Plan& plan, int64_t n, int64_t k) {
  const double padding = problem.operation == Operation::TopK ? problem.k - k : 0;
  if (n <= plan.lane_length) return 5 + padding + nanoseconds_per_lane_row(problem, n, k);
  return padding + nanoseconds_per_row(problem, n, k);
}

void share_ragged_rows(const Problem& problem, double row_time, Plan& plan) {
  share_rows(problem, row_time, plan);
  const int line_items = kLineBytes / problem.type.size;
  if (plan.packs_rows) plan.task_rows = divide_up(plan.task_rows, line_items) * line_items;
  plan.threads = std::min<int64_t>(plan.threads, divide_up(problem.rows, plan.task_rows));
}

void plan_ragged(const Problem& problem, Plan& plan) {
  const int64_t n = problem.axis.extent, k = std::min(problem.k, n);
  const int64_t mean_length = problem.segmented ? n / problem.rows : n;
  plan.strategy = Strategy::Ragged;
  plan.lane_length = kMaxLaneRowItems;
  while (plan.lane_length >= 0 &&
         !suits_lanes(problem, plan.lane_length, std::min<int64_t>(k, plan.lane_length)))
    plan.lane_length -= 8;
  plan.packs_rows = rows_interleave(problem) && problem.dims[0].extent >= 8 && n > plan.lane_length &&
                    n <= kMostPackedBytes / kLineBytes;
  plan.shared_length = n;
  share_ragged_rows(problem, nanoseconds_per_ragged_row(problem, plan, mean_length, std::min(k, mean_length)),
                    plan);
  if (k == 0) return;
  const int64_t copies = plan.packs_rows ? (n + 2 * kPaddingItems) * kLineBytes : 0;
  plan.scratch_bytes = plan.threads * (copies + scratch_bytes(problem, plan_row(problem, plan, n, k, false)));
}

void plan_transfer(const Problem& problem, Plan& plan) {
  const double n = problem.axis.extent, k = problem.k;
  const double row_time = problem.operation == Operation::Mark ? 10 + 1.5 * n * nanoseconds_per_item(problem)
                          : problem.operation == Operation::Gather ? 2 + 2 * k
                                                                   : 2 + 2 * k + n * problem.type.size / 30;
  plan.strategy = Strategy::Transfer;
  share_rows(problem, row_time, plan);
  plan.threads = threads_for(plan, problem.rows * row_time);  // they share long rows too
  if (problem.operation != Operation::Mark || problem.rank == 0 || problem.dims_number_items) return;
  const bool interleave = rows_interleave(problem);
  plan.marks_panels = problem.dims[0].extent >= 24 && (interleave || n < 24);
  if (plan.marks_panels) plan.task_rows = interleave ? kTileBytes / problem.type.size : 128;
}

}  // namespace

RowPlan plan_row(const Problem& problem, const Plan& plan, int64_t n, int64_t k, bool is_shared) {
  RowPlan row{Strategy::Rows, Survey::Keys, plan.fault, 1, 1, n, k};
  if (is_shared) row.parts = sharing_threads(problem, plan, n, k);
  if (suits_bracket(problem, n, k)) {
    row.strategy = Strategy::Bracket;
    plan_bracket(problem, row);
  } else {
    if (row.parts > 1) {
      row.strategy = Strategy::Parts;
      if (problem.sorted && problem.operation == Operation::TopK)
        row.slices = std::min<int64_t>({threads_for(plan, 3.0 * k), k, kMaxSlices});
    } else if (has_argmax(problem, n, k)) {
      row.strategy = Strategy::Argmax;
    }
    plan_scan(problem, row);
  }
  row.ahead_bytes = ahead_bytes(problem, row);
  return row;
}

Plan make_plan(const Problem& problem, int most_threads, const Overrides& overrides) {
  const int64_t n = problem.axis.extent, k = problem.k;
  const bool is_dense = !problem.lengths.address && !problem.ks.address && k > 0;
  Plan plan{};
  plan.fault = overrides.fault;
  plan.most_threads = most_threads;
  plan.uses_all_threads = overrides.uses_all_threads;
  plan.parts = 1;
  if (problem.operation > Operation::Kth) {
    plan_transfer(problem, plan);
  } else if (is_dense && suits_lanes(problem, n, k)) {
    plan_lanes(problem, plan);
  } else if (is_dense && suits_columns(problem)) {
    plan_columns(problem, plan);
  } else if (is_dense && !suits_bracket(problem, n, k)) {
    plan_rows(problem, plan);
  } else {
    plan_ragged(problem, plan);
  }
  return plan;
}

Plan fit_to_lengths(const Problem& problem, Plan plan) {
  const int64_t n = problem.axis.extent;
  if (plan.most_threads == 1 || n == 0) return plan;
  const int draws = std::min<int64_t>(problem.rows, kSampledLengths);
  const double stratum = double(problem.rows) / draws;
  double row_time = 0;
  for (int draw = 0; draw < draws; ++draw) {
    const RaggedRow row = ragged_row_at(problem, cell_offsets(problem, drawn_position(draw, stratum, 1)));
    row_time += nanoseconds_per_ragged_row(problem, plan, row.length, row.k) / draws;
  }
  // A sample may miss the few segments that hold most items.
  const double full_time = nanoseconds_per_row(problem, n, std::min(problem.k, n));
  if (problem.segmented) row_time = std::max(row_time, full_time / problem.rows);
  share_ragged_rows(problem, row_time, plan);
  if (plan.packs_rows) return plan;
  // A row that is more than half a thread's share could keep the others waiting.
  const double least_time = plan.uses_all_threads ? 0 : 4 * kNanosecondsPerThread;
  const double shared_time = std::max(problem.rows * row_time / (2 * plan.most_threads), least_time);
  if (shared_time < full_time) plan.shared_length = n * (shared_time / full_time);
  return plan;
}

const char* strategy_name(Strategy strategy) {
  constexpr const char* kNames[] = {"lanes",   "argmax", "rows",    "parts",
                                    "columns", "ragged", "bracket", "transfer"};
  return kNames[int(strategy)];
}

}  // namespace pytopk::cpu
