// The k-th of some packed keys.
#pragma once

#include "cpu/simd/digits.h"

namespace pytopk::cpu {
namespace {

// Digits leave a few keys, which are copied, and get digits of their own in the next round. Each round gains
// 15 bits or more of the key, or else cuts the keys to a small part.
template <class Key>
class KthFinder {
 public:
  explicit KthFinder(Worker& worker) : digits(worker), worker_(worker) {}

  Digits<Key> digits;  // free between searches

  // So many of `count` keys cost less to copy than to halve again.
  static int64_t enough_of(int64_t count) { return 16 + count / 256; }

  // The rank-th greatest key. The keys need padding, and stay as they are.
  Tie<Key> find(Key* keys, int64_t count, int64_t rank) {
    while (!are_few<Key>(count)) {
      const CountedKeys<Key> counted(keys, count, worker_);
      if (counted.least == counted.greatest) return {counted.least, rank};
      digits.reset(count, counted.least, counted.greatest);
      digits.set(0, count, [keys](int64_t first) { return load(keys + first); });
      const auto range = digits.narrow(rank, enough_of(count));
      rank -= range.above;
      if (digits.are_exact() && range.low == range.high) return {Key(counted.least + range.low), rank};
      // So many with one digit most likely tie, which a count tells more quickly than a copy.
      if (sizeof(Key) >= 4 && range.items() > enough_of(count) + count / 16) {
        const Key key = keys[digits.first_with(range.low)];
        if (count_equal(keys, count, key) == range.items()) return {key, rank};
      }
      Key* next = kept_.reserve(range.items() + kPaddingItems);
      digits.for_each_in(range, [&](int64_t place) { *next++ = keys[place]; });
      keys = kept_.data(), count = range.items();
    }
    store(keys + count, splat(kLeast<Key>));
    const Key key = key_among_few(keys, divide_up(count, kLanes<Key>) * kLanes<Key>, rank);
    return {key, rank - count_above(keys, count, key, worker_)};
  }

 private:
  int64_t count_equal(Key* keys, int64_t count, Key key) const {
    store(keys + count, splat<Key>(~key));
    Vector<Key> counts{};
    for (int64_t first = 0; first < count; first += kLanes<Key>) counts -= load(keys + first) == key;
    worker_.advance(count);
    return sum_of_counts<Key>(counts);
  }

  Worker& worker_;
  Buffer<Key> kept_;
};

}  // namespace
}  // namespace pytopk::cpu
