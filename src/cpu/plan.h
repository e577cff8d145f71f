// All CPU tuning: a pure function from a problem to a plan. The plan suits every instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/problem.h"

namespace pytopk::cpu {

inline constexpr int kLineBytes = 64;     // of the cache, and of the widest vector
inline constexpr int kTileBytes = 4096;   // of items, sifted at a time
inline constexpr int kPaddingItems = 64;  // that loops may run past the end of a buffer
inline constexpr int kAheadBytes = 8192;  // in flight from memory, which hides its latency

inline constexpr int kMaxLaneRowItems = 128;  // positions fit the narrowest lanes

// Gather, Scatter and Mark share out their work in pieces of about this size, which stay in the L2 cache.
inline constexpr int kPieceBytes = 1 << 17;

// At least 64 items and four cache lines.
constexpr int block_items(int item_size) { return item_size < 4 ? 4 * kLineBytes / item_size : 64; }

// The first look at a row, which gives its floor.
enum class Survey : std::uint8_t {
  Keys,    // a short row's keys, which the scan then uses in place of the row
  Blocks,  // the greatest keys of each block, so that the scan reads only the few blocks that matter
  Sample,
};

enum class Strategy : std::uint8_t {
  Lanes,     // a thread takes many tiny rows at once, one in each lane
  Argmax,    // a thread takes whole rows, with k = 1
  Rows,      // a thread takes whole rows
  Parts,     // the threads share one row after another
  Columns,   // a thread takes a panel of rows that are neighbours in memory, with vectors across them
  Ragged,    // plans row by row: for lengths, segments, a k for each row, and Bracket
  Bracket,   // a row's k-th alone, for a large k
  Transfer,  // the operations that select nothing: Mark, Gather and Scatter
};

// One run is drawn from each of equal strata, and dealt to the groups in turn.
struct Sampling {
  int groups;  // 0 for no sample
  int runs_per_group;
  int run_items;
  int rank;            // among the groups' best keys, of a likely lower bound of the k-th
  int rank_of_firsts;  // the same among the runs' first keys, which is the better bound in sorted data
};

// For tests.
struct Overrides {
  Fault fault;
  bool uses_all_threads;  // however little work there is
};

// How to select k of one row's n items.
struct RowPlan {
  Strategy strategy;  // of a row by itself: Argmax, Rows, Parts or Bracket
  Survey survey;
  Fault fault;
  int parts;   // threads that share the row
  int slices;  // of the ranks, that threads sort apart
  std::int64_t n, k;
  std::int64_t survey_keys;    // the room that it needs
  std::int64_t ahead_bytes;    // how far ahead of a scan memory is fetched
  std::int64_t tie_limit;      // a list this long takes no more ties with its floor
  std::int64_t list_limit;     // a list this long is cut to its best k
  std::int64_t list_capacity;  // with what a tile may add to that, and padding
  Sampling sampling;
  int rank_of_ceiling;  // Bracket: in the sample, of a likely upper bound of the k-th; 0 for none
};

struct Plan : RowPlan {
  int most_threads;
  bool uses_all_threads;
  int threads;
  std::int64_t task_rows;  // that a thread takes at a time; in Columns, a panel's width
  Sampling column_sampling;
  std::int64_t column_limit;
  int lane_length;             // Ragged: rows up to this long go in lanes
  std::int64_t shared_length;  // Ragged: longer rows wait until all threads can share them
  bool packs_rows;             // Ragged: rows that interleave are first copied side by side
  bool marks_panels;           // Mark: vectors run across the rows
  std::size_t scratch_bytes;   // at most
};

// Reads none of the problem's arrays, so it takes all rows to be full.
Plan make_plan(const Problem& problem, int most_threads, const Overrides& overrides);

// A Ragged plan, with the threads that a sample of the lengths calls for.
Plan fit_to_lengths(const Problem& problem, Plan plan);

// For one row of a Ragged plan, with 0 < k <= n.
RowPlan plan_row(const Problem& problem, const Plan& plan, std::int64_t n, std::int64_t k, bool is_shared);

const char* strategy_name(Strategy strategy);

inline bool needs_long_positions(const Problem& problem) { return problem.axis.extent >> 32 != 0; }

// The cost of inserting a row's items into its best k, in lanes.
inline int insertion_steps(int n, int k) { return k * (2 * n - k) / 2; }

// In the same steps, that of sorting its keys by a network and then finding where the k-th is.
inline int network_steps(int n) {
  const int levels = 32 - __builtin_clz(n | 1);
  return n * (levels * levels + 12) / 6;
}

// The first item of a sample's `number`-th run. The golden ratio keeps periodic data from lining up with
// them.
inline std::int64_t drawn_position(std::int64_t number, double stratum, int run_items) {
  const double jitter = std::uint32_t((number + 1) * 0x9e3779b9u) * 0x1p-32;
  return std::int64_t(number * stratum + jitter * (stratum - run_items));
}

}  // namespace pytopk::cpu
