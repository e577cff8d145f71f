// The strategies: how the threads share the scans and the ranking.
#pragma once

#include "cpu/simd/mark.h"
#include "cpu/simd/panel.h"
#include "cpu/simd/ragged.h"

namespace pytopk::cpu {
namespace {

RaggedRow full_row(const Problem& problem, int64_t number) {
  const Row row = locate_row(problem, number);  // copied by fields, which stay in registers
  return {{row.items, row.length, row.values, row.indices}, problem.k, 0};
}

// Calls selector.select(row), or selector.select(first, count) for a selector that takes several at once.
template <class Selector, int kRowsAtOnce = 1>
void select_by_rows(const Problem& problem, const Plan& plan, Worker& caller) {
  Tasks tasks(divide_up(problem.rows, plan.task_rows));
  caller.share(plan.threads, [&](Worker& worker) {
    Selector selector(problem, plan, worker);
    for (int64_t task; tasks.take(task);) {
      const int64_t end = std::min((task + 1) * plan.task_rows, problem.rows);
      for (int64_t row = task * plan.task_rows; row < end; row += kRowsAtOnce) {
        if constexpr (kRowsAtOnce == 1) {
          selector.select(full_row(problem, row));
        } else {
          selector.select(row, std::min<int64_t>(kRowsAtOnce, end - row));
        }
      }
    }
  });
}

template <class Key, class Position>
void select_by_columns(const Problem& problem, const Plan& plan, Worker& caller) {
  const int64_t neighbours = problem.dims[0].extent, panels = divide_up(neighbours, plan.task_rows);
  Tasks tasks(problem.rows / neighbours * panels);
  caller.share(plan.threads, [&](Worker& worker) {
    RowSelector<Key, Position> selector(problem, plan, worker);
    Panel<Key, Position> panel(problem, plan, worker);
    for (int64_t task; tasks.take(task);) {
      const int64_t first_column = task % panels * plan.task_rows;
      const int64_t first_row = task / panels * neighbours + first_column;
      const int width = std::min(plan.task_rows, neighbours - first_column);
      panel.scan(locate_row(problem, first_row), width);
      for (int column = 0; column < width; ++column) {
        const RaggedRow row = full_row(problem, first_row + column);
        if (panel.list(column).count >= problem.k) {
          selector.ranker.finish(row, panel.list(column));
        } else {
          worker.count(Fallback::Rescan);
          selector.select(row);
        }
      }
    }
  });
}

template <class Key, class Position>
void select_by_parts(const Problem& problem, const Plan& plan, Worker& caller) {
  Lists<Key, Position> memory;
  for (int64_t row = 0; row < problem.rows; ++row)
    select_in_parts(problem, plan, full_row(problem, row), memory, caller);
}

template <class Key, class Position>
void select_with(const Problem& problem, const Plan& plan, Worker& caller) {
  switch (plan.strategy) {
    case Strategy::Rows:
      return select_by_rows<RowSelector<Key, Position>>(problem, plan, caller);
    case Strategy::Parts:
      return select_by_parts<Key, Position>(problem, plan, caller);
    case Strategy::Columns:
      return select_by_columns<Key, Position>(problem, plan, caller);
    default:
      return select_ragged<Key, Position>(problem, fit_to_data(problem, plan), caller);
  }
}

template <class Key>
void select_with(const Problem& problem, const Plan& plan, Worker& caller) {
  if (problem.operation == Operation::Mark) return mark<Key>(problem, plan, caller);
  if (plan.strategy == Strategy::Lanes)
    return select_by_rows<LaneSelector<Key>, kLineItems<Key>>(problem, plan, caller);
  if (plan.strategy == Strategy::Argmax) return select_by_rows<Argmax<Key>>(problem, plan, caller);
  if (needs_long_positions(problem)) return select_with<Key, uint64_t>(problem, plan, caller);
  select_with<Key, std::uint32_t>(problem, plan, caller);
}

void select(const Problem& problem, const Plan& plan, Worker& caller) {
  if (problem.type.size == 1) return select_with<std::int8_t>(problem, plan, caller);
  if (problem.type.size == 2) return select_with<std::int16_t>(problem, plan, caller);
  if (problem.type.size == 4) return select_with<std::int32_t>(problem, plan, caller);
  select_with<int64_t>(problem, plan, caller);
}

}  // namespace
}  // namespace pytopk::cpu
