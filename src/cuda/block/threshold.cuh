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

template <int kVectorItems, class Position>
__device__ __noinline__ Sampling shrunk_sampling(const Call& call, Position length) {
  Sampling sampling = call.plan.sampling;
  sampling.shrink_to<Position>(length, lesser_of<i64>(call.problem.k, length), kVectorItems);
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

// The group whose sample a thread holds. Neighbouring strata go to different warps, whose cuts then lie close
// even in sorted data.
PYTOPK_DEVICE int group_of_thread(const Sampling& sampling, int thread) {
  return thread % kWarpSize * (sampling.groups / kWarpSize) + thread / kWarpSize;
}

// The top of the `rank`-th best of the warp's candidates. Its last five bits mean nothing.
template <class Top, class Candidate>
PYTOPK_DEVICE Top rough_cut(Candidate own, int rank) {
  Top rough = Top(own >> 8 * (sizeof(Candidate) - sizeof(Top))) / kWarpSize * kWarpSize + lane_index(), cut;
#pragma unroll 1
  do {
    cut = warp_max(rough);
    if (rough == cut) rough = 0;
  } while (--rank > 0);
  return cut;
}

// The candidates between two rough cuts.
template <class Candidate>
struct CutRange {
  Candidate low, high;

  template <class Top>
  static PYTOPK_DEVICE CutRange between(Top least, Top most) {
    constexpr int kLowBits = 8 * (sizeof(Candidate) - sizeof(Top));
    // A step lower than need be, or a candidate that is the bound itself would take every bit to find.
    return {Candidate((greater_of<Top>(least, kWarpSize) - kWarpSize) & ~Top(kWarpSize - 1)) << kLowBits,
            (Candidate(most | (kWarpSize - 1)) << kLowBits) + ((Candidate(1) << kLowBits) - 1)};
  }
};

// A value in the range that `rank` of the threads' distinct candidates reach, and few more do. `count` counts
// the threads in which its argument is true.
template <class Candidate, class Count>
PYTOPK_DEVICE Candidate bisect(Candidate own, int rank, CutRange<Candidate> range, Count count) {
  for (auto [low, high] = range;;) {
    const Candidate middle = high - (high - low) / 2;
    const int excess = count(own >= middle) - rank;
    if (excess >= 0 && excess <= Sampling::slack(rank)) return middle;
    low = excess < 0 ? low : middle;
    high = excess < 0 ? middle - 1 : high;
  }
}

// If each of the first warps finds the cut for its share of the rank, the block's lies between theirs.
template <class Top, class Candidate>
PYTOPK_DEVICE CutRange<Candidate> range_of_cuts(Candidate own, int warps, int rank, Top* cuts) {
  const int warp = uniform_warp_index();
  if (warp < warps) {
    const Top cut = rough_cut<Top>(own, (rank + warps - 1) >> highest_bit(warps));
    if (lane_index() == 0) cuts[warp] = cut;
  }
  __syncthreads();
  const Top cut = cuts[lane_index() & (warps - 1)];
  return CutRange<Candidate>::between(~warp_max(~cut), warp_max(cut));
}

// The cut at `rank` among the first `groups` threads.
template <class Candidate>
PYTOPK_DEVICE Candidate find_cut(Candidate own, int groups, int rank) {
  RankerPartials& partials = shared_header().partials;
  auto range = range_of_cuts(own, groups / kWarpSize, rank, partials.sums);
  const bool is_tied = (range.high - range.low) >> (8 * sizeof(Candidate) - 32) < 2 * kWarpSize;
  if (is_tied) range = range_of_cuts(own, groups / kWarpSize, rank, partials.highest);
  return bisect(own, rank, range, [](bool flag) { return __syncthreads_count(flag); });
}

// The least candidate that reaches the row's floor, or 0 if the problem gives none.
template <class F>
PYTOPK_DEVICE typename F::Candidate load_floor(const RowReader<F>& reader, u32 row) {
  const Call& call = reader.call;
  if (call.problem.floor_distance == 0) return 0;
  const char* item = locate_by_strides(call, row).values + call.problem.floor_distance;
  return F::pack(call, call.keys.encode(F::to_word(load_global<typename F::Bits>(item))),
                 reader.length() - 1);
}

// The floor, if the sample promises nothing higher. Also empties the buffer, and ends with a barrier.
template <class Candidate>
PYTOPK_DEVICE Candidate threshold_from(const Plan& plan, const Sampling& sampling, Sample<Candidate> sample,
                                       Candidate floor) {
  if (threadIdx.x == 0) shared_header().claimed = 0;
  if (floor != 0 && __syncthreads_count(sample.best >= floor) <= sampling.rank)
    return with_fault(plan, floor);
  Candidate threshold = sampling.groups == 0 ? 0 : find_cut(sample.best, sampling.groups, sampling.rank);
  const int firsts = __syncthreads_count(sample.best_first > threshold);
  if (firsts > sampling.rank_of_firsts + Sampling::slack(sampling.rank_of_firsts)) {
    threshold = find_cut(sample.best_first, sampling.groups, sampling.rank_of_firsts);
  }
  return with_fault(plan, threshold);
}

}  // namespace pytopk::cuda
