// From the position of each row's k-th item to a mask: true where an item ranks no worse.
#pragma once

#include "cpu/simd/keys.h"

namespace pytopk::cpu {
namespace {

template <class Key>
class Marker {
 public:
  // A lane of any width can number the positions of such a piece.
  static constexpr int kPanelPositions = 127;

  explicit Marker(const Problem& problem) : maker_(problem) {}

  void mark_rows(Piece piece) {
    const int64_t stride = maker_.problem.axis.value_stride;
    for_each_row(maker_.problem, piece.first_row, piece.end_row, [&](int64_t, Offsets offsets) {
      const Cut cut = cut_at(offsets);
      cut_keys_[0] = cut.item;
      make_cut_keys(1);
      for (int64_t start = piece.begin; start < piece.end; start += kTileItems<Key>) {
        const int count = std::min<int64_t>(kTileItems<Key>, piece.end - start);
        const int present = std::clamp<int64_t>(cut.row.length - start, 0, count);
        if (present > 0) maker_.make(cut.row, start, present, keys_, kAheadBytes);
        const int ties = std::clamp<int64_t>(cut.position + 1 - start, 0, present);
        write(cut.row.values + start * stride, stride, count,
              [&, key = cut_keys_[0]](char* __restrict marks) {
                for (int i = 0; i < ties; ++i) marks[i] = keys_[i] >= key;
                for (int i = ties; i < present; ++i) marks[i] = keys_[i] > key;
                if (present < count) std::memset(marks + present, 0, count - present);
              });
      }
    });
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
      make_cut_keys(width);
      mark_panel(locate_row(maker_.problem, first), width, piece.begin, piece.end - piece.begin);
    }
  }

 private:
  // A row's k-th item. Without one, the row has no length.
  struct Cut {
    Row row;
    int64_t position;
    Key item;
  };

  __attribute__((always_inline, flatten)) Cut cut_at(Offsets offsets) const {
    const Problem& problem = maker_.problem;
    Row row = ragged_row_at(problem, offsets);
    const int64_t position =
        problem.index_size == 4 ? load_item<std::int32_t>(row.indices) : load_item<int64_t>(row.indices);
    if (uint64_t(position) < uint64_t(row.length))
      return {row, position, load_item<Key>(item_address(problem, row.items, position))};
    row.length = 0;
    return {row, -1, 0};
  }

  void make_cut_keys(int count) {
    maker_.swap_bytes_if_foreign(cut_keys_, count);
    maker_.convert_in_place(cut_keys_, count);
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
  // For each row of a panel: the k-th's key, and the positions in which a tie wins and an item exists.
  Key cut_keys_[kTileItems<Key>], ties_[kTileItems<Key>], present_[kTileItems<Key>];
  char spare_[kTileItems<Key>];
};

template <class Key>
void mark(const Problem& problem, const Plan& plan, Worker& caller) {
  const int64_t n = problem.axis.extent;
  if (plan.marks_panels) {
    for_each_piece(problem.rows, n, plan.task_rows, Marker<Key>::kPanelPositions, plan.threads, caller,
                   [&](Piece piece) { Marker<Key>(problem).mark_panels(piece); });
  } else {
    for_each_piece(problem.rows, n, plan.task_rows, kPieceBytes, plan.threads, caller,
                   [&](Piece piece) { Marker<Key>(problem).mark_rows(piece); });
  }
}

}  // namespace
}  // namespace pytopk::cpu
