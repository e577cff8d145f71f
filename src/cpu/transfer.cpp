#include "cpu/transfer.h"

#include "common/row.h"
#include "cpu/batches.h"
#include "cpu/walks.h"

namespace pytopk::cpu {
namespace {

using std::int64_t;

constexpr int64_t kPieceSlots = 1 << 14;

// Calls `work` with the function that loads an integer of this type, which is a constant for the usual one.
template <class Work>
void with_loader(ItemType type, Work work) {
  if (type.size == 8 && !type.byte_swapped)
    return work([](const char* at) { return load_integer(at, {Kind::Signed, 8, false}); });
  work([type](const char* at) { return load_integer(at, type); });
}

template <class Label, class Load>
void gather_piece(const Problem& problem, Piece piece, Load load_position) {
  const Dim axis = problem.axis;
  const ItemType type = problem.type;
  const bool swaps = problem.integer_type.byte_swapped;
  for_each_row(problem, piece.first_row, piece.end_row, [&](int64_t, Offsets offsets) {
    const Row row = row_at(problem, offsets);
    for (int64_t slot = piece.begin; slot < piece.end; ++slot) {
      const int64_t position = load_position(row.indices + slot * axis.index_stride);
      const bool exists = std::uint64_t(position) < std::uint64_t(row.length);
      const Label label = exists ? load_integer(item_address(problem, row.items, position), type) : -1;
      char* const place = row.values + slot * axis.value_stride;
      swaps ? store_bytes(place, label, sizeof(label), true)
            : void(std::memcpy(place, &label, sizeof(label)));
    }
  });
}

template <class Word, class Load>
void scatter_piece(const Problem& problem, Piece piece, Load load_position) {
  const Dim axis = problem.axis;
  // The slots from `begin` to `end` steps away from a row's first, where a step may also lead to another row.
  auto scatter_along = [=](const Dim step, const Row row, int64_t begin, int64_t end) {
    char* const items = const_cast<char*>(row.items);
    in_batches(begin, end, [&](int64_t first, auto size) {
      std::uint64_t positions[size];
      Word values[size];
      for (int i = 0; i < size; ++i) {
        positions[i] = load_position(row.indices + (first + i) * step.index_stride);
        std::memcpy(values + i, row.values + (first + i) * step.value_stride, sizeof(Word));
      }
      for (int i = 0; i < size; ++i) {
        if (positions[i] >= std::uint64_t(axis.extent)) continue;
        char* const place =
            items + (first + i) * step.input_stride + int64_t(positions[i]) * axis.input_stride;
        std::memcpy(place, values + i, sizeof(Word));
      }
    });
  };
  const Dim next_slot{0, 0, axis.value_stride, axis.index_stride};
  if (problem.rank == 1 && problem.k < 8) {  // too few for a batch
    for (int64_t slot = piece.begin; slot < piece.end; ++slot)
      scatter_along(problem.dims[0], row_at(problem, offsets_along(next_slot, slot)), piece.first_row,
                    piece.end_row);
    return;
  }
  for_each_row(problem, piece.first_row, piece.end_row, [&](int64_t, Offsets offsets) {
    scatter_along(next_slot, row_at(problem, offsets), piece.begin, piece.end);
  });
}

}  // namespace

void gather(const Problem& problem, const Plan& plan, Worker& caller) {
  for_each_piece(problem.rows, problem.k, plan.task_rows, kPieceSlots, plan.threads, caller,
                 [&](Piece piece) {
                   with_word(problem.integer_type.size, [&](auto label) {
                     with_loader({Kind::Signed, problem.index_size, false},
                                 [&](auto load) { gather_piece<decltype(label)>(problem, piece, load); });
                   });
                 });
}

void scatter(const Problem& problem, const Plan& plan, Worker& caller) {
  char* const result = const_cast<char*>(problem.input);
  const int64_t row_bytes = problem.axis.extent * problem.type.size;
  if (row_bytes == 0) return;
  auto place_values = [&](Piece piece) {
    with_word(problem.type.size, [&](auto word) {
      with_loader(problem.integer_type,
                  [&](auto load) { scatter_piece<decltype(word)>(problem, piece, load); });
    });
  };
  // The rows that interleave fill a slab of memory together. Small slabs get their values while in the cache.
  const int64_t slab_rows = problem.axis.input_stride / problem.type.size, slab_bytes = slab_rows * row_bytes;
  if (slab_bytes <= 8 * kPieceBytes && !problem.is_zeroed) {
    const int64_t piece_rows = divide_up(kPieceBytes, slab_bytes) * slab_rows;
    return for_each_piece(
        problem.rows, row_bytes, piece_rows, row_bytes, plan.threads, caller, [&](Piece piece) {
          std::memset(result + piece.first_row * row_bytes, 0, (piece.end_row - piece.first_row) * row_bytes);
          place_values({piece.first_row, piece.end_row, 0, problem.k});
        });
  }
  if (!problem.is_zeroed) {
    for_each_piece(1, problem.rows * row_bytes, 1, 16 * kPieceBytes, plan.threads, caller,
                   [&](Piece piece) { std::memset(result + piece.begin, 0, piece.end - piece.begin); });
  }
  for_each_piece(problem.rows, problem.k, plan.task_rows, kPieceSlots, plan.threads, caller, place_values);
}

}  // namespace pytopk::cpu
