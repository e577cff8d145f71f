#include "cpu/merge.h"

#include "common/merge.h"
#include "cpu/walks.h"

namespace pytopk::cpu {
namespace {

// By value, so that the stores cannot alias what the loop reads.
template <class Bits>
void merge_rows(const Problem problem, Piece piece, Worker& worker) {
  const KeyRule keys(problem.type, problem.ordering);
  for (std::int64_t number = piece.first_row; number < piece.end_row; ++number) {
    const MergedRow<Bits> row(problem, keys, number);
    const auto first = row.list(0), second = row.list(1);
    auto held = first.or_padding(0), added = second.or_padding(0);
    std::int64_t taken = 0;  // from the second list
    worker.in_pieces(problem.k, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t rank = begin; rank < end; ++rank) {
        if (added.beats(held)) {
          row.store(rank, added);
          added = second.or_padding(++taken);
        } else {
          row.store(rank, held);
          held = first.or_padding(rank + 1 - taken);
        }
      }
    });
  }
}

}  // namespace

void merge(const Problem& problem, const Plan& plan, Worker& caller) {
  Tasks tasks(divide_up(problem.rows, plan.task_rows));
  caller.share(std::min<std::int64_t>(plan.threads, problem.rows), [&](Worker& worker) {
    for (std::int64_t task; tasks.take(task);) {
      const Piece piece{task * plan.task_rows, std::min((task + 1) * plan.task_rows, problem.rows)};
      with_word(problem.type.size, [&](auto word) { merge_rows<decltype(word)>(problem, piece, worker); });
    }
  });
}

}  // namespace pytopk::cpu
