// The one read: a block streams its part of a row and keeps the candidates that reach a threshold.
#pragma once

#include "cuda/block/buffer.cuh"
#include "cuda/row/reader.cuh"
#include "cuda/row/sieve.cuh"

namespace pytopk::cuda {

// How far a thread has come. Warps go at their own pace, and meet every few steps to see if the buffer is
// full.
struct Cursor {
  static constexpr int kStepsBetweenMeetings = 4;

  int step = 0;
  u32 pending = ~0u;                    // the hits of this step that are not in the buffer yet
  int meeting = kStepsBetweenMeetings;  // the same in all threads
};

template <class Bits>
struct [[gnu::may_alias]] Aliasing {
  Bits bits;
};

// Finds the items of a warp's chunk from a threshold up, and the ties in the rest of the threshold's own
// vector; over all parts, that is still a prefix of the row's order.
template <class F>
class ChunkSieve {
  using Position = typename F::Position;
  static constexpr int kVectors = Sieve<F>::kVectors;

 public:
  static constexpr int kChunk = kVectors * kWarpSize;

  // For a part of that many `vectors`.
  PYTOPK_DEVICE ChunkSieve(const Call& call, typename F::Candidate threshold, Position first_position,
                           int vectors)
      : ties_pass_(Sieve<F>::at_least(call.keys, F::key_of(threshold))),
        ties_fail_(Sieve<F>::above(call.keys, F::key_of(threshold))) {
    const Position last_tie = F::position_of(call, threshold);
    tied_vectors_ = last_tie < first_position
                        ? 0
                        : lesser_of<Position>((last_tie - first_position) / F::kVectorItems + 1, vectors);
  }

  PYTOPK_DEVICE u32 hits(const Call& call, int chunk, const uint4 (&vectors)[kVectors]) const {
    u32 hits = Sieve<F>::choose(chunk < tied_vectors_, ties_pass_, ties_fail_).hits(call, vectors);
    if (chunk < tied_vectors_ && chunk + kChunk > tied_vectors_) {
      hits &= own_below(chunk, tied_vectors_) | ties_fail_.hits(call, vectors);
    }
    return hits;
  }

  // The bits of the lane's vectors before the part's `end`-th.
  static PYTOPK_DEVICE u32 own_below(int chunk, int end) {
    const int count = (end - chunk - lane_index() + kWarpSize - 1) >> highest_bit(kWarpSize);
    return Sieve<F>::first_vectors(lesser_of(greater_of(count, 0), kVectors));
  }

 private:
  Sieve<F> ties_pass_, ties_fail_;
  int tied_vectors_;
};

// A part is scanned in tiles, of which each warp takes one chunk. All threads call each method together.
template <class F>
class Scanner {
  using Candidate = typename F::Candidate;
  using Position = typename F::Position;
  static constexpr int kVectors = Sieve<F>::kVectors;
  static constexpr int kChunk = ChunkSieve<F>::kChunk;

 public:
  Cursor cursor;

  // `scattered` visits the tiles in bit-reversed order, so that rising data cannot keep filling the buffer.
  PYTOPK_DEVICE Scanner(const RowReader<F>& reader, int part, Cursor cursor = {}, bool scattered = false)
      : cursor(cursor), reader_(reader), has_edges_(part == 0 && !reader.call.plan.addressing.whole_vectors) {
    const Position share = reader.part_vectors();
    const Position first = lesser_of<Position>(part * share, reader.vectors());
    first_position_ = reader.head() + first * F::kVectorItems;
    vectors_ = lesser_of<Position>(share, reader.vectors() - first);
    const int last_tile = (vectors_ - 1) >> highest_bit(kVectors * blockDim.x);
    reversal_ = scattered && last_tile > 0 ? __clz(last_tile) : 0;
    steps_ = (reversal_ ? ~0u >> reversal_ : last_tile) + 1;
  }

  // Starts the loads that `run` needs first. The earlier, the more they hide.
  PYTOPK_DEVICE void load() { load(cursor.step); }

  // Appends the row's head and tail. They get no second turn, so the buffer must be empty.
  PYTOPK_DEVICE void add_edges(Candidate threshold) const {
    add_edges_if([&](Candidate candidate) { return reaches(candidate, threshold); });
  }

  // The same, but those from `ceiling` up are only counted, each thread adding to its own `above`.
  PYTOPK_DEVICE void add_edges(Candidate threshold, Candidate ceiling, u32& above) const {
    add_edges_if([&](Candidate candidate) {
      above += candidate >= ceiling;
      return reaches(candidate, threshold) && candidate < ceiling;
    });
  }

  // Appends the candidates from `threshold` up, as a ChunkSieve finds them. Ends with a barrier. Returns true
  // if the buffer filled first: make room, `load` and run again, with the same threshold or a higher one.
  PYTOPK_DEVICE bool run(Candidate threshold) {
    return run_thinned(threshold, [](u32 hits, int) { return hits; });
  }

  // The same with a `ceiling`, which is no lower than the threshold. All ones stand for none.
  PYTOPK_DEVICE bool run(Candidate threshold, Candidate ceiling, u32& above) {
    const ChunkSieve<F> sieve(reader_.call, ceiling, first_position_, vectors_);
    return run_thinned(threshold, [&](u32 hits, int chunk) {
      if (ceiling == ~Candidate(0)) return hits;
      const u32 counted = hits & sieve.hits(reader_.call, chunk, loaded_);
      above += __popc(counted);
      return hits ^ counted;
    });
  }

 private:
  // Like a ChunkSieve, it sees only the key and the position of a threshold, whose other bits may be any.
  PYTOPK_DEVICE bool reaches(Candidate candidate, Candidate threshold) const {
    return candidate >= F::pack(reader_.call, F::key_of(threshold), F::position_of(reader_.call, threshold));
  }

  template <class Keeps>
  PYTOPK_DEVICE void add_edges_if(Keeps keeps) const {
    if (!has_edges_) return;
    const Position skipped = threadIdx.x < reader_.head() ? 0 : reader_.vectors() * F::kVectorItems;
    if (threadIdx.x < reader_.length() - skipped) {
      const Candidate candidate = reader_.candidate(skipped + threadIdx.x);
      Buffer<Candidate>::append(keeps(candidate), [&](u32) { return candidate; });
    }
    __syncthreads();
  }

  template <class Thin>
  PYTOPK_DEVICE bool run_thinned(Candidate threshold, Thin thin) {
    const Call& call = reader_.call;
    const ChunkSieve<F> sieve(call, threshold, first_position_, vectors_);
    // Registers cannot be indexed, so hits are picked from a copy, laid out as in the row.
    uint4* copy = reinterpret_cast<uint4*>(Buffer<Candidate>::work_space()) + warp_ * kChunk + lane_index();

    for (;; cursor.meeting += Cursor::kStepsBetweenMeetings) {
      const int stop = lesser_of(steps_, cursor.meeting);
      for (; cursor.step < stop; ++cursor.step, cursor.pending = ~0u) {
        const int chunk = chunk_at(cursor.step);
        auto save = [&] {
#pragma unroll
          for (int v = 0; v < kVectors; ++v) copy[v * kWarpSize] = loaded_[v];
        };
        if (call.keys.by_magnitude()) save(), take_magnitudes<F>(call, loaded_);
        u32 hits = sieve.hits(call, chunk, loaded_) & cursor.pending;
        if (chunk + kChunk > vectors_) hits &= sieve.own_below(chunk, vectors_);
        hits = thin(hits, chunk);
        if (hits != 0 && !call.keys.by_magnitude()) save();
        load(cursor.step + 1);
        if (!warp_any(hits != 0)) continue;
        const Position position = position_at(chunk);
        cursor.pending = Buffer<Candidate>::append(hits, [&](u32 bit) {
          const u32 offset = Sieve<F>::template offset_of<kWarpSize>(bit);
          const auto bits = reinterpret_cast<const Aliasing<typename F::Bits>*>(copy)[offset].bits;
          return F::candidate(call, F::to_word(bits), position + offset);
        });
        if (warp_any(cursor.pending != 0)) break;
      }
      if (__syncthreads_or(cursor.step < stop)) return true;
      if (stop == steps_) return false;
    }
  }

  // In vectors from the part's start. Past the last step, it is past the part's end.
  PYTOPK_DEVICE int chunk_at(int step) const {
    const int tile = reversal_ && step < steps_ ? __brev(step) >> reversal_ : step;
    return tile * (kVectors * blockDim.x) + warp_ * kChunk;
  }

  PYTOPK_DEVICE Position position_at(int chunk) const {
    return first_position_ + u32((chunk + lane_index()) * F::kVectorItems);
  }

  PYTOPK_DEVICE void load(int step) {
    const int chunk = chunk_at(step), remaining = vectors_ - lane_index() - chunk;
    auto load_by = [&](const auto& reader, auto is_whole) {
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        if (is_whole || v * kWarpSize < remaining) {
          loaded_[v] = reader.template vector_at<true>(position_at(chunk), v * kWarpSize * F::kVectorItems);
        }
      }
    };
    // Single items are in flight together only if no branch lies between their loads.
    if (!F::kDense && !reader_.is_general() && chunk + kChunk <= vectors_)
      return load_by(reader_.aligned(), std::true_type{});
    load_by(reader_, std::false_type{});
  }

  const RowReader<F>& reader_;
  bool has_edges_;
  int warp_ = uniform_warp_index();
  Position first_position_;
  int vectors_, reversal_, steps_;
  uint4 loaded_[kVectors] = {};
};

}  // namespace pytopk::cuda
