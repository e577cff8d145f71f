// The two lists that Merge joins, and its result, for one row.
#pragma once

#include "common/integers.h"
#include "common/key.h"

namespace pytopk {

template <class Bits>
class MergedRow {
 public:
  // Entries are distinct, as their indices are. Padding loses to any other, by its index if need be.
  struct Entry {
    std::uint64_t key, index;
    Bits bits;

    PYTOPK_HOST_DEVICE bool exists() const { return std::int64_t(index) >= 0; }
    PYTOPK_HOST_DEVICE bool beats(const Entry& other) const {
      return key != other.key ? key > other.key : index < other.index;
    }
  };

  PYTOPK_HOST_DEVICE MergedRow(const Problem& problem, const KeyRule& keys, std::int64_t number)
      : problem_(problem),
        keys_(keys),
        neighbours_(problem.merging.neighbours),
        slab_(number / neighbours_),
        neighbour_(number % neighbours_) {}

  // Past the list's end, padding.
  PYTOPK_HOST_DEVICE Entry entry(int side, std::int64_t slot) const {
    constexpr Entry kPadding{0, ~std::uint64_t{0}, 0};
    const SortedLists& list = problem_.merging.lists[side];
    if (slot >= list.width) return kPadding;
    const std::int64_t place = place_of(slot, list.width), index = load<std::int64_t>(list.indices, place);
    const Bits bits = swapped_if(list.byte_swapped, load<Bits>(list.values, place));
    const std::uint64_t key = keys_.encode(std::uint64_t{bits} << (64 - 8 * sizeof(Bits)));
    return index < 0 ? kPadding : Entry{key, std::uint64_t(index + list.offset), bits};
  }

  PYTOPK_HOST_DEVICE void store(std::int64_t rank, const Entry& entry) const {
    const std::int64_t place = place_of(rank, problem_.k);
    reinterpret_cast<Bits*>(problem_.values)[place] = entry.bits;
    if (problem_.index_size == sizeof(std::int64_t)) {
      reinterpret_cast<std::int64_t*>(problem_.indices)[place] = entry.index;
    } else {
      reinterpret_cast<std::int32_t*>(problem_.indices)[place] = entry.index;
    }
  }

 private:
  PYTOPK_HOST_DEVICE std::int64_t place_of(std::int64_t slot, std::int64_t width) const {
    return (slab_ * width + slot) * neighbours_ + neighbour_;
  }

  // On the host, a list that came over a network may lie at any address.
  template <class Word>
  static PYTOPK_HOST_DEVICE Word load(const char* array, std::int64_t place) {
#ifdef __CUDA_ARCH__
    return reinterpret_cast<const Word*>(array)[place];
#else
    Word word;
    return std::memcpy(&word, array + place * sizeof(Word), sizeof(Word)), word;
#endif
  }

  static PYTOPK_HOST_DEVICE Bits swapped_if(bool swaps, const Bits bits) {
    if (!swaps) return bits;
    Bits swapped = 0;
    for (unsigned byte = 0; byte < sizeof(Bits); ++byte)
      swapped = swapped << 8 | std::uint8_t(bits >> 8 * byte);
    return swapped;
  }

  const Problem& problem_;
  const KeyRule& keys_;
  const std::int64_t neighbours_, slab_, neighbour_;
};

}  // namespace pytopk
