#pragma once

#include <span>

#include "common/pooling.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {

struct PoolTask {
  FeatureMap first_map;  // C, H and W are at least 1
  int64_t maps, map_stride;
  Pooling pooling;
  const float* heatmaps;            // (maps, H, W) in [0, 1], dense; or null
  float beta;                       // at least 0
  const float* prior;               // (H, W), dense, a further weight for kSum; or null
  float exponent;                   // of kGem, positive
  std::span<const Region> regions;  // of kRegionalMax, each inside the map and not empty
};

// Pools each map, weighted by 1 + beta * heatmap as it is read, into (maps, C) unit vectors.
// Returns false if a map holds a NaN or an infinity, or overflows float32.
bool pool(const SimdPath& path, const PoolTask& task, int threads, float* out);

struct PoolMasksTask {
  FeatureMap first_map;  // C, H and W are at least 1
  int64_t maps, map_stride;
  const float* masks;  // (maps, mask_count, H, W), dense
  int64_t mask_count;  // at least 1
};

// Writes (maps, mask_count, C): each map's weighted mean under each of its masks, or zeros under an
// empty mask. Returns the bits of `Fault` for what is invalid, or 0.
int32_t pool_masks(const SimdPath& path, const PoolMasksTask& task, int threads, float* out);

}  // namespace tgir::cpu
