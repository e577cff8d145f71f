// From a list of at least k candidates to a row's results.
#pragma once

#include "cpu/simd/keys.h"
#include "cpu/simd/list.h"
#include "cpu/simd/results.h"
#include "cpu/simd/sieve.h"

namespace pytopk::cpu {
namespace {

template <class Key, class Position>
class Ranker {
  using Pair = Candidate<Key, Position>;

 public:
  Ranker(const Problem& problem, Worker& worker) : maker_(problem), worker_(worker), finder_(worker) {}

  void finish(const RaggedRow& row, List<Key, Position> list) {
    if (maker_.problem.operation == Operation::Kth)
      return store_only<Key>(maker_.problem, row, list.take_kth(row.k, finder_, worker_));
    const bool sorted = maker_.problem.sorted;
    const bool counts_ranks = row.k <= kMaxCounted && (sorted || list.count <= kMaxCounted / 2);
    if (sorted && !counts_ranks) return sort_slice(row, list, {list.keys, list.count, worker_}, 0, 1);
    // Tied and descending rows leave their candidates ranked already.
    const bool is_ranked = counts_ranks && list.count > kMostUnchecked && list.descends();
    // Ranks cost the square of the count, so a cut soon pays.
    if (!is_ranked && list.count > (counts_ranks ? std::min<int64_t>(row.k + 32, kMaxLaneCount) : row.k))
      list.cut(row.k, worker_);
    if (is_ranked || !counts_ranks)
      return write(row, 0, row.k, [=](int64_t i) { return Pair{list.keys[i], list.positions[i]}; });
    Key ranks[kMaxLaneCount + kPaddingItems];
    Pair ranked[kMaxLaneCount];
    count_ranks(list.keys, list.count, ranks);
    for (int i = 0; i < list.count; ++i) ranked[ranks[i]] = {list.keys[i], list.positions[i]};
    write(row, 0, row.k, [&](int64_t rank) { return ranked[rank]; });
  }

  // Sorts and writes one of several ranges of keys, each with about as many winners. Only reads the list.
  void sort_slice(const RaggedRow& row, List<Key, Position> list, const CountedKeys<Key>& keys, int slice,
                  int slices) {
    auto floor_after = [&](int before) {
      // Sorting a few losers costs less than sifting them out.
      if (slices == 1 && list.count <= row.k + row.k / 4) return keys.least;
      return keys.floor(row.k * before / slices, row.k / slices / 16, worker_);
    };
    const Key floor = floor_after(slice + 1), above = slice == 0 ? keys.greatest : floor_after(slice);
    const int64_t first_rank = slice == 0 ? 0 : keys.at_least(above, worker_);
    const int64_t count = keys.at_least(floor, worker_) - first_rank;
    if (first_rank >= row.k || count <= 0) return;
    const Key ceiling = slice == 0 ? above : above - 1;

    Pair* const pairs = pairs_.reserve(2 * count);
    if (count == list.count) {
      worker_.in_pieces(count, [=](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) pairs[i] = {list.keys[i], list.positions[i]};
      });
    } else {
      Pair* next = pairs;
      for_each_between(list.keys, list.count, floor, ceiling, worker_,
                       [&](int64_t i) { *next++ = {list.keys[i], list.positions[i]}; });
    }
    const Pair* sorted = sort_by_key(pairs, pairs + count, count, floor, ceiling, worker_);
    write(row, first_rank, std::min(count, row.k - first_rank), [=](int64_t i) { return sorted[i]; });
  }

 private:
  // Beyond this a radix sort is quicker.
  static constexpr int kMaxCounted = std::min(14 * kLanes<Key>, kMaxLaneCount);
  static constexpr int kMostUnchecked = 2 * kLanes<Key>;  // so few are ranked as soon as checked
  static constexpr int kAheadWinners = 32;

  template <class PairAt>
  void write(const RaggedRow& row, int64_t first_rank, int64_t count, PairAt pair_at) const {
    with_slots<Key>(maker_.problem, [&](auto slots_of) {
      // Copies, which the stores cannot alias.
      const KeyMaker<Key> maker = maker_;
      const auto slots = slots_of(row);
      const int64_t first = first_rank, total = count;
      for (int64_t begin = 0; begin < total; begin += kTileBytes) {
        const int64_t end = std::min(begin + kTileBytes, total);
        // Magnitudes do not decode, so each winner is loaded again, from anywhere in the row.
        const int64_t fetched = maker.rule.by_magnitude() ? total - kAheadWinners : 0;
        for (int64_t i = begin; i < end; ++i) {
          if (i < fetched)
            prefetch(row.items,
                     int64_t(pair_at(i + kAheadWinners).position) * maker.problem.axis.input_stride);
          const Pair pair = pair_at(i);
          slots.store(first + i, maker.item(row, pair.key, pair.position), pair.position);
        }
        worker_.advance(end - begin);
      }
    });
  }

  const KeyMaker<Key> maker_;
  Worker& worker_;
  Buffer<Pair> pairs_;
  KthFinder<Key> finder_;
};

}  // namespace
}  // namespace pytopk::cpu
