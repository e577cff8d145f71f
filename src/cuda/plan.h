// A pure function from a problem and a device's facts to a launch plan. All GPU tuning lies behind it, in
// planner/. Plain C++.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/problem.h"
#include "cuda/access.h"
#include "cuda/bins.h"
#include "cuda/bracket.h"
#include "cuda/geometry.h"
#include "cuda/sampling.h"
#include "cuda/transfer.h"

namespace pytopk::cuda {

struct DeviceFacts {
  int multiprocessors;
  int shared_bytes_per_block;  // the opt-in limit
  int architecture;            // of the code that this build runs there: 75, 90, ...
};

enum class Strategy : std::uint8_t {
  Auto,
  Lanes,     // short rows, small k: sorting networks in the registers of a few lanes
  Warp,      // short rows: a threshold from group maxima, in a warp or part of one
  Block,     // one read by a block or a cluster of blocks, with candidates in shared memory
  Columns,   // one read with lanes across rows that are neighbours in memory, with candidates in scratch
  Grid,      // one read by any number of blocks, with candidates in scratch
  Radix,     // several reads, no sample: Grid's fallback
  Sort,      // sorts whole rows
  Bracket,   // the k-th alone, for any k: counts the items above one sampled pivot, and keeps those down to
             // another
  Transfer,  // the operations that select nothing: Mark, Gather, Scatter and Merge
  Ragged,    // rows of very unequal lengths: sorts them by length, for Lanes or Warp and for Block
};

// Where a kernel learns a row's place and length.
enum class RowSource : std::uint8_t {
  Strides,
  Lengths,  // the problem's lengths or offsets
  Table,    // PlacedRows at the start of the scratch
};

// How often each fallback ran.
struct FallbackCounts {
  std::uint32_t rescans;        // Warp, Block or Columns read a row again
  std::uint32_t tightenings;    // a full shared buffer was cut to its best k
  std::uint32_t radix_selects;  // Grid or Radix ran the radix select on a row
};

// For tests and tuning sweeps. Zero leaves a choice to the planner.
struct Overrides {
  Strategy strategy;
  Fault fault;
  int threads;             // a block
  int split;               // blocks a row; for Lanes and Warp, lanes a row; for Columns, batches a thread
  int samples;             // Block: vectors a group. Columns: items a group. Grid: items a row
  FallbackCounts* counts;  // in device memory, added to
};

// Byte offsets of the scratch's sections, each an array over the rows of a batch. RowStates come first.
struct ScratchLayout {
  std::size_t samples;
  std::size_t lists[2];
};

struct Plan {
  Strategy strategy;  // Auto if the overrides ask for what cannot run this problem
  int threads;
  int split;
  int launches;
  std::size_t scratch_bytes;

  Addressing addressing;
  RowSource row_source;
  i64 longest_row;  // RowSource::Lengths: longer ones are left to other kernels
  bool huge;        // positions need 64 bits
  int candidate_bytes;
  bool chained;             // each kernel may start while the one before it drains
  int spare_position_bits;  // of the 32 or 64 that hold a position, those that n does not need
  u32 sign_mask;            // of a candidate: the bits that keep the sign of a magnitude
  u32 packed_outputs;       // each row's values and int64 positions lie side by side, and need only be stored
  bool orders_all;          // false if only the k-th needs its place
  int first_written_rank;   // k - 1 where a top-k strategy serves Kth
  i64 batch_rows;           // rows that share a launch and the scratch
  int network_size;         // Lanes: k, rounded up to a compiled size. Warp: slots of the shortlist a lane
  int direct_vectors;       // Lanes: longer rows are first narrowed to their best k vectors
  int writing_lanes;        // Lanes: that write a row together
  bool crosswise;           // Warp: neighbouring threads load from neighbouring rows
  int passing_groups;       // Warp: the search for a threshold may end once no more groups reach it
  Sampling sampling;        // Block, Columns, Grid
  i64 part_vectors;         // the share of a row that one block scans; of a ragged row, the least
  int emitting_blocks;      // that all rank a row's only run, and each write a share of the results
  int sample_teams;         // Grid: teams that share the groups' runs; 0 if each block samples for itself
  u32 neighbours;           // Columns: rows that lie side by side
  int sampled_rows;         // Columns: that share a block of the sample kernel
  u32 slices;               // Columns: threads a row
  i64 list_capacity;        // candidates a row in scratch
  i64 whole_length;         // rows up to this length are sorted whole, with no list
  i64 run_span;             // candidates that one block turns into a sorted run
  int run_threads;
  int run_blocks;  // a row: one a run, or more to share the radix select
  u32 rows_ahead;  // Sort: a block prefetches the row this far ahead, unless it is 0
  int merge_passes;
  int merge_ways;
  int merge_threads;
  bool bins_by_value;  // keys are those of floats with the exponent of a float32 or, if 64 bits wide, of a
                       // float64
  bool trims;          // the results need no order, and the list is cut to k without sorting it
  ScratchLayout scratch;
  Binning binning;
  BracketPlan bracket;
  TransferPlan transfer;
  DeviceFacts device;  // Ragged: to plan its tiers
  Fault fault;
  FallbackCounts* counts;
};

Plan make_plan(const Problem& problem, const DeviceFacts& device, const Overrides& overrides);

// The positions of the items that a plan samples, in a row that starts on a vector's boundary.
std::vector<i64> sampled_positions(const Problem& problem, const Plan& plan);

const char* strategy_name(Strategy strategy);

}  // namespace pytopk::cuda
