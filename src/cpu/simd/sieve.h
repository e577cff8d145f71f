// Finds the items of a tile that reach a floor, with few branches however many do.
#pragma once

#include "cpu/simd/keys.h"
#include "cpu/simd/shuffles.h"

namespace pytopk::cpu {
namespace {

constexpr int kWordBits = 64;
template <class Key>
constexpr uint64_t kAllLanes = ~uint64_t{0} >> (kWordBits - kLanes<Key>);

struct Sifted {
  int hits;
  int items;  // that were sifted
};

// For each byte, the numbers of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<std::uint16_t, 8>, 256> numbers{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0, count = 0; bit < 8; ++bit) {
      if (byte >> bit & 1) numbers[byte][count++] = bit;
    }
  }
  return numbers;
}();

constexpr int kMostSparseHits = 12;  // in a word. More are quicker to write a byte at a time

template <class Position>
__attribute__((always_inline)) inline void write_dense_hits(uint64_t word, Position first, Position* hits) {
  if (word == ~uint64_t{0}) return std::iota(hits, hits + kWordBits, first);
  using Eight = Vector<Position, 8 * sizeof(Position)>;
  Eight firsts = Eight{} + first;
  for (int byte = 0; byte < 8; ++byte, word >>= 8, firsts += 8) {
    Vector<std::uint16_t, 16> numbers;
    std::memcpy(&numbers, &kSetBits[word & 255], sizeof(numbers));
    const Eight own = firsts + __builtin_convertvector(numbers, Eight);
    std::memcpy(hits, &own, sizeof(own));
    hits += __builtin_popcount(word & 255);
  }
}

// Writes first + i for each bit i that is set, and returns the end of the hits. They need padding.
template <class Position>
__attribute__((always_inline)) inline Position* write_hits(uint64_t word, Position first, Position* hits) {
  Position* const end = hits + __builtin_popcountll(word);
  if (end - hits > kMostSparseHits) {
    write_dense_hits(word, first, hits);
    return end;
  }
  // Four at a time whether they exist or not, so that the loop's end is seldom a surprise.
  do {
    for (int i = 0; i < 4; ++i, word &= word - 1) *hits++ = first + __builtin_ctzll(word | uint64_t{1} << 63);
  } while (word != 0);
  return end;
}

// The bits of kWordBits items. `passing(first, i)` gives one for each lane of the vector at first + i.
template <class Key, class Passing>
__attribute__((always_inline)) inline uint64_t word_of(const Passing& passing, int64_t first) {
  uint64_t word = 0;
#pragma GCC unroll 32
  for (int i = 0; i < kWordBits; i += kLanes<Key>) word |= passing(first, i) << i;
  return word;
}

// Writes start + i for each bit i of the words that have a bit in `filled`, but stops at the end of a word
// once it has `enough`. The words cover `count` items.
template <class Position>
__attribute__((always_inline)) inline Sifted write_words(const uint64_t* words, uint64_t filled, int count,
                                                         Position start, Position* hits, int64_t enough) {
  Position* next = hits;
  for (; filled != 0; filled &= filled - 1) {
    const int number = __builtin_ctzll(filled);
    if (next - hits >= enough) return {int(next - hits), number * kWordBits};
    next = write_hits<Position>(words[number], start + number * kWordBits, next);
  }
  return {int(next - hits), count};
}

// Likewise for those of up to a tile of items that pass. It tests a multiple of kWordBits.
template <class Key, class Position, class Passing>
Sifted sift(int count, Passing passing, Position start, Position* hits, int64_t enough = kTileBytes) {
  constexpr int kMaxWords = kTileItems<Key> / kWordBits;
  static_assert(kMaxWords <= kWordBits);
  uint64_t words[kMaxWords], filled = 0;
  for (int64_t w = 0; w * kWordBits < count; ++w) {
    uint64_t word = word_of<Key>(passing, w * kWordBits);
    if (__builtin_expect(count < (w + 1) * kWordBits, false)) word &= ~(~uint64_t{0} << count % kWordBits);
    words[w] = word;
    filled |= uint64_t{word != 0} << w;
  }
  return write_words(words, filled, count, start, hits, enough);
}

// A bit for each key that reaches its floor.
template <class Key>
uint64_t reaching_bits(Vector<Key> keys, Vector<Key> floors) {
  return greater_bits<Key>(floors, keys) ^ kAllLanes<Key>;
}

// A bit for each of kVectorBytes items from `first` on. `test` compares a vector of them.
template <class Key, class Test>
__attribute__((always_inline)) inline uint64_t true_bits(const Test& test, int64_t first) {
#if PYTOPK_VECTOR_BYTES < 64
  if constexpr (sizeof(Key) < 8) return lane_bits<std::int8_t>(narrowed<std::int8_t, Key>(test, first));
#endif
  uint64_t bits = 0;
#pragma GCC unroll 8
  for (int i = 0; i < kVectorBytes; i += kLanes<Key>) bits |= lane_bits<Key>(test(first + i)) << i;
  return bits;
}

// As `sift`, by a comparison of the vector at each `first` that tells the items which fail.
template <class Key, class Position, class Fails>
Sifted sift_unless(int count, Fails fails, Position start, Position* hits, int64_t enough = kTileBytes) {
  auto passing = [=](int64_t first, int i) {
    return true_bits<Key>(fails, first + i) ^ kAllLanes<std::int8_t>;
  };
  return sift<std::int8_t>(count, passing, start, hits, enough);
}

// As `sift`, for the packed keys that reach a floor.
template <class Key, class Position>
Sifted sift_from(const Key* keys, int count, Key floor, Position start, Position* hits,
                 int64_t enough = kTileBytes) {
  auto fails = [keys, floors = splat(floor)](int64_t first) {
    return Vector<Key>(floors > load(keys + first));
  };
  return sift_unless<Key>(count, fails, start, hits, enough);
}

// Likewise for those from `floor` to `ceiling`, which must not be less. Returns their count.
template <class Key>
int sift_between(const Key* keys, int count, Key floor, Key ceiling, std::uint16_t* hits) {
  using Unsigned = std::make_unsigned_t<Key>;  // so that the sums may wrap
  // The shift takes the floor to the least key, which leaves one comparison.
  const Unsigned shift = Unsigned(kLeast<Key>) - Unsigned(floor);
  auto fails = [=, most = splat<Key>(Unsigned(ceiling) + shift)](int64_t first) {
    return Vector<Key>(Vector<Key>(Vector<Unsigned>(load(keys + first)) + shift) > most);
  };
  return sift_unless<Key>(count, fails, std::uint16_t{0}, hits).hits;
}

// Calls visit(place) for each of any number of such keys, in order.
template <class Key, class Visit>
void for_each_between(const Key* keys, int64_t count, Key floor, Key ceiling, Worker& worker, Visit visit) {
  for (int64_t begin = 0; begin < count; begin += kTileItems<Key>) {
    std::uint16_t hits[kTileItems<Key> + kPaddingItems];
    const int tile = std::min<int64_t>(kTileItems<Key>, count - begin);
    const int found = sift_between(keys + begin, tile, floor, ceiling, hits);
    for (int i = 0; i < found; ++i) visit(begin + hits[i]);
    worker.advance(tile);
  }
}

// The `number`-th, from 1, of the items that have this key.
template <class Key>
struct Tie {
  Key key;
  int64_t number;
};

// Where the tie is among the keys, which need padding. Or else -1, and its number is counted from their end.
template <class Key>
int64_t find_tie(const Key* keys, int64_t count, Tie<Key>& tie) {
  auto equal = [keys, wanted = splat(tie.key)](int64_t first) {
    return Vector<Key>(load(keys + first) == wanted);
  };
  for (int64_t first = 0; first < count; first += kWordBits) {
    uint64_t word =
        word_of<std::int8_t>([&](int64_t at, int i) { return true_bits<Key>(equal, at + i); }, first);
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
