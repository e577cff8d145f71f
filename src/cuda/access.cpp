#include "cuda/access.h"

namespace pytopk::cuda {
namespace {

// The low bits that are set in any row's address.
u64 address_bits(const Problem& problem, const char* start, i64 Dim::* stride) {
  u64 bits = reinterpret_cast<u64>(start);
  for (int d = 0; d < problem.rank; ++d) bits |= problem.dims[d].*stride;
  return bits;
}

}  // namespace

Addressing addressing_of(const Problem& problem) {
  const Dim& axis = problem.axis;
  const u64 size = problem.type.size;
  const u64 values = address_bits(problem, problem.values, &Dim::value_stride) | axis.value_stride;
  const u64 indices = address_bits(problem, problem.indices, &Dim::index_stride) | axis.index_stride;
  const bool plain_outputs =
      !problem.type.byte_swapped && (values & (size - 1)) == 0 && (indices & (problem.index_size - 1)) == 0;
  const u64 row_starts = address_bits(problem, problem.input, &Dim::input_stride);
  const bool aligned = ((row_starts | axis.input_stride) & (size - 1)) == 0;
  if (!aligned || problem.type.byte_swapped || problem.dims_number_items) {
    return {Access::General, false, plain_outputs};
  }
  const bool near_outputs =
      axis.value_stride == int(axis.value_stride) && axis.index_stride == int(axis.index_stride);
  if (axis.input_stride != i64(size) || !plain_outputs || !near_outputs) {
    return {Access::Strided, false, plain_outputs};
  }
  return {Access::Dense, !problem.lengths.address && (row_starts | axis.extent * size) % kVectorBytes == 0,
          true};
}

}  // namespace pytopk::cuda
