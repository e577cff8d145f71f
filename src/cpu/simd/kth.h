// The k-th of some packed keys.
#pragma once

#include "cpu/simd/digits.h"

namespace pytopk::cpu {
namespace {

// Digits leave a few keys, which are copied, and get digits of their own in the next round. A round leaves
// either a small part of the keys, or those of one digit, so there are few on any data.
template <class Key>
class KthFinder {
 public:
  explicit KthFinder(Worker& worker) : digits(worker), worker_(worker) {}

  Digits<Key> digits;  // free between searches

  // So many of `count` keys cost less to copy than to halve again.
  static int64_t enough_of(int64_t count) { return 16 + count / 256; }

  // The rank-th greatest key. The keys need padding, and stay as they are.
  __attribute__((noinline)) Tie<Key> find(Key* keys, int64_t count, int64_t rank) {
    while (!are_few<Key>(count, kComparisonsPerRound)) {
      if (const auto tie = find_common(keys, count, rank)) return *tie;
      const CountedKeys<Key> counted(keys, count, worker_);
      digits.reset(count, counted.least, counted.greatest);
      digits.set(0, count, [keys](int64_t first) { return load(keys + first); });
      const auto range = digits.narrow(rank, enough_of(count));
      if (digits.are_exact() && range.low == range.high)
        return {Key(counted.least + range.low), rank - range.above};
      Key* next = kept_.reserve(range.items() + kPaddingItems);
      digits.for_each_in(range, [&](int64_t place) { *next++ = keys[place]; });
      keys = kept_.data(), count = range.items(), rank -= range.above;
    }
    store(keys + count, splat(kLeast<Key>));
    const Key key = key_among_few(keys, divide_up(count, kLanes<Key>) * kLanes<Key>, rank);
    return {key, rank - count_above(keys, count, key, worker_)};
  }

 private:
  static constexpr int kComparisonsPerRound = 512;

  // Where keys tie often, one in a sample is likely to be the answer, which two counts can tell.
  std::optional<Tie<Key>> find_common(Key* keys, int64_t count, int64_t rank) const {
    int64_t above;
    auto is_kth = [&](Key key) {
      above = count_above(keys, count, key, worker_);
      return rank > above && rank <= count_from(keys, count, key, worker_);
    };
    store(keys + count, splat(kLeast<Key>));
    if (const Key key = keys[count / 3]; key == keys[2 * count / 3] && is_kth(key))
      return Tie<Key>{key, rank - above};
    if (sizeof(Key) < 4 || count < 128) return {};
    const SortedSample<Key, 16> sample(keys, count, rank);
    if (!sample.ties_nearby()) return {};
    for (int place = sample.place, step = 0; place >= 0 && place <= sample.kLast;) {
      const Key key = sample.keys[place];
      if (is_kth(key)) return Tie<Key>{key, rank - above};
      const int wanted = rank > above ? 1 : -1;
      if (std::exchange(step, wanted) == -wanted) break;  // it lies between two samples
      while (place >= 0 && place <= sample.kLast && sample.keys[place] == key) place += step;
    }
    return {};
  }

  Worker& worker_;
  Buffer<Key> kept_;
};

}  // namespace
}  // namespace pytopk::cpu
