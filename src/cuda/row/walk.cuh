// A thread's place in a Walk.
#pragma once

#include "cuda/row/place.cuh"
#include "cuda/warp/collectives.cuh"

namespace pytopk::cuda {

struct Walker {
  const Walk& walk;
  u32 row;  // may be past the batch's end
  u32 slice;

  PYTOPK_DEVICE explicit Walker(const Call& call) : walk(call.plan.transfer.walk) {
    const u32 thread = blockIdx.x * kTransferThreads + threadIdx.x, line = thread / walk.neighbours;
    row = line / walk.slices * walk.neighbours + thread % walk.neighbours;
    slice = line % walk.slices;
  }

  // A step takes `count` places, walk.interleave apart. The first step starts here.
  PYTOPK_DEVICE u32 first(int count) const {
    return (slice & -walk.interleave) * count + (slice & (walk.interleave - 1));
  }

  // From one step to the next.
  PYTOPK_DEVICE u32 stride(int count) const { return walk.slices * count; }
};

}  // namespace pytopk::cuda
