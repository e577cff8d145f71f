// Writes a winning candidate to the outputs.
#pragma once

#include "cuda/row/reader.cuh"

namespace pytopk::cuda {

// kPacked is for a plan with packed_outputs, and leaves out all that those do not need.
template <class F, bool kPacked = false>
class RowWriter {
  using Stride = std::conditional_t<F::kDense, int, i64>;

 public:
  // Ranks count from `first_rank`.
  PYTOPK_DEVICE RowWriter(const Call& call, u32 row_in_batch, i64 first_rank = 0)
      : RowWriter(call, kPacked ? locate_by_strides(call, row_in_batch) : locate_in_batch(call, row_in_batch),
                  first_rank) {}

  PYTOPK_DEVICE RowWriter(const Call& call, const PlacedRow& row, i64 first_rank = 0)
      : call_(call),
        row_(row),
        value_stride_(kPacked ? sizeof(typename F::Bits) : pinned<Stride>(call.problem.axis.value_stride)),
        index_stride_(kPacked ? sizeof(i64) : pinned<Stride>(call.problem.axis.index_stride)) {
    row_.values = pinned(row_.values + first_rank * value_stride_);
    row_.indices = pinned(row_.indices + first_rank * index_stride_);
  }

  PYTOPK_DEVICE void operator()(int rank, typename F::Candidate candidate) const {
    const KeyRule& keys = call_.keys;
    const auto key = F::key_of(candidate);
    const auto position = F::position_of(call_, candidate);
    auto item = keys.decode(key);
    if (!keys.decodes(key)) {
      const u32 sign = kPacked ? 0 : u32(candidate) & call_.plan.sign_mask;
      if (sign == 0 || key == keys.nan_key<typename F::Word>()) {
        item = RowReader<F>(call_, row_).item(position);
      } else if (sign != F::sign_code(item)) {
        item = keys.negate(item);
      }
    }
    write(rank, item, position);
  }

  // Writes the item at position_of(rank), for every `step`-th rank from `first` up to k.
  template <class PositionOf>
  PYTOPK_DEVICE void write_each(int first, int step, int k, PositionOf position_of) const {
    const RowReader<F> reader(call_, row_);
    if (!kPacked) first += call_.plan.first_written_rank;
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

  // Fills every `step`-th slot from the `first` on.
  PYTOPK_DEVICE void pad(i64 first, i64 step) const {
#pragma unroll 1
    for (i64 rank = first; rank < call_.problem.k; rank += step) store(rank, call_.problem.padding, -1);
  }

 private:
  PYTOPK_DEVICE void write(int rank, typename F::Word item, typename F::Position position) const {
    if (kPacked) return store(rank, F::to_bits(item), position);
    store(rank, F::to_bits(item),
          row_.labels ? load_global<i64>(row_.labels + position) : row_.first_position + position);
  }

  template <class Rank>
  PYTOPK_DEVICE void store(Rank rank, typename F::Bits bits, i64 number) const {
    const Problem& problem = call_.problem;
    char* value = row_.values + i64(rank) * value_stride_;
    char* index = row_.indices + i64(rank) * index_stride_;
    if (!F::kDense && !call_.plan.addressing.plain_outputs) {
      store_bytes(value, bits, F::kItemBits / 8, problem.type.byte_swapped);
      store_bytes(index, number, problem.index_size, false);
      return;
    }
    store_global(value, bits);
    if (kPacked || has_long_indices_) {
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

// Calls `use` with the quickest writer of a row. `place` is passed to its constructor.
template <class F, class Use, class... Place>
PYTOPK_DEVICE void with_writer(const Call& call, Use use, const Place&... place) {
  if (F::kCommon && call.plan.packed_outputs) return use(RowWriter<F, true>(call, place...));
  use(RowWriter<F>(call, place...));
}

// For a row with fewer than k `winners`. Out of line, as few calls need it. The row's `blocks` share the
// work.
template <class F>
__device__ __noinline__ void pad_with_blocks(const Call& call, u32 row, i64 winners, i64 block, i64 blocks) {
  RowWriter<F>(call, row).pad(winners + block * blockDim.x + threadIdx.x, blocks * blockDim.x);
}

}  // namespace pytopk::cuda
