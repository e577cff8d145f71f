// The k-th of a row that a team holds in registers, found one bit at a time: of its key, then of its
// position.
#pragma once

#include "cuda/row/reader.cuh"
#include "cuda/warp/team.cuh"

namespace pytopk::cuda {

// For a sum below 2^16.
PYTOPK_DEVICE int team_sum(Team team, u32 value) {
  if (team.width >= 16) return team.small_sum(value);
  if (team.width > 1) value += from_partner(value, 1);
  if (team.width > 2) value += from_partner(value, 2);
  if (team.width > 4) value += from_partner(value, 4);
  return value;
}

// count + (key >= least), for a `least` above 0. As a carry, it takes half the instructions.
PYTOPK_DEVICE u32 count_if_reaches(u32 count, u32 key, u32 least) {
  asm("{.reg .u32 sum; add.cc.u32 sum, %1, %2; addc.u32 %0, %0, 0;}"
      : "+r"(count)
      : "r"(key), "r"(0 - least));
  return count;
}

PYTOPK_DEVICE u32 count_if_reaches(u32 count, u64 key, u64 least) {
  asm("{.reg .u64 sum; add.cc.u64 sum, %1, %2; addc.u32 %0, %0, 0;}"
      : "+r"(count)
      : "l"(key), "l"(0 - least));
  return count;
}

PYTOPK_DEVICE u32 warp_or(u32 value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(kAllLanes, value);
#else
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) value |= from_partner(value, distance);
  return value;
#endif
}

PYTOPK_DEVICE u64 warp_or(u64 value) { return u64(warp_or(u32(value >> 32))) << 32 | warp_or(u32(value)); }

// All lanes of the warp call this together. With k = 0, nothing is read and the result means nothing.
template <class F, int kSlots>
PYTOPK_DEVICE typename F::Candidate kth_in_team(const RowReader<F>& reader, Team team, int k) {
  using Word = typename F::Word;
  const int length = k > 0 ? reader.length() : 0, width_bits = highest_bit(team.width);
  auto slots_before = [&](int position) { return (position - team.lane + team.width - 1) >> width_bits; };
  const int held = slots_before(length);

  // Slots past the row's end hold 0, which no trial reaches.
  Word keys[kSlots] = {}, ones = 0, zeros = 0;
  if (length > 0) {
    typename F::Candidate items[kSlots];
    reader.load_candidates(items, [&](int i) { return lesser_of(i * team.width + team.lane, length - 1); });
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      const Word key = F::key_of(items[i]);
      ones |= key, zeros |= ~key;
      keys[i] = i < held ? key : 0;
    }
  }
  // Bits in which all the warp's keys agree need no trial.
  Word floor = ~warp_or(zeros);
  int passing = length;
  for (Word open = warp_or(ones) & ~floor; open != 0 && warp_any(passing != k);) {
    const Word bit = Word(1) << (bit_width(open) - 1), trial = floor | bit;
    open ^= bit;
    u32 own = 0;
#pragma unroll
    for (const Word key : keys) own = count_if_reaches(own, key, trial);
    const int count = team_sum(team, own);
    if (count >= k) floor = trial, passing = count;
  }

  // The least key that passes is the k-th's. Keys below the floor wrap around to great distances.
  Word nearest = ~Word(0);
#pragma unroll
  for (int i = 0; i < kSlots; ++i) nearest = i < held ? lesser_of<Word>(nearest, keys[i] - floor) : nearest;
  const Word key = floor + ~team_max(~nearest, team.width);
  u32 ties = 0;
#pragma unroll
  for (int i = 0; i < kSlots; ++i) ties |= u32(keys[i] == key) << i;
  ties &= __funnelshift_lc(~0u, 0, held);

  // All that pass but do not win are ties at later positions.
  int position = 0;
#pragma unroll 1
  for (int bit = kSlots * team.width / 2; bit > 0; bit /= 2) {
    if (team_sum(team, __popc(__funnelshift_rc(ties, 0, slots_before(position + bit)))) > passing - k)
      position += bit;
  }
  return F::pack(reader.call, key, position);
}

}  // namespace pytopk::cuda
