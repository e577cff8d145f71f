#include "cpu/row_plan.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "common/sampling.h"

namespace pytopk::cpu {
namespace {

using std::int64_t;

// A failed sample costs only a second scan of its row, so the margin is narrow.
constexpr double kDeviations = 2.8;
constexpr int64_t kShortRowBytes = 1 << 15;      // their keys stay in the L1 cache
constexpr int64_t kMostSurveyedBytes = 1 << 20;  // their blocks are still in some cache
constexpr int64_t kMostCachedBytes = 1 << 25;    // of a whole input, in the L3 cache
constexpr int64_t kLeastDigitItems = 256;        // repay a sample
constexpr int64_t kMostDigitItems = 1 << 18;     // their digits stay in the L2 cache
constexpr int kMaxSlices = 8;  // each searches the whole list, which soon costs more than it shares out
constexpr int kMaxGroups = 16384;
constexpr int kMaxColumnGroups = 128;
// A failed bracket costs several slow passes, so its margin is wider.
constexpr double kBracketDeviations = 3.6;
constexpr int kMaxBracketSamples = 1 << 20;
constexpr int64_t kMaxBracketList = 1 << 25;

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

int64_t ahead_bytes(const Problem& problem, const RowPlan& row) {
  // Where the L2 cache holds two rows, fetching the next one also serves its sample, and skips padding.
  const bool gains = row.survey == Survey::Sample || row.tries_digits || problem.lengths.address;
  const bool has_next = problem.rank > 0 && std::abs(problem.dims[0].input_stride) >= kAheadBytes;
  return gains && has_next && row.n * problem.type.size <= 1 << 17 ? problem.dims[0].input_stride
                                                                   : kAheadBytes;
}

int span_bytes(const Problem& problem, const RowPlan& row, int64_t part_items) {
  const int size = problem.type.size;
  // Candidates are copied after each span, and many are quicker to copy from the L1 cache.
  if (2 * row.k * block_items(size) > row.n) return kTileBytes;
  // Narrow items take longer to sift than to read from a cache.
  if (size < 4 && double(problem.rows) * row.n * size < kMostCachedBytes) return kTileBytes;
  if (row.survey != Survey::Sample) return kSpanBytes;
  // A sampled floor may have to rise, and the rest of a span is then sifted again.
  const int64_t bytes = std::min<int64_t>(part_items * size / 16 / kTileBytes * kTileBytes, kSpanBytes);
  return bytes < kSpanBytes / 2 ? kTileBytes : bytes;
}

void plan_bracket(const Problem& problem, RowPlan& row) {
  const int64_t n = row.n, k = row.k;
  row.tries_digits = problem.type.size >= 4 && row.parts == 1 && row.fault == Fault::None &&
                     n >= kLeastDigitItems && n > most_pivoted_keys(problem.type.size) &&
                     n <= kMostDigitItems;
  // Digits narrow down a row's keys quickly enough to need no sample while they fit the L2 cache.
  if (n * problem.type.size <= (problem.type.size >= 2 ? 4 : 1) * kShortRowBytes) {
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

}  // namespace

int Team::threads_for(double nanoseconds) const {
  return uses_all ? size : std::clamp<double>(nanoseconds / kNanosecondsPerThread, 1, size);
}

Sampling column_sampling(int64_t n, int64_t k) {
  if (n < 64 || 2 * k > n) return {};
  const double items = std::min(sample_items(n, k, 0.05), n / 2.0);
  const double most_runs = std::max(kMostWinnersPerGroup * n / k, 1.0);
  const int groups = std::clamp<double>(items / most_runs, 32, kMaxColumnGroups);
  return make_sampling(n, k, groups, std::clamp(items / groups, 1.0, most_runs), 1);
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
  row.span_bytes = span_bytes(problem, row, part_items);
  row.survey_keys = 2 * (keys + kPaddingItems);
}

bool suits_bracket(const Problem& problem, int64_t n, int64_t k) {
  if (problem.operation != Operation::Kth || has_argmax(problem, n, k)) return false;
  return k > std::min(8 + n / 64, 1024 + n / 512);
}

double nanoseconds_per_item(const Problem& problem) {
  const bool is_packed = problem.axis.input_stride == problem.type.size && !problem.dims_number_items;
  return is_packed ? problem.type.size / 25.0 : 0.3;
}

double nanoseconds_per_row(const Problem& problem, int64_t n, int64_t k) {
  const double search = problem.type.size * std::min(0.3 * n, 40.0) + 0.2 * n;
  const double ranking = suits_bracket(problem, n, k) ? search : 6.0 * k;
  return (has_argmax(problem, n, k) ? 10 : 90) + n * nanoseconds_per_item(problem) + ranking;
}

// They are started for each row.
int sharing_threads(const Problem& problem, Team team, int64_t n, int64_t k) {
  if (n * problem.type.size <= kShortRowBytes) return 1;
  return team.threads_for(nanoseconds_per_row(problem, n, k) / 2);
}

RowPlan plan_row(const Problem& problem, int64_t n, int64_t k, Team team, Fault fault) {
  RowPlan row{Strategy::Rows, Survey::Keys, fault, 1, 1, kTileBytes, n, k};
  if (team.size > 1) row.parts = sharing_threads(problem, team, n, k);
  if (suits_bracket(problem, n, k)) {
    row.strategy = Strategy::Bracket;
    plan_bracket(problem, row);
  } else {
    if (row.parts > 1) {
      row.strategy = Strategy::Parts;
      if (problem.sorted && problem.operation == Operation::TopK)
        row.slices = std::min<int64_t>({team.threads_for(3.0 * k), k, kMaxSlices});
    } else if (has_argmax(problem, n, k)) {
      row.strategy = Strategy::Argmax;
    }
    plan_scan(problem, row);
  }
  row.ahead_bytes = ahead_bytes(problem, row);
  return row;
}

}  // namespace pytopk::cpu
