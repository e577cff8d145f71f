// Where a row's items and results lie. Kernels learn a row's place and length only from here.
#pragma once

#include "common/integers.h"

namespace pytopk {

struct Row {
  const char* items;
  std::int64_t length;
  char* values;
  char* indices;
};

struct Offsets {
  std::int64_t input, value, index, length, k;
};

PYTOPK_HOST_DEVICE Offsets offsets_along(const Dim& dim, std::int64_t steps, Offsets start = {}) {
  return {start.input + steps * dim.input_stride, start.value + steps * dim.value_stride,
          start.index + steps * dim.index_stride, start.length + steps * dim.length_stride,
          start.k + steps * dim.k_stride};
}

// Byte offsets of the `number`-th cell of problem.dims, in C order.
PYTOPK_HOST_DEVICE Offsets cell_offsets(const Problem& problem, std::int64_t number) {
  Offsets offsets{};
  if (problem.rank == 0) return offsets;
  int d = 0;
  PYTOPK_ROLLED
  for (; d + 1 < problem.rank; ++d) {
    const std::int64_t outer = std::uint64_t(number) / std::uint64_t(problem.dims[d].extent);
    offsets = offsets_along(problem.dims[d], number - outer * problem.dims[d].extent, offsets);
    number = outer;
  }
  return offsets_along(problem.dims[d], number, offsets);
}

PYTOPK_HOST_DEVICE Row row_at(const Problem& problem, Offsets offsets) {
  return {problem.input + offsets.input, problem.axis.extent, problem.values + offsets.value,
          problem.indices + offsets.index};
}

PYTOPK_HOST_DEVICE Row locate_row(const Problem& problem, std::int64_t number) {
  return row_at(problem, cell_offsets(problem, number));
}

// A row under `lengths` and `ks`, with whatever they hold clamped to what exists.
struct RaggedRow : Row {
  std::int64_t k;               // the winners, from 0 to the length
  std::int64_t first_position;  // of a segment in the input
};

PYTOPK_HOST_DEVICE RaggedRow ragged_row_at(const Problem& problem, Offsets offsets) {
  RaggedRow row{row_at(problem, offsets), problem.k, 0};
  auto read = [](const RowIntegers& integers, std::int64_t offset, std::int64_t least, std::int64_t most) {
    return load_clamped(integers.address + offset, integers.type, least, most);
  };
  if (problem.segmented) {
    const std::int64_t start = row.first_position = read(problem.lengths, offsets.length, 0, row.length);
    row.length =
        read(problem.lengths, offsets.length + problem.dims[0].length_stride, start, row.length) - start;
    row.items += start * problem.axis.input_stride;
  } else if (problem.lengths.address) {
    row.length = read(problem.lengths, offsets.length, 0, row.length);
  }
  if (problem.ks.address) row.k = read(problem.ks, offsets.k, problem.least_k, row.k);
  if (row.k > row.length) row.k = row.length;
  return row;
}

// For a slot that no item fills, in any layout.
PYTOPK_HOST_DEVICE void store_padding(const Problem& problem, const Row& row, std::int64_t rank) {
  const ItemType type = problem.type;
  store_bytes(row.values + rank * problem.axis.value_stride, problem.padding, type.size, type.byte_swapped);
  store_bytes(row.indices + rank * problem.axis.index_stride, ~std::uint64_t{0}, problem.index_size, false);
}

PYTOPK_HOST_DEVICE const char* item_address(const Problem& problem, const char* items,
                                            std::int64_t position) {
  return items + (problem.dims_number_items ? cell_offsets(problem, position).input
                                            : position * problem.axis.input_stride);
}

}  // namespace pytopk
