// What the Transfer strategy adds to a plan. Plain C++.
#pragma once

#include "cuda/geometry.h"

namespace pytopk::cuda {

inline constexpr int kTransferThreads = 256;

// What a thread of Mark has in flight: vectors of a dense row, or else items.
constexpr int marked_vectors(int item_size) { return item_size == 1 ? 2 : 4; }
inline constexpr int kMarkedItems = 8;

// Threads go first across neighbouring rows, then along those rows, then on to other rows.
struct Walk {
  u32 neighbours;
  u32 slices;      // threads a row; a multiple of `interleave`
  u32 interleave;  // threads of a row that take its items in turn; a power of two
};

struct TransferPlan {
  Walk walk;
  // Scatter. Its result is made of slabs, each n items of as many rows as lie side by side.
  i64 result_bytes;
  i64 slab_bytes;
  u32 slab_rows;
  int tile_bytes;  // that a block builds in shared memory; or 0, to fill and scatter in two steps
};

}  // namespace pytopk::cuda
