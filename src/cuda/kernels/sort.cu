// Sorts a row's candidates: the list that Grid or Radix collected or, in the Sort strategy, the whole row.
// Blocks sort runs, and each merge pass joins pairs of runs. No run keeps more than its best k.
#include "cuda/block/radix_jobs.cuh"

namespace pytopk::cuda {
namespace {

// Sorts the block's run. Only with kMayOverflow can the run be longer than the buffer.
template <class F, bool kMayOverflow>
PYTOPK_DEVICE void sort_run(const Call& call, Assignment task, const RowReader<F>& reader) {
  using Candidate = typename F::Candidate;
  const RowScratch<Candidate> scratch(call, task.row);
  const i64 start = task.part * call.plan.run_span;
  const i64 remaining = scratch.count(reader.length()) - start;
  if (remaining <= 0) return;
  int count = lesser_of(remaining, call.plan.run_span);
  Candidate* run = scratch.list() + start;
  auto from_list = [&](int number) { return run[number]; };
  if constexpr (kMayOverflow) {
    count = Buffer<Candidate>::absorb(call, 0, count, from_list);
  } else if (reader.length() <= call.plan.whole_length) {
    Candidate batch[Buffer<Candidate>::kPerThread];
    auto place = [&](int i) -> u32 { return lesser_of<int>(i * blockDim.x + threadIdx.x, count - 1); };
    reader.load_candidates(batch, [&](int i) { return typename F::Position(start) + place(i); });
#pragma unroll
    for (int i = 0; i < Buffer<Candidate>::kPerThread; ++i)
      Buffer<Candidate>::items()[i * blockDim.x + threadIdx.x] = batch[i];
    __syncthreads();
  } else {
    Buffer<Candidate>::absorb_fitting(0, count, from_list);
  }
  const bool is_final = call.plan.merge_passes == 0;
  emit_best<Candidate, F::kCommon && !kMayOverflow>(
      count, lesser_of<i64>(count, call.problem.k), call.plan.orders_all || !is_final, [&] {
        return [=, write = RowWriter<F>(call, task.row)](int rank, Candidate item) {
          if (is_final) return write(rank, item);
          run[rank] = item;
        };
      });
}

// Out of line and last, so that the common path keeps its registers. The radix select shares this kernel so
// that it costs no launch when it is not needed.
template <class F>
__device__ __noinline__ void finish_by_selecting(const Call& call) {
  const Assignment task(call);
  if (RowScratch<typename F::Candidate>(call, task.row).sample_failed()) RefillList<F>::run(call, task.row);
  if (call.plan.trims) return TrimList<F>::run(call, task.row);
  sort_run<F, true>(call, task, {call, task.row});
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) sort_runs(const __grid_constant__ Call call) {
  const Assignment task(call);
  const RowScratch<typename F::Candidate> scratch(call, task.row);
  await_earlier_kernels();
  admit_later_kernels();
  const RowReader<F> reader(call, task.row);
  if (is_ragged(call)) {
    if (reader.length() < call.problem.k) pad_with_blocks<F>(call, task.row, task.part, call.blocks_per_row);
    if (task.part * call.plan.run_span >= call.plan.list_capacity && task.part >= reader.parts()) return;
  }
  if (reader.length() > call.plan.whole_length) {
    const i64 longest_run = lesser_of<i64>(scratch.state().found, call.plan.run_span);
    const bool overflows = longest_run > Buffer<typename F::Candidate>::capacity();
    if (scratch.sample_failed() || call.plan.trims || overflows) return finish_by_selecting<F>(call);
  }
  sort_run<F, false>(call, task, reader);
}

template <class Candidate>
struct Run {
  const Candidate* items;
  i64 length;
};

// How many of the best `count` of two runs come from the left one. The warp probes 32 places at a time.
template <class Candidate>
PYTOPK_DEVICE i64 left_share(Run<Candidate> left, Run<Candidate> right, i64 count) {
  i64 low = greater_of<i64>(count - right.length, 0), high = lesser_of(count, left.length);
  while (low < high) {
    const i64 stride = u64(high - low + kWarpSize - 1) / kWarpSize;
    const i64 probe = low + (lane_index() + 1) * stride - 1;
    low += stride * warp_count(probe < high && left.items[probe] > right.items[count - 1 - probe]);
    high = lesser_of(high, low + stride - 1);
  }
  return low;
}

// Merges the two runs that lie in shared memory, in place.
template <class Candidate>
PYTOPK_DEVICE void merge_tile(Candidate* items, int left_length, int length) {
  constexpr int kPerThread = merge_tile_length(sizeof(Candidate)) / kMergeThreads;
  const int first = lesser_of<int>(threadIdx.x * kPerThread, length);
  int left = greater_of(first - (length - left_length), 0);
  for (int high = lesser_of(first, left_length); left < high;) {
    const int middle = (left + high) / 2;
    if (items[middle] > items[left_length + first - 1 - middle]) {
      left = middle + 1;
    } else {
      high = middle;
    }
  }
  int right = left_length + first - left;
  auto item_or_none = [&](int place, int end) { return place < end ? items[place] : 0; };
  Candidate a = item_or_none(left, left_length), b = item_or_none(right, length), merged[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    const bool left_wins = a > b;
    merged[i] = left_wins ? a : b;
    const Candidate next = left_wins ? item_or_none(++left, left_length) : item_or_none(++right, length);
    a = left_wins ? next : a;
    b = left_wins ? b : next;
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (first + i < length) items[first + i] = merged[i];
  }
}

// A block writes one tile of one merged run.
template <class F>
__global__ void __launch_bounds__(kMergeThreads) merge_runs(const __grid_constant__ Call call) {
  using Candidate = typename F::Candidate;
  constexpr int kTile = merge_tile_length(sizeof(Candidate));
  const Assignment task(call);
  const RowReader<F> reader(call, task.row);
  const RowScratch<Candidate> scratch(call, task.row);
  const i64 k = call.problem.k, span = call.plan.run_span << call.pass;
  const u32 tiles_per_pair = (lesser_of(2 * span, k) + kTile - 1) / kTile;
  const i64 pair_start = task.part / tiles_per_pair * 2 * span;
  const i64 first_rank = i64(task.part % tiles_per_pair) * kTile;
  await_earlier_kernels();
  admit_later_kernels();

  const i64 count = scratch.count(reader.length());
  auto run_at = [&](i64 start) {
    const i64 length = greater_of<i64>(lesser_of(count - start, lesser_of(span, k)), 0);
    return Run<Candidate>{scratch.list(call.pass) + start, length};
  };
  const Run<Candidate> left = run_at(pair_start), right = run_at(pair_start + span);
  const i64 remaining = lesser_of(left.length + right.length, k) - first_rank;
  if (remaining <= 0) return;
  const int length = lesser_of<i64>(remaining, kTile);

  u64* shares = shared_header().partials.highest;
  if (warp_index() < 2) {
    const i64 share = left_share(left, right, first_rank + warp_index() * length);
    if (lane_index() == 0) shares[warp_index()] = share;
  }
  __syncthreads();
  const int left_length = shares[1] - shares[0];
  const Candidate* from_left = left.items + shares[0];
  const Candidate* from_right = right.items + (first_rank - shares[0]) - left_length;
  Candidate* tile = Buffer<Candidate>::items();
  copy_candidates<kTile / kMergeThreads>(tile, threadIdx.x, kMergeThreads, length, [&](int place) {
    return (place < left_length ? from_left : from_right)[place];
  });
  __syncthreads();
  merge_tile(tile, left_length, length);
  __syncthreads();

  const bool is_last_pass = call.pass + 1 == call.plan.merge_passes;
  Candidate* merged = scratch.list(call.pass + 1) + pair_start + first_rank;
  const RowWriter<F> write(call, task.row, first_rank);
#pragma unroll 1
  for (int place = threadIdx.x; place < length; place += kMergeThreads) {
    if (is_last_pass) {
      write(place, tile[place]);
    } else {
      merged[place] = tile[place];
    }
  }
}

Kernel runs_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel { return sort_runs<decltype(chosen)>; });
}

Kernel merge_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel { return merge_runs<decltype(chosen)>; });
}

void enqueue(Launcher& launcher) {
  const Plan& plan = launcher.plan;
  Call& call = launcher.call;
  // No candidates found reads as a failed sample, which starts the radix select.
  if (plan.strategy == Strategy::Radix) launcher.zero(call.scratch, call.batch_rows * sizeof(RowState));
  launcher.enqueue_rows(runs_kernel(launcher.format()), plan.run_blocks, plan.run_threads);
  for (call.pass = 0; call.pass < plan.merge_passes; ++call.pass) {
    const i64 merged_span = 2 * plan.run_span << call.pass;
    const i64 tiles =
        divide_up(std::min(merged_span, call.problem.k), merge_tile_length(plan.candidate_bytes));
    call.blocks_per_row = divide_up(plan.list_capacity, merged_span) * tiles;
    launcher.enqueue(merge_kernel(launcher.format()), i64(call.batch_rows) * call.blocks_per_row,
                     kMergeThreads, kSharedHeaderBytes + kMergeThreads * kMergeBytesPerThread);
  }
}

std::vector<Kernel> list(FormatId format) { return {runs_kernel(format), merge_kernel(format)}; }

}  // namespace

KernelSet sort_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
