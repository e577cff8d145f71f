// The k-th of any candidates, with no sample: by one block, or first narrowed down by many.
#pragma once

#include "cuda/block/collect.cuh"
#include "cuda/block/pivots.cuh"
#include "cuda/block/radix_select.cuh"

namespace pytopk::cuda {

// The candidates of a row or, if there is one, those of a list.
template <class F>
struct KthSource {
  using Candidate = typename F::Candidate;

  RowReader<F> reader;
  const Candidate* list;
  i64 count, k;
  Range<Candidate> range;  // that holds them all

  static PYTOPK_DEVICE KthSource of_row(const Call& call, const RaggedRow& row) {
    return {{call, row}, nullptr, row.length, row.k, {}};
  }

  template <int kCount>
  PYTOPK_DEVICE void load(Candidate (&batch)[kCount], Span span, int first, int step) const {
    if (list) return span.load(batch, list, first, step);
    span.load(batch, reader, first, step);
  }

  // Makes the buffer hold the span's candidates in `wanted`, which must fit. Returns their number.
  PYTOPK_DEVICE int buffer(Span span, Range<Candidate> wanted) const {
    Buffer<Candidate>::resize(0);
    for_each_in_range(
        wanted, span.length, [&](auto& batch, int first, int step) { load(batch, span, first, step); },
        [](Candidate found) { Buffer<Candidate>::items()[atomicAdd(&shared_header().claimed, 1)] = found; });
    __syncthreads();
    return Buffer<Candidate>::size();
  }
};

// Reads the source once if it fits the buffer, and else at most once more for each digit of a candidate.
template <class F>
PYTOPK_DEVICE typename F::Candidate kth_in_block(const KthSource<F>& source) {
  using Candidate = typename F::Candidate;
  using Candidates = Buffer<Candidate>;
  const Span all{0, int(source.count)};
  const int digit_bits =
      lesser_of<int>(highest_bit(blockDim.x * kWorkBytesPerThread / sizeof(u32)), kRadixBits);
  const auto search =
      narrow_in_block(reinterpret_cast<u32*>(Candidates::work_space()), digit_bits, shared_header().partials,
                      source.range, all.length, source.k, Candidates::capacity(),
                      [&](auto& batch, int first, int step) { source.load(batch, all, first, step); });
  const int rank = source.k - search.above;
  return rank_pair<Candidate>(source.buffer(all, search.range), rank, rank).floor;
}

// The radix select's job of listing no more candidates around the k-th than a buffer holds.
template <class F>
struct ShortenList {
  using Candidate = typename F::Candidate;

  const KthSource<F>& source;
  Candidate* const shortlist;
  const u32 blocks;

  static PYTOPK_DEVICE void run(KthSource<F>& source, BracketState& state, Candidate* shortlist) {
    const Call& call = source.reader.call;
    const i64 batches = divide_up(source.count, Buffer<Candidate>::capacity());
    const ShortenList job{source, shortlist, u32(lesser_of<i64>(call.blocks_per_row, batches))};
    const RadixSelect<ShortenList> select(call, job, state.progress, state.histogram);
    select.run(source.k, source.range);
    source.list = shortlist;
    source.count = __ldcg(&state.progress.collected);
    source.k -= __ldcg(&state.progress.above);
    source.range = select.narrowed_range();
  }

  PYTOPK_DEVICE bool is_fallback() const { return !source.list; }
  PYTOPK_DEVICE u32 parts() const { return blocks; }
  PYTOPK_DEVICE bool has_room(u64, u64 inside) const { return inside <= u64(Buffer<Candidate>::capacity()); }

  PYTOPK_DEVICE Span span(u32 part) const {
    return Span::of_part(part, divide_up(source.count, blocks), source.count);
  }

  template <int kCount>
  PYTOPK_DEVICE void load(Candidate (&batch)[kCount], Span span, int first, int step) const {
    source.load(batch, span, first, step);
  }

  PYTOPK_DEVICE void collect(u32 part, Range<Candidate> range, u64* collected) const {
    source.buffer(span(part), range);
    drain(source.reader.call, shortlist, collected);
  }
};

}  // namespace pytopk::cuda
