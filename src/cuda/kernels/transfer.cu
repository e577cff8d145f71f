// The Transfer strategy: the operations that only move data, by positions or an order that are already known.
#include "common/merge.h"
#include "cuda/block/tile.cuh"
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
  Marker<F>(call, walker, offsets).run();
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
    const i64 label = position < u64(row.length)
                          ? load_integer(item_address(problem, row.items, position), problem.type)
                          : -1;
    if (!type.byte_swapped && (reinterpret_cast<u64>(value) & (type.size - 1)) == 0)
      return store_aligned(value, label, type.size);
    store_bytes(value, label, type.size, type.byte_swapped);
  });
}

// Calls visit(offset in the result, bits) for each of the thread's slots whose index is in range.
template <class Bits, class Visit>
PYTOPK_DEVICE void for_each_landing(const Call& call, Visit visit) {
  const Problem& problem = call.problem;
  for_each_slot(call, problem.integer_type, [&](const Row& row, const char* value, u64 position) {
    const Bits bits = load_bits(value, sizeof(Bits), false);
    if (position < u64(row.length))
      visit(row.items - problem.input + position * problem.axis.input_stride, bits);
  });
}

template <class Bits>
__global__ void __launch_bounds__(kTransferThreads) fill_buckets(const __grid_constant__ Call call) {
  for_each_landing<Bits>(call, [&](u64 offset, Bits bits) { Buckets<Bits>(call).add(offset, bits); });
}

// Into a result that holds zeros; or into the tiles whose buckets overflowed.
template <class Bits>
__global__ void __launch_bounds__(kTransferThreads) scatter_values(const __grid_constant__ Call call) {
  const Buckets<Bits> buckets(call);
  const bool has_buckets = call.plan.transfer.tiling.bucket_capacity > 0;
  await_earlier_kernels();
  if (has_buckets && !buckets.any_overflows()) return;
  for_each_landing<Bits>(call, [&](u64 offset, Bits bits) {
    if (!has_buckets || buckets.overflows(offset))
      store_global(const_cast<char*>(call.problem.input) + offset, bits);
  });
}

template <class Bits>
__global__ void __launch_bounds__(kMaxThreads) scatter_by_tile(const __grid_constant__ Call call) {
  const Tile<Bits> tile(call);
  tile.clear();
  await_earlier_kernels();
  admit_later_kernels();
  __syncthreads();
  if (call.plan.transfer.tiling.bucket_capacity > 0) {
    tile.scatter(Buckets<Bits>(call));
  } else if (call.problem.k > 0) {
    call.problem.integer_type.size == 8 ? tile.template scatter<i64>() : tile.template scatter<int>();
  }
  __syncthreads();
  tile.write();
}

template <class Bits>
__global__ void __launch_bounds__(kTransferThreads, 4) merge_lists(const __grid_constant__ Call call) {
  const Walker walker(call);
  const MergedRow<Bits> row(call.problem, call.keys, call.first_row + walker.row);
  const int ranks = call.plan.transfer.merged_ranks;
  await_earlier_kernels();
  admit_later_kernels();
  if (walker.row >= call.batch_rows) return;
#pragma unroll 1
  for (i64 begin = walker.first(ranks); begin < call.problem.k; begin += walker.stride(ranks))
    row.write(begin, lesser_of(begin + ranks, call.problem.k));
}

Kernel merge_kernel(FormatId format) {
  return for_format(format,
                    [](auto chosen) -> Kernel { return merge_lists<typename decltype(chosen)::Bits>; });
}

enum class ScatterStep { Buckets, Tiles, Values };

Kernel scatter_kernel(FormatId format, ScatterStep step) {
  return for_format(format, [&](auto chosen) -> Kernel {
    using Bits = typename decltype(chosen)::Bits;
    return step == ScatterStep::Buckets ? fill_buckets<Bits>
           : step == ScatterStep::Tiles ? scatter_by_tile<Bits>
                                        : scatter_values<Bits>;
  });
}

Kernel mark_kernel(FormatId format) {
  return for_format(format, [](auto chosen) -> Kernel { return mark_rows<decltype(chosen)>; });
}

void enqueue_walk(Launcher& launcher, Kernel kernel) {
  const Walk& walk = launcher.plan.transfer.walk;
  const i64 threads = divide_up(launcher.call.batch_rows, walk.neighbours) * walk.neighbours * walk.slices;
  launcher.enqueue(kernel, divide_up(threads, kTransferThreads), kTransferThreads, 0);
}

void enqueue_scatter(Launcher& launcher) {
  const Call& call = launcher.call;
  const Tiling& tiling = call.plan.transfer.tiling;
  auto kernel = [&](ScatterStep step) { return scatter_kernel(launcher.format(), step); };
  if (tiling.bucket_capacity > 0) {
    launcher.zero(call.scratch, buckets_offset(tiling.tiles));
    enqueue_walk(launcher, kernel(ScatterStep::Buckets));
  }
  if (tiling.bytes > 0) {
    launcher.enqueue(kernel(ScatterStep::Tiles), tiling.tiles, call.plan.threads, tiling.bytes);
  } else if (call.first_row == 0) {
    launcher.zero(const_cast<char*>(call.problem.input), call.plan.transfer.result_bytes);
  }
  if (tiling.bytes == 0 || tiling.bucket_capacity > 0) enqueue_walk(launcher, kernel(ScatterStep::Values));
}

void enqueue(Launcher& launcher) {
  const Operation operation = launcher.call.problem.operation;
  if (operation == Operation::Mark) return enqueue_walk(launcher, mark_kernel(launcher.format()));
  if (operation == Operation::Gather) return enqueue_walk(launcher, gather_labels);
  if (operation == Operation::Merge) return enqueue_walk(launcher, merge_kernel(launcher.format()));
  if (launcher.plan.transfer.result_bytes > 0) enqueue_scatter(launcher);
}

std::vector<Kernel> list(FormatId format) {
  return {mark_kernel(format),
          gather_labels,
          merge_kernel(format),
          scatter_kernel(format, ScatterStep::Buckets),
          scatter_kernel(format, ScatterStep::Tiles),
          scatter_kernel(format, ScatterStep::Values)};
}

}  // namespace

KernelSet transfer_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
