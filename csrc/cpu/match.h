#pragma once

#include "cpu/simd_path.h"

namespace tgir::cpu {

// For each of `pictures`, writes the mean over the query's patches of the Euclidean distance to the
// picture's nearest patch, and (pictures, query_patches) numbers of those patches. It fills in
// `task.query_lengths`. Returns false if a value is not finite, or overflows float32.
bool match_patches(const SimdPath& path, PatchTask task, int64_t pictures, int threads,
                   float* distances, int32_t* nearest);

// The city-block distance from `query`, (bytes), to each of `codes`, (count, bytes). A byte holds
// two 4-bit values.
void city_block(const SimdPath& path, const uint8_t* query, const uint8_t* codes, int64_t count,
                int64_t bytes, int threads, int32_t* distances);

// For each of `pictures` and each of the query's cells, writes the Hamming distance to the
// picture's nearest cell, and that cell's number. Both are (pictures, query_cells).
void match_cells(const SimdPath& path, const CellTask& task, int64_t pictures, int threads,
                 int32_t* distances, int32_t* nearest);

struct MatchRegionsTask {
  const float* queries;    // (query_count, kCodesPerByte * bytes), dense and finite
  const uint8_t* codes;    // (pictures, regions, bytes), dense
  const uint16_t* scales;  // (pictures, regions), float16, dense
  int64_t query_count, pictures;
  int64_t regions, bytes;  // from 1 to kMostRegions, and to kMostRegionBytes
};

// Scores regions of two-bit codes against queries, which it rounds to int8. For each query and
// picture it writes the highest score, and the first region that has it. Both are (query_count,
// pictures). Returns false if a scale is not finite, or a score overflows float32.
bool match_regions(const SimdPath& path, const MatchRegionsTask& task, int threads, float* best,
                   int32_t* best_region);

// The dot product of each query with each chosen row. With `own_rows`, task.rows is
// (query_count, count): a list for each query.
void products(const SimdPath& path, const ProductTask& task, bool own_rows, int threads);

}  // namespace tgir::cpu
