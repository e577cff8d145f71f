// The tables of rows that the Ragged strategy keeps in scratch: see tiers.h. Plain C++.
#pragma once

#include "common/row.h"
#include "cuda/geometry.h"

namespace pytopk::cuda {

// A row as kernels see it. If `values` is null, there is none.
struct alignas(16) PlacedRow : Row {
  i64 first_position;  // what its indices count from
  const i64* labels;   // if not null, the indices of its items
};

// The start of the scratch. The tables follow, and all start as zeros.
struct alignas(16) Bins {
  enum Table { kModest, kMedium, kPieces, kJoined, kTables };

  u64 claimed[kTables];
};

// What the kernel that fills the tables needs. Offsets are in bytes from the start of the scratch.
struct Binning {
  i64 longest_short, longest_modest, longest_medium, longest_piece;  // the first is -1 if no teams run
  int rows_per_warp;                                                 // of that kernel
  u32 capacity[Bins::kTables];
  std::size_t tables[Bins::kTables], piece_indices, piece_values;
};

}  // namespace pytopk::cuda
