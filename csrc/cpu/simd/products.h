// Dot products with rows of a float16 table, read where they lie.
#pragma once

#include "cpu/simd/vector.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {
namespace {

// Each sum runs in the same order whatever the tile, so no product depends on its batch.
template <int kQueries, int kRows>
void product_tile(const ProductTask& task, int64_t query, int64_t first) {
  const int64_t width = task.width;
  const float* ours = task.queries + query * width;
  const Half* theirs[kRows];
  for (int r = 0; r < kRows; ++r) {
    const int64_t at = first + r < task.count ? first + r : task.count - 1;
    theirs[r] = task.table + (task.rows ? task.rows[at] : at) * width;
  }
  Vec dots[kQueries][kRows] = {};
  for_each_vector(width, [&](int64_t at, int count) __attribute__((always_inline)) {
    Vec values[kRows];
    for (int r = 0; r < kRows; ++r) values[r] = load(theirs[r] + at, count);
    for (int q = 0; q < kQueries; ++q) {
      const Vec factor = load(ours + q * width + at, count);
      for (int r = 0; r < kRows; ++r) dots[q][r] += factor * values[r];
    }
  });
  float sums[kQueries][kRows];
  for (int q = 0; q < kQueries; ++q) {
    for (int r = 0; r < kRows; ++r) sums[q][r] = fold<add>(dots[q][r]);
  }
  for (int q = 0; q < kQueries; ++q) {
    for (int r = 0; r < kRows && first + r < task.count; ++r) {
      task.out[(query + q) * task.out_stride + first + r] = sums[q][r];
    }
  }
}

void products(const ProductTask& task) {
  constexpr int kQueries = 4, kRows = kLanes == 16 ? 6 : 3, kRowsAlone = 4;  // as registers allow
  int64_t query = 0;
  for (; query + kQueries <= task.query_count; query += kQueries) {
    for (int64_t first = 0; first < task.count; first += kRows) {
      product_tile<kQueries, kRows>(task, query, first);
    }
  }
  for (; query < task.query_count; ++query) {
    for (int64_t first = 0; first < task.count; first += kRowsAlone) {
      product_tile<1, kRowsAlone>(task, query, first);
    }
  }
}

}  // namespace
}  // namespace tgir::cpu
