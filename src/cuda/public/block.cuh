// Selection inside your own CUDA kernels, installed as <pytopk/block.cuh>. See docs/cuda-header.md.
//
// All threads of a one-dimensional block of kThreads call `select` together, with the same scalar arguments.
// Once it returns, the storage is free for any other use.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "common/key.h"
#include "cuda/block/digits.cuh"

namespace pytopk {

// As in `topk`: the lower position wins a tie, the zeros tie, and so do all NaNs.
struct Order {
  bool largest = true;
  bool nan_last = false;  // false: NaN is above +inf
};

namespace cuda {

// A C++ type's items as ordered keys.
template <class Key, int kThreads>
class TypedKeys {
  static constexpr bool kIsBFloat = std::is_same_v<Key, __nv_bfloat16>;
  static constexpr bool kIsFloat = std::is_floating_point_v<Key> || std::is_same_v<Key, __half>;
  static constexpr Kind kKind = kIsBFloat               ? Kind::BFloat
                                : kIsFloat              ? Kind::Float
                                : std::is_signed_v<Key> ? Kind::Signed
                                                        : Kind::Unsigned;
  static_assert((kIsBFloat || kIsFloat || std::is_integral_v<Key>) && sizeof(Key) <= 8,
                "a key is a float, double, __half, __nv_bfloat16, bool or integer of up to 64 bits");
  static_assert(kThreads >= kWarpSize && kThreads <= kMaxThreads && (kThreads & (kThreads - 1)) == 0,
                "a block has 32, 64, 128, 256, 512 or 1024 threads");

 public:
  using Word = std::conditional_t<sizeof(Key) == 8, u64, u32>;
  static constexpr int kBits = 8 * sizeof(Key);

  PYTOPK_DEVICE explicit TypedKeys(Order order)
      : rule_({kKind, sizeof(Key), false}, {order.largest, order.nan_last, false}) {}

  // In the low kBits.
  PYTOPK_DEVICE Word encode(Key key) const {
    return rule_.encode(Word(Word(bit_cast<Bits>(key)) << kUnusedBits)) >> kUnusedBits;
  }

  // The zeros give +0.
  PYTOPK_DEVICE Key decode(Word code) const {
    const Word item = rule_.decode(Word(code << kUnusedBits));
    return bit_cast<Key>(Bits(rule_.is_float() && Word(item << 1) == 0 ? 0 : item >> kUnusedBits));
  }

 private:
  using Bits = std::conditional_t<sizeof(Key) == 1, u8, std::conditional_t<sizeof(Key) == 2, u16, Word>>;
  static constexpr int kUnusedBits = 8 * sizeof(Word) - kBits;

  KeyRule rule_;
};

}  // namespace cuda

// The best k of the keys that a block holds in registers, in order, with or without a value for each.
//
// Items are striped going in and coming out: slot i of thread t is number i * kThreads + t.
template <class Key, int kThreads, int kItemsPerThread, class Value = Key>
class BlockTopK {
  static_assert(kItemsPerThread >= 1 && kItemsPerThread <= 16, "a thread holds 1 to 16 items");
  static_assert(std::is_trivially_copyable_v<Value> || std::is_same_v<Value, __half> ||
                    std::is_same_v<Value, __nv_bfloat16>,
                "values are copied as bytes");

  using Keys = cuda::TypedKeys<Key, kThreads>;
  using Candidate = std::conditional_t<sizeof(Key) == 8, cuda::u128, cuda::u64>;
  using Ranker = cuda::Ranker<Candidate, kItemsPerThread <= 4 ? 4 : kItemsPerThread <= 8 ? 8 : 16>;
  static constexpr int kCapacity = kThreads * kItemsPerThread;

 public:
  // To be placed in shared memory. It needs no initialising.
  class Storage {
    friend BlockTopK;

    struct Ranking {
      Candidate items[kCapacity + Ranker::kAtOnce];
      alignas(16) cuda::u32 segments[kThreads * Ranker::kPerThread + 1];
      cuda::RankerPartials partials;
    };
    union {
      Ranking ranking;
      alignas(Value) char exchange[kCapacity * (sizeof(Value) > sizeof(Key) ? sizeof(Value) : sizeof(Key))];
    };
    cuda::u16 winners[kCapacity];  // positions, by rank
  };

  PYTOPK_DEVICE explicit BlockTopK(Storage& storage) : storage_(storage) {}

  // Of the items numbered below `count`, puts the best at number 0, the next at 1, and so on up to k. Other
  // slots keep what they held. `count` is clamped to the block's slots, and k to `count`.
  PYTOPK_DEVICE void select(Key (&keys)[kItemsPerThread], int count, int k, Order order = {}) {
    move_winners(keys, rank(keys, count, k, order));
  }

  // The same, and each value goes with its key.
  PYTOPK_DEVICE void select(Key (&keys)[kItemsPerThread], Value (&values)[kItemsPerThread], int count, int k,
                            Order order = {}) {
    k = rank(keys, count, k, order);
    move_winners(keys, k);
    move_winners(values, k);
  }

 private:
  static PYTOPK_DEVICE int number_of(int slot) { return slot * kThreads + threadIdx.x; }

  // Fills `winners`, and returns k as clamped.
  PYTOPK_DEVICE int rank(const Key (&keys)[kItemsPerThread], int count, int k, Order order) {
    count = cuda::lesser_of(count, kCapacity);
    k = cuda::lesser_of(k, count);
    if (k <= 0) return 0;
    // A key, then its position reversed: the ranker is quickest when no constant bits lie between the two.
    constexpr int kKeyShift = 8 * sizeof(Candidate) - Keys::kBits;
    const int position_shift = kKeyShift - cuda::bit_width(cuda::u32(kCapacity - 1));
    const cuda::u32 last = (1u << (kKeyShift - position_shift)) - 1;
    auto& ranking = storage_.ranking;
    const Keys codes(order);
#pragma unroll
    for (int i = 0; i < kItemsPerThread; ++i) {
      ranking.items[number_of(i)] =
          Candidate(codes.encode(keys[i])) << kKeyShift | Candidate(last - number_of(i)) << position_shift;
    }
    __syncthreads();
    const Ranker ranker{ranking.items, ranking.segments, &ranking.partials, cuda::uniform_warp_index()};
    ranker.template arrange<kItemsPerThread>(count, 0, k);
    ranker.emit(0, k, [&](int rank, Candidate item) {
      storage_.winners[rank] = ~cuda::u32(item >> position_shift) & last;
    });
    __syncthreads();
    return k;
  }

  // Items move as they are, and so keep the signs of zeros and the payloads of NaNs.
  template <class Item>
  PYTOPK_DEVICE void move_winners(Item (&items)[kItemsPerThread], int k) {
    Item* exchange = reinterpret_cast<Item*>(storage_.exchange);
#pragma unroll
    for (int i = 0; i < kItemsPerThread; ++i) exchange[number_of(i)] = items[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItemsPerThread; ++i) {
      if (number_of(i) < k) items[i] = exchange[storage_.winners[number_of(i)]];
    }
    __syncthreads();
  }

  Storage& storage_;
};

template <class Key>
struct KthKey {
  Key key;     // +0 for either zero, and some NaN for any
  int better;  // keys that beat it; fewer than k
  int equal;   // keys that tie with it, itself included. The first k - better of them are among the best k
  bool tied;   // equal > 1
};

// The k-th best key of a range in memory. The block reads the range at most once for each 11 bits of a key.
template <class Key, int kThreads>
class BlockKth {
  using Keys = cuda::TypedKeys<Key, kThreads>;
  using Word = typename Keys::Word;

 public:
  // To be placed in shared memory. It needs no initialising.
  class Storage {
    friend BlockKth;

    cuda::u32 bins[cuda::kRadixBins];
    cuda::RankerPartials partials;
    Word found;
  };

  PYTOPK_DEVICE explicit BlockKth(Storage& storage) : storage_(storage) {}

  // Every thread gets the result. k counts from 1 and is clamped to `count`. An empty range gives zeros.
  PYTOPK_DEVICE KthKey<Key> select(const Key* keys, int count, int k, Order order = {}) {
    if (count <= 0) return {};
    const Keys codes(order);
    auto load = [&](auto& batch, cuda::u32 first, cuda::u32 step) {
#pragma unroll
      for (Word& code : batch) {
        code = codes.encode(keys[cuda::lesser_of<cuda::u32>(first, count - 1)]);
        first += step;
      }
    };
    k = cuda::lesser_of(cuda::greater_of(k, 1), count);
    const auto search = cuda::narrow_in_block(storage_.bins, cuda::kRadixBits, storage_.partials,
                                              cuda::Range<Word>{0, Keys::kBits}, count, k, 1, load);
    Word code = search.range.low;
    if (search.range.bits > 0) {
      cuda::for_each_in_range(search.range, count, load, [&](Word only) { storage_.found = only; });
      __syncthreads();
      code = storage_.found;
    }
    __syncthreads();
    return {codes.decode(code), int(search.above), int(search.inside), search.inside > 1};
  }

 private:
  Storage& storage_;
};

}  // namespace pytopk
