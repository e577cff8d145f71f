// The Grid strategy's read: one kernel samples, and the next filters each row into a list in scratch.
// The kernels of sort.cu finish, and fall back to the radix select for a list that came out short or
// overfull.
#include "cuda/block/collect.cuh"
#include "cuda/block/threshold.cuh"
#include "cuda/row/scratch.cuh"

namespace pytopk::cuda {
namespace {

// Also zeroes the rows' states, which is all there is to do if the filter samples for itself.
template <class F>
__global__ void __launch_bounds__(kSampleThreads) sample_rows(const __grid_constant__ Call call) {
  using Candidate = typename F::Candidate;
  const Assignment task(call);
  const RowReader<F> reader(call, task.row);
  const RowScratch<Candidate> scratch(call, task.row);
  const u32 thread = task.part * kSampleThreads + threadIdx.x;
  await_earlier_kernels();
  admit_later_kernels();

  zero_state(call, task, scratch.state());
  const u32 teams = call.plan.sample_teams;
  if (teams == 0) return;
  const Sampling sampling = sampling_of(reader);
  if (sampling.groups == 0) return;
  const u32 width = lesser_of(sampling.runs_per_group, kWarpSize);
  const u32 team = thread >> highest_bit(width), member = thread & (width - 1);
  const u32 holder = team & (sampling.groups - 1);
  const Sample<Candidate> own =
      sample_run(reader, sampling, member * teams + team - holder + group_of_thread(sampling, holder));
  const Sample<Candidate> best{team_max(own.best, width), team_max(own.best_first, width)};
  if (member == 0) reinterpret_cast<Sample<Candidate>*>(scratch.samples())[team] = best;
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) filter_rows(const __grid_constant__ Call call) {
  using Candidate = typename F::Candidate;
  const Assignment task(call);
  const RowReader<F> reader(call, task.row);
  const RowScratch<Candidate> scratch(call, task.row);
  if (is_ragged(call) && (reader.length() <= call.plan.whole_length || task.part >= reader.parts())) return;
  const Sampling sampling = sampling_of(reader);
  const int groups = sampling.groups, teams = call.plan.sample_teams;
  const bool has_group = int(threadIdx.x) < groups;

  // The sample kernel has already awaited the input, so a block that samples for itself need not wait yet.
  Sample<Candidate> sample{};
  if (has_group && teams == 0) sample = sample_run(reader, sampling, group_of_thread(sampling, threadIdx.x));
  Scanner<F> scanner(reader, task.part);
  scanner.load();
  const Candidate floor = load_floor(reader, task.row);
  admit_later_kernels();
  if (teams > 0) await_earlier_kernels();
#pragma unroll 4
  for (int team = threadIdx.x; has_group && team < teams; team += groups) {
    sample.add(reinterpret_cast<const Sample<Candidate>*>(scratch.samples())[team]);
  }
  const Candidate threshold = threshold_from(call.plan, sampling, sample, floor);
  await_earlier_kernels();
  if (floor != 0 && threshold <= floor && task.part == 0 && threadIdx.x == 0) scratch.state().has_all = true;
  collect(call, scanner, threshold, scratch.list(), &scratch.state().found);
}

Kernel sample_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel { return sample_rows<decltype(chosen)>; });
}

Kernel filter_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel { return filter_rows<decltype(chosen)>; });
}

void enqueue(Launcher& launcher) {
  const Plan& plan = launcher.plan;
  Call& call = launcher.call;
  call.blocks_per_row =
      plan.sample_teams == 0 ? 1 : plan.sampling.groups * plan.sampling.runs_per_group / kSampleThreads;
  launcher.enqueue(sample_kernel(launcher.format()), i64(call.batch_rows) * call.blocks_per_row,
                   kSampleThreads, 0);
  launcher.enqueue_rows(filter_kernel(launcher.format()), plan.split, plan.threads);
  sort_kernels().enqueue(launcher);
}

std::vector<Kernel> list(FormatId format) { return {sample_kernel(format), filter_kernel(format)}; }

}  // namespace

KernelSet grid_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
