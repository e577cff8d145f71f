// The compiler's vector types, and the few intrinsics that they lack. Keys are signed integers.
#pragma once

#include "cpu/simd/entries.h"

namespace pytopk::cpu {
namespace {

using std::int64_t;
using std::uint64_t;

constexpr int kVectorBytes = PYTOPK_VECTOR_BYTES;

template <class Key, int kBytes>
struct VectorOf {
  typedef Key Type __attribute__((vector_size(kBytes)));
};

template <class Key, int kBytes = kVectorBytes>
using Vector = typename VectorOf<Key, kBytes>::Type;

template <class Key>
constexpr int kLanes = kVectorBytes / sizeof(Key);
template <class Key>
constexpr int kLineItems = kLineBytes / sizeof(Key);
template <class Key>
constexpr int kTileItems = kTileBytes / sizeof(Key);
template <class Key>
constexpr int kSpanItems = kSpanBytes / sizeof(Key);
template <class Key>
constexpr Key kLeast = std::numeric_limits<Key>::min();
template <class Key>
constexpr Key kGreatest = std::numeric_limits<Key>::max();

template <class Key>
Vector<Key> load(const void* address) {
  Vector<Key> vector;
  std::memcpy(&vector, address, sizeof(vector));
  return vector;
}

template <class Key>
Vector<Key> load(const Key* address) {
  return load<Key>(static_cast<const void*>(address));
}

// Keeps the compiler from loading a vector again for each use, which is slow where it spans two cache lines.
template <class Wide>
void hold_in_register([[maybe_unused]] Wide& vector) {
#if PYTOPK_VECTOR_BYTES > 16
  asm("" : "+v"(vector));
#endif
}

template <class Key>
void store(Key* address, Vector<Key> vector) {
  std::memcpy(address, &vector, sizeof(vector));
}

template <class Key>
Vector<Key> splat(Key key) {
  return Vector<Key>{} + key;
}

template <class Key>
Vector<Key> lane_numbers() {
  Vector<Key> numbers{};
  for (int lane = 0; lane < kLanes<Key>; ++lane) numbers[lane] = lane;
  return numbers;
}

struct Greater {
  template <class T>
  T operator()(T a, T b) const {
    return a > b ? a : b;
  }
};

struct Lesser {
  template <class T>
  T operator()(T a, T b) const {
    return a < b ? a : b;
  }
};

struct Sum {
  template <class T>
  T operator()(T a, T b) const {
    return a + b;
  }
};

constexpr Greater greater_of;
constexpr Lesser lesser_of;

template <class Key, int kBytes = kVectorBytes, class Combine>
Key reduce(Vector<Key, kBytes> vector, Combine combine) {
  if constexpr (kBytes > 16) {
    Vector<Key, kBytes / 2> halves[2];
    std::memcpy(halves, &vector, kBytes);
    return reduce<Key, kBytes / 2>(combine(halves[0], halves[1]), combine);
  } else {
    // Whole-vector shifts, since narrower vectors would leave the vector registers.
    using Words = Vector<uint64_t, 16>;
    vector = combine(vector, Vector<Key, 16>(Words{Words(vector)[1], Words(vector)[0]}));
    for (unsigned bits = 32; bits >= 8 * sizeof(Key); bits /= 2)
      vector = combine(vector, Vector<Key, 16>(Words(vector) >> bits));
    return vector[0];
  }
}

#if PYTOPK_VECTOR_BYTES == 64
// A bit for each lane in which a > b.
template <class Key>
uint64_t greater_bits(Vector<Key> a, Vector<Key> b) {
  if constexpr (sizeof(Key) == 1) return _mm512_cmpgt_epi8_mask(__m512i(a), __m512i(b));
  if constexpr (sizeof(Key) == 2) return _mm512_cmpgt_epi16_mask(__m512i(a), __m512i(b));
  if constexpr (sizeof(Key) == 4) return _mm512_cmpgt_epi32_mask(__m512i(a), __m512i(b));
  return _mm512_cmpgt_epi64_mask(__m512i(a), __m512i(b));
}

template <class Key>
uint64_t lane_bits(Vector<Key> lanes) {
  return greater_bits<Key>(Vector<Key>{}, lanes);
}

// A bit for each lane in which a > b or c > d.
template <class Key>
uint64_t greater_bits(Vector<Key> a, Vector<Key> b, Vector<Key> c, Vector<Key> d) {
  return greater_bits<Key>(a, b) | greater_bits<Key>(c, d);
}
#else
// A bit for each lane of a comparison's result.
template <class Key>
uint64_t lane_bits(Vector<Key> lanes) {
  constexpr int kSize = sizeof(Key);
#if PYTOPK_VECTOR_BYTES == 32
  const auto mask = __m256i(lanes);
  if constexpr (kSize == 1) return unsigned(_mm256_movemask_epi8(mask));
  if constexpr (kSize == 2)
    return unsigned(
        _mm_movemask_epi8(_mm_packs_epi16(_mm256_castsi256_si128(mask), _mm256_extracti128_si256(mask, 1))));
  return unsigned(kSize == 4 ? _mm256_movemask_ps(__m256(mask)) : _mm256_movemask_pd(__m256d(mask)));
#elif defined(__x86_64__)
  const auto mask = __m128i(lanes);
  if constexpr (kSize == 1) return unsigned(_mm_movemask_epi8(mask));
  if constexpr (kSize == 2) return unsigned(_mm_movemask_epi8(_mm_packs_epi16(mask, __m128i{})));
  return unsigned(kSize == 4 ? _mm_movemask_ps(__m128(mask)) : _mm_movemask_pd(__m128d(mask)));
#else
  // Each lane of a half keeps a bit of its own, and a multiplication adds the lanes up in the top one.
  constexpr int kHalf = kLanes<Key> / 2;
  constexpr uint64_t kOnes = ~uint64_t{0} / std::make_unsigned_t<Key>(-1);
  const auto halves = Vector<uint64_t>(lanes & splat<Key>(1) << (lane_numbers<Key>() & (kHalf - 1)));
  return halves[0] * kOnes >> (64 - 8 * kSize) | halves[1] * kOnes >> (64 - 8 * kSize) << kHalf;
#endif
}

template <class Key>
uint64_t greater_bits(Vector<Key> a, Vector<Key> b) {
  return lane_bits<Key>(Vector<Key>(a > b));
}

template <class Key>
uint64_t greater_bits(Vector<Key> a, Vector<Key> b, Vector<Key> c, Vector<Key> d) {
  return lane_bits<Key>(Vector<Key>((a > b) | (c > d)));
}
#endif

// The address need not exist.
void prefetch(const void* address, int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(std::uintptr_t(address) + offset));
}

// `magnitude`, negated where `sign` is negative. Where `sign` is zero, so must `magnitude` be.
template <class Key>
Vector<Key> with_sign(Vector<Key> magnitude, Vector<Key> sign) {
#if PYTOPK_VECTOR_BYTES == 32
  if constexpr (sizeof(Key) == 2) return Vector<Key>(_mm256_sign_epi16(__m256i(magnitude), __m256i(sign)));
  if constexpr (sizeof(Key) == 4) return Vector<Key>(_mm256_sign_epi32(__m256i(magnitude), __m256i(sign)));
#endif
  return sign < 0 ? -magnitude : magnitude;
}

}  // namespace
}  // namespace pytopk::cpu
