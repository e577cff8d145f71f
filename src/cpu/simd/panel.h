// The scan of rows that are neighbours in memory, as along an outer axis. Vectors run across the rows, each
// of which has a floor and a list of its own.
#pragma once

#include "cpu/simd/scanner.h"

namespace pytopk::cpu {
namespace {

template <class Key, class Position>
class Panel {
 public:
  Panel(const Problem& problem, const Plan& plan, Worker& worker)
      : maker_(problem),
        plan_(plan),
        worker_(worker),
        memory_(plan.task_rows, plan.column_limit + kPaddingItems),
        bests_(plan.column_sampling.groups * kLineItems<Key> * (plan.task_rows / kLineItems<Key> + 1)) {}

  // Fewer than k candidates mean that the sample has failed.
  List<Key, Position> list(int column) const {
    return {memory_.empty(column).keys, memory_.empty(column).positions, counts_[column]};
  }

  void scan(const Row& first_row, int width) {
    const Problem& problem = maker_.problem;
    find_floors(first_row, width);
    std::fill_n(counts_, width, 0);
    std::fill_n(caps_, width, kGreatest<Key>);
    settled_ = 0;
    // Far enough ahead to hide the latency of memory, also if the panel is narrow.
    const int64_t ahead = (1 + kAheadBytes / (width * sizeof(Key))) * problem.axis.input_stride;
    for (int64_t position = 0; position < problem.axis.extent && settled_ < width; ++position) {
      make_keys(first_row, position, width, ahead);
      if (settled_ > 0) {
        for (int first = 0; first < width; first += kLanes<Key>)
          store(keys_ + first, lesser_of(load(keys_ + first), load(caps_ + first)));
      }
      std::uint16_t hits[kTileItems<Key> + kPaddingItems];
      auto fails = [&](int64_t first) { return Vector<Key>(load(floors_ + first) > load(keys_ + first)); };
      const int count = sift_unless<Key>(width, fails, std::uint16_t{0}, hits).hits;
      append(hits, count, position);
      worker_.advance(width);
    }
  }

 private:
  void append(const std::uint16_t* columns, int count, Position position) {
    const int k = maker_.problem.k, limit = plan_.column_limit;
    const List<Key, Position> all = memory_.empty();
    in_batches(0, count, [&](int64_t first, auto size) {
      int column[size], slot[size];
      Key key[size];
      for (int i = 0; i < size; ++i)
        column[i] = columns[first + i], slot[i] = counts_[column[i]], key[i] = keys_[column[i]];
      for (int i = 0; i < size; ++i) {
        const int64_t place = int64_t{column[i]} * (limit + kPaddingItems) + slot[i];
        all.keys[place] = key[i], all.positions[place] = position, counts_[column[i]] = slot[i] + 1;
      }
      for (int i = 0; i < size; ++i) {
        if (slot[i] + 1 == k || slot[i] + 1 == limit) raise_floor(column[i]);
      }
    });
  }

  // Once k items reach the floor, later ones must exceed it.
  void raise_floor(int column) {
    const int k = maker_.problem.k;
    if (counts_[column] > k) worker_.count(Fallback::Tightening);
    const Key bar = counts_[column] == k ? floors_[column] : list(column).cut(k, worker_);
    counts_[column] = k;
    floors_[column] = bar + (bar != kGreatest<Key>);
    if (bar == kGreatest<Key>) caps_[column] = kLeast<Key>, ++settled_;
  }

  void make_keys(const Row& first_row, int64_t position, int width, int64_t ahead) {
    const Problem& problem = maker_.problem;
    maker_.make(item_address(problem, first_row.items, position), problem.dims[0].input_stride, width, keys_,
                ahead);
  }

  void find_floors(const Row& first_row, int width) {
    const Sampling& sampling = plan_.column_sampling;
    const Dim& axis = maker_.problem.axis;
    std::fill_n(floors_, width, kLeast<Key>);
    if (sampling.groups == 0) return;
    const int draws = sampling.groups * sampling.runs_per_group,
              pitch = (width / kLineItems<Key> + 1) * kLineItems<Key>;
    const double stratum = double(axis.extent) / draws;
    std::fill_n(bests_.data(), sampling.groups * pitch, kLeast<Key>);
    for (int draw = 0; draw < draws; ++draw) {
      const int64_t position = drawn_position(draw, stratum, 1);
      make_keys(first_row, position, width,
                (drawn_position(draw + 2, stratum, 1) - position) * axis.input_stride);
      Key* const bests = bests_.data() + draw % sampling.groups * pitch;
      for (int first = 0; first < width; first += kLanes<Key>) {
        store(bests + first, greater_of(load(bests + first), load(keys_ + first)));
      }
      worker_.advance(width);
    }
    for (int column = 0; column < width; ++column) {
      for (int group = 0; group < sampling.groups; ++group)
        keys_[group] = bests_.data()[group * pitch + column];
      floors_[column] = with_fault(plan_, floor_of_rank(keys_, sampling.groups, sampling.rank, worker_));
    }
  }

  const KeyMaker<Key> maker_;
  const Plan& plan_;
  Worker& worker_;
  Lists<Key, Position> memory_;
  int counts_[kTileItems<Key>];
  Buffer<Key> bests_;  // of each group in each column
  alignas(kLineBytes) Key keys_[kTileItems<Key> + kPaddingItems] = {};
  alignas(kLineBytes) Key floors_[kTileItems<Key> + kPaddingItems] = {};
  // No floor shuts out the greatest key, so the keys of a column that has k of those are capped instead.
  alignas(kLineBytes) Key caps_[kTileItems<Key>] = {};
  int settled_ = 0;  // such columns
};

}  // namespace
}  // namespace pytopk::cpu
