// What the radix select is used for.
#pragma once

#include "cuda/block/collect.cuh"
#include "cuda/block/radix_select.cuh"
#include "cuda/row/scratch.cuh"
#include "cuda/row/writer.cuh"

namespace pytopk::cuda {

// Fills the list from the row, where the sample has failed to.
template <class F>
struct RefillList {
  using Candidate = typename F::Candidate;

  const Call& call;
  const RowReader<F> reader;
  Candidate* const list;

  static PYTOPK_DEVICE void run(const Call& call, u32 row) {
    const RowScratch<Candidate> scratch(call, row);
    const RefillList job{call, {call, row}, scratch.list()};
    RadixSelect<RefillList>(call, job, scratch.state().refill, scratch.state().histogram).run(call.problem.k);
  }

  PYTOPK_DEVICE bool is_fallback() const { return true; }
  PYTOPK_DEVICE u32 parts() const { return reader.parts(); }

  // The scan may add the ties of one vector.
  PYTOPK_DEVICE bool has_room(u64 above, u64 inside) const {
    return above + inside + F::kVectorItems <= u64(call.plan.list_capacity);
  }

  // One more vector a part covers a head and a tail too.
  PYTOPK_DEVICE Span span(u32 part) const {
    return Span::of_part(part, (i64(reader.part_vectors()) + 1) * F::kVectorItems, reader.length());
  }

  template <int kCount>
  PYTOPK_DEVICE void load(Candidate (&batch)[kCount], Span span, int first, int step) const {
    span.load(batch, reader, first, step);
  }

  PYTOPK_DEVICE void collect(u32 part, Range<Candidate> range, u64* collected) const {
    Buffer<Candidate>::resize(0);
    Scanner<F> scanner(reader, part);
    scanner.load();
    cuda::collect(call, scanner, range.low, list, collected);
  }
};

// Writes the list's best k to the results, in any order.
template <class F>
struct TrimList {
  using Candidate = typename F::Candidate;

  const Call& call;
  const u32 row;
  const Candidate* const list;
  const i64 count;

  static PYTOPK_DEVICE void run(const Call& call, u32 row) {
    const RowScratch<Candidate> scratch(call, row);
    const TrimList job{call, row, scratch.list(), scratch.listed()};
    RadixSelect<TrimList>(call, job, scratch.state().trim, scratch.state().histogram).run(call.problem.k);
  }

  PYTOPK_DEVICE bool is_fallback() const { return false; }
  PYTOPK_DEVICE u32 parts() const { return call.plan.split; }
  PYTOPK_DEVICE bool has_room(u64 above, u64 inside) const { return above + inside <= u64(call.problem.k); }

  PYTOPK_DEVICE Span span(u32 part) const {
    return Span::of_part(part, divide_up(count, call.plan.split), count);
  }

  template <int kCount>
  PYTOPK_DEVICE void load(Candidate (&batch)[kCount], Span span, int first, int step) const {
    span.load(batch, list, first, step);
  }

  // The winners of a tile go through the buffer, so that they take one claim and are stored side by side.
  PYTOPK_DEVICE void collect(u32 part, Range<Candidate> range, u64* collected) const {
    using Candidates = Buffer<Candidate>;
    const Span own = span(part);
    for (int tile = 0; tile < own.length; tile += Candidates::capacity()) {
      Candidate batch[Candidates::kPerThread];
      load(batch, own, tile + threadIdx.x, blockDim.x);
      Candidates::resize(0);
#pragma unroll
      for (int i = 0; i < Candidates::kPerThread; ++i) {
        const bool wins = int(tile + i * blockDim.x + threadIdx.x) < own.length && batch[i] >= range.low;
        if (wins) Candidates::items()[atomicAdd(&shared_header().claimed, 1)] = batch[i];
      }
      __syncthreads();
      const int size = Candidates::size();
      const RowWriter<F> write(call, row, once_for_block([&] { return atomicAdd(collected, u64(size)); }));
#pragma unroll 1
      for (int rank = threadIdx.x; rank < size; rank += blockDim.x) write(rank, Candidates::items()[rank]);
    }
  }
};

}  // namespace pytopk::cuda
