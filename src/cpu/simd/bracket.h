// The k-th item of a row, for any k. Two keys from a sample bracket it, and one pass counts the items above
// them and lists the few between. If they miss, or too many lie between, histograms give two that cannot.
#pragma once

#include "cpu/simd/list.h"
#include "cpu/simd/results.h"

namespace pytopk::cpu {
namespace {

template <class Key>
struct Pivots {
  Key floor, ceiling;
  bool are_common;  // items that equal them are counted, not listed
};

// A lane can count its share of so many.
template <class Key>
constexpr int kSplitItems = std::min(kTileItems<Key>, 1024);

// Makes the keys of up to kSplitItems, and sifts those to be listed. Returns the count above the ceiling, and
// the hits. It is all one loop, so that the work hides the wait for memory.
template <class Key>
std::pair<int, int> split_tile(const KeyMaker<Key>& maker, const Row& row, int64_t start, int count,
                               int64_t ahead, Pivots<Key> pivots, Key* keys, std::uint16_t first_hit,
                               std::uint16_t* hits) {
  using Unsigned = std::make_unsigned_t<Key>;
  const char* items = maker.packed(row, start, count, keys);
  if (count % kWordBits != 0) {
    items = static_cast<char*>(std::memmove(keys, items, count * sizeof(Key)));
    std::fill_n(keys + count, kWordBits - count % kWordBits, maker.rule.template worst_item<Unsigned>());
  }
  const bool lists = !pivots.are_common || Unsigned(Unsigned(pivots.ceiling) - Unsigned(pivots.floor)) > 1;
  const auto least = splat<Key>(lists ? pivots.floor + pivots.are_common : kGreatest<Key>);
  const auto most = splat<Key>(lists ? pivots.ceiling - pivots.are_common : kLeast<Key>);
  std::pair<int, int> counts;
  maker.with_encoder([=, &counts, ceiling = splat(pivots.ceiling)](auto keys_of) __attribute__((flatten)) {
    Vector<Key> above{};
    auto passing = [=, &above](int64_t first, int i) {
      const char* const address = items + (first + i) * sizeof(Key);
      if (i * sizeof(Key) % kLineBytes == 0) prefetch(address, ahead);
      const auto own = keys_of(load<Key>(address));
      store(keys + first + i, own);
      above -= own > ceiling;
      return greater_bits<Key>(least, own, own, most) ^ kAllLanes<Key>;
    };
    counts.second = sift<Key>(count, passing, first_hit, hits).hits;
    counts.first = sum_of_counts<Key>(above);
  });
  return counts;
}

template <class Key, class Position>
class Bracket {
  using Unsigned = std::make_unsigned_t<Key>;

 public:
  // The plan may change between rows.
  Bracket(const Problem& problem, const RowPlan& plan, Worker& worker)
      : maker_(problem), plan_(plan), worker_(worker), finder_(worker) {}

  void select(const RaggedRow& row) {
    int64_t position = -1;
    // Arrays with long positions are too rare to compile this twice.
    if constexpr (sizeof(Key) >= 4 && sizeof(Position) == 4)
      position = plan_.tries_digits ? find_by_digits(row) : -1;
    if (position < 0) {
      survey_.reserve(plan_.survey_keys);
      position = plan_.survey == Survey::Keys ? find_in_short(row) : find_in_long(row);
    }
    store_only<Key>(maker_.problem, row, position);
  }

 private:
  static constexpr int kMaxChunks = 256;
  static constexpr int kChunkItems = (1 << 16) / sizeof(Key);  // at least
  // Threads claim room in the list for this many items at a time, which keeps them out of each other's way.
  static constexpr int kStretchItems = std::min(4 * kTileItems<Key>, 4096);
  static constexpr int kDigitBits = 11;

  // Of items, from the best down.
  struct Tally {
    int64_t above, at_ceiling, listed, at_floor;
  };

  // One pass makes digits, and stores no keys. They span the samples around the k-th, and as much again on
  // each side. Gives -1 if the items tie often, or the digits leave too many.
  int64_t find_by_digits(const Row& row) {
    constexpr int kSamples = 16;
    alignas(kLineBytes) Key tile[kTileItems<Key> + kPaddingItems];
    maker_.sample(row, kSamples, 1, tile);
    if (std::all_of(tile + 1, tile + kSamples / 2, [&](Key key) { return key == tile[0]; })) return -1;
    const SortedSample<Key, kSamples> sample(tile, plan_.n, plan_.k, 1);
    if (sample.ties_nearby()) return -1;
    const Unsigned low = sample.near(4), high = sample.near(-4), span = high - low;
    const Key least = low - std::min<Unsigned>(span, low - kLeast<Key>);
    const Key greatest = high + std::min<Unsigned>(span, kGreatest<Key> - high);

    Digits<Key>& digits = finder_.digits;
    digits.reset(plan_.n, least, greatest);
    maker_.with_encoder([&, ahead = plan_.ahead_bytes](auto keys_of) __attribute__((flatten)) {
      for (int64_t start = 0, count; start < plan_.n; start += count) {
        // The last items come as a whole vector of digits, which overlaps the one before.
        start = std::min(start, plan_.n - kLanes<std::int16_t>);
        count = std::min<int64_t>(kTileItems<Key>, (plan_.n - start) & -kLanes<std::int16_t>);
        const char* const items = maker_.packed(row, start, count, tile);
        digits.set(start, count, [=](int64_t first) {
          prefetch(items, ahead + first * sizeof(Key));
          const auto keys = keys_of(load<Key>(items + first * sizeof(Key)));
          return greater_of(lesser_of(keys, splat(greatest)), splat(least));
        });
      }
    });
    const auto range = digits.narrow(plan_.k, finder_.enough_of(plan_.n));
    if (range.items() > most_digit_hits(plan_.n)) return -1;

    memory_.reserve(1, range.items() + kPaddingItems);
    List<Key, Position> list = memory_.empty();
    digits.for_each_in(range, [&](int64_t position) { list.positions[list.count++] = position; });
    maker_.make_at(row, list.count, [&](int i) { return list.positions[i]; }, list.keys);
    Tie<Key> kth = finder_.find(list.keys, list.count, plan_.k - range.above);
    return list.positions[find_tie(list.keys, list.count, kth)];
  }

  int64_t find_in_short(const Row& row) {
    Key* const keys = survey_.data();
    maker_.make(row, 0, plan_.n, keys, plan_.ahead_bytes);
    Tie<Key> kth = finder_.find(keys, plan_.n, plan_.k);
    return find_tie(keys, plan_.n, kth);
  }

  int64_t find_in_long(const Row& row) {
    memory_.reserve(1, plan_.list_capacity);
    chunk_items_ = divide_up(plan_.n, kMaxChunks * kChunkItems) * kChunkItems;
    tallies_.resize(divide_up(plan_.n, chunk_items_));
    for (Pivots<Key> pivots = sampled_pivots(row);; pivots = exact_pivots(row)) {
      sweep(row, pivots);
      int64_t rank = plan_.k;
      auto falls_among = [&](int64_t Tally::* zone) {
        int64_t total = 0;
        for (const Tally& tally : tallies_) total += tally.*zone;
        if (rank <= total) return true;
        rank -= total;
        return false;
      };
      if (falls_among(&Tally::above)) continue;
      if (falls_among(&Tally::at_ceiling)) return locate(row, &Tally::at_ceiling, {pivots.ceiling, rank});
      if (falls_among(&Tally::listed)) {
        List<Key, Position> list = memory_.empty();
        if ((list.count = listed_) <= plan_.list_limit) return list.take_kth(rank, finder_, worker_);
      } else if (falls_among(&Tally::at_floor)) {
        return locate(row, &Tally::at_floor, {pivots.floor, rank});
      }
    }
  }

  Pivots<Key> sampled_pivots(const Row& row) {
    if (plan_.fault == Fault::TooFewCandidates) return {kGreatest<Key>, kGreatest<Key>, true};
    if (plan_.fault == Fault::TooManyCandidates) return {kLeast<Key>, kGreatest<Key>, false};
    const int count = plan_.sampling.groups, floor_rank = plan_.sampling.rank,
              ceiling_rank = plan_.rank_of_ceiling;
    Key* const keys = survey_.data();
    maker_.sample(row, count, 1, keys);
    const Key floor = floor_rank < count ? finder_.find(keys, count, floor_rank).key : kLeast<Key>;
    const Key ceiling = ceiling_rank > 0 ? finder_.find(keys, count, ceiling_rank).key : kGreatest<Key>;
    store(keys + count, splat(kLeast<Key>));
    const int64_t between =
        count_from(keys, count, floor, worker_) - count_above(keys, count, ceiling, worker_);
    return {floor, ceiling, between > floor_rank - ceiling_rank + 8};
  }

  // Narrows the range of keys by a digit in each pass, until its items fit the list or all tie.
  Pivots<Key> exact_pivots(const Row& row) {
    worker_.count(Fallback::RadixSelect);
    Unsigned floor = kLeast<Key>;
    int64_t rank = plan_.k;
    for (int bits = 8 * sizeof(Key);;) {
      const int shift = std::max(bits - kDigitBits, 0), bins = 1 << (bits - shift);
      const std::vector<int64_t> counts = count_digits(row, floor, shift, bins);
      int bin = bins - 1;
      for (; bin > 0 && rank > counts[bin]; --bin) rank -= counts[bin];
      floor += Unsigned(bin) << shift;
      if (shift == 0 || counts[bin] <= plan_.list_limit)
        return {Key(floor), Key(floor + ((Unsigned(1) << shift) - 1)), shift == 0};
      bits = shift;
    }
  }

  std::vector<int64_t> count_digits(const Row& row, Unsigned floor, int shift, int bins) {
    std::vector<int64_t> totals(bins);
    std::mutex mutex;
    Tasks tasks(tallies_.size());
    worker_.share(plan_.parts, [&](Worker& worker) {
      std::vector<int64_t> counts(bins);
      for (int64_t chunk; tasks.take(chunk);) {
        for_each_tile(row, chunk, worker, [&](const Key* keys, int64_t, int count) {
          for (int i = 0; i < count; ++i) {
            const uint64_t bin = Unsigned(Unsigned(keys[i]) - floor) >> shift;
            if (bin < uint64_t(bins)) ++counts[bin];
          }
          return true;
        });
      }
      const std::lock_guard lock(mutex);
      for (int bin = 0; bin < bins; ++bin) totals[bin] += counts[bin];
    });
    return totals;
  }

  // Calls visit(keys, start, count) while it returns true.
  template <class Visit>
  void for_each_tile(const Row& row, int64_t chunk, Worker& worker, Visit visit) const {
    alignas(kLineBytes) Key keys[kTileItems<Key> + kPaddingItems];
    const int64_t end = std::min((chunk + 1) * chunk_items_, plan_.n);
    for (int64_t start = chunk * chunk_items_; start < end; start += kTileItems<Key>) {
      const int count = std::min<int64_t>(kTileItems<Key>, end - start);
      maker_.make(row, start, count, keys, kAheadBytes);
      worker.advance(count);
      if (!visit(keys, start, count)) return;
    }
  }

  void sweep(const Row& row, Pivots<Key> pivots) {
    listed_ = 0;
    Tasks tasks(tallies_.size());
    worker_.share(plan_.parts, [&](Worker& worker) {
      for (int64_t chunk; tasks.take(chunk);) {
        Tally tally{};
        const int64_t end = std::min((chunk + 1) * chunk_items_, plan_.n);
        for (int64_t start = chunk * chunk_items_; start < end; start += kStretchItems)
          sweep_stretch(row, start, std::min<int64_t>(kStretchItems, end - start), pivots, tally, worker);
        tallies_[chunk] = tally;
      }
    });
  }

  void sweep_stretch(const Row& row, int64_t start, int length, Pivots<Key> pivots, Tally& tally,
                     Worker& worker) {
    const auto [floor, ceiling, are_common] = pivots;
    alignas(kLineBytes) Key stretch[kStretchItems + kPaddingItems];
    std::uint16_t hits[kStretchItems + kPaddingItems];
    int listed = 0;
    for (int first = 0; first < length; first += kSplitItems<Key>) {
      Key* const keys = stretch + first;
      const int count = std::min(kSplitItems<Key>, length - first);
      const auto [above, between] = split_tile(maker_, row, start + first, count, plan_.ahead_bytes, pivots,
                                               keys, first, hits + listed);
      tally.above += above, listed += between;
      worker.advance(count);
      if (!are_common) continue;
      store(keys + count, splat(kLeast<Key>));
      const int64_t from_ceiling = count_from(keys, count, ceiling, worker);
      tally.at_ceiling += from_ceiling - above;
      if (floor < ceiling) tally.at_floor += count_from(keys, count, floor, worker) - from_ceiling - between;
    }
    if (listed == 0) return;
    tally.listed += listed;
    const int64_t first_slot = listed_.fetch_add(listed, std::memory_order_relaxed);
    if (first_slot + listed > plan_.list_limit) return;
    const List<Key, Position> list = memory_.empty();
    for (int i = 0; i < listed; ++i)
      list.keys[first_slot + i] = stretch[hits[i]], list.positions[first_slot + i] = start + hits[i];
  }

  // The position of an item that equals a common pivot. The tallies tell which chunk to read again.
  int64_t locate(const Row& row, int64_t Tally::* ties, Tie<Key> tie) const {
    int64_t chunk = 0, position = 0;
    for (; tie.number > tallies_[chunk].*ties; ++chunk) tie.number -= tallies_[chunk].*ties;
    for_each_tile(row, chunk, worker_, [&](const Key* keys, int64_t start, int count) {
      const int64_t place = find_tie(keys, count, tie);
      if (place >= 0) position = start + place;
      return place < 0;
    });
    return position;
  }

  const KeyMaker<Key> maker_;
  const RowPlan& plan_;
  Worker& worker_;
  int64_t chunk_items_ = 0;
  std::vector<Tally> tallies_;  // of each chunk
  Buffer<Key> survey_;
  KthFinder<Key> finder_;
  Lists<Key, Position> memory_;
  alignas(kLineBytes) std::atomic<int64_t> listed_{0};  // with those that found no room
};

}  // namespace
}  // namespace pytopk::cpu
