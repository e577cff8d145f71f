// A candidate is one integer: an item's key, then its position reversed. Candidates are therefore distinct,
// the greater one wins, and ties need no further thought. None is zero, since no position is all ones.
#pragma once

#include <type_traits>

#include "cuda/launcher.h"
#include "cuda/warp/collectives.cuh"

namespace pytopk::cuda {

// What a kernel is compiled for.
template <class BitsType, class CandidateType, class PositionType, Access kAccess>
struct Format {
  using Bits = BitsType;  // an item in memory
  using Candidate = CandidateType;
  using Position = PositionType;
  using Word = std::conditional_t<sizeof(Bits) == 8, u64, u32>;  // an item or a key, at the top

  using Aligned = Format<Bits, Candidate, Position, kAccess == Access::General ? Access::Strided : kAccess>;

  static constexpr bool kDense = kAccess == Access::Dense;
  static constexpr bool kGeneral = kAccess == Access::General;
  static constexpr bool kHuge = sizeof(Position) == 8;
  static constexpr bool kCommon = kDense && !kHuge;  // worth more code for more speed
  static constexpr int kItemBits = 8 * sizeof(Bits);
  static constexpr int kWordBits = 8 * sizeof(Word);
  static constexpr int kCandidateBits = 8 * sizeof(Candidate);
  static constexpr int kVectorItems = kVectorBytes / sizeof(Bits);

  static PYTOPK_DEVICE Word to_word(Bits bits) { return Word(bits) << (kWordBits - kItemBits); }
  static PYTOPK_DEVICE Bits to_bits(Word word) { return Bits(word >> (kWordBits - kItemBits)); }

  static PYTOPK_DEVICE Word item_of(uint4 vector, int index) {
    const u32 words[] = {vector.x, vector.y, vector.z, vector.w};
    if constexpr (sizeof(Bits) == 8) {
      return u64(words[2 * index + 1]) << 32 | words[2 * index];
    } else {
      return to_word(Bits(words[index * kItemBits / 32] >> (index * kItemBits % 32)));
    }
  }

  static PYTOPK_DEVICE Word repeat_in_word(Word item) { return to_bits(item) * (~Word(0) / Bits(~Bits(0))); }

  static PYTOPK_DEVICE uint4 worst_vector(const Call& call) {
    const u32 low = call.packing.worst, high = kItemBits == 64 ? call.packing.worst >> 32 : low;
    return {low, high, low, high};
  }

  static PYTOPK_DEVICE Candidate pack(const Call& call, Word key, Position position) {
    const Position reversed = ~position << call.plan.spare_position_bits;
    return Candidate(key) << (kCandidateBits - kWordBits) | Candidate(reversed) << kPositionShift;
  }

  // A magnitude's key does not tell the item's sign, so two spare bits below the position may: see sign_code.
  static PYTOPK_DEVICE Candidate candidate(const Call& call, Word item, Position position) {
    return pack(call, call.keys.encode(item), position) | (sign_code(item) & call.plan.sign_mask);
  }

  // Never 0, which stands for an unknown sign.
  static PYTOPK_DEVICE u32 sign_code(Word item) { return u32(item >> (kWordBits - 1)) + 1; }

  static PYTOPK_DEVICE Word key_of(Candidate candidate) {
    return to_word(Bits(candidate >> (kCandidateBits - kItemBits)));
  }

  static PYTOPK_DEVICE Position position_of(const Call& call, Candidate candidate) {
    return Position(~candidate >> kPositionShift) >> call.plan.spare_position_bits;
  }

 private:
  // The position's used bits start straight after the key, or after 64 bits in a wide candidate: the ranker
  // is quickest when no constant bits lie between the two.
  static constexpr int kPositionShift = kHuge ? 0 : kCandidateBits == 128 ? 32 : 32 - kItemBits;
};

// Calls `choose` with the Format that `id` names.
template <class Choose>
Kernel for_format(FormatId id, Choose choose) {
  auto for_bits = [&](auto bits) {
    using Bits = decltype(bits);
    using Usual = std::conditional_t<sizeof(Bits) == 8, u128, u64>;
    constexpr Access kDense = Access::Dense, kGeneral = Access::General;
    if (id.huge) {
      return id.dense ? choose(Format<Bits, u128, u64, kDense>{})
                      : choose(Format<Bits, u128, u64, kGeneral>{});
    }
    return id.dense ? choose(Format<Bits, Usual, u32, kDense>{})
                    : choose(Format<Bits, Usual, u32, kGeneral>{});
  };
  if (id.item_size <= 2) return id.item_size == 1 ? for_bits(u8{}) : for_bits(u16{});
  return id.item_size == 4 ? for_bits(u32{}) : for_bits(u64{});
}

// The same for a kernel that takes no huge or unaligned rows, and dense ones only if kTakesDense. Else null.
template <bool kTakesDense, class Choose>
Kernel for_aligned_format(FormatId id, Choose choose) {
  return for_format(id, [&](auto format) -> Kernel {
    if constexpr (decltype(format)::kHuge || (decltype(format)::kDense && !kTakesDense)) {
      return nullptr;
    } else {
      return choose(typename decltype(format)::Aligned{});
    }
  });
}

}  // namespace pytopk::cuda
