// From the shapes and strides of a call's arrays to the few dimensions that a Problem keeps.
#pragma once

#include <cstdint>

#include "common/problem.h"

namespace pytopk {

// Stands for axis=None: one row of all the items in C order, and results of rank 1.
inline constexpr int kFlatAxis = -1;

// Strides are in bytes. The results are shaped like the input, with k along the axis.
// Segments are rows of the whole input, 0 bytes apart.
struct Layout {
  int rank;
  const std::int64_t* shape;
  const std::int64_t* input_strides;
  const std::int64_t* value_strides;
  const std::int64_t* index_strides;
  const std::int64_t* length_strides;  // of the input's rank too, with any entry for the axis; or null
  const std::int64_t* k_strides;       // likewise
};

// Sets rows, axis, dims_number_items, rank and dims, given problem.type and segmented. There must be a row.
// Throws std::invalid_argument if more than kMaxDims dimensions remain.
void set_dimensions(Problem& problem, const Layout& layout, int axis);

}  // namespace pytopk
