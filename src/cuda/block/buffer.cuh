// A block's candidates in shared memory. Nothing is ever dropped for lack of room: a producer that finds the
// buffer full keeps what is left over, and offers it again once the block has made room.
#pragma once

#include "cuda/block/ranker.cuh"
#include "cuda/fallback.cuh"

namespace pytopk::cuda {

struct alignas(16) SharedHeader {
  RankerPartials partials;
  u32 claimed;  // slots; beyond the capacity once the buffer is full
  u64 message;  // from one thread to its block
};
static_assert(sizeof(SharedHeader) <= kSharedHeaderBytes);

PYTOPK_DEVICE SharedHeader& shared_header() { return *reinterpret_cast<SharedHeader*>(shared_memory()); }

// Runs `compute` in one thread and gives every thread its result.
template <class Compute>
PYTOPK_DEVICE u64 once_for_block(Compute compute) {
  __syncthreads();
  if (threadIdx.x == 0) shared_header().message = compute();
  __syncthreads();
  return shared_header().message;
}

// Repeats the last candidate past the end: with no branches, all the loads are in flight together.
template <class Candidate, int kCount, class Fetch>
PYTOPK_DEVICE void fetch_batch(Candidate (&batch)[kCount], int first, int step, int end, Fetch fetch) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) batch[i] = fetch(lesser_of(first + i * step, end - 1));
}

// target[i] = fetch(i), for i from `first` to `end` in steps of `step`.
template <int kInFlight = 4, class Candidate, class Fetch>
PYTOPK_DEVICE void copy_candidates(Candidate* target, int first, int step, int end, Fetch fetch) {
#pragma unroll 1
  for (; first < end; first += kInFlight * step) {
    Candidate batch[kInFlight];
    fetch_batch(batch, first, step, end, fetch);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * step < end) target[first + i * step] = batch[i];
    }
  }
}

template <class Candidate>
struct Buffer {
  static constexpr int kPerThread = Ranker<Candidate>::kPerThread;

  static PYTOPK_DEVICE int capacity() { return kPerThread * blockDim.x; }
  static PYTOPK_DEVICE int size() { return lesser_of<u32>(shared_header().claimed, capacity()); }

  static PYTOPK_DEVICE Candidate* items() {
    return reinterpret_cast<Candidate*>(shared_memory() + kSharedHeaderBytes);
  }

  static PYTOPK_DEVICE char* work_space() {
    return reinterpret_cast<char*>(items() + capacity()) + kBufferPaddingBytes;
  }

  static PYTOPK_DEVICE Ranker<Candidate> ranker() {
    return {items(), reinterpret_cast<u32*>(work_space()), &shared_header().partials, uniform_warp_index()};
  }

  // Ends with a barrier.
  static PYTOPK_DEVICE void resize(int size) {
    if (threadIdx.x == 0) shared_header().claimed = size;
    __syncthreads();
  }

  // Appends fetch(bit) for each set bit of `hits`. Returns the bits that found no room.
  template <class Fetch>
  static PYTOPK_DEVICE u32 append(u32 hits, Fetch fetch) {
    if (hits == 0) return 0;
    const int first = atomicAdd(&shared_header().claimed, __popc(hits));
    Candidate* end = items() + lesser_of(first + __popc(hits), capacity());
#pragma unroll 1
    for (Candidate* slot = items() + first; slot < end; ++slot) {
      const u32 bit = highest_bit(hits);
      *slot = fetch(bit);
      hits ^= 1u << bit;
    }
    return hits;
  }

  // Moves the best k of the first `count` items to the front, and returns the k-th.
  static PYTOPK_DEVICE Candidate select(int count, int k) {
    ranker().arrange(count, k - 1, k);
    ranker().settle(k);
    return items()[k - 1];
  }

  // Cuts a full buffer to its best k, and returns the k-th as the new threshold.
  static PYTOPK_DEVICE Candidate tighten(const Call& call) {
    count_fallback(call, &FallbackCounts::tightenings);
    const Candidate threshold = select(capacity(), call.problem.k);
    resize(call.problem.k);
    return threshold;
  }

  // Puts fetch(0) to fetch(count - 1), which must fit, after the first `size` items. Ends with a barrier.
  template <class Fetch>
  static PYTOPK_DEVICE void absorb_fitting(int size, int count, Fetch fetch) {
    copy_candidates<kPerThread>(items() + size, threadIdx.x, blockDim.x, count, fetch);
    __syncthreads();
  }

  // The same for any count, keeping those that may be among the best k. Returns the new size.
  template <class Fetch>
  static PYTOPK_DEVICE int absorb(const Call& call, int size, int count, Fetch fetch_in_order) {
    // Each bufferful is spread over all the items, or rising ones would pass every threshold.
    const int rounds = count >> highest_bit(capacity());
    auto fetch = [&](int number) {
      const int round = number >> highest_bit(capacity()), place = number & (capacity() - 1);
      const int spread = (place / kWarpSize * rounds + round) * kWarpSize + place % kWarpSize;
      return fetch_in_order(round < rounds ? spread : number);
    };
    const int fitting = lesser_of(count, capacity() - size);
    absorb_fitting(size, fitting, fetch);
    if (fitting == count) return size + count;

    u32 pending = ~0u;
    for (int first = fitting; first < count;) {
      const Candidate threshold = tighten(call);
      for (; first < count; first += capacity(), pending = ~0u) {
        Candidate batch[kPerThread];
        fetch_batch(batch, first + threadIdx.x, blockDim.x, count, fetch);
        u32 left = 0;
#pragma unroll
        for (int i = 0; i < kPerThread; ++i) {
          const bool passes = int(first + i * blockDim.x + threadIdx.x) < count && batch[i] > threshold;
          left |= append(passes ? pending & 1u << i : 0, [&](u32) { return batch[i]; });
        }
        pending = left;
        if (__syncthreads_or(left != 0)) break;
      }
    }
    return Buffer::size();
  }
};

// The ranks that a block writes.
struct Ranks {
  int from, end;
  bool ordered;  // if not, any item but the last may get any of them

  // The `share`-th of that many `shares` of a row's results. It may be empty.
  static PYTOPK_DEVICE Ranks of_results(const Plan& plan, int winners, u32 share = 0, u32 shares = 1) {
    if (shares == 1) return {plan.first_written_rank, winners, plan.orders_all};
    const int each = (winners + shares - 1) / shares;
    return {int(share * each), lesser_of<int>((share + 1) * each, winners), true};
  }
};

// Arranges the buffer's first `count` items. The result takes a function, and calls it with each of the ranks
// and its item.
template <class Candidate, bool kSnug>
PYTOPK_DEVICE auto arrange_for(Ranks ranks, int count, bool holds_floats = false) {
  const int first = ranks.ordered ? ranks.from : ranks.end - 1;
  Ranker<Candidate> ranker = Buffer<Candidate>::ranker();
  ranker.holds_floats = holds_floats;
  if constexpr (kSnug) {
    ranker.arrange_snugly(count, first, ranks.end);
  } else {
    ranker.arrange(count, first, ranks.end);
  }
  return [=](auto visit) { ranker.emit(first, ranks.end, visit, ranks.from); };
}

}  // namespace pytopk::cuda
