// Mutual nearest neighbours between a query's binary descriptors and those of many pictures.
#pragma once

#include "cpu/aligned.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {

// Up to kQueryBlock of a query's cells, laid out once for all the pictures that they will meet.
class QueryBlock {
 public:
  // `penalties` is (task.cells, task.query_cells). The block starts at the query's cell `first`.
  QueryBlock(const CellTask& task, const uint8_t* penalties, int64_t first);

  MutualTask against(const uint8_t* picture, int32_t* forward, int32_t* backward) const;

 private:
  MutualTask task_;
  Aligned<uint8_t> nibbles_;
  Aligned<uint16_t> offsets_;
};

struct MutualMatches {
  int32_t *distances, *nearest;  // (pictures, query_cells)
  bool* is_mutual;               // (pictures, query_cells)
  int32_t* reverse_distances;    // (pictures, cells): from each cell to the query's nearest
};

// Matches as `match_cells` does, but in both directions, and with `penalties` added while the
// nearest is chosen. The distances that are written do not include them. There may be at most
// 65,535 cells on either side, and 2,048 bytes in each.
void match_mutually(const SimdPath& path, const CellTask& task, const uint8_t* penalties,
                    int64_t pictures, int threads, const MutualMatches& out);

}  // namespace tgir::cpu
