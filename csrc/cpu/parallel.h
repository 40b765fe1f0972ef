#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>

namespace tgir::cpu {

// Calls `work` here, and at the same time on up to threads - 1 others.
void run_on_threads(int threads, const std::function<void()>& work);

// Runs tasks 0..count-1. Each thread calls make_worker() once, so a worker can own scratch memory.
template <class MakeWorker>
void parallel_for(int64_t count, int64_t operations_per_task, int threads, MakeWorker make_worker) {
  constexpr int64_t kOperationsWorthAThread = 1 << 18;
  std::atomic<int64_t> next = 0;
  const auto drain = [&] {
    auto worker = make_worker();
    for (int64_t task; (task = next++) < count;) worker(task);
  };
  const int64_t useful =
      std::min<int64_t>({threads, count, count * operations_per_task / kOperationsWorthAThread});
  if (count > 0) run_on_threads(static_cast<int>(useful), drain);
}

}  // namespace tgir::cpu
