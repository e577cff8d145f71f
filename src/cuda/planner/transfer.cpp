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

// Tiles take aligned values, and the indices that topk gives.
bool has_plain_slots(Problem problem) {
  const ItemType type = problem.integer_type;
  problem.index_size = type.size;
  return type.kind == Kind::Signed && type.size >= 4 && !type.byte_swapped &&
         addressing_of(problem).plain_outputs;
}

// A tile looks at all the slots of the rows that it touches, so many slots in long rows rule tiles out.
Tiling tiling_of(const Task& task, i64 result_bytes) {
  constexpr i64 kMostSlots = 4096, kUsualBytes = 1 << 15, kLeastStripBytes = 64;
  const i64 k = task.problem.k, size = task.item_size;
  Tiling tiling{};
  tiling.slab_rows = std::max<i64>(task.problem.axis.input_stride / size, 1);
  tiling.slab_bytes = tiling.slab_rows * task.n * size;
  if (k > 0 && !has_plain_slots(task.problem)) return {};

  const i64 filling = std::max<i64>(power_below(result_bytes / task.device.multiprocessors), 4096);
  const double slots = double(tiling.slab_rows) * k;
  tiling.bytes = std::min(filling, slots > kMostSlots / 2 ? 2 * kUsualBytes : kUsualBytes);
  if (slots <= kMostSlots || (tiling.slab_bytes <= 2 * tiling.bytes && slots <= tiling.bytes)) {
    tiling.tiles = divide_up(result_bytes, tiling.bytes);
    return tiling;
  }
  const i64 positions = std::min(power_above(task.n), power_above(8 * k));
  tiling.bytes = std::min(filling, positions * size > 256 ? 2 * kUsualBytes : kUsualBytes);
  tiling.strip_rows =
      std::min(std::max(tiling.bytes / positions, kLeastStripBytes) / size, power_below(tiling.slab_rows));
  const i64 strip_positions = tiling.bytes / size / tiling.strip_rows;
  if (tiling.strip_rows * size < kLeastStripBytes ||
      (tiling.strip_rows * k > kMostSlots && (task.n > strip_positions || k > task.n)))
    return {};
  tiling.strips = divide_up(tiling.slab_rows, tiling.strip_rows);
  tiling.strip_tiles = divide_up(task.n, strip_positions);
  tiling.tiles = task.rows / tiling.slab_rows * tiling.strips * tiling.strip_tiles;
  return tiling;
}

void plan_scatter(const Task& task, Plan& plan) {
  const i64 result_bytes = plan.transfer.result_bytes = task.rows * task.problem.axis.extent * task.item_size;
  Tiling& tiling = plan.transfer.tiling = tiling_of(task, result_bytes);
  if (tiling.bytes == 0) {
    plan_slots(task, plan);
    ++plan.launches;
    return;
  }
  const i64 rows = tiling.strip_rows > 0 ? tiling.strip_rows
                                         : tiling.slab_rows * divide_up(tiling.bytes, tiling.slab_bytes);
  // An idle GPU has the threads to take all slots in one batch.
  const bool is_idle = tiling.tiles <= 2 * task.device.multiprocessors;
  const i64 at_once = is_idle ? power_above(rows * divide_up(task.problem.k, kSlotsInFlight)) : 0;
  plan.threads = std::clamp<i64>(std::max<i64>(tiling.bytes / 128, at_once), 128, kMaxThreads);
  const i64 sharing =
      tiling.slab_rows > 1 ? 1 : std::min<i64>(power_above(task.k) / kSlotsInFlight, kWarpSize);
  tiling.slot_lanes = std::max<i64>({plan.threads / power_above(rows), sharing, 1});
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
