#include "cpu/gather.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "cpu/parallel.h"

namespace tgir::cpu {

void gather(std::span<const uint8_t* const> rows, int64_t row_bytes, bool read_ahead, int threads,
            uint8_t* out) {
  const int64_t count = std::ssize(rows);
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  for (int64_t first = 0, end; read_ahead && first < count; first = end) {
    for (end = first + 1; end < count && rows[end] == rows[end - 1] + row_bytes;) ++end;
    const auto start = reinterpret_cast<uintptr_t>(rows[first]);
    // This is only advice, so it does not matter if it is refused.
    madvise(reinterpret_cast<void*>(start - start % page), start % page + (end - first) * row_bytes,
            MADV_WILLNEED);
  }
  constexpr int64_t kRowsPerTask = 16, kBytesPerOperation = 8;
  const int64_t tasks = (count + kRowsPerTask - 1) / kRowsPerTask;
  parallel_for(tasks, kRowsPerTask * row_bytes / kBytesPerOperation, threads, [&] {
    return [&](int64_t task) {
      for (int64_t at = task * kRowsPerTask; at < std::min(count, (task + 1) * kRowsPerTask);
           ++at) {
        std::copy_n(rows[at], row_bytes, out + at * row_bytes);
      }
    };
  });
}

}  // namespace tgir::cpu
