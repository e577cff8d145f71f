// Finds a row of the batch.
#pragma once

#include "cuda/call.h"
#include "cuda/hardware.cuh"

namespace pytopk::cuda {

PYTOPK_DEVICE bool is_ragged(const Call& call) { return call.plan.row_source != RowSource::Strides; }

PYTOPK_DEVICE Offsets offsets_in_batch(const Call& call, u32 row) {
  // With one dimension, the host has moved the problem's addresses to the batch's first row.
  if (call.problem.rank > 1) return cell_offsets(call.problem, call.first_row + row);
  return offsets_along(call.problem.dims[0], row);
}

PYTOPK_DEVICE PlacedRow locate_by_length(const Call& call, u32 row) {
  await_earlier_kernels();
  const RaggedRow found = ragged_row_at(call.problem, offsets_in_batch(call, row));
  if (found.length > call.plan.longest_row) return {};
  return {found, found.first_position};
}

static __device__ __noinline__ PlacedRow locate_ragged(const Call& call, u32 row) {
  if (call.plan.row_source == RowSource::Lengths) return locate_by_length(call, row);
  await_earlier_kernels();
  return reinterpret_cast<const PlacedRow*>(call.scratch)[row];
}

PYTOPK_DEVICE PlacedRow locate_by_strides(const Call& call, u32 row) {
  return {row_at(call.problem, offsets_in_batch(call, row))};
}

PYTOPK_DEVICE PlacedRow locate_in_batch(const Call& call, u32 row) {
  return is_ragged(call) ? locate_ragged(call, row) : locate_by_strides(call, row);
}

}  // namespace pytopk::cuda
