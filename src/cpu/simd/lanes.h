// Tiny rows, one in each lane of a vector: every item is inserted into its row's best k so far. The work is
// the same for any data, and has almost no cost for each row.
#pragma once

#include "cpu/simd/keys.h"
#include "cpu/simd/results.h"

namespace pytopk::cpu {
namespace {

template <class Key>
class LaneSelector {
 public:
  static constexpr int kRows = kLineItems<Key>;

  LaneSelector(const Problem& problem, const RowPlan&, Worker& worker) : maker_(problem), worker_(worker) {}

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
      for (int row = 0; row < count; ++row) transpose(rows_[row].items, stride, n, &keys_[0][row]);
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
    for (int row = 0; row < count; ++row) {
      n = std::max<int>(n, rows[row].length), k = std::max<int>(k, rows[row].k);
      last_positions[row] = rows[row].length - 1;
    }
    // Reading on past a row's end, as far as the array goes, spares a branch that depends on its length.
    for (int row = 0; row < count; ++row) {
      const int readable = std::min<int64_t>(n, problem.axis.extent - rows[row].first_position);
      transpose(rows[row].items, problem.axis.input_stride, readable, &keys_[0][row]);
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
  // Whether the items at each position of kRows rows fill a line.
  bool are_neighbours(int64_t first) const {
    const Dim& inner = maker_.problem.dims[0];
    return inner.input_stride == sizeof(Key) && first % inner.extent + kRows <= inner.extent;
  }

  static void transpose(const char* items, int64_t stride, int count, Key* column) {
    prefetch(items, kAheadBytes);
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) std::memcpy(column + i * kRows, items + i * stride, sizeof(Key));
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
    Vector<Key> best[kMaxLaneRowItems], places[kMaxLaneRowItems];
    for (int number = 0; number < n; ++number) {
      // What loses a place is carried on to the next. Only a greater key displaces an earlier one.
      const auto key = load(&keys_[number][lane]), position = splat<Key>(number);
      auto carried = key, carried_place = position;
      const int filled = std::min(number, k);
      for (int rank = 0; rank < filled; ++rank) {
        const auto holder = best[rank], holder_place = places[rank];
        const auto gives_way = key > holder;
        best[rank] = greater_of(holder, carried);
        places[rank] = gives_way ? carried_place : holder_place;
        carried = lesser_of(holder, key);
        carried_place = gives_way ? holder_place : position;
      }
      if (filled < k) best[filled] = carried, places[filled] = carried_place;
    }
    for (int rank = 0; rank < k; ++rank) store(&keys_[rank][lane], places[rank]);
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
  alignas(kLineBytes) Key keys_[kMaxLaneRowItems][kRows] = {};  // by position; in the end, positions by rank
};

}  // namespace
}  // namespace pytopk::cpu
