// Merge, for one row.
#pragma once

#include <type_traits>

#include "common/integers.h"
#include "common/key.h"

namespace pytopk {

template <class Bits>
class MergedRow {
  using Word = std::conditional_t<sizeof(Bits) == 8, std::uint64_t, std::uint32_t>;
  using Slot = std::int64_t;

 public:
  PYTOPK_HOST_DEVICE MergedRow(const Problem& problem, const KeyRule& keys, std::uint64_t number)
      : problem_(problem),
        keys_(keys),
        step_(problem.merging.neighbours),
        slab_(number / step_),
        neighbour_(number - slab_ * step_),
        first_(list(0)),
        second_(list(1)) {}

  // Writes the results of these ranks.
  PYTOPK_HOST_DEVICE void write(Slot begin, Slot end) const {
    Slot taken = taken_before(begin), place = start_of(problem_.k) + begin * step_;
    Entry held = or_padding(first_, begin - taken), added = or_padding(second_, taken);
    PYTOPK_ROLLED
    for (Slot rank = begin;; place += step_) {
      const bool adds = added.beats(held);
      store(place, adds ? added : held);
      if (++rank == end) return;
      if (adds) {
        added = or_padding(second_, ++taken);
      } else {
        held = or_padding(first_, rank - taken);
      }
    }
  }

 private:
  // Entries are distinct, as their indices are. Padding loses to any other, by its index if need be.
  struct Entry {
    Word key;
    Bits bits;
    std::uint64_t index;

    PYTOPK_HOST_DEVICE bool beats(const Entry& other) const {
      return (key > other.key) | ((key == other.key) & (index < other.index));
    }
  };

  PYTOPK_HOST_DEVICE Slot start_of(Slot width) const { return slab_ * width * step_ + neighbour_; }

  PYTOPK_HOST_DEVICE SortedLists list(int side) const {
    SortedLists own = problem_.merging.lists[side];
    own.values += start_of(own.width) * sizeof(Bits);
    own.indices += start_of(own.width) * sizeof(std::int64_t);
    return own;
  }

  // How many of the results before this rank come from the second list.
  PYTOPK_HOST_DEVICE Slot taken_before(Slot rank) const {
    Slot least = rank > first_.width ? rank - first_.width : 0,
         most = rank < second_.width ? rank : second_.width;
    PYTOPK_ROLLED
    while (least < most) {
      // Late chunks add few entries, so the probes leap up from the start, which is in the cache.
      const Slot middle = (least + most) >> 1, leap = 4 * least + 15, probe = leap < middle ? leap : middle;
      const bool is_taken = entry(second_, probe).beats(entry(first_, rank - probe - 1));
      least = is_taken ? probe + 1 : least;
      most = is_taken ? most : probe;
    }
    return least;
  }

  // With no branch, so that a GPU has the loads of several entries in flight together.
  PYTOPK_HOST_DEVICE Entry entry(const SortedLists& list, Slot slot) const {
    const std::int64_t index = load<std::int64_t>(list.indices, slot * step_);
    const Bits stored = load<Bits>(list.values, slot * step_),
               bits = list.byte_swapped ? swapped(stored) : stored;
    const Word key = keys_.encode(Word(Word{bits} << 8 * (sizeof(Word) - sizeof(Bits))));
    return {index < 0 ? 0 : key, bits, std::uint64_t(index < 0 ? index : index + list.offset)};
  }

  PYTOPK_HOST_DEVICE Entry or_padding(const SortedLists& list, Slot slot) const {
    return slot < list.width ? entry(list, slot) : Entry{0, 0, ~std::uint64_t{0}};
  }

  PYTOPK_HOST_DEVICE void store(Slot place, const Entry entry) const {
    reinterpret_cast<Bits*>(problem_.values)[place] = entry.bits;
    if (problem_.index_size == sizeof(std::int64_t)) {
      reinterpret_cast<std::int64_t*>(problem_.indices)[place] = entry.index;
    } else {
      reinterpret_cast<std::int32_t*>(problem_.indices)[place] = entry.index;
    }
  }

  // On the host, a list that came over a network may lie at any address.
  template <class Item>
  static PYTOPK_HOST_DEVICE Item load(const char* array, Slot place) {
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
  const Slot step_, slab_, neighbour_;
  const SortedLists first_, second_;  // moved to this row
};

}  // namespace pytopk
