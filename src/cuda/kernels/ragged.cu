// The Ragged strategy: the kernel that fills the tables of tiers.h, and the launches that follow it.
#include "cuda/launcher.h"
#include "cuda/row/place.cuh"
#include "cuda/tiers.h"
#include "cuda/warp/collectives.cuh"

namespace pytopk::cuda {
namespace {

class Binner {
 public:
  PYTOPK_DEVICE explicit Binner(const Call& call) : call_(call), binning_(call.plan.binning) {}

  PYTOPK_DEVICE PlacedRow locate(u32 number) const { return locate_by_length(call_, number); }

  // All lanes call it for the same row. Returns false if the tables have no room.
  PYTOPK_DEVICE bool add_long(const PlacedRow& row) const {
    const Problem& problem = call_.problem;
    const i64 pieces = divide_up(row.length, binning_.longest_piece);
    PlacedRow *first = nullptr, *joined = nullptr;
    if (lane_index() == 0 && (first = claim(Bins::kPieces, pieces))) joined = claim(Bins::kJoined, 1);
    if (!warp_any(joined != nullptr)) return false;
    const i64 number = from_lane(u32(first - table(Bins::kPieces)), 0);
    char* values = call_.scratch + binning_.piece_values + number * problem.k * problem.type.size;
    i64* indices = reinterpret_cast<i64*>(call_.scratch + binning_.piece_indices) + number * problem.k;
    if (joined) *joined = {{values, pieces * problem.k, row.values, row.indices}, 0, indices};

    const i64 length = row.length / pieces, longer = row.length % pieces;
    for (i64 piece = lane_index(); piece < pieces; piece += kWarpSize) {
      const i64 start = piece * length + lesser_of(piece, longer);
      table(Bins::kPieces)[number + piece] = {
          {row.items + start * problem.axis.input_stride, length + (piece < longer),
           values + piece * problem.k * problem.type.size,
           reinterpret_cast<char*>(indices + piece * problem.k)},
          row.first_position + start};
    }
    return true;
  }

  // Only segments that overlap can find no room. They count as empty.
  PYTOPK_DEVICE void add_whole(const PlacedRow& row) const {
    const bool fits = row.length <= kMaxPartVectors * kVectorBytes / call_.problem.type.size;
    const Bins::Table which = row.length <= binning_.longest_modest ? Bins::kModest : Bins::kMedium;
    if (PlacedRow* entry = fits ? claim(which, 1) : nullptr) {
      *entry = row;
      return;
    }
    for (i64 rank = 0; rank < call_.problem.k; ++rank) store_padding(call_.problem, row, rank);
  }

 private:
  PYTOPK_DEVICE PlacedRow* table(Bins::Table which) const {
    return reinterpret_cast<PlacedRow*>(call_.scratch + binning_.tables[which]);
  }

  PYTOPK_DEVICE PlacedRow* claim(Bins::Table which, u64 count) const {
    const u64 first = atomicAdd(reinterpret_cast<Bins*>(call_.scratch)->claimed + which, count);
    return first + count <= binning_.capacity[which] ? table(which) + first : nullptr;
  }

  const Call& call_;
  const Binning& binning_;
};

__global__ void __launch_bounds__(kBinningThreads) bin_rows(const __grid_constant__ Call call) {
  const Binner binner(call);
  // A warp cuts its long rows one after the other, so it takes no more rows than it must.
  const int rows = call.plan.binning.rows_per_warp;
  const u32 number = (blockIdx.x * block_warps() + warp_index()) * rows + lane_index();
  const PlacedRow row = binner.locate(lesser_of(number, call.batch_rows - 1));
  admit_later_kernels();
  bool is_left =
      lane_index() < rows && number < call.batch_rows && row.length > call.plan.binning.longest_short;
  for (u32 lanes = warp_ballot(is_left && row.length > call.plan.binning.longest_medium); lanes != 0;
       lanes ^= 1u << highest_bit(lanes)) {
    const int lane = highest_bit(lanes);
    if (binner.add_long(binner.locate(number - lane_index() + lane)) && lane == lane_index()) is_left = false;
  }
  if (is_left) binner.add_whole(row);
}

void enqueue(Launcher& launcher) {
  Call& call = launcher.call;
  const Tiers tiers = plan_tiers(call.problem, call.plan);
  const Binning& binning = call.plan.binning = tiers.binning;
  launcher.zero(call.scratch, binning.piece_indices);
  launcher.enqueue(bin_rows, divide_up(call.batch_rows, kBinningThreads / kWarpSize * binning.rows_per_warp),
                   kBinningThreads, 0);

  Call tier = call;
  if (binning.longest_short >= 0) {
    tier.plan = tiers.short_rows;
    launcher.enqueue_plan(tier);
  }
  for (int table = 0; table < Bins::kTables; ++table) {
    if (binning.capacity[table] == 0) continue;
    tier.plan = tiers.tables[table];
    tier.problem = problem_of_table(call.problem, Bins::Table(table));
    tier.scratch = call.scratch + binning.tables[table];
    tier.batch_rows = binning.capacity[table];
    launcher.enqueue_plan(tier);
  }
}

std::vector<Kernel> list(FormatId) { return {bin_rows}; }

}  // namespace

KernelSet ragged_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
