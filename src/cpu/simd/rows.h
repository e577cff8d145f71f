// The best k of a row: its scan and its ranking, on one thread or shared among several.
#pragma once

#include "cpu/simd/ranker.h"
#include "cpu/simd/scanner.h"

namespace pytopk::cpu {
namespace {

// Pads the results of a row whose given floor left it only `count` candidates, and returns what is left of
// it.
template <class Key>
RaggedRow shortened(const Problem& problem, RaggedRow row, int64_t count, Worker& worker) {
  if (count < row.k) pad<Key>(problem, row, row.k = count, worker);
  return row;
}

// What one thread needs to take whole rows.
template <class Key, class Position>
struct RowSelector {
  const Problem& problem;
  const RowPlan& plan;
  Worker& worker;
  Scanner<Key, Position> scanner;
  Ranker<Key, Position> ranker;
  Lists<Key, Position> memory;

  RowSelector(const Problem& problem, const RowPlan& plan, Worker& worker)
      : problem(problem),
        plan(plan),
        worker(worker),
        scanner(problem, plan, worker),
        ranker(problem, worker) {}

  void select(const RaggedRow& row) {
    memory.reserve(1, plan.list_capacity);
    List<Key, Position> list = memory.empty();
    if (problem.floor_distance != 0 && scanner.list_from_given_floor(row, list)) {
      const RaggedRow rest = shortened<Key>(problem, row, list.count, worker);
      if (rest.k > 0) ranker.finish(rest, list);
      return;
    }
    if (problem.operation != Operation::Kth || plan.survey != Survey::Keys) {
      scanner.list_row(row, list);
    } else if (const int64_t position = scanner.find_kth_at_floor(row, list); position >= 0) {
      return store_only<Key>(problem, row, position);
    }
    ranker.finish(row, list);
  }
};

// Scans each part of a row into a list of its own, and joins those.
template <class Key, class Position>
List<Key, Position> scan_in_parts(const Problem& problem, const RowPlan& plan, const Row& row, Key floor,
                                  const Lists<Key, Position>& memory, Worker& caller) {
  const int64_t share = divide_up(row.length, plan.parts);
  std::vector<int64_t> counts(plan.parts);
  Tasks tasks(plan.parts);
  caller.share(plan.parts, [&](Worker& worker) {
    Scanner<Key, Position> scanner(problem, plan, worker);
    for (int64_t part; tasks.take(part);) {
      List<Key, Position> list = memory.empty(part);
      scanner.scan(row, std::min(part * share, row.length), std::min((part + 1) * share, row.length), floor,
                   list);
      counts[part] = list.count;
    }
  });
  List<Key, Position> joined = memory.empty();
  joined.count = counts[0];
  for (int part = 1; part < plan.parts; ++part) {
    std::memmove(joined.keys + joined.count, memory.empty(part).keys, counts[part] * sizeof(Key));
    std::memmove(joined.positions + joined.count, memory.empty(part).positions,
                 counts[part] * sizeof(Position));
    joined.count += counts[part];
    caller.advance(counts[part]);
  }
  return joined;
}

template <class Key, class Position>
void select_in_parts(const Problem& problem, const RowPlan& plan, RaggedRow row, Lists<Key, Position>& memory,
                     Worker& caller) {
  memory.reserve(plan.parts, plan.list_capacity);
  Scanner<Key, Position> scanner(problem, plan, caller);
  const Key given = scanner.given_floor(row), floor = std::max(scanner.find_floor(row), given);
  auto list = scan_in_parts(problem, plan, row, floor, memory, caller);
  if (list.count < row.k && floor > given) {
    caller.count(Fallback::Rescan);
    list = scan_in_parts(problem, plan, row, given, memory, caller);
  }
  row = shortened<Key>(problem, row, list.count, caller);
  if (row.k == 0) return;
  if (plan.slices == 1) return Ranker<Key, Position>(problem, caller).finish(row, list);
  const CountedKeys<Key> keys(list.keys, list.count, caller);
  Tasks tasks(plan.slices);
  caller.share(plan.slices, [&](Worker& worker) {
    Ranker<Key, Position> ranker(problem, worker);
    for (int64_t slice; tasks.take(slice);) ranker.sort_slice(row, list, keys, slice, plan.slices);
  });
}

}  // namespace
}  // namespace pytopk::cpu
