// Walks over rows, and shares out work that treats each place of each row alone.
#pragma once

#include <algorithm>

#include "common/row.h"
#include "cpu/plan.h"
#include "cpu/workers.h"

namespace pytopk::cpu {

// Calls visit(number, offsets) for the rows from `first` to `end`, with no division for most.
template <class Visit>
__attribute__((always_inline)) inline void for_each_row(const Problem& problem, std::int64_t first,
                                                        std::int64_t end, Visit visit) {
  const Dim inner = problem.rank > 0 ? problem.dims[0] : Dim{1};
  for (std::int64_t number = first; number < end;) {
    const std::int64_t run_end =
        problem.rank == 1 ? end : std::min(end, number + inner.extent - number % inner.extent);
    for (Offsets offsets = cell_offsets(problem, number); number < run_end;
         offsets = offsets_along(inner, 1, offsets))
      visit(number++, offsets);
  }
}

// The places from `begin` to `end` in each of some rows.
struct Piece {
  std::int64_t first_row, end_row, begin, end;
};

// Covers `rows` rows of `extent` places with pieces of up to `piece_rows` by `piece_extent`.
void for_each_piece(std::int64_t rows, std::int64_t extent, std::int64_t piece_rows,
                    std::int64_t piece_extent, int threads, Worker& caller,
                    const std::function<void(Piece)>& visit);

// Also gives each length in 16 bits, capped, which suffices to tell the short rows.
void locate_rows(const Problem& problem, std::int64_t first, int count, RaggedRow* rows,
                 std::int16_t* capped_lengths);

}  // namespace pytopk::cpu
