#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

namespace tgir::cpu {

// Runs tasks 0..count-1. Each thread calls make_worker() once, so a worker can own scratch memory.
// Threads live for one call only, which keeps the library safe to fork and leaves none spinning.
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
  std::vector<std::future<void>> helpers;
  for (int64_t i = 1; i < useful; ++i) helpers.push_back(std::async(std::launch::async, drain));
  if (count > 0) drain();
  for (auto& helper : helpers) helper.get();
}

}  // namespace tgir::cpu
