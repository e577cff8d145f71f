// A row's candidates. They stay in the order of their positions, so that stable steps give the tie rule.
#pragma once

#include "cpu/simd/kth.h"
#include "cpu/simd/sieve.h"

namespace pytopk::cpu {
namespace {

template <class Key, class Position>
struct List {
  Key* keys;
  Position* positions;
  int64_t count = 0;

  // Whether no key exceeds the one before it. Needs more keys than a vector has lanes.
  bool descends() const {
    auto rises = [&](int64_t first) { return load(keys + first) < load(keys + first + 1); };
    auto any = rises(count - 1 - kLanes<Key>);
    for (int64_t first = 0; first + kLanes<Key> < count; first += kLanes<Key>) any |= rises(first);
    return reduce<Key>(any, lesser_of) == 0;
  }

  // Keeps the best k. Returns a key that later items must exceed to have a chance.
  Key cut(int64_t k, Worker& worker) {
    const CountedKeys<Key> counted(keys, count, worker);
    const Key floor = counted.floor(k, 0, worker);
    int64_t ties = k - counted.above(floor, worker), kept = 0;
    // Sifting drops most losers. Only surplus ties are left to the loop, whose branch is then predictable.
    for (int64_t begin = 0; kept < k; begin += kTileItems<Key>) {
      std::uint16_t hits[kTileItems<Key> + kPaddingItems];
      const int tile = std::min<int64_t>(kTileItems<Key>, count - begin);
      const int reaching = sift_from(keys + begin, tile, floor, std::uint16_t{0}, hits).hits;
      for (int i = 0; i < reaching; ++i) {
        const Key key = keys[begin + hits[i]];
        if ((ties -= key == floor) < 0 && key == floor) continue;
        keys[kept] = key;
        positions[kept++] = positions[begin + hits[i]];
      }
      worker.advance(reaching);
    }
    count = k;
    return floor;
  }

  // The position of the k-th, which spends the list. Here alone the candidates may be in any order.
  int64_t take_kth(int64_t k, KthFinder<Key>& finder, Worker& worker) {
    const Tie<Key> kth = finder.find(keys, count, k);
    Position* ties = positions;
    for_each_between(keys, count, kth.key, kth.key, worker, [&](int64_t i) { *ties++ = positions[i]; });
    if (!std::is_sorted(positions, ties)) std::nth_element(positions, positions + kth.number - 1, ties);
    return positions[kth.number - 1];
  }
};

// Memory for several lists.
template <class Key, class Position>
class Lists {
 public:
  Lists() = default;
  Lists(int64_t lists, int64_t capacity) { reserve(lists, capacity); }

  // Loses the contents.
  void reserve(int64_t lists, int64_t capacity) {
    capacity_ = capacity;
    keys_.reserve(lists * capacity);
    positions_.reserve(lists * capacity);
  }

  List<Key, Position> empty(int64_t number = 0) const {
    return {keys_.data() + number * capacity_, positions_.data() + number * capacity_};
  }

 private:
  int64_t capacity_ = 0;
  Buffer<Key> keys_;
  Buffer<Position> positions_;
};

}  // namespace
}  // namespace pytopk::cpu
