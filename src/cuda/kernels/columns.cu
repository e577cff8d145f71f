// The Columns strategy, for an inner axis: neighbours in memory belong to different rows. Lanes run across
// those rows, so that loads coalesce with no transposed copy. One kernel samples, one filters each row into a
// list in scratch, and one ranks the lists. A row whose list came out short or overfull is scanned by itself.
#include "cuda/block/finish.cuh"
#include "cuda/block/threshold.cuh"
#include "cuda/row/scratch.cuh"

namespace pytopk::cuda {
namespace {

// A block serves up to 32 rows. First a warp is a group, with its lanes dealt to the rows; then a warp is a
// row.
template <class F>
__global__ void __launch_bounds__(kColumnGroups* kWarpSize)
    sample_columns(const __grid_constant__ Call call) {
  using Candidate = typename F::Candidate;
  constexpr int kInFlight = 8;
  const Sampling& sampling = call.plan.sampling;
  const int rows = call.plan.sampled_rows, lanes = kWarpSize / rows;
  const u32 first_row = blockIdx.x * rows;
  const int warp = uniform_warp_index();
  const RowReader<F> reader(
      call, locate_by_strides(call, lesser_of(first_row + lane_index() / lanes, call.batch_rows - 1)));
  await_earlier_kernels();
  admit_later_kernels();

  Candidate best = 0;
  for (int run = lane_index() % lanes; run < sampling.runs_per_group; run += kInFlight * lanes) {
    Candidate batch[kInFlight];
    reader.load_candidates(batch, [&](int i) {
      return sampling.draw<u32>(lesser_of(run + i * lanes, sampling.runs_per_group - 1) * kColumnGroups +
                                warp);
    });
#pragma unroll
    for (const Candidate candidate : batch) best = greater_of(best, candidate);
  }
  auto* bests = reinterpret_cast<Candidate*>(shared_memory());
  bests[warp * kColumnSampleStride + lane_index()] = team_max(best, lanes);
  __syncthreads();

  if (warp >= rows || first_row + warp >= call.batch_rows) return;
  best = bests[lane_index() * kColumnSampleStride + warp * lanes];
  const u32 rough = rough_cut<u32>(best, sampling.rank);
  const Candidate threshold =
      bisect(best, sampling.rank, CutRange<Candidate>::between(rough, rough), warp_count);
  if (lane_index() != 0) return;
  const RowScratch<Candidate> scratch(call, first_row + warp);
  scratch.column_threshold() = with_fault(call.plan, threshold);
  scratch.found_in_column() = 0;
}

// Threads go through the array in the order of memory: neighbouring rows, then positions, then other rows.
template <class F>
__global__ void __launch_bounds__(kColumnThreads) filter_columns(const __grid_constant__ Call call) {
  constexpr int kSpan = kColumnInterleave * column_batch_items(sizeof(typename F::Bits));
  static_assert(kSpan == kColumnInterleave * Sieve<F>::kVectors * F::kVectorItems);
  const u32 neighbours = call.plan.neighbours, slices = call.plan.slices;
  const u32 thread = blockIdx.x * kColumnThreads + threadIdx.x, line = thread / neighbours;
  const u32 row = line / slices * neighbours + thread % neighbours;
  if (row >= call.batch_rows) return;
  const RowReader<F> reader(call, locate_by_strides(call, row));
  const RowScratch<typename F::Candidate> scratch(call, row);
  const int length = reader.length(), stride = slices / kColumnInterleave * kSpan;
  int first = line % slices / kColumnInterleave * kSpan + line % kColumnInterleave;
  uint4 vectors[Sieve<F>::kVectors];
  // The sample kernel has already awaited the input.
  reader.template load_spread<true>(vectors, first, kColumnInterleave);
  await_earlier_kernels();
  admit_later_kernels();

  const auto threshold = scratch.column_threshold();
  const Sieve<F> ties_pass = Sieve<F>::at_least(call.keys, F::key_of(threshold));
  const Sieve<F> ties_fail = Sieve<F>::above(call.keys, F::key_of(threshold));
  const int last_tie = lesser_of<u32>(F::position_of(call, threshold), length);
  for (; first < length; first += stride) {
    const bool may_tie = first <= last_tie;
    take_magnitudes<F>(call, vectors);
    u32 hits = Sieve<F>::choose(may_tie, ties_pass, ties_fail).hits(call, vectors);
    if (first + stride < length)
      reader.template load_spread<true>(vectors, first + stride, kColumnInterleave);
    auto position_of = [&](u32 bit) {
      return first + Sieve<F>::template offset_of<1>(bit) * kColumnInterleave;
    };
    // The sieve knows neither where the row ends, nor where the threshold's ties do.
    if (first + kSpan > (may_tie ? last_tie : length)) {
      for (u32 left = hits; left != 0; left ^= 1u << highest_bit(left)) {
        const int position = position_of(highest_bit(left));
        if (position >= length || reader.candidate(position) < threshold) hits ^= 1u << highest_bit(left);
      }
    }
    if (hits == 0) continue;
    const u32 slot = atomicAdd(&scratch.found_in_column(), __popc(hits));
    if (slot + __popc(hits) > call.plan.list_capacity) return;  // the row has failed
    for (auto* entry = scratch.column_list() + slot; hits != 0; hits ^= 1u << highest_bit(hits))
      *entry++ = reader.candidate(position_of(highest_bit(hits)));
  }
}

// Out of line and last, so that the common path keeps its registers.
template <class F>
__device__ __noinline__ void rank_long_list(const Call& call, const typename F::Candidate* list, int count) {
  using Candidate = typename F::Candidate;
  count = Buffer<Candidate>::absorb(call, 0, count, [&](int number) { return list[number]; });
  finish<F, false>(call, Cluster<Candidate>(call), count);
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) rank_columns(const __grid_constant__ Call call) {
  using Candidate = typename F::Candidate;
  const RowScratch<Candidate> scratch(call, blockIdx.x);
  const Cluster<Candidate> alone(call);
  await_earlier_kernels();
  admit_later_kernels();

  const i64 count = scratch.found_in_column();
  const Candidate* list = scratch.column_list();
  if (count < call.problem.k || count > call.plan.list_capacity) return recover<F>(call, alone, {}, false, 0);
  if (count > Buffer<Candidate>::capacity()) return rank_long_list<F>(call, list, count);
  copy_candidates(Buffer<Candidate>::items(), threadIdx.x, blockDim.x, count, [&](int i) { return list[i]; });
  __syncthreads();
  finish<F, true>(call, alone, count);
}

Kernel sample_columns_kernel(FormatId format) {
  return for_aligned_format<false>(format,
                                   [](auto chosen) -> Kernel { return sample_columns<decltype(chosen)>; });
}

Kernel filter_columns_kernel(FormatId format) {
  return for_aligned_format<false>(format,
                                   [](auto chosen) -> Kernel { return filter_columns<decltype(chosen)>; });
}

Kernel rank_columns_kernel(FormatId format) {
  return for_aligned_format<false>(format,
                                   [](auto chosen) -> Kernel { return rank_columns<decltype(chosen)>; });
}

void enqueue(Launcher& launcher) {
  const Plan& plan = launcher.plan;
  const u32 rows = launcher.call.batch_rows;
  const FormatId format{launcher.format().item_size, false, false};
  launcher.enqueue(sample_columns_kernel(format), divide_up(rows, plan.sampled_rows),
                   kColumnGroups * kWarpSize, kColumnGroups * kColumnSampleStride * plan.candidate_bytes);
  const i64 threads = divide_up(rows, plan.neighbours) * plan.neighbours * plan.slices;
  launcher.enqueue(filter_columns_kernel(format), divide_up(threads, kColumnThreads), kColumnThreads, 0);
  launcher.enqueue_rows(rank_columns_kernel(format), 1, plan.threads);
}

std::vector<Kernel> list(FormatId format) {
  return {sample_columns_kernel(format), filter_columns_kernel(format), rank_columns_kernel(format)};
}

}  // namespace

KernelSet columns_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
