#pragma once

#include <span>
#include <vector>

#include "cpu/simd_path.h"

namespace tgir::cpu {

// A CSR matrix that nobody has checked. Its row_starts has nodes + 1 values.
struct UncheckedCsr {
  Csr matrix;
  int64_t stored;  // the length of columns and of values
};

struct NearWalk {
  std::span<const UncheckedCsr> graphs;  // the affinity is their sum; none has more than `nodes`
  int64_t nodes;
  const double* degrees;  // (nodes), or null for the rows' sums. A node at 0 passes nothing on
  double alpha;
  int iterations;
  double tolerance;  // a share of the largest restart
};

struct SparseScores {
  std::vector<int64_t> nodes;
  std::vector<float> scores;
};

// `diffuse` for one query, in which a node passes its score on only once that has exceeded the
// tolerance. No other row is read. Throws std::invalid_argument on meeting a broken one.
// The nodes of `restart` lie in [0, nodes).
SparseScores diffuse_near(const NearWalk& walk, const SparseScores& restart);

}  // namespace tgir::cpu
