// Weighted sums of rows and of windows: resampling, blurring and cross-correlation.
#pragma once

#include "cpu/simd/tile.h"

namespace tgir::cpu {
namespace {

inline IntVec load_bytes(const uint8_t* from) {
#if defined(__AVX512F__)
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return (IntVec)_mm512_maskz_cvtepu8_epi32(0xffff, bytes);
#elif defined(__AVX2__)
  return (IntVec)_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
#else
  return IntVec{from[0], from[1], from[2], from[3]};
#endif
}

void mix_rows(const uint8_t* rows, int64_t bytes, const int32_t* weights, int64_t count,
              uint8_t* out) {
  for (int64_t at = 0; at < bytes; at += 4 * kLanes) {
    IntVec sums[4];
    for (IntVec& sum : sums) sum = IntVec{} + (1 << (kWeightBits - 1));
    for (int64_t row = 0; row < count; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        sums[v] += load_bytes(rows + row * bytes + at + v * kLanes) * weights[row];
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      const IntVec level = sums[v] >> kWeightBits, floored = level < 0 ? IntVec{} : level;
      store_low(out + at + v * kLanes, floored > 255 ? IntVec{} + 255 : floored);
    }
  }
}

// Several rows at once, so that no sum waits for its own last step.
void correlate(const CorrelationTask& task) {
  constexpr int kRows = 8;
  const int64_t stride = task.stride;
  for (int64_t top = 0; top < task.rows; top += kRows) {
    const int64_t first = top + kRows <= task.rows ? top : task.rows - kRows;
    for (int64_t left = 0; left < task.columns; left += kLanes) {
      const int count = task.columns - left < kLanes ? task.columns - left : kLanes;
      Vec sums[kRows] = {};
      for (int64_t y = 0; y < task.height; ++y) {
        const float* line = task.image + (first + y) * stride + left;
        for (int64_t x = 0; x < task.width; ++x) {
          const float weight = task.kernel[y * task.width + x];
#pragma GCC unroll 8
          for (int r = 0; r < kRows; ++r) sums[r] += weight * load(line + r * stride + x);
        }
      }
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        store(task.out + (first + r) * task.columns + left, sums[r], count);
      }
    }
  }
}

}  // namespace
}  // namespace tgir::cpu
