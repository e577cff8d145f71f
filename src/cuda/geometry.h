// Sizes that the planner and the kernels must agree on. Plain C++.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/problem.h"

namespace pytopk::cuda {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = unsigned long long;  // the type that CUDA's atomics take
using i64 = std::int64_t;

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxThreads = 1024;
inline constexpr int kMaxClusterBlocks = 8;           // the most that every GPU with clusters runs
inline constexpr int kVectorBytes = 16;               // the widest load
inline constexpr int kSectorBytes = 32;               // the least that memory moves
inline constexpr i64 kMaxPartVectors = i64{1} << 26;  // keeps a block's item offsets in an int

// A thread ranks this many bytes of candidates in registers, which sets the size of a block's buffer.
inline constexpr int kCandidateBytesPerThread = 64;
inline constexpr int kSharedHeaderBytes = 704;
inline constexpr int kBufferPaddingBytes = 64;  // the ranker writes a few zeros after its items
// Follows the buffer. The ranker's bins and the vectors that a scan has in hand take turns in it.
inline constexpr int kWorkBytesPerThread = 64;

PYTOPK_HOST_DEVICE constexpr int buffer_capacity(int threads, int candidate_bytes) {
  return threads * (kCandidateBytesPerThread / candidate_bytes);
}

constexpr int buffer_shared_bytes(int threads) {
  return kSharedHeaderBytes + kBufferPaddingBytes +
         threads * (kCandidateBytesPerThread + kWorkBytesPerThread);
}

// Lanes and Warp give each row a team of lanes.
inline constexpr int kTeamBlockThreads = 128;
inline constexpr int kMaxNetworkSize = 16;
inline constexpr int kMaxTeamLength = 1 << 15;  // positions, with some padding, fit 16 bits

// Beyond this, Warp is quicker.
constexpr int max_network_size(int item_size) { return item_size <= 2 ? kMaxNetworkSize : 32 / item_size; }

// Odd, which spreads the rows' lists over the banks of shared memory.
PYTOPK_HOST_DEVICE constexpr int lanes_list_stride(int network_size) { return network_size | 1; }

inline constexpr int kMinWarpTeam = 8;   // lanes; a count of the team's groups must fit as many bits
inline constexpr int kMaxWarpSlots = 8;  // of the shortlist, a lane
PYTOPK_HOST_DEVICE constexpr int warp_groups(int slots) { return slots == 2 ? 4 : 8; }  // a lane
inline constexpr int kShortlistHeaderBytes = 16;
PYTOPK_HOST_DEVICE constexpr int shortlist_bytes(int capacity, int candidate_bytes) {
  return kShortlistHeaderBytes + capacity * (candidate_bytes + sizeof(u32));
}

inline constexpr int kColumnInterleave = 8;  // threads of a row that take its items in turn
// The items that a thread of Columns has in flight.
constexpr int column_batch_items(int item_size) { return item_size <= 2 ? 32 : 64 / item_size; }
inline constexpr int kColumnThreads = 256;
inline constexpr int kColumnGroups = kWarpSize;
inline constexpr int kColumnSampleStride = kWarpSize + 1;  // odd, for a transpose free of bank conflicts

inline constexpr int kBinningThreads = 256;
inline constexpr int kSampleThreads = 128;

// A merge pass cuts runs into tiles that fit a buffer. Each cut may miss its mark by the slack.
inline constexpr int kMaxMergeWays = kWarpSize;
PYTOPK_HOST_DEVICE constexpr int merge_slack(int capacity) { return capacity / 16; }
PYTOPK_HOST_DEVICE constexpr int merge_tile_span(int capacity) {
  return capacity - 2 * merge_slack(capacity);
}

inline constexpr int kRadixBits = 11;
inline constexpr int kRadixBins = 1 << kRadixBits;

struct RadixProgress {
  u64 collected;  // candidates, in the last pass
  u64 above;      // candidates ahead of all that start with the prefix
  u64 prefix[2];  // the leading digits of the k-th candidate, the low word first
  u32 prefix_bits;
  u32 settled;  // the prefix is a threshold that few enough candidates reach
  u32 next_ticket;
  u32 finished_tickets;
  u32 finished_passes;
};

// What the blocks of a row share in Grid and Radix. It starts as zeros.
struct alignas(16) RowState {
  u64 found;    // candidates that passed the sampled threshold, also those that the list had no room for
  u64 has_all;  // the threshold was the row's floor, so fewer than k candidates will do
  RadixProgress refill, trim;
  u64 histogram[kRadixBins];  // the two take turns in it
};

}  // namespace pytopk::cuda
