// Any one rank of tiny rows, one in each lane, by a sorting network that moves keys alone.
#pragma once

#include "cpu/simd/vectors.h"

namespace pytopk::cpu {
namespace {

// A key from each of the rows.
template <class Key>
using Line = Key[kLineItems<Key>];

// Batcher's merge exchange, which takes any n. The greatest keys come first.
template <class Key>
void sort_lanes(Line<Key>* lines, int n) {
  const int half = n > 1 ? 1 << (31 - __builtin_clz(n - 1)) : 0;
  for (int bit = half; bit > 0; bit /= 2) {
    for (int span = 2 * half, distance = bit, side = 0; span > bit;
         span /= 2, distance = span - bit, side = bit) {
      // Visits each i whose `bit` is `side`.
      for (int i = side; i + distance < n; i = (((i | bit) + 1) & ~bit) | side) {
        for (int lane = 0; lane < kLineItems<Key>; lane += kLanes<Key>) {
          const auto a = load(lines[i] + lane), b = load(lines[i + distance] + lane);
          store(lines[i] + lane, greater_of(a, b));
          store(lines[i + distance] + lane, lesser_of(a, b));
        }
      }
    }
  }
}

// The position of the item that a stable sort of each row's n keys would put at its place, counted from 0.
template <class Key>
void locate_in_lanes(const Line<Key>* keys, int n, const Key* places, Key* positions) {
  alignas(kLineBytes) Line<Key> sorted[kMaxLaneRowItems], wanted;
  std::memcpy(sorted, keys, n * kLineBytes);
  sort_lanes<Key>(sorted, n);
  for (int row = 0; row < kLineItems<Key>; ++row) wanted[row] = sorted[places[row]][row];
  for (int lane = 0; lane < kLineItems<Key>; lane += kLanes<Key>) {
    // The ties still to pass. It falls below zero at the item, and never by enough to wrap.
    auto earlier = load(places + lane);
    const auto key = load(wanted + lane);
    for (int i = 0; i < n; ++i) earlier += load(keys[i] + lane) > key;
    Vector<Key> position{};
    for (int i = 0; i < n; ++i) {
      earlier += load(keys[i] + lane) == key;
      position -= earlier >= 0;
    }
    store(positions + lane, position);
  }
}

}  // namespace
}  // namespace pytopk::cpu
