// Plans for rows whose lengths only the GPU knows.
#include <utility>

#include "cuda/planner/task.h"
#include "cuda/tiers.h"

namespace pytopk::cuda {
namespace {

// With fewer rows, blocks are so plentiful that each may as well have one, however short.
constexpr i64 kRowsWorthTeams = 256;
constexpr i64 kRowsWorthSmallBlocks = 1024;

// Offsets that run backwards make segments overlap. The tables have room for this many such.
constexpr i64 kSpareRows = 64;

constexpr i64 kMostForTeams = kWarpSize * kMaxWarpSlots / 2;
constexpr i64 kBatchRows = 1 << 30;

bool has_teams(const Plan& plan) {
  return plan.strategy == Strategy::Lanes || plan.strategy == Strategy::Warp;
}

// Plans for `rows` rows of typically n items, and at most `longest`.
Plan plan_like(Plan (*make)(const Task&), const Task& task, Problem problem, i64 rows, i64 n, i64 longest,
               Overrides overrides = {}) {
  problem.rows = rows;
  problem.axis.extent = std::max(n, problem.k);
  problem.segmented = false;
  overrides.fault = task.overrides.fault;
  overrides.counts = task.overrides.counts;
  Plan plan = make({problem, task.device, overrides});
  task.set_longest_row(plan, longest);
  plan.packed_outputs = false;
  return plan;
}

Plan plan_short_rows(const Task& task) {
  if (task.problem.k > kMostForTeams) return {};
  // Warp needs twice k words.
  const i64 typical = std::max<i64>(std::min(task.items / task.rows, 512.0),
                                    2 * task.problem.k * std::max(4 / task.item_size, 1));
  Plan plan = plan_like(choose_for_topk, task, task.problem, task.rows, typical, 0);
  if (!has_teams(plan)) plan = plan_like(plan_warp, task, task.problem, task.rows, typical, 0);
  // A warp takes as long as its longest row.
  task.set_longest_row(
      plan, std::clamp((plan.strategy == Strategy::Lanes ? 512 : 128) * plan.split, 1024, 4096) - 1);
  return plan;
}

// Two for each multiprocessor if one row holds all the items, and few enough for their results to fit the
// scratch. Each takes at least as long to read as to sample and rank.
i64 longest_piece(const Task& task) {
  const double for_scratch = 2 * task.items * task.k * (task.item_size + sizeof(i64)) / task.scratch_budget();
  const double wanted = std::max({task.items / (2 * task.device.multiprocessors), for_scratch, 8.0 * task.k,
                                  16384.0 * task.vector_items});
  return std::min<double>(std::ceil(wanted), kMaxPartVectors / 2 * task.vector_items);
}

Tiers plan_tiers(const Task& task) {
  Tiers tiers{};
  Binning& binning = tiers.binning;
  if (task.rows >= kRowsWorthTeams) tiers.short_rows = plan_short_rows(task);
  binning.longest_short = has_teams(tiers.short_rows) ? tiers.short_rows.longest_row : -1;
  binning.longest_piece = longest_piece(task);
  binning.longest_medium = 2 * binning.longest_piece;

  const i64 rows = std::min(task.rows, kBatchRows);
  auto longer_than = [&](i64 length) -> i64 {
    return task.n <= length ? 0 : std::min<double>(rows, task.items / std::max<i64>(length, 0) + kSpareRows);
  };
  const i64 long_rows = longer_than(binning.longest_medium);
  const i64 pieces = long_rows ? task.items / binning.longest_piece +
                                     std::min<i64>(long_rows, task.items / binning.longest_medium)
                               : 0;
  // A table's spare rows cost a block each, and small blocks cost less.
  const bool has_modest_rows =
      longer_than(binning.longest_short) >= kRowsWorthSmallBlocks && task.k <= kMostForTeams;
  binning.longest_modest = has_modest_rows ? 2048 * task.vector_items : binning.longest_short;
  binning.rows_per_warp = std::min<i64>(divide_up(rows, 8 * task.device.multiprocessors), kWarpSize);
  const i64 counts[] = {has_modest_rows ? longer_than(binning.longest_short) : 0,
                        longer_than(binning.longest_modest), pieces, long_rows};
  // A long row that finds no room for its pieces passes for a medium one.
  const i64 longest[] = {binning.longest_modest, std::min(task.n, kMaxPartVectors * task.vector_items),
                         binning.longest_piece, pieces * task.k};
  const i64 typical[] = {
      1024 * task.vector_items,
      std::clamp<i64>(task.items / task.rows, 4096 * task.vector_items, binning.longest_medium), longest[2],
      longest[3]};

  std::size_t bytes = sizeof(Bins);
  auto carve = [&](std::size_t size) { return std::exchange(bytes, bytes + size); };
  for (int table = 0; table < Bins::kTables; ++table) {
    binning.capacity[table] = counts[table];
    binning.tables[table] = carve(counts[table] * sizeof(PlacedRow));
    if (counts[table] == 0) continue;
    Overrides lone_blocks{};
    lone_blocks.split = 1;
    const i64 likely_rows = table < Bins::kPieces    ? counts[table]
                            : table == Bins::kPieces ? task.items / binning.longest_piece
                                                     : 1;
    tiers.tables[table] = plan_like(plan_block, task, problem_of_table(task.problem, Bins::Table(table)),
                                    likely_rows, typical[table], longest[table], lone_blocks);
    tiers.tables[table].row_source = RowSource::Table;
  }
  binning.piece_indices = carve(pieces * task.k * sizeof(i64));
  binning.piece_values = carve(pieces * task.k * task.item_size);
  tiers.scratch_bytes = bytes;
  return tiers;
}

}  // namespace

Problem problem_of_table(const Problem& whole, Bins::Table table) {
  Problem problem = whole;
  if (table == Bins::kPieces) {
    problem.values = problem.indices = nullptr;
    problem.axis.value_stride = problem.type.size;
    problem.axis.index_stride = problem.index_size = sizeof(i64);
    problem.sorted = true;
  } else if (table == Bins::kJoined) {
    problem.input = nullptr;
    problem.axis.input_stride = problem.type.size;
    problem.dims_number_items = false;
  }
  return problem;
}

Tiers plan_tiers(const Problem& problem, const Plan& plan) {
  Overrides overrides{};
  overrides.fault = plan.fault;
  overrides.counts = plan.counts;
  return plan_tiers({problem, plan.device, overrides});
}

Plan plan_ragged(const Task& task) {
  const i64 most_winners = task.capacity(task.max_threads) * 3 / 4;
  if (!task.is_ragged || task.problem.dims_number_items || task.problem.k > most_winners) return {};
  const Tiers tiers = plan_tiers(task);
  Plan plan = task.start(Strategy::Ragged);
  plan.device = task.device;
  plan.threads = kBinningThreads;
  plan.scratch_bytes = tiers.scratch_bytes;
  plan.launches = 2 + has_teams(tiers.short_rows);
  for (const u32 capacity : tiers.binning.capacity) plan.launches += capacity > 0;
  task.set_batches(plan, kBatchRows);
  return plan;
}

Plan choose_for_ragged(const Task& task) {
  // A few segments can each have the blocks that all the items would get.
  if (task.problem.segmented && task.rows > 4 && task.n > 2 * longest_piece(task)) {
    const Plan tiered = plan_ragged(task);
    return tiered.strategy == Strategy::Ragged ? tiered : plan_radix(task);
  }
  const Plan by_bound = choose_for_topk(task);
  const bool may_suit_teams = task.rows >= kRowsWorthSmallBlocks && task.problem.k <= kMostForTeams &&
                              (task.problem.segmented || task.vectors > 2048);
  return may_suit_teams && !has_teams(by_bound) ? plan_ragged(task) : by_bound;
}

}  // namespace pytopk::cuda
