// The ordered key: an unsigned integer that is greater for the item that wins, and equal for items that tie.
// Type, direction, NaN rule and magnitude are constants in one branch-free formula, so no kernel is compiled
// per option.
#pragma once

#include <cstdint>

#include "common/problem.h"

namespace pytopk {

// Items and keys sit at the top of a Word, any unsigned type that holds the item, with zeros below.
class KeyRule {
 public:
  KeyRule() = default;

  PYTOPK_HOST_DEVICE KeyRule(ItemType type, Ordering ordering) {
    step_ = std::uint64_t{1} << (64 - 8 * type.size);
    is_float_ = type.kind == Kind::Float || type.kind == Kind::BFloat;
    by_magnitude_ = ordering.by_magnitude && type.kind != Kind::Unsigned;
    is_float_ ? set_for_floats(type, ordering) : set_for_integers(type, ordering);
  }

  template <class Word>
  PYTOPK_HOST_DEVICE Word encode(Word item) const {
    // Both sides are named first, or compilers make branches of the choice.
    const Word of_nan = nan_key<Word>(), of_number = fold(Word((item & kept<Word>()) ^ flip<Word>()));
    return Word(item & top<Word>(~kSign)) > top<Word>(infinity_) ? of_nan : of_number;
  }

  // False for the keys that several items share, those of the zeros, the NaNs and magnitudes; and for an
  // integer's 0.
  template <class Word>
  PYTOPK_HOST_DEVICE bool decodes(Word key) const {
    return !by_magnitude_ && key != top<Word>(zero_key_) && key != top<Word>(nan_key_);
  }

  template <class Word>
  PYTOPK_HOST_DEVICE Word decode(Word key) const {
    return fold(key) ^ flip<Word>();
  }

  template <class Word>
  PYTOPK_HOST_DEVICE Word negate(Word item) const {
    return is_float_ ? item ^ top<Word>(kSign) : 0 - item;
  }

  // Mirrors the lower half of the words. That turns a float's sign and magnitude into an offset from the
  // zeros' key, and back; and lays an integer's magnitude on that of its negative. Other integers pass
  // through.
  template <class Word>
  PYTOPK_HOST_DEVICE Word fold(Word word) const {
    const Word reflected = mirror<Word>() - word;
    return word < top<Word>(zero_key_) ? reflected : word;
  }

  template <class Word>
  PYTOPK_HOST_DEVICE Word mirror() const {
    return top<Word>(mirror_);
  }

  // The bits of an item that count: all, but for a float's sign by magnitude.
  template <class Word>
  PYTOPK_HOST_DEVICE Word kept() const {
    return top<Word>(kept_);
  }

  // An integer's key is item ^ flip, unless it ranks by magnitude.
  template <class Word>
  PYTOPK_HOST_DEVICE Word flip() const {
    return top<Word>(flip_);
  }

  // The distance between neighbouring keys.
  template <class Word>
  PYTOPK_HOST_DEVICE Word step() const {
    return top<Word>(step_);
  }

  template <class Word>
  PYTOPK_HOST_DEVICE Word least_key() const {
    return top<Word>(least_key_);
  }

  template <class Word>
  PYTOPK_HOST_DEVICE Word nan_key() const {
    return top<Word>(nan_key_);
  }

  // An item with the least key.
  template <class Word>
  PYTOPK_HOST_DEVICE Word worst_item() const {
    return top<Word>(worst_item_);
  }

  template <class Word>
  PYTOPK_HOST_DEVICE Word infinity() const {
    return top<Word>(infinity_);
  }

  // The item that beats no number.
  template <class Word>
  PYTOPK_HOST_DEVICE Word worst_number() const {
    return top<Word>(worst_number_);
  }

  PYTOPK_HOST_DEVICE bool is_float() const { return is_float_; }

  // False for unsigned types, where it makes no difference.
  PYTOPK_HOST_DEVICE bool by_magnitude() const { return by_magnitude_; }

  PYTOPK_HOST_DEVICE bool nan_wins() const { return top<std::uint32_t>(nan_key_) >> 31; }

 private:
  static constexpr std::uint64_t kSign = std::uint64_t{1} << 63;

  template <class Word>
  static PYTOPK_HOST_DEVICE Word top(std::uint64_t constant) {
    return Word(constant >> (64 - 8 * sizeof(Word)));
  }

  PYTOPK_HOST_DEVICE void set_for_integers(ItemType type, Ordering ordering) {
    const std::uint64_t all = 0 - step_;
    kept_ = all;
    infinity_ = ~kSign;
    nan_key_ = 0;
    if (by_magnitude_) {
      // The keys of x are kSign - 1 + |x| for the largest, and ~|x| for the smallest.
      flip_ = ordering.largest ? all ^ kSign : all;
      zero_key_ = kSign;
      mirror_ = 2 * all;
      least_key_ = kSign - step_;
      worst_item_ = ordering.largest ? 0 : kSign;
    } else {
      worst_item_ = flip_ = (type.kind == Kind::Signed ? kSign : 0) ^ (ordering.largest ? 0 : all);
      zero_key_ = mirror_ = least_key_ = 0;
    }
    worst_number_ = worst_item_;
  }

  PYTOPK_HOST_DEVICE void set_for_floats(ItemType type, Ordering ordering) {
    const int exponent_bits = type.size == 8 ? 11 : type.size == 2 && type.kind == Kind::Float ? 5 : 8;
    kept_ = (0 - step_) ^ (by_magnitude_ ? kSign : 0);
    flip_ = ordering.largest ? kSign : 0;
    zero_key_ = mirror_ = kSign;
    infinity_ = kSign - (kSign >> exponent_bits);
    worst_number_ = !ordering.largest ? infinity_ : by_magnitude_ ? 0 : kSign + infinity_;
    // NaN sits one step beyond an infinity, which leaves no gap in the keys.
    const bool nan_wins = ordering.largest && !ordering.nan_last;
    nan_key_ = nan_wins ? kSign + infinity_ + step_ : kSign - infinity_ - step_;
    least_key_ = nan_wins ? encode(worst_number_) : nan_key_;
    worst_item_ = decode(least_key_);
  }

  std::uint64_t kept_, flip_, zero_key_, mirror_, infinity_, nan_key_, least_key_, worst_item_, worst_number_,
      step_;
  std::uint32_t is_float_, by_magnitude_;  // a GPU tests a whole word in one step
};

}  // namespace pytopk
