// Weighted reductions that read a map where it lies, along whichever axis is contiguous.
#pragma once

#include "cpu/simd/power.h"
#include "cpu/simd/vector.h"
#include "cpu/simd_path.h"

#define TGIR_INLINE __attribute__((always_inline))

namespace tgir::cpu {
namespace {

constexpr int64_t kBytesAhead = 4096;

template <Reduction kReduction>
struct Reducer {
  static constexpr bool kIsMax = kReduction == Reduction::kMax;
  static constexpr bool kHidesFaults = kReduction != Reduction::kSum;
  static constexpr bool kUsesPeaks = kReduction == Reduction::kPowerSum;
  static constexpr float kIdentity = kIsMax ? -__builtin_inff() : 0;

  static Vec combine(Vec a, Vec b) { return kIsMax ? max(a, b) : a + b; }

  static Vec term(Vec v, Vec peak, float exponent) {
    const Vec positive = max(v, Vec{});
    if (kReduction == Reduction::kPositiveSum) return positive;
    if (kReduction == Reduction::kPositiveCount) return v > 0 ? splat(1) : Vec{};
    if (kReduction == Reduction::kCubeSum) return positive * positive * positive;
    if (kReduction == Reduction::kPowerSum) return power(positive / peak, exponent);
    return v;
  }
};

// Maximum and ReLU would hide a NaN, so every input is also multiplied by zero and summed.
struct FiniteCheck {
  Vec poison = {};
  void see(Vec v) { poison += v * 0; }
  bool passed() const { return fold<add>(poison) == 0; }
};

// Four checks run side by side, as each step of one waits for the step before.
inline bool are_finite(const float* values, int64_t count) {
  FiniteCheck checks[4];
  int64_t at = 0;
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
    for (int i = 0; i < 4; ++i) checks[i].see(load(values + at + i * kLanes));
  }
  for_each_vector(count - at, [&](int64_t rest, int lanes)
                                  TGIR_INLINE { checks[0].see(load(values + at + rest, lanes)); });
  for (int i = 1; i < 4; ++i) checks[0].see(checks[i].poison);
  return checks[0].passed();
}

// Rows that follow each other in memory are one long row.
inline ReduceTask with_rows_joined(ReduceTask task) {
  FeatureMap& map = task.map;
  Region& region = task.region;
  if (map.width == 1) map.column_stride = map.row_stride;
  if (region.width == map.width && map.row_stride == map.width * map.column_stride) {
    region = {0, region.top * map.width, 1, region.height * map.width};
    map.width *= map.height;
    map.height = 1;
  }
  return task;
}

inline FeatureMap with_rows_joined(const FeatureMap& map) {
  ReduceTask whole = {};
  whole.map = map;
  whole.region = {0, 0, map.height, map.width};
  return with_rows_joined(whole).map;
}

inline bool positions_are_contiguous(const FeatureMap& map) {
  return map.column_stride == 1 && (map.channel_stride != 1 || map.channels == 1);
}

template <bool kContiguous, class T>
TGIR_INLINE inline Vec load_channels(const T* cell, int64_t first, int64_t stride, int count) {
  return kContiguous ? load(cell + first, count) : gather(cell + first * stride, stride, count);
}

// Lanes are channels: adds kCells neighbouring positions to the running results in `out`.
template <class R, int kCells, bool kContiguous, class T>
void reduce_cells(const ReduceTask& task, const T* cells, const float* weights, float* out,
                  FiniteCheck& total_check) {
  const FeatureMap map = task.map;
  FiniteCheck check = total_check;
  Vec weight[kCells];
  for (int i = 0; i < kCells; ++i) weight[i] = splat(weights[i]);
  for_each_vector(map.channels, [&](int64_t channel, int count) TGIR_INLINE {
    const Vec peak = R::kUsesPeaks ? max(load(task.peaks + channel, count), splat(1e-37f)) : Vec{};
    Vec result = load(out + channel, count), seen = {};
    for (int i = 0; i < kCells; ++i) {
      // The next cells, in the order of their addresses.
      prefetch(cells, (kCells * (map.column_stride + channel) + i * kLanes) * sizeof(T));
      const Vec features = load_channels<kContiguous>(cells + i * map.column_stride, channel,
                                                      map.channel_stride, count);
      if (R::kHidesFaults) seen += features * 0;
      result = R::combine(result, R::term(features * weight[i], peak, task.exponent));
    }
    if (R::kHidesFaults) check.see(seen);
    store(out + channel, result, count);
  });
  total_check = check;
}

template <class R, bool kContiguous, class T>
bool reduce_channel_last(const ReduceTask& task, const T* data, float* out) {
  constexpr int kCells = 4;
  const FeatureMap& map = task.map;
  const auto [top, left, height, width] = task.region;
  FiniteCheck check;
  for (int64_t channel = 0; channel < map.channels; ++channel) out[channel] = R::kIdentity;
  for (int64_t y = top; y < top + height; ++y) {
    const T* row = data + y * map.row_stride;
    const float* weights = task.weights + y * map.width;
    int64_t x = left;
    for (; x + kCells <= left + width; x += kCells) {
      reduce_cells<R, kCells, kContiguous>(task, row + x * map.column_stride, weights + x, out,
                                           check);
    }
    for (; x < left + width; ++x) {
      reduce_cells<R, 1, kContiguous>(task, row + x * map.column_stride, weights + x, out, check);
    }
  }
  return check.passed();
}

// Lanes are positions: reduces kPlanes channels, which share each load of the weights.
template <class R, int kPlanes, class T>
TGIR_INLINE inline void reduce_planes(const ReduceTask& task, const T* data, int64_t channel,
                                      Vec* results, FiniteCheck& check) {
  const FeatureMap& map = task.map;
  const Region region = task.region;
  for (int i = 0; i < kPlanes; ++i) results[i] = splat(R::kIdentity);
  for (int64_t y = region.top; y < region.top + region.height; ++y) {
    const T* row = data + channel * map.channel_stride + y * map.row_stride + region.left;
    const float* weights = task.weights + y * map.width + region.left;
    for_each_vector(region.width, [&](int64_t x, int count) TGIR_INLINE {
      const Vec weight = load(weights + x, count);
      Vec seen = {};
      for (int i = 0; i < kPlanes; ++i) {
        prefetch(row, kBytesAhead + (kPlanes * x + i * kLanes) * sizeof(T));
        const Vec features = load(row + i * map.channel_stride + x, count);
        const Vec peak = splat(R::kUsesPeaks ? task.peaks[channel + i] : 0);
        Vec term = R::term(features * weight, peak, task.exponent);
        if (R::kIsMax && count < kLanes) term = lanes_below(count) ? term : splat(R::kIdentity);
        if (R::kHidesFaults) seen += features * 0;
        results[i] = R::combine(results[i], term);
      }
      if (R::kHidesFaults) check.see(seen);
    });
  }
}

// kPlanes channels in one vector, each in kLanes / kPlanes adjacent lanes.
template <class R, int kPlanes, class T>
TGIR_INLINE inline Vec packed_planes(const ReduceTask& task, const T* data, int64_t channel,
                                     FiniteCheck& check) {
  constexpr auto pairs = fold_pairs<R::combine>;
  if constexpr (kPlanes == 4) {
    Vec results[4];
    reduce_planes<R, 4>(task, data, channel, results, check);
    return pairs(pairs(results[0], results[1]), pairs(results[2], results[3]));
  } else {
    const Vec lower = packed_planes<R, kPlanes / 2>(task, data, channel, check);
    return pairs(lower, packed_planes<R, kPlanes / 2>(task, data, channel + kPlanes / 2, check));
  }
}

template <class R, class T>
bool reduce_channel_first(const ReduceTask task, const T* data, float* out) {
  FiniteCheck check;
  int64_t channel = 0;
  for (; channel + kLanes <= task.map.channels; channel += kLanes) {
    store(out + channel, packed_planes<R, kLanes>(task, data, channel, check), kLanes);
  }
  for (; channel < task.map.channels; ++channel) {
    Vec result;
    reduce_planes<R, 1>(task, data, channel, &result, check);
    out[channel] = fold<R::combine>(result);
  }
  return check.passed();
}

template <Reduction kReduction, class T>
bool reduce_any_layout(const ReduceTask& task, const T* data, float* out) {
  using R = Reducer<kReduction>;
  if (positions_are_contiguous(task.map)) return reduce_channel_first<R>(task, data, out);
  if (task.map.channel_stride == 1) return reduce_channel_last<R, true>(task, data, out);
  return reduce_channel_last<R, false>(task, data, out);
}

template <class T>
bool reduce_typed(const ReduceTask& task, float* out) {
  using enum Reduction;
  const T* data = static_cast<const T*>(task.map.data);
  switch (task.reduction) {
    case kSum:
      return reduce_any_layout<kSum>(task, data, out);
    case kMax:
      return reduce_any_layout<kMax>(task, data, out);
    case kPositiveSum:
      return reduce_any_layout<kPositiveSum>(task, data, out);
    case kPositiveCount:
      return reduce_any_layout<kPositiveCount>(task, data, out);
    case kCubeSum:
      return reduce_any_layout<kCubeSum>(task, data, out);
    case kPowerSum:
      return reduce_any_layout<kPowerSum>(task, data, out);
  }
  __builtin_unreachable();
}

bool reduce(const ReduceTask& task, float* out) {
  const ReduceTask joined = with_rows_joined(task);
  return task.map.dtype == Dtype::kFloat16 ? reduce_typed<Half>(joined, out)
                                           : reduce_typed<float>(joined, out);
}

template <bool kContiguous, class T>
float sum_positive_cell(const FeatureMap& map, const T* cell) {
  Vec sum = {};
  for_each_vector(map.channels, [&](int64_t channel, int count) TGIR_INLINE {
    sum += max(load_channels<kContiguous>(cell, channel, map.channel_stride, count), Vec{});
  });
  return fold<add>(sum);
}

template <class T>
void sum_positive_channels_typed(const FeatureMap& map, float* out) {
  for (int64_t y = 0; y < map.height; ++y, out += map.width) {
    const T* row = static_cast<const T*>(map.data) + y * map.row_stride;
    if (positions_are_contiguous(map)) {
      for (int64_t x = 0; x < map.width; ++x) out[x] = 0;
      for (int64_t channel = 0; channel < map.channels; ++channel) {
        for_each_vector(map.width, [&](int64_t x, int count) TGIR_INLINE {
          const Vec features = load(row + channel * map.channel_stride + x, count);
          store(out + x, load(out + x, count) + max(features, Vec{}), count);
        });
      }
    } else {
      for (int64_t x = 0; x < map.width; ++x) {
        const T* cell = row + x * map.column_stride;
        out[x] = map.channel_stride == 1 ? sum_positive_cell<true>(map, cell)
                                         : sum_positive_cell<false>(map, cell);
      }
    }
  }
}

void sum_positive_channels(const FeatureMap& map, float* out) {
  const FeatureMap joined = with_rows_joined(map);
  if (map.dtype == Dtype::kFloat16) {
    sum_positive_channels_typed<Half>(joined, out);
  } else {
    sum_positive_channels_typed<float>(joined, out);
  }
}

}  // namespace
}  // namespace tgir::cpu
