// Stores a row's values and indices.
#pragma once

#include "cpu/simd/keys.h"

namespace pytopk::cpu {
namespace {

// A copy of all that the stores need, which they therefore cannot alias.
template <class Key, class Index>
struct Slots {
  char *values, *indices;
  int64_t value_stride, index_stride, first_position;

  // `absent` is -1 for a slot of padding.
  void store(int64_t slot, Key item, int64_t position, int64_t absent = 0) const {
    const Index index = (first_position + position) | absent;
    std::memcpy(values + slot * value_stride, &item, sizeof(item));
    std::memcpy(indices + slot * index_stride, &index, sizeof(index));
  }
};

// Calls `work` with the function from a row to its Slots.
template <class Key, class Work>
__attribute__((always_inline)) inline void with_slots(const Problem& problem, Work work) {
  auto slots_for = [value_stride = problem.axis.value_stride,
                    index_stride = problem.axis.index_stride](auto index) {
    return [=](const RaggedRow& row) {
      return Slots<Key, decltype(index)>{row.values, row.indices, value_stride, index_stride,
                                         row.first_position};
    };
  };
  problem.index_size == sizeof(int64_t) ? work(slots_for(int64_t{})) : work(slots_for(std::int32_t{}));
}

// A row's one result.
template <class Key>
__attribute__((always_inline)) inline void store_only(const Problem& problem, const RaggedRow& row,
                                                      int64_t position) {
  const Key item = load_item<Key>(item_address(problem, row.items, position));
  with_slots<Key>(problem, [&](auto slots_of) { slots_of(row).store(0, item, position); });
}

template <class Key>
Key padding_item(const Problem& problem) {
  return problem.type.byte_swapped ? swap_bytes<Key>(problem.padding) : problem.padding;
}

// Fills the slots that `winners` leave over.
template <class Key>
void pad(const Problem& problem, const RaggedRow& row, int64_t winners, Worker& worker) {
  const int64_t count = (problem.operation == Operation::Kth ? 1 : problem.k) - winners;
  const Key padding = padding_item<Key>(problem);
  with_slots<Key>(problem, [&](auto slots_of) {
    worker.in_pieces(count, [=, slots = slots_of(row)](int64_t begin, int64_t end) {
      for (int64_t slot = winners + begin; slot < winners + end; ++slot) slots.store(slot, padding, 0, -1);
    });
  });
}

}  // namespace
}  // namespace pytopk::cpu
