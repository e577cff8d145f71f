// Tests items against a floor as they lie in memory.
#pragma once

#include "cpu/simd/sieve.h"

namespace pytopk::cpu {
namespace {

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
  Sifted sift_tile(const char* items, int count, int64_t ahead, Position start, Position* hits,
                   int64_t enough) const {
    return with_test([&](auto passing) {
      auto load_and_test = [=](int64_t first, int i) {
        const char* address = items + (first + i) * sizeof(Key);
        if (i * sizeof(Key) % kLineBytes == 0) prefetch(address, ahead);
        return passing(load<Key>(address));
      };
      return sift<Key>(count, load_and_test, start, hits, enough);
    });
  }

  // Likewise for whole blocks of up to a span, which it reads in streams.
  template <class Position>
  __attribute__((noinline)) Sifted sift_span(const char* items, int count, Position start, Position* hits,
                                             int64_t enough) const {
    constexpr int kBlockWords = block_items(sizeof(Key)) / kWordBits, kGroupItems = kWordBits * kWordBits;
    uint64_t words[kSpanItems<Key> / kWordBits], filled[kSpanItems<Key> / kGroupItems] = {};
    with_test([&](auto passing) {
      auto load_and_test = [=](int64_t first, int i) {
        return passing(load<Key>(items + (first + i) * sizeof(Key)));
      };
      read_blocks<kBlockWords * kWordBits * sizeof(Key)>(
          items, count / kWordBits / kBlockWords, kAheadBytes, [&](uint64_t block) {
            const uint64_t first = block * kBlockWords;
            uint64_t own = 0;
#pragma GCC unroll 4
            for (int w = 0; w < kBlockWords; ++w) {
              words[first + w] = word_of<Key>(load_and_test, (first + w) * kWordBits);
              own |= uint64_t{words[first + w] != 0} << w;
            }
            filled[first / kWordBits] |= own << first % kWordBits;
          });
    });
    int found = 0;
    for (int first = 0; first < count; first += kGroupItems) {
      const Sifted group = write_words<Position>(words + first / kWordBits, filled[first / kGroupItems],
                                                 kGroupItems, start + first, hits + found, enough - found);
      found += group.hits;
      if (group.items < kGroupItems) return {found, first + group.items};
    }
    return {found, count};
  }

 private:
  // Adding `shift` takes the range's first pattern to the least signed integer.
  struct Range {
    Unsigned shift;
    Key end;
  };

  // Calls `work` with the function from a vector of items to a bit for each that passes.
  template <class Work>
  __attribute__((always_inline)) auto with_test(Work work) const {
    if (!has_ranges_) {
      return work([flip = flip_, floors = splat(floor_)](Vector<Key> item) {
        return reaching_bits<Key>(item ^ flip, floors);
      });
    }
    return work([a = ranges_[0], b = ranges_[1]](Vector<Key> item) {
      hold_in_register(item);
      const auto bits = Vector<Unsigned>(item);  // so that the sums may wrap
      return greater_bits<Key>(splat(a.end), Vector<Key>(bits + a.shift), splat(b.end),
                               Vector<Key>(bits + b.shift));
    });
  }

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
