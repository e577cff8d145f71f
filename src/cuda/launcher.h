// How a strategy enqueues its kernels. Each file in kernels/ defines one KernelSet.
#pragma once

#include <vector>

#include "cuda/call.h"

namespace pytopk::cuda {

// Enqueues the work of one batch of rows. After an error it enqueues nothing more.
class Launcher {
 public:
  Call& call;  // copied at each launch, so it may change between them
  const Plan& plan;

  Launcher(Call& call, void* stream) : call(call), plan(call.plan), stream_(stream) {}

  FormatId format() const {
    return {call.problem.type.size, plan.huge, plan.addressing.access == Access::Dense};
  }

  // A cudaError_t.
  int error() const { return error_; }

  void enqueue(Kernel kernel, i64 blocks, int threads, int shared_bytes, int cluster_blocks = 1);
  // Enqueues all of another call's plan.
  void enqueue_plan(Call& other);
  void zero(void* address, std::size_t bytes);

  // For the kernels that have a buffer of candidates.
  void enqueue_rows(Kernel kernel, int blocks_per_row, int threads, int cluster_blocks = 1) {
    call.blocks_per_row = blocks_per_row;
    enqueue(kernel, i64(call.batch_rows) * blocks_per_row, threads, buffer_shared_bytes(threads),
            cluster_blocks);
  }

  // For the kernels that give each row a team of lanes.
  void enqueue_teams(Kernel kernel, int shared_bytes_per_team) {
    const int teams = plan.threads / plan.split;
    enqueue(kernel, divide_up(call.batch_rows, teams), plan.threads, teams * shared_bytes_per_team);
  }

  // To teams, only rows of whole vectors are dense.
  FormatId team_format() const { return {call.problem.type.size, false, plan.addressing.whole_vectors}; }

 private:
  void* const stream_;
  int error_ = 0;
};

struct KernelSet {
  void (*enqueue)(Launcher&);
  std::vector<Kernel> (*list)(FormatId);  // all that `enqueue` may launch for a format; nulls are skipped
};

KernelSet lanes_kernels();
KernelSet warp_kernels();
KernelSet block_kernels();
KernelSet columns_kernels();
KernelSet grid_kernels();
KernelSet sort_kernels();
KernelSet bracket_kernels();
KernelSet transfer_kernels();
KernelSet ragged_kernels();

}  // namespace pytopk::cuda
