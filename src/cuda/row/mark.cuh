// Marks the items of a row that rank no worse than its k-th.
#pragma once

#include "cuda/row/reader.cuh"
#include "cuda/row/sieve.cuh"
#include "cuda/row/walk.cuh"

namespace pytopk::cuda {

template <class F>
class Marker {
  using Candidate = typename F::Candidate;
  static constexpr int kItems = F::kVectorItems, kVectors = Sieve<F>::kVectors;
  static_assert(kVectors == marked_vectors(sizeof(typename F::Bits)));

  // A bool for each item of a vector.
  struct alignas(kItems) Flags {
    std::conditional_t<kItems == 2, u16, u32> words[(kItems + 3) / 4];
  };

 public:
  PYTOPK_DEVICE Marker(const Call& call, Walker walker, Offsets offsets)
      : call_(call),
        walker_(walker),
        row_(row_at(call.problem, offsets)),
        reader_(call, row_),
        length_(ragged_row_at(call.problem, offsets).length),
        last_(load_integer(row_.indices, {Kind::Signed, call.problem.index_size})) {}

  // A thread takes whole vectors of its row, in any layout. The items at the row's ends go one by one.
  PYTOPK_DEVICE void run() const {
    const i64 head = reader_.head(), vectors = reader_.vectors();
    const int step = walker_.walk.interleave * kItems;
    uint4 loaded[kVectors] = {};
    auto load = [&](i64 vector) {
      const int present = places_before(lesser_of(vectors, divide_up(length_ - head, kItems)), vector);
      auto load_by = [&](const auto& reader, int count) {
#pragma unroll
        for (int v = 0; v < kVectors; ++v) {
          if (v < count) loaded[v] = reader.template vector_at<true>(head + vector * kItems, v * step);
        }
      };
      // Single items are in flight together only if no branch lies between their loads.
      if (!F::kDense && !reader_.is_general() && present >= kVectors)
        return load_by(reader_.aligned(), kVectors);
      load_by(reader_, present);
    };
    i64 vector = walker_.first(kVectors);
    load(vector);

    const i64 length = winnable();
    const Candidate kth = length > 0 ? reader_.candidate(last_) : 0;
    const Sieve<F> ties_pass = Sieve<F>::at_least(call_.keys, F::key_of(kth));
    const Sieve<F> ties_fail = Sieve<F>::above(call_.keys, F::key_of(kth));
    const bool is_aligned = stride() == 1 && reinterpret_cast<u64>(row_.values + head) % kItems == 0;
#pragma unroll 1
    for (; vector < vectors; vector += walker_.stride(kVectors)) {
      take_magnitudes<F>(call_, loaded);
      const u32 reaching = ties_pass.hits(call_, loaded), better = ties_fail.hits(call_, loaded);
      load(vector + walker_.stride(kVectors));
      const i64 first = head + vector * kItems;
      const int tied = distance(first, last_ + 1), present = distance(first, length);
      const int places = places_before(vectors, vector);
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        Flags flags;
#pragma unroll
        for (int w = 0; w < (kItems + 3) / 4; ++w) {
          const int start = v * step + 4 * w;
          flags.words[w] = (spread(better, v, w) | (spread(reaching, v, w) & first_bytes(tied - start))) &
                           first_bytes(present - start);
        }
        if (v < places) store(row_.values + (first + v * step) * stride(), flags, is_aligned);
      }
    }
    mark_edges(kth, length);
  }

 private:
  PYTOPK_DEVICE void mark_edges(Candidate kth, i64 length) const {
    constexpr int kInFlight = 4;
    const typename F::Position skipped = reader_.vectors() * kItems;
    const u32 head = reader_.head(), edges = reader_.length() - skipped, step = walker_.walk.slices;
#pragma unroll 1
    for (u32 first = walker_.slice; first < edges; first += kInFlight * step) {
      auto position_of = [&](int i) {
        const u32 edge = lesser_of(first + i * step, edges - 1);
        return edge < head ? edge : skipped + edge;
      };
      Candidate batch[kInFlight];
      reader_.load_candidates(batch, position_of);
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const i64 position = position_of(i);
        if (first + i * step < edges)
          store_global(row_.values + position * stride(), u8(position < length && batch[i] >= kth));
      }
    }
  }

  PYTOPK_DEVICE i64 stride() const { return F::kDense ? 1 : call_.problem.axis.value_stride; }

  // The items that may win: none, unless the row has a k-th.
  PYTOPK_DEVICE i64 winnable() const { return u64(last_) < u64(length_) ? length_ : 0; }

  // Exact as far as one step reaches.
  static PYTOPK_DEVICE int distance(i64 from, i64 to) {
    return lesser_of<i64>(greater_of<i64>(to - from, 0), 1 << 20);
  }

  // How many places of the step that starts at `first` lie before `end`, or more than a step has.
  PYTOPK_DEVICE int places_before(i64 end, i64 first) const {
    return (distance(first, end) + walker_.walk.interleave - 1) >> highest_bit(walker_.walk.interleave);
  }

  static PYTOPK_DEVICE u32 first_bytes(int count) {
    return __funnelshift_lc(~0u, 0, 8 * greater_of(count, 0));
  }

  // From a Sieve's hits, a byte each for the w-th four items of vector v.
  static PYTOPK_DEVICE u32 spread(u32 hits, int v, int w) {
    constexpr u32 kOnes = kLowBits<8>, kToBytes = 0x00204081;
    if constexpr (kItems == 16) return hits >> (4 * v + w) & kOnes;
    if constexpr (kItems == 8)
      return __byte_perm(hits >> (4 * v + 2 * w), hits >> (4 * v + 2 * w + 1), 0x6420) & kOnes;
    return (hits >> kItems * v & ((1 << kItems) - 1)) * kToBytes & kOnes;
  }

  PYTOPK_DEVICE void store(char* address, Flags flags, bool is_aligned) const {
    if (is_aligned) return store_global(address, flags);
#pragma unroll
    for (int i = 0; i < kItems; ++i, address += stride())
      store_global(address, u8(flags.words[i / 4] >> i % 4 * 8));
  }

  const Call& call_;
  const Walker walker_;
  const Row row_;  // all n items
  const RowReader<F> reader_;
  const i64 length_, last_;
};

}  // namespace pytopk::cuda
