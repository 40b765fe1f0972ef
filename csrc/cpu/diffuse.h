#pragma once

#include "cpu/simd_path.h"

namespace tgir::cpu {

// From f = restart, repeats f = alpha * f * P + (1 - alpha) * restart, where P is the graph with
// each row divided by its sum. `restart` and `out` are (queries, nodes), dense.
void diffuse(const SimdPath& path, const Csr& graph, const float* restart, int64_t queries,
             double alpha, int iterations, int threads, float* out);

}  // namespace tgir::cpu
