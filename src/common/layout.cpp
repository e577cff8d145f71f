#include "common/layout.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace pytopk {
namespace {

// Each dimension that is kept at least doubles a 63-bit count of items.
constexpr int kMaxUnmergedDims = 63;

bool continues(const Dim& inner, const Dim& outer) {
  auto tiles = [&](std::int64_t Dim::* stride) { return outer.*stride == inner.*stride * inner.extent; };
  return tiles(&Dim::input_stride) && tiles(&Dim::value_stride) && tiles(&Dim::index_stride) &&
         tiles(&Dim::length_stride) && tiles(&Dim::k_stride);
}

// Adds a dimension outside those that the problem has, merged with the last if one stride walks both.
void append_dim(Problem& problem, const Dim& dim) {
  if (problem.rank > 0 && continues(problem.dims[problem.rank - 1], dim)) {
    problem.dims[problem.rank - 1].extent *= dim.extent;
  } else if (problem.rank < kMaxDims) {
    problem.dims[problem.rank++] = dim;
  } else {
    throw std::invalid_argument("x has more than " + std::to_string(kMaxDims) +
                                " dimensions that cannot be merged; make it contiguous first");
  }
}

void set_flat_row(Problem& problem, const Layout& layout) {
  problem.axis = {1, problem.type.size, layout.value_strides[0], layout.index_strides[0]};
  if (std::count(layout.shape, layout.shape + layout.rank, 0) > 0) {
    problem.axis.extent = 0;
    return;
  }
  for (int d = layout.rank - 1; d >= 0; --d) {
    if (layout.shape[d] == 1) continue;
    append_dim(problem, {layout.shape[d], layout.input_strides[d], 0, 0});
    problem.axis.extent *= layout.shape[d];
  }
  problem.dims_number_items = problem.rank > 1;
  if (problem.rank == 1) {
    problem.axis.input_stride = problem.dims[0].input_stride;
    problem.rank = 0;
  }
}

void set_rows(Problem& problem, const Layout& layout, int axis) {
  auto dim_at = [&](int d) {
    return Dim{layout.shape[d],
               layout.input_strides[d],
               layout.value_strides[d],
               layout.index_strides[d],
               layout.length_strides ? layout.length_strides[d] : 0,
               layout.k_strides ? layout.k_strides[d] : 0};
  };
  problem.axis = dim_at(axis);
  if (problem.axis.extent == 1) problem.axis.input_stride = problem.type.size;

  // Rows may be numbered in any order, so neighbours in number are made neighbours in memory.
  // An insertion sort, because std::stable_sort allocates.
  Dim by_stride[kMaxUnmergedDims];
  int count = 0;
  for (int d = layout.rank - 1; d >= 0; --d) {
    // A lone segment still needs the stride to its end.
    if (d == axis || (layout.shape[d] == 1 && !problem.segmented)) continue;
    int slot = count++;
    for (; slot > 0 && std::abs(by_stride[slot - 1].input_stride) > std::abs(layout.input_strides[d]);
         --slot) {
      by_stride[slot] = by_stride[slot - 1];
    }
    by_stride[slot] = dim_at(d);
    problem.rows *= layout.shape[d];
  }
  for (int d = 0; d < count; ++d) append_dim(problem, by_stride[d]);
}

}  // namespace

void set_dimensions(Problem& problem, const Layout& layout, int axis) {
  problem.rows = 1;
  problem.rank = 0;
  problem.dims_number_items = false;
  if (axis == kFlatAxis) {
    set_flat_row(problem, layout);
  } else {
    set_rows(problem, layout, axis);
  }
}

}  // namespace pytopk
