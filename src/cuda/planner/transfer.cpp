// Launch shapes of Mark, Gather and Scatter.
#include "cuda/planner/task.h"

namespace pytopk::cuda {
namespace {

constexpr i64 kMostSlices = 1 << 24;

// Whether an array's neighbours in memory belong to different rows.
bool runs_across(const Problem& problem, i64 Dim::* stride) {
  return problem.rank > 0 && !problem.dims_number_items &&
         std::abs(problem.dims[0].*stride) < std::abs(problem.axis.*stride);
}

// For rows of `steps` steps of one thread each.
void set_walk(const Task& task, Plan& plan, i64 neighbours, i64 interleave, i64 steps) {
  // Once the GPU is full several times over, more steps a thread spread the cost of finding its row.
  const i64 steps_per_thread = std::clamp<i64>(steps / task.filling_threads() / 4, 1, 4);
  interleave = std::min(interleave, power_above(steps));
  const i64 slices = std::min(divide_up(steps, steps_per_thread * interleave) * interleave, kMostSlices);
  task.set_batches(plan, kMaxBlocks / 2 / slices);
  plan.transfer.walk = {u32(std::min(neighbours, plan.batch_rows)), u32(slices), u32(interleave)};
}

// The mask and the k-th's positions have no say in how the input is read.
Addressing input_addressing(Problem problem) {
  problem.values = problem.indices = nullptr;
  problem.lengths = {};
  problem.axis.value_stride = problem.axis.index_stride = 0;
  for (int d = 0; d < problem.rank; ++d) problem.dims[d].value_stride = problem.dims[d].index_stride = 0;
  return addressing_of(problem);
}

void plan_mark(const Task& task, Plan& plan) {
  const Problem& problem = task.problem;
  plan.addressing = input_addressing(problem);
  if (plan.addressing.access == Access::Dense) {
    // The items at a row's ends go one by one.
    if (problem.axis.value_stride == 1 && (plan.addressing.whole_vectors || task.vectors >= 32)) {
      return set_walk(task, plan, 1, kWarpSize, divide_up(task.vectors, marked_vectors(task.item_size)));
    }
    plan.addressing.access = Access::Strided;
  }
  const i64 steps = divide_up(task.n, kMarkedItems);
  const bool writes_across = runs_across(problem, &Dim::value_stride);
  // Where the input and the mask run different ways, a warp goes some way along both.
  if (task.rows_interleave() != writes_across) return set_walk(task, plan, 8, kWarpSize, steps);
  set_walk(task, plan, writes_across ? problem.dims[0].extent : 1, kWarpSize, steps);
}

void plan_slots(const Task& task, Plan& plan) {
  const Problem& problem = task.problem;
  const i64 neighbours = runs_across(problem, &Dim::index_stride) ? problem.dims[0].extent : 1;
  set_walk(task, plan, neighbours, 1, std::max<i64>(problem.k, 1));
}

void plan_scatter(const Task& task, Plan& plan) {
  const Problem& problem = task.problem;
  TransferPlan& transfer = plan.transfer;
  const i64 slab_rows = std::max<i64>(problem.axis.input_stride / task.item_size, 1);
  transfer.result_bytes = task.rows * problem.axis.extent * task.item_size;
  transfer.slab_bytes = slab_rows * task.n * task.item_size;

  // Each tile looks at all the slots of the slabs that it touches.
  const double slots = double(slab_rows) * problem.k;
  const i64 filling = power_below(transfer.result_bytes / task.device.multiprocessors);
  const i64 tile = std::clamp<i64>(filling, 4096, slots > 2048 ? 65536 : 32768);
  const bool looks_at_few = slots <= 4096 || (transfer.slab_bytes <= 2 * tile && slots <= tile);
  if (!looks_at_few) {
    plan_slots(task, plan);
    ++plan.launches;
    return;
  }
  transfer.tile_bytes = tile;
  transfer.slab_rows = slab_rows;
  // A thread for each 128 bytes, or more to take the slots in one batch.
  const i64 wanted = std::max<i64>(tile / 128, filling <= tile ? power_above(slots * divide_up(tile, transfer.slab_bytes)) / 2 : 0);
  plan.threads = std::clamp<i64>(wanted, 128, kMaxThreads);
  plan.batch_rows = task.rows;
}

}  // namespace

Plan plan_transfer(const Task& task) {
  Plan plan = task.start(Strategy::Transfer);
  plan.threads = kTransferThreads;
  switch (task.problem.operation) {
    case Operation::Mark:
      plan_mark(task, plan);
      break;
    case Operation::Gather:
      plan_slots(task, plan);
      break;
    default:
      plan_scatter(task, plan);
  }
  return plan;
}

}  // namespace pytopk::cuda
