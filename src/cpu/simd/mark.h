// From the position of each row's k-th item to a mask: true where an item ranks no worse.
#pragma once

#include "cpu/simd/keys.h"
#include "cpu/simd/shuffles.h"

namespace pytopk::cpu {
namespace {

template <class Key>
class Marker {
 public:
  // A lane of any width can number the positions of such a piece.
  static constexpr int kPanelPositions = 127;

  explicit Marker(const Problem& problem) : maker_(problem) { std::fill_n(edge_, kEdge, -1); }

  void mark_rows(Piece piece) {
    const int64_t stride = maker_.problem.axis.value_stride;
    for_each_row(maker_.problem, piece.first_row, piece.end_row, [&](int64_t, Offsets offsets) {
      const Cut cut = cut_at(offsets);
      for (int64_t start = piece.begin; start < piece.end; start += kTileItems<Key>) {
        const int count = std::min<int64_t>(kTileItems<Key>, piece.end - start);
        const int present = std::clamp<int64_t>(cut.row.length - start, 0, count);
        const int ties = std::clamp<int64_t>(cut.position + 1 - start, 0, count);
        const int read = std::max(present, std::min(count, kVectorBytes));  // which spares a copy
        write(cut.row.values + start * stride, stride, count, [&](char* marks) {
          if (present > 0)
            compare(maker_.packed(cut.row, start, read, keys_), read, maker_.native(cut.item), ties, marks);
          if (present < count) std::memset(marks + present, 0, count - present);
        });
      }
    });
  }

  // Short rows that lie end to end, as do their marks, get their keys and their bytes as one run.
  void mark_runs(Piece piece) {
    const Problem& problem = maker_.problem;
    const int64_t n = problem.axis.extent, index_stride = problem.dims[0].index_stride;
    const int index_size = problem.index_size;
    for (int64_t first = piece.first_row, rows; first < piece.end_row; first += rows) {
      rows = std::min(piece.end_row - first, kTileItems<Key> / n);
      const Row run = locate_row(problem, first);
      const int count = rows * n;
      maker_.make(run.items, sizeof(Key), count, keys_, kAheadBytes);
      // Each row overwrites what the one before has spilled.
      auto mark_each = [&, this](int vectors) __attribute__((always_inline)) {
        const char* index = run.indices;
        for (int64_t start = 0; start < count; start += n, index += index_stride) {
          const int64_t position = load_position(index, index_size);
          const Key cut = position < 0 ? kGreatest<Key> : keys_[start + position];
          for (int i = 0; i < vectors * kLanes<Key>; i += kLanes<Key>) {
            const auto keys = load(keys_ + start + i);
            store(wins_ + start + i,
                  Vector<Key>(keys > cut) | (Vector<Key>(keys == cut) & load(flags(position + 1) + i)));
          }
        }
      };
      n <= kLanes<Key> ? mark_each(1) : mark_each(divide_up(n, kLanes<Key>));
      write_flags(count, run.values, [this](int64_t first, int64_t i) { return load(wins_ + first + i); });
    }
  }

  // With vectors across the rows, of which there may be a tile.
  void mark_panels(Piece piece) {
    const Dim& inner = maker_.problem.dims[0];
    for (int64_t first = piece.first_row, width; first < piece.end_row; first += width) {
      width = std::min(piece.end_row - first, inner.extent - first % inner.extent);
      for_each_row(maker_.problem, first, first + width, [&](int64_t number, Offsets offsets) {
        const Cut cut = cut_at(offsets);
        cut_keys_[number - first] = cut.item;
        ties_[number - first] = std::clamp<int64_t>(cut.position + 1 - piece.begin, 0, kPanelPositions);
        present_[number - first] = std::clamp<int64_t>(cut.row.length - piece.begin, 0, kPanelPositions);
      });
      maker_.swap_bytes_if_foreign(cut_keys_, width);
      maker_.convert_in_place(cut_keys_, width);
      mark_panel(locate_row(maker_.problem, first), width, piece.begin, piece.end - piece.begin);
    }
  }

 private:
  static constexpr int kEdge = std::max(kMaxRunRowItems, kVectorBytes);

  // A row's k-th item. Without one, the row has no length.
  struct Cut {
    Row row;
    int64_t position;
    Key item;
  };

  static int64_t load_position(const char* index, int size) {
    return size == 4 ? load_item<std::int32_t>(index) : load_item<int64_t>(index);
  }

  __attribute__((always_inline, flatten)) Cut cut_at(Offsets offsets) const {
    const Problem& problem = maker_.problem;
    Row row = ragged_row_at(problem, offsets);
    const int64_t position = load_position(row.indices, problem.index_size);
    if (uint64_t(position) < uint64_t(row.length))
      return {row, position, load_item<Key>(item_address(problem, row.items, position))};
    row.length = 0;
    return {row, -1, 0};
  }

  // Up to kEdge flags, of which the first `count` are -1 and the others 0.
  const Key* flags(int64_t count) const { return edge_ + kEdge - count; }

  // Marks the packed items that beat `cut`, or among the first `ties` equal it.
  __attribute__((noinline)) void compare(const char* items, int count, Key cut, int ties, char* marks) {
    if (count < kVectorBytes) items = static_cast<char*>(std::memmove(keys_, items, count * sizeof(Key)));
    bool is_least;
    maker_.with_encoder([&](auto keys_of) __attribute__((flatten)) {
      // The bar is one lower where a tie wins. None lies below the least key, but then all those items win.
      const auto bars = keys_of(splat(cut));
      is_least = bars[0] == kLeast<Key>;
      write_flags(count, marks, [=, lowered = is_least ? 0 : ties](int64_t first, int64_t i) {
        const char* const address = items + (first + i) * sizeof(Key);
        if (i * sizeof(Key) % kLineBytes == 0) prefetch(address, kAheadBytes);
        const auto steps = load(flags(std::clamp<int64_t>(lowered - first, 0, kVectorBytes)) + i);
        return Vector<Key>(keys_of(load<Key>(address)) > bars + steps);
      });
    });
    if (is_least) std::memset(marks, 1, ties);
  }

  // flags_at(first, i) gives the vector at first + i, where i is below kVectorBytes.
  template <class FlagsAt>
  __attribute__((always_inline)) static void write_flags(int count, char* marks, const FlagsAt& flags_at) {
    char few[kVectorBytes];
    char* const whole = count < kVectorBytes ? few : marks;
    // The last vector of marks overlaps the one before.
    for (int64_t first = 0, last = std::max(count - kVectorBytes, 0);;
         first = std::min(first + kVectorBytes, last)) {
      const Bytes bytes = narrowed<std::int8_t, Key>([&](int64_t i) { return flags_at(first, i); }, 0);
      store(reinterpret_cast<std::int8_t*>(whole + first), bytes & 1);
      if (first == last) break;
    }
    if (count < kVectorBytes) std::memcpy(marks, few, count);
  }

  void mark_panel(const Row& first_row, int width, int64_t start, int positions) {
    const Dim &axis = maker_.problem.axis, &inner = maker_.problem.dims[0];
    const int64_t ahead = (1 + kAheadBytes / (width * sizeof(Key))) * axis.input_stride;
    for (Key step = 0; step < positions; ++step) {
      maker_.make(first_row.items + (start + step) * axis.input_stride, inner.input_stride, width, keys_,
                  ahead);
      write(first_row.values + (start + step) * axis.value_stride, inner.value_stride, width,
            [&, step, width](char* __restrict marks) {
              for (int i = 0; i < width; ++i) {
                const bool wins =
                    (keys_[i] > cut_keys_[i]) | ((keys_[i] == cut_keys_[i]) & (step < ties_[i]));
                marks[i] = wins & (step < present_[i]);
              }
            });
    }
  }

  // Has `fill` make packed marks: where they belong, if they are packed there.
  template <class Fill>
  void write(char* marks, int64_t stride, int count, Fill fill) {
    fill(stride == 1 ? marks : spare_);
    if (stride == 1) return;
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) marks[i * stride] = spare_[i];
  }

  const KeyMaker<Key> maker_;
  alignas(kLineBytes) Key keys_[kTileItems<Key> + kPaddingItems];
  alignas(kLineBytes) Key wins_[kTileItems<Key> + kPaddingItems];  // of a run
  // For each row of a panel: the k-th's key, and the positions in which a tie wins and an item exists.
  alignas(kLineBytes) Key cut_keys_[kTileItems<Key>], ties_[kTileItems<Key>], present_[kTileItems<Key>];
  Key edge_[2 * kEdge] = {};  // set, and then clear
  char spare_[kTileItems<Key>];
};

template <class Key>
void mark(const Problem& problem, const Plan& plan, Worker& caller) {
  const int64_t n = problem.axis.extent;
  if (plan.marking == Marking::Panels) {
    for_each_piece(problem.rows, n, plan.task_rows, Marker<Key>::kPanelPositions, plan.threads, caller,
                   [&](Piece piece) { Marker<Key>(problem).mark_panels(piece); });
  } else {
    for_each_piece(problem.rows, n, plan.task_rows, kPieceBytes, plan.threads, caller, [&](Piece piece) {
      Marker<Key> marker(problem);
      plan.marking == Marking::Runs ? marker.mark_runs(piece) : marker.mark_rows(piece);
    });
  }
}

}  // namespace
}  // namespace pytopk::cpu
