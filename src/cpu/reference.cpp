#include "cpu/reference.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>

#include "common/row.h"

namespace pytopk::cpu {
namespace {

// Spare slots that keep cuts rare when k is tiny.
constexpr std::int64_t kMinSpareSlots = 32;

struct Candidate {
  std::int64_t score;
  std::int64_t position;
};

constexpr auto comes_first = [](const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score > b.score : a.position < b.position;
};

// Reads an item of Word's width as a score: the higher wins. No floating-point instruction is used, so
// flush-to-zero cannot change the order.
template <typename Word, bool kIsFloat>
class Scorer {
 public:
  explicit Scorer(const Problem& problem)
      : byte_swapped_(problem.type.byte_swapped),
        by_magnitude_(problem.ordering.by_magnitude && problem.type.kind != Kind::Unsigned),
        bias_(problem.type.kind == Kind::Unsigned ? kLeast : 0),
        direction_(problem.ordering.largest ? 0 : -1),
        infinity_(infinity_bits(problem.type.kind)),
        nan_score_(problem.ordering.largest && !problem.ordering.nan_last ? kGreatest : kLeast) {}

  bool byte_swapped() const { return byte_swapped_; }

  Word operator()(const char* item) const {
    char bytes[sizeof(Word)];
    std::memcpy(bytes, item, sizeof(Word));
    if (byte_swapped_) std::reverse(bytes, bytes + sizeof(Word));
    return native(bytes);
  }

  // For an item in the machine's byte order.
  Word native(const char* item) const {
    Word bits;
    std::memcpy(&bits, item, sizeof(Word));
    if constexpr (kIsFloat) {
      const Word magnitude = bits & kGreatest;
      const Word negate = (bits < 0 && !by_magnitude_ ? -1 : 0) ^ direction_;
      return magnitude > infinity_ ? nan_score_ : Word((magnitude ^ negate) - negate);
    } else {
      // Minus the magnitude exists for every integer, and its complement reverses the order.
      if (by_magnitude_) return ~(bits < 0 ? bits : -bits) ^ direction_;
      return bits ^ bias_ ^ direction_;
    }
  }

 private:
  static constexpr Word kLeast = std::numeric_limits<Word>::min();
  static constexpr Word kGreatest = std::numeric_limits<Word>::max();

  static Word infinity_bits(Kind kind) {
    if (sizeof(Word) == 2) return Word(kind == Kind::BFloat ? 0x7f80 : 0x7c00);
    return Word(sizeof(Word) == 4 ? 0x7f80'0000 : 0x7ff0'0000'0000'0000);
  }

  bool byte_swapped_;
  bool by_magnitude_;
  Word bias_;       // moves unsigned items into the signed range
  Word direction_;  // all ones for smallest
  Word infinity_;
  Word nan_score_;
};

// Calls `admit` on each item from `position` on that scores above `bar`; it returns the new bar. An item that
// only ties with the bar comes later than its holder, and so loses.
template <typename Word, bool kIsFloat, typename Admit>
void scan(const Problem& problem, const Row& row, const Scorer<Word, kIsFloat> score, std::int64_t position,
          std::int64_t bar, Admit admit) {
  constexpr int kRun = 32;  // items that the compiler tests together, in vectors
  const bool packed =
      !problem.dims_number_items && problem.axis.input_stride == sizeof(Word) && !score.byte_swapped();
  while (position < row.length) {
    const std::int64_t end = std::min(position + kRun, row.length);
    if (packed && end - position == kRun) {
      const char* run = row.items + position * sizeof(Word);
      Word hits = 0;
      for (int i = 0; i < kRun; ++i) hits += score.native(run + i * sizeof(Word)) > Word(bar);
      if (hits == 0) position = end;
    }
    for (; position < end; ++position) {
      const Word item_score = score(item_address(problem, row.items, position));
      if (item_score > bar) bar = admit(Candidate{item_score, position});
    }
  }
}

// Both methods start with the row's first k items in `best`, and leave the winners there.
template <typename Scorer>
void select_by_heap(const Problem& problem, const Row& row, const Scorer& score, Candidate* best) {
  Candidate* const end = best + problem.k;
  std::make_heap(best, end, comes_first);
  scan(problem, row, score, problem.k, best->score, [&](const Candidate& candidate) {
    std::pop_heap(best, end, comes_first);
    end[-1] = candidate;
    std::push_heap(best, end, comes_first);
    return best->score;
  });
}

template <typename Scorer>
void select_by_partial_sort(const Problem& problem, const Row& row, const Scorer& score, Candidate* best,
                            std::int64_t slots) {
  std::int64_t count = problem.k, bar;
  auto cut = [&] {
    std::nth_element(best, best + problem.k - 1, best + count, comes_first);
    count = problem.k;
    bar = best[count - 1].score;
  };
  cut();
  scan(problem, row, score, problem.k, bar, [&](const Candidate& candidate) {
    best[count++] = candidate;
    if (count == slots) cut();
    return bar;
  });
  if (count > problem.k) cut();
}

template <typename Word>
void store(const Problem& problem, const Row& row, const Candidate* best) {
  for (std::int64_t slot = 0; slot < problem.k; ++slot) {
    const std::int64_t position = best[slot].position;
    std::memcpy(row.values + slot * problem.axis.value_stride, item_address(problem, row.items, position),
                sizeof(Word));
    char* index = row.indices + slot * problem.axis.index_stride;
    if (problem.index_size == sizeof(position)) {
      std::memcpy(index, &position, sizeof(position));
    } else {
      const auto narrow = std::int32_t(position);
      std::memcpy(index, &narrow, sizeof(narrow));
    }
  }
}

std::int64_t buffer_slots(const Problem& problem, Method method) {
  if (method == Method::Heap) return problem.k;
  return problem.k + std::min(std::max(problem.k, kMinSpareSlots), problem.axis.extent - problem.k);
}

template <typename Word, bool kIsFloat>
void select_rows(const Problem& problem, Method method) {
  const Scorer<Word, kIsFloat> score(problem);
  const std::int64_t slots = buffer_slots(problem, method);
  const std::unique_ptr<Candidate[]> buffer(new Candidate[slots]);
  Candidate* const best = buffer.get();
  for (std::int64_t number = 0; number < problem.rows; ++number) {
    const Row row = locate_row(problem, number);
    for (std::int64_t position = 0; position < problem.k; ++position) {
      best[position] = {score(item_address(problem, row.items, position)), position};
    }
    if (method == Method::Heap) {
      select_by_heap(problem, row, score, best);
    } else {
      select_by_partial_sort(problem, row, score, best, slots);
    }
    if (problem.sorted) std::sort(best, best + problem.k, comes_first);
    store<Word>(problem, row, best);
  }
}

template <typename Word>
void select_rows_of_width(const Problem& problem, Method method) {
  const bool is_float = problem.type.kind == Kind::Float || problem.type.kind == Kind::BFloat;
  is_float ? select_rows<Word, true>(problem, method) : select_rows<Word, false>(problem, method);
}

}  // namespace

void reference_topk(const Problem& problem, Method method) {
  switch (problem.type.size) {
    case 1:
      return select_rows<std::int8_t, false>(problem, method);
    case 2:
      return select_rows_of_width<std::int16_t>(problem, method);
    case 4:
      return select_rows_of_width<std::int32_t>(problem, method);
    default:
      return select_rows_of_width<std::int64_t>(problem, method);
  }
}

}  // namespace pytopk::cpu
