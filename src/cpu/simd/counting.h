// Ranks and order statistics by counting in vectors, which moves no keys and takes no branches on them.
#pragma once

#include "cpu/simd/vectors.h"

namespace pytopk::cpu {
namespace {

// A count of up to this many fits any lane.
constexpr int kMaxLaneCount = 127;

template <class Key>
int64_t sum_of_counts(Vector<Key> counts) {
  if constexpr (sizeof(Key) == 1) {
    const auto pairs = Vector<std::int16_t>(counts);
    return reduce<std::int16_t>((pairs & 0xff) + (pairs >> 8), Sum{});
  } else {
    return reduce<Key>(counts, Sum{});
  }
}

// For each lane, the keys in it that exceed its bar. The counts may wrap.
template <class Key>
Vector<Key> count_in_lanes(const Key* keys, int64_t count, Vector<Key> bars) {
  using Counts = Vector<std::make_unsigned_t<Key>>;
  Counts counts[4] = {};  // apart, so that no addition waits for another
  int64_t first = 0;
  for (; first + 3 * kLanes<Key> < count; first += 4 * kLanes<Key>) {
    for (int i = 0; i < 4; ++i) counts[i] -= Counts(load(keys + first + i * kLanes<Key>) > bars);
  }
  for (; first < count; first += kLanes<Key>) counts[0] -= Counts(load(keys + first) > bars);
  return Vector<Key>(counts[0] + counts[1] + (counts[2] + counts[3]));
}

// Needs a vector of padding that does not exceed `bar`.
template <class Key>
__attribute__((always_inline)) inline int64_t count_above(const Key* keys, int64_t count, Key bar,
                                                          Worker& worker) {
  constexpr int64_t kPiece = sizeof(Key) == 1 ? kMaxLaneCount * kLanes<Key> : 1 << 14;
  int64_t total = 0;
  for (int64_t begin = 0; begin < count; begin += kPiece) {
    const int64_t piece = std::min(count - begin, kPiece);
    total += sum_of_counts<Key>(count_in_lanes(keys + begin, piece, splat(bar)));
    worker.advance(piece);
  }
  return total;
}

// Needs a vector of padding with the least key.
template <class Key>
int64_t count_from(const Key* keys, int64_t count, Key floor, Worker& worker) {
  return floor == kLeast<Key> ? count : count_above<Key>(keys, count, floor - 1, worker);
}

// Moves two bounds in to the nearest keys, one of which must lie between them. Needs padding with the least
// key.
template <class Key>
void shrink_to_keys(const Key* keys, int64_t count, Key& low, Key& high, Worker& worker) {
  using Unsigned = std::make_unsigned_t<Key>;
  // Distances inward from each bound, moved into the signed range. Those of keys outside wrap to greater
  // ones.
  const Unsigned from = Unsigned(low) - Unsigned(kLeast<Key>), to = Unsigned(high) + Unsigned(kLeast<Key>);
  auto rises = splat(kGreatest<Key>), falls = rises;
  for (int64_t first = 0; first < count; first += kLanes<Key>) {
    const auto own = Vector<Unsigned>(load(keys + first));
    rises = lesser_of(rises, Vector<Key>(own - from)), falls = lesser_of(falls, Vector<Key>(to - own));
  }
  worker.advance(count);
  low = from + Unsigned(reduce<Key>(rises, lesser_of)), high = to - Unsigned(reduce<Key>(falls, lesser_of));
}

// Packed keys with their range, and a vector of padding that counts for nothing.
template <class Key>
class CountedKeys {
  using Unsigned = std::make_unsigned_t<Key>;

 public:
  Key least, greatest;

  CountedKeys(Key* keys, int64_t count, Worker& worker) : keys_(keys), count_(count) {
    store(keys + count, splat(keys[0]));
    Vector<Key> low = splat(keys[0]), high = low;
    int64_t first = 0;
    for (; first + kLanes<Key> < count; first += 2 * kLanes<Key>) {
      const auto a = load(keys + first), b = load(keys + first + kLanes<Key>);
      low = lesser_of(low, lesser_of(a, b)), high = greater_of(high, greater_of(a, b));
    }
    if (first < count) low = lesser_of(low, load(keys + first)), high = greater_of(high, load(keys + first));
    worker.advance(count);
    least = reduce<Key>(low, lesser_of);
    greatest = reduce<Key>(high, greater_of);
    store(keys + count, splat(kLeast<Key>));
  }

  int64_t above(Key bar, Worker& worker) const { return count_above(keys_, count_, bar, worker); }

  int64_t at_least(Key floor, Worker& worker) const {
    return floor <= least ? count_ : count_from(keys_, count_, floor, worker);
  }

  // A value that `rank` keys reach. Either at most `slack` more do, or it is the rank-th key itself.
  Key floor(int64_t rank, int64_t slack, Worker& worker) const {
    Key low = least, high = count_ <= rank + slack ? least : greatest;
    int64_t from_low = count_, above_high = 0;
    while (low < high) {
      const Key middle = low + Key(Unsigned(Unsigned(high) - Unsigned(low)) / 2);
      const int64_t passing = above(middle, worker);
      if (uint64_t(passing - rank) <= uint64_t(slack)) return middle + 1;
      const bool is_idle = passing == from_low || passing == above_high, goes_down = passing < rank;
      high = goes_down ? middle : high, above_high = goes_down ? passing : above_high;
      low = goes_down ? low : middle + 1, from_low = goes_down ? from_low : passing;
      // Between a few values that tie often, halving alone would cross wide gaps bit by bit.
      if (is_idle && from_low - above_high > 8) shrink_to_keys(keys_, count_, low, high, worker);
    }
    return low;
  }

 private:
  const Key* keys_;
  int64_t count_;
};

// Up to here, comparing all pairs beats a search, whose steps wait for each other and cost as much as so many
// comparisons of vectors.
template <class Key>
bool are_few(int64_t count, int comparisons = 128) {
  return count <= kMaxLaneCount && count * count <= comparisons * kLanes<Key>;
}

// The closest bounds of the rank-th greatest key that some pivots give, for each lane apart.
template <class Key>
struct NearestPivots {
  Vector<Key> lows, highs, above_highs;  // the bounds include that key; the last counts the keys above

  NearestPivots() : lows(splat(kLeast<Key>)), highs(splat(kGreatest<Key>)), above_highs{} {}

  // Ranks so many vectors of pivots. The keys need padding with the least key, and a lane must hold their
  // count.
  template <int kVectors>
  void add(const Key* pivots, const Key* keys, int count, int rank) {
    constexpr int kAtOnce = std::min(kLanes<Key>, 8);
    Vector<Key> own[kVectors], above[kVectors] = {};
    for (int i = 0; i < kVectors; ++i) own[i] = load(pivots + i * kLanes<Key>);
    for (int first = 0; first < count; first += kAtOnce) {
      for (int other = 0; other < kAtOnce; ++other) {
        for (int i = 0; i < kVectors; ++i) above[i] -= keys[first + other] > own[i];
      }
    }
    for (int i = 0; i < kVectors; ++i) {
      const auto reaches = above[i] < Key(rank);
      const auto next = Vector<Key>(Vector<std::make_unsigned_t<Key>>(own[i]) + 1);  // wraps only if unused
      lows = reaches ? lows : greater_of(lows, next);
      highs = reaches ? lesser_of(highs, own[i]) : highs;
      above_highs = greater_of(above_highs, above[i] & reaches);
    }
  }

  // With every key for a pivot, the high bound is the rank-th key itself.
  void add_all(const Key* keys, int count, int rank) {
    int first = 0;
    for (; first + kLanes<Key> < count; first += 2 * kLanes<Key>) add<2>(keys + first, keys, count, rank);
    if (first < count) add<1>(keys + first, keys, count, rank);
  }

  Key low() const { return reduce<Key>(lows, greater_of); }
  Key high() const { return reduce<Key>(highs, lesser_of); }
  int above_high() const { return reduce<Key>(above_highs, greater_of); }
};

// A value that `rank` of the keys reach, and unless they tie, few more. Writes padding after them.
template <class Key>
Key floor_of_rank(Key* keys, int count, int rank, Worker& worker) {
  if (!are_few<Key>(count) || count % kLanes<Key> != 0)
    return CountedKeys<Key>(keys, count, worker).floor(rank, rank / 16, worker);
  NearestPivots<Key> nearest;
  nearest.add_all(keys, count, rank);
  return nearest.high();
}

// Each key's place in a stable sort, greatest first, for up to kMaxLaneCount keys. Both arrays need padding.
template <class Key>
void count_ranks(const Key* keys, int count, Key* ranks) {
  for (int first = 0; first < count; first += kLanes<Key>) {
    const auto own = load(keys + first);
    const int end = std::min(first + kLanes<Key>, count);
    auto places = splat<Key>(first), later = lane_numbers<Key>();
    for (int other = 0; other < first; ++other) places += own > keys[other];
    for (int other = first; other < end; ++other, later -= 1) {
      places -= (keys[other] > own) | ((keys[other] == own) & (later > 0));
    }
    for (int other = end; other < count; ++other) places -= keys[other] > own;
    store(ranks + first, places);
  }
}

}  // namespace
}  // namespace pytopk::cpu
