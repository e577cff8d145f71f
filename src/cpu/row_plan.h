// How to select from one row, and what that costs.
#pragma once

#include <cstdint>

#include "common/problem.h"

namespace pytopk::cpu {

inline constexpr int kLineBytes = 64;     // of the cache, and of the widest vector
inline constexpr int kTileBytes = 4096;   // of items, that buffers on the stack hold
inline constexpr int kPaddingItems = 64;  // that loops may run past the end of a buffer
inline constexpr int kAheadBytes = 8192;  // in flight from memory, which hides its latency

// A core reads memory about 1.4 times as fast in several streams as in one, if each is over a page long.
inline constexpr int kStreams = 8;
constexpr bool are_streamed(std::int64_t bytes) { return bytes >= kStreams * 6144; }

inline constexpr int kSpanBytes = 1 << 18;  // read in streams at a time; they stay in the L2 cache

// The least work that pays for starting and joining a thread.
inline constexpr double kNanosecondsPerThread = 120e3;

// At least 64 items and four cache lines.
constexpr int block_items(int item_size) { return item_size < 4 ? 4 * kLineBytes / item_size : 64; }

// Among up to so many keys, pivots find the k-th sooner than digits do.
constexpr int most_pivoted_keys(int item_size) { return 1600 / item_size; }

// Digits that leave more of a row's n items are given up.
constexpr std::int64_t most_digit_hits(std::int64_t n) { return n / 8; }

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
  Transfer,  // the operations that select nothing: Mark, Gather, Scatter and Merge
};

// One run is drawn from each of equal strata, and dealt to the groups in turn.
struct Sampling {
  int groups;  // 0 for no sample
  int runs_per_group;
  int run_items;
  int rank;            // among the groups' best keys, of a likely lower bound of the k-th
  int rank_of_firsts;  // the same among the runs' first keys, which is the better bound in sorted data
};

// The threads that a call may use.
struct Team {
  int size;
  bool uses_all;  // however little work there is

  int threads_for(double nanoseconds) const;
};

inline constexpr Team kAlone{1, false};

// How to select k of one row's n items.
struct RowPlan {
  Strategy strategy;  // of a row by itself: Argmax, Rows, Parts or Bracket
  Survey survey;
  Fault fault;
  int parts;       // threads that share the row
  int slices;      // of the ranks, that threads sort apart
  int span_bytes;  // of packed items, the most that a scan sifts at a time
  std::int64_t n, k;
  std::int64_t survey_keys;    // the room that it needs
  std::int64_t ahead_bytes;    // how far ahead of a scan memory is fetched, unless in streams
  std::int64_t tie_limit;      // a list this long takes no more ties with its floor
  std::int64_t list_limit;     // a list this long is cut to its best k
  std::int64_t list_capacity;  // with room for a sift to end its word of items, and padding
  Sampling sampling;
  int rank_of_ceiling;  // Bracket: in the sample, of a likely upper bound of the k-th; 0 for none
  bool tries_digits;    // Bracket: before all that, a bisection on 16-bit digits of the whole row
};

// Needs 0 < k <= n. The row is shared among as many of the team as it can keep busy.
RowPlan plan_row(const Problem& problem, std::int64_t n, std::int64_t k, Team team, Fault fault);

// Fills in the rest of a plan for Rows, Parts or Columns.
void plan_scan(const Problem& problem, RowPlan& row);

Sampling column_sampling(std::int64_t n, std::int64_t k);

// Listing the best k would cost more than counting them.
bool suits_bracket(const Problem& problem, std::int64_t n, std::int64_t k);

int sharing_threads(const Problem& problem, Team team, std::int64_t n, std::int64_t k);

double nanoseconds_per_item(const Problem& problem);
double nanoseconds_per_row(const Problem& problem, std::int64_t n, std::int64_t k);

// The first item of a sample's `number`-th run. The golden ratio keeps periodic data from lining up with
// them.
inline std::int64_t drawn_position(std::int64_t number, double stratum, int run_items) {
  const double jitter = std::uint32_t((number + 1) * 0x9e3779b9u) * 0x1p-32;
  return std::int64_t(number * stratum + jitter * (stratum - run_items));
}

}  // namespace pytopk::cpu
