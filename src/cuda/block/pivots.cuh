// Two sampled candidates that likely lie on either side of a row's k-th. Any pair in order is safe.
#pragma once

#include "cuda/block/threshold.cuh"

namespace pytopk::cuda {

template <class Candidate>
struct alignas(16) Pivots {
  static constexpr Candidate kNoFloor = 0, kNoCeiling = ~Candidate(0);

  Candidate floor, ceiling;
};

// The items of two ranks, counted from 1, among the buffer's first `count`. Needs a barrier after those were
// written. Out of line, so that a kernel has one copy of the ranker.
template <class Candidate>
__device__ __noinline__ Pivots<Candidate> rank_pair(int count, int better, int worse) {
  const Ranker<Candidate> ranker = Buffer<Candidate>::ranker();
  if (sizeof(Candidate) == sizeof(u64) && count <= 2 * int(blockDim.x)) {
    ranker.template arrange<2>(count, better - 1, worse);
  } else {
    ranker.arrange(count, better - 1, worse);
  }
  ranker.settle(worse);
  if (better != worse) ranker.settle(better);
  return {ranker.items[worse - 1], ranker.items[better - 1]};
}

// The least sample that costs about as much as what lies between its pivots. The lanes try a size each.
PYTOPK_DEVICE PivotRanks choose_ranks(const BracketPlan& plan, float length, float k, float room) {
  const int size = lesser_of(plan.least_sample << lane_index() % 8, plan.most_sample);
  const PivotRanks own = plan.ranks_in(size, length, k, room);
  const int lane = __ffs(warp_ballot(size == plan.most_sample || own.most_between() <= 2 * size)) - 1;
  return {from_lane(size, lane), from_lane(own.ceiling, lane), from_lane(own.floor, lane),
          from_lane(own.spacing, lane)};
}

// A sample is a run from each of the row's equal strata, dealt in turn to this many of the first threads.
template <class Candidate>
PYTOPK_DEVICE int sampling_threads(PivotRanks ranks) {
  return u32(ranks.size) / Buffer<Candidate>::kPerThread;
}

// Calls visit(number, candidate) for the thread's share of a sample, which differs for each `salt`. The row
// must be no shorter than the sample.
template <class F, class Visit>
PYTOPK_DEVICE void draw_sample(const RowReader<F>& reader, PivotRanks ranks, u32 salt, Visit visit) {
  using Position = typename F::Position;
  constexpr int kPerThread = Buffer<typename F::Candidate>::kPerThread;
  const int threads = sampling_threads<typename F::Candidate>(ranks),
            run_items = reader.call.plan.bracket.run_items;
  if (int(threadIdx.x) >= threads) return;
  const int run_bits = highest_bit(run_items), draw_bits = highest_bit(ranks.size) - run_bits;
  const Position runs = reader.length() >> run_bits;
  typename F::Candidate batch[kPerThread];
  reader.load_candidates(batch, [&](int i) {
    const u32 draw = (i * threads + threadIdx.x) >> run_bits;
    const Position start = u64(draw) * runs >> draw_bits, end = u64(draw + 1) * runs >> draw_bits;
    // The golden ratio scatters the draws, so that periodic data does not line up with them.
    const Position run = start + __umulhi((salt + draw + 1) * 0x9e3779b9u, u32(end - start));
    return (run << run_bits) + (threadIdx.x & (run_items - 1));
  });
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) visit(i * threads + threadIdx.x, batch[i]);
}

template <class F>
PYTOPK_DEVICE Pivots<typename F::Candidate> sample_pivots(const RowReader<F>& reader, PivotRanks ranks,
                                                          u32 salt = 0) {
  using Candidate = typename F::Candidate;
  using Result = Pivots<Candidate>;
  draw_sample(reader, ranks, salt,
              [](int number, Candidate item) { Buffer<Candidate>::items()[number] = item; });
  __syncthreads();
  const int better = greater_of(ranks.ceiling, 1), worse = lesser_of(ranks.floor, ranks.size);
  const Result found = rank_pair<Candidate>(ranks.size, better, worse);
  return {ranks.floor > ranks.size ? Result::kNoFloor : found.floor,
          ranks.ceiling == 0 ? Result::kNoCeiling : found.ceiling};
}

// With a small k there is no ceiling, and a cut among the threads' best items is a floor that is nearly as
// high, and quicker found.
template <class Candidate>
PYTOPK_DEVICE bool suits_cut(PivotRanks ranks) {
  return ranks.ceiling == 0 && 4 * ranks.floor <= sampling_threads<Candidate>(ranks) &&
         3 * ranks.floor * ranks.spacing <= Buffer<Candidate>::capacity();
}

template <class Candidate>
PYTOPK_DEVICE Pivots<Candidate> with_fault(const Plan& plan, Pivots<Candidate> pivots) {
  if (plan.fault == Fault::None) return pivots;
  return {with_fault(plan, pivots.floor), pivots.kNoCeiling};
}

// The medians of an odd number of samples' floors and of their ceilings, at most one sample a thread. Their
// error is that of one sample of two thirds of all the items, and no block had to rank that.
template <class Candidate>
PYTOPK_DEVICE Pivots<Candidate> median_pivots(const Pivots<Candidate>* samples, int count) {
  auto* all = reinterpret_cast<Pivots<Candidate>*>(Buffer<Candidate>::items());
  const int own = threadIdx.x;
  if (own < count) all[own] = samples[own];
  __syncthreads();
  if (own < count) {
    const Pivots<Candidate> pivots = all[own];
    int floors = 0, ceilings = 0;
#pragma unroll 4
    for (int other = 0; other < count; ++other) {
      floors += other < own ? all[other].floor >= pivots.floor : all[other].floor > pivots.floor;
      ceilings += other < own ? all[other].ceiling >= pivots.ceiling : all[other].ceiling > pivots.ceiling;
    }
    if (floors == count / 2) all[count].floor = pivots.floor;
    if (ceilings == count / 2) all[count].ceiling = pivots.ceiling;
  }
  __syncthreads();
  return all[count];
}

}  // namespace pytopk::cuda
