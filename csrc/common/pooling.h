// What the CPU's and the GPU's pooling share.
#pragma once

#include <cstdint>

namespace tgir {

enum class Pooling { kSum, kMax, kCrow, kCrowSpatial, kCrowChannel, kRegionalMax, kGem };

enum class Dtype { kFloat32, kFloat16 };

// A view of one C x H x W map. Strides count elements, and may be zero or negative.
struct FeatureMap {
  const void* data;
  Dtype dtype;
  int64_t channels, height, width;
  int64_t channel_stride, row_stride, column_stride;
};

// Bits by which a kernel reports invalid values.
enum Fault : int32_t { kNotFinite = 1, kHeatOutOfRange = 2, kInvalidMask = 4 };

struct Region {
  int64_t top, left, height, width;
};

}  // namespace tgir
