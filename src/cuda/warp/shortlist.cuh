// The positions of a row's likely winners, in a team's share of shared memory, and two ways to rank them.
#pragma once

#include "cuda/row/reader.cuh"
#include "cuda/warp/network.cuh"
#include "cuda/warp/team.cuh"

namespace pytopk::cuda {

// All lanes of the warp call each method together. Positions past the row's end may be listed, and lose.
template <class F>
class Shortlist {
  using Word = typename F::Word;
  using Candidate = typename F::Candidate;

 public:
  // Where other warps than the team's fill the list.
  struct alignas(kShortlistHeaderBytes) Header {
    Word floor;
    u32 claimed;
  };

  const int capacity;
  Header* const header;
  Candidate* const candidates;
  u32* const positions;
  int count = 0;

  PYTOPK_DEVICE Shortlist(const RowReader<F>& reader, Team team)
      : capacity(team.width * reader.call.plan.network_size),
        header(reinterpret_cast<Header*>(shared_memory() +
                                         team.index * shortlist_bytes(capacity, sizeof(Candidate)))),
        candidates(reinterpret_cast<Candidate*>(header + 1)),
        positions(reinterpret_cast<u32*>(candidates + capacity)),
        reader_(reader),
        team_(team) {}

  PYTOPK_DEVICE bool holds_row() const { return int(reader_.length()) <= capacity; }

  // Puts the best k in order at the front. No listed key is below `floor`.
  PYTOPK_DEVICE void rank(Word floor) const {
    const int slots = reader_.call.plan.network_size;
    __syncwarp();
    const bool is_exact = slots == 2   ? rank_roughly<2>(floor)
                          : slots == 4 ? rank_roughly<4>(floor)
                                       : rank_roughly<kMaxWarpSlots>(floor);
    if (!is_exact) rank_exactly(reader_, team_, candidates, capacity, count, kMendingRounds);
    __syncwarp();
  }

  // Keeps the best k, and returns the k-th; or zero if there are fewer.
  PYTOPK_DEVICE Candidate tighten() {
    const int k = reader_.call.problem.k;
    rank_exactly(reader_, team_, candidates, capacity, count, 0);
    count = lesser_of(count, k);
    return candidates[k - 1];
  }

 private:
  static constexpr int kMendingRounds = 3;

  // Sorts 32-bit digests in registers: a position, and as many of the key's leading bits as fit beside it.
  // Returns false if the bits left out might matter.
  template <int kSlots>
  PYTOPK_DEVICE bool rank_roughly(Word floor) const {
    const Call& call = reader_.call;
    const int key_bits = call.plan.spare_position_bits;
    const u32 position_mask = ~0u >> key_bits, length = reader_.length();
    u32 places[kSlots], digests[kSlots];
    Word keys[kSlots], any_bits = 0, any_distance_bits = 0;
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      const int slot = i * team_.width + team_.lane;
      places[i] = slot < count ? positions[slot] : length;
      keys[i] = F::kDense || length > 0 ? reader_.item(places[i] < length ? places[i] : 0) : 0;
    }
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      const Word key = call.keys.encode(keys[i]);
      keys[i] = places[i] < length ? key : floor;
      any_bits |= places[i] < length ? key : 0;
      any_distance_bits |= keys[i] - floor;
    }
    constexpr bool kFits = F::kItemBits <= 16;
    const int dropped = kFits ? 0 : greater_of(bit_width(warp_max(any_distance_bits)) - key_bits, 0);
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      const u32 head = kFits ? keys[i] : u32((keys[i] - floor) >> dropped) << (32 - key_bits);
      digests[i] = places[i] < length ? head | (position_mask - places[i]) : 0;
    }
    sort_across_lanes(digests, team_.lane, team_.width);

    const int first_rank = team_.lane * kSlots;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kSlots; ++i) positions[first_rank + i] = ~digests[i] & position_mask;
    if constexpr (!kFits) {
      const u32 next = from_lane(digests[0], lane_index() + 1);
      bool clashes = false;
#pragma unroll
      for (int i = 0; i < kSlots; ++i) {
        const u32 difference = digests[i] ^ (i + 1 < kSlots ? digests[(i + 1) % kSlots] : next);
        clashes |=
            difference <= position_mask && first_rank + i < lesser_of<int>(reader_.winners(), count - 1);
      }
      if (warp_any(clashes) && warp_any((any_bits & ((Word(1) << dropped) - 1)) != 0)) return false;
    }
    return true;
  }

  // Sorts whole candidates in shared memory. A list that is nearly in order needs only a few `rounds` of
  // swaps between neighbours; any other gets a bitonic sort. It is seldom needed, so it is small and out of
  // line.
  static __device__ __noinline__ void rank_exactly(RowReader<F> reader, Team team, Candidate* list,
                                                   int capacity, int count, int rounds) {
    u32* positions = reinterpret_cast<u32*>(list + capacity);
    __syncwarp();
#pragma unroll 2
    for (int slot = team.lane; slot < capacity; slot += team.width) {
      list[slot] = slot < count && positions[slot] < reader.length() ? reader.candidate(positions[slot]) : 0;
    }
    bool is_sorted = false;
    for (; rounds > 0 && !is_sorted; --rounds) {
      bool swaps = false;
      for (int parity = 0; parity < 2; ++parity) {
        __syncwarp();
#pragma unroll 1
        for (int front = 2 * team.lane + parity; front + 1 < capacity; front += 2 * team.width) {
          swaps |= list[front] < list[front + 1];
          order(list[front], list[front + 1]);
        }
      }
      is_sorted = !warp_any(swaps);
    }
    for (int half = 1; half < capacity && !is_sorted; half *= 2) {
      for (int distance = half; distance > 0; distance /= 2) {
        __syncwarp();
#pragma unroll 1
        for (int pair = team.lane; 2 * pair < capacity; pair += team.width) {
          const int front = pair + (pair & -distance);
          order(list[front], list[front ^ (distance == half ? 2 * half - 1 : distance)]);
        }
      }
    }
    __syncwarp();
#pragma unroll 1
    for (int slot = team.lane; slot < capacity; slot += team.width) {
      positions[slot] = F::position_of(reader.call, list[slot]);
    }
    __syncwarp();
  }

  const RowReader<F>& reader_;
  const Team team_;
};

}  // namespace pytopk::cuda
