// A pure function from a problem to a plan, which suits every instruction set. This and row_plan.h hold all
// CPU tuning.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/row_plan.h"

namespace pytopk::cpu {

inline constexpr int kMaxLaneRowItems = 128;   // positions fit the narrowest lanes
inline constexpr int kMaxPlaneRowItems = 256;  // positions fit a byte
inline constexpr int kMaxRunRowItems = 64;
inline constexpr int kShuffleBytes = 16;  // the pieces of a vector, within which shuffles are quick

// Gather, Scatter and Mark share out their work in pieces of about this size, which stay in the L2 cache.
inline constexpr int kPieceBytes = 1 << 17;

enum class Marking : std::uint8_t {
  Rows,    // one by one
  Runs,    // of short rows that lie end to end
  Panels,  // with vectors across the rows
};

// For tests.
struct Overrides {
  Fault fault;
  bool uses_all_threads;  // however little work there is
  std::uint32_t* counts;  // one for each Fallback, added to
};

struct Plan : RowPlan {
  Team team;
  int threads;
  std::int64_t task_rows;  // that a thread takes at a time; in Columns, a panel's width
  Sampling column_sampling;
  std::int64_t column_limit;
  int lane_length;             // Ragged: rows up to this long go in lanes
  int plane_length;            // Ragged: longer ones up to this go in planes of bytes
  std::int64_t shared_length;  // Ragged: longer rows wait until all threads can share them
  bool packs_rows;             // Ragged: rows that interleave are first copied side by side
  Marking marking;
  std::size_t scratch_bytes;  // at most
  std::uint32_t* counts;
};

// Reads none of the problem's arrays, so it takes all rows to be full.
Plan make_plan(const Problem& problem, int most_threads, const Overrides& overrides);

// A Ragged plan, with the ways and the threads that a sample of the items and the lengths calls for.
Plan fit_to_data(const Problem& problem, Plan plan);

const char* strategy_name(Strategy strategy);

inline bool needs_long_positions(const Problem& problem) { return problem.axis.extent >> 32 != 0; }

// Neighbouring rows are closer in memory than a row's items are.
bool rows_interleave(const Problem& problem);

}  // namespace pytopk::cpu
