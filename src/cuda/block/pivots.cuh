// Two sampled candidates that likely lie on either side of a row's k-th. Any pair in order is safe.
#pragma once

#include "cuda/block/buffer.cuh"
#include "cuda/row/reader.cuh"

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
  ranker.arrange(count, better - 1, worse);
  ranker.settle(worse);
  if (better != worse) ranker.settle(better);
  return {ranker.items[worse - 1], ranker.items[better - 1]};
}

// Draws a run from each of the row's equal strata, and differently for each `salt`. The row must be no
// shorter than the sample. `room` is for the candidates between the pivots.
template <class F>
PYTOPK_DEVICE Pivots<typename F::Candidate> sample_pivots(const RowReader<F>& reader, i64 k, i64 room,
                                                          u32 salt = 0) {
  using Candidate = typename F::Candidate;
  using Position = typename F::Position;
  using Result = Pivots<Candidate>;
  constexpr int kPerThread = Buffer<Candidate>::kPerThread;
  const Plan& plan = reader.call.plan;
  if (plan.fault != Fault::None) return {with_fault(plan, Result::kNoFloor), Result::kNoCeiling};

  const PivotRanks ranks = plan.bracket.ranks(reader.length(), k, room);
  const int run_bits = highest_bit(plan.bracket.run_items), draw_bits = highest_bit(ranks.size) - run_bits;
  const Position runs = reader.length() >> run_bits;
  // As in the ranker, a small sample is left to the first warps.
  const int first = warp_index() * kWarpSize * kPerThread + lane_index();
  if (first < ranks.size) {
    Candidate batch[kPerThread];
    reader.load_candidates(batch, [&](int i) {
      const u32 number = first + i * kWarpSize, draw = number >> run_bits;
      const Position start = u64(draw) * runs >> draw_bits, end = u64(draw + 1) * runs >> draw_bits;
      const Position run = start + __umulhi((salt * ranks.size + draw + 1) * 0x9e3779b9u, u32(end - start));
      return (run << run_bits) + (number & (plan.bracket.run_items - 1));
    });
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) Buffer<Candidate>::items()[first + i * kWarpSize] = batch[i];
  }
  __syncthreads();
  const Result found =
      rank_pair<Candidate>(ranks.size, greater_of(ranks.ceiling, 1), lesser_of(ranks.floor, ranks.size));
  return {ranks.floor > ranks.size ? Result::kNoFloor : found.floor,
          ranks.ceiling == 0 ? Result::kNoCeiling : found.ceiling};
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
