// The k-th of some packed keys.
#pragma once

#include "cpu/simd/digits.h"

namespace pytopk::cpu {
namespace {

// Each round copies the keys that may still be the k-th. Pivots tell them among a few hundred keys, and
// digits among more. Digits leave either a small part of the keys, or those of one digit, so any data takes
// few rounds.
template <class Key>
class KthFinder {
 public:
  explicit KthFinder(Worker& worker) : digits(worker), worker_(worker) {}

  Digits<Key> digits;  // free between searches

  // So many of `count` keys cost less to copy than to halve again.
  static int64_t enough_of(int64_t count) { return 16 + count / 256; }

  // The rank-th greatest key. The keys need padding, and stay as they are.
  __attribute__((noinline)) Tie<Key> find(Key* keys, int64_t count, int64_t rank) {
    for (;; keys = kept_.data()) {
      store(keys + count, splat(kLeast<Key>));
      Search search{keys, count, rank, worker_};
      if (count > 2 * kLanes<Key> && keys[count / 3] == keys[2 * count / 3]) search.cut_at(keys[count / 3]);
      if (search.is_open() && are_few<Key>(count, kComparisonsPerRound)) break;
      if (search.is_open() && kIsWide) count <= kMostPivoted ? search.cut_at_pivots() : search.cut_at_ties();
      if (!search.is_open()) return {search.low, rank - search.above};

      if (kIsWide && (count <= kMostPivoted || search.most_items() <= count / 8)) {
        Key* next = kept_.reserve(search.most_items() + kPaddingItems);
        for_each_between(keys, count, search.low, search.high, worker_,
                         [&](int64_t i) { *next++ = keys[i]; });
        count = next - kept_.data(), rank -= search.above;
        continue;
      }
      const CountedKeys<Key> counted(keys, count, worker_);
      digits.reset(count, counted.least, counted.greatest);
      digits.set(0, count, [keys](int64_t first) { return load(keys + first); });
      const auto range = digits.narrow(rank, enough_of(count));
      if (digits.are_exact() && range.low == range.high)
        return {Key(counted.least + range.low), rank - range.above};
      Key* next = kept_.reserve(range.items() + kPaddingItems);
      digits.for_each_in(range, [&](int64_t place) { *next++ = keys[place]; });
      count = range.items(), rank -= range.above;
    }
    NearestPivots<Key> nearest;
    nearest.add_all(keys, count, rank);
    return {nearest.high(), rank - nearest.above_high()};
  }

 private:
  static constexpr bool kIsWide = sizeof(Key) > 2;  // or else digits are exact, and one round suffices
  static constexpr int kComparisonsPerRound = 400;
  static constexpr int kMostPivoted = most_pivoted_keys(sizeof(Key));

  // Closes in on the k-th by trying keys, which costs two counts each however often they tie.
  struct Search {
    const Key* keys;
    int64_t count, rank;
    Worker& worker;
    Key low = kLeast<Key>, high = kGreatest<Key>;
    int64_t above = 0, from_low = count;  // the keys above `high`, and at least those from `low` up

    bool is_open() const { return low < high; }
    int64_t most_items() const { return from_low - above; }

    void cut_at(Key key) {
      const int64_t exceeding = count_above(keys, count, key, worker);
      if (exceeding < rank) return cut_from_above(key, exceeding);
      low = key + 1, from_low = exceeding;
    }

    void cut_from_above(Key key, int64_t exceeding) {
      const int64_t reaching = count_from(keys, count, key, worker);
      if (reaching < rank) {
        high = key - 1, above = reaching;
      } else {
        low = high = key, above = exceeding;
      }
    }

    void cut_at_pivots() {
      constexpr int kPivots = kLineItems<Key>;
      Key pivots[kPivots];
      for (int i = 0; i < kPivots; ++i) pivots[i] = keys[uint64_t(2 * i + 1) * count / (2 * kPivots)];
      NearestPivots<Key> nearest;
      nearest.template add<kLineBytes / kVectorBytes>(pivots, keys, count, rank);
      low = std::max(low, nearest.low());
      cut_from_above(nearest.high(), nearest.above_high());
    }

    // Where keys tie often, one in a sample is likely to be the k-th.
    void cut_at_ties() {
      const SortedSample<Key, 16> sample(keys, count, rank);
      if (!sample.ties_nearby()) return;
      for (int place = sample.place, step = 0; is_open() && place >= 0 && place <= sample.kLast;
           place += step) {
        const Key key = sample.keys[place];
        if (low <= key && key <= high) cut_at(key);
        const int wanted = key > high ? 1 : -1;
        if (std::exchange(step, wanted) == -wanted) break;  // it lies between two samples
      }
    }
  };

  Worker& worker_;
  Buffer<Key> kept_;
};

}  // namespace
}  // namespace pytopk::cpu
