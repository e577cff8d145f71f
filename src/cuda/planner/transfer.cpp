// Launch shapes of Mark, Gather, Scatter and Merge. The override `split` asks Scatter for that many launches.
#include "cuda/planner/task.h"

namespace pytopk::cuda {
namespace {

constexpr i64 kMostSlices = 1 << 24;
constexpr i64 kCachedBytes = 24 << 20;  // about what stays in an H100's L2 cache
constexpr int kBucketLaunches = 4;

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
  const bool writes_across = runs_across(problem, &Dim::value_stride);
  if (plan.addressing.access == Access::Dense && problem.axis.value_stride != 1)
    plan.addressing.access = Access::Strided;
  // Where the input and the mask run different ways, a warp goes some way along both.
  const i64 neighbours = task.rows_interleave() != writes_across ? 2 * task.vector_items
                         : writes_across                         ? problem.dims[0].extent
                                                                 : 1;
  set_walk(task, plan, neighbours, kWarpSize, divide_up(task.vectors, marked_vectors(task.item_size)));
}

void plan_slots(const Task& task, Plan& plan, int slots_per_step = 1) {
  const Problem& problem = task.problem;
  const i64 neighbours = runs_across(problem, &Dim::index_stride) ? problem.dims[0].extent : 1;
  set_walk(task, plan, neighbours, 1, divide_up(std::max<i64>(problem.k, 1), slots_per_step));
}

// Tiles take aligned values, and the indices that topk gives.
bool has_plain_slots(Problem problem) {
  const ItemType type = problem.integer_type;
  problem.index_size = type.size;
  return type.kind == Kind::Signed && type.size >= 4 && !type.byte_swapped &&
         addressing_of(problem).plain_outputs;
}

constexpr i64 kMostSlots = 4096;  // that a tile may look at, unless most are its own
constexpr i64 kUsualTileBytes = 1 << 15;

struct Scattering {
  const Task& task;
  const i64 k = task.problem.k, size = task.item_size;
  const i64 result_bytes = task.rows * task.problem.axis.extent * size;
  const i64 slab_rows = std::max<i64>(task.problem.axis.input_stride / size, 1);

  // Smaller, where that gives each multiprocessor a tile.
  Tiling stretches(i64 bytes) const {
    Tiling tiling{};
    tiling.bytes = std::clamp<i64>(power_below(result_bytes / task.device.multiprocessors), 4096, bytes);
    tiling.slab_rows = slab_rows;
    tiling.slab_bytes = slab_rows * task.n * size;
    tiling.tiles = divide_up(result_bytes, tiling.bytes);
    return tiling;
  }

  // Each of these gives no tiling if it does not suit. A tile looks at all slots of the rows that it touches.
  Tiling by_stretches() const {
    const double slots = double(slab_rows) * k;
    const Tiling tiling = stretches(slots > kMostSlots / 2 ? 2 * kUsualTileBytes : kUsualTileBytes);
    const bool owns_most = tiling.slab_bytes <= 2 * tiling.bytes && slots <= tiling.bytes;
    return slots <= kMostSlots || owns_most ? tiling : Tiling{};
  }

  Tiling by_strips() const {
    constexpr i64 kLeastStripBytes = 128;
    const i64 positions = std::min(power_above(task.n), power_above(8 * k));
    Tiling tiling = stretches(positions * size > 256 ? 2 * kUsualTileBytes : kUsualTileBytes);
    tiling.strip_rows =
        std::min(std::max(tiling.bytes / positions, kLeastStripBytes) / size, power_below(slab_rows));
    const i64 strip_positions = tiling.bytes / size / tiling.strip_rows;
    // Strips that share sectors would write them twice, which costs little only in the cache.
    const bool shares_sectors = slab_rows * size % kSectorBytes != 0 && result_bytes > kCachedBytes;
    const bool looks_at_few =
        tiling.strip_rows * k <= kMostSlots || (k <= task.n && task.n <= strip_positions);
    if (tiling.strip_rows * size < kLeastStripBytes || shares_sectors || !looks_at_few) return {};
    tiling.strips = divide_up(slab_rows, tiling.strip_rows);
    tiling.strip_tiles = divide_up(task.n, strip_positions);
    tiling.tiles = task.rows / slab_rows * tiling.strips * tiling.strip_tiles;
    return tiling;
  }

  Tiling by_buckets() const {
    Tiling tiling = stretches(kUsualTileBytes);
    const double slots = double(task.rows) * k;
    tiling.bucket_capacity = std::min<double>(2 * slots / tiling.tiles + 32, tiling.bytes / size);
    const bool fits = slots < kMaxBlocks / 4 && scratch_bytes(tiling) <= task.scratch_budget();
    // Few slots, or a result that stays in the cache, do not pay for the launches and slower tiles.
    const bool pays = slots > 1e5 + result_bytes / 1800 && result_bytes > kCachedBytes;
    return fits && (pays || task.overrides.split == kBucketLaunches) ? tiling : Tiling{};
  }

  i64 scratch_bytes(const Tiling& tiling) const {
    return buckets_offset(tiling.tiles) + tiling.tiles * tiling.bucket_capacity * bucket_entry_bytes(size);
  }

  Tiling choose() const {
    if (k == 0 || result_bytes == 0) return stretches(kUsualTileBytes);
    if (task.overrides.split == 2) return {};
    if (task.overrides.split != kBucketLaunches && has_plain_slots(task.problem)) {
      if (const Tiling tiling = by_stretches(); tiling.bytes > 0) return tiling;
      if (const Tiling tiling = by_strips(); tiling.bytes > 0) return tiling;
    }
    return by_buckets();
  }
};

void plan_scatter(const Task& task, Plan& plan) {
  const Scattering scattering{task};
  plan.transfer.result_bytes = scattering.result_bytes;
  Tiling& tiling = plan.transfer.tiling = scattering.choose();
  if (tiling.bytes == 0 || tiling.bucket_capacity > 0) {
    plan_slots(task, plan);
    plan.launches = tiling.bytes == 0 ? plan.launches + 1 : kBucketLaunches;
    plan.scratch_bytes = tiling.bytes == 0 ? 0 : scattering.scratch_bytes(tiling);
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
    case Operation::Merge:
      plan.transfer.merged_ranks = std::clamp<i64>(divide_up(task.k, task.filling_threads()), 1, 8);
      plan_slots(task, plan, plan.transfer.merged_ranks);
      break;
    default:
      plan_scatter(task, plan);
  }
  return plan;
}

}  // namespace pytopk::cuda
