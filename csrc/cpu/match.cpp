#include "cpu/match.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/parallel.h"

namespace tgir::cpu {

bool match_patches(const SimdPath& path, PatchTask task, int64_t pictures, int threads,
                   float* distances, int32_t* nearest) {
  const int64_t rows = task.query_patches;
  std::vector<float> lengths(rows);
  for (int64_t row = 0; row < rows; ++row) {
    const float* patch = task.query + row * task.width;
    lengths[row] = static_cast<float>(std::inner_product(patch, patch + task.width, patch, 0.0));
  }
  task.query_lengths = lengths.data();

  std::atomic<bool> finite = true;
  parallel_for(pictures, rows * task.patches * task.width, threads, [&] {
    return [&, squares = std::vector<float>(rows)](int64_t picture) mutable {
      path.match_patches(task, picture, squares.data(), nearest + picture * rows);
      double total = 0;
      for (const float square : squares) total += square < 0 ? 0 : std::sqrt(square);
      distances[picture] = static_cast<float>(total / static_cast<double>(rows));
      if (!std::isfinite(total)) finite = false;
    };
  });
  return finite;
}

void city_block(const SimdPath& path, const uint8_t* query, const uint8_t* codes, int64_t count,
                int64_t bytes, int threads, int32_t* distances) {
  constexpr int64_t kRowsPerTask = 4096, kBytesPerOperation = 8;
  const int64_t tasks = (count + kRowsPerTask - 1) / kRowsPerTask;
  parallel_for(tasks, kRowsPerTask * bytes / kBytesPerOperation, threads, [&] {
    return [&](int64_t task) {
      const int64_t first = task * kRowsPerTask, rows = std::min(kRowsPerTask, count - first);
      path.city_block(query, codes + first * bytes, rows, bytes, distances + first);
    };
  });
}

void match_cells(const SimdPath& path, const CellTask& task, int64_t pictures, int threads,
                 int32_t* distances, int32_t* nearest) {
  const int64_t rows = task.query_cells;
  const int64_t operations = rows * task.cells * task.bytes / 8;
  const int64_t run = 1 + (1 << 16) / operations;  // or the threads would fight over the counter
  parallel_for((pictures + run - 1) / run, run * operations, threads, [&] {
    return [&](int64_t at) {
      for (int64_t picture = at * run; picture < std::min(pictures, (at + 1) * run); ++picture) {
        path.match_cells(task, picture, distances + picture * rows, nearest + picture * rows);
      }
    };
  });
}

void match_mutually(const SimdPath& path, const CellTask& task, int64_t pictures, int threads,
                    int32_t* distances, int32_t* nearest, bool* is_mutual) {
  const int64_t rows = task.query_cells;
  parallel_for(pictures, rows * task.cells * task.bytes / 8, threads, [&] {
    return [&, backward = std::vector<int32_t>()](int64_t picture) mutable {
      backward.assign(task.cells * kMostLanes, INT32_MAX);
      CellTask own = task;
      own.backward = backward.data();
      path.match_cells(own, picture, distances + picture * rows, nearest + picture * rows);
      for (int64_t row = 0, at = picture * rows; row < rows; ++row, ++at) {
        const int32_t* lanes = backward.data() + nearest[at] * kMostLanes;
        int32_t least = INT32_MAX;
        for (int lane = 0; lane < kMostLanes; ++lane) least = std::min(least, lanes[lane]);
        is_mutual[at] = (least & 0xffff) == row;
        distances[at] -= task.penalties[nearest[at] * rows + row];
      }
    };
  });
}

void products(const SimdPath& path, const ProductTask& task, bool own_rows, int threads) {
  constexpr int64_t kRowsPerTask = 48;  // they stay in the cache while the queries pass
  const int64_t runs = (task.count + kRowsPerTask - 1) / kRowsPerTask;
  const int64_t lists = own_rows ? task.query_count : 1, sharing = own_rows ? 1 : task.query_count;
  parallel_for(lists * runs, sharing * kRowsPerTask * task.width / 4, threads, [&] {
    return [&](int64_t at) {
      const int64_t list = at / runs, first = at % runs * kRowsPerTask;
      ProductTask part = task;
      part.queries += list * task.width;
      part.query_count = sharing;
      part.count = std::min(kRowsPerTask, task.count - first);
      part.out += list * task.out_stride + first;
      if (task.rows) {
        part.rows += list * task.count + first;
      } else {
        part.table += first * task.width;
      }
      path.products(part);
    };
  });
}

}  // namespace tgir::cpu
