// How a batch of maps lies in memory, which decides the loads that a pooling kernel can use.
#pragma once

#include <cstdint>
#include <utility>

#include "common/pooling.h"

namespace tgir::cuda {

// Cells that lie evenly spaced become one long row.
inline void flatten(FeatureMap& map) {
  if (map.width == 1) map.column_stride = map.row_stride;
  if (map.height == 1 || map.row_stride == map.width * map.column_stride) {
    map.width *= std::exchange(map.height, 1);
  }
}

// The elements in one load of 16 bytes.
template <class T>
constexpr int kWide = 16 / sizeof(T);

// Whether the channels, or the columns, are adjacent and fill whole aligned loads of 16 bytes.
struct WideAxes {
  bool channels, columns;
};

template <class T>
WideAxes wide_axes(const FeatureMap& map, int64_t maps, int64_t map_stride) {
  const auto even = [](int64_t length, int64_t stride) {
    return length == 1 || stride % kWide<T> == 0;
  };
  const bool aligned = reinterpret_cast<uintptr_t>(map.data) % 16 == 0 && even(maps, map_stride) &&
                       even(map.height, map.row_stride);
  return {aligned && map.channel_stride == 1 && map.channels % kWide<T> == 0 &&
              even(map.width, map.column_stride),
          aligned && map.column_stride == 1 && map.width % kWide<T> == 0 &&
              even(map.channels, map.channel_stride)};
}

}  // namespace tgir::cuda
