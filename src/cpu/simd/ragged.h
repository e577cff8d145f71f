// Plans row by row, so that each takes the way that suits its own length and k.
#pragma once

#include "cpu/simd/argmax.h"
#include "cpu/simd/bracket.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/planes.h"
#include "cpu/simd/rows.h"

namespace pytopk::cpu {
namespace {

// Tiny rows wait here for others of about their length, to fill the lanes.
template <class Selector>
class LaneQueues {
 public:
  LaneQueues(const Problem& problem, const Plan& plan, int longest, Worker& worker)
      : longest_(longest), lanes_(problem, plan, worker) {}

  // Of the rows with a bit in `left`, takes the tiny ones, and returns the others' bits.
  __attribute__((noinline)) uint64_t take(const RaggedRow* rows, const std::int16_t* capped_lengths,
                                          uint64_t left) {
    for (int number = 0; number < kQueues && left != 0; ++number) {
      const uint64_t members = left & ~longer_than(capped_lengths, std::min(kLongest[number], longest_));
      add(queues_[number], rows, members);
      left ^= members;
    }
    return left;
  }

  void finish() {
    for (Queue& queue : queues_) {
      if (queue.count > 0) lanes_.select(queue.rows, std::exchange(queue.count, 0));
    }
  }

 private:
  static constexpr int kRows = Selector::kRows;
  static constexpr int kQueues = 5, kLongest[kQueues] = {8, 20, 48, kMaxLaneRowItems, kMaxPlaneRowItems};

  struct Queue {
    int count = 0;
    RaggedRow rows[kRows];
  };

  static uint64_t longer_than(const std::int16_t* lengths, int length) {
    auto is_longer = [=](int64_t, int i) {
      return greater_bits<std::int16_t>(load(lengths + i), splat<std::int16_t>(length));
    };
    return word_of<std::int16_t>(is_longer, 0);
  }

  void add(Queue& queue, const RaggedRow* rows, uint64_t members) {
    if (members == ~uint64_t{0}) {
      for (int first = 0; first < kWordBits; first += kRows) lanes_.select(rows + first, kRows);
      return;
    }
    int count = queue.count;
    for (; members != 0; members &= members - 1) {
      queue.rows[count++] = rows[__builtin_ctzll(members)];
      if (count == kRows) lanes_.select(queue.rows, std::exchange(count, 0));
    }
    queue.count = count;
  }

  const int longest_;
  Queue queues_[kQueues];
  Selector lanes_;
};

// Copies rows that interleave in memory side by side, which reads each cache line once.
template <class Key>
class RowPacker {
 public:
  static constexpr int kRows = kLineItems<Key>;

  // Points up to kRows rows at their copies.
  __attribute__((noinline)) void pack(RaggedRow* rows, int count, int64_t stride, Worker& worker) {
    int64_t longest = 0;
    for (int i = 0; i < count; ++i) longest = std::max(longest, rows[i].length);
    // An odd number of lines, so that the copies do not compete for a set of the cache.
    const int64_t pitch = (divide_up(longest, kLineItems<Key>) | 1) * kLineItems<Key>;
    Key* const copies = copies_.reserve(count * pitch);
    in_batches(0, longest, [&](int64_t first, auto size) {
      for (int i = 0; i < size; ++i) {
        prefetch(rows[0].items, (first + i + kAheadLines) * stride);
        prefetch(rows[count - 1].items, (first + i + kAheadLines) * stride);
      }
      for (int row = 0; row < count; ++row) {
        const char* const items = rows[row].items + first * stride;
        for (int i = 0; i < size; ++i) copies[row * pitch + first + i] = load_item<Key>(items + i * stride);
      }
    });
    for (int i = 0; i < count; ++i) rows[i].items = reinterpret_cast<const char*>(copies + i * pitch);
    worker.advance(count * longest);
  }

 private:
  static constexpr int kAheadLines = 16;

  Buffer<Key> copies_;
};

template <class Key, class Position>
class RaggedSelector {
 public:
  // Only the calling thread may share rows with a team.
  RaggedSelector(const Problem& problem, Team team, Fault fault, Worker& worker)
      : problem_(problem),
        team_(team),
        fault_(fault),
        worker_(worker),
        argmax_(problem, row_plan_, worker),
        rows_(problem, row_plan_, worker),
        bracket_(problem, row_plan_, worker) {}

  __attribute__((noinline)) void select(const RaggedRow& row) {
    worker_.advance(1);
    pad<Key>(problem_, row, row.k, worker_);
    if (row.k == 0) return;
    if (row.length != row_plan_.n || row.k != row_plan_.k)
      row_plan_ = plan_row(problem_, row.length, row.k, team_, fault_);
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
  const Problem& problem_;
  const Team team_;
  const Fault fault_;
  Worker& worker_;
  RowPlan row_plan_{};
  Argmax<Key> argmax_;
  RowSelector<Key, Position> rows_;
  Bracket<Key, Position> bracket_;
};

template <class Key, class Position>
void select_ragged(const Problem& problem, const Plan& plan, Worker& caller) {
  Problem as_read = problem;
  if (plan.packs_rows) as_read.axis.input_stride = sizeof(Key);
  const int rows_at_once = plan.packs_rows ? RowPacker<Key>::kRows : kWordBits;
  Tasks tasks(divide_up(problem.rows, plan.task_rows));
  std::vector<RaggedRow> shared_rows;
  std::mutex mutex;
  caller.share(plan.threads, [&](Worker& worker) {
    std::unique_ptr<LaneQueues<LaneSelector<Key>>> lanes;
    std::unique_ptr<LaneQueues<PlaneSelector<Key>>> planes;
    if (plan.lane_length >= 0)
      lanes = std::make_unique<LaneQueues<LaneSelector<Key>>>(problem, plan, plan.lane_length, worker);
    if (plan.plane_length > plan.lane_length)
      planes = std::make_unique<LaneQueues<PlaneSelector<Key>>>(problem, plan, plan.plane_length, worker);
    RowPacker<Key> packer;
    RaggedSelector<Key, Position> selector(as_read, kAlone, plan.fault, worker);
    RaggedRow rows[kWordBits];
    std::int16_t capped_lengths[kWordBits] = {};
    for (int64_t task; tasks.take(task);) {
      const int64_t end = std::min((task + 1) * plan.task_rows, problem.rows);
      for (int64_t first = task * plan.task_rows; first < end; first += rows_at_once) {
        const int count = std::min<int64_t>(rows_at_once, end - first);
        locate_rows(problem, first, count, rows, capped_lengths);
        uint64_t left = ~uint64_t{0} >> (kWordBits - count);
        if (lanes) left = lanes->take(rows, capped_lengths, left);
        if (planes) left = planes->take(rows, capped_lengths, left);
        if (plan.packs_rows) packer.pack(rows, count, problem.axis.input_stride, worker);
        for (; left != 0; left &= left - 1) {
          const RaggedRow& row = rows[__builtin_ctzll(left)];
          if (row.length <= plan.shared_length) {
            selector.select(row);
          } else {
            const std::lock_guard lock(mutex);
            shared_rows.push_back(row);
          }
        }
      }
    }
    if (lanes) lanes->finish();
    if (planes) planes->finish();
  });
  if (shared_rows.empty()) return;
  RaggedSelector<Key, Position> selector(problem, plan.team, plan.fault, caller);
  for (const RaggedRow& row : shared_rows) selector.select(row);
}

}  // namespace
}  // namespace pytopk::cpu
