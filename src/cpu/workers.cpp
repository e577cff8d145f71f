#include "cpu/workers.h"

#include <future>
#include <system_error>
#include <vector>

namespace pytopk::cpu {
namespace {

// A poll may have to wait for a lock that the caller's other threads hold, such as Python's.
constexpr std::chrono::milliseconds kPollInterval{100};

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
  auto help = [&] {
    Worker helper(nullptr, counts_);
    helper.stop_ = &stop;
    guarded([&] { work(helper); });
  };

  std::vector<std::future<void>> helpers;
  stop_ = &stop;
  guarded([&] {
    helpers.reserve(threads - 1);
    try {
      for (; int(helpers.size()) < threads - 1; check())
        helpers.push_back(std::async(std::launch::async, help));
    } catch (const std::system_error&) {
      // The process may start no more threads. Those that it has take all the tasks.
    }
    work(*this);
    for (const std::future<void>& helper : helpers) {
      while (helper.wait_for(kPollInterval) != std::future_status::ready) check();
    }
  });
  helpers.clear();  // waits for them
  stop_ = nullptr;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace pytopk::cpu
