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
  store_padding(call.problem, row, 0);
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

// Finishes a row from the buffer's `count` candidates or, if there are none, from the row itself. Out of line
// and last, so that the scan keeps its registers.
template <class F>
__device__ __noinline__ void finish_in_block(const Call& call, int count, int rank) {
  if (count > 0) {
    const auto kth = rank_pair<typename F::Candidate>(count, rank, rank).floor;
    if (threadIdx.x == 0) RowWriter<F>(call, locate_by_strides(call, row_index(call)))(0, kth);
    return;
  }
  const RaggedRow row = await_row(call, row_index(call));
  const auto kth = row.k > 0 ? kth_in_block(KthSource<F>::of_row(call, row)) : 0;
  if (threadIdx.x == 0) write_kth<F>(call, row, kth);
}

// Brings the cluster's candidates to its first block, and returns their number and the k-th's rank among
// them; or none, if the pivots failed.
template <class Candidate>
PYTOPK_DEVICE int2 join_cluster(const Call& call, u32 k, u32 own_above, bool full) {
  constexpr u32 kOverflowed = ~0u;
  const bool is_first = part_index(call) == 0;
  u32 above = block_sum(own_above);
  if (full) above = kOverflowed;
  u64* tally = shared_header().partials.lowest;
  if (threadIdx.x == 0) *tally = above;
  Cluster<Candidate> cluster(call);
  const int count = cluster.share();
  if (call.plan.split > 1 && is_first) {
    const u32 other = lane_index() < call.plan.split ? *in_cluster_block(tally, lane_index()) : 0;
    above = warp_any(other == kOverflowed) ? kOverflowed : warp_sum(other);
  }
  const bool is_bracketed = above < k && k - above <= count && count <= Buffer<Candidate>::capacity();
  if (is_first && is_bracketed) cluster.pull_all();
  cluster.release();
  cluster.await_release();
  __syncthreads();
  if (is_first && !is_bracketed) count_fallback(call, &FallbackCounts::rescans);
  return {is_bracketed ? count : 0, int(k - above)};
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) bracket_in_block(const __grid_constant__ Call call) {
  using Candidate = typename F::Candidate;
  const RaggedRow row = await_row(call, row_index(call));
  const u32 k = row.k, capacity = Buffer<Candidate>::capacity();
  int2 listed{};
  if (row.length > capacity && k > 0) {
    // Each block of a cluster takes the same sample, which is quicker than sharing one.
    const RowReader<F> reader(call, row);
    const PivotRanks ranks = choose_ranks(call.plan.bracket, reader.length(), k, capacity);
    const bool cuts = suits_cut<Candidate>(ranks);
    Pivots<Candidate> pivots{0, Pivots<Candidate>::kNoCeiling};
    if (cuts) {
      draw_sample(reader, ranks, 0,
                  [&](int, Candidate item) { pivots.floor = greater_of(pivots.floor, item); });
    } else {
      pivots = sample_pivots(reader, ranks);
    }
    Scanner<F> scanner(reader, part_index(call));
    scanner.load();
    if (cuts) pivots.floor = find_cut(pivots.floor, sampling_threads<Candidate>(ranks), ranks.floor);
    pivots = with_fault(call.plan, pivots);

    Buffer<Candidate>::resize(0);
    u32 above = 0;
    scanner.add_edges(pivots.floor, pivots.ceiling, above);
    const bool full = scanner.run(pivots.floor, pivots.ceiling, above);
    listed = join_cluster<Candidate>(call, k, above, full);
  }
  admit_later_kernels();
  if (part_index(call) == 0) finish_in_block<AnyLayout<F>>(call, listed.x, listed.y);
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
  zero_state(call, task, scratch.state());
  if (!takes_pivots(call, row)) return;
  const BracketPlan& plan = call.plan.bracket;
  const PivotRanks ranks = plan.ranks_in(plan.most_sample, row.length, row.k, 2 * call.plan.list_capacity);
  const auto pivots = with_fault(call.plan, sample_pivots<F>({call, row}, ranks, task.part));
  if (threadIdx.x == 0) scratch.samples()[task.part] = pivots;
}

// The blocks take a row's parts in turn. In sorted or tied data, all that is listed lies in a few neighbours.
template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) filter_brackets(const __grid_constant__ Call call) {
  const Assignment task(call);
  const BracketScratch<typename F::Candidate> scratch(call, task.row);
  // The sample kernel has already awaited the input.
  const RaggedRow row = ragged_row_at(call.problem, offsets_in_batch(call, task.row));
  const RowReader<F> reader(call, row);
  const u32 parts = takes_pivots(call, row) ? reader.parts() : 0;
  await_earlier_kernels();
  admit_later_kernels();
  if (task.part >= parts) return;

  const auto pivots = median_pivots(scratch.samples(), call.plan.bracket.samples);
  if (task.part == 0 && threadIdx.x == 0) scratch.medians() = pivots;
  Buffer<typename F::Candidate>::resize(0);
  u64* found = &scratch.state().found;
  u32 above = 0;
  for (u32 part = task.part; part < parts; part += call.blocks_per_row) {
    Scanner<F> scanner(reader, part);
    scanner.load();
    if (!scan_and_drain(call, scanner, scratch.list(), found, pivots.floor, pivots.ceiling, above)) return;
  }
  above = block_sum(above);
  if (threadIdx.x == 0) atomicAdd(&scratch.state().above, u64(above));
  drain(call, scratch.list(), found);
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

Kernel team_kernel(FormatId format, int slots) {
  return for_format(format, [&](auto chosen) -> Kernel {
    using F = AnyLayout<decltype(chosen)>;
    if constexpr (F::kHuge) {
      return nullptr;
    } else {
      return slots == 8    ? bracket_in_team<F, 8>
             : slots == 16 ? bracket_in_team<F, 16>
                           : bracket_in_team<F, 32>;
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
      return launcher.enqueue_teams(team_kernel(format, plan.network_size), 0);
    case BracketScope::Block:
      return launcher.enqueue_rows(block_kernel(format), plan.split, plan.threads, plan.split);
    case BracketScope::Grid:
      launcher.enqueue_rows(sample_kernel(format), std::max(plan.bracket.samples, 1),
                            plan.bracket.sample_threads);
      if (plan.bracket.samples > 0)
        launcher.enqueue_rows(filter_kernel(format), plan.bracket.filter_blocks, plan.threads);
      launcher.enqueue_rows(finish_kernel(format), plan.run_blocks, plan.run_threads);
  }
}

std::vector<Kernel> list(FormatId format) {
  return {team_kernel(format, 8), team_kernel(format, 16), team_kernel(format, 32), block_kernel(format),
          sample_kernel(format),  filter_kernel(format),   finish_kernel(format)};
}

}  // namespace

KernelSet bracket_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
