// Moves bytes between the lanes of vectors.
#pragma once

#include "cpu/simd/vectors.h"

namespace pytopk::cpu {
namespace {

using Bytes = Vector<std::int8_t>;

template <class Key>
constexpr int kPieceItems = kShuffleBytes / sizeof(Key);

// Lane i of the result is lane Pick::source(i) of a and b laid end to end.
template <class Key, class Pick, std::size_t... kLane>
Vector<Key> shuffle(Vector<Key> a, Vector<Key> b, std::index_sequence<kLane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pick::source(kLane)...);
#else
  return __builtin_shuffle(a, b, Vector<Key>{Key(Pick::source(kLane))...});
#endif
}

template <class Key, class Pick>
Vector<Key> shuffle(Vector<Key> a, Vector<Key> b) {
  return shuffle<Key, Pick>(a, b, std::make_index_sequence<kLanes<Key>>{});
}

struct Evens {
  static constexpr int source(int lane) { return 2 * lane; }
};

// Alternates between a and b, in one half of each of their pieces.
template <class Key, int kHalf>
struct Zip {
  static constexpr int source(int lane) {
    const int place = lane % kPieceItems<Key>;
    return lane - place + (kHalf * kPieceItems<Key> + place) / 2 + lane % 2 * kLanes<Key>;
  }
};

// One vector of the narrower type, from as many of wide(first), wide(first + kLanes<Key>), ... as fill it.
// The values must fit.
template <class Narrow, class Key, class Wide>
__attribute__((always_inline)) inline Vector<Narrow> narrowed(const Wide& wide, int64_t first) {
  if constexpr (sizeof(Narrow) == sizeof(Key)) {
    return wide(first);
#if PYTOPK_VECTOR_BYTES == 32
  } else if constexpr (sizeof(Narrow) == 1 && sizeof(Key) == 4) {
    // Packing works within pieces, and one permutation mends the order after both steps.
    const auto a = __m256i(wide(first)), b = __m256i(wide(first + 8)), c = __m256i(wide(first + 16)),
               d = __m256i(wide(first + 24));
    const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
    return Bytes(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#endif
  } else {
    using Double = std::conditional_t<sizeof(Narrow) == 1, std::int16_t,
                                      std::conditional_t<sizeof(Narrow) == 2, std::int32_t, int64_t>>;
    const auto a = narrowed<Double, Key>(wide, first),
               b = narrowed<Double, Key>(wide, first + kLanes<Double>);
#if PYTOPK_VECTOR_BYTES == 32
    const __m256i halves = sizeof(Narrow) == 1   ? _mm256_packs_epi16(__m256i(a), __m256i(b))
                           : sizeof(Narrow) == 2 ? _mm256_packs_epi32(__m256i(a), __m256i(b))
                                                 : __m256i(_mm256_shuffle_ps(__m256(a), __m256(b), 0x88));
    return Vector<Narrow>(_mm256_permute4x64_epi64(halves, 0xd8));
#else
#if PYTOPK_VECTOR_BYTES == 16 && defined(__x86_64__)
    if constexpr (sizeof(Narrow) == 1) return Bytes(_mm_packs_epi16(__m128i(a), __m128i(b)));
    if constexpr (sizeof(Narrow) == 2) return Vector<Narrow>(_mm_packs_epi32(__m128i(a), __m128i(b)));
#endif
    return shuffle<Narrow, Evens>(Vector<Narrow>(a), Vector<Narrow>(b));
#endif
  }
}

// A vector whose pieces come from address_of(0), address_of(1) and so on.
template <class Key, class AddressOf>
__attribute__((always_inline)) inline Vector<Key> load_pieces(AddressOf address_of) {
#if PYTOPK_VECTOR_BYTES == 16
  return load<Key>(address_of(0));
#else
  auto pair = [=](int i) {
    return _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(address_of(i + 1)),
                               reinterpret_cast<const __m128i*>(address_of(i)));
  };
#if PYTOPK_VECTOR_BYTES == 32
  return Vector<Key>(pair(0));
#else
  return Vector<Key>(_mm512_inserti64x4(_mm512_castsi256_si512(pair(0)), pair(2), 1));
#endif
#endif
}

// Takes the same piece of all the vectors as records of kCount items, and leaves item i of each record in
// vector i.
template <class Key, int kCount>
__attribute__((always_inline)) inline void split_records(Vector<Key> (&vectors)[kCount]) {
  if constexpr (kCount > 1) {
#pragma GCC unroll 4
    for (int records = 1; records < kPieceItems<Key>; records *= 2) {
      Vector<Key> zipped[kCount];
#pragma GCC unroll 8
      for (int i = 0; i < kCount / 2; ++i) {
        zipped[2 * i] = shuffle<Key, Zip<Key, 0>>(vectors[i], vectors[i + kCount / 2]);
        zipped[2 * i + 1] = shuffle<Key, Zip<Key, 1>>(vectors[i], vectors[i + kCount / 2]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kCount; ++i) vectors[i] = zipped[i];
    }
  }
}

}  // namespace
}  // namespace pytopk::cpu
