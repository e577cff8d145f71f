// The Bracket strategy: the k-th item alone, for any k, which may differ from row to row.
//
// Two pivots from a sample bracket rank k. One read counts the items above them and keeps those between,
// among which the k-th is then selected. If the pivots miss, or too much lies between them, a radix select
// reads the row again. Rows that fit a team's registers or a block's buffer need no pivots.
#include "cuda/block/cluster.cuh"
#include "cuda/block/collect.cuh"
#include "cuda/block/exact_kth.cuh"
#include "cuda/row/scratch.cuh"
#include "cuda/row/writer.cuh"
#include "cuda/warp/team_kth.cuh"

namespace pytopk::cuda {
namespace {

// Only the scan gains enough from vectors to be compiled for them.
template <class F>
using AnyLayout = Format<typename F::Bits, typename F::Candidate, typename F::Position, Access::General>;

PYTOPK_DEVICE RaggedRow await_row(const Call& call, u32 row) {
  const Offsets offsets = offsets_in_batch(call, row);
  await_earlier_kernels();
  return ragged_row_at(call.problem, offsets);
}

// In one thread.
template <class F>
PYTOPK_DEVICE void write_kth(const Call& call, const RaggedRow& row, typename F::Candidate kth) {
  if (row.k > 0) return RowWriter<F>(call, PlacedRow{row})(0, kth);
  store_bytes(row.values, call.problem.padding, sizeof(typename F::Bits), call.problem.type.byte_swapped);
  store_bytes(row.indices, ~u64{0}, call.problem.index_size, false);
}

template <class F, int kSlots>
__global__ void __launch_bounds__(kTeamBlockThreads) bracket_in_team(const __grid_constant__ Call call) {
  const Team team(call);
  const RaggedRow row = await_row(call, lesser_of(team.row(), call.batch_rows - 1));
  admit_later_kernels();
  const auto kth = kth_in_team<F, kSlots>({call, row}, team, row.k);
  if (team.lane == 0 && team.row() < call.batch_rows) write_kth<F>(call, row, kth);
}

// Every thread gets the sum.
PYTOPK_DEVICE u32 block_sum(u32 value) {
  u32* sums = shared_header().partials.sums;
  value = warp_sum(value);
  if (lane_index() == 0) sums[warp_index()] = value;
  __syncthreads();
  return warp_sum(lane_index() < block_warps() ? sums[lane_index()] : 0);
}

// Out of line and last, so that the common path keeps its registers.
template <class F>
__device__ __noinline__ void finish_exactly(const Call& call, u32 row_in_batch) {
  const RaggedRow row = await_row(call, row_in_batch);
  const auto kth = row.k > 0 ? kth_in_block(KthSource<F>::of_row(call, row)) : 0;
  if (threadIdx.x == 0) write_kth<F>(call, row, kth);
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) bracket_in_block(const __grid_constant__ Call call) {
  using Candidate = typename F::Candidate;
  constexpr u32 kOverflowed = ~0u;
  const RaggedRow row = await_row(call, row_index(call));
  const int part = part_index(call), capacity = Buffer<Candidate>::capacity();
  if (row.length <= capacity || row.k == 0) {
    admit_later_kernels();
    if (part == 0) finish_exactly<AnyLayout<F>>(call, row_index(call));
    return;
  }

  // Each block of a cluster takes the same sample, which is quicker than sharing one.
  const RowReader<F> reader(call, row);
  const Pivots<Candidate> pivots = sample_pivots(reader, row.k, capacity);
  Scanner<F> scanner(reader, part);
  scanner.load();
  Buffer<Candidate>::resize(0);
  u32 above = 0;
  scanner.add_edges(pivots.floor, pivots.ceiling, above);
  const bool full = scanner.run(pivots.floor, pivots.ceiling, above);
  admit_later_kernels();
  above = block_sum(above);
  if (full) above = kOverflowed;

  Cluster<Candidate> cluster(call);
  u64* tally = shared_header().partials.lowest;
  if (threadIdx.x == 0) *tally = above;
  const int count = cluster.share();
  if (call.plan.split > 1 && part == 0) {
    const u32 other = lane_index() < call.plan.split ? *in_cluster_block(tally, lane_index()) : 0;
    above = warp_any(other == kOverflowed) ? kOverflowed : warp_sum(other);
  }
  const i64 rank = row.k - above;
  const bool is_bracketed = rank > 0 && rank <= count && count <= capacity;
  if (part == 0 && is_bracketed) cluster.pull_all();
  cluster.release();
  cluster.await_release();
  if (part != 0) return;
  __syncthreads();
  if (!is_bracketed) {
    count_fallback(call, &FallbackCounts::rescans);
    return finish_exactly<AnyLayout<F>>(call, row_index(call));
  }
  const Candidate kth = rank_pair<Candidate>(count, rank, rank).floor;
  if (threadIdx.x == 0) write_kth<F>(call, row, kth);
}

template <class Candidate>
struct BracketScratch {
  const BracketPlan& plan;
  char* const start;

  PYTOPK_DEVICE BracketScratch(const Call& call, u32 row)
      : plan(call.plan.bracket), start(call.scratch + row * plan.row_bytes) {}

  PYTOPK_DEVICE BracketState& state() const { return *reinterpret_cast<BracketState*>(start); }
  PYTOPK_DEVICE Pivots<Candidate>* samples() const {
    return reinterpret_cast<Pivots<Candidate>*>(&state() + 1);
  }
  PYTOPK_DEVICE Pivots<Candidate>& medians() const { return samples()[plan.samples]; }
  PYTOPK_DEVICE Candidate* list() const { return reinterpret_cast<Candidate*>(start + plan.list_offset); }
  PYTOPK_DEVICE Candidate* shortlist() const {
    return reinterpret_cast<Candidate*>(start + plan.shortlist_offset);
  }
};

PYTOPK_DEVICE bool takes_pivots(const Call& call, const RaggedRow& row) {
  return row.k > 0 && row.length > call.plan.whole_length;
}

// Also zeroes the rows' states.
template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) sample_brackets(const __grid_constant__ Call call) {
  const Assignment task(call);
  const BracketScratch<typename F::Candidate> scratch(call, task.row);
  const RaggedRow row = await_row(call, task.row);
  admit_later_kernels();
  auto* state = reinterpret_cast<uint4*>(&scratch.state());
  for (u32 i = task.part * blockDim.x + threadIdx.x; i < sizeof(BracketState) / sizeof(uint4);
       i += call.blocks_per_row * blockDim.x) {
    state[i] = {0, 0, 0, 0};
  }
  if (!takes_pivots(call, row)) return;
  const auto pivots = sample_pivots<F>({call, row}, row.k, call.plan.list_capacity, task.part);
  if (threadIdx.x == 0) scratch.samples()[task.part] = pivots;
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) filter_brackets(const __grid_constant__ Call call) {
  const Assignment task(call);
  const BracketScratch<typename F::Candidate> scratch(call, task.row);
  // The sample kernel has already awaited the input.
  const RaggedRow row = ragged_row_at(call.problem, offsets_in_batch(call, task.row));
  const RowReader<F> reader(call, row);
  const bool has_work = takes_pivots(call, row) && task.part < reader.parts();
  Scanner<F> scanner(reader, task.part);
  if (has_work) scanner.load();
  await_earlier_kernels();
  admit_later_kernels();
  if (!has_work) return;

  const auto pivots = median_pivots(scratch.samples(), call.plan.bracket.samples);
  if (task.part == 0 && threadIdx.x == 0) scratch.medians() = pivots;
  Buffer<typename F::Candidate>::resize(0);
  u32 above = 0;
  collect_within(call, scanner, scratch.list(), &scratch.state().found, pivots.floor, pivots.ceiling, above);
  above = block_sum(above);
  if (threadIdx.x == 0) atomicAdd(&scratch.state().above, u64(above));
}

// A range of all that the scan may have listed, which includes some ties of the floor that lie below it.
template <class F>
PYTOPK_DEVICE Range<typename F::Candidate> listed_range(Pivots<typename F::Candidate> pivots) {
  using Candidate = typename F::Candidate;
  constexpr int kPositionBits = F::kCandidateBits - F::kItemBits;
  const Candidate low = pivots.floor >> kPositionBits << kPositionBits, extent = pivots.ceiling - low;
  const u64 high_word = u128(extent) >> 64;
  return {low, high_word ? 64 + bit_width(high_word) : bit_width(u64(extent))};
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) finish_brackets(const __grid_constant__ Call call) {
  const Assignment task(call);
  const BracketScratch<typename F::Candidate> scratch(call, task.row);
  const RaggedRow row = await_row(call, task.row);
  admit_later_kernels();
  typename F::Candidate kth = 0;
  if (row.k > 0) {
    KthSource<F> source = KthSource<F>::of_row(call, row);
    if (takes_pivots(call, row)) {
      const i64 found = scratch.state().found, rank = row.k - scratch.state().above;
      const auto range = listed_range<F>(scratch.medians());
      if (rank > 0 && rank <= found && found <= call.plan.list_capacity) {
        source.list = scratch.list(), source.count = found, source.k = rank, source.range = range;
      } else if (source.count <= call.plan.bracket.lone_count && task.part == 0) {
        count_fallback(call, &FallbackCounts::rescans);
      }
    }
    if (source.count > call.plan.bracket.lone_count)
      ShortenList<F>::run(source, scratch.state(), scratch.shortlist());
    if (task.part == 0) kth = kth_in_block(source);
  }
  if (task.part == 0 && threadIdx.x == 0) write_kth<F>(call, row, kth);
}

template <int kSlots>
Kernel team_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel {
    if constexpr (decltype(chosen)::kHuge) {
      return nullptr;
    } else {
      return bracket_in_team<AnyLayout<decltype(chosen)>, kSlots>;
    }
  });
}

Kernel block_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel {
    if constexpr (decltype(chosen)::kHuge) {
      return nullptr;
    } else {
      return bracket_in_block<decltype(chosen)>;
    }
  });
}

Kernel sample_kernel(FormatId format) {
  return for_format(format,
                    [](auto chosen) -> Kernel { return sample_brackets<AnyLayout<decltype(chosen)>>; });
}

Kernel filter_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel { return filter_brackets<decltype(chosen)>; });
}

Kernel finish_kernel(FormatId format) {
  return for_format(format,
                    [](auto chosen) -> Kernel { return finish_brackets<AnyLayout<decltype(chosen)>>; });
}

void enqueue(Launcher& launcher) {
  const Plan& plan = launcher.plan;
  const FormatId format = launcher.format();
  switch (plan.bracket.scope) {
    case BracketScope::Team:
      return launcher.enqueue_teams(plan.network_size == kFewTeamSlots ? team_kernel<kFewTeamSlots>(format)
                                                                       : team_kernel<kManyTeamSlots>(format),
                                    0);
    case BracketScope::Block:
      return launcher.enqueue_rows(block_kernel(format), plan.split, plan.threads, plan.split);
    case BracketScope::Grid:
      launcher.enqueue_rows(sample_kernel(format), std::max(plan.bracket.samples, 1),
                            plan.bracket.sample_threads);
      if (plan.bracket.samples > 0) launcher.enqueue_rows(filter_kernel(format), plan.split, plan.threads);
      launcher.enqueue_rows(finish_kernel(format), plan.run_blocks, plan.run_threads);
  }
}

std::vector<Kernel> list(FormatId format) {
  return {team_kernel<kFewTeamSlots>(format),
          team_kernel<kManyTeamSlots>(format),
          block_kernel(format),
          sample_kernel(format),
          filter_kernel(format),
          finish_kernel(format)};
}

}  // namespace

KernelSet bracket_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
