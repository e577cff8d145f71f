// k = 1, in one pass that keeps only the chunk with the greatest key, and a second look at that chunk.
#pragma once

#include "cpu/simd/keys.h"
#include "cpu/simd/results.h"
#include "cpu/simd/sieve.h"

namespace pytopk::cpu {
namespace {

// For rows of at least a vector.
template <class Key>
class Argmax {
  static constexpr int kChunkItems = 1024 / sizeof(Key);

 public:
  Argmax(const Problem& problem, const RowPlan&, Worker& worker) : maker_(problem), worker_(worker) {}

  void select(const RaggedRow& row) {
    int64_t position;
    maker_.with_encoder([&](auto keys_of) { position = find(row, keys_of); });
    store_only<Key>(maker_.problem, row, position);
  }

 private:
  // A short row's chunks are shortened alike, so that its last repeats little.
  static int chunk_items(int64_t n) {
    if (n <= kChunkItems || n > 16 * kChunkItems) return std::min<int64_t>(n, kChunkItems);
    const unsigned chunks = divide_up(n, kChunkItems);
    return (unsigned(n - 1) / (chunks * kLanes<Key>)+1) * kLanes<Key>;
  }

  // The last chunk, and the last vector of a chunk, overlap the one before.
  template <class KeysOf>
  int64_t find(const Row& row, KeysOf keys_of) {
    const int count = chunk_items(row.length);
    const int64_t last_vector = (count - kLanes<Key>)*sizeof(Key), last_start = row.length - count;
    const Key unbeatable = maker_.rule.nan_wins() ? maker_.nan_key() : kGreatest<Key>;
    Key greatest = kLeast<Key>;
    int64_t winning_start = 0, start = 0;
    const char* items;
    for (;; start = std::min(start + count, last_start)) {
      items = maker_.packed(row, start, count, spare_);
      auto best = keys_of(load<Key>(items + last_vector));
#pragma GCC unroll 4
      for (int64_t offset = 0; offset < last_vector; offset += kVectorBytes) {
        prefetch(items, kAheadBytes + offset);
        best = greater_of(best, keys_of(load<Key>(items + offset)));
      }
      const Key found = reduce<Key>(best, greater_of);
      winning_start = found > greatest ? start : winning_start;
      greatest = std::max(greatest, found);
      worker_.advance(count);
      if (start == last_start || greatest == unbeatable) break;
    }
    if (winning_start != start) items = maker_.packed(row, winning_start, count, spare_);
    for (int64_t offset = 0;; offset = std::min(offset + kVectorBytes, last_vector)) {
      const uint64_t lanes = reaching_bits<Key>(keys_of(load<Key>(items + offset)), splat(greatest));
      if (lanes != 0) return winning_start + offset / sizeof(Key) + __builtin_ctzll(lanes);
    }
  }

  const KeyMaker<Key> maker_;
  Worker& worker_;
  Key spare_[kChunkItems];
};

}  // namespace
}  // namespace pytopk::cpu
