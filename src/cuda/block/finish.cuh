// From a cluster's buffers to the row's result, whatever the threshold let through.
//
// Too many candidates tighten the threshold in place. Too few send the row through again with no threshold,
// which tightening alone makes exact in linear time.
#pragma once

#include "cuda/block/cluster.cuh"
#include "cuda/block/scan.cuh"
#include "cuda/row/writer.cuh"

namespace pytopk::cuda {

// For `count` candidates, among them all the winners, in the first block's buffer.
template <class F, bool kSnug>
PYTOPK_DEVICE void finish(const Call& call, const Cluster<typename F::Candidate>& cluster, int count) {
  cluster.release();
  if (part_index(call) == 0 && count > 0) {
    const Ranks ranks = Ranks::of_results(call.plan, lesser_of<i64>(count, call.problem.k));
    with_writer<F>(call, arrange_for<typename F::Candidate, kSnug>(ranks, count), row_index(call));
  }
  cluster.await_release();
}

// Finishes a row whose sample misled: the buffer is `full`, or the `count` is not between k and its capacity.
// Out of line and last, so that the common path keeps its registers.
template <class F>
__device__ __noinline__ void recover(const Call& call, Cluster<typename F::Candidate> cluster, Cursor cursor,
                                     bool full, int count) {
  using Candidates = Buffer<typename F::Candidate>;
  const int part = part_index(call);
  const RowReader<F> reader(call, row_index(call));
  bool is_rescan = false;
  while (full || count < reader.winners()) {
    typename F::Candidate threshold = 0;
    if (full) {
      threshold = Candidates::tighten(call);
    } else {
      if (part == 0) count_fallback(call, &FallbackCounts::rescans);
      is_rescan = true;
      cursor = {};
      __syncthreads();
      cluster.release();
      cluster.await_release();
      Candidates::resize(0);
    }
    Scanner<F> scanner(reader, part, cursor, is_rescan);
    scanner.load();
    if (!full) scanner.add_edges(threshold);
    full = scanner.run(threshold);
    cursor = scanner.cursor;
    if (!full) count = cluster.share();
  }
  finish<F, false>(call, cluster, part == 0 ? cluster.pull_best(call) : 0);
}

}  // namespace pytopk::cuda
