#include "cpu/match.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/parallel.h"

namespace tgir::cpu {
namespace {

// A query in the form that `RegionTask` takes. Its largest magnitude becomes 127.
struct RoundedQuery {
  RoundedQuery(const float* values, int64_t bytes)
      : plane_stride((bytes + kMostVectorBytes - 1) / kMostVectorBytes * kMostVectorBytes),
        planes(kCodesPerByte * plane_stride) {
    const int64_t width = kCodesPerByte * bytes;
    double largest = 0;
    for (int64_t at = 0; at < width; ++at)
      largest = std::max<double>(largest, std::abs(values[at]));
    if (largest == 0) return;
    half_step = static_cast<float>(largest / 254);
    for (int64_t at = 0; at < width; ++at) {
      const auto rounded = static_cast<int8_t>(std::lrint(values[at] * 127.0 / largest));
      planes[at / bytes * plane_stride + at % bytes] = rounded;
      total += rounded;
    }
  }

  int64_t plane_stride;
  std::vector<int8_t> planes;
  int32_t total = 0;
  float half_step = 0;
};

}  // namespace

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
      const int64_t first = at * run;
      CellTask part = task;
      part.gallery += first * task.cells * task.bytes;
      path.match_cells(part, std::min(run, pictures - first), distances + first * rows,
                       nearest + first * rows);
    };
  });
}

bool match_regions(const SimdPath& path, const MatchRegionsTask& task, int threads, float* best,
                   int32_t* best_region) {
  std::vector<RoundedQuery> queries;
  for (int64_t query = 0; query < task.query_count; ++query) {
    queries.emplace_back(task.queries + query * kCodesPerByte * task.bytes, task.bytes);
  }
  constexpr int64_t kBytesPerRun = 1 << 17;  // they stay in the cache while the queries pass
  const int64_t picture_bytes = task.regions * task.bytes, run = 1 + kBytesPerRun / picture_bytes;
  const int64_t overread = kMostLanes * task.bytes + kMostVectorBytes;
  std::atomic<bool> finite = true;
  parallel_for((task.pictures + run - 1) / run, task.query_count * run * picture_bytes, threads,
               [&] {
                 return [&, padded = std::vector<uint8_t>()](int64_t at) mutable {
                   const int64_t first = at * run, count = std::min(run, task.pictures - first);
                   const uint8_t* codes = task.codes + first * picture_bytes;
                   // The kernel reads whole vectors of whole groups of regions. At the end of a
                   // mapped file that would be a fault, so the last pictures are read from a copy
                   // with room after it.
                   if ((task.pictures - first - count) * picture_bytes < overread) {
                     padded.resize(count * picture_bytes + overread);
                     std::copy_n(codes, count * picture_bytes, padded.begin());
                     codes = padded.data();
                   }
                   for (int64_t query = 0; query < task.query_count; ++query) {
                     const RoundedQuery& rounded = queries[query];
                     const int64_t out = query * task.pictures + first;
                     const RegionTask part = {.query = rounded.planes.data(),
                                              .plane_stride = rounded.plane_stride,
                                              .query_total = rounded.total,
                                              .half_step = rounded.half_step,
                                              .codes = codes,
                                              .scales = task.scales + first * task.regions,
                                              .pictures = count,
                                              .regions = task.regions,
                                              .bytes = task.bytes,
                                              .best = best + out,
                                              .best_region = best_region + out};
                     if (!path.match_regions(part)) finite = false;
                   }
                 };
               });
  return finite;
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
