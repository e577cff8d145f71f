// The Lanes strategy, for short rows and small k: a few lanes a row, and sorting networks in registers.
//
// A row's best k items lie in the k vectors whose best items are best. So the lanes first rank whole vectors,
// and then only the items of the winners. The work is the same for any data.
#include "cuda/row/sieve.cuh"
#include "cuda/warp/network.cuh"
#include "cuda/warp/team.cuh"

namespace pytopk::cuda {
namespace {

// In a short row, a small type's candidate fits 32 bits, a third of the work to compare.
template <class F>
struct ShortCandidate {
  using Type = std::conditional_t<F::kItemBits <= 16, u32, typename F::Candidate>;
  static constexpr int kKeyShift = 8 * sizeof(Type) - F::kWordBits;
  static constexpr u32 kLastPosition = 0xffff;

  static PYTOPK_DEVICE Type pack(typename F::Word key, u32 position) {
    if constexpr (kKeyShift == 0) return key + (kLastPosition - position);  // one instruction with the offset
    return Type(key) << kKeyShift | (kLastPosition - position);
  }
  static PYTOPK_DEVICE u32 position_of(Type candidate) { return ~u32(candidate) & kLastPosition; }
};

// The padding past a row's end loses by its positions, so nothing checks for it.
template <class F, int kSize>
class NetworkSelect {
  using Short = ShortCandidate<F>;
  using Candidate = typename Short::Type;
  using List = BestList<Candidate, kSize>;
  static constexpr int kItems = F::kVectorItems;

 public:
  PYTOPK_DEVICE NetworkSelect(const Call& call, const Row& row, Team team, Candidate* winners)
      : call_(call),
        reader_(call, row),
        width_(team.width),
        lane_(team.lane),
        length_(reader_.length()),
        winners_(winners) {}

  // Leaves the row's best in `winners`.
  PYTOPK_DEVICE void run() const {
    const int vectors = u32(longest_in_warp(reader_) + kItems - 1) / kItems;
    const bool narrows = vectors > call_.plan.direct_vectors;
    if (narrows) rank_vectors(vectors);
    rank_items(narrows ? int(call_.problem.k) : vectors, narrows);
  }

 private:
  PYTOPK_DEVICE void rank_vectors(int count) const {
    constexpr int kBatch = kSize < 8 ? 8 : kSize;
    auto position = [&](int first, int i) { return (first + i * width_ + lane_) * kItems; };
    uint4 vectors[kBatch];
    auto load_batch = [&](int first) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) vectors[i] = reader_.padded_vector_at(position(first, i));
    };
    List list;
    load_batch(0);
#pragma unroll 1
    for (int first = 0; first < count; first += kBatch * width_) {
      typename F::Word keys[kBatch];
      Candidate batch[kBatch];
      take_magnitudes<F>(call_, vectors);
      find_best_keys<F, 1>(call_, vectors, keys);
      if (first + kBatch * width_ < count) load_batch(first + kBatch * width_);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) batch[i] = Short::pack(keys[i], position(first, i));
#pragma unroll
      for (int i = 0; i < kBatch; i += kSize) list.add(batch + i, i == 0 && first == 0);
    }
    publish(list);
  }

  // Of the row's first `count` vectors or, if `narrowed`, of the winning ones.
  PYTOPK_DEVICE void rank_items(int count, bool narrowed) const {
    constexpr int kVectors = kSize == 1 ? 1 : kSize == 4 || kItems == 16 ? 2 : 4;
    List list;
#pragma unroll 1
    for (int first = 0; first < count; first += kVectors * width_) {
      int positions[kVectors];
      uint4 vectors[kVectors];
      if (F::kDense && !narrowed && first + kVectors * width_ <= count) {
#pragma unroll
        for (int v = 0; v < kVectors; ++v) positions[v] = (first + v * width_ + lane_) * kItems;
        reader_.template load_spread<false>(vectors, positions[0], width_);
      } else {
#pragma unroll
        for (int v = 0; v < kVectors; ++v) {
          const int number = first + v * width_ + lane_;
          const int winner = Short::position_of(winners_[number & (kSize - 1)]);
          positions[v] = number >= count ? length_ : narrowed ? winner : number * kItems;
        }
#pragma unroll
        for (int v = 0; v < kVectors; ++v) vectors[v] = reader_.padded_vector_at(positions[v]);
      }
      take_magnitudes<F>(call_, vectors);
      make_sortable<F>(call_, vectors);
#pragma unroll
      for (int start = 0; start < kVectors * kItems; start += kSize) {
        if (start >= kItems && first + start / kItems * width_ >= count) break;
        Candidate batch[kSize];
#pragma unroll
        for (int i = start; i < start + kSize; ++i) {
          batch[i - start] =
              Short::pack(F::item_of(vectors[i / kItems], i % kItems), positions[i / kItems] + i % kItems);
        }
        list.add(batch, start == 0 && first == 0);
      }
    }
    publish(list);
  }

  // Through shared memory, where lanes can index the list.
  PYTOPK_DEVICE void publish(List& list) const {
    list.share(width_);
    __syncwarp();
    if (lane_ == 0) {
#pragma unroll
      for (int i = 0; i < kSize; ++i) winners_[i] = list.best[i];
    }
    __syncwarp();
  }

  const Call& call_;
  const RowReader<F> reader_;
  const int width_, lane_, length_;
  Candidate* const winners_;
};

template <class F, int kSize>
__global__ void __launch_bounds__(kTeamBlockThreads) select_in_lanes(const __grid_constant__ Call call) {
  using Short = ShortCandidate<F>;
  auto winners_of = [](int team) {
    return reinterpret_cast<typename Short::Type*>(shared_memory()) + team * lanes_list_stride(kSize);
  };
  const Team team(call);
  const PlacedRow own_row = locate_for_team<F>(call, team.row());
  const Extent own_extent = Extent::of(own_row);
  const NetworkSelect<F, kSize> selection(call, own_row, team, winners_of(team.index));
  await_earlier_kernels();
  admit_later_kernels();
  selection.run();

  // Small teams write each other's rows together, so that their stores fill whole sectors.
  const int writers = kSize == 1 ? team.width : call.plan.writing_lanes, lane = threadIdx.x & (writers - 1);
  const int first_team = (threadIdx.x - lane) >> highest_bit(team.width);
#pragma unroll 1
  for (int other = first_team; other < first_team + (writers >> highest_bit(team.width)); ++other) {
    const u32 row = team.first_row_of_block() + other;
    const Extent extent =
        teams_are_ragged<F>(call) ? own_extent.in_lane(other * team.width % kWarpSize) : Extent{};
    if (row >= call.batch_rows) continue;
    write_for_team<F>(call, row, extent, lane, writers,
                      [&](int rank) { return Short::position_of(winners_of(other)[rank]); });
  }
}

template <class F, int kSize = kMaxNetworkSize>
Kernel kernel_of_size(int network_size) {
  if constexpr (kSize <= max_network_size(sizeof(typename F::Bits))) {
    if (kSize == network_size) return select_in_lanes<F, kSize>;
  }
  return kSize == 1 ? nullptr : kernel_of_size<F, kSize <= 4 ? 1 : kSize / 2>(network_size);
}

Kernel lanes_kernel(FormatId format, int network_size) {
  return for_aligned_format<true>(
      format, [&](auto chosen) { return kernel_of_size<decltype(chosen)>(network_size); });
}

void enqueue(Launcher& launcher) {
  const Plan& plan = launcher.plan;
  launcher.enqueue_teams(lanes_kernel(launcher.team_format(), plan.network_size),
                         lanes_list_stride(plan.network_size) * plan.candidate_bytes);
}

std::vector<Kernel> list(FormatId format) {
  return {lanes_kernel(format, 1), lanes_kernel(format, 4), lanes_kernel(format, 8),
          lanes_kernel(format, 16)};
}

}  // namespace

KernelSet lanes_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
