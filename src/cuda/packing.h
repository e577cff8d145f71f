// A KeyRule's constants as the Sieve needs them: repeated for each item of a word. Plain C++.
#pragma once

#include "common/key.h"
#include "cuda/geometry.h"

namespace pytopk::cuda {

struct Packing {
  u64 orientation;  // to xor into items so that the greater one wins in their arithmetic
  u64 sift_flip;    // the same but for where NaN wins: as comparisons fail NaN, those test for losing instead
  u64 worst;        // the item with the least key
  u32 is_bfloat;

  Packing() = default;

  Packing(const KeyRule& keys, ItemType type) : is_bfloat(type.kind == Kind::BFloat) {
    constexpr u64 kSign = u64{1} << 63;
    auto repeat = [&](u64 item) {
      for (int bits = 8 * type.size; bits < 64; bits *= 2) item |= item >> bits;
      return item;
    };
    const u64 flip = keys.flip<u64>();
    orientation = keys.is_float()       ? repeat(flip ^ kSign)
                  : keys.by_magnitude() ? i64(flip) >> 63
                                        : repeat(flip);
    sift_flip = orientation ^ (keys.nan_wins() ? repeat(kSign) : 0);
    worst = repeat(keys.worst_item<u64>());
  }
};

}  // namespace pytopk::cuda
