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

// Writes first + i for each bit i that is set. The hits need padding.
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

// Writes start + i for each of `count` items that passes, but stops at the end of a word once it has
// `enough`. `passing(first, i)` gives a bit for each lane of the vector at first + i, up to a multiple of
// kWordBits. The hits need padding.
template <class Key, class Position, class Passing>
Sifted sift(int count, Passing passing, Position start, Position* hits, int64_t enough = kTileBytes) {
  constexpr int kMaxWords = kTileItems<Key> / kWordBits;
  static_assert(kMaxWords <= kWordBits);
  uint64_t words[kMaxWords], filled = 0;
  for (int64_t w = 0; w * kWordBits < count; ++w) {
    uint64_t word = 0;
#pragma GCC unroll 32
    for (int i = 0; i < kWordBits; i += kLanes<Key>) word |= passing(w * kWordBits, i) << i;
    if (__builtin_expect(count < (w + 1) * kWordBits, false)) word &= ~(~uint64_t{0} << count % kWordBits);
    words[w] = word;
    filled |= uint64_t{word != 0} << w;
  }
  // Four at a time whether they exist or not, so that the loop's end is seldom a surprise.
  Position* next = hits;
  for (; filled != 0; filled &= filled - 1) {
    uint64_t word = words[__builtin_ctzll(filled)];
    const int first = __builtin_ctzll(filled) * kWordBits;
    if (next - hits >= enough) return {int(next - hits), first};
    const Position base = start + first;
    Position* slot = next;
    next += __builtin_popcountll(word);
    if (next - slot > kMostSparseHits) {
      write_dense_hits(word, base, slot);
      continue;
    }
    do {
      for (int i = 0; i < 4; ++i, word &= word - 1)
        *slot++ = base + __builtin_ctzll(word | uint64_t{1} << 63);
    } while (word != 0);
  }
  return {int(next - hits), count};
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
    uint64_t word = 0;
    for (int i = 0; i < kWordBits; i += kVectorBytes) word |= true_bits<Key>(equal, first + i) << i;
    if (count - first < kWordBits) word &= ~(~uint64_t{0} << (count - first));
    if (tie.number <= __builtin_popcountll(word)) {
      for (; tie.number > 1; --tie.number) word &= word - 1;
      return first + __builtin_ctzll(word);
    }
    tie.number -= __builtin_popcountll(word);
  }
  return -1;
}

// Tests items without making their keys. Whatever the rule for NaN, the floats whose keys reach a floor form
// two ranges of bit patterns, as do all items by magnitude. Each range takes an addition and a comparison.
template <class Key>
class ItemSieve {
  using Unsigned = std::make_unsigned_t<Key>;
  static constexpr Unsigned kSign = kLeast<Key>;

 public:
  ItemSieve(const KeyMaker<Key>& maker, Key floor)
      : has_ranges_(maker.rule.is_float() || maker.rule.by_magnitude()), flip_(maker.flip()), floor_(floor) {
    if (has_ranges_) maker.rule.by_magnitude() ? set_for_magnitudes(maker) : set_for_floats(maker);
  }

  // As `sift`, for packed items in the machine's byte order. Meanwhile fetches those `ahead` bytes further
  // on.
  template <class Position>
  Sifted sift_items(const char* items, int count, int64_t ahead, Position start, Position* hits,
                    int64_t enough) const {
    auto sift_by = [&](auto passing) {
      auto load_and_test = [=](int64_t first, int i) {
        const char* address = items + (first + i) * sizeof(Key);
        if (i * sizeof(Key) % kLineBytes == 0) prefetch(address, ahead);
        return passing(load<Key>(address));
      };
      return sift<Key>(count, load_and_test, start, hits, enough);
    };
    if (!has_ranges_) {
      return sift_by([flip = flip_, floors = splat(floor_)](Vector<Key> item) {
        return reaching_bits<Key>(item ^ flip, floors);
      });
    }
    return sift_by([a = ranges_[0], b = ranges_[1]](Vector<Key> item) {
      const auto bits = Vector<Unsigned>(item);  // so that the sums may wrap
      return greater_bits<Key>(splat(a.end), Vector<Key>(bits + a.shift), splat(b.end),
                               Vector<Key>(bits + b.shift));
    });
  }

 private:
  // Adding `shift` takes the range's first pattern to the least signed integer.
  struct Range {
    Unsigned shift;
    Key end;
  };

  static Range range(Unsigned first, Unsigned size) { return {Unsigned(kSign - first), Key(size ^ kSign)}; }

  // The patterns run from 0 to infinity, through NaNs, from -0 to minus infinity, and through NaNs again.
  void set_for_floats(const KeyMaker<Key>& maker) {
    const Key infinity = maker.rule.template infinity<Unsigned>();
    const Unsigned first_nan = infinity + 1, start = std::clamp<Key>(floor_, 0, first_nan);
    const Unsigned negatives = floor_ > 0 ? 0 : 1 - std::max<Key>(floor_, -infinity);
    if (maker.nan_key() >= floor_) {
      ranges_[0] = range(start ^ flip_, kSign - start + negatives);
      ranges_[1] = range((kSign + first_nan) ^ flip_, kSign - first_nan);
    } else {
      ranges_[0] = range(start ^ flip_, first_nan - start);
      ranges_[1] = range(kSign ^ flip_, negatives);
    }
  }

  // One range of magnitudes passes, with either sign.
  void set_for_magnitudes(const KeyMaker<Key>& maker) {
    const bool is_float = maker.rule.is_float();
    const Key of_zero = maker.zero_key();
    const Unsigned most = is_float ? maker.rule.template infinity<Unsigned>() : kSign;
    const bool nan_passes = is_float && maker.nan_key() >= floor_;
    Unsigned start = 0, end = nan_passes ? kSign : most + 1;
    if (maker.problem.ordering.largest) {
      if (floor_ > of_zero) start = std::min<Unsigned>(Unsigned(floor_) - Unsigned(of_zero), end);
    } else if (!nan_passes) {
      end = floor_ > of_zero ? 0 : std::min<Unsigned>(Unsigned(of_zero) - Unsigned(floor_), most) + 1;
    }
    ranges_[0] = range(start, end - start);
    ranges_[1] = range(is_float ? kSign + start : 1 - end, end - start);
  }

  bool has_ranges_;
  Key flip_, floor_;
  Range ranges_[2] = {};
};

}  // namespace
}  // namespace pytopk::cpu
