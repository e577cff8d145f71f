// k = 1. One pass keeps the chunk with the greatest key, and a second finds its place in that chunk. A short
// row needs only the second.
#pragma once

#include "cpu/simd/keys.h"
#include "cpu/simd/results.h"

namespace pytopk::cpu {
namespace {

// Each lane's greatest key among some numbered vectors, and the least number that has it.
template <class Key>
struct Leaders {
  Vector<Key> keys, numbers;

  Leaders() : keys(splat(kLeast<Key>)), numbers{} {}

  void add_in_order(Vector<Key> others, Vector<Key> number) {
    numbers = others > keys ? number : numbers;
    keys = greater_of(others, keys);
  }

  void add(Vector<Key> others, Vector<Key> number) {
    numbers = (others == keys) & (number < numbers) ? number : numbers;
    add_in_order(others, number);
  }

  struct First {
    Key key;
    int64_t number, lane;
  };

  First first() const {
    const Key key = reduce<Key>(keys, greater_of);
    const auto tied = keys == key ? numbers : splat(kGreatest<Key>);
    const Key number = reduce<Key>(tied, lesser_of);
    return {key, number, __builtin_ctzll(lane_bits<Key>(Vector<Key>(tied == number)))};
  }
};

// For rows of at least a vector.
template <class Key>
class Argmax {
 public:
  Argmax(const Problem& problem, const RowPlan&, Worker& worker) : maker_(problem), worker_(worker) {}

  void select(const RaggedRow& row) {
    int64_t position;
    maker_.with_encoder([&](auto keys_of) {
      const bool is_short = row.length <= kMostShortItems;
      const int64_t start = is_short ? 0 : find_best_chunk(row, keys_of);
      const int count = is_short ? row.length : kChunkItems;
      position = start + find_in_short(maker_.packed(row, start, count, spare_), count, keys_of);
      worker_.advance(count);
    });
    store_only<Key>(maker_.problem, row, position);
  }

 private:
  static constexpr int kChunkBytes = 512, kChunkItems = kChunkBytes / sizeof(Key);
  // So that any lane can hold the numbers of a short row's vectors, and of a span's chunks.
  static constexpr int kMostShortItems = sizeof(Key) == 1 ? 2000 : 2 * kTileItems<Key>;
  static constexpr int kSpan = std::min<int64_t>(kSpanBytes / kChunkBytes, kGreatest<Key>) * kChunkItems;

  // The start of the first chunk with the greatest key. The last chunk overlaps the one before.
  template <class KeysOf>
  __attribute__((noinline)) int64_t find_best_chunk(const Row& row, KeysOf keys_of) {
    const Key unbeatable = maker_.rule.nan_wins() ? maker_.nan_key() : kGreatest<Key>;
    const int64_t most_span = maker_.most_at_once(kSpan);
    // Bytes often have the unbeatable key early on.
    int64_t span = sizeof(Key) == 1 ? 2 * kChunkItems : most_span, winner = 0;
    Key greatest = kLeast<Key>;
    for (int64_t next = 0; next < row.length && greatest != unbeatable; next += span, span = most_span) {
      const int64_t start = std::min(next, row.length - kChunkItems);
      const int64_t count = std::min(span, row.length - start);
      const char* const items = maker_.packed(row, start, count, spare_);
      auto first_of = [=](int64_t chunk) { return std::min(chunk * kChunkItems, count - kChunkItems); };
      Leaders<Key> leaders;
      read_blocks<kChunkBytes>(items, divide_up(count, kChunkItems), kAheadBytes, [&](int64_t chunk) {
        leaders.add(greatest_keys<Key, kChunkItems>(items + first_of(chunk) * sizeof(Key), keys_of),
                    splat<Key>(chunk));
      });
      if (const auto best = leaders.first(); best.key > greatest)
        greatest = best.key, winner = start + first_of(best.number);
      worker_.advance(count);
    }
    return winner;
  }

  // The last vector overlaps the one before.
  template <class KeysOf>
  static int64_t find_in_short(const char* items, int64_t count, KeysOf keys_of) {
    Leaders<Key> leaders;
    Vector<Key> number{};
    auto add = [&](int64_t first) {
      prefetch(items, kAheadBytes + first * sizeof(Key));
      leaders.add_in_order(keys_of(load<Key>(items + first * sizeof(Key))), number);
      number += 1;
    };
    const int64_t last = count - kLanes<Key>;
#pragma GCC unroll 2
    for (int64_t first = 0; first < last; first += kLanes<Key>) add(first);
    add(last);
    const auto best = leaders.first();
    return std::min(best.number * kLanes<Key>, last) + best.lane;
  }

  const KeyMaker<Key> maker_;
  Worker& worker_;
  Key spare_[std::max(kTileItems<Key>, kMostShortItems)];
};

}  // namespace
}  // namespace pytopk::cpu
