// Scans a part of a row into the row's list in scratch.
#pragma once

#include "cuda/block/scan.cuh"

namespace pytopk::cuda {

// The buffer must be empty and the scanner loaded. `*found` also counts the candidates that the list cannot
// hold. The `bounds` are the arguments of Scanner::run.
template <class F, class... Bounds>
PYTOPK_DEVICE void collect_within(const Call& call, Scanner<F>& scanner, typename F::Candidate* list,
                                  u64* found, Bounds&... bounds) {
  using Candidates = Buffer<typename F::Candidate>;
  scanner.add_edges(bounds...);
  for (;;) {
    const bool full = scanner.run(bounds...);
    const int size = Candidates::size();
    if (size == 0) return;
    const u64 start = once_for_block([&] { return atomicAdd(found, u64(size)); });
    if (start + size > u64(call.plan.list_capacity)) return;  // the row has failed
#pragma unroll 2
    for (int i = threadIdx.x; i < size; i += blockDim.x) list[start + i] = Candidates::items()[i];
    if (!full) return;
    scanner.load();
    Candidates::resize(0);
  }
}

template <class F>
PYTOPK_DEVICE void collect(const Call& call, Scanner<F>& scanner, typename F::Candidate threshold,
                           typename F::Candidate* list, u64* found) {
  collect_within(call, scanner, list, found, threshold);
}

}  // namespace pytopk::cuda
