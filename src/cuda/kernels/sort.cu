// Sorts a row's candidates: the list that Grid or Radix collected or, in the Sort strategy, the whole row.
// Blocks sort runs, and each merge pass joins up to 32 of them, by sorting tiles of their merged order. No
// run keeps more than its best k.
#include "cuda/block/multiway.cuh"
#include "cuda/block/radix_jobs.cuh"

namespace pytopk::cuda {
namespace {

// What a block has in its buffer: a tile of the run that starts at `start` in the list.
struct Load {
  i64 start;
  Tile tile;
};

// Fills the buffer from the row. Ends with a barrier.
template <class F>
PYTOPK_DEVICE void load_items(const RowReader<F>& reader, typename F::Position start, int count) {
  using Candidates = Buffer<typename F::Candidate>;
  typename F::Candidate batch[Candidates::kPerThread];
  reader.load_candidates(
      batch, [&](int i) { return start + lesser_of<int>(i * blockDim.x + threadIdx.x, count - 1); });
#pragma unroll
  for (int i = 0; i < Candidates::kPerThread; ++i)
    Candidates::items()[i * blockDim.x + threadIdx.x] = batch[i];
  __syncthreads();
}

// The memory is idle while a block ranks, so it fetches the row of the block that will follow it.
template <class F>
PYTOPK_DEVICE void prefetch_next_row(const Call& call, Assignment task) {
  if (call.plan.rows_ahead == 0 || task.row + call.plan.rows_ahead >= call.batch_rows) return;
  const Row next = locate_by_strides(call, task.row + call.plan.rows_ahead);
  const u32 offset = threadIdx.x * kSectorBytes;
  if (offset < next.length * sizeof(typename F::Bits)) prefetch_sector(next.items + offset);
}

// Only with kMayOverflow can the run be longer than the buffer.
template <class F, bool kMayOverflow>
PYTOPK_DEVICE Load load_run(const Call& call, u32 row, u32 run, const RowReader<F>& reader) {
  using Candidate = typename F::Candidate;
  const RowScratch<Candidate> scratch(call, row);
  const i64 start = run * call.plan.run_span;
  const i64 remaining = scratch.count(reader.length()) - start;
  if (remaining <= 0) return {};
  int count = lesser_of(remaining, call.plan.run_span);
  auto from_list = [list = scratch.list() + start](int number) { return list[number]; };
  if constexpr (kMayOverflow) {
    count = Buffer<Candidate>::absorb(call, 0, count, from_list);
  } else if (reader.length() <= call.plan.whole_length) {
    load_items(reader, start, count);
  } else {
    Buffer<Candidate>::absorb_fitting(0, count, from_list);
  }
  return {start, {0, count}};
}

template <class Candidate>
PYTOPK_DEVICE Load load_merged(const Call& call, Assignment task, i64 row_length) {
  const RowScratch<Candidate> scratch(call, task.row);
  const int ways = call.plan.merge_ways;
  const i64 span = call.merged_span, start = task.part / call.tiles * ways * span;
  const i64 own_start = start + lane_index() * span;
  const i64 length = lesser_of(scratch.count(row_length) - own_start, lesser_of(span, call.problem.k));
  const LaneRuns<Candidate> runs{scratch.list(call.pass - 1) + own_start,
                                 lane_index() < ways && length > 0 ? length : 0, ways};
  return {start, load_tile(runs, task.part % call.tiles)};
}

// With several `emitters`, each has loaded the row's only run.
template <class F, bool kSnug>
PYTOPK_DEVICE void sort_load(const Call& call, Assignment task, Load load, int emitters = 1) {
  using Candidate = typename F::Candidate;
  const i64 first_rank = load.tile.first_rank;
  const i64 wanted = lesser_of<i64>(load.tile.count, call.problem.k - first_rank);
  if (wanted <= 0) return;
  const bool is_final = call.pass == call.plan.merge_passes;
  Ranks ranks = Ranks::of_results(call.plan, wanted, task.part, emitters);
  ranks.ordered |= !is_final;
  if (ranks.from >= ranks.end) return;
  const auto emit =
      arrange_for<Candidate, kSnug>(ranks, load.tile.count, !F::kHuge && call.plan.bins_by_value);
  if (is_final) return with_writer<F>(call, emit, task.row, first_rank);
  Candidate* sorted = pinned(RowScratch<Candidate>(call, task.row).list(call.pass) + load.start + first_rank);
  emit([&](int rank, Candidate item) { store_global(sorted + rank, item); });
}

// Out of line and last, so that the common path keeps its registers. The radix select shares this kernel so
// that it costs no launch when it is not needed.
template <class F>
__device__ __noinline__ void finish_by_selecting(const Call& call) {
  const Assignment task(call);
  if (RowScratch<typename F::Candidate>(call, task.row).sample_failed()) RefillList<F>::run(call, task.row);
  if (call.plan.trims) return TrimList<F>::run(call, task.row);
  sort_load<F, false>(call, task, load_run<F, true>(call, task.row, task.part, {call, task.row}));
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) sort_runs(const __grid_constant__ Call call) {
  using Candidate = typename F::Candidate;
  const Assignment task(call);
  const RowScratch<Candidate> scratch(call, task.row);
  const RowReader<F> reader(call, task.row);
  await_earlier_kernels();
  admit_later_kernels();
  if (call.pass == 0 && is_ragged(call)) {
    if (reader.length() < call.problem.k)
      pad_with_blocks<F>(call, task.row, reader.length(), task.part, call.blocks_per_row);
    const bool may_sort = task.part * call.plan.run_span < call.plan.list_capacity ||
                          int(task.part) < call.plan.emitting_blocks;
    if (!may_sort && task.part >= reader.parts()) return;
  }
  if (call.pass == 0 && reader.length() > call.plan.whole_length) {
    const i64 longest_run = lesser_of<i64>(scratch.state().found, call.plan.run_span);
    const bool overflows = longest_run > Buffer<Candidate>::capacity();
    if (scratch.sample_failed() || call.plan.trims || overflows) return finish_by_selecting<F>(call);
    if (scratch.state().found < u64(call.problem.k))
      pad_with_blocks<F>(call, task.row, scratch.state().found, task.part, call.blocks_per_row);
  }
  const int emitters = call.plan.emitting_blocks;
  const Load load =
      call.pass > 0 ? load_merged<Candidate>(call, task, reader.length())
                    : load_run<F, false>(call, task.row, int(task.part) < emitters ? 0 : task.part, reader);
  if (F::kCommon) prefetch_next_row<F>(call, task);
  sort_load<F, F::kCommon>(call, task, load, emitters);
}

Kernel runs_kernel(FormatId format) {
  // Huge rows are seldom read here, so one kernel serves all their layouts.
  format.dense &= !format.huge;
  return for_format(format, [](auto chosen) -> Kernel {
    if constexpr (decltype(chosen)::kHuge && decltype(chosen)::kDense) {
      return nullptr;
    } else {
      return sort_runs<decltype(chosen)>;
    }
  });
}

void enqueue(Launcher& launcher) {
  const Plan& plan = launcher.plan;
  Call& call = launcher.call;
  // No candidates found reads as a failed sample, which starts the radix select.
  if (plan.strategy == Strategy::Radix) launcher.zero(call.scratch, call.batch_rows * sizeof(RowState));
  const Kernel kernel = runs_kernel(launcher.format());
  call.pass = 0;
  launcher.enqueue_rows(kernel, plan.run_blocks, plan.run_threads);
  const int capacity = buffer_capacity(plan.merge_threads, plan.candidate_bytes);
  call.merged_span = plan.run_span;
  for (call.pass = 1; call.pass <= plan.merge_passes; ++call.pass) {
    const i64 next_span = call.merged_span * plan.merge_ways;
    call.tiles = divide_up(std::min({next_span, plan.list_capacity, call.problem.k + merge_slack(capacity)}),
                           merge_tile_span(capacity));
    launcher.enqueue_rows(kernel, divide_up(plan.list_capacity, next_span) * call.tiles, plan.merge_threads);
    call.merged_span = next_span;
  }
}

std::vector<Kernel> list(FormatId format) { return {runs_kernel(format)}; }

}  // namespace

KernelSet sort_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
