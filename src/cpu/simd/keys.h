// From items in any layout to packed keys: those of common/key.h, moved into the signed range. No
// floating-point instruction is used, so flush-to-zero cannot change the order.
#pragma once

#include "cpu/simd/streams.h"

namespace pytopk::cpu {
namespace {

template <class Key>
Key load_item(const void* address) {
  Key item;
  std::memcpy(&item, address, sizeof(item));
  return item;
}

template <class Key>
Key swap_bytes(Key item) {
  return __builtin_bswap64(item) >> (64 - 8 * sizeof(Key));
}

// The greatest key in each lane, of kCount packed items.
template <class Key, int kCount, class KeysOf>
__attribute__((always_inline)) inline Vector<Key> greatest_keys(const char* items, KeysOf keys_of) {
  auto best = keys_of(load<Key>(items));
#pragma GCC unroll 32
  for (int first = kLanes<Key>; first < kCount; first += kLanes<Key>)
    best = greater_of(best, keys_of(load<Key>(items + first * sizeof(Key))));
  return best;
}

template <class Key>
class KeyMaker {
  using Unsigned = std::make_unsigned_t<Key>;

 public:
  const Problem& problem;
  const KeyRule rule;

  explicit KeyMaker(const Problem& problem) : problem(problem), rule(problem.type, problem.ordering) {}

  // The keys of `count` items that lie `stride` bytes apart. Meanwhile fetches those `ahead` bytes further
  // on.
  void make(const char* items, int64_t stride, int count, Key* keys, int64_t ahead = 0) const {
    if (stride == sizeof(Key) && !problem.type.byte_swapped && count >= kLanes<Key>)
      return convert(items, count, keys, ahead);
    gather(items, stride, count, keys);
    convert_in_place(keys, count);
  }

  bool are_packed() const {
    return problem.axis.input_stride == sizeof(Key) && !problem.type.byte_swapped &&
           !problem.dims_number_items;
  }

  // How many of the `wanted` items `packed` can give at once, if `spare` holds a tile.
  int64_t most_at_once(int64_t wanted) const {
    return are_packed() ? wanted : std::min<int64_t>(wanted, kTileItems<Key>);
  }

  // A row's items from `start` on, packed and in the machine's byte order: where they lie, or else in
  // `spare`.
  __attribute__((always_inline)) const char* packed(const Row& row, int64_t start, int count,
                                                    Key* spare) const {
    if (are_packed()) return row.items + start * sizeof(Key);
    gather(row, start, count, spare);
    return reinterpret_cast<const char*>(spare);
  }

  // Their keys.
  void make(const Row& row, int64_t start, int count, Key* keys, int64_t ahead = 0) const {
    const char* const items = packed(row, start, count, keys);
    if (count >= kLanes<Key>) return convert(items, count, keys, ahead);
    std::memmove(keys, items, count * sizeof(Key));
    convert_in_place(keys, count);
  }

  // Packs items, in the machine's byte order.
  void gather(const char* items, int64_t stride, int count, Key* packed) const {
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) std::memcpy(packed + i, items + i * stride, sizeof(Key));
    swap_bytes_if_foreign(packed, count);
  }

  void swap_bytes_if_foreign(Key* packed, int count) const {
    if (!problem.type.byte_swapped) return;
    for (int i = 0; i < count; ++i) packed[i] = swap_bytes(packed[i]);
  }

  Key native(Key item) const { return problem.type.byte_swapped ? swap_bytes(item) : item; }

  // Needs padding.
  void convert_in_place(Key* packed, int64_t count) const {
    with_encoder([=](auto keys_of) {
      for (int64_t first = 0; first < count; first += kLanes<Key>)
        store(packed + first, keys_of(load(packed + first)));
    });
  }

  // For each kBlock packed items, a vector of the greatest keys in its lanes.
  template <int kBlock>
  void find_maxima(const char* items, int count, Key* maxima, int64_t ahead) const {
    with_encoder([=](auto keys_of) {
      read_blocks<kBlock * sizeof(Key)>(items, count / kBlock, ahead, [=](int64_t block) {
        store(maxima + block * kLanes<Key>,
              greatest_keys<Key, kBlock>(items + block * kBlock * sizeof(Key), keys_of));
      });
    });
  }

  // The bytes of the item at `position`, which has `key`. Most need no trip to memory.
  __attribute__((always_inline)) Key item(const Row& row, Key key, int64_t position) const {
    const Unsigned ordered = key ^ kLeast<Key>;
    if (__builtin_expect(rule.decodes(ordered) && !problem.type.byte_swapped, true))
      return rule.decode(ordered);
    return load_item<Key>(item_address(problem, row.items, position));
  }

  // The keys of the items at position_of(0) and so on. Needs padding.
  template <class PositionOf>
  void make_at(const Row& row, int count, PositionOf position_of, Key* keys) const {
    // These loads wait for nothing, so their cache misses overlap.
    for (int i = 0; i < count; ++i)
      keys[i] = load_item<Key>(item_address(problem, row.items, position_of(i)));
    swap_bytes_if_foreign(keys, count);
    convert_in_place(keys, count);
  }

  // Those of one item from each of `count` equal strata of a row.
  void sample(const Row& row, int count, int run_items, Key* keys) const {
    const double stratum = double(row.length) / count;
    make_at(row, count, [=](int i) { return drawn_position(i, stratum, run_items); }, keys);
  }

  Key nan_key() const { return rule.nan_key<Unsigned>() ^ kLeast<Key>; }
  Key zero_key() const { return rule.encode<Unsigned>(0) ^ kLeast<Key>; }
  Key flip() const { return rule.flip<Unsigned>() ^ kLeast<Key>; }

  // Calls `work` with the function from a vector of items to their keys.
  template <class Work>
  __attribute__((always_inline)) void with_encoder(Work work) const {
    const Key flip = this->flip(), infinity = rule.infinity<Unsigned>(), of_nan = nan_key();
    if (__builtin_expect(rule.by_magnitude(), false)) {
      // Keys rise or fall from that of zero, one for one with the magnitude.
      const Key kept = rule.kept<Unsigned>();
      const Unsigned falls = problem.ordering.largest ? 0 : -1, base = zero_key() - falls;
      return work([=](Vector<Key> item) {
        const auto bits = Vector<Unsigned>(item & kept);  // so that the sums may wrap
        const auto magnitude = (item & kept) < 0 ? -bits : bits;
        return Vector<Key>(magnitude) > infinity ? splat(of_nan) : Vector<Key>((magnitude ^ falls) + base);
      });
    }
    if (sizeof(Key) == 1 || !rule.is_float()) return work([=](Vector<Key> item) { return item ^ flip; });
    work([=](Vector<Key> item) {
      hold_in_register(item);
      const auto magnitude = item & kGreatest<Key>;
      return magnitude > infinity ? splat(of_nan) : with_sign<Key>(magnitude, item ^ flip);
    });
  }

 private:
  __attribute__((noinline)) void gather(const Row& row, int64_t start, int count, Key* packed) const {
    if (!problem.dims_number_items)
      return gather(item_address(problem, row.items, start), problem.axis.input_stride, count, packed);
    const Dim& inner = problem.dims[0];
    for (int done = 0, run; done < count; done += run) {
      run = std::min<int64_t>(count - done, inner.extent - (start + done) % inner.extent);
      gather(item_address(problem, row.items, start + done), inner.input_stride, run, packed + done);
    }
  }

  // Needs a whole vector. The last one overlaps the one before, and so is loaded before that may be replaced.
  void convert(const char* items, int count, Key* keys, int64_t ahead) const {
    with_encoder([=](auto keys_of) {
      auto keys_at = [=](int64_t first) { return keys_of(load<Key>(items + first * sizeof(Key))); };
      const auto last = keys_at(count - kLanes<Key>);
      int64_t first = 0;
      for (; first + kLineItems<Key> <= count; first += kLineItems<Key>) {
        prefetch(items, ahead + first * sizeof(Key));
        for (int i = 0; i < kLineItems<Key>; i += kLanes<Key>) store(keys + first + i, keys_at(first + i));
      }
      for (; first + kLanes<Key> < count; first += kLanes<Key>) store(keys + first, keys_at(first));
      store(keys + count - kLanes<Key>, last);
    });
  }
};

}  // namespace
}  // namespace pytopk::cpu
