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
      : call_(call),
        row_(locate_in_batch(call, row_in_batch)),
        value_stride_(pinned<Stride>(call.problem.axis.value_stride)),
        index_stride_(pinned<Stride>(call.problem.axis.index_stride)) {
    row_.values = pinned(row_.values + first_rank * call.problem.axis.value_stride);
    row_.indices = pinned(row_.indices + first_rank * call.problem.axis.index_stride);
  }

  PYTOPK_DEVICE void operator()(int rank, typename F::Candidate candidate) const {
    const auto key = F::key_of(candidate);
    const auto position = F::position_of(call_, candidate);
    auto item = call_.keys.decode(key);
    if (!call_.keys.decodes(key)) item = RowReader<F>(call_, row_).item(position);
    write(rank, item, position);
  }

  // Writes the item at position_of(rank), for every `step`-th rank from `first` on.
  template <class PositionOf>
  PYTOPK_DEVICE void write_each(int first, int step, PositionOf position_of) const {
    const RowReader<F> reader(call_, row_);
    const int k = call_.problem.k;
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

 private:
  PYTOPK_DEVICE void write(int rank, typename F::Word item, typename F::Position position) const {
    const Problem& problem = call_.problem;
    char* value = row_.values + i64(rank) * value_stride_;
    char* index = row_.indices + i64(rank) * index_stride_;
    if (!F::kDense && !call_.plan.addressing.plain_outputs) {
      store_bytes(value, F::to_bits(item), F::kItemBits / 8, problem.type.byte_swapped);
      store_bytes(index, position, problem.index_size, false);
      return;
    }
    store_global(value, F::to_bits(item));
    if (has_long_indices_) {
      store_global(index, u64(position));
    } else {
      store_global(index, u32(position));
    }
  }

  const Call& call_;
  Row row_;
  Stride value_stride_, index_stride_;
  u32 has_long_indices_ = pinned<u32>(call_.problem.index_size / sizeof(u64));
};

}  // namespace pytopk::cuda
