// Loads and stores of any size, alignment and byte order.
#pragma once

#include <cstring>

#include "common/problem.h"

namespace pytopk {

// Calls `work` with an unsigned integer of this size.
template <class Work>
void with_word(int size, Work work) {
  size == 1   ? work(std::uint8_t{})
  : size == 2 ? work(std::uint16_t{})
  : size == 4 ? work(std::uint32_t{})
              : work(std::uint64_t{});
}

// The item's bits, in native order, with zeros above.
PYTOPK_HOST_DEVICE std::uint64_t load_bits(const char* address, int size, bool byte_swapped) {
#ifdef __CUDA_ARCH__
  if (!byte_swapped && size >= 4 && (reinterpret_cast<std::uintptr_t>(address) & (size - 1)) == 0) {
    return size == 8 ? *reinterpret_cast<const std::uint64_t*>(address)
                     : *reinterpret_cast<const std::uint32_t*>(address);
  }
#else
  auto load_as = [&](auto word) { return std::memcpy(&word, address, sizeof(word)), word; };
  if (!byte_swapped && size >= 4) return size == 8 ? load_as(std::uint64_t{}) : load_as(std::uint32_t{});
#endif
  std::uint64_t bits = 0;
  PYTOPK_ROLLED
  for (int i = 0; i < size; ++i) bits = bits << 8 | std::uint8_t(address[byte_swapped ? i : size - 1 - i]);
  return bits;
}

PYTOPK_HOST_DEVICE void store_bytes(char* address, std::uint64_t bits, int size, bool byte_swapped) {
  PYTOPK_ROLLED
  for (int i = 0; i < size; ++i) address[byte_swapped ? size - 1 - i : i] = char(bits >> 8 * i);
}

// Widened to 64 bits by its sign, if it has one.
PYTOPK_HOST_DEVICE std::int64_t load_integer(const char* address, ItemType type) {
  const std::uint64_t bits = load_bits(address, type.size, type.byte_swapped);
  const int unused = type.kind == Kind::Signed ? 64 - 8 * type.size : 0;
  return std::int64_t(bits << unused) >> unused;
}

PYTOPK_HOST_DEVICE std::int64_t load_clamped(const char* address, ItemType type, std::int64_t least,
                                             std::int64_t most) {
  const std::int64_t value = load_integer(address, type);
  if (value > most || (value < 0 && type.kind == Kind::Unsigned)) return most;
  return value < least ? least : value;
}

}  // namespace pytopk
