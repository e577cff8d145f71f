// A row's share of the scratch, and the blocks that work on it.
#pragma once

#include "cuda/row/format.cuh"

namespace pytopk::cuda {

// Which row of the batch a block serves, and as which of that row's blocks. The first blocks of all
// rows start first, since the later ones often have nothing to do.
struct Assignment {
  u32 part, row;

  PYTOPK_DEVICE explicit Assignment(const Call& call)
      : part(blockIdx.x < call.batch_rows ? 0 : blockIdx.x / call.batch_rows),
        row(blockIdx.x - part * call.batch_rows) {}
};

// The row's blocks share the work.
template <class State>
PYTOPK_DEVICE void zero_state(const Call& call, Assignment task, State& state) {
  const u32 step = call.blocks_per_row * blockDim.x;
  for (u32 i = task.part * blockDim.x + threadIdx.x; i < sizeof(State) / sizeof(uint4); i += step)
    reinterpret_cast<uint4*>(&state)[i] = {0, 0, 0, 0};
}

template <class Candidate>
struct RowScratch {
  const Call& call;
  const u32 row;

  PYTOPK_DEVICE RowScratch(const Call& call, u32 row) : call(call), row(row) {}

  PYTOPK_DEVICE RowState& state() const { return reinterpret_cast<RowState*>(call.scratch)[row]; }

  // In Columns, a row's sample is one threshold, and its state is one counter. That lies before the list,
  // since atomics on neighbouring words would wait for each other.
  PYTOPK_DEVICE Candidate& column_threshold() const { return section(call.plan.scratch.samples)[row]; }
  PYTOPK_DEVICE Candidate* column_list() const { return list() + row + 1; }
  PYTOPK_DEVICE u32& found_in_column() const { return *reinterpret_cast<u32*>(column_list() - 1); }

  // Two candidates for each team of the sample kernel.
  PYTOPK_DEVICE Candidate* samples() const {
    return section(call.plan.scratch.samples) + i64(row) * 2 * call.plan.sample_teams;
  }

  // Merge passes go back and forth between two lists.
  PYTOPK_DEVICE Candidate* list(int pass = 0) const {
    return section(call.plan.scratch.lists[pass % 2]) + row * call.plan.list_capacity;
  }

  PYTOPK_DEVICE bool sample_failed() const {
    const u64 least = state().has_all ? 0 : call.problem.k;
    return state().found < least || state().found > u64(call.plan.list_capacity);
  }

  // Where the sample failed, only once the list is refilled.
  PYTOPK_DEVICE i64 listed() const {
    return sample_failed() ? __ldcg(&state().refill.collected) : state().found;
  }

  // The candidates to sort.
  PYTOPK_DEVICE i64 count(i64 row_length) const {
    return row_length <= call.plan.whole_length ? row_length : listed();
  }

 private:
  PYTOPK_DEVICE Candidate* section(std::size_t offset) const {
    return reinterpret_cast<Candidate*>(call.scratch + offset);
  }
};

}  // namespace pytopk::cuda
