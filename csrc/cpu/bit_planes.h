// The pictures with the highest weighted sums of their bits, from bit planes read where they lie.
#pragma once

#include "cpu/simd_path.h"

namespace tgir::cpu {

struct BestByPlanesTask {
  const float* weights;   // (queries, planes), dense and finite
  const uint8_t* blocks;  // (pictures / kPlanePictures rounded up, planes, kPlaneBytes), dense
  int64_t queries, pictures;
  int planes;           // from 1 to kMostPlanes
  int most_planes;      // from 1 to `planes`: how many of the heaviest are read
  int64_t k;            // at least 1
  const int32_t* rows;  // (pictures): the number by which each is known to the caller
  const bool* allowed;  // (pictures), by that number, or null to allow all
  // (queries, span_count, 2): the ranges of pictures whose blocks each query reads, or null for all
  const int64_t* spans;
  int64_t span_count;
};

// Writes (queries, k) rows, best first, and -1 where there are too few.
void best_by_planes(const SimdPath& path, const BestByPlanesTask& task, int threads, int64_t* out);

}  // namespace tgir::cpu
