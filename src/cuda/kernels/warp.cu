// The Warp strategy, for rows of up to a few thousand items: a warp or part of one a row.
//
// The row's items are dealt to groups. The k-th best of the groups' best keys is a sure lower bound, which
// few more than k items reach. Those are listed and ranked.
//
// Where neighbours in memory belong to different rows, a thread loads, lists and stores for one team,
// crosswise, and searches and ranks with another. Barriers then lie between the steps.
#include "cuda/fallback.cuh"
#include "cuda/row/sieve.cuh"
#include "cuda/warp/shortlist.cuh"

namespace pytopk::cuda {
namespace {

template <class F>
PYTOPK_DEVICE bool is_crosswise(const Call& call) {
  return !F::kDense && call.plan.crosswise;
}

// The part of a row that a team holds in registers. Past the row's end it holds the worst item.
template <class F>
struct Chunk {
  static constexpr int kHalves = 2;
  static constexpr int kHalfItems = Sieve<F>::kVectors * F::kVectorItems;  // a lane

  const RowReader<F>& reader;
  const Team team;
  int start;
  uint4 halves[kHalves][Sieve<F>::kVectors] = {};

  PYTOPK_DEVICE int span() const { return kHalves * kHalfItems * team.width; }
  PYTOPK_DEVICE bool has_half(int half) const {
    return half == 0 || start + half * kHalfItems * team.width < int(reader.length());
  }

  // Of the lane's `number`-th item. Neighbouring lanes hold neighbouring vectors, or else single items.
  PYTOPK_DEVICE int position(int number) const {
    constexpr int kRun = F::kDense ? F::kVectorItems : 1;
    return start + team.lane * kRun + (number & -kRun) * team.width + (number & (kRun - 1));
  }

  PYTOPK_DEVICE void load() {
    load_items();
#pragma unroll
    for (auto& half : halves) take_magnitudes<F>(reader.call, half);
  }

  PYTOPK_DEVICE void load_items() {
    const int first = position(0), rest = reader.length() - start;
    if (F::kDense && rest >= span()) {
      reader.template load_spread<false>(halves[0], first, team.width);
      reader.template load_spread<false>(halves[1], first + span() / 2, team.width);
      return;
    }
    reader.template load_spread<true>(halves[0], first, team.width);
    if (has_half(1)) reader.template load_spread<true>(halves[1], first + span() / 2, team.width);
  }
};

// A key that k of the team's groups reach, and unless they tie, not many more. A team that `idles` only keeps
// step.
template <class F, int kGroups>
PYTOPK_DEVICE typename F::Word find_floor(const Call& call, Team team, typename F::Word (&keys)[kGroups],
                                          bool idles) {
  using Word = typename F::Word;
  constexpr int kUnusedBits = F::kWordBits - F::kItemBits;
  const int k = call.problem.k;
  // As k is at most half the slots, the least of that many maxima a lane is a lower bound.
  Word low = ~Word(0), high = 0;
#pragma unroll
  for (int g = 0; g < kGroups; ++g) keys[g] >>= kUnusedBits;
#pragma unroll
  for (int g = 0; g < kGroups; g += 4) {
    const Word front = greater_of(keys[g], keys[g + 1]), back = greater_of(keys[g + 2], keys[g + 3]);
    const bool needs_both = kGroups > 4 && call.plan.network_size > 4;
    low = lesser_of(low, needs_both ? lesser_of(front, back) : greater_of(front, back));
    high = greater_of(high, greater_of(front, back));
  }
  low = ~warp_max(idles ? 0 : ~low);
  high = warp_max(high);
  do {
    const Word middle = high - (high - low) / 2;
    u32 passing = 0;
#pragma unroll
    for (int g = 0; g < kGroups; ++g) passing += keys[g] >= middle;
    const int count = team.small_sum(passing);
    low = count < k ? low : middle;
    high = count < k ? middle - 1 : count <= call.plan.passing_groups ? middle : high;
    if (idles) high = low;
  } while (warp_any(low < high));
  return low << kUnusedBits;
}

// The floor of the team's row, from the groups of its loaders.
template <class F, int kGroups>
PYTOPK_DEVICE typename F::Word floor_of_groups(const Call& call, const GroupBests<F>& bests, Team loader,
                                               const Shortlist<F>& loaded, Team team,
                                               const Shortlist<F>& list) {
  using Word = typename F::Word;
  Word keys[kGroups];
  bests.get_keys(call, keys);
  if (is_crosswise<F>(call)) {
#pragma unroll
    for (int g = 0; g < kGroups; ++g)
      reinterpret_cast<Word*>(loaded.candidates)[g * team.width + loader.lane] = keys[g];
    __syncthreads();
#pragma unroll
    for (int g = 0; g < kGroups; ++g)
      keys[g] = reinterpret_cast<Word*>(list.candidates)[g * team.width + team.lane];
  }
  const Word floor = find_floor<F>(call, team, keys, teams_are_ragged<F>(call) && list.holds_row());
  if (is_crosswise<F>(call)) {
    if (team.lane == 0) *list.header = {floor, 0};
    __syncthreads();
  }
  return floor;
}

// Lists the items that reach the floor, and returns it. The count may exceed the capacity.
template <class F>
PYTOPK_DEVICE typename F::Word list_likely_winners(const RowReader<F>& reader, Team loader, Team team,
                                                   Shortlist<F>& list) {
  const Call& call = reader.call;
  const bool crosswise = is_crosswise<F>(call);
  const Shortlist<F> loaded(reader, loader);
  Chunk<F> chunk{reader, loader, 0};
  GroupBests<F> bests(call);
  const int longest = longest_in_warp(reader);
  const bool idles = teams_are_ragged<F>(call) && list.holds_row();
  for (;; chunk.start += chunk.span()) {
    chunk.load();
    bests.add(call, chunk.halves[0]);
    if (chunk.has_half(1)) bests.add(call, chunk.halves[1]);
    if (chunk.start + chunk.span() >= longest) break;
  }
  const auto floor = call.plan.network_size == 2
                         ? floor_of_groups<F, warp_groups(2)>(call, bests, loader, loaded, team, list)
                         : floor_of_groups<F, warp_groups(4)>(call, bests, loader, loaded, team, list);
  // Backwards, as the last chunk is still in registers. The others are still in cache.
  const Sieve<F> sieve = Sieve<F>::at_least(call.keys, crosswise ? loaded.header->floor : floor);
  for (;; chunk.load()) {
    u32 hits[] = {sieve.hits(call, chunk.halves[0]),
                  chunk.has_half(1) ? sieve.hits(call, chunk.halves[1]) : 0};
    if (teams_are_ragged<F>(call) && (idles || chunk.start >= int(reader.length()))) hits[0] = hits[1] = 0;
    const int found = __popc(hits[0]) + __popc(hits[1]);
    const int first = crosswise ? atomicAdd(&loaded.header->claimed, found) : team.claim(found, list.count);
    u32* slot = loaded.positions + first;
#pragma unroll
    for (int half = 0; half < chunk.kHalves; ++half) {
#pragma unroll 1
      for (u32 left = first + found <= list.capacity ? hits[half] : 0; left != 0;) {
        const u32 bit = highest_bit(left);
        *slot++ = chunk.position(half * chunk.kHalfItems + Sieve<F>::template offset_of<1>(bit));
        left ^= 1u << bit;
      }
    }
    if ((chunk.start -= chunk.span()) < 0) break;
  }
  if (crosswise) {
    __syncthreads();
    list.count = list.header->claimed;
  }
  return floor;
}

// For a row in which too many items reach the floor: lists them in order, and tightens whenever the list
// fills.
template <class F>
PYTOPK_DEVICE void list_with_tightening(const RowReader<F>& reader, Team team, Shortlist<F>& list,
                                        typename F::Word floor) {
  using Candidate = typename F::Candidate;
  constexpr int kInFlight = 4;
  const int last = reader.length() - 1, longest = longest_in_warp(reader);
  Candidate threshold = F::pack(reader.call, floor, last);
  list.count = 0;
#pragma unroll 1
  for (int start = 0; start < longest; start += kInFlight * team.width) {
    auto position = [&](int i) { return start + i * team.width + team.lane; };
    Candidate batch[kInFlight] = {};
    if (start <= last) reader.load_candidates(batch, [&](int i) { return lesser_of(position(i), last); });
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const bool passes = position(i) <= last && batch[i] >= threshold;
      const u32 passing = warp_ballot(passes) & team.lane_mask();
      if (warp_any(list.count + __popc(passing) > list.capacity))
        threshold = greater_of(threshold, list.tighten());
      if (passes) list.positions[list.count + __popc(passing >> lane_index()) - 1] = position(i);
      list.count += __popc(passing);
    }
  }
}

template <class F>
__global__ void __launch_bounds__(kMaxThreads, 1) select_in_warp(const __grid_constant__ Call call) {
  const Team team(call);
  const PlacedRow row = locate_for_team<F>(call, team.row());
  const Extent extent = Extent::of(row);
  const RowReader<F> reader(call, row);
  const Team loader = is_crosswise<F>(call) ? team.crosswise() : team;
  const RowReader<F> loading =
      is_crosswise<F>(call)
          ? RowReader<F>(call, locate_by_strides(call, lesser_of(loader.row(), call.batch_rows - 1)))
          : reader;
  Shortlist<F> list(reader, team);
  await_earlier_kernels();
  admit_later_kernels();

  typename F::Word floor = 0;
  if (longest_in_warp(reader) > list.capacity) floor = list_likely_winners(loading, loader, team, list);
  if (list.holds_row()) {
    floor = 0;
    list.count = reader.length();
#pragma unroll 1
    for (int slot = team.lane; slot < list.count; slot += team.width) list.positions[slot] = slot;
  }
  if (warp_any(list.count > list.capacity)) {
    count_fallback(call, &FallbackCounts::rescans, lane_index() == 0);
    __syncwarp();
    list_with_tightening(reader, team, list, floor);
  }
  list.rank(floor);
  if (is_crosswise<F>(call)) __syncthreads();
  if (loader.row() >= call.batch_rows) return;
  const u32* positions = Shortlist<F>(loading, loader).positions;
  write_for_team<F>(call, loader.row(), extent, loader.lane, loader.width,
                    [&](int rank) { return positions[rank]; });
}

Kernel warp_kernel(FormatId format) {
  return for_aligned_format<true>(format,
                                  [](auto chosen) -> Kernel { return select_in_warp<decltype(chosen)>; });
}

void enqueue(Launcher& launcher) {
  const Plan& plan = launcher.plan;
  launcher.enqueue_teams(warp_kernel(launcher.team_format()),
                         shortlist_bytes(plan.split * plan.network_size, plan.candidate_bytes));
}

std::vector<Kernel> list(FormatId format) { return {warp_kernel(format)}; }

}  // namespace

KernelSet warp_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
