#include "cpu/plan.h"

#include <algorithm>
#include <cstdlib>

#include "common/row.h"

namespace pytopk::cpu {
namespace {

using std::int64_t;

constexpr int64_t kPanelListBytes = 1 << 19;   // stays in the L2 cache
constexpr int64_t kMostPackedBytes = 1 << 22;  // stay in some cache
constexpr int kSampledLengths = 128;
constexpr int kLeastQueuedRows = 8;  // fewer do not repay the search for the lengths that suit a queue

int position_bytes(const Problem& problem) { return needs_long_positions(problem) ? 8 : 4; }

// Neighbours in memory belong to different rows, and enough of them to fill a vector or two.
bool suits_columns(const Problem& problem) {
  if (problem.rank == 0 || problem.dims_number_items) return false;
  const int64_t gap = std::abs(problem.dims[0].input_stride);
  return gap <= 2 * problem.type.size && problem.axis.input_stride != problem.type.size &&
         problem.dims[0].extent >= 16 && problem.k <= 16384 &&
         (problem.operation == Operation::TopK || 16 * problem.k <= problem.axis.extent);
}

bool can_pack_rows(const Problem& problem) {
  return rows_interleave(problem) && problem.dims[0].extent >= 8 &&
         problem.axis.extent <= kMostPackedBytes / kLineBytes;
}

// Columns save a copy of each row, which pays only if they are many and few of their items pass.
bool packing_beats_columns(const Problem& problem) {
  return can_pack_rows(problem) && (problem.dims[0].extent < 32 || problem.k >= problem.axis.extent / 8 + 64);
}

// Loading and storing each item, and steps in vectors of about 32 bytes.
double nanoseconds_per_lane_row(const Problem& problem, int n, int k) {
  const int size = problem.type.size;
  const bool loads_vectors = problem.dims[0].input_stride == size ||
                             (problem.axis.input_stride == size && n * size >= kShuffleBytes);
  const double loading = loads_vectors ? 0.045 * size : std::max(0.35, 0.075 * size);
  const double time = 2 + loading * n + 0.7 * k * (2 * n - k) / 2 * size / 32;
  return problem.operation == Operation::Kth ? 1.4 * time : time + k;
}

// A vector of 32 rows costs the same if some are missing, and the first pays for the buffers.
double nanoseconds_per_plane_row(const Problem& problem, int n) {
  const double row_time = 10 + n * (0.04 + 0.125 * problem.type.size + (rows_interleave(problem) ? 0.1 : 0));
  return (300 + row_time * divide_up(problem.rows, 32) * 32) / problem.rows;
}

bool suits_planes(const Problem& problem, int64_t n, int64_t k) {
  if (problem.operation != Operation::Kth || problem.rows < kLeastQueuedRows || n > kMaxPlaneRowItems)
    return false;
  return nanoseconds_per_plane_row(problem, n) <= nanoseconds_per_row(problem, n, k);
}

bool suits_lanes(const Problem& problem, int64_t n, int64_t k) {
  if (problem.rows < 2 || n > kMaxLaneRowItems) return false;
  const double filled_share = std::min(1.0, problem.rows * problem.type.size / 32.0);
  const double rival = suits_planes(problem, n, k) ? nanoseconds_per_plane_row(problem, n)
                                                   : nanoseconds_per_row(problem, n, k);
  return nanoseconds_per_lane_row(problem, n, k) <= filled_share * rival;
}

// The greatest length up to `most`, in steps of 8, at which some row may suit a way; or -1.
int longest_that(bool (*suits)(const Problem&, int64_t, int64_t), const Problem& problem, int64_t most) {
  const int64_t n = problem.axis.extent, least = problem.lengths.address ? 0 : n;
  if (problem.rows < kLeastQueuedRows) return -1;
  for (int64_t length = std::min(most, divide_up(n, 8) * 8); length >= least; length -= 8) {
    if (suits(problem, std::min(n, length), std::min({problem.k, n, length}))) return length;
  }
  return -1;
}

void plan_lanes(const Problem& problem, Plan& plan) {
  const double row_time = nanoseconds_per_lane_row(problem, problem.axis.extent, problem.k);
  const int64_t most_rows = divide_up(problem.rows, plan.team.size);
  plan.strategy = Strategy::Lanes;
  plan.task_rows =
      divide_up(std::min<int64_t>(kNanosecondsPerThread / 2 / row_time, most_rows), kLineBytes) * kLineBytes;
  plan.threads = std::min<int64_t>(plan.team.threads_for(problem.rows * row_time),
                                   divide_up(problem.rows, plan.task_rows));
}

void share_rows(const Problem& problem, double row_time, Plan& plan) {
  plan.threads = std::min<int64_t>(plan.team.threads_for(problem.rows * row_time), problem.rows);
  plan.task_rows =
      std::clamp<double>(kNanosecondsPerThread / 2 / row_time, 1, divide_up(problem.rows, 4 * plan.threads));
}

// What each thread needs for rows of this plan.
int64_t scratch_bytes(const Problem& problem, const RowPlan& row) {
  const int size = problem.type.size, positions = position_bytes(problem);
  // Beside the list: a copy of its keys and their digits, or two arrays of padded pairs to sort it in.
  const int spare = problem.operation == Operation::Kth ? size + 2 : 4 * std::max(size, positions);
  const int64_t digit_bytes =
      row.strategy == Strategy::Bracket && (row.tries_digits || row.survey == Survey::Keys) ? 2 * row.n : 0;
  const int64_t listed =
      std::max(row.list_capacity, row.tries_digits ? most_digit_hits(row.n) + kPaddingItems : 0);
  return listed * (size + positions + spare) + row.survey_keys * size + digit_bytes;
}

void plan_columns(const Problem& problem, Plan& plan) {
  const int64_t n = problem.axis.extent, neighbours = problem.dims[0].extent;
  const int64_t line_items = kLineBytes / problem.type.size;
  plan.strategy = Strategy::Columns;
  plan.n = n, plan.k = problem.k, plan.ahead_bytes = kAheadBytes;
  plan_scan(problem, plan);  // for the rows whose sample fails
  plan.threads = plan.team.threads_for(problem.rows * nanoseconds_per_row(problem, n, problem.k));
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
  const bool is_shared = 0.8 * sharing_threads(problem, plan.team, n, k) > whole_row_gain;
  static_cast<RowPlan&>(plan) = plan_row(problem, n, k, is_shared ? plan.team : kAlone, plan.fault);
  if (is_shared) plan.threads = plan.parts;
  if (plan.strategy != Strategy::Argmax) plan.scratch_bytes = plan.threads * scratch_bytes(problem, plan);
}

double nanoseconds_per_ragged_row(const Problem& problem, const Plan& plan, int64_t n, int64_t k) {
  const double padding = problem.operation == Operation::TopK ? problem.k - k : 0;
  if (n <= plan.lane_length) return 5 + padding + nanoseconds_per_lane_row(problem, n, k);
  if (n <= plan.plane_length) return nanoseconds_per_plane_row(problem, n);
  return padding + nanoseconds_per_row(problem, n, k);
}

void share_ragged_rows(const Problem& problem, double row_time, Plan& plan) {
  share_rows(problem, row_time, plan);
  const int line_items = kLineBytes / problem.type.size;
  const int together = plan.packs_rows                            ? line_items
                       : problem.axis.extent <= plan.plane_length ? kLineBytes
                                                                  : 1;
  plan.task_rows = divide_up(plan.task_rows, together) * together;
  plan.threads = std::min<int64_t>(plan.threads, divide_up(problem.rows, plan.task_rows));
}

void plan_ragged(const Problem& problem, Plan& plan) {
  const int64_t n = problem.axis.extent, k = std::min(problem.k, n);
  const int64_t mean_length = problem.segmented ? n / problem.rows : n;
  plan.strategy = Strategy::Ragged;
  plan.lane_length = longest_that(suits_lanes, problem, kMaxLaneRowItems);
  plan.plane_length =
      longest_that(suits_planes, problem, problem.operation == Operation::Kth ? kMaxPlaneRowItems : -1);
  plan.packs_rows = can_pack_rows(problem) && n > std::max(plan.lane_length, plan.plane_length);
  plan.shared_length = n;
  share_ragged_rows(problem, nanoseconds_per_ragged_row(problem, plan, mean_length, std::min(k, mean_length)),
                    plan);
  if (k == 0) return;
  const int64_t copies = plan.packs_rows ? (n + 2 * kPaddingItems) * kLineBytes : 0;
  const int64_t planes = plan.plane_length > plan.lane_length
                             ? (plan.plane_length + kPaddingItems) * (2 * problem.type.size + 2) * kLineBytes
                             : 0;
  plan.scratch_bytes =
      plan.threads * (copies + planes + scratch_bytes(problem, plan_row(problem, n, k, kAlone, plan.fault)));
}

// Planes cost the same on any data, but a row by itself is done in two counts if most of its items tie.
bool ties_beat_planes(const Problem& problem, int n) {
  if (nanoseconds_per_plane_row(problem, n) <= 90 + 1.5 * n * nanoseconds_per_item(problem)) return false;
  auto item = [&](int eighths) {
    return load_bits(problem.input + n * eighths / 8 * problem.axis.input_stride, problem.type.size, false);
  };
  return item(1) == item(3) && item(3) == item(5) && item(5) == item(7);
}

void plan_transfer(const Problem& problem, Plan& plan) {
  const double n = problem.axis.extent, k = problem.k;
  const double row_time = problem.operation == Operation::Mark ? 10 + 1.5 * n * nanoseconds_per_item(problem)
                          : problem.operation == Operation::Gather ? 2 + 2 * k
                                                                   : 2 + 2 * k + n * problem.type.size / 30;
  plan.strategy = Strategy::Transfer;
  share_rows(problem, row_time, plan);
  plan.threads = plan.team.threads_for(problem.rows * row_time);  // they share long rows too
  if (problem.operation != Operation::Mark || problem.rank == 0 || problem.dims_number_items) return;
  const bool interleave = rows_interleave(problem);
  const Dim &axis = problem.axis, &inner = problem.dims[0];
  const bool is_one_run = problem.rank == 1 && axis.input_stride == problem.type.size &&
                          axis.value_stride == 1 && inner.input_stride == n * problem.type.size &&
                          inner.value_stride == n;
  if (is_one_run && n <= kMaxRunRowItems && !problem.lengths.address) {
    plan.marking = Marking::Runs;
  } else if (inner.extent >= 24 && (interleave || n < 24)) {
    plan.marking = Marking::Panels;
    plan.task_rows = interleave ? kTileBytes / problem.type.size : 128;
  }
}

}  // namespace

bool rows_interleave(const Problem& problem) {
  if (problem.rank == 0 || problem.dims_number_items || problem.segmented) return false;
  return std::abs(problem.dims[0].input_stride) < std::abs(problem.axis.input_stride);
}

Plan make_plan(const Problem& problem, int most_threads, const Overrides& overrides) {
  const int64_t n = problem.axis.extent, k = problem.k;
  const bool is_dense = !problem.lengths.address && !problem.ks.address && k > 0;
  Plan plan{};
  plan.fault = overrides.fault;
  plan.counts = overrides.counts;
  plan.team = {most_threads, overrides.uses_all_threads};
  plan.parts = 1;
  if (problem.operation > Operation::Kth) {
    plan_transfer(problem, plan);
  } else if (is_dense && suits_lanes(problem, n, k)) {
    plan_lanes(problem, plan);
  } else if (suits_planes(problem, n, k) || (suits_columns(problem) && packing_beats_columns(problem))) {
    plan_ragged(problem, plan);
  } else if (is_dense && suits_columns(problem)) {
    plan_columns(problem, plan);
  } else if (is_dense && !suits_bracket(problem, n, k)) {
    plan_rows(problem, plan);
  } else {
    plan_ragged(problem, plan);
  }
  return plan;
}

Plan fit_to_data(const Problem& problem, Plan plan) {
  const int64_t n = problem.axis.extent;
  if (0 < n && n <= plan.plane_length && ties_beat_planes(problem, n)) plan.plane_length = -1;
  if (plan.team.size == 1 || n == 0) return plan;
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
  const double least_time = plan.team.uses_all ? 0 : 4 * kNanosecondsPerThread;
  const double shared_time = std::max(problem.rows * row_time / (2 * plan.team.size), least_time);
  if (shared_time < full_time) plan.shared_length = n * (shared_time / full_time);
  return plan;
}

const char* strategy_name(Strategy strategy) {
  constexpr const char* kNames[] = {"lanes",   "argmax", "rows",    "parts",
                                    "columns", "ragged", "bracket", "transfer"};
  return kNames[int(strategy)];
}

}  // namespace pytopk::cpu
