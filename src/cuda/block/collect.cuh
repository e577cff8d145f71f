// Scans a part of a row into the row's list in scratch.
#pragma once

#include "cuda/block/scan.cuh"

namespace pytopk::cuda {

// Appends the buffer to a list, and empties it. Returns false if the list has no room; `*found` counts those
// candidates too.
template <class Candidate>
PYTOPK_DEVICE bool drain(const Call& call, Candidate* list, u64* found) {
  const int size = Buffer<Candidate>::size();
  if (size == 0) return true;
  const u64 start = once_for_block([&] { return shared_header().claimed = 0, atomicAdd(found, u64(size)); });
  if (start + size > u64(call.plan.list_capacity)) return false;
#pragma unroll 2
  for (int i = threadIdx.x; i < size; i += blockDim.x) list[start + i] = Buffer<Candidate>::items()[i];
  return true;
}

// Runs a loaded scanner within its `bounds` to the part's end, and drains the buffer whenever that fills.
// Returns false if the list overflowed.
template <class F, class... Bounds>
PYTOPK_DEVICE bool scan_and_drain(const Call& call, Scanner<F>& scanner, typename F::Candidate* list,
                                  u64* found, Bounds&... bounds) {
  scanner.add_edges(bounds...);
  while (scanner.run(bounds...)) {
    if (!drain(call, list, found)) return false;
    scanner.load();
    __syncthreads();
  }
  return true;
}

// The buffer must be empty and the scanner loaded.
template <class F>
PYTOPK_DEVICE void collect(const Call& call, Scanner<F>& scanner, typename F::Candidate threshold,
                           typename F::Candidate* list, u64* found) {
  if (scan_and_drain(call, scanner, list, found, threshold)) drain(call, list, found);
}

}  // namespace pytopk::cuda
