// The k-th of some packed keys.
#pragma once

#include "cpu/simd/counting.h"
#include "cpu/simd/sieve.h"

namespace pytopk::cpu {
namespace {

// The `number`-th, from 1, of the items that have this key.
template <class Key>
struct Tie {
  Key key;
  int64_t number;
};

// A key that is likely to leave the one of this rank on its smaller side.
template <class Key>
Key choose_pivot(const Key* keys, int64_t count, int64_t rank) {
  constexpr int kSamples = 16;
  Key sample[kSamples];
  for (int i = 0; i < kSamples; ++i) sample[i] = keys[(2 * i + 1) * count / (2 * kSamples)];
  const int expected = float(rank) * kSamples / count;
  return key_among_few(sample, kSamples, 2 * rank < count ? expected + 2 : expected - 1);
}

// Copies the keys above the pivot, or those below it, and returns their count. Their padding must equal the
// pivot. `kept` may be `keys`.
template <class Key>
int64_t keep_side(const Key* keys, int64_t count, Key pivot, bool upper, Key* kept, Worker& worker) {
  const auto flip = splat<Key>(upper ? 0 : -1), bars = flip ^ pivot;
  Key* next = kept;
  in_batches(0, divide_up(count, kLanes<Key>), [&](int64_t first, auto size) {
    Vector<Key> vectors[size];
    int counts[size];
    for (int i = 0; i < size; ++i) {
      vectors[i] = load(keys + (first + i) * kLanes<Key>);
      counts[i] = compress_greater<Key>(vectors[i], vectors[i] ^ flip, bars);
    }
    for (int i = 0; i < size; next += counts[i++]) store(next, vectors[i]);
  });
  worker.advance(count);
  return next - kept;
}

// The rank-th greatest key. Both arrays need room for `count` keys and padding; the keys stay as they are.
template <class Key>
Tie<Key> find_kth(Key* keys, int64_t count, int64_t rank, Key* spare, Worker& worker) {
  if constexpr (kCanCompress<Key>) {
    // Poor pivots soon use up the budget, and the search below is bounded on any keys.
    for (int64_t budget = 4 * count; !are_few<Key>(count) && budget > 0; budget -= count) {
      const Key pivot = choose_pivot(keys, count, rank);
      store(keys + count, splat(pivot));
      const int64_t above = count_above(keys, count, pivot, worker);
      const int64_t kept = keep_side(keys, count, pivot, rank <= above, spare, worker);
      if (rank > above) {
        if (rank <= count - kept) return {pivot, rank - above};
        rank -= count - kept;
      }
      keys = spare, count = kept;
    }
  }
  store(keys + count, splat(kLeast<Key>));
  const Key key = are_few<Key>(count) ? key_among_few(keys, divide_up(count, kLanes<Key>) * kLanes<Key>, rank)
                                      : CountedKeys<Key>(keys, count, worker).key_of_rank(rank, worker);
  return {key, rank - count_above(keys, count, key, worker)};
}

// Where the tie is among the keys, which need padding. Or else -1, and its number is counted from their end.
template <class Key>
int64_t find_tie(const Key* keys, int64_t count, Tie<Key>& tie) {
  const auto wanted = splat(tie.key);
  for (int64_t first = 0; first < count; first += kWordBits) {
    uint64_t word = 0;
#pragma GCC unroll 32
    for (int i = 0; i < kWordBits; i += kLanes<Key>)
      word |= between_bits<Key>(load(keys + first + i), wanted, wanted) << i;
    if (count - first < kWordBits) word &= ~(~uint64_t{0} << (count - first));
    if (tie.number <= __builtin_popcountll(word)) {
      for (; tie.number > 1; --tie.number) word &= word - 1;
      return first + __builtin_ctzll(word);
    }
    tie.number -= __builtin_popcountll(word);
  }
  return -1;
}

}  // namespace
}  // namespace pytopk::cpu
