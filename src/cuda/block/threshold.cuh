// A likely lower bound of a row's k-th candidate, from a sample. Any value is safe: a poor one costs time.
#pragma once

#include "cuda/block/buffer.cuh"
#include "cuda/row/reader.cuh"
#include "cuda/row/sieve.cuh"

namespace pytopk::cuda {

// Of one or more runs. Zero, for a thread that samples none.
template <class Candidate>
struct alignas(16) Sample {
  Candidate best, best_first;

  PYTOPK_DEVICE void add(Sample other) {
    best = greater_of(best, other.best);
    best_first = greater_of(best_first, other.best_first);
  }
};

template <int kVectorItems>
__device__ __noinline__ Sampling shrunk_sampling(const Call& call, i64 length) {
  Sampling sampling = call.plan.sampling;
  sampling.shrink_to(length, call.problem.k, kVectorItems);
  return sampling;
}

template <class F>
PYTOPK_DEVICE Sampling sampling_of(const RowReader<F>& reader) {
  const Call& call = reader.call;
  return is_ragged(call) ? shrunk_sampling<F::kVectorItems>(call, reader.length()) : call.plan.sampling;
}

template <class F, int kVectors>
PYTOPK_DEVICE Sample<typename F::Candidate> sample_vectors(const RowReader<F>& reader,
                                                           typename F::Position run) {
  constexpr int kItems = kVectors * F::kVectorItems;
  const Call& call = reader.call;
  const auto position = reader.head() + run * kItems;
  uint4 vectors[kVectors];
#pragma unroll
  for (int v = 0; v < kVectors; ++v)
    vectors[v] = reader.template vector_at<false>(position, v * F::kVectorItems);
  typename F::Word best[1];
  take_magnitudes<F>(call, vectors);
  find_best_keys<F, kVectors>(call, vectors, best);
  // At the run's last position, the best key is no better than the item that has it.
  return {F::pack(call, best[0], position + kItems - 1),
          F::pack(call, call.keys.encode(F::item_of(vectors[0], 0)), position)};
}

template <class F>
PYTOPK_DEVICE Sample<typename F::Candidate> sample_run(const RowReader<F>& reader, const Sampling& sampling,
                                                       u32 number) {
  const auto run = sampling.draw<typename F::Position>(number);
  if (sampling.run_vectors == 0) return {reader.candidate(run), 0};
  if (sampling.run_vectors == 1) return sample_vectors<F, 1>(reader, run);
  return sampling.run_vectors == 2 ? sample_vectors<F, 2>(reader, run) : sample_vectors<F, 4>(reader, run);
}

// The group that a thread holds. Neighbouring strata go to different warps, whose cuts then lie close even in
// sorted data.
PYTOPK_DEVICE int own_group(const Sampling& sampling) {
  return lane_index() * (sampling.groups / kWarpSize) + warp_index();
}

// The top 64 bits of the `rank`-th best of the warp's candidates, but for the last five.
template <class Candidate>
PYTOPK_DEVICE u64 rough_cut(Candidate own, int rank) {
  u64 rough = u64(own >> (8 * sizeof(Candidate) - 64)) / kWarpSize * kWarpSize + lane_index(), cut;
#pragma unroll 1
  do {
    cut = warp_max(rough);
    if (rough == cut) rough = 0;
  } while (--rank > 0);
  return cut;
}

// A value that `rank` of the threads' distinct candidates reach, and few more do. It lies between the rough
// cuts `least` and `most`. `count` counts the threads in which its argument is true.
template <class Candidate, class Count>
PYTOPK_DEVICE Candidate bisect(Candidate own, int rank, u64 least, u64 most, Count count) {
  constexpr int kLowBits = 8 * sizeof(Candidate) - 64;
  Candidate low = Candidate(least & ~u64(kWarpSize - 1)) << kLowBits;
  Candidate high = (Candidate(most | (kWarpSize - 1)) << kLowBits) + ((Candidate(1) << kLowBits) - 1);
  // Often the lower bound will do, and it may be a candidate, which would take every bit to find.
  for (Candidate middle = low;; middle = high - (high - low) / 2) {
    const int excess = count(own >= middle) - rank;
    if (excess >= 0 && excess <= Sampling::slack(rank)) return middle;
    low = excess < 0 ? low : middle;
    high = excess < 0 ? middle - 1 : high;
  }
}

// The cut at `rank` among the first `groups` threads.
template <class Candidate>
PYTOPK_DEVICE Candidate find_cut(Candidate own, int groups, int rank) {
  // If each warp finds the cut for its share of the rank, the block's lies between theirs.
  u64* cuts = shared_header().partials.highest;
  const int warps = groups / kWarpSize, warp = uniform_warp_index();
  if (warp < warps) {
    const u64 cut = rough_cut(own, (rank + warps - 1) >> highest_bit(warps));
    if (lane_index() == 0) cuts[warp] = cut;
  }
  __syncthreads();
  const u64 cut = cuts[lane_index() & (warps - 1)];
  return bisect(own, rank, ~warp_max(~cut), warp_max(cut),
                [](bool flag) { return __syncthreads_count(flag); });
}

// Also empties the buffer, and ends with a barrier.
template <class Candidate>
PYTOPK_DEVICE Candidate threshold_from(const Plan& plan, const Sampling& sampling, Sample<Candidate> sample) {
  if (threadIdx.x == 0) shared_header().claimed = 0;
  Candidate threshold = sampling.groups == 0 ? 0 : find_cut(sample.best, sampling.groups, sampling.rank);
  const int firsts = __syncthreads_count(sample.best_first > threshold);
  if (firsts > sampling.rank_of_firsts + Sampling::slack(sampling.rank_of_firsts)) {
    threshold = find_cut(sample.best_first, sampling.groups, sampling.rank_of_firsts);
  }
  return with_fault(plan, threshold);
}

}  // namespace pytopk::cuda
