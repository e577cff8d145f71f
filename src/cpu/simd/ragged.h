// Rows with lengths or ks of their own. Each takes the way that a full row of its size would.
#pragma once

#include "cpu/simd/argmax.h"
#include "cpu/simd/bracket.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/rows.h"

namespace pytopk::cpu {
namespace {

template <class Key, class Position>
class RaggedSelector {
 public:
  RaggedSelector(const Problem& problem, const Plan& plan, Worker& worker)
      : problem_(problem),
        plan_(plan),
        worker_(worker),
        lanes_(problem, row_plan_, worker),
        argmax_(problem, row_plan_, worker),
        rows_(problem, row_plan_, worker),
        bracket_(problem, row_plan_, worker) {}

  // A tiny row waits for others of about its length, to fill the lanes.
  void queue_for_lanes(const RaggedRow& row) {
    Queue& queue = queues_[(row.length > 8) + (row.length > 20) + (row.length > 48)];
    queue.rows[queue.count++] = row;
    if (queue.count == LaneSelector<Key>::kRows) lanes_.select(queue.rows, std::exchange(queue.count, 0));
  }

  void empty_queues() {
    for (Queue& queue : queues_) {
      if (queue.count > 0) lanes_.select(queue.rows, std::exchange(queue.count, 0));
    }
  }

  // Only the calling thread may share a row.
  void select(const RaggedRow& row, bool is_shared) {
    worker_.advance(1);
    pad<Key>(problem_, row, row.k, worker_);
    if (row.k == 0) return;
    row_plan_ = plan_row(problem_, plan_, row.length, row.k, is_shared);
    switch (row_plan_.strategy) {
      case Strategy::Argmax:
        return argmax_.select(row);
      case Strategy::Bracket:
        return bracket_.select(row);
      case Strategy::Parts:
        return select_in_parts(problem_, row_plan_, row, rows_.memory, worker_);
      default:
        return rows_.select(row);
    }
  }

 private:
  struct Queue {
    int count = 0;
    RaggedRow rows[LaneSelector<Key>::kRows];
  };

  const Problem& problem_;
  const Plan& plan_;
  Worker& worker_;
  RowPlan row_plan_{};
  Queue queues_[4];
  LaneSelector<Key> lanes_;
  Argmax<Key> argmax_;
  RowSelector<Key, Position> rows_;
  Bracket<Key, Position> bracket_;
};

}  // namespace
}  // namespace pytopk::cpu
