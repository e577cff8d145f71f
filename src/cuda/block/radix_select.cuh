// The radix select: exact for any candidates, by several reads, in any number of blocks of one kernel.
//
// Each pass counts the next digit of the candidates in the k-th one's range. Once the job has room for what
// it wants of them, a last pass collects those. Blocks draw a pass's parts as tickets, and so wait only for
// blocks that are already running.
#pragma once

#include <cuda/atomic>

#include "cuda/block/buffer.cuh"
#include "cuda/block/digits.cuh"
#include "cuda/row/reader.cuh"

namespace pytopk::cuda {

// Of the candidates that one ticket covers.
struct Span {
  i64 start;
  int length;

  static PYTOPK_DEVICE Span of_part(u32 part, i64 share, i64 total) {
    const i64 start = lesser_of(part * share, total);
    return {start, int(lesser_of(share, total - start))};
  }

  // In both, numbers past the span's end repeat its last candidate.
  template <class F, int kCount>
  PYTOPK_DEVICE void load(typename F::Candidate (&batch)[kCount], const RowReader<F>& row, int first,
                          int step) const {
    row.load_candidates(
        batch, [&](int i) { return typename F::Position(start) + lesser_of(first + i * step, length - 1); });
  }

  template <class Candidate, int kCount>
  PYTOPK_DEVICE void load(Candidate (&batch)[kCount], const Candidate* list, int first, int step) const {
    fetch_batch(batch, first, step, length, [&](int number) { return list[start + number]; });
  }
};

// A Job has the candidates and takes the winners: see radix_jobs.cuh.
template <class Job>
class RadixSelect {
  using Candidate = typename Job::Candidate;
  using Search = Narrowed<Candidate, u64>;
  using Counter = ::cuda::atomic_ref<u32, ::cuda::thread_scope_device>;
  static constexpr int kCandidateBits = 8 * sizeof(Candidate);
  static constexpr u32 kAllDone = ~0u;

 public:
  PYTOPK_DEVICE RadixSelect(const Call& call, const Job& job, RadixProgress& progress, u64* histogram)
      : call_(call), job_(job), progress_(progress), histogram_(histogram) {}

  // Returns when all blocks have collected their winners. All candidates must lie in the `whole` range.
  PYTOPK_DEVICE void run(u64 k, Range<Candidate> whole = {}) const {
    const u32 parts = job_.parts();
    for (u32 ticket; (ticket = once_for_block([&] { return draw_ticket(parts); })) != kAllDone;) {
      if (ticket == 0 && job_.is_fallback()) count_fallback(call_, &FallbackCounts::radix_selects);
      const Range<Candidate> range = ticket < parts ? whole : narrowed_range();
      const bool settled = __ldcg(&progress_.settled);
      if (settled) {
        job_.collect(ticket % parts, range, &progress_.collected);
      } else {
        add_to_histogram(job_.span(ticket % parts), range);
      }
      const u32 finished =
          once_for_block([&] { return Counter(progress_.finished_tickets).fetch_add(1) + 1; });
      if (finished % parts != 0) continue;
      if (!settled) narrow(range, k);
      __syncthreads();
      if (threadIdx.x == 0) Counter(progress_.finished_passes).store(settled ? kAllDone : finished / parts);
    }
  }

  PYTOPK_DEVICE Range<Candidate> narrowed_range() const {
    return {Candidate(u128(__ldcg(&progress_.prefix[1])) << 64 | __ldcg(&progress_.prefix[0])),
            kCandidateBits - int(__ldcg(&progress_.prefix_bits))};
  }

 private:
  // Waits until the ticket's pass may start.
  PYTOPK_DEVICE u32 draw_ticket(u32 parts) const {
    const u32 ticket = Counter(progress_.next_ticket).fetch_add(1);
    u32 passes;
    while ((passes = Counter(progress_.finished_passes).load(::cuda::memory_order_acquire)) <
           ticket / parts) {
      __nanosleep(200);
    }
    return passes == kAllDone ? kAllDone : ticket;
  }

  PYTOPK_DEVICE void add_to_histogram(Span span, Range<Candidate> range) const {
    u32* bins = reinterpret_cast<u32*>(Buffer<Candidate>::items());
    count_digits(bins, kRadixBits, range, span.length,
                 [&](auto& batch, int first, int step) { job_.load(batch, span, first, step); });
    for (int bin = threadIdx.x; bin < kRadixBins; bin += blockDim.x) {
      if (bins[bin] != 0) atomicAdd(histogram_ + bin, u64(bins[bin]));
    }
  }

  // Also clears the histogram.
  PYTOPK_DEVICE void narrow(Range<Candidate> range, u64 k) const {
    Search search{range, __ldcg(&progress_.above), 0};
    choose_digit(search, k, kRadixBits, shared_header().partials,
                 [&](int bin) { return __ldcg(histogram_ + bin); });
    for (int bin = threadIdx.x; bin < kRadixBins; bin += blockDim.x) histogram_[bin] = 0;
    if (threadIdx.x != 0) return;
    progress_.prefix[0] = u64(search.range.low);
    progress_.prefix[1] = u64(u128(search.range.low) >> 64);
    progress_.prefix_bits = kCandidateBits - search.range.bits;
    progress_.above = search.above;
    progress_.settled = job_.has_room(search.above, search.inside);
  }

  const Call& call_;
  const Job& job_;
  RadixProgress& progress_;
  u64* const histogram_;
};

}  // namespace pytopk::cuda
