// The steps of a radix select, which narrows a range of unsigned integers down on the k-th greatest.
// All threads of the block, a power of two, call each function together.
//
// The items come from load(batch, first, step), which sets batch[i] to item first + i * step or, past the
// end, to anything.
#pragma once

#include "cuda/block/ranker.cuh"

namespace pytopk::cuda {

// The 2^bits integers from `low` up.
template <class Item>
struct Range {
  static constexpr int kItemBits = 8 * sizeof(Item);

  Item low = 0;
  int bits = kItemBits;

  PYTOPK_DEVICE Item extent() const { return bits == 0 ? 0 : ~Item(0) >> (kItemBits - bits); }
  PYTOPK_DEVICE int digit_shift(int digit_bits) const { return greater_of(bits - digit_bits, 0); }
};

// Where the search stands. The k-th is in the range.
template <class Item, class Count>
struct Narrowed {
  Range<Item> range;
  Count above, inside;
};

template <class Item, class Load, class Visit>
PYTOPK_DEVICE void for_each_in_range(Range<Item> range, int count, Load load, Visit visit) {
  constexpr int kInFlight = 8;
  const Item extent = range.extent();
#pragma unroll 1
  for (u32 first = threadIdx.x; first < u32(count); first += kInFlight * blockDim.x) {
    Item batch[kInFlight];
    load(batch, first, blockDim.x);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * blockDim.x < u32(count) && batch[i] - range.low <= extent) visit(batch[i]);
    }
  }
}

// Cuts the range into 2^digit_bits bins, and counts the items in each. Ends with a barrier.
template <class Item, class Load>
PYTOPK_DEVICE void count_digits(u32* bins, int digit_bits, Range<Item> range, int count, Load load) {
  for (int bin = threadIdx.x; bin < 1 << digit_bits; bin += blockDim.x) bins[bin] = 0;
  __syncthreads();
  const int shift = range.digit_shift(digit_bits);
  for_each_in_range(range, count, load,
                    [&](Item item) { atomicAdd(bins + u32((item - range.low) >> shift), 1); });
  __syncthreads();
}

// Narrows the search to the bin of the k-th. There must be a bin for each thread; size_of(bin) is its count.
// No thread reads a bin after the last barrier.
template <class Item, class Count, class SizeOf>
PYTOPK_DEVICE void choose_digit(Narrowed<Item, Count>& search, Count k, int digit_bits,
                                RankerPartials& partials, SizeOf size_of) {
  const int own_bins = (1 << digit_bits) >> highest_bit(blockDim.x);
  int bin = (1 << digit_bits) - 1 - threadIdx.x * own_bins;
  Count total = 0;
#pragma unroll 2
  for (int i = 0; i < own_bins; ++i) total += size_of(bin - i);
  const Count through_lane = warp_inclusive_sum(total);
  u64 *warp_totals = partials.highest, *choice = partials.lowest;
  if (lane_index() == kWarpSize - 1) warp_totals[warp_index()] = through_lane;
  __syncthreads();
  const Count through_warp =
      warp_inclusive_sum(lane_index() < warp_index() ? Count(warp_totals[lane_index()]) : 0);
  Count above = search.above + from_lane(through_warp, kWarpSize - 1) + through_lane - total;
  if (above < k && above + total >= k) {
    Count size;
    for (; above + (size = size_of(bin)) < k; --bin) above += size;
    choice[0] = bin, choice[1] = above, choice[2] = size;
  }
  __syncthreads();
  const int shift = search.range.digit_shift(digit_bits);
  search = {{search.range.low + (Item(choice[0]) << shift), shift}, Count(choice[1]), Count(choice[2])};
}

// The whole search, in one block: until the range is one integer, or holds no more than `room` items.
// All `count` items must lie in `range`.
template <class Item, class Load>
PYTOPK_DEVICE Narrowed<Item, u32> narrow_in_block(u32* bins, int digit_bits, RankerPartials& partials,
                                                  Range<Item> range, int count, u32 k, u32 room, Load load) {
  Narrowed<Item, u32> search{range, 0, u32(count)};
  while (search.inside > room && search.range.bits > 0) {
    count_digits(bins, digit_bits, search.range, count, load);
    choose_digit(search, k, digit_bits, partials, [&](int bin) { return bins[bin]; });
  }
  return search;
}

}  // namespace pytopk::cuda
