// Shares out work that treats each place of each row alone.
#pragma once

#include <algorithm>

#include "cpu/plan.h"
#include "cpu/workers.h"

namespace pytopk::cpu {

// The places from `begin` to `end` in each of some rows.
struct Piece {
  std::int64_t first_row, end_row, begin, end;
};

// Covers `rows` rows of `extent` places with pieces of up to `piece_rows` by `piece_extent`.
inline void for_each_piece(std::int64_t rows, std::int64_t extent, std::int64_t piece_rows,
                           std::int64_t piece_extent, int threads, Worker& caller,
                           const std::function<void(Piece)>& visit) {
  const std::int64_t pieces_along = divide_up(extent, piece_extent);
  const std::int64_t pieces = divide_up(rows, piece_rows) * pieces_along;
  Tasks tasks(pieces);
  caller.share(std::min<std::int64_t>(threads, pieces), [&](Worker& worker) {
    for (std::int64_t task; tasks.take(task);) {
      const std::int64_t row = task / pieces_along * piece_rows, begin = task % pieces_along * piece_extent;
      const Piece piece{row, std::min(row + piece_rows, rows), begin, std::min(begin + piece_extent, extent)};
      visit(piece);
      worker.advance((piece.end_row - row) * (piece.end - begin));
    }
  });
}

}  // namespace pytopk::cpu
