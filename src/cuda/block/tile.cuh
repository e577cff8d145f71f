// A block's tile of Scatter's result. It is built in shared memory, so that no sector is written twice, or
// read.
#pragma once

#include "cuda/row/place.cuh"
#include "cuda/warp/collectives.cuh"

namespace pytopk::cuda {

// The slots of each stretch, in scratch.
template <class Bits>
class Buckets {
 public:
  struct alignas(bucket_entry_bytes(sizeof(Bits))) Entry {
    u32 place;
    Bits bits;
  };

  PYTOPK_DEVICE explicit Buckets(const Call& call)
      : scratch_(call.scratch), tiling_(call.plan.transfer.tiling) {}

  PYTOPK_DEVICE u32& count(i64 tile) const {
    return *reinterpret_cast<u32*>(scratch_ + tile * kBucketCountBytes);
  }
  PYTOPK_DEVICE u32& any_overflows() const { return count(tiling_.tiles); }

  PYTOPK_DEVICE Entry* entries(i64 tile) const {
    return reinterpret_cast<Entry*>(scratch_ + buckets_offset(tiling_.tiles)) +
           tile * tiling_.bucket_capacity;
  }

  // Offsets are in bytes of the result.
  PYTOPK_DEVICE bool overflows(u64 offset) const { return count(tile_at(offset)) > tiling_.bucket_capacity; }

  PYTOPK_DEVICE void add(u64 offset, Bits bits) const {
    const u32 tile = tile_at(offset), lanes = __activemask();
    // Sorted indices send a whole warp to one bucket, for which one atomic does.
    int is_unanimous;
    __match_all_sync(lanes, tile, &is_unanimous);
    const u32 before = is_unanimous ? __popc(lanes & ((1u << lane_index()) - 1)) : 0;
    u32 number = before == 0 ? atomicAdd(&count(tile), is_unanimous ? __popc(lanes) : 1) : 0;
    if (is_unanimous) number = __shfl_sync(lanes, number, __ffs(lanes) - 1) + before;
    if (number == tiling_.bucket_capacity) any_overflows() = true;
    if (number >= tiling_.bucket_capacity) return;
    store_global(entries(tile) + number, Entry{u32(offset & (tiling_.bytes - 1)) / u32(sizeof(Bits)), bits});
  }

 private:
  PYTOPK_DEVICE u32 tile_at(u64 offset) const { return offset >> highest_bit(tiling_.bytes); }

  char* const scratch_;
  const Tiling& tiling_;
};

// In the result a tile is `lines_` of `width_` items, a position apart. A stretch is one line.
template <class Bits>
class Tile {
  static constexpr int kVectorItems = kVectorBytes / sizeof(Bits);

 public:
  PYTOPK_DEVICE explicit Tile(const Call& call) : problem_(call.problem), tiling_(call.plan.transfer.tiling) {
    const u32 items = tiling_.bytes / sizeof(Bits);
    if (tiling_.strip_rows == 0) {
      const u64 start = u64(blockIdx.x) * tiling_.bytes, first_slab = start / tiling_.slab_bytes;
      const u64 end = lesser_of<u64>(start + tiling_.bytes, call.plan.transfer.result_bytes);
      start_ = start / sizeof(Bits), width_ = (end - start) / sizeof(Bits), lines_ = 1, pitch_ = items;
      first_row_ = first_slab * tiling_.slab_rows;
      rows_ = ((end - 1) / tiling_.slab_bytes - first_slab + 1) * tiling_.slab_rows;
    } else {
      const u32 band = blockIdx.x / tiling_.strips, slab = band / tiling_.strip_tiles;
      const u32 positions = items >> highest_bit(tiling_.strip_rows);
      const i64 neighbour = i64(blockIdx.x % tiling_.strips) * tiling_.strip_rows;
      first_position_ = i64(band % tiling_.strip_tiles) * positions;
      start_ = (slab * problem_.axis.extent + first_position_) * tiling_.slab_rows + neighbour;
      pitch_ = tiling_.strip_rows;
      rows_ = width_ = lesser_of<i64>(pitch_, tiling_.slab_rows - neighbour);
      lines_ = lesser_of<i64>(positions, problem_.axis.extent - first_position_);
      first_row_ = slab * tiling_.slab_rows + neighbour;
    }
  }

  PYTOPK_DEVICE void clear() const {
#pragma unroll 4
    for (int v = threadIdx.x; v < tiling_.bytes / kVectorBytes; v += blockDim.x)
      reinterpret_cast<uint4*>(shared_memory())[v] = {0, 0, 0, 0};
  }

  template <class Index>
  PYTOPK_DEVICE void scatter() const {
    const u32 lanes = tiling_.slot_lanes, teams = blockDim.x >> highest_bit(lanes), k = problem_.k;
    // Neighbouring threads take what lies side by side: the slots of a row, or else rows.
    const bool runs_along = tiling_.slab_rows == 1, is_strip = tiling_.strip_rows > 0;
    const u32 lane = runs_along ? threadIdx.x & (lanes - 1) : threadIdx.x >> highest_bit(teams);
    const u32 team = runs_along ? threadIdx.x >> highest_bit(lanes) : threadIdx.x & (teams - 1);
    const u64 step = is_strip ? pitch_ : tiling_.slab_rows, places = is_strip ? lines_ * pitch_ : width_;
#pragma unroll 1
    for (u32 row = team; row < rows_; row += teams) {
      const Offsets offsets = cell_offsets(problem_, first_row_ + row);
      // Of position 0. Places before the tile wrap around, and so lie beyond it.
      const u64 origin = is_strip ? row - first_position_ * step : offsets.input / sizeof(Bits) - start_;
      const char *indices = problem_.indices + offsets.index, *values = problem_.values + offsets.value;
#pragma unroll 1
      for (u32 first = lane; first < k; first += kSlotsInFlight * lanes) {
        Index positions[kSlotsInFlight];
        Bits bits[kSlotsInFlight];
#pragma unroll
        for (int i = 0; i < kSlotsInFlight; ++i) {
          const u32 slot = lesser_of(first + i * lanes, k - 1);
          positions[i] = load_global<Index>(indices + slot * problem_.axis.index_stride);
          bits[i] = load_global<Bits>(values + slot * problem_.axis.value_stride);
        }
#pragma unroll
        for (int i = 0; i < kSlotsInFlight; ++i) {
          const u64 position = positions[i], place = origin + position * step;
          const bool lands = position < u64(problem_.axis.extent) && place < places;
          if (lands && first + i * lanes < k) items()[u32(place)] = bits[i];
        }
      }
    }
  }

  // For a stretch whose slots were sorted out beforehand.
  PYTOPK_DEVICE void scatter(const Buckets<Bits>& buckets) const {
    const auto* entries = buckets.entries(blockIdx.x);
    // Loaded before it is known to exist, which spares a wait.
    auto entry = entries[lesser_of(threadIdx.x, tiling_.bucket_capacity - 1)];
    const u32 count = lesser_of(buckets.count(blockIdx.x), tiling_.bucket_capacity);
#pragma unroll 1
    for (u32 number = threadIdx.x; number < count;) {
      items()[entry.place] = entry.bits;
      if ((number += blockDim.x) < count) entry = entries[number];
    }
  }

  PYTOPK_DEVICE void write() const {
    const u64 apart = lines_ > 1 ? tiling_.slab_rows : 0;
    const bool has_vectors =
        reinterpret_cast<u64>(target()) % kVectorBytes == 0 && (apart | width_) % kVectorItems == 0;
    has_vectors ? write_as<uint4>() : write_as<Bits>();
  }

 private:
  static PYTOPK_DEVICE Bits* items() { return reinterpret_cast<Bits*>(shared_memory()); }

  PYTOPK_DEVICE Bits* target() const {
    return reinterpret_cast<Bits*>(const_cast<char*>(problem_.input)) + start_;
  }

  template <class Unit>
  PYTOPK_DEVICE void write_as() const {
    constexpr u32 kItems = sizeof(Unit) / sizeof(Bits);
#pragma unroll 4
    for (u32 place = threadIdx.x * kItems; place < lines_ * pitch_; place += blockDim.x * kItems) {
      const u32 line = place >> highest_bit(pitch_), column = place & (pitch_ - 1);
      const Unit unit = *reinterpret_cast<const Unit*>(shared_memory() + place * sizeof(Bits));
      if (column < width_) store_global(target() + line * tiling_.slab_rows + column, unit);
    }
  }

  const Problem& problem_;
  const Tiling& tiling_;
  i64 start_;  // in items of the result
  i64 first_row_, first_position_ = 0;
  u32 rows_, width_, lines_;
  u32 pitch_;  // from line to line in shared memory
};

}  // namespace pytopk::cuda
