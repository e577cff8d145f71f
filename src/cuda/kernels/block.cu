// The Block strategy: one kernel samples, scans and ranks a row, in one block or one cluster of blocks.
#include "cuda/block/finish.cuh"
#include "cuda/block/threshold.cuh"

namespace pytopk::cuda {
namespace {

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) select_in_block(const __grid_constant__ Call call) {
  const PlacedRow row = locate_in_batch(call, row_index(call));
  if (is_ragged(call)) {
    if (!row.values) return;
    if (row.length < call.problem.k)
      pad_with_blocks<F>(call, row_index(call), row.length, part_index(call), call.plan.split);
    if (row.length == 0) return;
  }
  const RowReader<F> reader(call, row);
  const Sampling sampling = sampling_of(reader);
  Scanner<F> scanner(reader, part_index(call));
  await_earlier_kernels();

  // Each block of a cluster takes the same sample, which is quicker than sharing one.
  Sample<typename F::Candidate> sample{};
  if (int(threadIdx.x) < sampling.groups)
    sample = sample_run(reader, sampling, group_of_thread(sampling, threadIdx.x));
  scanner.load();
  const auto floor = load_floor(reader, row_index(call));
  const auto threshold = threshold_from(call.plan, sampling, sample, floor);
  const int needed = threshold <= floor ? 0 : reader.winners();
  scanner.add_edges(threshold);
  const bool full = scanner.run(threshold);
  admit_later_kernels();
  Cluster<typename F::Candidate> cluster(call);
  const int count = full ? 0 : cluster.share();
  if (full || count < needed || count > Buffer<typename F::Candidate>::capacity()) {
    return recover<F>(call, cluster, scanner.cursor, full, count);
  }
  if (count < reader.winners())
    pad_with_blocks<F>(call, row_index(call), count, part_index(call), call.plan.split);
  if (part_index(call) == 0) cluster.pull_all();
  finish<F, F::kCommon>(call, cluster, count);
}

Kernel block_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel {
    if constexpr (decltype(chosen)::kHuge) {
      return nullptr;
    } else {
      return select_in_block<decltype(chosen)>;
    }
  });
}

void enqueue(Launcher& launcher) {
  const Plan& plan = launcher.plan;
  launcher.enqueue_rows(block_kernel(launcher.format()), plan.split, plan.threads, plan.split);
}

std::vector<Kernel> list(FormatId format) { return {block_kernel(format)}; }

}  // namespace

KernelSet block_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
