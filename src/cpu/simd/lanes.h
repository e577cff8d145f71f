// Tiny rows, one in each lane of a vector, through the first k passes of a bubble sort. The work is the same
// for any data, and has almost no cost for each row.
#pragma once

#include "cpu/simd/keys.h"
#include "cpu/simd/results.h"
#include "cpu/simd/shuffles.h"

namespace pytopk::cpu {
namespace {

template <class Key>
class LaneSelector {
 public:
  static constexpr int kRows = kLineItems<Key>;

  LaneSelector(const Problem& problem, const RowPlan&, Worker& worker) : maker_(problem), worker_(worker) {
    // Lanes without a row are ranked too.
    std::memset(keys_, 0, std::min<int64_t>(problem.axis.extent, kMaxLaneRowItems) * kLineBytes);
  }

  // Up to kRows full rows, from number `first` on.
  void select(int64_t first, int count) {
    const Problem& problem = maker_.problem;
    for_each_row(problem, first, first + count,
                 [&](int64_t number, Offsets offsets) { rows_[number - first] = row_at(problem, offsets); });
    const int64_t stride = problem.axis.input_stride;
    const int n = problem.axis.extent, k = problem.k;
    if (count == kRows && are_neighbours(first)) {
      for (int position = 0; position < n; ++position) {
        prefetch(rows_[0].items, position * stride + 2 * kLineBytes);
        std::memcpy(keys_[position], rows_[0].items + position * stride, kLineBytes);
      }
    } else {
      transpose(rows_, count, n);
    }
    make_keys(n);
    rank(count, n, k);
    if (problem.operation == Operation::Kth) {
      for (int row = 0; row < count; ++row) store_only<Key>(problem, {rows_[row]}, keys_[k - 1][row]);
    } else {
      write(count, k);
    }
  }

  // Up to kRows rows of any lengths and ks. Each costs as much as the longest.
  __attribute__((noinline)) void select(const RaggedRow* rows, int count) {
    const Problem& problem = maker_.problem;
    int n = 0, k = 0;
    Key last_positions[kRows] = {};
    int64_t last_start = 0;
    for (int row = 0; row < count; ++row) {
      n = std::max<int>(n, rows[row].length), k = std::max<int>(k, rows[row].k);
      last_start = std::max(last_start, rows[row].first_position);
      last_positions[row] = rows[row].length - 1;
    }
    // Reading on past a row's end, if the array goes so far, spares a branch that depends on its length.
    if (last_start + n <= problem.axis.extent) {
      transpose(rows, count, n);
    } else {
      for (int row = 0; row < count; ++row) copy_to_lane(rows[row].items, rows[row].length, row);
    }
    make_keys(n);
    // Absent items come last, so with the least key they lose even a tie.
    for (int position = 0; position < n; ++position) {
      for (int lane = 0; lane < kRows; lane += kLanes<Key>) {
        Key* const keys = &keys_[position][lane];
        store(keys, Key(position) > load(last_positions + lane) ? splat(kLeast<Key>) : load(keys));
      }
    }
    rank(count, n, k);
    write(rows, count, k);
  }

 private:
  static constexpr int kPiece = kPieceItems<Key>, kMostRisers = 2;

  // Whether the items at each position of kRows rows fill a line.
  bool are_neighbours(int64_t first) const {
    const Dim& inner = maker_.problem.dims[0];
    return inner.input_stride == sizeof(Key) && first % inner.extent + kRows <= inner.extent;
  }

  void copy_to_lane(const char* items, int n, int lane) {
    const int64_t stride = maker_.problem.axis.input_stride;
    prefetch(items, kAheadBytes);
#pragma GCC unroll 4
    for (int i = 0; i < n; ++i) keys_[i][lane] = load_item<Key>(items + i * stride);
  }

  template <class AnyRow>
  void transpose(const AnyRow* rows, int count, int n) {
    if (maker_.problem.axis.input_stride != sizeof(Key) || n < kPiece) {
      for (int row = 0; row < count; ++row) copy_to_lane(rows[row].items, n, row);
      return;
    }
    for (int lane = 0; lane < count; lane += kLanes<Key>) {
      const char* starts[kLanes<Key>];
      for (int i = 0; i < kLanes<Key>; ++i) starts[i] = rows[std::min(lane + i, count - 1)].items;
      transpose_pieces(starts, n, lane);
    }
  }

  // The last piece of a row overlaps the one before.
  __attribute__((always_inline)) void transpose_pieces(const char* const* starts, int n, int lane) {
    for (int64_t next = 0; next < n; next += kPiece) {
      const int64_t first = std::min<int64_t>(next, n - kPiece), offset = first * sizeof(Key);
      if (next % kLineItems<Key> == 0) {
        for (int i = 0; i < kLanes<Key>; ++i) prefetch(starts[i], offset + kAheadBytes);
      }
      Vector<Key> vectors[kPiece];
#pragma GCC unroll 16
      for (int i = 0; i < kPiece; ++i)
        vectors[i] = load_pieces<Key>([=](int piece) { return starts[piece * kPiece + i] + offset; });
      split_records<Key>(vectors);
#pragma GCC unroll 16
      for (int i = 0; i < kPiece; ++i) store(&keys_[first + i][lane], vectors[i]);
    }
  }

  void make_keys(int n) {
    maker_.swap_bytes_if_foreign(keys_[0], n * kRows);
    maker_.convert_in_place(keys_[0], n * kRows);
  }

  // Leaves the positions of each row's best k in keys_.
  void rank(int count, int n, int k) {
    worker_.advance(count * (n + 1));
    for (int lane = 0; lane < count; lane += kLanes<Key>) rank_vector(lane, n, k);
  }

  void rank_vector(int lane, int n, int k) {
    Vector<Key> places[kMaxLaneRowItems + kMostRisers];
    auto by_number = [=](int position) { return splat<Key>(position); };
    auto as_left = [&](int position) { return places[position]; };
    if (k == 1) return bubble<1>(lane, 0, n, by_number, places);
    bubble<kMostRisers>(lane, 0, n, by_number, places);
    int rank = kMostRisers;
    for (; rank + 1 < k; rank += kMostRisers) bubble<kMostRisers>(lane, rank, n, as_left, places);
    if (rank < k) bubble<1>(lane, rank, n, as_left, places);
  }

  // So many passes at once over the items from `rank` on, each behind the other. An item rises past all but
  // greater ones before it, which keeps ties in order. A single pass is the last, and leaves nothing for
  // another.
  template <int kRisers, class PlaceOf>
  __attribute__((always_inline)) void bubble(int lane, int rank, int n, PlaceOf place_of,
                                             Vector<Key>* places) {
    Vector<Key> risers[kRisers], riser_places[kRisers] = {};
    for (auto& riser : risers) riser = splat(kLeast<Key>);
    for (int64_t position = n - 1; position >= rank; --position) {
      auto key = load(&keys_[position][lane]), place = place_of(position);
      for (int i = 0; i < kRisers; ++i) {
        const auto riser = risers[i], riser_place = riser_places[i];
        const auto passes = riser > key;
        risers[i] = greater_of(riser, key), riser_places[i] = passes ? riser_place : place;
        key = lesser_of(key, riser), place = passes ? place : riser_place;
      }
      if (kRisers > 1) store(&keys_[position + kRisers][lane], key), places[position + kRisers] = place;
    }
    for (int i = 0; i < kRisers; ++i) store(&keys_[rank + i][lane], riser_places[i]);
  }

  void write(int count, int k) const {
    const int64_t stride = maker_.problem.axis.input_stride;
    with_slots<Key>(maker_.problem, [=](auto slots_of) {
      for (int number = 0; number < count; ++number) {
        const char* const items = rows_[number].items;
        const auto slots = slots_of({rows_[number]});
        for (int rank = 0; rank < k; ++rank) {
          const int64_t position = keys_[rank][number];
          slots.store(rank, load_item<Key>(items + position * stride), position);
        }
      }
    });
  }

  // No row has more than k winners.
  void write(const RaggedRow* rows, int count, int k) const {
    const Problem& problem = maker_.problem;
    const int64_t stride = problem.axis.input_stride;
    const Key padding = padding_item<Key>(problem);
    const bool is_kth = problem.operation == Operation::Kth;
    with_slots<Key>(problem, [&, k, stride](auto slots_of) {
      for (int number = 0; number < count; ++number) {
        const auto slots = slots_of(rows[number]);
        const int64_t winners = rows[number].k;
        const auto items = std::uintptr_t(rows[number].items), spare = std::uintptr_t(&padding);
        // Masks, since a compiler would make unpredictable branches of the choices.
        auto store = [&](int rank) {
          const int64_t position = keys_[rank][number], present = (rank - winners) >> 63;
          const std::uintptr_t address = spare + ((items + position * stride - spare) & present);
          slots.store(rank, load_item<Key>(reinterpret_cast<const char*>(address)), position, ~present);
        };
        if (is_kth) {
          store(std::max<int>(winners - 1, 0));
          continue;
        }
        for (int rank = 0; rank < k; ++rank) store(rank);
        if (k < problem.k) pad<Key>(problem, rows[number], k, worker_);
      }
    });
  }

  const KeyMaker<Key> maker_;
  Worker& worker_;
  Row rows_[kRows];
  // By position; in the end, positions by rank.
  alignas(kLineBytes) Key keys_[kMaxLaneRowItems + kMostRisers][kRows];
};

}  // namespace
}  // namespace pytopk::cpu
