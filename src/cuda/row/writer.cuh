// Writes a winning candidate to the outputs.
#pragma once

#include "cuda/row/reader.cuh"

namespace pytopk::cuda {

template <class F>
class RowWriter {
  using Stride = std::conditional_t<F::kDense, int, i64>;

 public:
  // Ranks count from `first_rank`.
  PYTOPK_DEVICE RowWriter(const Call& call, u32 row_in_batch, i64 first_rank = 0)
      : RowWriter(call, locate_in_batch(call, row_in_batch), first_rank) {}

  PYTOPK_DEVICE RowWriter(const Call& call, const PlacedRow& row, i64 first_rank = 0)
      : call_(call),
        row_(row),
        value_stride_(pinned<Stride>(call.problem.axis.value_stride)),
        index_stride_(pinned<Stride>(call.problem.axis.index_stride)) {
    row_.values = pinned(row_.values + first_rank * call.problem.axis.value_stride);
    row_.indices = pinned(row_.indices + first_rank * call.problem.axis.index_stride);
  }

  PYTOPK_DEVICE void operator()(int rank, typename F::Candidate candidate) const {
    if (rank < call_.plan.first_written_rank) return;
    const auto key = F::key_of(candidate);
    const auto position = F::position_of(call_, candidate);
    auto item = call_.keys.decode(key);
    if (!call_.keys.decodes(key)) item = RowReader<F>(call_, row_).item(position);
    write(rank, item, position);
  }

  // Writes the item at position_of(rank), for every `step`-th rank from `first` up to k.
  template <class PositionOf>
  PYTOPK_DEVICE void write_each(int first, int step, int k, PositionOf position_of) const {
    const RowReader<F> reader(call_, row_);
    first += call_.plan.first_written_rank;
#pragma unroll 1
    for (int rank = first; rank < k; rank += 2 * step) {
      // Two at a time, so that their loads overlap.
      const int next = rank + step < k ? rank + step : rank;
      const u32 position = position_of(rank), next_position = position_of(next);
      const auto item = reader.item(position), next_item = reader.item(next_position);
      write(rank, item, position);
      if (next != rank) write(next, next_item, next_position);
    }
  }

  // Fills every `step`-th of the slots that the row is too short for, from the `first` on.
  PYTOPK_DEVICE void pad(i64 first, i64 step) const {
#pragma unroll 1
    for (i64 rank = row_.length + first; rank < call_.problem.k; rank += step)
      store(rank, call_.problem.padding, -1);
  }

 private:
  PYTOPK_DEVICE void write(int rank, typename F::Word item, typename F::Position position) const {
    store(rank, F::to_bits(item),
          row_.labels ? load_global<i64>(row_.labels + position) : row_.first_position + position);
  }

  PYTOPK_DEVICE void store(i64 rank, typename F::Bits bits, i64 number) const {
    const Problem& problem = call_.problem;
    char* value = row_.values + rank * value_stride_;
    char* index = row_.indices + rank * index_stride_;
    if (!F::kDense && !call_.plan.addressing.plain_outputs) {
      store_bytes(value, bits, F::kItemBits / 8, problem.type.byte_swapped);
      store_bytes(index, number, problem.index_size, false);
      return;
    }
    store_global(value, bits);
    if (has_long_indices_) {
      store_global(index, number);
    } else {
      store_global(index, u32(number));
    }
  }

  const Call& call_;
  PlacedRow row_;
  Stride value_stride_, index_stride_;
  u32 has_long_indices_ = pinned<u32>(call_.problem.index_size / sizeof(u64));
};

// Out of line, like all that only ragged rows need. The row's `blocks` share the work.
template <class F>
__device__ __noinline__ void pad_with_blocks(const Call& call, u32 row, i64 block, i64 blocks) {
  RowWriter<F>(call, row).pad(block * blockDim.x + threadIdx.x, blocks * blockDim.x);
}

}  // namespace pytopk::cuda
