// What the Transfer strategy adds to a plan. Plain C++.
#pragma once

#include "cuda/geometry.h"

namespace pytopk::cuda {

inline constexpr int kTransferThreads = 256;

// What a thread of Mark has in flight.
constexpr int marked_vectors(int item_size) { return item_size == 1 ? 2 : 4; }

// Threads go first across neighbouring rows, then along those rows, then on to other rows.
struct Walk {
  u32 neighbours;
  u32 slices;      // threads a row; a multiple of `interleave`
  u32 interleave;  // threads of a row that take its items in turn; a power of two
};

// Scatter's result is made of slabs, each the n items of all the rows that lie side by side. A block builds
// a tile of it in shared memory: a stretch of bytes or, of a wide slab, a strip of some rows and positions.
struct Tiling {
  int bytes;        // a power of two; or 0, to fill and scatter in two steps
  int strip_rows;   // a power of two; or 0 for stretches
  int slot_lanes;   // threads that share a row's slots; a power of two
  u32 strips;       // side by side in a slab
  u32 strip_tiles;  // along the rows
  i64 slab_rows, slab_bytes;
  i64 tiles;
  u32 bucket_capacity;  // of each stretch, if the slots are first sorted into buckets; or 0
};

inline constexpr int kSlotsInFlight = 4;

// The scratch holds each bucket's count, a flag for any overflow, and the buckets.
inline constexpr int kBucketCountBytes = 32;  // atomics on one sector would wait for each other
constexpr int bucket_entry_bytes(int item_size) { return item_size == 8 ? 16 : 8; }
PYTOPK_HOST_DEVICE constexpr i64 buckets_offset(i64 tiles) { return (tiles + 1) * kBucketCountBytes; }

struct TransferPlan {
  Walk walk;
  Tiling tiling;
  i64 result_bytes;  // Scatter
  int merged_ranks;  // Merge: that a thread writes in a row after one search
};

}  // namespace pytopk::cuda
