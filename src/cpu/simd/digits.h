// Narrows down the k-th of some keys by a bisection on counts. It runs on digits of up to 16 bits, which
// stand in for the keys and fit more to a vector.
#pragma once

#include "cpu/simd/counting.h"
#include "cpu/simd/sieve.h"

namespace pytopk::cpu {
namespace {

// A few of some keys, greatest first.
template <class Key, int kSize>
struct SortedSample {
  static constexpr int kLast = kSize - 1;

  Key keys[kSize];
  int place;  // where the rank-th of all `count` keys is likely to fall

  // With a stride of 1, `all` is the sample as it was drawn.
  SortedSample(const Key* all, int64_t count, int64_t rank, int64_t stride)
      : place(std::min<int>(float(rank) * kSize / count, kLast)) {
    Key drawn[kSize + kLanes<Key>] = {}, ranks[kSize + kLanes<Key>];
    for (int i = 0; i < kSize; ++i) drawn[i] = all[stride / 2 + i * stride];
    count_ranks(drawn, kSize, ranks);
    for (int i = 0; i < kSize; ++i) keys[ranks[i]] = drawn[i];
  }

  // An odd stride lines up with few periods.
  SortedSample(const Key* all, int64_t count, int64_t rank)
      : SortedSample(all, count, rank, (count / kSize - 1) | 1) {}

  Key near(int steps) const { return keys[std::clamp(place + steps, 0, kLast)]; }

  bool ties_nearby() const {
    int ties = 0;
    for (int i = 0; i < kLast; ++i) ties += (keys[i] == keys[i + 1]) & (std::abs(i - place) <= 4);
    return ties >= 2;
  }
};

template <class Key>
class Digits {
  using Unsigned = std::make_unsigned_t<Key>;
  using Digit = std::conditional_t<sizeof(Key) == 1, Key, std::int16_t>;

 public:
  // Of digits, counted from the least; with the items above it, and those from its low end up.
  struct Range {
    int low, high;
    int64_t above, from_low;

    int64_t items() const { return from_low - above; }
  };

  explicit Digits(Worker& worker) : worker_(worker) {}

  // Makes room for `count` digits, to span the keys from `least` to `greatest`.
  void reset(int64_t count, Key least, Key greatest) {
    const uint64_t span = Unsigned(Unsigned(greatest) - Unsigned(least));
    count_ = count, least_ = least;
    shift_ = std::max(48 - __builtin_clzll(span | 1), 0), greatest_digit_ = span >> shift_;
    digits_.reserve(count + kPaddingItems);
  }

  // Whether no two unequal keys share a digit.
  bool are_exact() const { return shift_ == 0; }

  // Sets `count` digits from `start` on, and the rest of their last vector, by vectors of keys from
  // keys_at(0) on.
  template <class KeysAt>
  __attribute__((always_inline)) void set(int64_t start, int64_t count, const KeysAt& keys_at) {
    Digit* const digits = digits_.data() + start;
    auto digits_at = [&keys_at, least = Unsigned(least_), shift = shift_](int64_t first) {
      return Vector<Key>(((Vector<Unsigned>(keys_at(first)) - least) >> shift) + Unsigned(kLeast<Digit>));
    };
    for (int64_t first = 0; first < count; first += kLanes<Digit>)
      store(digits + first, narrowed<Digit, Key>(digits_at, first));
    worker_.advance(count);
  }

  // A range that holds the rank-th greatest: one digit, or no more than `enough` items.
  __attribute__((noinline)) Range narrow(int64_t rank, int64_t enough) const {
    store(digits_.data() + count_, splat(kLeast<Digit>));
    Range range{0, greatest_digit_, 0, count_};
    auto is_open = [&] { return range.low < range.high && range.items() > enough; };
    // Masks, since a compiler would make unpredictable branches of the choices.
    auto cut_above = [&](int bar) {
      const int64_t passing = count_above(digits_.data(), count_, digit(bar), worker_);
      const int64_t down = (passing - rank) >> 63;
      range.high += (bar - range.high) & down, range.above += (passing - range.above) & down;
      range.low += (bar + 1 - range.low) & ~down, range.from_low += (passing - range.from_low) & ~down;
      return passing - rank;
    };
    // The first cuts close in on the two samples around the k-th. Halving would take many to cross the gaps
    // between floats.
    if (count_ >= kLeastSampled) {
      const SortedSample<Digit, kSamples> sample(digits_.data(), count_, rank);
      const float share = float(kSamples) / count_;
      int first = 0, last = kSamples - 1;
      for (float aim = sample.place; first <= last && is_open();) {
        const int place = std::clamp<int>(aim, first, last);
        const int64_t excess =
            cut_above(std::clamp(sample.keys[place] - kLeast<Digit>, range.low, range.high - 1));
        const int down = excess >> 63;
        first += (place + 1 - first) & down, last += (place - 1 - last) & ~down;
        aim = place + 0.5f - excess * share;
      }
    }
    while (is_open()) {
      const int64_t items = range.items();
      cut_above((range.low + range.high) / 2);
      if (range.items() < items || !is_open()) continue;
      // An empty half tells of ties, or of the gap around a float's zero.
      Digit low = digit(range.low), high = digit(range.high);
      shrink_to_keys(digits_.data(), count_, low, high, worker_);
      range.low = low - kLeast<Digit>, range.high = high - kLeast<Digit>;
    }
    return range;
  }

  // Calls visit(place) for the items in a range, in order.
  template <class Visit>
  void for_each_in(Range range, Visit visit) const {
    for_each_between(digits_.data(), count_, digit(range.low), digit(range.high), worker_, visit);
  }

 private:
  static constexpr int kSamples = 32, kLeastSampled = 1500;

  static Digit digit(int number) { return number + kLeast<Digit>; }

  Worker& worker_;
  Buffer<Digit> digits_;
  int64_t count_;
  Key least_;
  int shift_, greatest_digit_;
};

}  // namespace
}  // namespace pytopk::cpu
