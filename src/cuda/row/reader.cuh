// Reads one row, in any layout, as items or as vectors.
#pragma once

#include "cuda/row/format.cuh"
#include "cuda/row/place.cuh"

namespace pytopk::cuda {

// Out of line: rare layouts should not cost code at every load.
template <class Bits>
__device__ __noinline__ Bits load_general(const Problem& problem, const char* items, i64 position) {
  const auto* bytes = reinterpret_cast<const u8*>(item_address(problem, items, position));
  if (!problem.type.byte_swapped && reinterpret_cast<u64>(bytes) % sizeof(Bits) == 0) {
    return *reinterpret_cast<const Bits*>(bytes);
  }
  const int reversal = problem.type.byte_swapped ? sizeof(Bits) - 1 : 0;
  Bits bits = 0;
#pragma unroll 1
  for (int i = 0; i < int(sizeof(Bits)); ++i) bits |= Bits(bytes[i ^ reversal]) << 8 * i;
  return bits;
}

// A row is a head of items before the first aligned address, whole vectors, and a tail.
template <class F>
class RowReader {
  using Bits = typename F::Bits;
  using Word = typename F::Word;
  using Position = typename F::Position;

 public:
  const Call& call;

  PYTOPK_DEVICE RowReader(const Call& call, u32 row_in_batch)
      : RowReader(call, locate_in_batch(call, row_in_batch)) {}

  PYTOPK_DEVICE RowReader(const Call& call, const Row& row)
      : call(call), items_(row.items), length_(row.length) {}

  PYTOPK_DEVICE Position length() const { return length_; }

  PYTOPK_DEVICE Position head() const {
    const Position gap = (0 - u32(reinterpret_cast<u64>(items_))) % kVectorBytes / u32(sizeof(Bits));
    return F::kDense ? lesser_of(gap, length_) : 0;
  }

  PYTOPK_DEVICE Position vectors() const { return (length_ - head()) / F::kVectorItems; }

  // The results that are items, not padding.
  PYTOPK_DEVICE Position winners() const { return lesser_of<i64>(call.problem.k, length_); }

  // The share of the row that one block scans.
  PYTOPK_DEVICE Position part_vectors() const {
    if (!is_ragged(call)) return call.plan.part_vectors;
    return greater_of<Position>(call.plan.part_vectors, (vectors() / u32(8 * call.plan.split) + 1) * 8);
  }

  // The blocks that have a share.
  PYTOPK_DEVICE u32 parts() const {
    return is_ragged(call) ? lesser_of<u32>(vectors() / part_vectors() + 1, call.plan.split)
                           : call.plan.split;
  }

  // For a kernel to branch once around several loads, which can then be in flight together.
  PYTOPK_DEVICE bool is_general() const {
    return F::kGeneral && call.plan.addressing.access == Access::General;
  }
  PYTOPK_DEVICE RowReader<typename F::Aligned> aligned() const { return {call, Row{items_, i64(length_)}}; }

  // The whole vector whose first item lies `ahead` after `position`. A constant `ahead` costs nothing.
  template <bool kLastUse>
  PYTOPK_DEVICE uint4 vector_at(Position position, int ahead = 0) const {
    if constexpr (F::kDense) {
      const Bits* address = reinterpret_cast<const Bits*>(items_) + position + ahead;
      return kLastUse ? load_streaming(address) : load_global<uint4>(address);
    } else {
      if (is_general()) return gather_general(position + ahead);
      const char* address = items_ + i64(position + ahead) * stride();
      return gather(address, stride(), [](int) { return true; });
    }
  }

  // For an aligned row: the vector at `position`, which goes on with the worst item past the row's end.
  PYTOPK_DEVICE uint4 padded_vector_at(int position) const {
    const int count = int(length_) - position;
    if constexpr (F::kDense) return count > 0 ? vector_at<false>(position) : F::worst_vector(call);
    const char* address = items_ + position * stride();
    return gather(address, stride(), [&](int i) { return i < count; });
  }

  // For an aligned row: every `step`-th vector from `first` on or, unless it is dense, every `step`-th item.
  // `step` is a power of two. With kPadded, the worst item stands in for those past the row's end.
  template <bool kPadded, int kCount>
  PYTOPK_DEVICE void load_spread(uint4 (&vectors)[kCount], int first, int step) const {
    const int items_apart = F::kDense ? step * F::kVectorItems : step;
    const int count = pinned((int(length_) - first + items_apart - 1) >> highest_bit(items_apart));
    const char* address = items_ + first * stride();
    const i64 distance = items_apart * stride();
#pragma unroll
    for (int v = 0; v < kCount; ++v) {
      if constexpr (F::kDense) {
        vectors[v] = F::worst_vector(call);
        if (!kPadded || v < count) vectors[v] = load_global<uint4>(address);
        address += distance;
      } else {
        vectors[v] =
            gather(address, distance, [&](int i) { return !kPadded || v * F::kVectorItems + i < count; });
      }
    }
  }

  PYTOPK_DEVICE Word item(Position position) const {
    return F::to_word(is_general() ? load_general<Bits>(call.problem, items_, position)
                                   : load_global<Bits>(items_ + i64(position) * stride()));
  }

  // The candidates at position_of(0), position_of(1) and so on, with all the loads in flight together.
  template <int kCount, class PositionOf>
  PYTOPK_DEVICE void load_candidates(typename F::Candidate (&candidates)[kCount],
                                     PositionOf position_of) const {
    Word items[kCount];
    if (is_general()) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) items[i] = item(position_of(i));
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        items[i] = F::to_word(load_global<Bits>(items_ + i64(position_of(i)) * stride()));
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) candidates[i] = F::candidate(call, items[i], position_of(i));
  }

  PYTOPK_DEVICE typename F::Candidate candidate(Position position) const {
    return F::candidate(call, item(position), position);
  }

 private:
  PYTOPK_DEVICE Word worst() const { return F::to_word(call.packing.worst); }

  // Loads a vector's items one by one, and moves `address` past them.
  template <class Exists>
  PYTOPK_DEVICE uint4 gather(const char*& address, i64 distance, Exists exists) const {
    constexpr int kPerWord = sizeof(Word) / sizeof(Bits);
    Word words[F::kVectorItems / kPerWord] = {};
#pragma unroll
    for (int i = 0; i < F::kVectorItems; ++i, address = pinned(address + distance)) {
      Word bits = F::to_bits(worst());
      if (exists(i)) bits = load_global<Bits>(address);
      words[i / kPerWord] += bits << F::kItemBits * (i % kPerWord);
    }
    return bit_cast<uint4>(words);
  }

  PYTOPK_DEVICE uint4 gather_general(Position first) const {
    u128 vector = 0;
#pragma unroll 1
    for (int i = F::kVectorItems - 1; i >= 0; --i) {
      vector = vector << F::kItemBits | load_general<Bits>(call.problem, items_, first + i);
    }
    return bit_cast<uint4>(vector);
  }

  PYTOPK_DEVICE i64 stride() const { return F::kDense ? i64(sizeof(Bits)) : call.problem.axis.input_stride; }

  const char* items_;
  Position length_;
};

}  // namespace pytopk::cuda
