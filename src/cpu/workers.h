// Threads, and stopping them. They live for one step of one call, so that calls share no state, and a forked
// child inherits none.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

namespace pytopk::cpu {

// Asked on the calling thread alone, about ten times a second. May be null.
using Interrupted = bool (*)();

struct Stopped {};

// What tests count, in the order of the GPU's FallbackCounts.
enum class Fallback { Rescan, Tightening, RadixSelect };

// Hands out the numbers from 0 on, each to one thread.
class Tasks {
 public:
  explicit Tasks(std::int64_t count) : count_(count) {}
  bool take(std::int64_t& task) { return (task = next_.fetch_add(1, std::memory_order_relaxed)) < count_; }

 private:
  const std::int64_t count_;
  std::atomic<std::int64_t> next_{0};
};

// One thread of a call.
class Worker {
 public:
  Worker(Interrupted interrupted, std::uint32_t* counts) : interrupted_(interrupted), counts_(counts) {}

  void count(Fallback fallback) {
    if (counts_) __atomic_fetch_add(counts_ + int(fallback), 1, __ATOMIC_RELAXED);
  }

  // Every long loop reports its items here. Throws Stopped once the call is interrupted or has failed.
  void advance(std::int64_t items) {
    if ((items_until_check_ -= items) < 0) check();
  }

  // Calls visit(begin, end) on pieces of the range up to `count`, and advances by them.
  template <class Visit>
  __attribute__((always_inline)) void in_pieces(std::int64_t count, Visit visit) {
    for (std::int64_t begin = 0; begin < count; begin += kItemsBetweenChecks) {
      const std::int64_t end = count - begin < kItemsBetweenChecks ? count : begin + kItemsBetweenChecks;
      visit(begin, end);
      advance(end - begin);
    }
  }

  // Runs `work` on this thread and on up to `threads` - 1 more, and rethrows the first failure. Others may
  // never begin, so it must take Tasks until none is left.
  template <class Work>
  void share(int threads, const Work& work) {
    share_function(threads, std::cref(work));  // a copy would allocate
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::int64_t kItemsBetweenChecks = 1 << 18;

  void check();
  void share_function(int threads, const std::function<void(Worker&)>& work);

  const Interrupted interrupted_;
  std::uint32_t* const counts_;
  const std::atomic<bool>* stop_ = nullptr;
  std::int64_t items_until_check_ = kItemsBetweenChecks;
  Clock::time_point next_poll_{};
};

}  // namespace pytopk::cpu
