// The loop under every pooling: a block folds each item's cells into one number.
#pragma once

#include "cuda/block.cuh"

namespace tgir::cuda {

// items x rows x columns. Items are usually channels. Strides count elements.
template <class T>
struct Slab {
  const T* data;
  int items, rows, columns;
  int64_t item_stride, row_stride, column_stride;
  const float* weights;  // one for each row and column
  int weight_stride;
};

// A fold adds values to a running total. Totals of several lanes are then merged.
struct Fold {
  static constexpr bool kWeighted = true;
  static constexpr bool kKeepsNan = false;  // whether a non-finite value shows in the total
  static constexpr float kStart = 0;
  using Merge = Plus;
  __device__ float scale_of(int /*item*/) const { return 1; }
};

struct Sum : Fold {
  static constexpr bool kKeepsNan = true;
  __device__ float add(float total, float value, float) const { return total + value; }
};

struct Max : Fold {
  static constexpr float kStart = -INFINITY;
  using Merge = Larger;
  __device__ float add(float total, float value, float) const { return fmaxf(total, value); }
};

struct PositiveSum : Fold {
  __device__ float add(float total, float value, float) const { return total + fmaxf(value, 0); }
};

struct UnweightedPositiveSum : PositiveSum {
  static constexpr bool kWeighted = false;
};

struct PositiveCount : Fold {
  __device__ float add(float total, float value, float) const { return total + (value > 0); }
};

struct CubeSum : Fold {
  __device__ float add(float total, float value, float) const {
    const float positive = fmaxf(value, 0);
    return total + positive * positive * positive;
  }
};

struct PowerSum : Fold {
  const float* peaks;
  float exponent;
  __device__ float scale_of(int item) const { return peaks[item]; }
  __device__ float add(float total, float value, float peak) const {
    return total + fast_pow(fmaxf(value, 0) / peak, exponent);
  }
};

// How a warp is spread: `sharers` lanes, `spacing` apart, take turns at the columns of the same
// items. Neighbouring lanes always read neighbouring memory.
struct Spread {
  int sharers, spacing;
};

constexpr int kLoadsInFlight = 4;

template <int kItems, int kColumns, class T>
__device__ Spread spread_over(const Slab<T>& slab) {
  if (kItems > 1) return {4, 8};  // eight lanes read one 128-byte line
  if (kColumns == 1 && llabs(slab.item_stride) < llabs(slab.column_stride)) return {1, kLanes};
  int sharers = 4;
  while (sharers < kLanes && sharers * kColumns * kLoadsInFlight < slab.columns) sharers *= 2;
  return {sharers, 1};
}

template <int kCount, class T>
__device__ Pack<T, kCount> load(const T* address) {
  if constexpr (kCount == 1) {
    return {*address};
  } else {
    return load_16_bytes(reinterpret_cast<const Pack<T, kCount>*>(address));
  }
}

__device__ inline float widen(float value) { return value; }

// One lane's share of the cells of kItems items. `poison` turns NaN if any is not finite.
template <int kItems, int kColumns, class T, class F>
__device__ Pack<float, kItems> fold_share(const Slab<T>& slab, F fold, int item, int first_column,
                                          int step, float& poison) {
  Pack<float, kItems> totals, scales;
  for (int i = 0; i < kItems; ++i) {
    totals.values[i] = F::kStart;
    scales.values[i] = fold.scale_of(item + i);
  }
  const int64_t column_stride = kColumns > 1 ? 1 : slab.column_stride;
  for (int row = 0; row < slab.rows; ++row) {
    const T* line = slab.data + item * slab.item_stride + row * slab.row_stride;
    for (int start = first_column; start < slab.columns; start += kLoadsInFlight * step) {
      Pack<T, kItems * kColumns> packs[kLoadsInFlight];
#pragma unroll
      for (int turn = 0; turn < kLoadsInFlight; ++turn) {
        // A load past the end repeats the first, so that all are issued with no branch between.
        const int column = start + turn * step < slab.columns ? start + turn * step : start;
        packs[turn] = load<kItems * kColumns>(line + column * column_stride);
      }
#pragma unroll
      for (int turn = 0; turn < kLoadsInFlight; ++turn) {
        const int column = start + turn * step;
        if (column >= slab.columns) break;
        Pack<float, kColumns> weights{};
        if constexpr (F::kWeighted) {
          weights = *reinterpret_cast<const Pack<float, kColumns>*>(
              slab.weights + row * slab.weight_stride + column);
        }
#pragma unroll
        for (int at = 0; at < kItems * kColumns; ++at) {
          float value = widen(packs[turn].values[at]);
          if constexpr (F::kWeighted) value *= weights.values[at % kColumns];
          if constexpr (!F::kKeepsNan) poison += value * 0;
          const int i = at % kItems;
          totals.values[i] = fold.add(totals.values[i], value, scales.values[i]);
        }
      }
    }
  }
  return totals;
}

// Calls store(item, total) once for each item. Every thread of the block calls it; it has no
// barrier. One load holds kItems adjacent items or kColumns adjacent columns, so that axis must
// have stride 1 and a whole number of aligned loads. The order of the sums depends on the slab
// alone, never on the batch.
template <int kItems, int kColumns, class T, class F, class Store>
__device__ void reduce(const Slab<T>& slab, F fold, float& poison, Store store) {
  static_assert(kItems == 1 || kColumns == 1);
  const auto [sharers, spacing] = spread_over<kItems, kColumns>(slab);
  const int lane = threadIdx.x % kLanes, warp = threadIdx.x / kLanes;
  const int share = lane / spacing % sharers;
  const int owner = spacing == 1 ? lane / sharers : lane % spacing;
  const int per_warp = kLanes / sharers * kItems;
  for (int first = warp * per_warp; first < slab.items; first += kWarps * per_warp) {
    const int item = first + owner * kItems;
    Pack<float, kItems> totals{};
    if (item < slab.items) {
      totals = fold_share<kItems, kColumns>(slab, fold, item, share * kColumns, sharers * kColumns,
                                            poison);
    }
    for (int mask = spacing; mask < spacing * sharers; mask *= 2) {
      for (float& total : totals.values) {
        total = typename F::Merge()(total, from_lane_xor(total, mask));
      }
    }
    if (share == 0 && item < slab.items) {
      for (int i = 0; i < kItems; ++i) store(item + i, totals.values[i]);
    }
  }
}

}  // namespace tgir::cuda
