// Scratch memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace pytopk::cpu {

// An array that starts on a cache line, with any contents.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::int64_t count) { reserve(count); }

  T* data() const { return data_; }

  // Growing loses the contents.
  T* reserve(std::int64_t count) {
    if (count <= capacity_) return data_;
    const std::size_t alignment = count * sizeof(T) >= kHugePageBytes / 2 ? kHugePageBytes : 64;
    const std::size_t bytes = (count * sizeof(T) + alignment - 1) / alignment * alignment;
    storage_.reset();
    storage_.reset(new char[bytes + alignment]);
    data_ = reinterpret_cast<T*>(storage_.get() + (0 - std::uintptr_t(storage_.get())) % alignment);
    capacity_ = count;
#ifdef __linux__
    // Faults on small pages would cost as much as the work done in them.
    if (alignment == kHugePageBytes) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
    return data_;
  }

 private:
  static constexpr std::size_t kHugePageBytes = 1 << 21;

  std::unique_ptr<char[]> storage_;
  T* data_ = nullptr;
  std::int64_t capacity_ = 0;
};

}  // namespace pytopk::cpu
