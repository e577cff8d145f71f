#include "cpu/merge.h"

#include "common/merge.h"
#include "cpu/walks.h"

namespace pytopk::cpu {
namespace {

constexpr std::int64_t kPieceRanks = 1 << 14;

// By value, so that the stores cannot alias what the loop reads.
template <class Bits>
void merge_piece(const Problem problem, Piece piece) {
  const KeyRule keys(problem.type, problem.ordering);
  for (std::int64_t row = piece.first_row; row < piece.end_row; ++row)
    MergedRow<Bits>(problem, keys, row).write(piece.begin, piece.end);
}

}  // namespace

void merge(const Problem& problem, const Plan& plan, Worker& caller) {
  for_each_piece(
      problem.rows, problem.k, plan.task_rows, kPieceRanks, plan.threads, caller, [&](Piece piece) {
        with_word(problem.type.size, [&](auto word) { merge_piece<decltype(word)>(problem, piece); });
      });
}

}  // namespace pytopk::cpu
