#include "cpu/workers.h"

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

namespace pytopk::cpu {
namespace {

// A poll may have to wait for a lock that the caller's other threads hold, such as Python's.
constexpr std::chrono::milliseconds kPollInterval{100};

// Threads that help if they get a core in time. Another library's may be spinning on all cores, as OpenMP's
// do after each operation, so the caller waits only for those that have begun. A late one touches only this.
class Helpers : public std::enable_shared_from_this<Helpers> {
 public:
  explicit Helpers(std::function<void()> help) : help_(std::move(help)) {}

  // Each new thread starts half of the rest.
  void start(int count) {
    try {
      for (; count > 0; count /= 2)
        std::thread(&Helpers::run, shared_from_this(), count - count / 2 - 1).detach();
    } catch (const std::exception&) {
      // The process may start no more threads. Those that it has take all the tasks.
    }
  }

  // Lets no more begin. Returns whether the others have ended within a poll's interval.
  bool dismiss() {
    std::unique_lock lock(mutex_);
    is_dismissed_ = true;
    return ended_.wait_for(lock, kPollInterval, [&] { return working_ == 0; });
  }

 private:
  void run(int more) {
    std::unique_lock lock(mutex_);
    if (is_dismissed_) return;
    ++working_;
    lock.unlock();
    start(more);
    help_();
    lock.lock();
    if (--working_ == 0) ended_.notify_one();
  }

  const std::function<void()> help_;
  std::mutex mutex_;
  std::condition_variable ended_;
  int working_ = 0;
  bool is_dismissed_ = false;
};

}  // namespace

void Worker::check() {
  items_until_check_ = kItemsBetweenChecks;
  if (stop_ && *stop_) throw Stopped{};
  if (!interrupted_ || Clock::now() < next_poll_) return;
  if (next_poll_ != Clock::time_point{} && interrupted_()) throw Stopped{};
  next_poll_ = Clock::now() + kPollInterval;
}

void Worker::share_function(int threads, const std::function<void(Worker&)>& work) {
  if (threads <= 1) return work(*this);
  std::atomic<bool> stop{false};
  std::exception_ptr failure;
  auto guarded = [&](auto action) {
    try {
      action();
    } catch (...) {
      if (!stop.exchange(true)) failure = std::current_exception();
    }
  };
  const auto helpers = std::make_shared<Helpers>([&] {
    Worker helper(nullptr, counts_);
    helper.stop_ = &stop;
    guarded([&] { work(helper); });
  });
  stop_ = &stop;
  helpers->start(threads - 1);
  guarded([&] { work(*this); });
  while (!helpers->dismiss()) guarded([&] { check(); });
  stop_ = nullptr;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace pytopk::cpu
