// The k-th of short rows, one in each byte of a vector. Their keys are split into planes of bytes. From the
// top plane down, a bisection on counts finds the k-th's byte, and only the items that share it stay in the
// race.
#pragma once

#include "cpu/simd/counting.h"
#include "cpu/simd/results.h"
#include "cpu/simd/shuffles.h"

namespace pytopk::cpu {
namespace {

template <class Key>
class PlaneSelector {
  using Counts = Vector<std::uint8_t>;
  static constexpr int kPlanes = sizeof(Key);

 public:
  static constexpr int kRows = kVectorBytes;

  PlaneSelector(const Problem& problem, const RowPlan&, Worker& worker) : maker_(problem), worker_(worker) {}

  // Up to kRows rows of any lengths and ks. Each costs as much as the longest.
  __attribute__((noinline)) void select(const RaggedRow* rows, int count) {
    const Problem& problem = maker_.problem;
    std::uint8_t places[kRows] = {}, lasts[kRows] = {}, positions[kRows];
    const int64_t gap = problem.dims[0].input_stride;
    int64_t strays = 0;  // from even spacing
    int n = 0;
    for (int row = 0; row < count; ++row) {
      n = std::max<int>(n, rows[row].length);
      strays |= rows[row].items - rows[0].items - row * gap;
      places[kLaneOf[row]] = std::max<int>(rows[row].k - 1, 0);
      lasts[kLaneOf[row]] = std::max<int>(rows[row].length - 1, 0);
    }
    worker_.advance(count * (n + 1));
    const int room = n + kPieceItems<Key>;  // for whole pieces
    planes_ = reinterpret_cast<Bytes*>(memory_.reserve((kPlanes + 2) * room * kRows));
    digits_ = planes_ + kPlanes * room, racing_ = digits_ + room;
    const bool are_even = strays == 0 && !problem.segmented;
    if (are_even && rows_interleave(problem)) {
      split_across(rows[0].items, count, n);
    } else {
      const bool are_one_run =
          are_even && problem.axis.input_stride == sizeof(Key) && gap == n * int64_t{sizeof(Key)};
      split_along(make_keys(rows, count, n, are_one_run), n);
    }
    store(positions, locate(n, load(places), load(lasts)));
    with_slots<Key>(problem, [&, stride = problem.axis.input_stride,
                              padding = padding_item<Key>(problem)](auto slots_of) {
      for (int row = 0; row < count; ++row) {
        const int64_t position = positions[kLaneOf[row]];
        const bool exists = rows[row].k > 0;
        const Key item = exists ? load_item<Key>(rows[row].items + position * stride) : padding;
        slots_of(rows[row]).store(0, item, position, exists ? 0 : -1);
      }
    });
  }

 private:
  // The row in each lane, which is where splitting a run of kRows keys leaves it.
  static constexpr auto row_in = [](int lane) {
    return lane / kShuffleBytes * kPieceItems<Key> + lane % kShuffleBytes / kPieceItems<Key> * kLanes<Key> +
           lane % kPieceItems<Key>;
  };

  static constexpr auto kLaneOf = [] {
    std::array<std::uint8_t, kRows> lanes{};
    for (int lane = 0; lane < kRows; ++lane) lanes[row_in(lane)] = lane;
    return lanes;
  }();

  void split_across(const char* items, int count, int n) {
    const int64_t stride = maker_.problem.axis.input_stride, gap = maker_.problem.dims[0].input_stride;
    alignas(kLineBytes) Key keys[kRows] = {};
    for (int position = 0; position < n; ++position) {
      prefetch(items, position * stride + 2 * kRows * gap);
      maker_.make(items + position * stride, gap, count, keys, 2 * kRows * gap);
      Bytes bytes[kPlanes];
      for (int i = 0; i < kPlanes; ++i) bytes[i] = load<std::int8_t>(keys + i * kLanes<Key>);
      split_records<std::int8_t>(bytes);
      for (int i = 0; i < kPlanes; ++i) planes_[position * kPlanes + i] = bytes[i];
    }
  }

  // With room for n in each row.
  const Key* make_keys(const RaggedRow* rows, int count, int n, bool are_one_run) {
    Key* const keys = keys_.reserve(kRows * n + kPaddingItems);
    const int64_t ahead = kRows * n * sizeof(Key);
    if (are_one_run) {
      maker_.make(rows[0], 0, count * n, keys, ahead);
    } else {
      // Each row overwrites what the one before has spilled.
      for (int row = 0; row < count; ++row)
        maker_.make(rows[row], 0, rows[row].length, keys + row * n, ahead);
    }
    return keys;
  }

  void split_along(const Key* keys, int n) {
    Bytes* const planes = planes_;
    for (int first = 0; first < n; first += kPieceItems<Key>) {
      Bytes bytes[kShuffleBytes];
#pragma GCC unroll 16
      for (int lane = 0; lane < kShuffleBytes; ++lane)
        bytes[lane] = load_pieces<std::int8_t>(
            [=](int64_t piece) { return keys + (row_in(lane) + piece * kPieceItems<Key>)*n + first; });
      split_records<std::int8_t>(bytes);
#pragma GCC unroll 16
      for (int i = 0; i < kShuffleBytes; ++i) planes[first * kPlanes + i] = bytes[i];
    }
  }

  // The position of the item that a stable sort of each row would put at its place, counted from 0.
  Counts locate(int n, Counts places, Counts lasts) const {
    Bytes *const digits = digits_, *const racing = racing_;
    Counts position{};
    for (int i = 0; i < n; ++i, position += 1) racing[i] = position <= lasts, digits[i] = Bytes{};
    Bytes chosen{};
    for (int plane = kPlanes - 1; plane >= 0; --plane) {
      // Only a key's top byte has a sign. Items that are out get the least digit, which exceeds no bar.
      const Bytes flip = splat<std::int8_t>(plane == kPlanes - 1 ? kSign : 0);
      const Bytes* const bytes = planes_ + plane;
      Counts low = ~Counts{}, high{}, racers{};
#pragma GCC unroll 2
      for (int i = 0; i < n; ++i) {
        const Bytes races = racing[i] & (digits[i] == chosen), byte = bytes[i * kPlanes] ^ flip;
        low = lesser_of(low, Counts(byte | ~races)), high = greater_of(high, Counts(byte & races));
        racers -= Counts(races);
        racing[i] = races, digits[i] = (byte & races) ^ kSign;
      }
      if (reduce<std::uint8_t>(racers - 1, greater_of) == 0)
        return find_racer(n, places, Bytes(high) ^ kSign);
      chosen = bisect(n, low, high, places);
    }
    return find_racer(n, places, chosen);
  }

  // The digit at each place, which is then counted from the first item that has it. Counts do not wrap: of
  // 256 items, the least exceeds no bar.
  Bytes bisect(int n, Counts low, Counts high, Counts& places) const {
    Counts above_high{};
    for (int span = reduce<std::uint8_t>(high - low, greater_of); span > 0; span /= 2) {
      const Counts middle = low + ((high - low) >> 1);
      const Counts above = Counts(
          count_in_lanes(reinterpret_cast<const std::int8_t*>(digits_), n * kRows, Bytes(middle) ^ kSign));
      const auto goes_down = above <= places;
      high = goes_down ? middle : high, above_high = goes_down ? above : above_high;
      low = goes_down ? low : middle + 1;
    }
    places -= above_high;
    return Bytes(high) ^ kSign;
  }

  // The position of the racer with this digit that has `places` such before it.
  Counts find_racer(int n, Counts places, Bytes chosen) const {
    Counts positions{}, seen{};
    // The last item is not looked at, so that the count fits.
    for (int i = 0; i < n - 1; ++i) {
      seen -= Counts(racing_[i] & (digits_[i] == chosen));
      positions -= Counts(seen <= places);
    }
    return positions;
  }

  static constexpr std::int8_t kSign = kLeast<std::int8_t>;

  const KeyMaker<Key> maker_;
  Worker& worker_;
  Buffer<Key> keys_;
  Buffer<std::int8_t> memory_;
  Bytes* planes_;  // by position, then from the lowest byte up
  Bytes* digits_;  // of the plane in hand
  Bytes* racing_;  // whether an item's higher bytes are those of the k-th
};

}  // namespace
}  // namespace pytopk::cpu
