// Compares whole vectors without building their keys. This is the only code that is special to a type.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "cuda/row/format.cuh"

namespace pytopk::cuda {

// An arithmetic works on the items packed in a 32-bit word. `sift` gives a bit for each item that, xored with
// `flip`, is at least `limit`. The bits of word w are kLowBits << w.
template <int kBits>
inline constexpr u32 kLowBits = kBits == 8    ? 0x01010101
                                : kBits == 16 ? 0x00010001
                                              : 1;

// `at_least` gives all ones for each item that passes.
template <int kBits, int kWords, class AtLeast>
PYTOPK_DEVICE u32 sift_by_masks(const u32 (&words)[kWords], u32 flip, AtLeast at_least) {
  u32 hits = 0;
#pragma unroll
  for (int w = 0; w < kWords; ++w) hits |= at_least(words[w] ^ flip) & kLowBits<kBits> << w;
  return hits;
}

struct Float32Arithmetic {
  // Sums the bits in a float's mantissa: two instructions an item, one of them on the idle FMA pipe.
  template <int kWords>
  static PYTOPK_DEVICE u32 sift(const u32 (&words)[kWords], u32 flip, u32 limit) {
    float sum = 1 << 23;
    auto add_hits = [&](auto orient) {
#pragma unroll
      for (int w = 0; w < kWords; ++w) {
        sum = fmaf(orient(bit_cast<float>(words[w])) >= bit_cast<float>(limit), 1 << w, sum);
      }
    };
    flip ? add_hits([](float item) { return -item; }) : add_hits([](float item) { return item; });
    return u16(bit_cast<u32>(sum));
  }

  template <bool kNanWins>
  static PYTOPK_DEVICE u32 best(u32 a, u32 b) {
    const float x = bit_cast<float>(a), y = bit_cast<float>(b);
    return bit_cast<u32>(kNanWins ? max_or_nan(x, y) : fmaxf(x, y));
  }

  static PYTOPK_DEVICE u32 sortable(u32 word, u32 flip) {
    const u32 plain =
        bit_cast<u32>(fmaf(bit_cast<float>(word), bit_cast<float>(bit_cast<u32>(1.0f) ^ flip), 0.0f));
    return plain ^ (int(plain) >> 31 | 0x80000000);
  }
};

template <class Pair, u32 kOnes>
struct Float16Arithmetic {
  template <int kWords>
  static PYTOPK_DEVICE u32 sift(const u32 (&words)[kWords], u32 flip, u32 limit) {
    const Pair bound = bit_cast<Pair>(limit ^ flip);
    return flip ? sift_by_masks<16>(words, 0,
                                    [&](u32 word) { return __hle2_mask(bit_cast<Pair>(word), bound); })
                : sift_by_masks<16>(words, 0,
                                    [&](u32 word) { return __hge2_mask(bit_cast<Pair>(word), bound); });
  }

  template <bool kNanWins>
  static PYTOPK_DEVICE u32 best(u32 a, u32 b) {
    const Pair x = bit_cast<Pair>(a), y = bit_cast<Pair>(b);
    return bit_cast<u32>(kNanWins ? __hmax2_nan(x, y) : __hmax2(x, y));
  }

  static PYTOPK_DEVICE u32 sortable(u32 word, u32 flip) {
    const Pair sign = bit_cast<Pair>(kOnes ^ flip);
    const u32 plain = bit_cast<u32>(bit_cast<Pair>(word) * sign + bit_cast<Pair>(0u));
    return plain ^ (spread_signs(plain) | 0x80008000);
  }
};

template <int kBits>
struct UnsignedArithmetic {
  template <int kWords>
  static PYTOPK_DEVICE u32 sift(const u32 (&words)[kWords], u32 flip, u32 limit) {
    return sift_by_masks<kBits>(words, flip, [&](u32 word) {
      return kBits == 8      ? __vcmpgeu4(word, limit)
             : kBits == 16   ? __vcmpgeu2(word, limit)
             : word >= limit ? ~0u
                             : 0;
    });
  }

  template <bool>
  static PYTOPK_DEVICE u32 best(u32 a, u32 b) {
    return kBits == 8 ? __vmaxu4(a, b) : kBits == 16 ? __vmaxu2(a, b) : greater_of(a, b);
  }

  static PYTOPK_DEVICE u32 sortable(u32 word, u32 flip) { return word ^ flip; }
};

template <int kCount, class Transform>
PYTOPK_DEVICE void transform_words(uint4 (&vectors)[kCount], Transform transform) {
#pragma unroll
  for (uint4& v : vectors) v = {transform(v.x), transform(v.y), transform(v.z), transform(v.w)};
}

// Items of up to 32 bits are compared packed. 64-bit ones leave time to build each key, but for the one read.
template <class F>
struct Packed {
  static constexpr bool kPacked = F::kItemBits <= 32;

  template <class Work>
  static PYTOPK_DEVICE void with_arithmetic(const Call& call, Work work) {
    if constexpr (F::kItemBits == 32) {
      if (call.keys.is_float()) return work(Float32Arithmetic{});
    } else if constexpr (F::kItemBits == 16) {
      if (call.packing.is_bfloat) return work(Float16Arithmetic<__nv_bfloat162, 0x3f803f80>{});
      if (call.keys.is_float()) return work(Float16Arithmetic<__half2, 0x3c003c00>{});
    }
    work(UnsignedArithmetic<F::kItemBits>{});
  }
};

// Where the order is by magnitude, items must go through this before they are compared. Their keys
// stay the same.
template <class F, int kCount>
PYTOPK_DEVICE void take_magnitudes(const Call& call, uint4 (&vectors)[kCount]) {
  if (!call.keys.by_magnitude()) return;
  if constexpr (F::kItemBits == 64) {
#pragma unroll
    for (int i = 0; i < 2 * kCount; ++i) {
      u32 &low = i % 2 ? vectors[i / 2].z : vectors[i / 2].x,
          &high = i % 2 ? vectors[i / 2].w : vectors[i / 2].y;
      const u64 item = u64(high) << 32 | low, magnitude = int(high) < 0 ? call.keys.negate(item) : item;
      low = magnitude, high = magnitude >> 32;
    }
  } else if (F::kItemBits > 8 && call.keys.is_float()) {
    transform_words(vectors, [](u32 word) { return word & ~(kLowBits<F::kItemBits> << (F::kItemBits - 1)); });
  } else {
    transform_words(vectors, [](u32 word) -> u32 {
      return F::kItemBits == 8    ? __vabs4(word)
             : F::kItemBits == 16 ? __vabs2(word)
             : int(word) < 0      ? 0 - word
                                  : word;
    });
  }
}

// The greatest key in each run of kRun vectors.
template <class F, int kRun, int kCount>
PYTOPK_DEVICE void find_best_keys(const Call& call, const uint4 (&vectors)[kRun * kCount],
                                  typename F::Word (&keys)[kCount]) {
  using P = Packed<F>;
  if constexpr (P::kPacked) {
    const u32 flip = call.packing.orientation;
    auto reduce = [&](auto arithmetic, auto nan_wins) {
      constexpr auto best = decltype(arithmetic)::template best<decltype(nan_wins)::value>;
#pragma unroll
      for (int i = 0; i < kRun * kCount; ++i) {
        const uint4 v = vectors[i];
        u32& key = keys[i / kRun];
        const u32 found = best(best(v.x ^ flip, v.y ^ flip), best(v.z ^ flip, v.w ^ flip));
        key = i % kRun == 0 ? found : best(key, found);
#pragma unroll
        for (int shift = 16; shift >= F::kItemBits && (i + 1) % kRun == 0; shift /= 2)
          key = best(key, key << shift);
      }
    };
    P::with_arithmetic(call, [&](auto arithmetic) {
      call.keys.nan_wins() ? reduce(arithmetic, std::true_type{}) : reduce(arithmetic, std::false_type{});
    });
#pragma unroll
    for (int i = 0; i < kCount; ++i) keys[i] = call.keys.encode(F::to_word(F::to_bits(keys[i] ^ flip)));
  } else {
#pragma unroll
    for (int i = 0; i < 2 * kRun * kCount; ++i) {
      const u64 found = call.keys.encode(F::item_of(vectors[i / 2], i % 2));
      keys[i / (2 * kRun)] = i % (2 * kRun) == 0 ? found : greater_of(keys[i / (2 * kRun)], found);
    }
  }
}

// Deals a lane's words to eight groups in turn, and keeps an item of each: its best, but that NaN may lose.
template <class F>
class GroupBests {
  using P = Packed<F>;
  using Word = typename F::Word;
  static constexpr int kGroups = 8;

 public:
  PYTOPK_DEVICE explicit GroupBests(const Call& call) {
#pragma unroll
    for (Word& best : bests_) {
      best = P::kPacked ? u32(call.packing.worst ^ call.packing.orientation) : 0;
    }
  }

  template <int kCount>
  PYTOPK_DEVICE void add(const Call& call, const uint4 (&vectors)[kCount]) {
    Word words[kCount * kVectorBytes / sizeof(Word)];
    memcpy(words, vectors, sizeof(words));
    auto add_by = [&](auto better) {
#pragma unroll
      for (int w = 0; w < sizeof(words) / sizeof(Word); ++w)
        bests_[w % kGroups] = better(bests_[w % kGroups], words[w]);
    };
    if constexpr (P::kPacked) {
      const u32 flip = call.packing.orientation;
      P::with_arithmetic(call, [&](auto arithmetic) {
        constexpr auto best = decltype(arithmetic)::template best<false>;
        if (flip == 0) return add_by(best);
        add_by([&](u32 so_far, u32 word) { return best(so_far, word ^ flip); });
      });
    } else {
      add_by([&](u64 so_far, u64 word) { return greater_of(so_far, call.keys.encode(word)); });
    }
  }

  // Four keys stand for two groups each.
  template <int kCount>
  PYTOPK_DEVICE void get_keys(const Call& call, Word (&keys)[kCount]) const {
    auto join_by = [&](auto better) {
#pragma unroll
      for (int g = 0; g < kCount; ++g) {
        keys[g] = kCount < kGroups ? better(bests_[g], bests_[(g + kCount) % kGroups]) : bests_[g];
#pragma unroll
        for (int shift = 16; shift >= F::kItemBits; shift /= 2) keys[g] = better(keys[g], keys[g] << shift);
      }
    };
    if constexpr (P::kPacked) {
      P::with_arithmetic(call, [&](auto arithmetic) { join_by(decltype(arithmetic)::template best<false>); });
#pragma unroll
      for (int g = 0; g < kCount; ++g)
        keys[g] = call.keys.encode(F::to_word(F::to_bits(keys[g] ^ call.packing.orientation)));
    } else {
      join_by(greater_of<u64>);
    }
  }

 private:
  Word bests_[kGroups];  // packed items xored with their orientation, or keys
};

// Replaces items with unsigned integers in the order of their keys, at a third of the keys' cost. The items
// cannot be rebuilt from them.
template <class F, int kCount>
PYTOPK_DEVICE void make_sortable(const Call& call, uint4 (&vectors)[kCount]) {
  using P = Packed<F>;
  if constexpr (P::kPacked) {
    // Arithmetic turns -0 to +0 and any NaN to the greatest one. Where NaN loses, order the negated items.
    const bool mirrors = call.keys.is_float() && !call.keys.nan_wins();
    const u32 flip = call.packing.orientation ^ (mirrors ? kLowBits<F::kItemBits> << (F::kItemBits - 1) : 0);
    P::with_arithmetic(call, [&](auto arithmetic) {
      if (mirrors)
        return transform_words(vectors, [&](u32 word) { return ~arithmetic.sortable(word, flip); });
      transform_words(vectors, [&](u32 word) { return arithmetic.sortable(word, flip); });
    });
  } else {
#pragma unroll
    for (uint4& v : vectors) {
      const u64 first = call.keys.encode(F::item_of(v, 0)), second = call.keys.encode(F::item_of(v, 1));
      v = {u32(first), u32(first >> 32), u32(second), u32(second >> 32)};
    }
  }
}

// Finds the items of a few vectors whose keys pass a test, as one bit an item.
template <class F>
class Sieve {
  using P = Packed<F>;
  using Word = typename F::Word;

 public:
  static constexpr int kVectors = F::kItemBits == 8 ? 2 : 4;  // at most 32 items

  static PYTOPK_DEVICE Sieve at_least(const KeyRule& keys, Word key) {
    constexpr Word kSign = Word(1) << (F::kWordBits - 1);
    key = greater_of(key, keys.least_key<Word>());
    if (!keys.is_float()) {
      // Keys of the largest magnitudes start at the least key. Other integers' have no offset.
      return {F::repeat_in_word(key - (keys.flip<Word>() & kSign ? 0 : keys.least_key<Word>())), 0};
    }
    if (keys.nan_wins()) key = keys.step<Word>() - key;
    // Beyond either infinity the limit is a NaN, which passes nothing: right above, inverted below.
    const bool passes_all = key < kSign - keys.infinity<Word>();
    return {F::repeat_in_word(keys.fold(key) ^ kSign),
            passes_all != keys.nan_wins() ? first_vectors(kVectors) : 0};
  }

  static PYTOPK_DEVICE Sieve above(const KeyRule& keys, Word key) {
    const Word next = key + keys.step<Word>();
    if (next != 0) return at_least(keys, next);
    return keys.is_float() ? Sieve{~Word(0), 0} : Sieve{0, first_vectors(kVectors)};
  }

  // By value: a choice between references would put both in local memory.
  static PYTOPK_DEVICE Sieve choose(bool first, Sieve a, Sieve b) {
    return {first ? +a.limit : +b.limit, first ? +a.inversion : +b.inversion};
  }

  PYTOPK_DEVICE u32 hits(const Call& call, const uint4 (&vectors)[kVectors]) const {
    u32 found = 0;
    if constexpr (P::kPacked) {
      u32 words[4 * kVectors];
      memcpy(words, vectors, sizeof(words));
      P::with_arithmetic(
          call, [&](auto arithmetic) { found = arithmetic.sift(words, call.packing.sift_flip, limit); });
    } else {
      auto sift = [&](auto passes) {
#pragma unroll
        for (int i = 0; i < 2 * kVectors; ++i) {
          if (passes(F::item_of(vectors[i / 2], i % 2) ^ call.packing.sift_flip)) found |= 1u << i;
        }
      };
      if (call.keys.is_float()) {
        sift([&](u64 item) { return bit_cast<double>(item) >= bit_cast<double>(limit); });
      } else {
        sift([&](u64 item) { return item >= limit; });
      }
    }
    return found ^ inversion;
  }

  // The bits of the first `count` vectors.
  static PYTOPK_DEVICE u32 first_vectors(int count) {
    return ((1u << kBitsPerVector * count) - 1) * kLowBits<F::kItemBits>;
  }

  // Where the item of a bit lies, if the vectors are kSpacing vectors apart.
  template <int kSpacing>
  static PYTOPK_DEVICE u32 offset_of(u32 bit) {
    constexpr u32 kPerWord = F::kVectorItems / kBitsPerVector, kField = 32 / kPerWord;
    const u32 vector_bits = bit & (kVectors - 1) * kBitsPerVector;
    return vector_bits * (kSpacing * kPerWord) + bit % kBitsPerVector * kPerWord +
           (kPerWord > 1 ? bit / kField : 0);
  }

  Word limit;
  u32 inversion;

 private:
  static constexpr int kBitsPerVector = P::kPacked ? 4 : 2;  // in each field of kLowBits
};

}  // namespace pytopk::cuda
