#include "cpu/parallel.h"

#include <unistd.h>

#include <chrono>
#include <exception>
#include <mutex>
#include <thread>

namespace tgir::cpu {
namespace {

// Starting or waking a thread can take as long as a small kernel, so helpers outlive a call and
// stay awake for a moment after it.
class Helpers {
 public:
  // Returns false if another caller has them. The cores are then busy anyway.
  bool run(int wanted, const std::function<void()>& work) {
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return false;
    for (; started_ < wanted; ++started_) std::thread([this] { serve(); }).detach();
    work_ = &work;
    finished_ = 0;
    seats_ = wanted;
    seats_.notify_all();
    attempt();
    const int joined = wanted - seats_.exchange(0);  // one that wakes too late is not waited for
    while (finished_ < joined) std::this_thread::yield();
    if (failed_.exchange(false)) std::rethrow_exception(failure_);
    return true;
  }

  const pid_t owner = getpid();

 private:
  void serve() {
    using Clock = std::chrono::steady_clock;
    for (;;) {
      const auto bedtime = Clock::now() + std::chrono::microseconds(300);
      while (seats_ == 0 && Clock::now() < bedtime) std::this_thread::yield();
      seats_.wait(0);
      if (int free = seats_; free > 0 && seats_.compare_exchange_strong(free, free - 1)) {
        attempt();
        ++finished_;
      }
    }
  }

  void attempt() {
    try {
      (*work_)();
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  std::mutex turn_;
  int started_ = 0;
  const std::function<void()>* work_ = nullptr;
  std::atomic<int> seats_ = 0, finished_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

// Never freed, as their threads never end. A forked child has none of those, so it gets new ones.
Helpers& helpers() {
  static std::atomic<Helpers*> current = nullptr;
  Helpers* known = current;
  if (!known || known->owner != getpid()) current = known = new Helpers;
  return *known;
}

}  // namespace

void run_on_threads(int threads, const std::function<void()>& work) {
  if (threads <= 1 || !helpers().run(threads - 1, work)) work();
}

}  // namespace tgir::cpu
