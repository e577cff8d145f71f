#include "cpu/walks.h"

namespace pytopk::cpu {

using std::int64_t;

void for_each_piece(int64_t rows, int64_t extent, int64_t piece_rows, int64_t piece_extent, int threads,
                    Worker& caller, const std::function<void(Piece)>& visit) {
  const int64_t pieces_along = divide_up(extent, piece_extent);
  const int64_t pieces = divide_up(rows, piece_rows) * pieces_along;
  Tasks tasks(pieces);
  caller.share(std::min<int64_t>(threads, pieces), [&](Worker& worker) {
    for (int64_t task; tasks.take(task);) {
      const int64_t row = task / pieces_along * piece_rows, begin = task % pieces_along * piece_extent;
      const Piece piece{row, std::min(row + piece_rows, rows), begin, std::min(begin + piece_extent, extent)};
      visit(piece);
      worker.advance((piece.end_row - row) * (piece.end - begin));
    }
  });
}

__attribute__((flatten)) void locate_rows(const Problem& __restrict problem, int64_t first, int count,
                                          RaggedRow* __restrict rows,
                                          std::int16_t* __restrict capped_lengths) {
  auto locate = [&](int64_t number, Offsets offsets) {
    // By fields: a copy of the whole would load in vectors what was just stored in words, and stall.
    const RaggedRow row = ragged_row_at(problem, offsets);
    RaggedRow& copy = rows[number - first];
    copy.items = row.items, copy.length = row.length, copy.values = row.values, copy.indices = row.indices;
    copy.k = row.k, copy.first_position = row.first_position;
    capped_lengths[number - first] = std::min<int64_t>(row.length, INT16_MAX);
  };
  // The same loop twice, so that the compiler drops its tests in the usual case.
  const ItemType type = problem.lengths.type;
  if (type.size == 8 && type.kind == Kind::Signed && !type.byte_swapped && !problem.ks.address)
    return for_each_row(problem, first, first + count, locate);
  for_each_row(problem, first, first + count, locate);
}

}  // namespace pytopk::cpu
