// The CUDA kernels. Each call queues work on `stream`, on the current device, and returns at once.
// Pointers are device memory, dense unless they come with strides. A failed launch throws.
// A kernel sets the bits of `Fault` in its task's `faults`, unless that is null.
#pragma once

#include <cstdint>

#include "common/pooling.h"

namespace tgir::cuda {

using Stream = uintptr_t;

struct PoolTask {
  FeatureMap first_map;  // C, H and W are at least 1; C and H * W are below 2^30
  int64_t maps, map_stride;
  Pooling pooling;
  const float* heatmaps;  // (maps, H, W); or null
  float beta;             // at least 0
  const float* prior;     // (H, W), a further weight for kSum; or null
  float exponent;         // of kGem, positive
  const Region* regions;  // of kRegionalMax; the kernel clips them to the map
  int64_t region_count;
  float* scratch;  // (maps, pool_scratch(C, H * W)), 16-byte aligned
  float* out;      // (maps, C)
  int32_t* faults;
};

int64_t pool_scratch(int64_t channels, int64_t cells);

// Pools each map, weighted by 1 + beta * heatmap as it is read, into a unit vector. A map with any
// fault gives a row of NaN.
void pool(PoolTask task, Stream stream);

struct PoolMasksTask {
  FeatureMap first_map;  // as in PoolTask
  int64_t maps, map_stride;
  const float* masks;  // (maps, mask_count, H, W)
  int64_t mask_count;  // at least 1
  float* out;          // (maps, mask_count, C)
  int32_t* faults;
};

// Writes each map's weighted mean under each of its masks, or zeros under an empty mask. Any fault
// in a map or its masks makes all its means NaN.
void pool_masks(PoolMasksTask task, Stream stream);

struct DiffuseTask {
  // The transition matrix, transposed, as valid CSR: row j lists the edges that lead to node j.
  int64_t nodes;
  const int64_t* row_starts;
  const int32_t* sources;
  const float* shares;
  const float* restart;  // (queries, nodes)
  int64_t queries;
  float alpha, keep;  // keep is 1 - alpha
  int iterations;
  float* scratch;  // (3, nodes, diffuse_width(queries)), 16-byte aligned
  uint8_t* marks;  // (3, nodes), scratch too
  float* out;      // (queries, nodes)
  int32_t* faults;
};

// How many queries are diffused side by side.
int diffuse_width(int64_t queries);

// From f = restart, repeats f = alpha * f * P + keep * restart.
void diffuse(const DiffuseTask& task, Stream stream);

struct ResampleTask {
  const float* maps;  // (count, height, width)
  int64_t count;
  int height, width, new_height, new_width;
  const float* down;    // (new_height, height)
  const float* across;  // (new_width, width)
  float* scratch;       // (count, height, new_width)
  float* out;           // (count, new_height, new_width)
};

// down * map * transposed across, scaled to [0, 1] by its own extremes. A flat map becomes 0, and
// one with a non-finite value becomes NaN.
void resample(const ResampleTask& task, Stream stream);

struct KeepBestTask {
  const float* scores;  // (candidates, queries)
  int64_t candidates, queries;
  int64_t first_position;  // of candidate 0, and how many were seen before it
  int k;
  float* best_scores;       // (queries, k), best first
  int64_t* best_positions;  // (queries, k)
};

// Merges more candidates into each query's best k. Ties go to the lower position. The lists need no
// initial value when first_position is 0; places that stay empty hold position -1.
void keep_best(const KeepBestTask& task, Stream stream);

}  // namespace tgir::cuda
