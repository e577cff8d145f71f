// The floor and the scan of a row.
#pragma once

#include "cpu/simd/item_sieve.h"
#include "cpu/simd/list.h"

namespace pytopk::cpu {
namespace {

template <class Key>
Key with_fault(const RowPlan& plan, Key floor) {
  if (plan.fault == Fault::None) return floor;
  return plan.fault == Fault::TooFewCandidates ? kGreatest<Key> : kLeast<Key>;
}

template <class Key, class Position>
class Scanner {
  static constexpr int kBlockItems = block_items(sizeof(Key));

 public:
  // The plan may change between rows.
  Scanner(const Problem& problem, const RowPlan& plan, Worker& worker)
      : maker_(problem), plan_(plan), worker_(worker) {}

  // Lists at least k candidates, the winners among them.
  void list_row(const Row& row, List<Key, Position>& list) {
    scan(row, 0, plan_.n, find_floor(row), list);
    if (list.count < plan_.k) rescan(row, list);
  }

  // For a short row's k-th alone, ties with the floor need no list. Gives its position if it is one of them,
  // and else -1, with the candidates listed.
  int64_t find_kth_at_floor(const Row& row, List<Key, Position>& list) {
    const Key floor = find_floor(row);
    if (floor < kGreatest<Key>) scan(row, 0, plan_.n, floor + 1, list);
    if (list.count >= plan_.k) return -1;
    Tie<Key> kth{floor, plan_.k - list.count};
    const int64_t position = find_tie(survey_.data(), plan_.n, kth);
    if (position < 0) rescan(row, list);
    return position;
  }

  // The key of the floor that the problem gives for the row, or else the least.
  Key given_floor(const Row& row) const {
    if (maker_.problem.floor_distance == 0) return kLeast<Key>;
    Key keys[kPaddingItems] = {};
    maker_.make(row.values + maker_.problem.floor_distance, sizeof(Key), 1, keys);
    return keys[0];
  }

  // Lists all that reach the given floor. Gives up, and returns false, if a survey would do better.
  bool list_from_given_floor(const Row& row, List<Key, Position>& list) {
    return fill_from_items(row, 0, plan_.n, given_floor(row), 2 * plan_.k + 16, list, most_span(), false) ==
           plan_.n;
  }

  // A likely lower bound of the k-th key. Any value is safe: a poor one costs time.
  Key find_floor(const Row& row) {
    survey_.reserve(plan_.survey_keys);
    if (plan_.survey == Survey::Sample) return with_fault(plan_, sampled_floor(row));
    if (plan_.survey == Survey::Blocks) {
      survey_blocks(row);
    } else {
      maker_.make(row, 0, plan_.n, survey_.data(), plan_.ahead_bytes);
    }
    return with_fault(plan_, sure_floor(plan_.survey == Survey::Blocks ? whole_block_keys() : plan_.n));
  }

  // Lists the items from `begin` to `end` that reach `floor`, but for some that k others beat. Unless the
  // survey is a sample, it must be the whole row that find_floor last had.
  void scan(const Row& row, int64_t begin, int64_t end, Key floor, List<Key, Position>& list) {
    list.count = 0;
    int64_t span = most_span();
    for (int64_t start = begin, limit = plan_.tie_limit; start < end; limit = plan_.list_limit) {
      start = plan_.survey == Survey::Keys ? fill_from_keys(start, floor, limit, list)
                                           : fill_from_items(row, start, end, floor, limit, list, span,
                                                             plan_.survey == Survey::Blocks);
      if (start == end) return;
      // Once k items reach the floor, later ones must exceed it.
      if (list.count >= plan_.list_limit) {
        worker_.count(Fallback::Tightening);
        floor = list.cut(plan_.k, worker_);
        span = kTileItems<Key>;  // a cut wastes the rest of a span, and more may follow
      }
      if (floor == kGreatest<Key>) return;
      ++floor;
    }
  }

 private:
  void rescan(const Row& row, List<Key, Position>& list) {
    worker_.count(Fallback::Rescan);
    scan(row, 0, plan_.n, kLeast<Key>, list);
  }

  int64_t most_span() const { return maker_.most_at_once(plan_.span_bytes / sizeof(Key)); }

  // Both scan until the list reaches `limit`, and return where they stopped.
  int64_t fill_from_keys(int start, Key floor, int64_t limit, List<Key, Position>& list) const {
    const Key* const keys = survey_.data();
    while (start < plan_.n && list.count < limit) {
      Position* const positions = list.positions + list.count;
      Key* const listed = list.keys + list.count;
      const int count = std::min<int>(kTileItems<Key>, plan_.n - start);
      const Sifted sifted =
          sift_from(keys + start, count, floor, Position(start), positions, limit - list.count);
      for (int i = 0; i < sifted.hits; ++i) listed[i] = keys[positions[i]];
      list.count += sifted.hits;
      start += sifted.items;
    }
    worker_.advance(plan_.n);
    return start;
  }

  // Sifts `span` items at first, and then more at a time. With `skips`, only the blocks that matter.
  int64_t fill_from_items(const Row& row, int64_t start, int64_t end, Key floor, int64_t limit,
                          List<Key, Position>& list, int64_t span, bool skips) {
    const ItemSieve<Key> sieve(maker_, floor);
    const int64_t first_new = list.count, most_span = this->most_span();
    for (; start < end && list.count < limit; span = std::min(2 * span, most_span)) {
      if (skips && (start = next_block(row, start, floor)) == end) break;
      const int64_t rest = std::min(end - start, skips ? kBlockItems - start % kBlockItems : span);
      const bool streams = are_streamed(rest * sizeof(Key));
      // The sieve reads whole words of items, so a last, partial word is copied.
      const int tile = rest < kWordBits ? rest : std::min<int64_t>(kTileItems<Key>, rest & -kWordBits);
      const int count = streams ? rest & -kBlockItems : tile;
      const char* items = maker_.packed(row, start, count, tile_);
      if (count < kWordBits) items = static_cast<char*>(std::memmove(tile_, items, count * sizeof(Key)));
      Position* const positions = list.positions + list.count;
      Key* const listed = list.keys + list.count;
      const int64_t ahead = skips ? 0 : plan_.ahead_bytes, enough = limit - list.count;
      const Sifted sifted = streams
                                ? sieve.sift_span(items, count, Position(start), positions, enough)
                                : sieve.sift_tile(items, count, ahead, Position(start), positions, enough);
      for (int i = 0; i < sifted.hits; ++i) {
        std::memcpy(listed + i, items + (positions[i] - start) * sizeof(Key), sizeof(Key));
      }
      list.count += sifted.hits;
      start += sifted.items;
      worker_.advance(count);
    }
    maker_.convert_in_place(list.keys + first_new, list.count - first_new);
    return start;
  }

  // From `start` on, where the first block is that may have a key from `floor` up; or the row's end. Memory
  // would be idle meanwhile, so this fetches more of the next row.
  int64_t next_block(const Row& row, int64_t start, Key floor) const {
    const Problem& problem = maker_.problem;
    const Key* const maxima = survey_.data();
    for (int64_t block = start / kBlockItems; block * kBlockItems < plan_.n; ++block) {
      if (problem.rank > 0)
        prefetch(row.items, problem.dims[0].input_stride + kAheadBytes + block * kLineBytes);
      if (reaching_bits<Key>(load(maxima + block * kLanes<Key>), splat(floor)))
        return std::max(start, block * kBlockItems);
    }
    return plan_.n;
  }

  int whole_block_keys() const { return plan_.n / kBlockItems * kLanes<Key>; }

  // Keeps a vector of maxima for each whole block, and one for the row's last kBlockItems.
  void survey_blocks(const Row& row) {
    auto survey = [&](int64_t start, int count, Key* maxima) {
      maker_.template find_maxima<kBlockItems>(maker_.packed(row, start, count, tile_), count, maxima,
                                               plan_.ahead_bytes);
    };
    const int64_t length = plan_.n / kBlockItems * kBlockItems;
    const int64_t most = maker_.most_at_once(length);
    for (int64_t start = 0; start < length; start += most)
      survey(start, std::min(most, length - start), survey_.data() + start / kBlockItems * kLanes<Key>);
    if (length < plan_.n) survey(plan_.n - kBlockItems, kBlockItems, survey_.data() + whole_block_keys());
    worker_.advance(plan_.n);
  }

  // Deals the survey's keys to about 2k groups. The k-th best of the groups' best is a sure bound.
  Key sure_floor(int count) {
    Key* const keys = survey_.data();
    if (plan_.n <= plan_.k + 2 * kLanes<Key>) return kLeast<Key>;
    const int groups = (2 * plan_.k + kLanes<Key> - 1) / kLanes<Key> * kLanes<Key>;
    // Maxima are always enough for the groups, and come in whole vectors.
    if (plan_.survey == Survey::Keys && 2 * groups > count)
      return floor_of_rank(keys, count, plan_.k, worker_);
    if (plan_.survey == Survey::Keys) store(keys + count, splat(kLeast<Key>));
    Key* const bests = keys + count + kPaddingItems;
    for (int group = 0; group < groups; group += kLanes<Key>) {
      auto best = load(keys + group);
#pragma GCC unroll 4
      for (int first = group + groups; first < count; first += groups)
        best = greater_of(best, load(keys + first));
      store(bests + group, best);
    }
    return floor_of_rank(bests, groups, plan_.k, worker_);
  }

  Key sampled_floor(const Row& row) {
    const Sampling& sampling = plan_.sampling;
    if (sampling.groups == 0) return kLeast<Key>;
    const double stratum = double(plan_.n) / sampling.groups;
    Key* const firsts = survey_.data();
    Key* const bests = firsts + sampling.groups + kPaddingItems;
    maker_.sample(row, sampling.groups, sampling.run_items, firsts);
    if (sampling.run_items == 1) return floor_of_rank(firsts, sampling.groups, sampling.rank, worker_);
    for (int group = 0; group < sampling.groups; ++group) {
      Key maxima[kLanes<Key>];
      maker_.template find_maxima<kLineItems<Key>>(
          maker_.packed(row, drawn_position(group, stratum, kLineItems<Key>), kLineItems<Key>, tile_),
          kLineItems<Key>, maxima, 0);
      bests[group] = reduce<Key>(load(maxima), greater_of);
    }
    return std::max(floor_of_rank(bests, sampling.groups, sampling.rank, worker_),
                    floor_of_rank(firsts, sampling.groups, sampling.rank_of_firsts, worker_));
  }

  const KeyMaker<Key> maker_;
  const RowPlan& plan_;
  Worker& worker_;
  Buffer<Key> survey_;
  alignas(kLineBytes) Key tile_[kTileItems<Key>];
};

}  // namespace
}  // namespace pytopk::cpu
