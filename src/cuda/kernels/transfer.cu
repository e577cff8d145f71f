// The Transfer strategy: the operations that only move data, by positions that are already known.
#include "cuda/row/mark.cuh"

namespace pytopk::cuda {
namespace {

template <class F>
__global__ void __launch_bounds__(kTransferThreads) mark_rows(const __grid_constant__ Call call) {
  const Walker walker(call);
  const Offsets offsets = offsets_in_batch(call, walker.row);
  await_earlier_kernels();
  admit_later_kernels();
  if (walker.row >= call.batch_rows) return;
  const Marker<F> marker(call, walker, offsets);
  if constexpr (F::kDense) {
    marker.mark_vectors();
  } else {
    marker.mark_items();
  }
}

// For an address that is aligned to the size.
PYTOPK_DEVICE void store_aligned(char* address, u64 bits, int size) {
  if (size == 4) {
    *reinterpret_cast<u32*>(address) = bits;
  } else if (size == 8) {
    *reinterpret_cast<u64*>(address) = bits;
  } else if (size == 2) {
    *reinterpret_cast<u16*>(address) = bits;
  } else {
    *address = bits;
  }
}

// Calls visit(row, value's address, position) for each of the thread's slots.
template <class Visit>
PYTOPK_DEVICE void for_each_slot(const Call& call, ItemType index_type, Visit visit) {
  const Problem& problem = call.problem;
  const Walker walker(call);
  const Row row = row_at(problem, offsets_in_batch(call, walker.row));
  await_earlier_kernels();
  admit_later_kernels();
  if (walker.row >= call.batch_rows) return;
#pragma unroll 1
  for (i64 slot = walker.first(1); slot < problem.k; slot += walker.stride(1)) {
    visit(row, row.values + slot * problem.axis.value_stride,
          u64(load_integer(row.indices + slot * problem.axis.index_stride, index_type)));
  }
}

__global__ void __launch_bounds__(kTransferThreads) gather_labels(const __grid_constant__ Call call) {
  const Problem& problem = call.problem;
  const ItemType type = problem.integer_type;
  for_each_slot(call, {Kind::Signed, problem.index_size}, [&](const Row& row, char* value, u64 position) {
    const i64 label =
        position < u64(row.length) ? load_integer(item_address(problem, row.items, position), problem.type) : -1;
    if (!type.byte_swapped && (reinterpret_cast<u64>(value) & (type.size - 1)) == 0)
      return store_aligned(value, label, type.size);
    store_bytes(value, label, type.size, type.byte_swapped);
  });
}

// Into a result that holds zeros.
__global__ void __launch_bounds__(kTransferThreads) scatter_values(const __grid_constant__ Call call) {
  const Problem& problem = call.problem;
  for_each_slot(call, problem.integer_type, [&](const Row& row, const char* value, u64 position) {
    const u64 bits = load_bits(value, problem.type.size, false);
    if (position >= u64(row.length)) return;
    store_aligned(const_cast<char*>(row.items) + position * problem.axis.input_stride, bits, problem.type.size);
  });
}

// Builds each tile of the result in shared memory, so that no sector is written twice, or read.
__global__ void __launch_bounds__(kMaxThreads) scatter_by_tile(const __grid_constant__ Call call) {
  const Problem& problem = call.problem;
  const TransferPlan& plan = call.plan.transfer;
  const i64 start = i64(blockIdx.x) * plan.tile_bytes;
  const u32 bytes = lesser_of<i64>(plan.tile_bytes, plan.result_bytes - start);
  const i64 first_slab = u64(start) / u64(plan.slab_bytes), last_slab = u64(start + bytes - 1) / u64(plan.slab_bytes);
  const u32 k = problem.k, slots = u32(last_slab - first_slab + 1) * plan.slab_rows * k;
  auto* tile = reinterpret_cast<uint4*>(shared_memory());
  for (u32 v = threadIdx.x; v * kVectorBytes < bytes; v += blockDim.x) tile[v] = {0, 0, 0, 0};
  await_earlier_kernels();
  admit_later_kernels();
  __syncthreads();

#pragma unroll 1
  for (u32 number = threadIdx.x; number < slots; number += blockDim.x) {
    const u32 line = number / plan.slab_rows, slab = line / k;
    const i64 row = (first_slab + slab) * plan.slab_rows + (number - line * plan.slab_rows);
    const Offsets offsets = cell_offsets(problem, row);
    const i64 slot = line - slab * k;
    const u64 position =
        load_integer(problem.indices + offsets.index + slot * problem.axis.index_stride, problem.integer_type);
    const u64 place = offsets.input + position * problem.axis.input_stride - start;
    if (position >= u64(problem.axis.extent) || place >= bytes) continue;
    const char* value = problem.values + offsets.value + slot * problem.axis.value_stride;
    store_aligned(shared_memory() + place, load_bits(value, problem.type.size, false), problem.type.size);
  }
  __syncthreads();

  char* target = const_cast<char*>(problem.input) + start;
  const u32 vectors = reinterpret_cast<u64>(target) % kVectorBytes == 0 ? bytes / kVectorBytes : 0;
#pragma unroll 4
  for (u32 v = threadIdx.x; v < vectors; v += blockDim.x) store_global(target + v * kVectorBytes, tile[v]);
#pragma unroll 1
  for (u32 i = vectors * kVectorBytes + threadIdx.x; i < bytes; i += blockDim.x) target[i] = shared_memory()[i];
}

Kernel mark_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel { return mark_rows<decltype(chosen)>; });
}

void enqueue_walk(Launcher& launcher, Kernel kernel) {
  const Walk& walk = launcher.plan.transfer.walk;
  const i64 threads = divide_up(launcher.call.batch_rows, walk.neighbours) * walk.neighbours * walk.slices;
  launcher.enqueue(kernel, divide_up(threads, kTransferThreads), kTransferThreads, 0);
}

void enqueue(Launcher& launcher) {
  const Problem& problem = launcher.call.problem;
  const TransferPlan& plan = launcher.plan.transfer;
  if (problem.operation == Operation::Mark) return enqueue_walk(launcher, mark_kernel(launcher.format()));
  if (problem.operation == Operation::Gather) return enqueue_walk(launcher, gather_labels);
  if (plan.result_bytes == 0) return;
  if (plan.tile_bytes > 0) {
    return launcher.enqueue(scatter_by_tile, divide_up(plan.result_bytes, plan.tile_bytes), launcher.plan.threads,
                            plan.tile_bytes);
  }
  if (launcher.call.first_row == 0) launcher.zero(const_cast<char*>(problem.input), plan.result_bytes);
  enqueue_walk(launcher, scatter_values);
}

std::vector<Kernel> list(FormatId format) {
  return {mark_kernel(format), gather_labels, scatter_values, scatter_by_tile};
}

}  // namespace

KernelSet transfer_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
