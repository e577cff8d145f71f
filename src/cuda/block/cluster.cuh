// The blocks of a cluster share one row. A lone block is a cluster of one, on any GPU.
#pragma once

#include "cuda/block/buffer.cuh"

namespace pytopk::cuda {

PYTOPK_DEVICE int part_index(const Call& call) { return blockIdx.x & (call.plan.split - 1); }
PYTOPK_DEVICE u32 row_index(const Call& call) { return blockIdx.x >> highest_bit(call.plan.split); }

// The candidates of a row's blocks, which the first block takes in.
template <class Candidate>
class Cluster {
  using Candidates = Buffer<Candidate>;

 public:
  PYTOPK_DEVICE explicit Cluster(const Call& call) : blocks_(call.plan.split) {}

  // Returns their number. From here to `release`, other blocks may read this one's buffer.
  PYTOPK_DEVICE int share() {
    if (blocks_ == 1) return Candidates::size();
    if (threadIdx.x == 0) shared_header().message = Candidates::size();  // stays put while the buffer changes
    cluster_arrive();
    cluster_wait();
    size_ = lane_index() < blocks_ ? *in_cluster_block(&shared_header().message, lane_index()) : 0;
    return warp_sum(size_);
  }

  PYTOPK_DEVICE void release() const {
    if (blocks_ > 1) cluster_arrive();
  }

  // A block must not refill its buffer or exit before this.
  PYTOPK_DEVICE void await_release() const {
    if (blocks_ > 1) cluster_wait();
  }

  // For candidates that fit the buffer. The warps are dealt to the other blocks.
  PYTOPK_DEVICE void pull_all() const {
    if (blocks_ == 1) return;
    const int teams = lesser_of(blocks_ == 2 ? 1 : blocks_, block_warps()), warp = uniform_warp_index();
    const int first = (warp >> highest_bit(teams)) * kWarpSize + lane_index();
    const u32 start = warp_inclusive_sum(size_) - size_;
    for (int block = 1 + (warp & (teams - 1)); block < blocks_; block += teams) {
      const Candidate* source = in_cluster_block(Candidates::items(), block);
      copy_candidates(Candidates::items() + from_lane(start, block), first, blockDim.x >> highest_bit(teams),
                      from_lane(size_, block), [&](int number) { return source[number]; });
    }
    __syncthreads();
  }

  // For any number. Returns how many the buffer then holds.
  PYTOPK_DEVICE int pull_best(const Call& call) const {
    int size = blocks_ == 1 ? Candidates::size() : from_lane(size_, 0);
    for (int block = 1; block < blocks_; ++block) {
      const Candidate* source = in_cluster_block(Candidates::items(), block);
      size =
          Candidates::absorb(call, size, from_lane(size_, block), [&](int number) { return source[number]; });
    }
    return size;
  }

 private:
  int blocks_;
  u32 size_ = 0;  // in lane b, that of block b
};

}  // namespace pytopk::cuda
