// The order in which packed items are read from memory.
#pragma once

#include "cpu/simd/vectors.h"

namespace pytopk::cpu {
namespace {

// Calls visit(number) for each of `count` blocks that lie end to end, in no promised order. Many are read as
// several streams that take turns, which the hardware fetches ahead. For fewer, this fetches the bytes that
// lie `ahead` of each.
template <int kBlockBytes, class Visit>
__attribute__((always_inline)) inline void read_blocks(const char* items, int64_t count, int64_t ahead,
                                                       Visit visit) {
  // An odd distance keeps the streams out of each other's sets of the cache.
  const int64_t stream_blocks = are_streamed(count * kBlockBytes) ? divide_up(count, kStreams) | 1 : 1;
  for (int64_t left = count, block = 0, turn = 0; left > 0; --left) {
    if (stream_blocks == 1) {
#pragma GCC unroll 16
      for (int line = 0; line < kBlockBytes; line += kLineBytes)
        prefetch(items, ahead + block * kBlockBytes + line);
    }
    visit(block);
    if ((block += stream_blocks) >= count) block = ++turn;
  }
}

}  // namespace
}  // namespace pytopk::cpu
