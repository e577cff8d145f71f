// The two lists that Merge joins, and its result, for one row.
#pragma once

#include <type_traits>

#include "common/integers.h"
#include "common/key.h"

namespace pytopk {

template <class Bits>
class MergedRow {
  using Word = std::conditional_t<sizeof(Bits) == 8, std::uint64_t, std::uint32_t>;

 public:
  // Entries are distinct, as their indices are. Padding loses to any other, by its index if need be.
  struct Entry {
    Word key;
    Bits bits;
    std::uint64_t index;

    PYTOPK_HOST_DEVICE bool beats(const Entry& other) const {
      return (key > other.key) | ((key == other.key) & (index < other.index));
    }
  };

  class List {
   public:
    PYTOPK_HOST_DEVICE List(const SortedLists& lists, const KeyRule& keys, std::int64_t first,
                            std::int64_t step)
        : lists_(lists),
          keys_(keys),
          values_(lists.values + first * sizeof(Bits)),
          indices_(lists.indices + first * sizeof(std::int64_t)),
          step_(step) {}

    PYTOPK_HOST_DEVICE std::int64_t width() const { return lists_.width; }

    // With no branch, so that a GPU has the loads of several entries in flight together.
    PYTOPK_HOST_DEVICE Entry operator[](std::int64_t slot) const {
      const std::int64_t index = load<std::int64_t>(indices_, slot * step_);
      const Bits stored = load<Bits>(values_, slot * step_),
                 bits = lists_.byte_swapped ? swapped(stored) : stored;
      const Word key = keys_.encode(Word(Word{bits} << 8 * (sizeof(Word) - sizeof(Bits))));
      return {index < 0 ? 0 : key, bits, std::uint64_t(index < 0 ? index : index + lists_.offset)};
    }

    PYTOPK_HOST_DEVICE Entry or_padding(std::int64_t slot) const {
      return slot < width() ? (*this)[slot] : Entry{0, 0, ~std::uint64_t{0}};
    }

   private:
    const SortedLists& lists_;
    const KeyRule& keys_;
    const char *const values_, *const indices_;
    const std::int64_t step_;
  };

  PYTOPK_HOST_DEVICE MergedRow(const Problem& problem, const KeyRule& keys, std::uint64_t number)
      : problem_(problem),
        keys_(keys),
        slab_(number / neighbours()),
        neighbour_(number - slab_ * neighbours()) {}

  PYTOPK_HOST_DEVICE List list(int side) const {
    const SortedLists& lists = problem_.merging.lists[side];
    return {lists, keys_, place_of(0, lists.width), neighbours()};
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
  PYTOPK_HOST_DEVICE std::int64_t neighbours() const { return problem_.merging.neighbours; }

  PYTOPK_HOST_DEVICE std::int64_t place_of(std::int64_t slot, std::int64_t width) const {
    return (slab_ * width + slot) * neighbours() + neighbour_;
  }

  // On the host, a list that came over a network may lie at any address.
  template <class Item>
  static PYTOPK_HOST_DEVICE Item load(const char* array, std::int64_t place) {
#ifdef __CUDA_ARCH__
    return reinterpret_cast<const Item*>(array)[place];
#else
    Item item;
    return std::memcpy(&item, array + place * sizeof(Item), sizeof(Item)), item;
#endif
  }

  static PYTOPK_HOST_DEVICE Bits swapped(Bits bits) {
    Bits result = 0;
    for (unsigned byte = 0; byte < sizeof(Bits); ++byte)
      result = result << 8 | std::uint8_t(bits >> 8 * byte);
    return result;
  }

  const Problem& problem_;
  const KeyRule& keys_;
  const std::int64_t slab_, neighbour_;
};

}  // namespace pytopk
