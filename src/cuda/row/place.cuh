// Finds a row of the batch.
#pragma once

#include <cstddef>

#include "cuda/call.h"
#include "cuda/hardware.cuh"

namespace pytopk::cuda {

PYTOPK_DEVICE bool is_ragged(const Call& call) { return call.plan.row_source != RowSource::Strides; }

// Each first use of a line of the kernel's arguments waits for the L2 cache. Together they wait only once.
PYTOPK_DEVICE void warm_arguments(const Call& call) {
  constexpr int kLineWords = 16, kWords = (offsetof(Call, problem.dims) + sizeof(Dim)) / sizeof(u32);
  u32 all = 0;
#pragma unroll
  for (int word = 0; word < kWords; word += kLineWords) all |= reinterpret_cast<const u32*>(&call)[word];
  if (all == 0x9e3779b9 && opaque_minus_one() == 0) __trap();
}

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
