#include <cuda_runtime.h>

#include <algorithm>

#include "common/row.h"
#include "cuda/launch.h"
#include "cuda/launcher.h"

namespace pytopk::cuda {
namespace {

// In the order of Strategy. Radix starts at Grid's last step.
constexpr KernelSet (*kKernelSets[])() = {nullptr,         lanes_kernels,    warp_kernels,  block_kernels,
                                          columns_kernels, grid_kernels,     sort_kernels,  sort_kernels,
                                          bracket_kernels, transfer_kernels, ragged_kernels};

// Spares the kernels the offset of a batch's first row.
void start_at_row(Problem& moved, const Problem& problem, i64 number) {
  const Offsets offsets = cell_offsets(problem, number);
  const Row first = row_at(problem, offsets);
  moved.input = first.items, moved.values = first.values, moved.indices = first.indices;
  moved.lengths.address = problem.lengths.address + offsets.length;
  moved.ks.address = problem.ks.address + offsets.k;
}

}  // namespace

void Launcher::enqueue(Kernel kernel, i64 blocks, int threads, int shared_bytes, int cluster_blocks) {
  if (error_) return;
  cudaLaunchAttribute attributes[2];
  cudaLaunchConfig_t config{dim3(blocks),          dim3(threads), std::size_t(shared_bytes),
                            cudaStream_t(stream_), attributes,    0};
  if (plan.chained) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (cluster_blocks > 1) {
    attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[config.numAttrs++].val.clusterDim = {unsigned(cluster_blocks), 1, 1};
  }
  void* arguments[] = {&call};
  error_ = cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), arguments);
}

void Launcher::enqueue_plan(Call& other) {
  if (error_) return;
  Launcher launcher(other, stream_);
  kKernelSets[int(other.plan.strategy)]().enqueue(launcher);
  error_ = launcher.error_;
}

void Launcher::zero(void* address, std::size_t bytes) {
  if (!error_) error_ = cudaMemsetAsync(address, 0, bytes, cudaStream_t(stream_));
}

int prepare_device(DeviceFacts* facts) {
  int device = 0;
  cudaFuncAttributes compiled{};
  cudaError_t error = cudaGetDevice(&device);
  auto query = [&](int* value, cudaDeviceAttr attribute) {
    if (!error) error = cudaDeviceGetAttribute(value, attribute, device);
  };
  query(&facts->multiprocessors, cudaDevAttrMultiProcessorCount);
  query(&facts->shared_bytes_per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin);

  // Loading a kernel may wait for the GPU, so all are loaded now and no later call has to.
  auto load = [&](Kernel kernel) {
    const void* function = reinterpret_cast<const void*>(kernel);
    if (!error && kernel) error = cudaFuncGetAttributes(&compiled, function);
    if (error || !kernel) return;
    error = cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 facts->shared_bytes_per_block - compiled.sharedSizeBytes);
  };
  for (const int item_size : {1, 2, 4, 8}) {
    for (int variant = 0; variant < 4; ++variant) {
      const FormatId format{item_size, variant >= 2, variant % 2 == 1};
      for (const auto set : kKernelSets) {
        if (!set) continue;
        for (const Kernel kernel : set().list(format)) load(kernel);
      }
    }
  }
  facts->architecture = compiled.ptxVersion;
  return error;
}

int launch(const Problem& problem, const Plan& plan, void* scratch, void* stream) {
  Call call;
  call.keys = KeyRule(problem.type, problem.ordering);
  call.packing = Packing(call.keys, problem.type);
  call.scratch = static_cast<char*>(scratch);
  call.plan = plan;
  call.problem = problem;
  if (problem.rank == 0) call.problem.dims[0] = {};
  for (call.first_row = 0; call.first_row < problem.rows; call.first_row += plan.batch_rows) {
    call.batch_rows = std::min(plan.batch_rows, problem.rows - call.first_row);
    if (problem.rank == 1) start_at_row(call.problem, problem, call.first_row);
    Launcher launcher(call, stream);
    launcher.enqueue_plan(call);
    if (launcher.error()) return launcher.error();
  }
  return cudaSuccess;
}

}  // namespace pytopk::cuda
